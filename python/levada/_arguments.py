"""SB3's arguments as the library's settings. What Levada lacks is refused here by name; the library checks ranges."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ._hindsight import HerReplayBuffer
from ._replay import whole_number
from ._spaces import Codec, is_picture, kind_of

POLICIES = ("MlpPolicy", "CnnPolicy", "MultiInputPolicy")
EXTRACTORS = dict(zip(POLICIES, ("FlattenExtractor", "NatureCNN", "CombinedExtractor"), strict=True))
SDE_KEYS = ("log_std_init", "use_expln", "clip_mean")
HINDSIGHT_KEYS = ("n_sampled_goal", "goal_selection_strategy", "copy_info_dict")


class TrainFreq(NamedTuple):
    frequency: int
    unit: str


def refuse(name: str, value: object, instead: str) -> NotImplementedError:
    return NotImplementedError(f"{name}={getattr(value, '__name__', None) or repr(value)} is not supported: {instead}")


def stock_name(thing: object, library: str) -> str | None:
    """The name of a class that `library` itself defines."""
    own = isinstance(thing, type) and f"{thing.__module__}.".startswith(f"{library}.")
    return thing.__name__ if own and isinstance(thing, type) else None


def as_text(value: Any) -> str:
    if isinstance(value, Mapping):
        return f"dict({', '.join(f'{key}={as_text(item)}' for key, item in value.items())})"
    if isinstance(value, list | tuple | np.ndarray) and np.ndim(value):
        return f"[{', '.join(map(as_text, value))}]"
    return str(value.item() if hasattr(value, "item") else value)


def read_train_freq(value: Any) -> TrainFreq:
    frequency, unit = value if isinstance(value, tuple | list) and len(value) == 2 else (value, "step")
    unit = getattr(unit, "value", unit)
    if unit not in ("step", "episode"):
        raise ValueError(f"the unit of train_freq is {unit!r}: expected 'step' or 'episode'")
    return TrainFreq(whole_number("train_freq", frequency, 1), unit)


def read_policy(algorithm: str, policy: Any) -> str:
    family = "TD3" if algorithm == "DDPG" else algorithm
    name = policy if isinstance(policy, str) else stock_name(policy, f"stable_baselines3.{family.lower()}")
    if name == f"{family}Policy" and not isinstance(policy, str):
        return "MlpPolicy"
    if name not in POLICIES:
        raise refuse("policy", policy, f"use one of {', '.join(POLICIES)}, by name or as SB3's class for {family}")
    if name == "CnnPolicy" and algorithm != "DQN":
        raise refuse("policy", name, "only DQN learns from pictures")
    return str(name)


def make_codec(policy: str, space: Any) -> Codec:
    keyed = kind_of(space) == "Dict"
    if keyed != (policy == "MultiInputPolicy"):
        raise ValueError(f"policy is {policy}, but Dict observations go with MultiInputPolicy, and only they do")
    if policy == "CnnPolicy" and not is_picture(space):
        raise ValueError(f"CnnPolicy needs pictures, a Box of uint8 from 0 to 255 with three axes, and not {space}")
    codec = Codec(space, packed=policy == "CnnPolicy")
    for part in codec.parts:
        if keyed and part.picture:
            raise NotImplementedError(f"the observation's key {part.key!r} is a picture, which no Dict may hold")
    return codec


def read_activation(value: Any) -> str:
    name = (value if isinstance(value, str) else stock_name(value, "torch.nn") or "").lower()
    if name not in ("relu", "tanh"):
        raise refuse("activation_fn", value, "use torch.nn.ReLU or torch.nn.Tanh, or their names")
    return name


def read_policy_kwargs(algorithm: str, policy: str, codec: Codec, use_sde: bool, given: Any) -> dict[str, Any]:
    """Those that shape the networks, as JSON. Any other must have a value that changes nothing."""
    if not isinstance(given, Mapping | None):
        raise TypeError(f"policy_kwargs is {given!r}: expected a dict")
    shaping = {"net_arch", *([] if algorithm == "DQN" else ["n_critics"]), *(SDE_KEYS if algorithm == "SAC" else [])}
    kept: dict[str, Any] = {}
    for key, value in (given or {}).items():
        if key in shaping:
            kept |= {} if value is None else {key: as_json(value)}
        elif key == "activation_fn":
            kept[key] = read_activation(value)
        elif key == "features_extractor_kwargs" and codec.packed and set(value or {}) == {"features_dim"}:
            kept[key] = as_json(value)
        elif key == "features_extractor_class":
            if stock_name(value, "stable_baselines3") != EXTRACTORS[policy]:
                raise refuse(key, value, f"{policy} has only SB3's {EXTRACTORS[policy]}")
        elif key == "optimizer_class":
            if stock_name(value, "torch.optim") != "Adam":
                raise refuse(key, value, "the optimiser is Adam")
        elif not (
            (key in ("features_extractor_kwargs", "optimizer_kwargs") and not value)
            or (key == "normalize_images" and (value or not codec.parts[0].picture))
            or (key == "share_features_extractor" and algorithm != "DQN")  # The extractor has no weights.
            or (key == "use_sde" and algorithm == "SAC" and value == use_sde)
        ):
            raise refuse(key, value, f"leave it out of {algorithm}'s policy_kwargs")
    return kept


def as_json(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(key): as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [*map(as_json, value)]
    return value.tolist() if hasattr(value, "tolist") else getattr(value, "value", value)


def network_settings(policy_kwargs: Mapping[str, Any], use_sde: bool) -> dict[str, str]:
    flat = {**policy_kwargs, **policy_kwargs.get("features_extractor_kwargs", {})}
    unused = {"features_extractor_kwargs", *([] if use_sde else SDE_KEYS)}  # SB3 too reads those only under gSDE.
    return {key: as_text(value) for key, value in flat.items() if key not in unused}


def read_buffer(kind: Any, given: Any) -> tuple[bool, dict[str, Any]]:
    """Whether it is hindsight replay, and its keywords as JSON."""
    name = stock_name(kind, "stable_baselines3")
    hindsight = kind is HerReplayBuffer or "HerReplayBuffer" in (kind, name)
    if not (hindsight or kind is None or name in ("ReplayBuffer", "DictReplayBuffer", "NStepReplayBuffer")):
        raise refuse("replay_buffer_class", kind, "use HerReplayBuffer, or leave it out")
    known = ["handle_timeout_termination", *(HINDSIGHT_KEYS if hindsight else [])]
    keywords: dict[str, Any] = as_json(given or {})
    if name == "NStepReplayBuffer":
        keywords = {"n_steps": 3, "gamma": 0.99} | keywords
    for key, value in keywords.items():
        if key not in known and (hindsight or key not in ("n_steps", "gamma")):
            raise refuse(key, value, f"replay_buffer_kwargs may hold {', '.join(known)}")
    return hindsight, keywords

"""Moves a trained model between Levada and Stable-Baselines3. Both name their tensors alike."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _noise, _saving
from ._arguments import refuse, stock_name
from ._hindsight import HerReplayBuffer
from ._learner import UPDATES

if TYPE_CHECKING:
    from ._model import AnyModel, Model

MOMENTS = ("exp_avg", "exp_avg_sq")


def optimized(model: Any) -> Iterator[tuple[str, Any, Any]]:
    """The name, tensor and optimiser of each parameter that one of SB3's models learns."""
    for name, parameter in model.policy.named_parameters():
        part = name.partition(".")[0]
        if not part.endswith("_target"):
            yield name, parameter, (model.policy if part == "q_net" else getattr(model, part)).optimizer
    if getattr(model, "ent_coef_optimizer", None) is not None:
        yield "log_ent_coef", model.log_ent_coef, model.ent_coef_optimizer


def as_array(tensor: Any) -> Any:
    return tensor.detach().cpu().float().numpy()


def take(kind: type[AnyModel], source: Any, changes: Mapping[str, Any]) -> AnyModel:
    if stock_name(type(source), "stable_baselines3") != kind._ALGORITHM:
        raise refuse("model", type(source), f"{kind._ALGORITHM}.from_sb3 takes Stable-Baselines3's {kind._ALGORITHM}")
    own = {"policy": source.policy_class, "stats_window_size": source._stats_window_size, "lag": 0, "threads": None}
    own["optimize_memory_usage"] = False  # Of a buffer that stays behind.
    arguments = {name: getattr(source, name) for name in _saving.argument_names(kind) if name not in own} | own
    state = {name: as_array(tensor) for name, tensor in source.policy.state_dict().items()}
    steps = 0
    for name, parameter, optimizer in optimized(source):
        state[name], kept = as_array(parameter), optimizer.state.get(parameter, {})
        steps = max(steps, int(kept.get("step", 0)))
        for moment in MOMENTS:
            state[f"optimizer.{moment}.{name}"] = as_array(kept[moment]) if kept else np.zeros_like(state[name])
    state[UPDATES] = np.array(steps, np.uint64)
    if kind._ALGORITHM == "SAC":
        state["optimizer.turn"] = np.array(0, np.uint64)
    counts = {name.lstrip("_"): getattr(source, name) for name in kind._COUNTS} | {"target_moves": 0}
    changes = dict(changes)
    env, spaces = changes.pop("env", source.get_env()), (source.observation_space, source.action_space)
    model = _saving.assemble(kind, arguments, changes, env, spaces, source.n_envs, state, counts)
    model.ep_info_buffer.extend(source.ep_info_buffer or [])
    model.ep_success_buffer.extend(source.ep_success_buffer or [])
    return model


def sb3_env(model: Model) -> Any:
    """The model's environment, or where it has none, one that has only the spaces."""
    import gymnasium

    if model.env is not None:
        return model.get_env()
    blank = gymnasium.Env()
    blank.observation_space, blank.action_space = model.observation_space, model.action_space
    return blank


def sb3_arguments(model: Model) -> dict[str, Any]:
    import torch
    from stable_baselines3 import HerReplayBuffer as TheirHindsight
    from stable_baselines3.common import noise
    from stable_baselines3.common.buffers import NStepReplayBuffer

    arguments = _saving.arguments_of(model) | {"train_freq": tuple(model.train_freq)}
    for name in ["lag", "threads", *(["stats_window_size"] if model._ALGORITHM == "DDPG" else [])]:
        del arguments[name]
    network = arguments["policy_kwargs"] = dict(model._network)
    if "activation_fn" in network:
        network["activation_fn"] = {"relu": torch.nn.ReLU, "tanh": torch.nn.Tanh}[network["activation_fn"]]
    keywords = arguments["replay_buffer_kwargs"] = dict(model.replay_buffer_kwargs)
    arguments["replay_buffer_class"] = TheirHindsight if isinstance(model.replay_buffer, HerReplayBuffer) else None
    if "n_steps" in keywords and model.n_steps == 1:
        arguments["replay_buffer_class"] = NStepReplayBuffer
    record = _noise.describe(model.action_noise)
    if record and "class" in record:
        values = {key: np.array(value) if isinstance(value, list) else value for key, value in record.items()}
        arguments["action_noise"] = getattr(noise, str(values.pop("class")))(**values)
    elif isinstance(model.action_noise, _noise.VectorizedActionNoise):
        arguments["action_noise"] = model.action_noise.base_noise
    return arguments


def give(model: Model, device: Any) -> Any:
    import stable_baselines3
    import torch
    from stable_baselines3.common.utils import polyak_update

    if getattr(model._actions, "start", 0) or any(part.one_hot and part.starts.any() for part in model._codec.parts):
        raise NotImplementedError("Stable-Baselines3 takes only discrete spaces that start at 0")
    theirs = getattr(stable_baselines3, model._ALGORITHM)(env=sb3_env(model), device=device, **sb3_arguments(model))
    if model.env is None:
        theirs.env = None
    arrays = model._learner.state()
    steps, state = int(arrays[UPDATES]), {name: torch.from_numpy(each) for name, each in arrays.items() if each.ndim}
    theirs.policy.load_state_dict({name: state[name] for name in theirs.policy.state_dict()})
    for name, parameter, optimizer in optimized(theirs):
        parameter.data.copy_(state[name])
        own_steps = steps // getattr(model, "policy_delay", 1) if name.startswith("actor.") else steps
        moments = {moment: state[f"optimizer.{moment}.{name}"].to(parameter.device) for moment in MOMENTS}
        optimizer.state[parameter] = {"step": torch.tensor(float(own_steps)), **moments}
    if model._target_moves:
        share = 1 - (1 - model.tau) ** model._target_moves
        polyak_update(theirs.q_net.parameters(), theirs.q_net_target.parameters(), share)
    vars(theirs).update({name: getattr(model, name) for name in model._COUNTS})
    theirs.ep_info_buffer, theirs.ep_success_buffer = model.ep_info_buffer.copy(), model.ep_success_buffer.copy()
    return theirs

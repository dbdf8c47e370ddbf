"""Whatever is given as an environment, as something with the interface of SB3's VecEnv."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from typing import Any

from ._spaces import channels_first, describe, lineage


def make(name: str) -> Any:
    import gymnasium

    try:
        return gymnasium.make(name, render_mode="rgb_array")  # As SB3 asks, so that a video can be recorded.
    except TypeError:
        return gymnasium.make(name)


def adapt(env: Any) -> Any:
    if all(hasattr(env, name) for name in ("num_envs", "step_wait", "env_method")):
        return env
    import gymnasium

    from ._gym import SingleEnv, VectorEnv

    if isinstance(env, gymnasium.vector.VectorEnv):
        return VectorEnv(env)
    if isinstance(env, str | gymnasium.Env):
        return SingleEnv(make(env) if isinstance(env, str) else env)
    raise TypeError(
        f"env is a {type(env).__module__}.{type(env).__name__}: expected an id, a gymnasium.Env, "
        "a gymnasium.vector.VectorEnv or one of SB3's VecEnvs"
    )


def introduce(env: Any) -> Any:
    """SB3's helpers test for their own classes, so where those are loaded an adapter passes as a DummyVecEnv."""
    vec_env = sys.modules.get("stable_baselines3.common.vec_env")
    if vec_env and type(env).__module__ == f"{__package__}._gym" and not isinstance(env, vec_env.VecEnv):
        vec_env.DummyVecEnv.register(type(env))
    return env


def layers(env: Any) -> Iterator[Any]:
    while env is not None:
        yield env
        env = vars(env).get("venv")


def normalizer_of(env: Any) -> Any:
    found = next((layer for layer in layers(env) if "VecNormalize" in lineage(layer)), None)
    if (
        found is not None
        and channels_first(found.observation_space).shape != channels_first(env.observation_space).shape
    ):
        raise NotImplementedError(
            f"{type(env).__name__} changes the observations of a VecNormalize, so the raw ones do not fit the "
            "networks: make VecNormalize the outermost wrapper"
        )
    return found


def check_spaces(env: Any, observation_space: Any, action_space: Any) -> None:
    pairs = [("observation", channels_first(env.observation_space), observation_space)]
    for name, theirs, ours in [*pairs, ("action", env.action_space, action_space)]:
        if theirs != ours and describe(theirs) != describe(ours):
            raise ValueError(f"the {name} spaces do not match: the model has {ours}, and the environment {theirs}")

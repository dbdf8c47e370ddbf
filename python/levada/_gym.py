"""Gymnasium's environments behind the interface of SB3's VecEnv."""

from __future__ import annotations

import copy
import time
import warnings
from collections.abc import Iterable
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

Info = dict[str, Any]
Step = tuple[Any, NDArray[np.float32], NDArray[np.bool_], list[Info]]
Indices = int | Iterable[int] | None
SCALARS = (float, int, str, np.generic)  # An environment may change anything else in place.


def wrappers_of(env: Any) -> Iterable[Any]:
    while isinstance(env, gymnasium.Wrapper):
        yield env
        env = env.env


def copy_batch(observations: Any) -> Any:
    if isinstance(observations, dict):
        return {key: np.array(values) for key, values in observations.items()}
    return np.array(observations)


def pick(observations: Any, index: int) -> Any:
    if isinstance(observations, dict):
        return {key: values[index].copy() for key, values in observations.items()}
    return observations[index].copy()


def summary(reward: float, steps: int, began: float) -> Info:
    return {"r": round(reward, 6), "l": steps, "t": round(time.time() - began, 6)}


class Monitor(gymnasium.Wrapper):  # type: ignore[misc]
    """Puts each episode's return and length into its last info, as SB3's Monitor does."""

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        self.t_start, self.total_steps, self._reward, self._steps = time.time(), 0, 0.0, 0
        self._episodes: list[Info] = []

    def reset(self, **arguments: Any) -> Any:
        self._reward, self._steps = 0.0, 0
        return self.env.reset(**arguments)

    def step(self, action: Any) -> Any:
        result = self.env.step(action)
        if len(result) != 5:
            raise ValueError(f"step() gave {len(result)} values: expected obs, reward, terminated, truncated and info")
        self._reward += result[1] if type(result[1]) is float else float(np.squeeze(result[1]))
        self._steps += 1
        self.total_steps += 1
        if not (result[2] or result[3]):
            return result
        self._episodes.append(summary(self._reward, self._steps, self.t_start))
        return *result[:4], {**result[4], "episode": self._episodes[-1]}

    def get_total_steps(self) -> int:
        return self.total_steps

    def get_episode_rewards(self) -> list[float]:
        return [episode["r"] for episode in self._episodes]

    def get_episode_lengths(self) -> list[int]:
        return [episode["l"] for episode in self._episodes]

    def get_episode_times(self) -> list[float]:
        return [episode["t"] for episode in self._episodes]


class Adapter:
    """What the two kinds share. A step that ends an episode leaves its last observation in the info."""

    def __init__(self, env: Any, num_envs: int, observation_space: Any, action_space: Any) -> None:
        self._env, self.num_envs = env, num_envs
        self.observation_space, self.action_space = observation_space, action_space
        self.render_mode, self.metadata = env.render_mode, env.metadata
        self.reset_infos: list[Info] = [{} for _ in range(num_envs)]
        self._next_reset: dict[str, Any] = {}

    @property
    def unwrapped(self) -> Adapter:
        return self

    def seed(self, seed: int | None = None) -> list[int]:
        first = self._next_reset["seed"] = int(np.random.randint(2**32)) if seed is None else seed
        return [first + index for index in range(self.num_envs)]

    def set_options(self, options: Any = None) -> None:
        self._next_reset["options"] = options[0] if isinstance(options, list) and len(options) == 1 else options

    def _reset(self) -> tuple[Any, Info]:
        arguments, self._next_reset = self._next_reset, {}
        result = self._env.reset(**{"seed": None} | arguments)
        if not isinstance(result, tuple) or len(result) != 2:
            raise ValueError("reset() must give an observation and an info")
        return result

    def step(self, actions: NDArray[Any]) -> Step:
        raise NotImplementedError

    def step_async(self, actions: NDArray[Any]) -> None:
        self._actions = actions

    def step_wait(self) -> Step:
        return self.step(self._actions)

    def render(self, mode: str | None = None) -> Any:
        if mode in (None, self.render_mode):
            return self._env.render()
        if (mode, self.render_mode) != ("human", "rgb_array"):
            warnings.warn(f"cannot render as {mode}: the environment's render_mode is {self.render_mode}", stacklevel=2)
            return None
        import cv2  # As in SB3, a window needs OpenCV.

        pictures = self._env.render()
        cv2.imshow("vecenv", (np.hstack(pictures) if isinstance(pictures, tuple | list) else pictures)[:, :, ::-1])
        cv2.waitKey(1)
        return None

    def getattr_depth_check(self, name: str, already_found: bool) -> str | None:
        """SB3's wrappers ask this before they forward an attribute."""
        return type(self).__name__ if already_found and hasattr(self, name) else None

    def close(self) -> None:
        self._env.close()

    def _chosen(self, indices: Indices) -> Iterable[int]:
        return range(self.num_envs) if indices is None else [indices] if isinstance(indices, int) else indices

    def get_attr(self, attr_name: str, indices: Indices = None) -> list[Any]:
        raise NotImplementedError

    def has_attr(self, attr_name: str) -> bool:
        try:
            self.get_attr(attr_name)
        except AttributeError:
            return False
        return True

    def env_is_wrapped(self, wrapper_class: type, indices: Indices = None) -> list[bool]:
        found = wrapper_class.__name__ == "Monitor" or any(isinstance(w, wrapper_class) for w in wrappers_of(self._env))
        return [found for _ in self._chosen(indices)]


class SingleEnv(Adapter):
    def __init__(self, env: Any) -> None:
        if not any(type(wrapper).__name__ == "Monitor" for wrapper in wrappers_of(env)):
            env = Monitor(env)
        super().__init__(env, 1, env.observation_space, env.action_space)
        self.envs = [env]
        self._parts = getattr(self.observation_space, "spaces", None)

    def _batch(self, observation: Any) -> Any:
        if self._parts is None:
            return self._fit(observation, self.observation_space, "the observation")
        if not isinstance(observation, dict) or not self._parts.keys() <= observation.keys():
            raise ValueError(f"the observation must be a dict with the keys {list(self._parts)}")
        return {key: self._fit(observation[key], part, key) for key, part in self._parts.items()}

    @staticmethod
    def _fit(value: Any, space: Any, name: str) -> NDArray[Any]:
        batch: NDArray[Any] = np.array(value, space.dtype)[None]
        if batch.shape[1:] == space.shape:
            return batch
        if batch.squeeze().shape != tuple(size for size in space.shape if size != 1):
            raise ValueError(f"{name} has the shape {batch.shape[1:]}, and its space has {space.shape}")
        return batch.reshape(1, *space.shape)

    def reset(self) -> Any:
        observation, self.reset_infos[0] = self._reset()
        return self._batch(observation)

    def step(self, actions: NDArray[Any]) -> Step:
        observation, reward, terminated, truncated, info = self._env.step(actions[0])
        batch, done = self._batch(observation), bool(terminated or truncated)
        info = {key: value if isinstance(value, SCALARS) else copy.deepcopy(value) for key, value in info.items()}
        info["TimeLimit.truncated"] = bool(truncated and not terminated)
        if done:
            info["terminal_observation"] = pick(batch, 0)
            observation, self.reset_infos[0] = self._env.reset()
            batch = self._batch(observation)
        rewards = np.empty(1, np.float32)
        rewards[...] = reward
        return batch, rewards, np.array([done]), [info]

    def get_images(self) -> list[Any]:
        return [self._env.render()]

    def get_attr(self, attr_name: str, indices: Indices = None) -> list[Any]:
        return [self.envs[index].get_wrapper_attr(attr_name) for index in self._chosen(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: Indices = None) -> None:
        for index in self._chosen(indices):
            setattr(self.envs[index], attr_name, value)

    def env_method(self, method_name: str, *arguments: Any, indices: Indices = None, **keywords: Any) -> list[Any]:
        return [method(*arguments, **keywords) for method in self.get_attr(method_name, indices)]


def split_infos(infos: Any, count: int) -> list[Info]:
    """Gymnasium keeps a column for each key, and a mask under the key with an underscore."""
    if not isinstance(infos, dict):
        return [dict(info) for info in infos]
    split: list[Info] = [{} for _ in range(count)]
    for key, column in infos.items():
        if key.startswith("_") and key[1:] in infos:
            continue
        values = split_infos(column, count) if isinstance(column, dict) else column
        each = hasattr(values, "__len__") and len(values) == count
        for index in np.flatnonzero(infos.get(f"_{key}", [True] * count)):
            split[index][key] = values[index] if each else values
    return split


class VectorEnv(Adapter):
    """By default Gymnasium resets a copy in the step after its episode's last. `resetting` marks those copies."""

    def __init__(self, env: Any) -> None:
        super().__init__(env, env.num_envs, env.single_observation_space, env.single_action_space)
        mode = getattr(env.unwrapped, "autoreset_mode", None) or env.metadata.get("autoreset_mode", "NextStep")
        self._mode = getattr(mode, "value", mode)
        self.skips_steps, self._began = self._mode == "NextStep", time.time()

    def reset(self) -> Any:
        observations, infos = self._reset()
        self.reset_infos = split_infos(infos, self.num_envs)
        self._rewards, self._steps = np.zeros(self.num_envs), np.zeros(self.num_envs, int)
        self.resetting = self._due = np.zeros(self.num_envs, bool)
        return copy_batch(observations)

    def step(self, actions: NDArray[Any]) -> Step:
        observations, rewards, terminated, truncated, columns = self._env.step(actions)
        observations, infos = copy_batch(observations), split_infos(columns, self.num_envs)
        self.resetting, dones = self._due, np.logical_or(terminated, truncated)
        self._rewards += rewards
        self._steps += ~self.resetting
        for info in infos:
            info["TimeLimit.truncated"] = False
        for index in np.flatnonzero(dones).tolist():
            info = infos[index]
            info.update(info.pop("final_info", {}))
            last = info.pop("final_obs") if self._mode == "SameStep" else pick(observations, index)
            info["terminal_observation"], info["TimeLimit.truncated"] = last, not terminated[index]
            if "episode" not in info:
                info["episode"] = summary(float(self._rewards[index]), int(self._steps[index]), self._began)
            self._rewards[index] = self._steps[index] = 0
        if self.skips_steps:
            self._due = dones.copy()
        elif self._mode == "Disabled" and dones.any():
            observations = copy_batch(self._env.reset(options={"reset_mask": dones.copy()})[0])
        return observations, np.array(rewards, np.float32), dones, infos

    def get_attr(self, attr_name: str, indices: Indices = None) -> list[Any]:
        return self.env_method(attr_name, indices=indices)

    def set_attr(self, attr_name: str, value: Any, indices: Indices = None) -> None:
        chosen = set(self._chosen(indices))
        old = [value] * self.num_envs if indices is None else self.get_attr(attr_name)
        self._env.unwrapped.set_attr(attr_name, [value if i in chosen else kept for i, kept in enumerate(old)])

    def env_method(self, method_name: str, *arguments: Any, indices: Indices = None, **keywords: Any) -> list[Any]:
        core, chosen = self._env.unwrapped, self._chosen(indices)
        if hasattr(core, "envs"):
            found = [core.envs[index].get_wrapper_attr(method_name) for index in chosen]
        elif hasattr(core, "call"):  # Its processes can only be called all together.
            results = core.call(method_name, *arguments, **keywords)
            return [results[index] for index in chosen]
        else:
            found = [getattr(core, method_name) for _ in chosen]
        return [value(*arguments, **keywords) if callable(value) else value for value in found]

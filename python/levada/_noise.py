"""Action noise: one for each environment, and SB3's two kinds as they come back from a file."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray


class NormalActionNoise:
    def __init__(self, mean: Any, sigma: Any) -> None:
        self._mu, self._sigma = np.array(mean), np.array(sigma)

    def __call__(self) -> NDArray[Any]:
        return np.asarray(np.random.normal(self._mu, self._sigma), np.float32)

    def reset(self) -> None:
        """It has no memory."""


class OrnsteinUhlenbeckActionNoise:
    _value: NDArray[Any]

    def __init__(self, mean: Any, sigma: Any, theta: float, dt: float, initial_noise: Any) -> None:
        self._mu, self._sigma, self._theta, self._dt = np.array(mean), np.array(sigma), theta, dt
        self.initial_noise = None if initial_noise is None else np.array(initial_noise)
        self.reset()

    def __call__(self) -> NDArray[Any]:
        drift = self._theta * (self._mu - self._value) * self._dt
        self._value = self._value + drift + self._sigma * np.sqrt(self._dt) * np.random.normal(size=self._mu.shape)
        return np.asarray(self._value, np.float32)

    def reset(self) -> None:
        self._value = np.zeros(self._mu.shape) if self.initial_noise is None else self.initial_noise


class VectorizedActionNoise:
    def __init__(self, base_noise: Any, n_envs: int) -> None:
        self.base_noise, self.n_envs = base_noise, n_envs
        self.noises = [copy.deepcopy(base_noise) for _ in range(n_envs)]

    def __call__(self) -> NDArray[Any]:
        return np.stack([noise() for noise in self.noises])

    def reset(self, indices: Iterable[int] | None = None) -> None:
        for index in range(self.n_envs) if indices is None else indices:
            self.noises[index].reset()


class LostNoise:
    """Stands for noise of a class of the user's, which a file without pickle cannot hold."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __call__(self) -> None:
        raise ValueError(
            f"this model had the action_noise {self.name}, which was not saved: "
            "give load() an action_noise, or set the model's"
        )

    reset = __call__


def for_envs(noise: Any, n_envs: int) -> Any:
    if noise is None or hasattr(noise, "noises") or n_envs == 1:
        return noise
    return VectorizedActionNoise(noise, n_envs)


FIELDS = {
    "NormalActionNoise": {"mean": "_mu", "sigma": "_sigma"},
    "OrnsteinUhlenbeckActionNoise": {
        "mean": "_mu",
        "sigma": "_sigma",
        "theta": "_theta",
        "dt": "_dt",
        "initial_noise": "initial_noise",
    },
}


def stock_name(noise: Any) -> str | None:
    return type(noise).__name__ if type(noise).__module__ in (__name__, "stable_baselines3.common.noise") else None


def describe(noise: Any) -> dict[str, Any] | None:
    """The name of its class and that class's arguments, as JSON."""
    if stock_name(noise) == "VectorizedActionNoise":
        noise = noise.noises[0]
    name = stock_name(noise)
    if name in FIELDS:
        return {"class": name} | {key: np.asarray(getattr(noise, at)).tolist() for key, at in FIELDS[name].items()}
    return None if noise is None else {"lost": noise.name if name == "LostNoise" else type(noise).__name__}


def restore(record: Mapping[str, Any] | None) -> Any:
    if record is None or "lost" in record:
        return record and LostNoise(record["lost"])
    kinds = {kind.__name__: kind for kind in (NormalActionNoise, OrnsteinUhlenbeckActionNoise)}
    return kinds[record["class"]](**{key: record[key] for key in FIELDS[record["class"]]})

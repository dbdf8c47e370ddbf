"""The four algorithms, with Stable-Baselines3's arguments and defaults."""

from __future__ import annotations

import numbers
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._model import Model, Schedule


class DQN(Model):
    """Deep Q-learning, for discrete actions."""

    _ALGORITHM = "DQN"
    _SETTINGS = (*Model._SETTINGS, "max_grad_norm")
    _CHECKED = (
        *Model._CHECKED,
        *("target_update_interval", "exploration_initial_eps", "exploration_final_eps"),
    )
    _COUNTS = (*Model._COUNTS, "_n_calls", "exploration_rate")

    target_update_interval: int
    exploration_fraction: float
    exploration_initial_eps: float
    exploration_final_eps: float
    max_grad_norm: float
    exploration_rate, _n_calls = 0.0, 0

    def __init__(
        self,
        policy: str | type,
        env: Any,
        learning_rate: float | Schedule = 1e-4,
        buffer_size: int = 1_000_000,
        learning_starts: int = 100,
        batch_size: int = 32,
        tau: float = 1.0,
        gamma: float = 0.99,
        train_freq: int | tuple[int, str] = 4,
        gradient_steps: int = 1,
        replay_buffer_class: type | None = None,
        replay_buffer_kwargs: dict[str, Any] | None = None,
        optimize_memory_usage: bool = False,
        n_steps: int = 1,
        target_update_interval: int = 10000,
        exploration_fraction: float = 0.1,
        exploration_initial_eps: float = 1.0,
        exploration_final_eps: float = 0.05,
        max_grad_norm: float = 10,
        stats_window_size: int = 100,
        tensorboard_log: str | PathLike[str] | None = None,
        policy_kwargs: dict[str, Any] | None = None,
        verbose: int = 0,
        seed: int | None = None,
        device: Any = "auto",
        *,
        lag: int = 0,
        threads: int | None = None,
    ) -> None:
        self._start(locals())
        if not isinstance(exploration_fraction, numbers.Real) or not exploration_fraction >= 0:
            raise ValueError(f"exploration_fraction is {exploration_fraction!r}: expected a number from 0")

    def exploration_schedule(self, progress_remaining: float) -> float:
        first, last, done = self.exploration_initial_eps, self.exploration_final_eps, 1 - progress_remaining
        return last if done >= self.exploration_fraction else first + done * (last - first) / self.exploration_fraction

    def _explores(self) -> bool:
        return self._random.random() < self.exploration_rate

    def _after_step(self) -> None:
        self._n_calls += 1
        if self._n_calls % max(self.target_update_interval // self.n_envs, 1) == 0:
            self._target_moves += 1  # The library makes them just before the next update.
        self.exploration_rate = self.exploration_schedule(self._current_progress_remaining)
        self._logger.record("rollout/exploration_rate", self.exploration_rate)

    def predict(
        self, observation: Any, state: Any = None, episode_start: Any = None, deterministic: bool = False
    ) -> tuple[NDArray[Any], Any]:
        actions, state = Model.predict(self, observation, state, episode_start, True)
        if deterministic or not self._explores():
            return actions, state
        if actions.ndim == 0:
            return np.array(self.action_space.sample()), state
        return np.array([self.action_space.sample() for _ in actions], actions.dtype), state


class DDPG(Model):
    """Deep deterministic policy gradient, for continuous actions."""

    _ALGORITHM = "DDPG"

    def __init__(
        self,
        policy: str | type,
        env: Any,
        learning_rate: float | Schedule = 1e-3,
        buffer_size: int = 1_000_000,
        learning_starts: int = 100,
        batch_size: int = 256,
        tau: float = 0.005,
        gamma: float = 0.99,
        train_freq: int | tuple[int, str] = 1,
        gradient_steps: int = 1,
        action_noise: Any = None,
        replay_buffer_class: type | None = None,
        replay_buffer_kwargs: dict[str, Any] | None = None,
        optimize_memory_usage: bool = False,
        n_steps: int = 1,
        tensorboard_log: str | PathLike[str] | None = None,
        policy_kwargs: dict[str, Any] | None = None,
        verbose: int = 0,
        seed: int | None = None,
        device: Any = "auto",
        *,
        lag: int = 0,
        threads: int | None = None,
    ) -> None:
        self._start(locals() | {"stats_window_size": 100})


class TD3(Model):
    """DDPG with twin critics, a delayed actor and noise on the target's actions."""

    _ALGORITHM = "TD3"
    _SETTINGS = (*Model._SETTINGS, "policy_delay", "target_policy_noise", "target_noise_clip")

    policy_delay: int
    target_policy_noise: float
    target_noise_clip: float

    def __init__(
        self,
        policy: str | type,
        env: Any,
        learning_rate: float | Schedule = 1e-3,
        buffer_size: int = 1_000_000,
        learning_starts: int = 100,
        batch_size: int = 256,
        tau: float = 0.005,
        gamma: float = 0.99,
        train_freq: int | tuple[int, str] = 1,
        gradient_steps: int = 1,
        action_noise: Any = None,
        replay_buffer_class: type | None = None,
        replay_buffer_kwargs: dict[str, Any] | None = None,
        optimize_memory_usage: bool = False,
        n_steps: int = 1,
        policy_delay: int = 2,
        target_policy_noise: float = 0.2,
        target_noise_clip: float = 0.5,
        stats_window_size: int = 100,
        tensorboard_log: str | PathLike[str] | None = None,
        policy_kwargs: dict[str, Any] | None = None,
        verbose: int = 0,
        seed: int | None = None,
        device: Any = "auto",
        *,
        lag: int = 0,
        threads: int | None = None,
    ) -> None:
        self._start(locals())


class SAC(Model):
    """Soft actor-critic, for continuous actions."""

    _ALGORITHM = "SAC"
    _SETTINGS = (*Model._SETTINGS, "ent_coef", "target_update_interval", "target_entropy", "use_sde", "sde_sample_freq")

    ent_coef: str | float
    target_update_interval: int
    target_entropy: str | float
    sde_sample_freq: int

    def __init__(
        self,
        policy: str | type,
        env: Any,
        learning_rate: float | Schedule = 3e-4,
        buffer_size: int = 1_000_000,
        learning_starts: int = 100,
        batch_size: int = 256,
        tau: float = 0.005,
        gamma: float = 0.99,
        train_freq: int | tuple[int, str] = 1,
        gradient_steps: int = 1,
        action_noise: Any = None,
        replay_buffer_class: type | None = None,
        replay_buffer_kwargs: dict[str, Any] | None = None,
        optimize_memory_usage: bool = False,
        n_steps: int = 1,
        ent_coef: str | float = "auto",
        target_update_interval: int = 1,
        target_entropy: str | float = "auto",
        use_sde: bool = False,
        sde_sample_freq: int = -1,
        use_sde_at_warmup: bool = False,
        stats_window_size: int = 100,
        tensorboard_log: str | PathLike[str] | None = None,
        policy_kwargs: dict[str, Any] | None = None,
        verbose: int = 0,
        seed: int | None = None,
        device: Any = "auto",
        *,
        lag: int = 0,
        threads: int | None = None,
    ) -> None:
        self._start(locals())

"""What a worker process adds to each step of a Gymnasium environment, against a plain loop in Python."""

import contextlib
import os
import tempfile
import time
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from harness import in_turns, print_row, print_table, require, train


class Trivial(gymnasium.Env):  # type: ignore[misc]
    observation_space = gymnasium.spaces.Box(-1, 1, (4,))
    action_space = gymnasium.spaces.Box(-1, 1, (1,))
    observation = np.zeros(4, np.float32)

    def reset(self, *, seed: int | None = None, options: object = None) -> Any:
        super().reset(seed=seed)
        return self.observation, {}

    def step(self, _action: object) -> Any:
        return self.observation, 1.0, False, False, {}


gymnasium.register("Trivial-v0", Trivial, max_episode_steps=1000)

# Each with its steps, and the length of all its episodes.
ENVS = [("workers:Trivial-v0", 200_000, 1000), ("gymnasium:Pendulum-v1", 50_000, 200), ("HalfCheetah-v5", 20_000, 1000)]


def in_python(name: str, steps: int, seed: int) -> float:
    """Microseconds a step. The random actions are drawn beforehand."""
    env = gymnasium.make(name)
    space = env.action_space
    actions = list(np.random.default_rng(seed).uniform(space.low, space.high, (steps, *space.shape)).astype(np.float32))
    env.reset(seed=seed)
    start = time.perf_counter()
    for action in actions:
        _, _, terminated, truncated, _ = env.step(action)
        if terminated or truncated:
            env.reset()
    return (time.perf_counter() - start) / steps * 1e6


def in_levada(name: str, steps: int, episode_steps: int, seed: int) -> float:
    """The whole of a warm-up step: drawing a random action, the worker, and storing the transition."""
    settings = {"learning_starts": steps, "buffer_size": 1000, "net_arch": [8], "eval_episodes": 0}
    report = train("ddpg", name, settings, "--config", "none", "--device", "cpu", "--steps", steps, "--seed", seed)
    require((report["env_steps"], report["episodes"]) == (steps, steps // episode_steps), f"{name}: wrong counts")
    seconds: float = report["train_seconds"]
    return seconds / steps * 1e6


def compare(name: str, steps: int, episode_steps: int, repeats: int) -> None:
    plain, ours = in_turns(
        repeats, lambda seed: in_python(name, steps, seed), lambda seed: in_levada(name, steps, episode_steps, seed)
    )
    print_row(name.rpartition(":")[2], f"{plain:.2f}", f"{ours:.2f}", f"{ours - plain:.2f}")


def main(repeats: int, quick: bool) -> None:
    os.environ["PYTHONPATH"] = str(Path(__file__).resolve().parent)
    print_table("A step of one environment, in microseconds", "Environment", "Python loop", "Levada", "Added")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):  # MuJoCo writes a log.
        for name, steps, episode_steps in ENVS:
            compare(name, steps // 5 if quick else steps, episode_steps, repeats)

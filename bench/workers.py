"""What a worker process adds to each step of a Gymnasium environment, against a plain loop in Python.

A wrapper times the calls from inside. The time between them is then known whatever the machine's drift does to a step.
"""

import contextlib
import json
import os
import statistics
import tempfile
import time
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from harness import print_row, print_table, require, train

TIMES = Path("times.json")


class Trivial(gymnasium.Env):  # type: ignore[misc]
    observation_space = gymnasium.spaces.Box(-1, 1, (4,))
    action_space = gymnasium.spaces.Box(-1, 1, (1,))
    observation = np.zeros(4, np.float32)

    def reset(self, *, seed: int | None = None, options: object = None) -> Any:
        super().reset(seed=seed)
        return self.observation, {}

    def step(self, _action: object) -> Any:
        return self.observation, 1.0, False, False, {}


class Timed(gymnasium.Wrapper):  # type: ignore[misc]
    """On closing it saves the mean microseconds that a step spent inside the environment, and outside."""

    steps = 0
    first = last = inside = 0.0

    def reset(self, **arguments: Any) -> Any:
        start = time.perf_counter()
        result = self.env.reset(**arguments)
        self.last = time.perf_counter()
        self.inside += self.last - start if self.steps else 0
        return result

    def step(self, action: object) -> Any:
        start = time.perf_counter()
        result = self.env.step(action)
        self.last = time.perf_counter()
        self.first = self.first or start
        self.inside += self.last - start
        self.steps += 1
        return result

    def close(self) -> None:
        if self.steps:
            seconds = [self.inside, self.last - self.first - self.inside]
            TIMES.write_text(json.dumps([part / self.steps * 1e6 for part in seconds]))
        super().close()


gymnasium.register("Trivial-v0", Trivial, max_episode_steps=1000, disable_env_checker=True)

# Each with its steps, and the length of all its episodes.
ENVS = [("workers:Trivial-v0", 100_000, 1000), ("gymnasium:Pendulum-v1", 20_000, 200), ("HalfCheetah-v5", 10_000, 1000)]


def take_times() -> list[float]:
    times: list[float] = json.loads(TIMES.read_text())
    TIMES.unlink()
    return times


def in_python(name: str, steps: int, seed: int) -> list[float]:
    """The random actions are drawn beforehand."""
    with Timed(gymnasium.make(name)) as env:
        space = env.action_space
        actions = np.random.default_rng(seed).uniform(space.low, space.high, (steps, *space.shape))
        env.reset(seed=seed)
        for action in list(actions.astype(np.float32)):
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                env.reset()
    return take_times()


def in_levada(name: str, steps: int, episode_steps: int, seed: int) -> list[float]:
    """Warm-up steps: Levada also draws a random action, and stores the transition."""
    settings = {"learning_starts": steps, "buffer_size": 1000, "net_arch": [8], "eval_episodes": 0}
    flags = ["--config", "none", "--device", "cpu", "--steps", steps, "--seed", seed]
    report = train("ddpg", name, settings | {"env_wrapper": "workers.Timed"}, *flags)
    require((report["env_steps"], report["episodes"]) == (steps, steps // episode_steps), f"{name}: wrong counts")
    return take_times()


def compare(name: str, steps: int, episode_steps: int, repeats: int) -> None:
    turns = [in_python(name, steps, seed) + in_levada(name, steps, episode_steps, seed) for seed in range(repeats)]
    plain_step, plain_gap, step, gap = map(statistics.median, zip(*turns, strict=True))
    print_row(name.rpartition(":")[2], *(f"{cell:.1f}" for cell in [plain_step, step, plain_gap, gap, gap - plain_gap]))


def main(repeats: int, quick: bool) -> None:
    os.environ["PYTHONPATH"] = str(Path(__file__).resolve().parent)
    columns = ["Environment", "A step: in a loop", "In a worker", "Between steps: in a loop", "In a worker", "Added"]
    print_table("One environment, in microseconds", *columns)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):  # MuJoCo writes a log too.
        for name, steps, episode_steps in ENVS:
            compare(name, steps // 5 if quick else steps, episode_steps, repeats)

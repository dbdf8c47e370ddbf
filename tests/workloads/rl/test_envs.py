"""The built-in environments beside Gymnasium's."""

import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import pytest
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Controller = Callable[[Floats, np.random.Generator], float]

ALGORITHMS = {
    "CartPole-v1": "dqn",
    "Acrobot-v1": "dqn",
    "MountainCar-v0": "dqn",
    "MountainCarContinuous-v0": "ddpg",
    "Pendulum-v1": "ddpg",
}


class Probe:
    """One of our environments, in probe_env."""

    def __init__(self, process: "subprocess.Popen[str]") -> None:
        assert process.stdin
        assert process.stdout
        self.commands, self.replies = process.stdin, process.stdout
        self.look()

    def read(self) -> Floats:
        return np.array(self.replies.readline().split(), dtype=np.float64)

    def look(self) -> None:
        token = self.read()
        self.observation, self.first, self.state = token[:-1], bool(token[-1]), self.read()

    def reset(self) -> None:
        print("reset", file=self.commands, flush=True)
        self.look()

    def step(self, *action: float) -> Floats:
        print(*action, file=self.commands, flush=True)
        transition = self.read()
        self.look()
        return transition


@contextmanager
def probe(build: Path, algorithm: str, env: str, *settings: str) -> Iterator[Probe]:
    command = [str(build / "tests/probe_env"), algorithm, env, "seed=1", *settings]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        yield Probe(process)
    assert process.returncode == 0


def balance(seen: Floats, _: np.random.Generator) -> float:
    return float(seen @ [0.1, 0.5, 10, 2] > 0)


def drift_off_the_track(seen: Floats, _: np.random.Generator) -> float:
    return float(seen @ [0, 0, 10, 2] > 0.5)


# For each environment, ways to play that between them reach every wall, limit and kind of end.
PLAYS: list[tuple[str, Controller, str]] = [
    ("CartPole-v1", lambda _, random: random.integers(2), "terminated"),
    ("CartPole-v1", drift_off_the_track, "terminated"),
    ("CartPole-v1", balance, "truncated"),
    ("Acrobot-v1", lambda seen, _: 2 * (seen[5] > 0), "terminated"),
    ("Acrobot-v1", lambda _, random: random.choice(3, p=[0.1, 0.8, 0.1]), "truncated"),
    ("MountainCar-v0", lambda seen, _: 2 * (seen[1] >= 0), "terminated"),
    ("MountainCar-v0", lambda _, random: random.integers(3), "truncated"),
    ("MountainCarContinuous-v0", lambda seen, _: 1 if seen[1] >= 0 else -1, "terminated"),
    ("MountainCarContinuous-v0", lambda _, random: random.uniform(-0.5, 0.5), "truncated"),
    ("Pendulum-v1", lambda seen, _: 1 if seen[2] >= 0 else -1, "truncated"),
    ("Pendulum-v1", lambda _, random: random.uniform(-1, 1), "truncated"),
]


def in_gymnasium_units(action: float, space: Any) -> Any:
    if isinstance(space, gym.spaces.Discrete):
        return int(action)
    return space.low + 0.5 * (np.float32(action) + 1) * (space.high - space.low)


@pytest.mark.parametrize(("name", "controller", "ending"), PLAYS)
def test_whole_episodes_match_gymnasium(build: Path, name: str, controller: Controller, ending: str) -> None:
    random = np.random.default_rng(0)
    theirs: Any = gym.make(name)
    with probe(build, ALGORITHMS[name], name) as ours:
        for _ in range(3):
            theirs.reset()
            theirs.unwrapped.state = ours.state.astype(np.float32 if "Continuous" in name else np.float64)
            terminated = truncated = False
            while not (terminated or truncated):
                before = ours.observation
                action = float(np.float32(controller(before, random)))
                after, reward, terminated, truncated, _ = theirs.step(in_gymnasium_units(action, theirs.action_space))
                expected = [*before, action, reward, terminated, *after]
                np.testing.assert_allclose(ours.step(action), expected, rtol=1e-6, atol=1e-6)
                assert ours.first == (terminated or truncated)
                if name == "Acrobot-v1" and not ours.first:
                    # It is chaotic, so rounding would grow without bound: compare closely, then start level again.
                    np.testing.assert_allclose(ours.state, theirs.unwrapped.state, rtol=0, atol=1e-11)
                    theirs.unwrapped.state = ours.state
            assert ending == ("terminated" if terminated else "truncated")


@pytest.mark.parametrize("name", ALGORITHMS)
def test_resets_are_distributed_as_in_gymnasium(build: Path, name: str) -> None:
    count = 2000
    theirs = gym.make(name)
    theirs.reset(seed=0)
    expected = np.array([theirs.reset()[0] for _ in range(count)], dtype=np.float64)
    found = np.empty_like(expected)
    with probe(build, ALGORITHMS[name], name) as ours:
        for row in found:
            ours.reset()
            row[:] = ours.observation
    for a, b in zip(np.sort(found.T), np.sort(expected.T), strict=True):
        # Kolmogorov and Smirnov's two-sample statistic, below its critical value for p = 0.0001.
        both = np.concatenate([a, b])
        assert np.abs(np.searchsorted(a, both) - np.searchsorted(b, both)).max() / count < 0.07
    np.testing.assert_allclose(np.ptp(found, axis=0), np.ptp(expected, axis=0), rtol=0.02)


@pytest.mark.parametrize(("algorithm", "action"), [("dqn", [2]), ("ddpg", [0.5, -1, 1])])
def test_synthetic_has_the_sizes_asked_for_and_unit_scale(build: Path, algorithm: str, action: list[float]) -> None:
    settings = ["env.observations=17", "env.actions=3", "env.episode_steps=7"]
    with probe(build, algorithm, "Synthetic-v0", *settings) as ours:
        steps = [(ours.step(*action), ours.first) for _ in range(1400)]
    transitions = np.array([transition for transition, _ in steps])
    assert transitions.shape[1] == 17 + len(action) + 2 + 17
    assert [first for _, first in steps] == ([False] * 6 + [True]) * 200
    assert not transitions[:, -18].any()
    noise = np.delete(transitions[:, -19:], 1, axis=1)
    np.testing.assert_allclose(noise.mean(axis=0), 0, atol=0.12)
    np.testing.assert_allclose(np.cov(noise.T), np.eye(18), atol=0.12)

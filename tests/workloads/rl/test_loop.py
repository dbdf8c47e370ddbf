"""Whole runs against Stable-Baselines3's `learn`.

With no exploration, an environment with no randomness and a buffer of one step, nothing is left to chance. Equal
weights at the end then mean equal rounds, counters, schedules, episode ends and action scaling.
"""

import math

import gymnasium
import numpy as np
import pytest
import stable_baselines3 as sb3
import torch
from safetensors.torch import load_file
from stable_baselines3.common.vec_env import DummyVecEnv


class Spiral(gymnasium.Env):
    """The twin of module_spiral.c."""

    def __init__(self, discrete):
        self.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (2,))
        box = gymnasium.spaces.Box(np.float32([-1, 2]), np.float32([3, 7]))
        self.action_space = gymnasium.spaces.Discrete(3) if discrete else box
        self.episodes = 0

    def reset(self, *, seed=None, options=None):
        self.episodes += 1
        self.x, self.y, self.steps = math.cos(self.episodes), math.sin(self.episodes), 0
        return np.float32([self.x, self.y]), {}

    def step(self, action):
        push = float(action[0]) - 0.1 * float(action[1]) if np.ndim(action) else int(action) - 1
        self.x, self.y = 0.8 * self.x - 0.5 * self.y + 0.2 * push, 0.5 * self.x + 0.8 * self.y
        self.steps += 1
        terminated = self.steps == 5 + 2 * (self.episodes % 3)
        return np.float32([self.x, self.y]), self.x - 0.3 * push, terminated, self.steps == 7, {}


GREEDY = {"exploration_initial_eps": 0, "exploration_final_eps": 0}
LOOPS = {
    "dqn-every-step": ("dqn", 1, GREEDY | {"train_freq": 1, "target_update_interval": 5}),
    "dqn-bursts": ("dqn", 1, GREEDY | {"train_freq": 8, "gradient_steps": 3, "target_update_interval": 3, "tau": 0.3}),
    "dqn-envs": ("dqn", 3, GREEDY | {"train_freq": 2, "gradient_steps": -1, "target_update_interval": 14}),
    "dqn-episodes": (
        "dqn",
        1,
        GREEDY | {"train_freq": (2, "episode"), "gradient_steps": 4, "target_update_interval": 9},
    ),
    "ddpg-every-step": ("ddpg", 1, {"tau": 0.1}),
    "ddpg-envs": ("ddpg", 12, {"train_freq": 1, "gradient_steps": 5, "gamma": 0.9}),
    "ddpg-episodes": ("ddpg", 1, {"train_freq": (1, "episode"), "gradient_steps": -1}),
}
STEPS, RATE = 75, 0.002


def compare(train, build, name, *flags):
    algorithm, n_envs, settings = LOOPS[name]
    settings = settings | {"buffer_size": 1, "learning_starts": 0, "batch_size": 3}
    ours = {key: list(value) if isinstance(value, tuple) else value for key, value in settings.items()}
    ours |= {"n_envs": n_envs, "net_arch": [23, 18], "learning_rate": RATE}
    common = ["--load", build / "tests" / "module_spiral.so", "--config", "none", "--steps", STEPS, "--seed", 5]
    _, untrained = train(algorithm, "Spiral-v0", *common, **ours | {"gradient_steps": 0})
    report, trained = train(algorithm, "Spiral-v0", *common, *flags, **ours)

    env = DummyVecEnv([lambda: Spiral(algorithm == "dqn")] * n_envs)
    model = getattr(sb3, algorithm.upper())(
        "MlpPolicy", env, learning_rate=RATE, policy_kwargs={"net_arch": [23, 18]}, device="cpu", **settings
    )
    before, after = load_file(untrained), load_file(trained)
    model.policy.load_state_dict(before)
    model.learn(STEPS)
    assert (report["env_steps"], report["updates"]) == (model.num_timesteps, model._n_updates)
    for key, expected in model.policy.state_dict().items():
        change = torch.linalg.norm(expected - before[key])
        assert change > 0
        assert torch.linalg.norm(after[key] - expected) < 2e-3 * change, key
    return report


@pytest.mark.parametrize("name", LOOPS)
def test_a_run_is_sb3s(train, build, device, name):
    report = compare(train, build, name, "--device", device["id"])
    assert report["plan"]["placement"] == {"env": "cpu"} | dict.fromkeys(["act", "store", "learn"], device["id"])


@pytest.mark.parametrize("actors", ["act", "store", "learn", "act store", "act learn", "store learn"])
@pytest.mark.parametrize("name", ["dqn-bursts", "ddpg-every-step", "ddpg-episodes"])
def test_every_placement_is_sb3s(train, build, accelerator, name, actors):
    flags = [f"--place={actor}={accelerator['id']}" for actor in actors.split()]
    placement = compare(train, build, name, "--device", "cpu", *flags)["plan"]["placement"]
    assert {actor for actor, device in placement.items() if device != "cpu"} == set(actors.split())


@pytest.mark.parametrize(("learning_starts", "train_freq", "n_envs"), [(8, 4, 1), (9, 4, 1), (11, 2, 3), (500, 5, 2)])
def test_learning_starts_when_sb3s_does(train, learning_starts, train_freq, n_envs):
    settings = {"learning_starts": learning_starts, "train_freq": train_freq, "gradient_steps": 2}
    report, _ = train("dqn", "CartPole-v1", "--config", "none", "--steps", 50, n_envs=n_envs, **settings)
    env = DummyVecEnv([lambda: gymnasium.make("CartPole-v1")] * n_envs)
    model = sb3.DQN("MlpPolicy", env, buffer_size=100, device="cpu", **settings).learn(50)
    assert (report["env_steps"], report["updates"]) == (model.num_timesteps, model._n_updates)

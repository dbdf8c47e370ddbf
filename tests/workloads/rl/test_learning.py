"""Agents learn, their saved policies score in Gymnasium through Stable-Baselines3, and a seed repeats."""

import csv
import os

import gymnasium
import numpy as np
import pytest
import stable_baselines3 as sb3
import torch
import yaml
from safetensors.torch import load_file
from scipy.stats import mannwhitneyu

SMALL = {"net_arch": [64, 64], "batch_size": 100, "gamma": 0.98, "learning_starts": 1000, "learning_rate": 1e-3}


def score(algorithm, env_id, policy, episodes=50):
    """The mean return of greedy episodes, played side by side."""
    envs = [gymnasium.make(env_id) for _ in range(episodes)]
    config = yaml.safe_load(policy.with_name("config.yml").read_text())
    activation = torch.nn.Tanh if config["activation_fn"] == "tanh" else torch.nn.ReLU
    network = {"net_arch": config["net_arch"], "activation_fn": activation}
    model = getattr(sb3, algorithm.upper())("MlpPolicy", envs[0], buffer_size=1, policy_kwargs=network, device="cpu")
    model.policy.load_state_dict(load_file(policy))
    playing, total = {env: env.reset(seed=index)[0] for index, env in enumerate(envs)}, 0.0
    while playing:
        actions, _ = model.predict(np.stack(list(playing.values())), deterministic=True)
        for env, action in zip(list(playing), actions, strict=True):
            playing[env], reward, terminated, truncated, _ = env.step(action)
            total += float(reward)
            if terminated or truncated:
                del playing[env]
    return total / episodes


def assert_no_worse(scores, test_data, algorithm):
    with (test_data / "sb3-scores.csv").open() as file:
        theirs = [float(row["return"]) for row in csv.DictReader(file) if row["algorithm"] == algorithm]
    p = mannwhitneyu(scores, theirs, alternative="less").pvalue
    print(f"scores {np.round(sorted(scores), 1).tolist()}, p = {p:.2f}")
    assert len(theirs) == len(scores)
    assert p > 0.01


def test_zoo_dqn_scores_as_sb3(train, test_data, fast_device):
    flags = ["--config", test_data / "zoo" / "dqn.yml", "--device", fast_device]
    policies = [train("dqn", "CartPole-v1", *flags, "--seed", seed)[1] for seed in range(10)]
    assert_no_worse([score("dqn", "CartPole-v1", policy) for policy in policies], test_data, "dqn")


@pytest.mark.parametrize("algorithm", ["ddpg", "td3", "sac"])
def test_pendulum_scores_as_sb3(train, test_data, fast_device, algorithm):
    settings = SMALL | ({} if algorithm == "sac" else {"noise_type": "normal", "noise_std": 0.1})
    flags = ["--config", "none", "--steps", 12000, "--device", fast_device]
    policies = [train(algorithm, "Pendulum-v1", *flags, "--seed", seed, **settings)[1] for seed in range(10)]
    assert_no_worse([score(algorithm, "Pendulum-v1", policy) for policy in policies], test_data, algorithm)


def test_the_cartpole_preset_is_reliable(train):
    scores = [score("dqn", "CartPole-v1", train("dqn", "CartPole-v1", "--seed", seed)[1], 20) for seed in range(10)]
    print(f"scores {scores}")
    assert sum(value >= 475 for value in scores) >= 9


@pytest.mark.parametrize(
    ("algorithm", "env", "settings"),
    [
        ("dqn", "CartPole-v1", {"net_arch": [250, 131], "batch_size": 77, "train_freq": 8, "max_grad_norm": 0.1}),
        ("ddpg", "Pendulum-v1", {"net_arch": [190, 77], "batch_size": 90, "n_envs": 5, "noise_type": "normal"}),
    ],
)
def test_a_seed_gives_the_same_bytes(train, device, algorithm, env, settings):
    steps = 4000 if device["id"] == "cpu" or device["kind"] == "gpu" else 300
    flags = ["--config", "none", "--steps", steps, "--device", device["id"]]
    settings = settings | ({"noise_std": 0.2} if algorithm == "ddpg" else {})

    def policy(seed, threads):
        return train(algorithm, env, *flags, "--seed", seed, "--threads", threads, **settings)[1].read_bytes()

    first = policy(1, 1)
    for threads in sorted({1, 2, 3, os.cpu_count()}):
        assert policy(1, threads) == first
    assert policy(2, 1) != first

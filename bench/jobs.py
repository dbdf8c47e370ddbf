"""The training jobs that are timed, under Stable-Baselines3's names."""

import csv
from dataclasses import dataclass
from typing import Any

from harness import Report, require, train


@dataclass(frozen=True)
class Job:
    title: str
    algorithm: str
    env: str
    steps: int
    medium_steps: int
    short_steps: int
    settings: dict[str, Any]
    least_return: float  # Of the last 100 training episodes of a full run: well above a random policy's.

    def run(self, steps: int, seed: int, *flags: object, device: str = "cpu") -> Report:
        settings = self.settings | {"eval_episodes": 0}
        common = ["--config", "none", "--device", device, "--steps", steps, "--seed", seed]
        return train(self.algorithm, self.env, settings, *common, *flags)

    def require_learning(self, reports: list[Report]) -> None:
        """One of these full runs did well in its second half. DQN may collapse afterwards, as it does in SB3."""
        returns = []
        for report in reports:
            rows = list(csv.DictReader(report["progress"].splitlines()))
            returns.append(max(float(row["rollout/ep_rew_mean"]) for row in rows[len(rows) // 2 :]))
        require(max(returns) > self.least_return, f"{self.title}: Levada did not learn, returns {returns}")


# The two "zoo" jobs have the settings of RL Baselines3 Zoo's entries for these environments.
JOBS = [
    Job(
        "DQN 64-64, batch 32, one update a step",
        "dqn",
        "CartPole-v1",
        20_000,
        60_000,
        4_000,
        {"net_arch": [64, 64], "batch_size": 32, "train_freq": 1, "target_update_interval": 250, "learning_rate": 1e-3},
        50,
    ),
    Job(
        "Zoo DQN, CartPole",
        "dqn",
        "CartPole-v1",
        50_000,
        16_000,
        8_000,
        {
            "net_arch": [256, 256],
            "learning_rate": 2.3e-3,
            "batch_size": 64,
            "buffer_size": 100_000,
            "learning_starts": 1000,
            "target_update_interval": 10,
            "train_freq": 256,
            "gradient_steps": 128,
            "exploration_fraction": 0.16,
            "exploration_final_eps": 0.04,
        },
        50,
    ),
    Job(
        "Zoo DDPG, Pendulum",
        "ddpg",
        "Pendulum-v1",
        20_000,
        10_600,
        10_400,
        {
            "net_arch": [400, 300],
            "gamma": 0.98,
            "buffer_size": 200_000,
            "learning_starts": 10_000,
            "noise_type": "normal",
            "noise_std": 0.1,
        },
        -1000,
    ),
]

# The settings of RLtools' own example.
SMALL_SAC = Job(
    "SAC 64-64, batch 100, Pendulum",
    "sac",
    "Pendulum-v1",
    10_000,
    5_000,
    1_000,
    {"net_arch": [64, 64], "batch_size": 100, "learning_rate": 1e-3},
    -900,
)

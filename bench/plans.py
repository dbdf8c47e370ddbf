"""Training runs under plans that are given, not searched for."""

import json
import tempfile
from dataclasses import dataclass
from pathlib import Path

from harness import Report, Settings, train

# Those that Levada may use, which a quota may make fewer than the affinity mask.
CORES: int = train("dqn", "CartPole-v1", {"eval_episodes": 0}, "--steps", 1, "--device", "cpu")["plan"]["cores"]


def train_synthetic(settings: Settings, steps: int, *flags: object) -> Report:
    """DQN on Synthetic-v0, from seed 0."""
    settings = {**settings, "learning_starts": 0, "eval_episodes": 0}
    return train("dqn", "Synthetic-v0", settings, "--config", "none", "--seed", 0, "--steps", steps, *flags)


@dataclass(frozen=True)
class Split:
    """`env` and `act` on worker 0, and `store` and `learn` on the last worker."""

    workers: int
    env_team: int = 1
    learn_team: int = 1
    fixed: bool = True
    cores: int = CORES
    learner: str = "cpu"

    def __str__(self) -> str:
        workers = "1 worker" if self.workers == 1 else f"{self.workers} workers"
        return f"{workers}, teams {self.env_team} and {self.learn_team}"

    def train(self, settings: Settings, steps: int) -> Report:
        plan = {
            "levada_plan": 1,
            "placement": {"env": "cpu", "act": "cpu", "store": self.learner, "learn": self.learner},
            "workers": {"env": 0, "act": 0, "store": self.workers - 1, "learn": self.workers - 1},
            "teams": {"env": self.env_team, "learn": self.learn_team},
            "cores": self.cores,
            "fixed": self.fixed,
        }
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "plan.json")
            path.write_text(json.dumps(plan))
            return train_synthetic(settings, steps, "--plan", path)

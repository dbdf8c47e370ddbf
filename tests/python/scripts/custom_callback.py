"""Follows training from a callback of its own, and logs to TensorBoard."""

import json
import os
from collections import Counter

import gymnasium as gym
import numpy as np
from stable_baselines3 import DDPG
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.noise import OrnsteinUhlenbeckActionNoise
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

STEPS = int(os.environ.get("STEPS", "10000"))
SEED = int(os.environ.get("SEED", "0"))


class Watcher(BaseCallback):
    def __init__(self):
        super().__init__()
        self.hooks = Counter()
        self.returns = []
        self.running = 0.0
        self.largest_torque = 0.0
        self.largest_disagreement = 0.0

    def _on_training_start(self):
        self.hooks["training_start"] += 1
        self.total = self.locals["total_timesteps"]

    def _on_rollout_start(self):
        self.hooks["rollout_start"] += 1

    def _on_step(self):
        self.hooks["step"] += 1
        torque = abs(float(self.locals["actions"][0, 0]))
        self.largest_torque = max(self.largest_torque, torque)
        self.running += float(self.locals["rewards"][0])
        self.logger.record_mean("custom/torque", torque)
        self.logger.record("custom/speed", self.locals["new_obs"][0, 2])
        if self.locals["dones"][0]:
            info = self.locals["infos"][0]
            self.largest_disagreement = max(self.largest_disagreement, abs(info["episode"]["r"] - self.running))
            self.returns.append(self.running)
            self.running = 0.0
            self.logger.record("custom/progress", self.num_timesteps / self.total)
            self.last_info = {"keys": sorted(info), "truncated": bool(info["TimeLimit.truncated"])}
            self.arrays = {
                name: [self.locals[name].shape, str(self.locals[name].dtype)]
                for name in ("rewards", "dones", "new_obs", "actions")
            }
        return True

    def _on_rollout_end(self):
        self.hooks["rollout_end"] += 1

    def _on_training_end(self):
        self.hooks["training_end"] += 1


model = DDPG(
    "MlpPolicy",
    gym.make("Pendulum-v1"),
    action_noise=OrnsteinUhlenbeckActionNoise(mean=np.zeros(1), sigma=0.2 * np.ones(1)),
    learning_rate=3e-3,
    learning_starts=STEPS // 4,
    batch_size=128,
    gamma=0.95,
    tau=0.05,
    train_freq=10,
    gradient_steps=4,
    policy_kwargs={"net_arch": [64, 64]},
    tensorboard_log="tensorboard",
    seed=SEED,
)
watcher = Watcher()
model.learn(STEPS, callback=watcher, log_interval=1)

events = EventAccumulator(model.logger.get_dir()).Reload()
same = {
    "updates": model._n_updates,
    "hooks": watcher.hooks,
    "total_timesteps": watcher.total,
    "episodes": len(watcher.returns),
    "arrays": watcher.arrays,
    "info": watcher.last_info,
    "folder": model.logger.get_dir(),
    "logged_at": {tag: [event.step for event in events.Scalars(tag)] for tag in events.Tags()["scalars"]},
    "progress": [event.value for event in events.Scalars("custom/progress")],
}
measured = {
    "score": float(np.mean(watcher.returns[-5:])),
    "largest_torque": watcher.largest_torque,
    "largest_disagreement": float(watcher.largest_disagreement),
}
print(json.dumps({"updates": model._n_updates, "same": same, "measured": measured}))

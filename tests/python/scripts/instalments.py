"""Trains a little at a time, on one TensorBoard curve, and saves after each instalment."""

import json
import os

import gymnasium as gym
import numpy as np
from stable_baselines3 import DQN

STEPS = int(os.environ.get("STEPS", "25000"))
SEED = int(os.environ.get("SEED", "0"))
INSTALMENTS = 5

os.makedirs("models")
env = gym.make("CartPole-v1")
model = DQN(
    "MlpPolicy",
    env,
    learning_rate=1e-3,
    batch_size=64,
    gamma=0.95,
    learning_starts=STEPS // 30,
    target_update_interval=250,
    exploration_fraction=0.5,
    tensorboard_log="logs",
    seed=SEED,
    verbose=1,
)
progress, scores = [], []
for _ in range(INSTALMENTS):
    model.learn(total_timesteps=STEPS // INSTALMENTS, reset_num_timesteps=False, tb_log_name="DQN", log_interval=20)
    model.save(f"models/{model.num_timesteps}")
    progress.append([model.num_timesteps, model._n_updates, model.replay_buffer.size()])
    scores.append(float(np.mean([episode["r"] for episode in model.ep_info_buffer])))

same = {"progress": progress, "models": sorted(os.listdir("models")), "logs": os.listdir("logs")}
print(json.dumps({"updates": model._n_updates, "same": same, "measured": {"score": max(scores)}}))

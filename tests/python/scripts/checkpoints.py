"""Saves checkpoints while training, and scores the last of them."""

import json
import os

import gymnasium as gym
import numpy as np
from stable_baselines3 import TD3
from stable_baselines3.common.callbacks import CheckpointCallback
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.noise import NormalActionNoise

STEPS = int(os.environ.get("STEPS", "7500"))
SEED = int(os.environ.get("SEED", "0"))

env = gym.make("Pendulum-v1")
n_actions = env.action_space.shape[-1]
model = TD3(
    "MlpPolicy",
    env,
    action_noise=NormalActionNoise(mean=np.zeros(n_actions), sigma=0.2 * np.ones(n_actions)),
    learning_rate=3e-3,
    learning_starts=STEPS // 4,
    buffer_size=20_000,
    batch_size=128,
    gamma=0.95,
    tau=0.05,
    train_freq=2,
    policy_kwargs={"net_arch": [64, 64]},
    seed=SEED,
)
callback = CheckpointCallback(save_freq=STEPS // 3, save_path="checkpoints", name_prefix="td3", save_replay_buffer=True)
model.learn(STEPS, callback=callback)

checkpoints = []
for steps in range(STEPS // 3, STEPS + 1, STEPS // 3):
    loaded = TD3.load(f"checkpoints/td3_{steps}_steps.zip")
    loaded.load_replay_buffer(f"checkpoints/td3_replay_buffer_{steps}_steps.pkl")
    checkpoints.append([loaded.num_timesteps, loaded._n_updates, loaded.replay_buffer.size()])
score, _ = evaluate_policy(loaded, Monitor(env), n_eval_episodes=5)

same = {
    "updates": model._n_updates,
    "calls": callback.n_calls,
    "files": sorted(os.listdir("checkpoints")),
    "checkpoints": checkpoints,
}
print(json.dumps({"updates": model._n_updates, "same": same, "measured": {"score": float(score)}}))

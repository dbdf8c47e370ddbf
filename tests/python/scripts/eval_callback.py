"""Trains until an evaluation is good enough, and keeps the best model."""

import json
import os

import gymnasium as gym
import numpy as np
from stable_baselines3 import DQN
from stable_baselines3.common.callbacks import EvalCallback, StopTrainingOnRewardThreshold
from stable_baselines3.common.monitor import Monitor

STEPS = int(os.environ.get("STEPS", "60000"))
SEED = int(os.environ.get("SEED", "0"))
THRESHOLD = float(os.environ.get("THRESHOLD", "120"))
EVAL_FREQ = STEPS // 3

eval_env = Monitor(gym.make("CartPole-v1"))
eval_env.reset(seed=SEED + 1)
stop = StopTrainingOnRewardThreshold(reward_threshold=THRESHOLD, verbose=1)
callback = EvalCallback(
    eval_env,
    callback_on_new_best=stop,
    eval_freq=EVAL_FREQ,
    n_eval_episodes=10,
    best_model_save_path="logs",
    log_path="logs",
)
model = DQN(
    "MlpPolicy",
    "CartPole-v1",
    learning_rate=1e-3,
    batch_size=64,
    gamma=0.95,
    learning_starts=STEPS // 60,
    target_update_interval=250,
    exploration_fraction=0.15,
    seed=SEED,
    verbose=1,
)
model.learn(total_timesteps=STEPS, callback=callback, log_interval=50)

best = DQN.load("logs/best_model")
history = np.load("logs/evaluations.npz")
means = history["results"].mean(axis=1)
stopped = bool(means[-1] >= THRESHOLD)
# When training stops depends on the scores, so the counts are given relative to that.
same = {
    "files": sorted(os.listdir("logs")),
    "evaluations_on_time": history["timesteps"].tolist() == list(range(EVAL_FREQ, model.num_timesteps + 1, EVAL_FREQ)),
    "went_past_threshold": bool((means[:-1] >= THRESHOLD).any()),
    "steps_without_a_call": model.num_timesteps - callback.n_calls,
    "updates_missed": model.num_timesteps // 4 - model.learning_starts // 4 - model._n_updates - stopped,
    "steps_not_stored": model.num_timesteps - model.replay_buffer.size() - stopped,
    "best_was_saved": best.num_timesteps == int(history["timesteps"][means.argmax()]),
}
measured = {"score": float(callback.best_mean_reward), "steps": model.num_timesteps, "stopped": stopped}
print(json.dumps({"updates": model._n_updates, "same": same, "measured": measured}))

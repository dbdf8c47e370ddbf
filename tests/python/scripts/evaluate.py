"""Scores a policy before and after training, on an environment of its own and on the model's."""

import json
import os

import gymnasium as gym
import numpy as np
import torch as th
from stable_baselines3 import DQN
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor

STEPS = int(os.environ.get("STEPS", "25000"))
SEED = int(os.environ.get("SEED", "0"))


def linear_schedule(initial_value):
    return lambda progress_remaining: progress_remaining * initial_value


model = DQN(
    "MlpPolicy",
    "CartPole-v1",
    learning_rate=linear_schedule(2e-3),
    batch_size=64,
    gamma=0.95,
    learning_starts=STEPS // 30,
    target_update_interval=250,
    exploration_fraction=0.3,
    policy_kwargs={"activation_fn": th.nn.Tanh, "net_arch": [64, 64]},
    seed=SEED,
)
eval_env = Monitor(gym.make("CartPole-v1"))
eval_env.reset(seed=SEED + 1)
before, _ = evaluate_policy(model, eval_env, n_eval_episodes=5, deterministic=False)

model.learn(total_timesteps=float(STEPS))

returns, lengths = evaluate_policy(model, eval_env, n_eval_episodes=10, return_episode_rewards=True)
on_own_env, _ = evaluate_policy(model, model.get_env(), n_eval_episodes=10)

vec_env = model.get_env()
obs = vec_env.reset()
for _ in range(100):
    action, state = model.predict(obs, deterministic=True)
    obs, rewards, dones, infos = vec_env.step(action)

same = {
    "updates": model._n_updates,
    "steps": model.num_timesteps,
    "exploration_rate": round(model.exploration_rate, 6),
    "episodes": len(returns),
    "a_point_a_step": bool(np.array_equal(returns, lengths)),
    "state": state,
    "arrays": [[array.shape, str(array.dtype)] for array in (action, obs, rewards, dones)],
    "infos": len(infos),
}
measured = {"score": float(np.mean(returns)), "before": float(before), "on_own_env": float(on_own_env)}
print(json.dumps({"updates": model._n_updates, "same": same, "measured": measured}))

"""Trains on four normalised environments, then loads the model and the statistics to score them."""

import json
import os

import numpy as np
from stable_baselines3 import SAC
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecNormalize

STEPS = int(os.environ.get("STEPS", "10000"))
SEED = int(os.environ.get("SEED", "0"))

env = VecNormalize(make_vec_env("Pendulum-v1", n_envs=4, seed=SEED), norm_obs=True, norm_reward=True, clip_obs=10.0)
model = SAC(
    "MlpPolicy",
    env,
    learning_rate=5e-3,
    learning_starts=STEPS // 4,
    batch_size=128,
    gamma=0.95,
    tau=0.05,
    ent_coef="auto_0.1",
    policy_kwargs={"net_arch": [64, 64]},
    seed=SEED,
)
model.learn(STEPS)
model.save("sac_pendulum")
model.get_vec_normalize_env().save("vec_normalize.pkl")

eval_env = VecNormalize.load("vec_normalize.pkl", make_vec_env("Pendulum-v1", n_envs=4, seed=SEED + 4))
eval_env.training = False
eval_env.norm_reward = False
loaded = SAC.load("sac_pendulum", env=eval_env)
score, _ = evaluate_policy(loaded, eval_env, n_eval_episodes=8)

observations = eval_env.reset()
actions, _ = loaded.predict(observations, deterministic=True)
same = {
    "updates": model._n_updates,
    "steps": loaded.num_timesteps,
    "stored": model.replay_buffer.size(),
    "episodes": len(model.ep_info_buffer),
    "observations_seen": round(eval_env.obs_rms.count),
    "files": sorted(os.listdir()),
    "actions": [actions.shape, str(actions.dtype)],
    "acts_as_before": bool(np.allclose(actions, model.predict(observations, deterministic=True)[0], atol=1e-5)),
    "has_the_loaded_statistics": loaded.get_vec_normalize_env() is eval_env,
}
print(json.dumps({"updates": model._n_updates, "same": same, "measured": {"score": float(score)}}))

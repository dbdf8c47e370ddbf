"""Stops half way, and goes on from the saved model and replay buffer."""

import json
import os

import gymnasium as gym
import numpy as np
from stable_baselines3 import SAC

STEPS = int(os.environ.get("STEPS", "6000"))
SEED = int(os.environ.get("SEED", "0"))

model = SAC(
    "MlpPolicy",
    "Pendulum-v1",
    learning_rate=5e-3,
    learning_starts=STEPS // 3,
    buffer_size=STEPS * 3 // 4,
    batch_size=128,
    gamma=0.95,
    tau=0.05,
    train_freq=2,
    policy_kwargs={"net_arch": [64, 64]},
    seed=SEED,
).learn(STEPS // 2)
model.save("sac_pendulum")
model.save_replay_buffer("sac_replay_buffer")

env = gym.make("Pendulum-v1")
probe, _ = env.reset(seed=SEED + 1)
before, _ = model.predict(probe, deterministic=True)
del model

model = SAC.load("sac_pendulum", env=gym.make("Pendulum-v1"))
after, _ = model.predict(probe, deterministic=True)
loaded = [model.num_timesteps, model._n_updates, model.gamma, model.batch_size]
sizes = [model.replay_buffer.size()]
model.load_replay_buffer("sac_replay_buffer")
sizes.append(model.replay_buffer.size())
model.learn(STEPS // 2, reset_num_timesteps=False)
sizes.append(model.replay_buffer.size())

total = 0.0
for _ in range(5):
    obs, _ = env.reset()
    done = False
    while not done:
        action, _ = model.predict(obs, deterministic=True)
        obs, reward, terminated, truncated, _ = env.step(action)
        total += float(reward)
        done = terminated or truncated

same = {
    "updates": model._n_updates,
    "steps": model.num_timesteps,
    "files": sorted(os.listdir()),
    "loaded": loaded,
    "buffer_sizes": sizes,
    "action": [after.shape, str(after.dtype)],
    "acts_as_before": bool(np.allclose(before, after, atol=1e-5)),
}
print(json.dumps({"updates": model._n_updates, "same": same, "measured": {"score": total / 5}}))

"""Learns an errand on a grid, from an observation with parts of three kinds."""

import json
import os

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from stable_baselines3 import DQN

STEPS = int(os.environ.get("STEPS", "20000"))
SEED = int(os.environ.get("SEED", "0"))
SIZE = 5
MOVES = np.array([[1, 0], [0, 1], [-1, 0], [0, -1]])
CORNERS = (SIZE - 1) * np.array([[0, 0], [0, 1], [1, 0], [1, 1]])


class Errand(gym.Env):
    """Fetch a parcel from the middle, and take it to the corner that was asked for."""

    def __init__(self):
        self.action_space = spaces.Discrete(len(MOVES))
        self.observation_space = spaces.Dict(
            position=spaces.Box(-1, 1, (2,), np.float32),
            corner=spaces.Discrete(len(CORNERS)),
            carrying=spaces.MultiBinary(1),
        )

    def observe(self):
        return {
            "position": (2 * self.position / (SIZE - 1) - 1).astype(np.float32),
            "corner": self.corner,
            "carrying": np.array([self.carrying], np.int8),
        }

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position = self.np_random.integers(SIZE, size=2)
        self.corner = int(self.np_random.integers(len(CORNERS)))
        self.carrying = False
        return self.observe(), {}

    def step(self, action):
        self.position = np.clip(self.position + MOVES[action], 0, SIZE - 1)
        self.carrying |= bool((self.position == SIZE // 2).all())
        delivered = self.carrying and bool((self.position == CORNERS[self.corner]).all())
        return self.observe(), float(delivered), delivered, False, {}


env = gym.wrappers.TimeLimit(Errand(), max_episode_steps=30)
model = DQN(
    "MultiInputPolicy",
    env,
    learning_rate=1e-3,
    batch_size=64,
    gamma=0.9,
    target_update_interval=200,
    exploration_fraction=0.6,
    seed=SEED,
)
model.learn(STEPS)

delivered = 0.0
for _ in range(20):
    obs, _ = env.reset()
    terminated = truncated = False
    while not (terminated or truncated):
        action, _ = model.predict(obs, deterministic=True)
        obs, reward, terminated, truncated, _ = env.step(action)
        delivered += reward

batch = model.get_env().reset()
same = {
    "updates": model._n_updates,
    "stored": model.replay_buffer.size(),
    "action": [action.shape, str(action.dtype)],
    "batch": {name: [part.shape, str(part.dtype)] for name, part in batch.items()},
    "actions_for_a_batch": model.predict(batch)[0].shape,
}
print(json.dumps({"updates": model._n_updates, "same": same, "measured": {"score": delivered / 20}}))

"""Learns to reach goals from a sparse reward, with hindsight replay."""

import json
import os

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from stable_baselines3 import SAC, HerReplayBuffer

STEPS = int(os.environ.get("STEPS", "3600"))
SEED = int(os.environ.get("SEED", "0"))
EPISODE_STEPS = 20


class Reach(gym.Env):
    """Move a point in a cube to a goal. A random walk hardly ever ends there."""

    def __init__(self):
        cube = spaces.Box(-1, 1, (3,), np.float32)
        self.action_space = spaces.Box(-1, 1, (3,), np.float32)
        self.observation_space = spaces.Dict(observation=cube, achieved_goal=cube, desired_goal=cube)
        self.batches = []

    def observe(self):
        return {"observation": self.point.copy(), "achieved_goal": self.point.copy(), "desired_goal": self.goal.copy()}

    def compute_reward(self, achieved_goal, desired_goal, info):
        if achieved_goal.ndim == 2:
            self.batches.append((achieved_goal.shape, desired_goal.shape, len(info)))
        return -(np.linalg.norm(achieved_goal - desired_goal, axis=-1) > 0.2).astype(np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.point, self.goal = self.np_random.uniform(-0.8, 0.8, (2, 3)).astype(np.float32)
        return self.observe(), {}

    def step(self, action):
        self.point = np.clip(self.point + 0.2 * action, -1, 1).astype(np.float32)
        reward = float(self.compute_reward(self.point, self.goal, {}))
        return self.observe(), reward, False, False, {"is_success": reward == 0}


env = gym.wrappers.TimeLimit(Reach(), max_episode_steps=EPISODE_STEPS)
model = SAC(
    "MultiInputPolicy",
    env,
    replay_buffer_class=HerReplayBuffer,
    replay_buffer_kwargs={"n_sampled_goal": 4, "goal_selection_strategy": "future"},
    learning_rate=3e-3,
    learning_starts=STEPS // 4,
    buffer_size=20_000,
    batch_size=128,
    gamma=0.9,
    tau=0.05,
    ent_coef="auto_0.1",
    train_freq=2,
    policy_kwargs={"net_arch": [64, 64]},
    seed=SEED,
)
model.learn(STEPS)
model.save("her_reach")
loaded = SAC.load("her_reach", env=env)

successes = 0
for _ in range(20):
    obs, _ = env.reset()
    for _ in range(EPISODE_STEPS):
        action, _ = loaded.predict(obs, deterministic=True)
        obs, _, _, _, info = env.step(action)
    successes += info["is_success"]

batches = env.unwrapped.batches
same = {
    "updates": model._n_updates,
    "stored": model.replay_buffer.size(),
    "episodes": len(model.ep_success_buffer),
    "goals_relabelled": sum(count for _, _, count in batches),
    "one_info_a_goal": all(achieved == desired == (count, 3) for achieved, desired, count in batches),
}
print(json.dumps({"updates": model._n_updates, "same": same, "measured": {"score": successes / 20}}))

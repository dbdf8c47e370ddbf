"""A Gymnasium environment of awkward spaces, which Levada reaches as shapes:Shapes-v0."""

import copy
import pickle
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium import spaces

GRID = spaces.Box(np.float32([[-1, 90, 0], [2, -40, 0]]), np.float32([[1, 95, 0.1], [3, 9, 5]]))
# Some keys are names that an export would choose for itself, and one could end a comment.
MIXED = {
    "speed": GRID,
    "action": spaces.Discrete(3),
    "constant_1": spaces.MultiDiscrete([2, 4]),
    "Arm": spaces.Box(-5, 1, (2,)),
    "Lamps */ é\\": spaces.MultiBinary([2, 2]),
}
STARTED = {"action": spaces.Discrete(3, start=-1), "constant_1": spaces.MultiDiscrete([2, 4], start=[5, -(2**40)])}
SPACES = {
    "grid": GRID,
    "mixed": spaces.Dict(list(MIXED.items())),  # A list keeps its order.
    "started": spaces.Dict(list((MIXED | STARTED).items())),
    "nameless": spaces.Dict({"": GRID}),
    "cell": spaces.Discrete(9, start=4),
    "picture": spaces.Box(0, 255, (36, 36, 3), np.uint8),
}


class Shapes(gymnasium.Env):
    """Its observations are random, but the same whatever the seed. It can record them with the actions."""

    def __init__(self, sees, does="grid", record=None):
        self.observation_space, self.action_space = copy.deepcopy(SPACES[sees]), SPACES[does]
        self.observation_space.seed(0)
        self.record, self.pairs = record, []

    def reset(self, *, seed=None, options=None):
        self.seen = self.observation_space.sample()
        return self.seen, {}

    def step(self, action):
        self.pairs.append((self.seen, action))
        self.seen = self.observation_space.sample()
        return self.seen, float(np.mean(action)), len(self.pairs) % 7 == 0, len(self.pairs) % 11 == 0, {}

    def close(self):
        if self.record:
            Path(self.record).write_bytes(pickle.dumps(self.pairs))


gymnasium.register("Shapes-v0", Shapes, disable_env_checker=True)

"""Environments for the tests, which reach them as lab:ID."""

import ctypes
import os
import pickle
import random
import signal
import subprocess
import sys
import time
from collections import OrderedDict
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium import spaces

PARTS = {
    "speed": lambda: spaces.Box(-1, 1, (2, 3), np.float64),
    "gear": lambda: spaces.Discrete(3, start=-1),
    "dials": lambda: spaces.MultiDiscrete([2, 4], start=[5, -2]),
    "Lamps": lambda: spaces.MultiBinary([2, 2]),
    "level": lambda: spaces.Box(0, 9, (2,), np.int32),
    "mode": lambda: spaces.Discrete(4),
    "knobs": lambda: spaces.MultiDiscrete([3, 2]),
    "camera": lambda: spaces.Box(0, 255, (5, 4, 3), np.uint8),
    "planes": lambda: spaces.Box(0, 255, (2, 5, 3), np.uint8),
    "pair": lambda: spaces.Tuple([spaces.Discrete(2)]),
    "arm": lambda: spaces.Box(np.array([[1, -30], [0.1, -0.3]]), np.array([[5, 10], [0.1, 0.1]]), dtype=np.float64),
    "endless": lambda: spaces.Box(np.float32([0, 0]), np.float32([1, np.inf])),
    "huge": lambda: spaces.Box(np.finfo(np.float32).min, np.finfo(np.float32).max, (1,)),
}


def space_of(names):
    return PARTS[names]() if isinstance(names, str) else spaces.Dict(OrderedDict((n, PARTS[n]()) for n in names))


class Spaces(gymnasium.Env):
    """Random observations and endings. The reward tells the action."""

    def __init__(self, sees="speed", does="gear"):
        self.observation_space, self.action_space = space_of(sees), space_of(does)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        if seed is not None:
            parts = getattr(self.observation_space, "spaces", {"": self.observation_space})
            for part in parts.values():
                part.seed(seed)
        return self.observation_space.sample(), {}

    def step(self, action):
        assert self.action_space.contains(action), action
        reward = np.ravel(action) @ np.arange(1, np.size(action) + 1)
        terminated, truncated = self.np_random.random(2) < 0.15
        return self.observation_space.sample(), reward, bool(terminated), bool(truncated), {}


class Sloppy(Spaces):
    """Draws from generators that Gymnasium does not seed."""

    def step(self, action):
        observation, reward, *rest = super().step(action)
        return observation, reward + random.random() + np.random.rand() + hash("text") % 997 / 997, *rest


class Talker(Spaces):
    def __init__(self, **arguments):
        super().__init__()
        print("arguments", ascii(arguments))
        os.write(1, f"threads {os.environ['OMP_NUM_THREADS']} {os.environ['OPENBLAS_NUM_THREADS']}\n".encode())

    def close(self):
        print("closed")


class Meeting(Spaces):
    """Its first step ends only when another process has begun one too."""

    def step(self, action):
        Path(f"arrived-{os.getpid()}").touch()
        while len(list(Path().glob("arrived-*"))) < 2:
            time.sleep(0.005)
        return super().step(action)


class Faulty(Spaces):
    """At one step it starts a child in a session of its own, writes `ready`, and goes wrong."""

    def __init__(self, fault, at=150, **more):
        super().__init__(**more)
        self.fault, self.left = fault, at

    def step(self, action):
        observation, reward, *rest = super().step(action)
        self.left -= 1
        if self.left == 0:
            self.child = subprocess.Popen(["sleep", "100"], start_new_session=True)
            Path("ready").touch()
            observation, reward = self.go_wrong(observation, reward)
        return observation, reward, *rest

    def go_wrong(self, observation, reward):
        match self.fault:
            case "raise":
                raise ValueError("the gearbox broke")
            case "crash":
                os.kill(os.getpid(), signal.SIGKILL)
            case "exit":
                sys.exit(3)
            case "hang":
                ctypes.PyDLL(None).sleep(100)  # It keeps the GIL, so no thread of its own could end it.
            case "shape":
                return observation[0], reward
            case "range":
                return observation | {"dials": np.array([5, 2])}, reward
            case "key":
                return {}, reward
            case "nan":
                observation[1, 0] = np.nan
            case "reward":
                return observation, None
        return observation, reward


class Scale(gymnasium.RewardWrapper):
    def __init__(self, env, by=2, plus=0):
        super().__init__(env)
        self.by, self.plus = by, plus

    def reward(self, reward):
        return reward * self.by + self.plus


class Recorder(gymnasium.Wrapper):
    """Keeps each observation with the action that answered it, if there were few, as in an evaluation."""

    def __init__(self, env):
        super().__init__(env)
        self.pairs = []

    def reset(self, **arguments):
        self.seen, info = super().reset(**arguments)
        return self.seen, info

    def step(self, action):
        self.pairs.append((self.seen, action))
        self.seen, *rest = super().step(action)
        return self.seen, *rest

    def close(self):
        if len(self.pairs) < 100:
            Path("pairs.pickle").write_bytes(pickle.dumps(self.pairs))


for kind in (Spaces, Sloppy, Talker, Meeting, Faulty):
    gymnasium.register(f"{kind.__name__}-v0", kind, disable_env_checker=True)
gymnasium.register("Absent-v0", "a_simulator_that_is_absent:Env")

"""Small environments, and what the tests of models share."""

import gymnasium
import numpy as np
from gymnasium import spaces

SMALL = {"policy_kwargs": {"net_arch": [16]}, "batch_size": 8, "learning_starts": 10, "seed": 0, "device": "cpu"}
TASKS = {"DQN": "CartPole-v1", "DDPG": "Pendulum-v1", "TD3": "Pendulum-v1", "SAC": "Pendulum-v1"}


def small(name, env=None, policy="MlpPolicy", **arguments):
    import levada

    return getattr(levada, name)(policy, TASKS[name] if env is None else env, **SMALL | arguments)


def weights(model):
    return model._learner.state()


def same_weights(one, other):
    ours, theirs = weights(one), weights(other)
    return ours.keys() == theirs.keys() and all(np.array_equal(ours[name], theirs[name]) for name in ours)


class Counter(gymnasium.Env):
    """Shows its name, episode and step. Odd episodes terminate and even ones are truncated."""

    observation_space = spaces.Box(0, 1e6, (3,))

    def __init__(self, name=0, length=4, actions=None):
        self.name, self.length, self.episode, self.taken = name, length, 0, []
        self.action_space = actions or spaces.Discrete(2)

    def show(self):
        return np.array([self.name, self.episode, self.steps], np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.episode, self.steps = self.episode + 1, 0
        return self.show(), {}

    def step(self, action):
        self.steps += 1
        self.taken.append(action)
        ended, odd = self.steps == self.length, self.episode % 2 == 1
        return self.show(), float(self.steps), ended and odd, ended and not odd, {"name": self.name}


class Sampled(gymnasium.Env):
    """Random observations of any space."""

    def __init__(self, observations, actions=None):
        self.observation_space, self.action_space = observations, actions or spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        if seed is not None:
            self.observation_space.seed(seed)
        return self.observation_space.sample(), {}

    def step(self, action):
        self.steps += 1
        return self.observation_space.sample(), float(np.sum(action)), False, self.steps == 7, {}


class Faulty(gymnasium.Wrapper):
    """In step `at`, gives what `fault` makes of the step's results."""

    def __init__(self, env, at, fault):
        super().__init__(env)
        self.left, self.fault = at, fault

    def step(self, action):
        self.left -= 1
        results = self.env.step(action)
        return self.fault(*results) if self.left == 0 else results

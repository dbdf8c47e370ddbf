"""Finds by a short trial the device and the number of threads that suit SB3, and prints them."""

import json
import os
import time
from functools import partial

import stable_baselines3 as sb3
import torch
from harness import in_turns

TRIALS = {"DQN": ("CartPole-v1", 64, 60), "SAC": ("Pendulum-v1", 128, 15)}  # The environment, batch and steps.


def best_setting(algorithm: str, default_sizes: bool = False) -> tuple[str, int]:
    env, batch, steps = TRIALS[algorithm]
    settings = [("cpu", threads) for threads in sorted({1, 2, len(os.sched_getaffinity(0))})]
    settings += [("cuda", 1)] if torch.cuda.is_available() else []
    sizes = {} if default_sizes else {"batch_size": batch, "policy_kwargs": {"net_arch": [64, 64]}}
    create = partial(getattr(sb3, algorithm), learning_starts=0, train_freq=1, **sizes)

    def seconds(device: str, threads: int, seed: int) -> float:
        torch.set_num_threads(threads)
        model = create("MlpPolicy", env, device=device, seed=seed)
        start = time.perf_counter()
        model.learn(steps)
        return time.perf_counter() - start

    times = in_turns(5, *[partial(seconds, *setting) for setting in settings])
    # A near tie goes to the plainer setting: threads that gain little lose much when a core is disturbed.
    return next(setting for setting, taken in zip(settings, times, strict=True) if taken <= 1.05 * min(times))


if __name__ == "__main__":
    print(json.dumps({algorithm: best_setting(algorithm) for algorithm in TRIALS}))

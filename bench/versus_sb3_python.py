"""The Python package beside Stable-Baselines3: `learn`, `predict` and the import."""

import compileall
import importlib
import statistics
import sys
import time
from functools import partial
from types import ModuleType
from typing import Any

import gymnasium
import numpy as np
import stable_baselines3 as sb3
import torch
from harness import BUILD, cuda_name, in_turns, print_row, print_table, require, run_json
from sb3_settings import TRIALS, best_setting

PACKAGE = str(BUILD / "python")
TIME_IMPORT = """
import json, sys, time
sys.path.insert(0, sys.argv[1])
import numpy
start = time.perf_counter()
exec(sys.argv[2])
print(json.dumps({"seconds": time.perf_counter() - start, "torch": "torch" in sys.modules}))
"""


def compare_learning(levada: ModuleType, algorithm: str, repeats: int, steps: int, peer_steps: int) -> None:
    device, threads = best_setting(algorithm, default_sizes=True)
    torch.set_num_threads(threads)
    used: dict[ModuleType, str] = {}

    def seconds(library: ModuleType, count: int, options: dict[str, str], seed: int) -> float:
        env = gymnasium.make(TRIALS[algorithm][0])
        model = getattr(library, algorithm)("MlpPolicy", env, train_freq=1, seed=seed, **options)
        start = time.perf_counter()
        model.learn(count)
        taken, used[library] = time.perf_counter() - start, str(model.device)
        counts = model.num_timesteps, model._n_updates
        require(counts == (count, count - model.learning_starts), f"{library.__name__}'s steps and updates: {counts}")
        return taken / int(model._n_updates)

    contenders = partial(seconds, levada, steps, {}), partial(seconds, sb3, peer_steps, {"device": device})
    ours, theirs = in_turns(repeats, *contenders)
    cells = [f"{ours * 1e6:,.1f} ({used[levada]})", f"{theirs * 1e6:,.0f} ({used[sb3]}, {threads})"]
    print_row(f"{algorithm}, {TRIALS[algorithm][0]}", f"{steps:,} / {peer_steps:,}", *cells, f"{theirs / ours:.1f}")


def time_predict(model: Any, observations: list[Any], deterministic: bool, _turn: int) -> float:
    start = time.perf_counter()
    answers = [model.predict(observation, deterministic=deterministic) for observation in observations]
    seconds = time.perf_counter() - start
    require(all(action in model.action_space for action, _ in answers), "predict gave an action outside the space")
    return seconds / len(observations)


def compare_predict(levada: ModuleType, repeats: int, calls: int) -> None:
    torch.set_num_threads(1)
    print_table("predict on a 64-64 network for one observation, in µs", "Model", "Levada", "SB3", "Times faster")
    for algorithm, env in (("DQN", "CartPole-v1"), ("SAC", "Pendulum-v1")):
        models = [
            getattr(library, algorithm)("MlpPolicy", env, policy_kwargs={"net_arch": [64, 64]}, seed=0, **options)
            for library, options in ((levada, {}), (sb3, {"device": "cpu"}))
        ]
        # After `learn`, since DQN explores at the rate that training left it with.
        models = [model.learn(120) for model in models]
        shape = (calls, *models[0].observation_space.shape)
        observations = list(np.random.default_rng(0).uniform(-0.2, 0.2, shape).astype(np.float32))
        for deterministic in (True, False):
            contenders = [partial(time_predict, model, observations, deterministic) for model in models]
            ours, theirs = in_turns(repeats, *contenders)
            title = f"{algorithm}, {'deterministic' if deterministic else 'sampled'}"
            print_row(title, f"{ours * 1e6:.1f}", f"{theirs * 1e6:.0f}", f"{theirs / ours:.1f}")


def time_import(processes: int) -> None:
    print_table("Importing after NumPy, in ms", "Statement", "Time")
    for statement in ("import levada", "from levada import DQN, SAC"):
        reports = [run_json([sys.executable, "-c", TIME_IMPORT, PACKAGE, statement]) for _ in range(processes)]
        require(not any(report["torch"] for report in reports), f"`{statement}` imported PyTorch")
        print_row(f"`{statement}`", f"{statistics.median(report['seconds'] for report in reports) * 1e3:.1f}")


def main(repeats: int, quick: bool) -> None:
    compileall.compile_dir(PACKAGE, quiet=1)  # An installed package has its bytecode.
    sys.path.insert(0, PACKAGE)
    levada = importlib.import_module("levada")
    title = f"learn beside SB3 {sb3.__version__}, with default networks and an update a step, in µs an update"
    print_table(title, "Job", "Steps (Levada / SB3)", "Levada (device)", "SB3 (device, threads)", "Times faster")
    compare_learning(levada, "DQN", repeats, 20_000, 3_000 if quick else 20_000)
    compare_learning(levada, "SAC", repeats, 50_000 if cuda_name() else 2_000, 400 if quick else 1_000)
    compare_predict(levada, repeats, 1_000 if quick else 10_000)
    time_import(2 * repeats + 3)

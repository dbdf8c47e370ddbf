"""Whole training runs on the CPU, beside Stable-Baselines3 with equal settings."""

import csv
import dataclasses
import os
import time
from functools import partial
from typing import Any

import numpy as np
import stable_baselines3 as sb3
import torch
from harness import in_turns, print_row, print_table, require
from jobs import JOBS, SMALL_SAC, Job
from stable_baselines3.common.noise import NormalActionNoise


def create_model(job: Job, seed: int, threads: int, device: str = "cpu") -> Any:
    torch.set_num_threads(threads)
    settings = dict(job.settings)
    settings["policy_kwargs"] = {"net_arch": settings.pop("net_arch")}
    if settings.pop("noise_type", None):
        settings["action_noise"] = NormalActionNoise(np.zeros(1), np.full(1, settings.pop("noise_std")))
    return getattr(sb3, job.algorithm.upper())("MlpPolicy", job.env, seed=seed, device=device, **settings)


def run_sb3(job: Job, steps: int, seed: int, threads: int) -> tuple[float, int, float]:
    """Seconds in `learn`, updates, and the mean return of the last episodes."""
    model = create_model(job, seed, threads)
    start = time.perf_counter()
    model.learn(steps)
    seconds = time.perf_counter() - start
    return seconds, model._n_updates, float(np.mean([episode["r"] for episode in model.ep_info_buffer]))


def best_threads(job: Job) -> int:
    counts = sorted({1, len(os.sched_getaffinity(0))})
    trial = dataclasses.replace(job, settings=job.settings | {"learning_starts": 300})

    def seconds(threads: int, seed: int) -> float:
        return run_sb3(trial, 500, seed, threads)[0]

    times = in_turns(3, *[partial(seconds, count) for count in counts])
    return counts[times.index(min(times))]


def compare(job: Job, repeats: int, quick: bool) -> None:
    steps, threads = job.short_steps if quick else job.steps, best_threads(job)
    updates: set[int] = set()
    returns: dict[str, list[float]] = {"Levada": [], "SB3": []}

    def ours(seed: int) -> float:
        report = job.run(steps, seed)
        updates.add(report["updates"])
        returns["Levada"].append(
            float(list(csv.DictReader(report["progress"].splitlines()))[-1]["rollout/ep_rew_mean"])
        )
        return float(report["train_seconds"])

    def theirs(seed: int) -> float:
        seconds, count, last_return = run_sb3(job, steps, seed, threads)
        updates.add(count)
        returns["SB3"].append(last_return)
        return seconds

    levada, peer = in_turns(repeats, ours, theirs)
    require(len(updates) == 1, f"{job.title}: the two made different numbers of updates, {updates}")
    for name, values in returns.items():
        require(quick or max(values) > job.least_return, f"{job.title}: {name} did not learn, returns {values}")
    count = updates.pop()
    cells = [f"{count:,}", f"{levada / count * 1e6:,.1f}", f"{peer / count * 1e6:,.0f} ({threads})"]
    print_row(job.title, *cells, f"{peer / levada:.1f}")


def main(repeats: int, quick: bool) -> None:
    title = f"Training beside SB3 {sb3.__version__}, in µs an update, environment steps included"
    print_table(title, "Job", "Updates", "Levada", "SB3 (threads)", "Times faster")
    for job in [*JOBS, SMALL_SAC]:
        compare(job, repeats, quick)

"""Performance portability, after Pennycook, Sewall and Lee, of Levada and Stable-Baselines3.

`run.py portability` times this machine's platforms and writes their rates to runs/portability.json.
Run this file with the rates of several machines for the figures over all their platforms.
"""

import argparse
import dataclasses
import json
import os
import statistics
import time
from functools import partial
from pathlib import Path
from typing import Any

from harness import BUILD, ROOT, Report, cuda_name, in_turns, print_row, print_table, require, run_json
from jobs import JOBS, Job

RATES = ROOT / "runs" / "portability.json"
CONTENDERS = ("Levada", "SB3")
LEARNING_STARTS, WARM_UPDATES = 100, 5
SB3_SECONDS = 0.6  # For each job, device and thread count.

# Platform, then job, then the contenders' samples a second and how each ran.
Rates = dict[str, dict[str, Report]]


def sized(base: Job, width: int, batch_size: int, steps: int) -> Job:
    """`base` at another size, with one update a step."""
    shape = {"net_arch": [width, width], "batch_size": batch_size, "train_freq": 1, "learning_starts": LEARNING_STARTS}
    title = f"{base.algorithm.upper()} {width}-{width}, batch {batch_size}"
    return dataclasses.replace(base, title=title, steps=steps, short_steps=steps // 10, settings=base.settings | shape)


DQN, DDPG = (next(job for job in JOBS if job.algorithm == name) for name in ("dqn", "ddpg"))
PORTABLE_JOBS = [
    sized(DQN, 64, 32, 20_000),
    sized(DDPG, 64, 32, 20_000),
    sized(DQN, 256, 256, 8_000),
    sized(DDPG, 256, 256, 5_000),
]


def time_sb3(job: Job, device: str, threads: int, seed: int) -> float:
    """Samples a second. The run is cut short after SB3_SECONDS, counted from the end of its first few updates."""
    from versus_sb3 import create_model  # Merging files needs no PyTorch.

    model = create_model(job, seed, threads, device)
    initial = model.policy.parameters_to_vector()
    marks: list[tuple[float, int]] = []

    # Called after each step, whose action came from the device, so the updates before it have finished there.
    def go_on(_locals: Any, _globals: Any) -> bool:
        if model._n_updates >= WARM_UPDATES:
            marks.append((time.perf_counter(), model._n_updates))
        return len(marks) < 2 or marks[-1][0] - marks[0][0] < SB3_SECONDS

    model.learn(job.steps, callback=go_on)
    (start, before), (end, after) = marks[0], marks[-1]
    moved = float(abs(model.policy.parameters_to_vector() - initial).max())
    require(model.device.type == device, f"{job.title}: SB3 ran on {model.device}, not {device}")
    require(after - before == len(marks) - 1, f"{job.title}: SB3 did not make one update a step")
    require(0 < moved < float("inf"), f"{job.title}: SB3's weights moved by {moved}")
    return float((after - before) * model.batch_size / (end - start))


def measure(job: Job, with_gpu: bool, repeats: int, quick: bool) -> list[Report]:
    """The job's rates on the cores alone and, if there is a GPU, on the whole machine."""
    steps, cores = job.short_steps if quick else job.steps, len(os.sched_getaffinity(0))
    counts = sorted({1, min(4, cores), cores})
    reports: dict[str, list[Report]] = {}

    def ours(device: str, seed: int) -> float:
        report = job.run(steps, seed, device=device)
        require(report["updates"] == steps - LEARNING_STARTS, f"{job.title}: Levada made {report['updates']} updates")
        reports.setdefault(device, []).append(report)
        return float(report["samples_per_second"])

    def entry(device: str, levada: float, sb3: float, sb3_on: str) -> Report:
        if not quick:
            job.require_learning(reports[device])
        levada_on = " and ".join(sorted(set(reports[device][-1]["plan"]["placement"].values())))
        return {"Levada": {"rate": levada, "on": levada_on}, "SB3": {"rate": sb3, "on": sb3_on}}

    runs = [partial(ours, "cpu"), *[partial(time_sb3, job, "cpu", count) for count in counts]]
    if with_gpu:
        runs += [partial(ours, "auto"), partial(time_sb3, job, "cuda", 1)]
    levada, *others = in_turns(repeats, *runs)
    (sb3, threads), whole = max(zip(others[: len(counts)], counts, strict=True)), others[len(counts) :]
    sb3_on_cores = (sb3, f"cpu, {threads} thread{'s' * (threads > 1)}")
    entries = [entry("cpu", levada, *sb3_on_cores)]
    if with_gpu:
        entries.append(entry("auto", whole[0], *max(sb3_on_cores, (whole[1], "cuda"))))
    return entries


def share(entry: Report, contender: str) -> float:
    return float(entry[contender]["rate"] / max(entry[name]["rate"] for name in CONTENDERS))


def summarise(rates: Rates) -> None:
    title = "Training samples a second on each platform, environment steps included"
    print_table(title, "Platform", "Job", *CONTENDERS)
    for platform, jobs in rates.items():
        for job, entry in jobs.items():
            print_row(platform, job, *[f"{entry[name]['rate']:,.0f} ({entry[name]['on']})" for name in CONTENDERS])
    title = f"Performance portability: the harmonic mean of the share of the best rate, over {len(rates)} platform(s)"
    print_table(title, "Job", *CONTENDERS, "Times higher")
    for job in dict.fromkeys(job for jobs in rates.values() for job in jobs):
        if any(job not in jobs for jobs in rates.values()):
            print_row(job, *["not timed on every platform"] * len(CONTENDERS), "")
            continue
        means = [statistics.harmonic_mean([share(jobs[job], name) for jobs in rates.values()]) for name in CONTENDERS]
        print_row(job, *[f"{mean:.2%}" for mean in means], f"{means[0] / means[1]:.1f}")


def main(repeats: int, quick: bool) -> None:
    processor = run_json([BUILD / "levada", "devices", "--json"])["devices"][0]["name"]
    platforms = [f"{processor}, {len(os.sched_getaffinity(0))} cores"]
    if card := cuda_name():
        platforms.append(f"{platforms[0]}, with {card}")
    rates: Rates = {platform: {} for platform in platforms}
    RATES.parent.mkdir(exist_ok=True)
    for job in PORTABLE_JOBS:
        for platform, entry in zip(platforms, measure(job, bool(card), repeats, quick), strict=True):
            rates[platform][job.title] = entry
        RATES.write_text(json.dumps(rates, indent=2) + "\n")  # After each job, so a run that is stopped keeps them.
    summarise(rates)
    print(f"\nThe rates are in {RATES}. To merge several machines': bench/portability.py FILE...")


def read_rates(path: Path) -> Rates:
    rates: Rates = json.loads(path.read_text())
    try:
        values = [entry[name] for jobs in rates.values() for entry in jobs.values() for name in CONTENDERS]
        valid = bool(values) and all(0 < value["rate"] < float("inf") and value["on"] for value in values)
    except (AttributeError, KeyError, TypeError):
        valid = False
    if not valid:
        raise ValueError("this is not a file that `run.py portability` wrote")
    return rates


def merge() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE", help="the rates of one machine")
    merged: Rates = {}
    for path in parser.parse_args().files:
        try:
            rates = read_rates(path)
        except (OSError, ValueError) as error:
            parser.error(f"{path}: {error}")
        if repeated := merged.keys() & rates.keys():
            parser.error(f"{path}: an earlier file also has {min(repeated)}")
        merged |= rates
    summarise(merged)


if __name__ == "__main__":
    merge()

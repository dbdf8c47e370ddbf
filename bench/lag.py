"""Lag 1 beside lag 0 on two cores, with one environment whose steps take as long as the updates."""

import statistics
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any

from harness import Report, Settings, in_turns, print_row, print_table, require
from plans import CORES, Split, train_synthetic

SMALL = {"net_arch": [64, 64], "batch_size": 64}  # Under the size from which the learner uses a team.
LARGE = {"net_arch": [256, 256], "batch_size": 256}
EVERY_STEP = {"train_freq": 1, "gradient_steps": 1}
BURSTS = {"train_freq": 256, "gradient_steps": 128}
JOBS: dict[str, dict[str, Any]] = {
    "64-64, batch 64, an update a step": SMALL | EVERY_STEP,
    "64-64, batch 64, 128 updates every 256 steps": SMALL | BURSTS,
    "256-256, batch 256, an update a step": LARGE | EVERY_STEP,
    "256-256, batch 64, 128 updates every 256 steps": LARGE | BURSTS | {"batch_size": 64},
}
ONE_CORE, TEAM = Split(1, cores=1), Split(1, 1, 2, cores=2)


def train_as_planned(settings: Settings, steps: int) -> Report:
    return train_synthetic(settings, steps, "--device", "cpu", "--threads", 2)


def step_seconds(job: dict[str, Any], steps: int) -> float:
    return statistics.median(float(ONE_CORE.train(job, steps)["train_seconds"]) / steps for _ in range(3))


def compare(title: str, job: dict[str, Any], repeats: int, seconds: float) -> None:
    unit = job["train_freq"]
    rough = step_seconds(job, 512)
    rounds = max(round(seconds / (2 * rough * unit)), 48)
    steps = rounds * unit
    # The trials are whole runs, since the first updates, from a nearly empty buffer, are quicker.
    acting = step_seconds(job | {"gradient_steps": 0}, steps)
    updating = step_seconds(job, steps) - acting
    job = job | {"env.delay_us": round(updating * 1e6, 1)}
    policies: dict[int, set[bytes]] = defaultdict(set)

    def run(train: Callable[[Settings, int], Report], lag: int, _turn: int) -> float:
        report = train(job | {"lag": lag}, steps)
        require(report["updates"] == rounds * job["gradient_steps"], f"{title}: {report['updates']} updates")
        policies[lag].add(report["policy"])
        return float(report["train_seconds"])

    one, team, lagged = in_turns(
        repeats, partial(run, ONE_CORE.train, 0), partial(run, TEAM.train, 0), partial(run, train_as_planned, 1)
    )
    require(all(len(seen) == 1 for seen in policies.values()), f"{title}: a policy depends on timing")
    cells = [
        f"{job['env.delay_us']}",
        f"{steps / lagged:,.0f}",
        f"{one / lagged:.2f}",
        f"{min(one, team) / lagged:.2f}",
    ]
    print_row(title, *cells)


def main(repeats: int, quick: bool) -> None:
    if CORES < 2:
        print("\nlag: skipped, as it needs two cores")
        return
    print_table(
        "Rate with lag 1 on two cores over the rate with lag 0",
        "DQN",
        "Step, µs",
        "Steps a second",
        "Over one thread",
        "Over the better of one and two",
    )
    for title, job in JOBS.items():
        compare(title, job, repeats, 0.5 if quick else 1.5)

"""The planner's choice against its own runners-up, each timed as a whole training run from a saved plan."""

import csv
import io
import json
import math
import os
import shutil
import statistics
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import BUILD, Report, in_turns, print_row, print_table, require, run_json, train

PLANNED_STEPS = 10_000_000
RUN_SECONDS = 0.6
LEAST_ROUNDS, LEAST_OVERLAPPED_ROUNDS = 3, 24


@dataclass(frozen=True)
class Case:
    algorithm: str
    width: int
    batch: int
    prioritised: bool = False
    delay_us: int = 0
    envs: int = 1
    lag: int = 0
    round: tuple[int, int] = (1, 1)  # Steps, and then updates.

    @property
    def title(self) -> str:
        parts = [f"{self.algorithm.upper()} {self.width}, batch {self.batch}"]
        parts += ["prioritised"] * self.prioritised
        parts += [f"{self.envs} x {self.delay_us} µs steps"] * bool(self.delay_us)
        parts += [f"lag {self.lag}"] * bool(self.lag)
        parts += [f"rounds of {self.round[0]} and {self.round[1]}"] * (self.round != (1, 1))
        return ", ".join(parts)

    @property
    def settings(self) -> dict[str, Any]:
        return {
            "net_arch": [self.width] * 2,
            "batch_size": self.batch,
            "prioritized_replay": self.prioritised,
            "n_envs": self.envs,
            "lag": self.lag,
            "train_freq": self.round[0],
            "gradient_steps": self.round[1],
            "learning_starts": 0,
            "learning_rate": 1e-4,
            "eval_episodes": 0,
            "env.observations": 17,
            "env.actions": 6,
            "env.delay_us": self.delay_us,
        }


CASES = [
    Case("dqn", 64, 32),
    Case("dqn", 64, 32, prioritised=True, delay_us=20, lag=1),
    Case("dqn", 256, 64, round=(256, 128)),
    Case("dqn", 256, 256, prioritised=True),
    Case("dqn", 512, 1024, delay_us=500, envs=4, lag=1),
    Case("dqn", 1024, 32),
    Case("dqn", 1024, 4096),
    Case("ddpg", 64, 32, delay_us=100, envs=4),
    Case("ddpg", 64, 256, prioritised=True, lag=1),
    Case("ddpg", 256, 256),
    Case("ddpg", 256, 256, prioritised=True, delay_us=200, envs=8, lag=1),
    Case("ddpg", 512, 1024, prioritised=True),
    Case("ddpg", 1024, 4096, delay_us=1000),
]


def plan(case: Case, *flags: str) -> Report:
    pairs = [f"--set={key}={value}" for key, value in case.settings.items()]
    job = ["train", case.algorithm, "Synthetic-v0", "--config=none", f"--steps={PLANNED_STEPS}", *pairs]
    return run_json([BUILD / "levada", "plan", *flags, *job, "--json"])


def runner(case: Case, candidate: Report, path: Path) -> Callable[[int], float]:
    path.write_text(json.dumps(candidate))
    least = LEAST_OVERLAPPED_ROUNDS if case.lag else LEAST_ROUNDS
    rounds = max(math.ceil(RUN_SECONDS * candidate["predicted_per_second"] / case.round[1]), least)

    # The buffer is first filled, quickly and untimed. Four episodes end there, so progress.csv has a row with the time.
    warm_up = 4 * case.round[0] * math.ceil(case.batch / case.round[0] / case.envs)
    delays = {"env.delay_us": 0, "env.later_delay_us": case.delay_us, "env.later_from": warm_up + 1}
    settings = case.settings | delays | {"learning_starts": warm_up * case.envs, "env.episode_steps": warm_up // 4}

    def run(seed: int) -> float:
        steps = (warm_up + rounds * case.round[0]) * case.envs
        report = train(
            case.algorithm, "Synthetic-v0", settings, "--config=none", "--plan", path, "--seed", seed, "--steps", steps
        )
        require(report["updates"] == rounds * case.round[1], f"{case.title} made {report['updates']} updates")
        require(report["plan"]["placement"] == candidate["placement"], f"{case.title} left its plan")
        rows = csv.DictReader(io.StringIO(report["progress"]))
        start = max(
            float(row["time/time_elapsed"]) for row in rows if int(row["time/total_timesteps"]) == warm_up * case.envs
        )
        return float(report["updates"] / (report["train_seconds"] - start))

    return run


def describe(candidate: Report) -> str:
    """As `env act / learn:cuda`, with a slash between workers."""
    workers: dict[int, list[str]] = {}
    for actor, device in candidate["placement"].items():
        team = candidate["teams"][actor]
        mark = f":{device.split(':')[0]}" if device != "cpu" else f":{team}" if team > 1 else ""
        workers.setdefault(candidate["workers"][actor], []).append(actor + mark)
    return " / ".join(" ".join(workers[worker]) for worker in sorted(workers))


def time_planning(case: Case, cache: Path) -> tuple[Report, float, float]:
    """The report, and the seconds that it takes with no measurement cached and with all. Kernels stay compiled."""
    plan(case)
    for shelf in ("costs", "platform"):
        shutil.rmtree(cache / "levada" / shelf)
    report = plan(case)
    return report, report["seconds"], statistics.median(plan(case)["seconds"] for _ in range(3))


def main(repeats: int, quick: bool) -> None:
    print_table(
        "The planner's choice. Rates are updates a second" + (", from --verify" if quick else ""),
        *(
            "Job",
            "Chosen",
            "Predicted",
            "Measured",
            "Behind the fastest",
            "Fastest",
            "Best CPU plan",
            "Cold s",
            "Warm ms",
        ),
    )
    losses, errors, all_errors = [], [], []
    with tempfile.TemporaryDirectory() as folder:
        previous = dict(os.environ)
        os.environ["XDG_CACHE_HOME"] = folder
        try:
            for case in CASES:
                report, cold, warm = time_planning(case, Path(folder))
                candidates = (plan(case, "--verify") if quick else report)["candidates"]
                if quick:
                    rates = [candidate["measured_per_second"] for candidate in candidates]
                else:
                    runs = [runner(case, each, Path(folder, f"{i}.json")) for i, each in enumerate(candidates)]
                    rates = in_turns(repeats, *runs)
                misses = [
                    abs(each["predicted_per_second"] / rate - 1) for each, rate in zip(candidates, rates, strict=True)
                ]
                on_cpu = [
                    rate
                    for each, rate in zip(candidates, rates, strict=True)
                    if set(each["placement"].values()) == {"cpu"}
                ]
                losses.append(1 - rates[0] / max(rates))
                errors.append(misses[0])
                all_errors += misses
                print_row(
                    case.title,
                    describe(candidates[0]),
                    f"{candidates[0]['predicted_per_second']:,.1f}",
                    f"{rates[0]:,.1f}",
                    f"{losses[-1]:.1%}",
                    describe(candidates[rates.index(max(rates))]) if losses[-1] else "the same",
                    f"{max(on_cpu):,.1f}",
                    f"{cold:.2f}",
                    f"{warm * 1e3:.1f}",
                )
        finally:
            os.environ.clear()
            os.environ.update(previous)
    print(f"\nBehind the fastest: {statistics.median(losses):.1%} in the median, {max(losses):.1%} at worst.")
    print(f"Median prediction error: {statistics.median(errors):.1%} of the chosen plans,", end=" ")
    print(f"{statistics.median(all_errors):.1%} of all {len(all_errors)} candidates.")

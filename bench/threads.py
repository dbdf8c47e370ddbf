"""Two threads beside one, on a quiet machine and beside another busy process."""

import contextlib
import subprocess
import sys
from collections.abc import Iterator
from functools import partial

from harness import in_turns, print_row, print_table, require
from jobs import JOBS, Job


@contextlib.contextmanager
def busy_process() -> Iterator[None]:
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as process:
        try:
            yield
        finally:
            process.kill()


def time_ratio(job: Job, repeats: int, quick: bool) -> float:
    policies: set[bytes] = set()

    def run(threads: int, _turn: int) -> float:
        report = job.run(job.short_steps if quick else job.medium_steps, 0, "--threads", threads)
        policies.add(report["policy"])
        return float(report["train_seconds"])

    one, two = in_turns(repeats, partial(run, 1), partial(run, 2))
    require(len(policies) == 1, f"{job.title}: the policy depends on the number of threads")
    return two / one


def main(repeats: int, quick: bool) -> None:
    print_table("Time on two threads over time on one", "Job", "Quiet", "Beside a busy process")
    for job in JOBS:
        quiet = time_ratio(job, repeats, quick)
        with busy_process():
            print_row(job.title, f"{quiet:.2f}", f"{time_ratio(job, repeats, quick):.2f}")

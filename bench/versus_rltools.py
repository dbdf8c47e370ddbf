"""SAC on Pendulum beside RLtools, whose `rl_environments_pendulum_sac_benchmark` program LEVADA_RLTOOLS names.

That program makes 10,000 steps with SMALL_SAC's settings, evaluates nothing, and prints how long its loop took.
"""

import os
import re
import subprocess

from harness import Report, WrongResultError, in_turns, print_row, print_table, require
from jobs import SMALL_SAC

UPDATES = SMALL_SAC.steps - 100  # Both warm up for 100 steps.


def run_rltools(program: str) -> float:
    output = subprocess.run([program], capture_output=True, text=True, check=True).stdout
    found = re.search(r"^Time: ([0-9.]+)s$", output, re.MULTILINE)
    if not found or "return" in output.lower():
        raise WrongResultError(f"{program} is not RLtools' benchmark build, which prints its time and no returns")
    return float(found[1])


def main(repeats: int, quick: bool) -> None:
    program = os.environ.get("LEVADA_RLTOOLS")
    if not program:
        print("\nSkipped RLtools: set LEVADA_RLTOOLS to its rl_environments_pendulum_sac_benchmark program.")
        return
    reports: list[Report] = []

    def ours(seed: int, *flags: object) -> float:
        reports.append(SMALL_SAC.run(SMALL_SAC.steps, seed, *flags))
        require(reports[-1]["updates"] == UPDATES, f"{reports[-1]['updates']} updates were made")
        return float(reports[-1]["train_seconds"])

    times = in_turns(
        1 if quick else repeats, ours, lambda seed: ours(seed, "--threads", 1), lambda _: run_rltools(program)
    )
    SMALL_SAC.require_learning(reports)
    title = "Training beside RLtools, in µs an update, environment steps included"
    print_table(title, "Job", "Levada", "Levada, one thread", "RLtools", "Times faster")
    print_row(SMALL_SAC.title, *[f"{time / UPDATES * 1e6:,.0f}" for time in times], f"{times[2] / times[0]:.2f}")

"""The science actors on the CPU: beside their peers, and with ten times the input."""

import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from harness import BUILD, in_turns, print_row, print_table, require
from science_case import Case, Problem
from science_runs import apply, cases, make, save, seconds_of


def rested(call: Callable[[], Any], _turn: int) -> float:
    time.sleep(0.2)  # The last contender's threads may still be spinning.
    return seconds_of(call)


def compare(case: Case, repeats: int, scale: float) -> None:
    problem = make(case, scale)
    ours: Callable[[], Any] = partial(apply, case, problem, "cpu")
    result, calls = ours(), [peer.prepare(problem) for peer in case.peers]
    for peer, call in zip(case.peers, calls, strict=True):
        require(peer.agrees(result, call()), f"{case.actor}, {case.title}: the result differs from {peer.name}'s")
    own, *others = in_turns(repeats, *[partial(rested, call) for call in [ours, *calls]])
    for peer, other in zip(case.peers, others, strict=True):
        figures = [f"{own * 1e3:.1f}", peer.name, f"{other * 1e3:.1f}", f"{other / own:.2f}", f"{peer.target or '':}"]
        print_row(f"`{case.actor}`", case.title, *figures)


def peak_mib(case: Case, problem: Problem) -> float:
    """Of the command, from file to file."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        source, pairs = save(problem, folder)
        command = [BUILD / "levada", "run", case.actor, source, folder / "out.npy", "--device=cpu", "--quiet"]
        measure = ["/usr/bin/time", "--format=%M", f"--output={folder / 'peak'}"]
        subprocess.run([*measure, *map(str, command), *[f"--set={pair}" for pair in pairs]], check=True)
        return int((folder / "peak").read_text()) / 1024


def grow(case: Case, repeats: int, scale: float) -> None:
    problems = [make(case, scale), make(case, 10 * scale)]
    small, large = in_turns(repeats, *[partial(rested, partial(apply, case, problem, "cpu")) for problem in problems])
    shapes = " to ".join(" x ".join(f"{size:,}" for size in problem.data.shape) for problem in problems)
    peaks = " to ".join(f"{peak_mib(case, problem):.0f}" for problem in problems)
    print_row(f"`{case.actor}`", shapes, f"{small * 1e3:.1f}", f"{large / small:.1f}", case.growth or "", peaks)


def main(repeats: int, quick: bool) -> None:
    scale = 0.1 if quick else 1
    print_table("levada.apply on the CPU", "Actor", "Input", "ms", "Peer", "Its ms", "Times faster", "Target")
    for case in cases():
        if case.peers:
            compare(case, repeats, scale)
    print_table("Ten times the input", "Actor", "Input", "ms at first", "Times longer", "Expected", "Peak MiB")
    for case in cases():
        if case.growth:
            grow(case, repeats, scale)

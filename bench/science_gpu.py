"""The science actors on a GPU, beside CuPy."""

import importlib
import statistics
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from harness import BUILD, cuda_name, print_row, print_table, require, run_json
from science_case import Case
from science_runs import apply, cases, make, save, seconds_of

RUNS_A_REPEAT = 5


def peer_seconds(call: Callable[[], Any], runs: int) -> float:
    wait = importlib.import_module("cupy").cuda.runtime.deviceSynchronize
    wait()
    return statistics.median(seconds_of(lambda: (call(), wait())) for _ in range(runs))


def compare(case: Case, runs: int, scale: float) -> None:
    problem = make(case, scale)
    result = apply(case, problem, "cuda")
    with tempfile.TemporaryDirectory() as folder:
        source, pairs = save(problem, Path(folder))
        ours = run_json([BUILD / "bench/science_trial", case.actor, "cuda", source, runs, *pairs])
    for peer in case.gpu_peers:
        call = peer.prepare(problem)
        require(peer.agrees(result, call()), f"{case.actor}, {case.title}: the result differs from {peer.name}'s")
        other, own = peer_seconds(call, runs), ours["actor_seconds"]
        shape = " x ".join(f"{size:,}" for size in problem.data.shape)
        figures = [f"{own * 1e3:.3f}", f"{ours['seconds'] * 1e3:.1f}", peer.name, f"{other * 1e3:.3f}"]
        print_row(f"`{case.actor}`", f"{case.title}, {shape}", *figures, f"{other / own:.2f}", f"{peer.target or '':}")


def main(repeats: int, quick: bool) -> None:
    name = cuda_name()
    if not name:
        print("\nscience-gpu is skipped: this machine has no CUDA device")
        return
    columns = ["Actor", "Input", "ms", "ms from host to host", "Peer", "Its ms", "Times faster", "Target"]
    print_table(f"With the data on the {name}", *columns)
    for case in cases():
        if case.gpu_peers:
            compare(case, RUNS_A_REPEAT * repeats, case.gpu_scale / (4 if quick else 1))

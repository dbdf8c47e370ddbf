"""What the benchmarks of the science actors share. LEVADA_BENCH_PARTS may name some of the actors."""

import importlib
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from harness import BUILD
from science_case import Array, Case, Problem

ACTORS = ("label", "level-set", "iir", "lokdr", "mean-shift", "fdtd", "spectral-cluster", "periodic-green")


def cases() -> list[Case]:
    actors = os.environ.get("LEVADA_BENCH_PARTS", " ".join(ACTORS)).split()
    return [case for actor in actors for case in importlib.import_module("science_" + actor.replace("-", "_")).CASES]


def make(case: Case, scale: float) -> Problem:
    return case.make(scale, np.random.default_rng(1))


def apply(case: Case, problem: Problem, device: str) -> Array:
    if str(BUILD / "python") not in sys.path:
        sys.path.insert(0, str(BUILD / "python"))
    result: Array = importlib.import_module("levada").apply(case.actor, problem.data, device=device, **problem.settings)
    return result


def seconds_of(call: Callable[[], Any]) -> float:
    """The result lives until the clock has been read, so that freeing it is no part of the time."""
    start = time.perf_counter()
    result = call()
    seconds = time.perf_counter() - start
    del result
    return seconds


def save(problem: Problem, folder: Path) -> tuple[Path, list[str]]:
    """Writes the input and the tables as files. Gives the first, and the settings as KEY=VALUE."""
    np.save(folder / "in.npy", problem.data)
    pairs = []
    for key, value in problem.settings.items():
        if np.ndim(value) or isinstance(value, complex):
            np.save(folder / f"{key}.npy", value)
            pairs.append(f"{key}={folder / key}.npy")
        else:
            pairs.append(f"{key}={str(value).lower() if isinstance(value, bool) else value}")
    return folder / "in.npy", pairs

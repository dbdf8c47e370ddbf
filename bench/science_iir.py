"""`iir` beside SciPy and CuPy. The peers get channels as contiguous rows, and coefficients of the signal's type."""

import importlib
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from science_case import Array, Case, Peer, Problem
from scipy import signal

CORES = len(os.sched_getaffinity(0))
Maker = Callable[[float, np.random.Generator], Problem]


def cascade(channels: int, dtype: type[np.float32] | type[np.float64]) -> Maker:
    def make(scale: float, rng: np.random.Generator) -> Problem:
        x = rng.standard_normal((int(8e6 * scale) // channels, channels), dtype)
        return Problem(x, {"sos": signal.butter(8, 0.1, output="sos")})

    return make


def bank(channels: int, sections: int) -> Maker:
    def make(scale: float, rng: np.random.Generator) -> Problem:
        radius, angle = rng.uniform(0.9, 0.99, sections), rng.uniform(0.1, 3, sections)
        rows = np.column_stack(
            [*rng.standard_normal((2, sections)) * (1 - radius), -2 * radius * np.cos(angle), radius**2]
        )
        x = rng.standard_normal((int(2**27 * scale) // sections // channels, channels), np.float32)
        return Problem(x, {"bank": rows, "direct": 0.5})

    return make


def rows_of(problem: Problem) -> Array:
    return np.ascontiguousarray(problem.data.T)


def fractions_of(problem: Problem) -> Array:
    """[sections, 2, 3]: numerators and denominators."""
    return np.array([[[b0, b1, 0], [1, a1, a2]] for b0, b1, a1, a2 in problem.settings["bank"]], problem.data.dtype)


def sum_filters(lfilter: Callable[..., Any], fractions: Any, direct: float, x: Any) -> Any:
    total = direct * x
    for b, a in fractions:
        total += lfilter(b[:2], a, x)
    return total


def scipy_cascade(problem: Problem) -> Callable[[], Any]:
    sos = problem.settings["sos"].astype(problem.data.dtype)
    parts = np.array_split(rows_of(problem), min(CORES, problem.data.shape[1]))
    pool = ThreadPoolExecutor(CORES)
    return lambda: list(pool.map(lambda x: signal.sosfilt(sos, x), parts))


def scipy_bank(problem: Problem) -> Callable[[], Any]:
    """The cores share out the channels, or the sections of a single one."""
    x, fractions, direct = rows_of(problem), fractions_of(problem), problem.settings["direct"]
    pool = ThreadPoolExecutor(CORES)
    if len(x) == 1:
        groups = np.array_split(fractions, CORES)
        return lambda: [sum(pool.map(lambda group: sum_filters(signal.lfilter, group, direct / CORES, x), groups))]
    parts = np.array_split(x, min(CORES, len(x)))
    return lambda: list(pool.map(lambda part: sum_filters(signal.lfilter, fractions, direct, part), parts))


def cupy_cascade(problem: Problem) -> Callable[[], Any]:
    cupy, filters = importlib.import_module("cupy"), importlib.import_module("cupyx.scipy.signal")
    sos, x = cupy.asarray(problem.settings["sos"], problem.data.dtype), cupy.asarray(rows_of(problem))
    return lambda: filters.sosfilt(sos, x)


def cupy_bank(problem: Problem) -> Callable[[], Any]:
    cupy, filters = importlib.import_module("cupy"), importlib.import_module("cupyx.scipy.signal")
    fractions, x = [cupy.asarray(pair) for pair in fractions_of(problem)], cupy.asarray(rows_of(problem))
    return lambda: sum_filters(filters.lfilter, fractions, problem.settings["direct"], x)


def agrees(ours: Array, theirs: Any) -> bool:
    rows = np.concatenate(theirs) if isinstance(theirs, list) else theirs.get() if hasattr(theirs, "get") else theirs
    return bool(np.abs(ours.T - rows).max() < (1e-3 if ours.dtype == np.float32 else 1e-9) * np.abs(ours).max())


CASCADE = (Peer("scipy.signal.sosfilt", scipy_cascade, agrees),), (Peer("CuPy's sosfilt", cupy_cascade, agrees),)
BANK = (
    (Peer("a sum of scipy.signal.lfilter", scipy_bank, agrees),),
    (Peer("a sum of CuPy's lfilter", cupy_bank, agrees),),
)

CASES: list[Case] = [
    Case("iir", "4 sections in cascade, mono, float32", cascade(1, np.float32), *CASCADE, 8, "linear"),
    Case("iir", "4 sections in cascade, stereo, float64", cascade(2, np.float64), *CASCADE, 8),
    Case("iir", "4 sections in cascade, 64 channels, float32", cascade(64, np.float32), *CASCADE, 8),
    Case("iir", "a bank of 16 sections, mono, float32", bank(1, 16), *BANK, 4),
    Case("iir", "a bank of 256 sections, 64 channels, float32", bank(64, 256), *BANK),
]

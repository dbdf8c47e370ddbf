"""`fdtd` beside Yee's update in float32 NumPy, which works in place, on all cores, and on parts that fit the cache."""

import functools
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from science_case import Array, Case, Peer, Problem
from scipy import constants

CORES = len(os.sched_getaffinity(0))
CELL_SIZE, COURANT, PART_CELLS = 1e-3, 0.57, 1 << 17
IMPEDANCE = constants.mu_0 * constants.c


def grid(boundary: str) -> Callable[[float, np.random.Generator], Problem]:
    def make(scale: float, rng: np.random.Generator) -> Problem:
        side = 16 * round(8 * scale ** (1 / 3))
        middle = side // 2
        settings = {
            "boundary": boundary,
            "steps": 100,
            "cell_size": CELL_SIZE,
            "time_step": COURANT * CELL_SIZE / constants.c,
            "sources": [2, middle, middle, middle],
            "waveform": np.sin(np.arange(100) / 4),
            "probes": [2, middle + 5, middle - 3, middle + 2],
        }
        return Problem(1 + rng.random((side,) * 3, np.float32), settings)

    return make


def numpy_yee(problem: Problem) -> Callable[[], Any]:
    """A conducting box. The arrays are flat, with a plane to spare at each end, so that every operand is contiguous."""
    shape, size, settings = problem.data.shape, problem.data.size, problem.settings
    strides = (shape[1] * shape[2], shape[2], 1)
    pad = strides[0]
    factors = np.stack([np.float32(COURANT) / problem.data] * 3)
    for c in range(3):
        for axis in {0, 1, 2} - {c}:
            np.moveaxis(factors[c], axis, 0)[0] = 0
    factors = factors.reshape(3, -1)
    source, probe = (int(np.dot(settings[key][1:], strides)) for key in ("sources", "probes"))
    pool = ThreadPoolExecutor(CORES)

    def update(to: Array, other: Array, electric: bool, core: int) -> None:
        room = np.empty(PART_CELLS, np.float32)
        end = size * (core + 1) // CORES
        for first in range(size * core // CORES, end, PART_CELLS):
            count, at = min(PART_CELLS, end - first), pad + first
            for c in range(3):
                a, b = (c + 1) % 3, (c + 2) % 3
                near_a, near_b = (at + (-strides[axis] if electric else strides[axis]) for axis in (a, b))
                curl = np.subtract(other[b, near_a : near_a + count], other[b, at : at + count], out=room[:count])
                curl -= other[a, near_b : near_b + count]
                curl += other[a, at : at + count]
                curl *= factors[c, first : first + count] if electric else np.float32(COURANT)
                to[c, at : at + count] -= curl

    def run() -> Array:
        e, h = np.zeros((2, 3, size + 2 * pad), np.float32)
        series = []
        for value in settings["waveform"]:
            list(pool.map(functools.partial(update, h, e, False), range(CORES)))
            list(pool.map(functools.partial(update, e, h, True), range(CORES)))
            e[2, pad + source] -= factors[2, source] * IMPEDANCE * CELL_SIZE * value
            series.append(e[2, pad + probe])
        return np.array(series)

    return run


def agrees(ours: Array, theirs: Array) -> bool:
    return bool(np.abs(ours[:, 0] - theirs).max() < 1e-3 * np.abs(theirs).max())


# The peer has no absorbing layers to pay for. In 100 steps no echo reaches the probe, so the results still agree.
PEERS = (Peer("NumPy, in place, with conducting walls", numpy_yee, agrees),)

CASES: list[Case] = [
    Case("fdtd", "100 steps in a conducting box", grid("conducting"), PEERS, gpu_scale=64, growth="linear"),
    Case("fdtd", "100 steps with absorbing layers", grid("absorbing"), PEERS, gpu_scale=64),
]

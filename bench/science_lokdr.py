"""`lokdr` beside NumPy and CuPy. No package has this search, so it is written here, for batches of features."""

import importlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
from science_case import Array, Case, Peer, Problem

SIGMA = 3
CORES = 2
CACHED_DISTANCES = 1 << 17
DEVICE_DISTANCES = 1 << 28

Choices = list[tuple[int, float]]


def make(samples: int, features: int, neighbours: int, scale: float, random: np.random.Generator) -> Problem:
    values = random.normal(size=(samples, max(16, round(features * scale)))) * 2
    labels = np.where(np.arange(samples) % 4, -1, 1)
    values[labels > 0, :: values.shape[1] // 12] *= 2
    return Problem(np.column_stack([values, labels]), {"select": 8, "neighbours": neighbours, "sigma": SIGMA})


def search(xp: Any, table: Any, problem: Problem, batch: int, each: Callable[..., Any]) -> Choices:
    """The greedy search, in single precision throughout."""
    columns = xp.ascontiguousarray(table[:, :-1].T / (SIGMA * 2**0.5), dtype=xp.float32)
    classes = xp.stack([table[:, -1] < 0, table[:, -1] > 0], axis=1).astype(xp.float32)
    neighbours = problem.settings["neighbours"]
    base = xp.diag(xp.full(len(table), xp.inf, xp.float32))

    def score(first: int) -> Any:
        values = columns[first : first + batch]
        exponents = values[:, :, None] - values[:, None, :]
        exponents *= exponents
        exponents += base
        exponents.partition(neighbours - 1, axis=2)
        terms = xp.negative(exponents[:, :, :neighbours])
        totals = (xp.exp(terms, out=terms).reshape(-1, neighbours) @ ones).reshape(len(values), -1) @ classes
        return totals[:, 0] / totals[:, 1]

    ones = xp.ones(neighbours, xp.float32)
    choices: Choices = []
    for _ in range(problem.settings["select"]):
        scores = xp.concatenate(list(each(score, range(0, len(columns), batch))))
        for feature, _score in choices:
            scores[feature] = 0
        best = int(scores.argmax())
        choices.append((best, float(scores[best])))
        base += (columns[best][:, None] - columns[best]) ** 2
    return choices


def with_numpy(problem: Problem) -> Callable[[], Choices]:
    def call() -> Choices:
        with ThreadPoolExecutor(CORES) as pool:
            return search(np, problem.data, problem, -(-CACHED_DISTANCES // len(problem.data) ** 2), pool.map)

    return call


def with_cupy(problem: Problem) -> Callable[[], Choices]:
    cupy = importlib.import_module("cupy")
    return partial(search, cupy, cupy.asarray(problem.data), problem, DEVICE_DISTANCES // len(problem.data) ** 2, map)


def agrees(result: Array, choices: Choices) -> bool:
    features, scores = zip(*choices, strict=True)
    return result[-1, 3:].tolist() == sorted(features) and np.allclose(result[:, 1], scores, rtol=1e-4)


def case(samples: int, features: int, neighbours: int, growth: str | None = None) -> Case:
    title = f"8 of {features:,} features, {samples} samples, {neighbours} neighbours"
    peers = (Peer("NumPy, partition", with_numpy, agrees),), (Peer("CuPy, partition", with_cupy, agrees, None),)
    return Case("lokdr", title, partial(make, samples, features, neighbours), *peers, gpu_scale=1, growth=growth)


CASES = [case(90, 7129, 30, "10, as the features"), case(450, 276, 400)]

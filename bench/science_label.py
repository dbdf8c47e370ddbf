"""`label` beside SciPy, OpenCV and CuPy."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from science_case import Array, Case, Peer, Problem

SIDE = 2048


def noise(side: int, rng: np.random.Generator) -> Array:
    return rng.integers(0, 2, (side, side), np.uint8)


def smooth(side: int, rng: np.random.Generator) -> Array:
    """A random field whose hills are some 30 pixels across, with mean 0 and deviation 1."""
    from scipy import ndimage

    field = rng.standard_normal((side, side), np.float32)
    for _ in range(2):
        field = ndimage.uniform_filter(field, 17)
    return np.asarray(field / field.std())


def blobs(side: int, rng: np.random.Generator) -> Array:
    return (smooth(side, rng) > 0.2).astype(np.uint8)


def spiral(side: int, _: np.random.Generator) -> Array:
    """One line of single pixels, which winds from the corner to the middle."""
    x = np.arange(side, dtype=np.int32)
    y = x[:, None]
    depth = np.minimum(np.minimum(y, side - 1 - y), np.minimum(x, side - 1 - x))
    return np.asarray((depth % 2 == 0) ^ ((y == x + 1) & (depth == x)), np.uint8)


def structure(problem: Problem) -> Array | None:
    return np.ones((3, 3), bool) if problem.settings["connectivity"] == 8 else None


def by_scipy(problem: Problem) -> Callable[[], Any]:
    from scipy import ndimage

    return partial(ndimage.label, problem.data, structure(problem))


def by_opencv(method: str, problem: Problem) -> Callable[[], Any]:
    import cv2

    connectivity, algorithm = problem.settings["connectivity"], getattr(cv2, f"CCL_{method.upper()}")
    return partial(cv2.connectedComponentsWithAlgorithm, problem.data, connectivity, cv2.CV_32S, algorithm)


def by_cupy(problem: Problem) -> Callable[[], Any]:
    import cupy
    from cupyx.scipy import ndimage

    return partial(ndimage.label, cupy.asarray(problem.data), structure(problem))


def same_components(ours: Array, theirs: Array) -> bool:
    """Whether they differ only in the order of the numbers."""
    renamed = np.zeros(ours.max() + 1, theirs.dtype)
    renamed[ours] = theirs
    return bool(renamed[0] == 0 and len(np.unique(renamed)) == len(renamed) and np.array_equal(renamed[ours], theirs))


def case(picture: Callable[[int, np.random.Generator], Array], connectivity: int, growth: str | None = None) -> Case:
    def make(scale: float, rng: np.random.Generator) -> Problem:
        return Problem(picture(round(SIDE * scale**0.5), rng), {"connectivity": connectivity})

    # OpenCV's block-based method is for 8 neighbours only.
    methods = ("Spaghetti", "SAUF", "BBDT") if connectivity == 8 else ("Spaghetti", "SAUF")
    opencv = [
        Peer(f"OpenCV {method}", partial(by_opencv, method), lambda ours, theirs: same_components(ours, theirs[1]), 1)
        for method in methods
    ]
    return Case(
        "label",
        f"{picture.__name__}, {connectivity} neighbours",
        make,
        (Peer("SciPy", by_scipy, lambda ours, theirs: np.array_equal(ours, theirs[0])), *opencv),
        (Peer("CuPy", by_cupy, lambda ours, theirs: same_components(ours, theirs[0].get())),),
        growth=growth,
    )


CASES = [
    case(noise, 4, "linear"),
    case(blobs, 4),
    case(spiral, 4),
    case(noise, 8),
    case(blobs, 8),
    case(spiral, 8),
]

"""`level-set` beside its closed form by SciPy, OpenCV and CuPy."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from science_case import Array, Case, Peer, Problem
from science_label import SIDE, smooth

RANGES = ((1, 0, 135), (2, 120, 255), (3, 90, 170))


def make(scale: float, rng: np.random.Generator) -> Problem:
    """A smooth image with some noise, and a square seed for each range."""
    side = round(SIDE * scale**0.5)
    image = 128 + 40 * smooth(side, rng) + 4 * rng.standard_normal((side, side), np.float32)
    seeds = np.zeros((side, side), np.uint8)
    for label, _, _ in RANGES:
        square = slice(side * label // 4 - side // 16, side * label // 4 + side // 16)
        seeds[square, square] = label
    return Problem(image.clip(0, 255).astype(np.uint8), {"seeds": seeds, "ranges": RANGES})


def closed_form(xp: Any, label: Callable[[Any], Any], problem: Problem) -> Callable[[], Any]:
    """Labels the whole image for what is within a range, and only a box round the seed for what is beyond it."""
    image, seeds = xp.asarray(problem.data), xp.asarray(problem.settings["seeds"])
    each_of: Any = ThreadPoolExecutor(len(RANGES)).map if xp is np else map

    def region(wanted: int, low: int, high: int, out: Any) -> None:
        seed, within = seeds == wanted, (image >= low) & (image <= high)
        ends = (xp.flatnonzero(seed.any(axis)) for axis in (1, 0))
        box = tuple(slice(max(int(each[0]) - 1, 0), int(each[-1]) + 2) for each in ends)
        seed = seed[box]
        near = seed.copy()
        near[1:] |= seed[:-1]
        near[:-1] |= seed[1:]
        near[:, 1:] |= seed[:, :-1]
        near[:, :-1] |= seed[:, 1:]

        labels, count = label(within)
        values = xp.zeros(count + 1, np.uint8)
        values[labels[box][near]] = 255
        values[0] = 0
        out[...] = values.take(labels)

        labels, count = label(~within[box])
        values = xp.full(count + 1, 255, np.uint8)
        values[labels[~seed]] = 0
        values[0] = 0
        out[box] |= values.take(labels)

    def run() -> Any:
        masks = xp.empty((len(RANGES), *image.shape), np.uint8)
        list(each_of(lambda row, mask: region(row[0], row[1], row[2], mask), RANGES, masks))
        return masks

    return run


def by_scipy(problem: Problem) -> Callable[[], Any]:
    from scipy import ndimage

    return closed_form(np, ndimage.label, problem)


def by_opencv(problem: Problem) -> Callable[[], Any]:
    import cv2

    def label(mask: Array) -> Any:
        count, labels = cv2.connectedComponents(mask.view(np.uint8), connectivity=4)
        return labels, count

    return closed_form(np, label, problem)


def by_cupy(problem: Problem) -> Callable[[], Any]:
    import cupy
    from cupyx.scipy import ndimage

    return closed_form(cupy, ndimage.label, problem)


CASES = [
    Case(
        "level-set",
        "three ranges, to rest",
        make,
        (Peer("SciPy", by_scipy, np.array_equal), Peer("OpenCV", by_opencv, np.array_equal)),
        (Peer("CuPy", by_cupy, lambda ours, theirs: np.array_equal(ours, theirs.get()), None),),
        growth="linear",
    )
]

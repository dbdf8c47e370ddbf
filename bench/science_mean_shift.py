"""`mean-shift` beside the same tracker in NumPy, and beside OpenCV's, which weighs the pixels in another way."""

from collections.abc import Callable

import numpy as np
from science_case import Array, Case, Peer, Problem

SIDE, YARD, ACROSS, DOWN = 48, 80, 8, 6  # Each object wanders in a square yard of its own.
LOOP = 60  # The frames after which the paths repeat.
BINS, ITERATIONS, MARGIN = 16, 20, 8
BATCH = 16  # Objects that NumPy moves at once, so that its arrays stay in the cache.


def make(scale: float, rng: np.random.Generator) -> Problem:
    frames = rng.integers(0, 128, (LOOP, DOWN * YARD, ACROSS * YARD, 3), np.uint8)
    v, u = np.mgrid[:SIDE, :SIDE] - (SIDE - 1) / 2
    inside, quarter = np.hypot(u, v) <= SIDE / 2, (u > 0) + 2 * (v > 0)
    boxes = []
    for yard in np.ndindex(ACROSS, DOWN):
        colours = rng.integers(0, 220, (4, 3), np.uint8)[quarter[inside]]
        angles = rng.uniform(0, 2 * np.pi, 2) + np.outer(np.arange(LOOP), rng.integers(1, 3, 2)) * 2 * np.pi / LOOP
        path = np.rint(np.multiply(yard, YARD) + (YARD - SIDE) * (0.5 + 0.45 * np.sin(angles))).astype(int)
        for frame, (x, y) in zip(frames, path, strict=True):
            pixels = frame[y : y + SIDE, x : x + SIDE]
            pixels[inside] = pixels[inside] // 4 + colours
        boxes.append((*path[0], SIDE, SIDE))
    return Problem(frames[np.arange(round(100 * scale)) % LOOP], {"boxes": np.array(boxes)})


class Batch:
    """Objects of one size, which move together until each has settled. Places are in sixteenths of a pixel."""

    def __init__(self, cells: Array, places: Array) -> None:
        self.places, self.limits = places * 16, (np.array(cells.shape[::-1]) - 1 - SIDE) * 16
        # For each fraction of a pixel along an axis, and for each pair of them.
        self.offsets = 32 * np.arange(SIDE + 1) + 16 - 2 * np.arange(16)[:, None] - 16 * SIDE
        squares = (np.abs(self.offsets) * 4096 // (16 * SIDE)) ** 2
        self.kernels = (np.maximum((1 << 24) - squares[:, None, :, None] - squares[:, None], 0) >> 16).astype(float)
        self.insides = self.kernels > 0
        first = self.count(cells, self.places)[1].reshape(len(places), -1)
        self.first = first * 2.0**20

    def count(self, cells: Array, places: Array) -> tuple[Array, Array]:
        (x, y), (part_x, part_y) = places.T // 16, places.T % 16
        windows = np.lib.stride_tricks.sliding_window_view(cells, (SIDE + 1, SIDE + 1))[y, x]
        keys = windows + (np.arange(len(places)) * BINS**3)[:, None, None]
        return keys, np.bincount(keys.ravel(), self.kernels[part_y, part_x].ravel(), len(places) * BINS**3)

    def follow(self, cells: Array) -> Array:
        moving, last = np.arange(len(self.places)), np.zeros_like(self.places)
        for _ in range(ITERATIONS):
            places = self.places[moving]
            keys, now = self.count(cells, places)
            seen = np.flatnonzero(now > 0)
            now[seen] = np.floor(np.sqrt(self.first[moving[seen // BINS**3], seen % BINS**3] / now[seen]))
            weights = now.take(keys)
            weights *= self.insides[places[:, 1] % 16, places[:, 0] % 16]
            sums = np.stack([np.einsum("nyx->nx", weights), np.einsum("nyx->ny", weights)], 1)
            mean = (sums * self.offsets[places % 16]).sum(2) / np.maximum(2 * sums.sum(2), 1)
            move = np.clip(places + np.trunc(mean + np.copysign(0.5, mean)).astype(int), 0, self.limits) - places
            back = (move * last).sum(1) < 0
            self.places[moving] += np.where(back[:, None], (move / 2).astype(int), move)
            going = ~back & (np.abs(move).max(1) > 2)
            moving, last = moving[going], move[going]
            if not len(moving):
                break
        return np.asarray(self.places / 16)


def with_numpy(problem: Problem) -> Callable[[], Array]:
    def call() -> Array:
        places = problem.settings["boxes"][:, :2]
        cells = np.zeros(np.add(problem.data.shape[1:3], 1), np.uint16)
        batches: list[Batch] = []
        tracks = [places]
        for frame in problem.data:
            levels = frame >> 4
            cells[:-1, :-1] = levels[..., 0].astype(np.uint16) << 8 | (levels[..., 1] * BINS + levels[..., 2])
            if batches:
                tracks.append(np.vstack([batch.follow(cells) for batch in batches]))
            else:
                batches = [Batch(cells, places[first : first + BATCH]) for first in range(0, len(places), BATCH)]
        return np.array(tracks)

    return call


def with_opencv(problem: Problem) -> Callable[[], Array]:
    import cv2

    ranges, stop = [0, 256] * 3, (cv2.TERM_CRITERIA_EPS | cv2.TERM_CRITERIA_COUNT, ITERATIONS, 1)
    ellipse = (np.hypot(*(np.mgrid[:SIDE, :SIDE] - (SIDE - 1) / 2)) <= SIDE / 2).astype(np.uint8)

    def track(x: int, y: int) -> list[tuple[int, int]]:
        colours = cv2.calcHist([problem.data[0, y : y + SIDE, x : x + SIDE]], [0, 1, 2], ellipse, [BINS] * 3, ranges)
        # Unwrapped, the last axis would be taken for channels.
        scale, histogram = 255 / float(colours.max()), cv2.Mat(colours, wrap_channels=False)
        places = [(x, y)]
        for frame in problem.data[1:]:
            left, top = max(x - MARGIN, 0), max(y - MARGIN, 0)
            region = frame[top : y + SIDE + MARGIN, left : x + SIDE + MARGIN]
            likeness = cv2.calcBackProject([region], [0, 1, 2], histogram, ranges, scale)
            box = cv2.meanShift(likeness, (x - left, y - top, SIDE, SIDE), stop)[1]
            x, y = left + box[0], top + box[1]
            places.append((x, y))
        return places

    return lambda: np.stack([track(x, y) for x, y in problem.settings["boxes"][:, :2].tolist()], 1)


def same_tracks(ours: Array, theirs: Array) -> bool:
    return np.array_equal(ours[..., :2], theirs)


def near_tracks(ours: Array, theirs: Array) -> bool:
    return bool(np.linalg.norm(ours[..., :2] - theirs, axis=-1).mean() < SIDE / 8)


PEERS = (Peer("NumPy", with_numpy, same_tracks), Peer("OpenCV's meanShift", with_opencv, near_tracks, None))
CASES = [Case("mean-shift", "48 objects in 100 frames of 640 x 480", make, PEERS, gpu_scale=4, growth="linear")]

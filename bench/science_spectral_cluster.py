"""`spectral-cluster` beside scikit-learn, with whichever of its eigensolvers is faster on each input."""

import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
from science_case import Array, Case, Peer, Problem
from sklearn.cluster import SpectralClustering
from sklearn.metrics import adjusted_rand_score


def rings(noise: float, scale: float, random: np.random.Generator) -> Problem:
    count = round(50_000 * scale)
    angles, radii = random.uniform(0, 2 * np.pi, count), random.choice([0.5, 1], count)
    points = np.column_stack([radii * np.cos(angles), radii * np.sin(angles)])
    return Problem(points + random.normal(0, noise, points.shape), {"clusters": 2})


def blobs(count: int, axes: int, scale: float, random: np.random.Generator) -> Problem:
    """Five that touch, so that the graph is connected."""
    centres = 5 * (np.eye(5, axes) if axes >= 5 else np.outer(np.arange(5), np.eye(1, axes)))
    members = random.integers(0, 5, round(count * scale))
    return Problem(centres[members] + random.normal(size=(len(members), axes)), {"clusters": 5})


def prepare(solver: str, problem: Problem) -> Callable[[], Array]:
    model = SpectralClustering(
        problem.settings["clusters"], affinity="nearest_neighbors", eigen_solver=solver, n_jobs=2, random_state=0
    )

    def call() -> Array:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Graph is not fully connected")
            return np.asarray(model.fit_predict(problem.data))

    return call


def peer(solver: str) -> tuple[Peer]:
    # k-means stops short of its fixed point, so a few points on a boundary may differ.
    def agrees(ours: Array, theirs: Array) -> bool:
        return bool(adjusted_rand_score(ours, theirs) > 0.995)

    return (Peer(f"scikit-learn, {solver}", partial(prepare, solver), agrees),)


CASES = [
    Case("spectral-cluster", "50,000 points on 2 separate rings", partial(rings, 0.03), peer("arpack"), gpu_scale=1),
    Case(
        "spectral-cluster",
        "50,000 points in 5 touching blobs",
        partial(blobs, 50_000, 2),
        peer("arpack"),
        gpu_scale=1,
        growth="about 12, as n log n",
    ),
    Case(
        "spectral-cluster", "10,000 points of 64 coordinates", partial(blobs, 10_000, 64), peer("lobpcg"), gpu_scale=5
    ),
]

"""`periodic-green` beside the same Ewald sums in NumPy, with SciPy's Faddeeva function, on every core."""

import functools
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from science_case import Array, Case, Peer, Problem
from scipy import special

ACCURACY = 1e-10
CHUNK = 1024  # Points, so that the terms stay in the cache.


def make(wavenumber: complex, scale: float, rng: np.random.Generator) -> Problem:
    points = rng.uniform(-1, 1, (round(200_000 * scale), 3)) * (2, 2, 0.5)
    lattice, bloch = np.array([[1, 0], [0.3, 1.1]]), np.array([1.2, -0.7])
    return Problem(points, {"lattice": lattice, "wavenumber": wavenumber, "bloch": bloch, "accuracy": ACCURACY})


class Ewald:
    """It takes the actor's short cuts: no term beyond the accuracy, and half the work where there is no loss.

    The points must be near the plane and the lattice not far from square, which spares it the actor's guards.
    """

    def __init__(self, lattice: Array, wavenumber: complex, bloch: Array, accuracy: float) -> None:
        self.lattice, self.bloch, self.lossy = lattice, bloch, bool(wavenumber.imag)
        area = abs(np.linalg.det(lattice))
        self.split = np.sqrt(np.pi / area)
        self.b = 0.5j * wavenumber / self.split
        self.reach = np.sqrt(-np.log(accuracy) - (self.b**2).real)
        steps = np.mgrid[-12:13, -12:13].reshape(2, -1).T
        sources = steps @ lattice
        corner = max(np.hypot(*(lattice[0] + sign * lattice[1])) for sign in (1, -1)) / 2
        self.sources = sources[np.hypot(*sources.T) < self.reach / self.split + corner]
        self.source_weights = np.exp(1j * self.sources @ bloch - self.b**2) * self.split / (8 * np.pi)
        along = bloch + 2 * np.pi * steps @ np.linalg.inv(lattice).T
        self.along = along[np.hypot(*along.T) < 2 * self.split * self.reach]
        gamma = -1j * np.sqrt(wavenumber**2 - (self.along**2).sum(1) + 0j)
        self.a = gamma / (2 * self.split)
        self.order_weights = np.exp(-(self.a**2)) / (4 * area * gamma)

    def near(self, place: Array, z: Array) -> Array:
        squares = ((place[:, :1] - self.sources[:, 0]) ** 2 + (place[:, 1:] - self.sources[:, 1]) ** 2) * self.split**2
        squares += z * z
        reached = squares < self.reach**2
        x = np.sqrt(squares[reached])
        pair = special.wofz(1j * (x + self.b))
        pair = pair + special.wofz(1j * (x - self.b)) if self.lossy else 2 * pair.real
        terms = np.zeros(squares.shape, pair.dtype)
        terms[reached] = pair * (np.exp(-x * x) / x)
        return np.asarray(np.einsum("ij,j", terms, self.source_weights))

    def far(self, place: Array, z: Array) -> Array:
        real = self.a.imag == 0
        terms = np.empty((len(z), len(self.a)), complex)
        terms[:, real] = special.erfcx(self.a[real].real + z) + special.erfcx(self.a[real].real - z)
        terms[:, ~real] = special.wofz(1j * (self.a[~real] + z)) + special.wofz(1j * (self.a[~real] - z))
        terms *= np.exp(1j * (place[:, :1] * self.along[:, 0] + place[:, 1:] * self.along[:, 1]))
        return np.asarray(np.einsum("ij,j", terms, self.order_weights) * np.exp(-(z[:, 0] ** 2)))

    def __call__(self, points: Array) -> Array:
        nearest = np.rint(points[:, :2] @ np.linalg.inv(self.lattice)) @ self.lattice
        place, z = points[:, :2] - nearest, np.abs(points[:, 2:]) * self.split
        return np.asarray((self.near(place, z) + self.far(place, z)) * np.exp(1j * (nearest @ self.bloch)))


def with_scipy(problem: Problem) -> Callable[[], Array]:
    def call() -> Array:
        chunks = [problem.data[first : first + CHUNK] for first in range(0, len(problem.data), CHUNK)]
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            return np.concatenate(list(pool.map(Ewald(**problem.settings), chunks)))

    return call


def agrees(ours: Array, theirs: Array) -> bool:
    return np.allclose(ours, theirs, rtol=ACCURACY, atol=ACCURACY / (4 * np.pi))


PEERS = (Peer("NumPy with SciPy's wofz", with_scipy, agrees),)
CASES = [
    Case("periodic-green", "200,000 points, with loss", functools.partial(make, 4.4 + 0.8j), PEERS, growth="linear"),
    Case("periodic-green", "200,000 points, without loss", functools.partial(make, 4.4), PEERS),
]

"""Between an environment's actions and the networks': a choice counted from 0, or values in [-1, 1]."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._spaces import Rows


class Choices:
    floats = 1

    def __init__(self, space: Any) -> None:
        self.choices, self.start = int(space.n), int(space.start)

    def outward(self, rows: Rows) -> NDArray[Any]:
        actions = rows[:, 0].astype(np.int64)
        return actions + self.start if self.start else actions

    def outward_one(self, row: Rows) -> NDArray[Any]:
        return np.array(int(row[0]) + self.start)

    def inward(self, actions: NDArray[Any]) -> Rows:
        return np.asarray(actions - self.start, np.float32).reshape(-1, 1)


class Bounded:
    choices = 0

    def __init__(self, space: Any) -> None:
        self.shape, self.floats = space.shape, math.prod(space.shape)
        dtype = np.promote_types(space.dtype, np.float32)
        self.low, self.high = (np.array(bound, dtype).ravel() for bound in (space.low, space.high))
        if not (np.isfinite(self.low).all() and np.isfinite(self.high).all()):
            raise ValueError(f"the action space {space} has an infinite bound: give it finite ones")
        self.middle, self.half = self.low / 2 + self.high / 2, self.high / 2 - self.low / 2
        self.centred, self.flat = not self.middle.any(), len(self.shape) == 1
        self.overshoots = (self.middle + self.half > self.high).any() or (self.middle - self.half < self.low).any()

    def _stretch(self, rows: Rows) -> NDArray[Any]:
        actions: NDArray[Any] = rows * self.half
        if not self.centred:
            actions += self.middle
        return np.minimum(np.maximum(actions, self.low), self.high) if self.overshoots else actions

    def outward(self, rows: Rows) -> NDArray[Any]:
        return self._stretch(rows).reshape(len(rows), *self.shape)

    def outward_one(self, row: Rows) -> NDArray[Any]:
        return self._stretch(row) if self.flat else self._stretch(row).reshape(self.shape)

    def inward(self, actions: NDArray[Any]) -> Rows:
        scaled = (actions.reshape(-1, self.floats) - self.middle) / np.where(self.half, self.half, 1)
        return np.asarray(scaled, np.float32)

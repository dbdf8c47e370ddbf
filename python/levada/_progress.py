"""The bar of `learn(progress_bar=True)`."""

from __future__ import annotations

import importlib
import sys
from time import monotonic
from typing import Any

REDRAW_S = 0.1


class ProgressBar:
    """Shows steps out of `total` on standard error: with tqdm if it is installed, or else as a plain line."""

    def __init__(self, total: int) -> None:
        self._total = total
        self._steps = 0
        self._closed = False
        self._tqdm: Any
        try:
            self._tqdm = importlib.import_module("tqdm.auto").tqdm(total=total, unit="step", mininterval=0, miniters=1)
        except ImportError:
            self._tqdm = None
        self._started = monotonic()
        self._draw()

    def update(self, steps: int) -> None:
        self._steps += steps
        if monotonic() >= self._due and not self._closed:
            self._draw()

    def close(self) -> None:
        if self._closed:
            return
        self._closed = True
        self._draw(end="\n")
        if self._tqdm is not None:
            self._tqdm.close()

    def _draw(self, end: str = "") -> None:
        now = monotonic()
        self._due = now + REDRAW_S
        if self._tqdm is not None:
            self._tqdm.update(self._steps - self._tqdm.n)
        else:
            share = min(self._steps / self._total, 1) if self._total > 0 else 1
            line = f"{share:4.0%} {self._steps}/{self._total} steps, {now - self._started:.0f} s"
            print(f"\r{line}", end=end, file=sys.stderr, flush=True)

"""Gymnasium's spaces: what Levada is told of them, and how their values cross the shared memory."""

from __future__ import annotations

import math
import zlib
from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import spaces

from .link import RefusalError

Writer = Callable[[Any], None]
KINDS = ("Box", "MultiBinary", "Discrete", "MultiDiscrete")  # As rl_part_kind.
MOST_KEYS, MOST_KEY_BYTES = 1000, 200


def brief(values: Any) -> str:
    flat = np.ravel(values)
    if len(set(flat.tolist())) == 1:
        return str(flat[0])
    if len(flat) <= 8:
        return f"[{', '.join(map(str, flat))}]"
    return f"[{flat[0]}, ...] with the checksum {zlib.crc32(flat.tobytes()):08x}"


def is_picture(space: Any) -> bool:
    """By Stable-Baselines3's rule."""
    formed = isinstance(space, spaces.Box) and len(space.shape) == 3 and space.dtype == np.uint8
    return formed and bool(np.all(space.low == 0) and np.all(space.high == 255))


def shaped(value: Any, shape: tuple[int, ...], name: str) -> Any:
    try:
        array = np.asarray(value)
    except ValueError:
        array = np.asarray(None)
    if array.dtype.kind not in "biuf":
        raise RefusalError(f"{name} is {value!r:.80}: expected numbers of the shape {shape}")
    if array.shape != shape:
        raise RefusalError(f"{name} has the shape {array.shape}, and its space has {shape}")
    return array


class Part:
    """A space that becomes a run of floats."""

    def __init__(self, space: Any, key: str | None = None) -> None:
        self.key, self.name = key, "observation" if key is None else f"observation[{key}]"
        kind = next((kind for kind in KINDS if isinstance(space, getattr(spaces, kind))), None)
        if kind is None or is_picture(space):
            found = "a picture" if kind else f"a {type(space).__name__} space"
            raise RefusalError(f"{self.name} is {found}: Levada takes {', '.join(KINDS)}, a flat Dict, or one picture")
        self.kind, self.shape = kind, tuple(map(int, space.shape))
        self.counts: list[int] = []
        self.starts: list[int] = []
        self.text = f"{kind} of shape {self.shape}"
        if kind.endswith("Discrete"):
            self.counts = np.ravel(space.n if kind == "Discrete" else space.nvec).tolist()
            self.starts = np.ravel(space.start).tolist()
            self.text += f", {brief(self.counts)} values from {brief(self.starts)}"
        self.floats = sum(self.counts) or math.prod(self.shape)

    def describe(self) -> dict[str, Any]:
        numbers = {"shape": self.shape, "counts": self.counts, "starts": self.starts}
        return {"key": self.key, "kind": KINDS.index(self.kind), **numbers}

    def writer(self, memory: memoryview) -> Writer:
        shape, name, array = self.shape, self.name, np.ndarray
        if self.counts:
            return self.one_hot_writer(memory[: 4 * self.floats])
        floats = np.ndarray(shape, np.float32, memory)

        def write(value: Any) -> None:
            floats[...] = value if type(value) is array and value.shape == shape else shaped(value, shape, name)

        return write

    def one_hot_writer(self, memory: memoryview) -> Writer:
        floats, zeros, shape, name = memory.cast("f"), bytes(len(memory)), self.shape, self.name
        ranges = [range(start, start + count) for start, count in zip(self.starts, self.counts, strict=True)]

        def write(value: Any) -> None:
            memory[:] = zeros
            offset = 0
            for index, number in enumerate(shaped(value, shape, name).ravel().tolist()):
                allowed = ranges[index]
                if number not in allowed:
                    place = f"{name}[{index}]" if shape else name
                    raise RefusalError(
                        f"{place} is {number}: expected a whole number from {allowed[0]} to {allowed[-1]}"
                    )
                floats[offset + int(number) - allowed.start] = 1.0
                offset += len(allowed)

        return write


class Floats:
    """An observation as src/workloads/rl/layout.h lays it out."""

    def __init__(self, space: Any) -> None:
        if not isinstance(space, spaces.Dict):
            self.parts = [Part(space)]
        elif 0 < len(space) <= MOST_KEYS and all(map(self.is_key, space)):
            self.parts = [Part(space[key], key) for key in sorted(space)]
        else:
            raise RefusalError(f"observation is a Dict: expected 1 to {MOST_KEYS} keys, each a short printable string")
        self.size_bytes = 4 * sum(part.floats for part in self.parts)
        self.texts = {part.name: part.text for part in self.parts}
        self.description: dict[str, Any] = {"parts": [part.describe() for part in self.parts]}

    @staticmethod
    def is_key(key: object) -> bool:
        return isinstance(key, str) and key.isprintable() and len(key.encode()) <= MOST_KEY_BYTES

    def writer(self, memory: memoryview) -> Writer:
        if self.parts[0].key is None:
            return self.parts[0].writer(memory)
        writers = []
        for part in self.parts:
            writers.append((part.key, part.writer(memory)))
            memory = memory[4 * part.floats :]

        def write(value: Any) -> None:
            for key, write_part in writers:
                try:
                    item = value[key]
                except (LookupError, TypeError):
                    raise RefusalError(f"the observation has no key {key!r}, which its Dict space has") from None
                write_part(item)

        return write


class Picture:
    """Bytes, channels first. As in Stable-Baselines3, they come last unless the first axis is the shortest."""

    def __init__(self, space: Any) -> None:
        self.shape = tuple(map(int, space.shape))
        self.axes = (0, 1, 2) if self.shape[0] == min(self.shape) else (2, 0, 1)
        self.planes = tuple(self.shape[axis] for axis in self.axes)
        self.size_bytes = math.prod(self.shape)
        self.texts = {"observation": f"picture of shape {self.shape}"}
        self.description: dict[str, Any] = {"picture": self.planes}

    def writer(self, memory: memoryview) -> Writer:
        pixels = np.ndarray(self.planes, np.uint8, memory).transpose(np.argsort(self.axes))

        def write(value: Any) -> None:
            pixels[...] = shaped(value, self.shape, "observation")

        return write


class Actions:
    def __init__(self, space: Any) -> None:
        self.space, self.size_bytes = space, 0
        self.description: dict[str, Any]
        if isinstance(space, spaces.Discrete):
            self.description = {"choices": int(space.n), "first_choice": int(space.start)}
            self.text = f"Discrete, {space.n} values from {space.start}"
        elif isinstance(space, spaces.Box) and space.dtype.kind == "f":
            with np.errstate(over="ignore"):
                low, high = (np.ravel(bound).astype(np.float32) for bound in (space.low, space.high))
            self.size_bytes, shape = low.nbytes, tuple(map(int, space.shape))
            bits = np.concatenate([low, high]).view(np.uint32).tolist()  # JSON has no infinity.
            self.description = {"action_shape": shape, "bounds": bits}
            self.text = f"Box of shape {shape}, from {brief(low)} to {brief(high)}"
        else:
            found = f"Box of {space.dtype}" if isinstance(space, spaces.Box) else f"{type(space).__name__} space"
            raise RefusalError(f"the actions are a {found}: Levada takes Discrete, or a Box of floats")

    def reader(self, choice: memoryview, memory: memoryview) -> Callable[[], Any]:
        """Each action is a new object, since the environment may keep it."""
        space = self.space
        if isinstance(space, spaces.Discrete):
            kind = space.dtype.type
            return lambda: kind(choice[0])
        floats = np.ndarray(space.shape, np.float32, memory)
        if space.dtype == np.float32:
            return floats.copy
        low, high, dtype = space.low, space.high, space.dtype  # A bound may have grown in rounding to float32.
        return lambda: np.asarray(np.minimum(np.maximum(floats, low), high), dtype)

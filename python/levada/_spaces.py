"""How observations become the rows of floats that the networks see, and how spaces are written down."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.float32]
KINDS = ("Box", "Discrete", "MultiDiscrete", "MultiBinary", "Dict")


def lineage(thing: object) -> list[str]:
    """The names of an object's or a class's classes. Other libraries' objects are known by these."""
    return [base.__name__ for base in (thing if isinstance(thing, type) else type(thing)).__mro__]


def kind_of(space: Any) -> str:
    for name in lineage(space):
        if name in KINDS:
            return name
    raise NotImplementedError(f"the space {space} is not supported: use one of {', '.join(KINDS)}")


def is_picture(space: Any) -> bool:
    bytes_3d = kind_of(space) == "Box" and len(space.shape) == 3 and space.dtype == np.uint8
    return bool(bytes_3d and (space.low == 0).all() and (space.high == 255).all())


def channels_first(space: Any) -> Any:
    """As in SB3, a picture's channels are its shortest axis."""
    if not is_picture(space) or np.argmin(space.shape) == 0:
        return space
    height, width, channels = space.shape
    return type(space)(0, 255, (channels, height, width), np.uint8)


def describe(space: Any) -> dict[str, Any]:
    """The space as JSON. Bounds are text, since they may be infinite."""
    kind = kind_of(space)
    if kind == "Dict":
        return {"kind": kind, "spaces": {key: describe(part) for key, part in space.spaces.items()}}
    if kind == "MultiBinary":
        return {"kind": kind, "n": np.asarray(space.n).tolist()}
    dtype = {"dtype": np.dtype(space.dtype).name}
    if kind != "Box":
        counts = space.n if kind == "Discrete" else space.nvec
        return {"kind": kind, "n": np.asarray(counts).tolist(), "start": np.asarray(space.start).tolist()} | dtype
    bounds = {name: getattr(space, name).ravel() for name in ("low", "high")}
    texts = {name: [repr(v) for v in (b[:1] if (b == b[:1]).all() else b).tolist()] for name, b in bounds.items()}
    return {"kind": kind, "shape": list(space.shape)} | dtype | texts


def restore(record: Mapping[str, Any]) -> Any:
    from gymnasium import spaces

    kind = record["kind"]
    if kind == "Dict":
        return spaces.Dict([(key, restore(part)) for key, part in record["spaces"].items()])
    if kind == "MultiBinary":
        return spaces.MultiBinary(record["n"])
    dtype = np.dtype(record["dtype"])
    if kind == "MultiDiscrete":
        return spaces.MultiDiscrete(record["n"], dtype, start=record["start"])
    if kind == "Discrete":  # Older Gymnasiums have only int64.
        return spaces.Discrete(record["n"], start=record["start"], **({} if dtype == np.int64 else {"dtype": dtype}))
    shape = tuple(record["shape"])
    parse = {"f": float, "b": "True".__eq__}.get(dtype.kind, int)
    low, high = (np.resize(np.array([*map(parse, record[name])], dtype), shape) for name in ("low", "high"))
    return spaces.Box(low, high, shape, dtype)


class Part:
    """A space that is no Dict, and its columns in a row. Discrete values become one-hots, as in SB3."""

    def __init__(self, key: str | None, space: Any, start: int, packed: bool) -> None:
        self.key, self.space, self.kind = key, channels_first(space), kind_of(space)
        if self.kind == "Dict":
            raise NotImplementedError(f"the observation's key {key!r} holds another Dict: flatten it")
        self.shape: tuple[int, ...] = self.space.shape
        self.picture, self.packed = is_picture(space), packed
        self.values = floats = math.prod(self.shape)
        self.one_hot = self.kind in ("Discrete", "MultiDiscrete")
        if self.one_hot:
            self.counts = np.ravel(space.n if self.kind == "Discrete" else space.nvec).astype(np.int64)
            self.starts, self.offsets = np.ravel(space.start), np.cumsum(self.counts) - self.counts
            self.runs = np.column_stack([self.starts.astype(np.int64), self.counts, self.offsets]).tolist()
            floats = int(self.counts.sum())
        self.columns = slice(start, start + (-(-floats // 4) if packed else floats))

    def _name(self) -> str:
        return "the observation" if self.key is None else f"the observation's key {self.key!r}"

    def _turned(self, values: NDArray[Any]) -> NDArray[Any]:
        last = self.picture and values.shape[-3:] != self.shape and values.ndim >= 3
        return np.moveaxis(values, -1, -3) if last else values

    def count(self, observation: Any) -> int | None:
        """How many observations these are; None for one without a batch's axis."""
        given = np.asarray(observation)
        shape = self._turned(given).shape
        if shape == self.shape:
            return None
        if shape[1:] == self.shape:
            return int(shape[0])
        sizes = "".join(f", {size}" for size in self.shape)
        raise ValueError(f"{self._name()} has the shape {given.shape}: expected {self.shape}, or (n{sizes or ','})")

    def encode(self, observations: Any, rows: Rows) -> None:
        values, out = self._turned(np.asarray(observations)), rows[:, self.columns]
        if values.size != len(rows) * self.values:
            raise ValueError(f"{self._name()} has the shape {values.shape}: expected {(len(rows), *self.shape)}")
        values = values.reshape(len(rows), self.values)
        if self.packed:
            out.view(np.uint8)[:, : self.values] = values
        elif self.one_hot:
            out[:] = 0
            for row, chosen in enumerate(values.tolist()):  # For the few values of a step, quicker than NumPy.
                for value, (start, count, offset) in zip(chosen, self.runs, strict=True):
                    if not 0 <= value - start < count:
                        raise ValueError(f"{self._name()} has the value {value}, which is outside {self.space}")
                    out[row, offset + int(value) - start] = 1
        else:
            out[:] = values / np.float32(255) if self.picture else values

    def decode(self, rows: Rows) -> NDArray[Any]:
        values: NDArray[Any] = rows[..., self.columns]
        if self.packed:
            values = values.view(np.uint8)[..., : self.values]
        elif self.one_hot:
            runs = zip(self.offsets, self.counts, strict=True)
            values = np.stack([values[..., at : at + n].argmax(-1) for at, n in runs], -1) + self.starts
        elif self.picture:
            values = np.rint(values * 255)
        return values.reshape(*rows.shape[:-1], *self.shape).astype(self.space.dtype, copy=False)


class Codec:
    """An observation's row: the floats of each part in turn. With `packed`, a picture's bytes fill the floats."""

    def __init__(self, space: Any, packed: bool = False) -> None:
        self.packed, self.keyed = packed, kind_of(space) == "Dict"
        self.space = channels_first(space)
        self.parts: list[Part] = []
        self.floats = 0
        for key, part in space.spaces.items() if self.keyed else [(None, space)]:
            self.parts.append(Part(key, part, self.floats, packed))
            self.floats = self.parts[-1].columns.stop
        if not self.floats:
            raise ValueError(f"the observation space {space} is empty")
        first = self.parts[0]
        # Whether a row is the observation as it stands, which callers may then copy themselves.
        self.plain = not (self.keyed or first.one_hot or first.picture) and len(first.shape) == 1

    def _pick(self, part: Part, observation: Any) -> Any:
        if not self.keyed:
            return observation
        if not isinstance(observation, Mapping) or part.key not in observation:
            raise ValueError(f"the observation must be a dict with the key {part.key!r}")
        return observation[part.key]

    def count(self, observation: Any) -> int | None:
        counts = {part.count(self._pick(part, observation)) for part in self.parts}
        if len({1 if count is None else count for count in counts}) > 1:
            raise ValueError("the observation's keys hold different numbers of observations")
        return next((count for count in counts if count is not None), None)

    def encode(self, observations: Any, rows: Rows) -> None:
        """Writes the first `floats` columns of `rows`, which has a row for each observation."""
        for part in self.parts:
            part.encode(self._pick(part, observations), rows)

    def decode(self, rows: Rows) -> Any:
        """The observations in the first columns of `rows`. For a Box of float32 they are views."""
        return {part.key: part.decode(rows) for part in self.parts} if self.keyed else self.parts[0].decode(rows)

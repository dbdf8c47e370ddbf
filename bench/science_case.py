"""What the modules `science_NAME.py` tell `science_cpu.py` and `science_gpu.py` about one comparison."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import numpy.typing as npt

Array = npt.NDArray[Any]


@dataclass(frozen=True)
class Problem:
    """The arguments of `levada.apply`."""

    data: Array
    settings: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Peer:
    name: str
    # Does what need not be timed, and gives the call that is. On a GPU, the data stays on the device.
    prepare: Callable[[Problem], Callable[[], Any]]
    # Whether Levada's result, which comes first, agrees with the peer's.
    agrees: Callable[[Array, Any], bool]
    target: float | None = 2


@dataclass(frozen=True)
class Case:
    actor: str
    title: str
    # A random problem, whose input is `scale` times the usual one. At 1, the slowest peer takes a few seconds at most.
    make: Callable[[float, np.random.Generator], Problem]
    peers: tuple[Peer, ...] = ()
    gpu_peers: tuple[Peer, ...] = ()
    gpu_scale: float = 16
    # For the actor's one case that is also timed at ten times its size: how its time should grow with its input.
    growth: str | None = None

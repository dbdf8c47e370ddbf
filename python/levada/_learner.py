"""The networks and their optimiser, which live in the C library."""

from __future__ import annotations

import json
import math
import os
import threading
import weakref
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._library import ffi, lib, new_error, to_exception
from ._spaces import Rows

State = dict[str, NDArray[Any]]
UPDATES = "optimizer.step"
DTYPES: dict[int, np.dtype[Any]] = {lib.LEVADA_F32: np.dtype("f4"), lib.LEVADA_U64: np.dtype("u8")}
MOST_LOSSES = 4


class Blueprint(NamedTuple):
    """The arguments of levada_driven_create."""

    algorithm: str
    settings: Mapping[str, str]
    task: Mapping[str, float]
    options: Mapping[str, str]


def check(status: int, error: Any) -> None:
    if status:
        raise to_exception(error)


@contextmanager
def owned(kind: str, error: Any) -> Iterator[Any]:
    made = ffi.new(f"levada_{kind} **")
    check(getattr(lib, f"levada_{kind}_create")(made, error), error)
    try:
        yield made[0]
    finally:
        getattr(lib, f"levada_{kind}_destroy")(made[0])


def create(blueprint: Blueprint, state: State | None, error: Any) -> Any:
    made = ffi.new("levada_driven **")
    with owned("settings", error) as settings, owned("settings", error) as options:
        for target, pairs in [(settings, blueprint.settings), (options, blueprint.options)]:
            for key, value in pairs.items():
                text = value.replace("\0", "\\0").encode(errors="replace")
                check(lib.levada_settings_set(target, key.encode(), text, error), error)
        task = ffi.new("levada_driven_task *", dict(blueprint.task))
        check(lib.levada_driven_create(blueprint.algorithm.encode(), settings, task, options, made, error), error)
    handle = ffi.gc(made[0], lib.levada_driven_destroy)
    if state is not None:
        write_state(handle, state, error)
    return handle


def read_state(handle: Any, error: Any) -> State:
    state: State = {}
    shape, data = ffi.new("levada_shape *"), ffi.new("void **")
    with owned("tensors", error) as tensors:
        check(lib.levada_driven_save(handle, tensors, error), error)
        while name := lib.levada_driven_tensor(tensors, len(state), shape, data):
            values = state[ffi.string(name).decode()] = np.empty([*shape.sizes[0 : shape.rank]], DTYPES[shape.dtype])
            ffi.memmove(values, data[0], values.nbytes)
    return state


def write_state(handle: Any, state: State, error: Any) -> None:
    codes, data = {dtype: code for code, dtype in DTYPES.items()}, ffi.new("void **")
    with owned("tensors", error) as tensors:
        for name, values in state.items():
            if values.dtype not in codes or values.ndim > lib.LEVADA_MAX_RANK:
                raise ValueError(f"the tensor {name} is {values.dtype}{list(values.shape)}: expected float32")
            shape = ffi.new("levada_shape *", [codes[values.dtype], values.ndim, values.shape])
            check(lib.levada_tensors_add(tensors, name.encode(errors="replace"), shape, data, error), error)
            ffi.memmove(data[0], values.tobytes(), values.nbytes)
        check(lib.levada_driven_load(handle, tensors, error), error)


def floats(shape: tuple[int, ...]) -> tuple[Rows, Any]:
    """Zeros, and a pointer that keeps them alive and in place."""
    array = np.zeros(shape, np.float32)
    return array, ffi.from_buffer("float[]", array)


class Learner:
    """Any thread may call it. After a failed update it goes on from the weights that were left."""

    def __init__(self, blueprint: Blueprint, state: State | None = None) -> None:
        self._lock, self._error = threading.RLock(), new_error()
        self._forked = self._busy = False
        self._failure: Exception | None = None
        self._adopt(blueprint, state)
        self._floats, self._action = int(blueprint.task["observation"]), int(blueprint.task["action"])
        envs = int(blueprint.settings["n_envs"])
        # What `act` reads: each environment's observation, and then whether its episode starts.
        self.observations, self._observations = floats((envs, self._floats + 1))
        self._acted, self._acted_pointer = floats((envs, self._action))
        one, self._one_pointer = floats((self._floats + 1,))
        self._one, (self._chosen, self._chosen_pointer) = one[:-1], floats((self._action,))
        LIVING.add(self)

    def _adopt(self, blueprint: Blueprint, state: State | None) -> None:
        handle = create(blueprint, state, self._error)
        plan = lib.levada_driven_plan(handle)
        if not plan:
            raise MemoryError("there is no memory for a plan")
        self.device: str = json.loads(ffi.string(plan))["placement"]["learn"]
        self._handle, self.blueprint, self._forked = handle, blueprint, False
        self._lags = blueprint.settings["lag"] != "0"
        self._batch_floats = int(blueprint.settings["batch_size"]) * (
            2 * int(blueprint.task["observation"]) + int(blueprint.task["action"]) + 2
        )

    def rebuild(self, blueprint: Blueprint) -> None:
        """Moves the same networks under other settings or another plan."""
        with self._lock:
            sizes = (int(blueprint.settings["n_envs"]), blueprint.task["observation"] + 1), blueprint.task["action"]
            if sizes != (self.observations.shape, self._action):
                raise ValueError("a model's n_envs and spaces cannot change: save it, and give load() the environment")
            self._adopt(blueprint, self.state())

    def state(self) -> State:
        with self._lock:
            self._settle()
            return read_state(self._handle, self._error)

    def _recover(self) -> None:
        self._failure = to_exception(self._error)
        state = read_state(self._handle, self._error)
        self._adopt(self.blueprint, {name: np.asarray(np.nan_to_num(values)) for name, values in state.items()})

    def _settle(self) -> None:
        """Waits for the updates. A failure among them is kept for `finish`."""
        if self._forked and self.device != "cpu":
            raise RuntimeError(f"a forked process cannot use a model on {self.device}: save it, and load it there")
        if self._busy:
            status, self._busy = lib.levada_driven_wait(self._handle, self._error), False
            if status:
                self._recover()

    def finish(self) -> None:
        with self._lock:
            self._settle()
            failure, self._failure = self._failure, None
        if failure:
            raise failure

    def act(self) -> Rows:
        """The actions for `observations`, which last until the next call."""
        with self._lock:
            if self._forked:
                self.rebuild(self.blueprint)
            if lib.levada_driven_act(self._handle, self._observations, self._acted_pointer, self._error):
                failure = to_exception(self._error)
                self.rebuild(self.blueprint)
                raise failure
        return self._acted

    def predict_one(self, observation: NDArray[Any], key: int) -> Rows:
        with self._lock:
            if self._busy or self._forked:
                self._settle()
            self._one[...] = observation
            if lib.levada_driven_predict(self._handle, self._one_pointer, 1, key, self._chosen_pointer, self._error):
                raise to_exception(self._error)
            return self._chosen.copy()

    def predict(self, rows: Rows, key: int) -> Rows:
        """`rows` is shaped as `observations`, with any length."""
        assert rows.dtype == np.float32
        assert rows.shape[1:] == (self._floats + 1,)
        actions, out = floats((len(rows), self._action))
        with self._lock:
            self._settle()
            pointer = ffi.from_buffer("float[]", rows)
            check(lib.levada_driven_predict(self._handle, pointer, len(rows), key, out, self._error), self._error)
        return actions

    def update(self, rows: Rows, count: int, learning_rate: float, begins_round: bool, target_moves: int) -> None:
        pointer = ffi.from_buffer("float[]", rows)
        with self._lock:
            if self._busy or self._failure:
                self.finish()
            if self._forked:
                self.rebuild(self.blueprint)
            if len(pointer) != count * self._batch_floats:
                raise ValueError(f"the replay buffer gave {rows.shape} values, which do not fit this model")
            self._busy = self._lags
            if lib.levada_driven_update(
                self._handle, pointer, count, learning_rate, begins_round, target_moves, self._error
            ):
                self._recover()
                self.finish()

    def losses(self) -> dict[str, float]:
        """The means since the call before, by the log's keys."""
        means = ffi.new("double[]", MOST_LOSSES)
        with self._lock:
            self._settle()
            check(lib.levada_driven_losses(self._handle, means, self._error), self._error)
            names = [lib.levada_driven_loss_name(self._handle, index) for index in range(MOST_LOSSES)]
            pairs = zip(names, means, strict=True)
            return {f"train/{ffi.string(name).decode()}": mean for name, mean in pairs if name and not math.isnan(mean)}

    def _after_fork(self) -> None:
        """The engine's threads did not come along, so the handle can be read but neither run nor destroyed."""
        self._lock = threading.RLock()
        if not self._forked:
            ffi.gc(self._handle, None)
        self._forked = True


LIVING: weakref.WeakSet[Learner] = weakref.WeakSet()


def before_fork() -> None:
    for learner in list(LIVING):
        if learner._busy:
            with learner._lock:
                learner._settle()


def after_fork() -> None:
    for learner in LIVING:
        learner._after_fork()


os.register_at_fork(before=before_fork, after_in_child=after_fork)

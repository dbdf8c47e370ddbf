"""What a model and its callbacks record, as a table on the terminal and as TensorBoard's events."""

from __future__ import annotations

import numbers
import os
import sys
import threading
import warnings
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from ._library import ffi, lib, new_error, to_exception

DEBUG, INFO, WARN, ERROR, DISABLED = 10, 20, 30, 40, 50
CELL_WIDTH = 36
NOWHERE = ("",)  # How SB3's writers, which may be added to `output_formats`, spell "excluded from nothing".
LAST_STEP = 2**62

Exclusions = Mapping[str, tuple[str, ...]]

# The C writer serves one thread at a time. A fork waits for it, so that no child inherits half a record.
_writing = threading.RLock()
os.register_at_fork(before=_writing.acquire, after_in_parent=_writing.release, after_in_child=_writing.release)


def _cell(text: str) -> str:
    return text if len(text) <= CELL_WIDTH else text[: CELL_WIDTH - 3] + "..."


def _print(text: str) -> None:
    if sys.stdout is None:
        return
    if tqdm := getattr(sys.modules.get("tqdm"), "tqdm", None):
        tqdm.write(text, file=sys.stdout)  # Draws any progress bar again below the text.
    else:
        print(text)
    sys.stdout.flush()


class Table:
    """Prints values on standard output, grouped by what comes before the first slash of their keys."""

    def write(self, key_values: Mapping[str, Any], key_excluded: Exclusions, step: int = 0) -> None:
        rows: list[tuple[str, str]] = []
        heading = ""
        for key in sorted(key_values):
            excluded = key_excluded.get(key, NOWHERE)
            if "stdout" in excluded or "log" in excluded:
                continue
            group, slash, name = key.partition("/")
            grouped = bool(group and slash)
            if grouped and group != heading:
                heading = group
                rows.append((_cell(group + slash), ""))
            value = key_values[key]
            text = f"{value:<8.3g}" if isinstance(value, float) else str(value)
            rows.append((_cell(f"   {name}" if grouped else key), _cell(text)))
        if not rows:
            return
        left, right = (max(map(len, column)) for column in zip(*rows, strict=True))
        lines = [f"| {name:{left}} | {text:{right}} |" for name, text in rows]
        rule = "-" * len(lines[0])
        _print("\n".join([rule, *lines, rule]))

    def write_sequence(self, sequence: list[str]) -> None:
        _print(" ".join(sequence))

    def close(self) -> None:
        """Standard output is not ours to close."""


def _as_number(value: Any) -> float | None:
    """None for all but a real number, or an array or tensor that holds just one."""
    if hasattr(value, "shape") and hasattr(value, "item") and all(size == 1 for size in value.shape):
        value = value.item()
    if not isinstance(value, numbers.Number):
        return None
    try:
        return float(value)  # type: ignore[arg-type]
    except (TypeError, OverflowError):
        return None


class Events:
    """Writes numbers to a new event file. TensorBoard drops what `folder` already has after `resumed_step`."""

    def __init__(self, folder: str, resumed_step: int) -> None:
        os.makedirs(folder, exist_ok=True)
        opened, error = ffi.new("levada_driven_events **"), new_error()
        if lib.levada_driven_events_open(os.fsencode(folder), resumed_step, opened, error) != lib.LEVADA_OK:
            raise to_exception(error)
        # Only the loss of its last reference frees the handle, so a write in progress outlives `close`.
        # The default argument keeps the library loaded until then, even while the interpreter shuts down.
        self._handle = ffi.gc(opened[0], lambda handle, lib=lib: lib.levada_driven_events_close(handle))
        self._folder = folder
        self._warned: set[str] = set()

    def write(self, key_values: Mapping[str, Any], key_excluded: Exclusions, step: int = 0) -> None:
        handle = self._handle
        if handle is None:
            raise ValueError(f"the logger that wrote to {self._folder} is closed")
        scalars = []
        for key, value in list(key_values.items()):
            if "tensorboard" in key_excluded.get(key, NOWHERE):
                continue
            if (number := _as_number(value)) is not None:
                scalars.append((key.encode(errors="replace"), number))
            elif key not in self._warned:
                self._warned.add(key)
                warnings.warn(
                    f"{key!r} ({type(value).__name__}) is left out of TensorBoard's events: Levada writes single "
                    "numbers only. For text, histograms, images, figures, videos and hyperparameters, call "
                    'model.set_logger(stable_baselines3.common.logger.configure(folder, ["stdout", "tensorboard"]))',
                    stacklevel=3,
                )
        step, error = int(step) % 2**64, new_error()  # The file holds a signed step.
        with _writing:
            for tag, number in scalars:
                lib.levada_driven_events_add(handle, tag, step, number)
            if lib.levada_driven_events_flush(handle, error) != lib.LEVADA_OK:
                raise to_exception(error)

    def close(self) -> None:
        self._handle = None


class Logger:
    """Gathers values until `dump` hands them to each of `output_formats`. It has the methods of SB3's logger."""

    def __init__(self, folder: str | None, output_formats: list[Any]) -> None:
        self.name_to_value: dict[str, Any] = defaultdict(float)
        self.name_to_count: dict[str, int] = defaultdict(int)
        self.name_to_excluded: dict[str, tuple[str, ...]] = {}
        self.level = INFO
        self.dir = folder
        self.output_formats = output_formats

    def record(self, key: str, value: Any, exclude: str | tuple[str, ...] | None = None) -> None:
        """Keeps the latest `value`. `exclude` names outputs that are not to get it: "stdout", "tensorboard"."""
        self.name_to_value[key] = value
        self.name_to_excluded[key] = (
            NOWHERE if exclude is None else (exclude,) if isinstance(exclude, str) else tuple(exclude)
        )

    def record_mean(self, key: str, value: float | None, exclude: str | tuple[str, ...] | None = None) -> None:
        """Keeps the mean of the values since the last dump, not counting None."""
        if value is not None:
            count = self.name_to_count[key] = self.name_to_count[key] + 1
            self.record(key, (self.name_to_value[key] * (count - 1) + value) / count, exclude)

    def dump(self, step: int = 0) -> None:
        """Writes what was recorded, and forgets it."""
        if self.level == DISABLED:
            return
        for output in self.output_formats:
            if hasattr(output, "write"):
                output.write(self.name_to_value, self.name_to_excluded, step)
        for gathered in (self.name_to_value, self.name_to_count, self.name_to_excluded):
            gathered.clear()

    def log(self, *args: object, level: int = INFO) -> None:
        if level >= self.level:
            for output in self.output_formats:
                if hasattr(output, "write_sequence"):
                    output.write_sequence([str(arg) for arg in args])

    def debug(self, *args: object) -> None:
        self.log(*args, level=DEBUG)

    def info(self, *args: object) -> None:
        self.log(*args, level=INFO)

    def warn(self, *args: object) -> None:
        self.log(*args, level=WARN)

    def error(self, *args: object) -> None:
        self.log(*args, level=ERROR)

    def set_level(self, level: int) -> None:
        """Hides messages below `level`: 10 is debug, 20 info, 30 warn and 40 error. 50 also stops `dump`."""
        self.level = level

    def get_dir(self) -> str | None:
        return self.dir

    def close(self) -> None:
        for output in self.output_formats:
            output.close()


def _latest_run(stem: str) -> int:
    """The largest n for which `stem`_n exists, or 0."""
    parent, name = os.path.split(stem)
    try:
        entries = [entry.rpartition("_") for entry in os.listdir(parent or os.curdir)]
    except FileNotFoundError:
        return 0
    return max((int(number) for head, _, number in entries if head == name and number.isdecimal()), default=0)


def configure(
    verbose: int,
    tensorboard_log: str | os.PathLike[str] | None,
    tb_log_name: str,
    reset_num_timesteps: bool,
    resumed_step: int,
) -> Logger:
    """The logger for one call of `learn`, on a model that has taken `resumed_step` steps."""
    logger = Logger(None, [Table()] if verbose >= 1 else [])
    if tensorboard_log is not None:
        stem = os.path.join(tensorboard_log, tb_log_name)
        logger.dir = f"{stem}_{_latest_run(stem) + bool(reset_num_timesteps)}"
        if reset_num_timesteps:
            resumed_step = 0
        elif resumed_step == 0 and os.path.isdir(logger.dir):
            resumed_step = LAST_STEP  # A new model supersedes nothing of the run whose folder it shares.
        logger.output_formats.append(Events(logger.dir, int(resumed_step)))
        logger.info(f"Logging to {logger.dir}")
    return logger

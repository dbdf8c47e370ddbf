"""SB3's callbacks, lists of them and plain functions, as one."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

Names = dict[str, Any]


class Callbacks:
    """False when there is nothing to call."""

    def __init__(self, given: Any, model: Any) -> None:
        self._objects: list[Any] = []
        self._steps: list[Callable[[], Any]] = []
        self.locals: Names = {}
        self.globals: Names = {}
        for callback in given if isinstance(given, list | tuple) else [] if given is None else [given]:
            if isinstance(callback, type):
                raise TypeError(f"callback is the class {callback.__name__}: give an instance of it")
            if hasattr(callback, "on_step"):
                callback.init_callback(model)
                self._objects.append(callback)
                self._steps.append(callback.on_step)
            elif callable(callback):
                self._steps.append(self._bind(callback))
            else:
                raise TypeError(f"callback is {callback!r}: expected one of SB3's callbacks, a function or a list")

    def _bind(self, function: Callable[[Names, Names], Any]) -> Callable[[], Any]:
        return lambda: function(self.locals, self.globals)

    def __bool__(self) -> bool:
        return bool(self._steps)

    def start(self, names: Names) -> None:
        self.locals = names
        for callback in self._objects:
            callback.on_training_start(names, self.globals)

    def tell(self, hook: str) -> None:
        for callback in self._objects:
            getattr(callback, hook)()

    def step(self, names: Names) -> bool:
        """Whether to go on. All are called, even after one has said no."""
        self.locals.update(names)
        for callback in self._objects:
            callback.update_locals(names)
        answers = [step() for step in self._steps]
        return all(answers)

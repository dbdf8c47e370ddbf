"""The C library, and its failures as exceptions."""

from __future__ import annotations

import os
from typing import Any

from ._ffi import ffi

__all__ = ["ffi", "lib", "new_error", "to_exception"]

# It is never unloaded, since its threads may outlive this module.
lib: Any = ffi.dlopen(os.path.join(os.path.dirname(__file__), "liblevada.so.0"), os.RTLD_NOW | os.RTLD_NODELETE)

EXCEPTIONS: dict[int, type[Exception]] = {
    lib.LEVADA_INVALID: ValueError,
    lib.LEVADA_NO_MEMORY: MemoryError,
    lib.LEVADA_IO: OSError,
    lib.LEVADA_NOT_FINITE: FloatingPointError,
}


def new_error() -> Any:
    return ffi.new("levada_error *")


def to_exception(error: Any) -> Exception:
    return EXCEPTIONS.get(error.status, RuntimeError)(ffi.string(error.message).decode(errors="replace"))

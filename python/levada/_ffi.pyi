# The module itself is written at build time, by scripts/make_binding.py.
from typing import Any

ffi: Any

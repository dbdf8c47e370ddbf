"""Writes the Python package's cffi binding: make_binding.py OUT.py HEADER..."""

import re
import sys
from pathlib import Path

import cffi


def declarations(header: Path) -> str:
    """What cffi can parse: no attributes, and of the preprocessor only plain numbers."""
    text = re.sub(r"^#(?!define \w+ \d+$).*$", "", header.read_text(), flags=re.MULTILINE)
    return re.sub(r"LEVADA_API |__attribute__\(\(.*\)\)", "", text)


def main() -> None:
    out, *headers = sys.argv[1:]
    builder = cffi.FFI()
    builder.cdef("typedef struct levada_catalogue levada_catalogue; void free(void *);")  # All that flow.h needs.
    builder.cdef("\n".join(declarations(Path(header)) for header in headers))
    builder.set_source("levada._ffi", None)
    builder.emit_python_code(out)


if __name__ == "__main__":
    main()

"""The `levada` command."""

import os
import signal
import sys


def main() -> None:
    """Replaces this process with the bundled program."""
    program = os.path.join(os.path.dirname(__file__), "levada")
    if not os.environ.get("LEVADA_PYTHON"):
        os.environ["LEVADA_PYTHON"] = sys.executable
    # Python ignores these, and an ignored signal stays so across exec.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execv(program, [program, *sys.argv[1:]])
    except OSError as error:
        sys.exit(f"levada: cannot start {program}: {error.strerror}")

"""The build folder's copy of the package, and what else the tests of the science actors share."""

import functools
import importlib
import signal
import subprocess
import sys
import time

import pytest


@pytest.fixture(scope="session")
def package(build):
    sys.path.insert(0, str(build / "python"))
    return importlib.import_module("levada")


@pytest.fixture(scope="session")
def apply(package, device):
    """`levada.apply`, on each device in turn."""
    return functools.partial(package.apply, device=device["id"])


@pytest.fixture
def interrupt(levada):
    """Runs the program, presses Ctrl-C `after` so many seconds, and requires it to end for that `within` so many."""

    def run(words, after, within):
        signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background job starts with it ignored.
        with subprocess.Popen([levada.path, *words], cwd=levada.folder, stderr=subprocess.PIPE) as child:
            try:
                time.sleep(after)
                child.send_signal(signal.SIGINT)
                assert child.wait(within) in (130, -signal.SIGINT)
            finally:
                child.kill()

    return run

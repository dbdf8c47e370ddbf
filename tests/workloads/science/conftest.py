"""The build folder's copy of the package, for the tests of the science actors."""

import functools
import importlib
import sys

import pytest


@pytest.fixture(scope="session")
def package(build):
    sys.path.insert(0, str(build / "python"))
    return importlib.import_module("levada")


@pytest.fixture(scope="session")
def apply(package, device):
    """`levada.apply`, on each device in turn."""
    return functools.partial(package.apply, device=device["id"])

"""Fixtures for conversions."""

import pytest
from converting import Converter, Server


@pytest.fixture(scope="session")
def server(build, private_cache):
    started = Server(build)
    yield started
    started.close()


@pytest.fixture
def convert(server, tmp_path):
    return Converter(server, tmp_path)


@pytest.fixture
def convert_capped(build, tmp_path, monkeypatch, request):
    """As `convert`, with the CPU's kernels capped at the instruction set that is its parameter."""
    monkeypatch.setenv("LEVADA_ISA", request.param)
    started = Server(build)
    yield Converter(started, tmp_path)
    started.close()


@pytest.fixture
def routes(device):
    """The options, for `via`, of each way to run on a device."""
    if device["id"] == "cpu":
        return [{"device": "cpu"}, {"device": "cpu", "threads": 1}]
    return [{"device": device["id"], "transfer": scheme} for scheme in ["copy", "pinned", "shared"]]


@pytest.fixture(scope="session")
def samples(test_data):
    return test_data / "samples"

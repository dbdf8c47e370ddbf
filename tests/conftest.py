"""Fixtures that every Python test shares."""

import itertools
import json
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import pytest
from program import Program

ROOT = Path(__file__).resolve().parent.parent
os.environ["LEVADA_PYTHON"] = sys.executable  # Gymnasium's environments run in the Python of the tests.


@pytest.fixture(scope="session")
def build() -> Path:
    """The build folder, with the program `levada` and the probes in `tests/`."""
    folder = (ROOT / os.environ.get("LEVADA_BUILD", "build")).resolve()
    if not folder.is_dir():
        pytest.fail(f"{folder} does not exist: run `make test`, or set LEVADA_BUILD", pytrace=False)
    return folder


@pytest.fixture(scope="session")
def test_data() -> Path:
    """The folder of outside data. Without it the test is skipped."""
    name = os.environ.get("LEVADA_TEST_DATA")
    if not name:
        pytest.skip("LEVADA_TEST_DATA is not set")
    folder = (ROOT / name).resolve()
    if not folder.is_dir():
        pytest.fail(f"LEVADA_TEST_DATA is {name}, which is not a folder", pytrace=False)
    return folder


@pytest.fixture(scope="session")
def corpus() -> Path:
    """A checkout of orcc/orc-apps, the public corpus of CAL programs. Without it the test is skipped."""
    name = os.environ.get("LEVADA_CAL_CORPUS")
    if not name:
        pytest.skip("LEVADA_CAL_CORPUS is not set")
    folder = Path(name).resolve()
    if not (folder / "System/src").is_dir():
        pytest.fail(f"LEVADA_CAL_CORPUS is {name}, which is not a checkout of orc-apps", pytrace=False)
    return folder


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Path]:
    """Keeps the tests out of the user's caches."""
    folder = tmp_path_factory.mktemp("cache")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(folder))
        yield folder


@pytest.fixture
def levada(build: Path, tmp_path: Path) -> Program:
    """The program, run in a scratch folder."""
    return Program(build, tmp_path)


def find_device(build, backend):
    """The back end's GPU if it has one, or else its first device."""
    listing = subprocess.run([build / "levada", "devices", "--json"], capture_output=True, check=True)
    found = [device for device in json.loads(listing.stdout)["devices"] if device["id"].startswith(backend)]
    if not found:
        pytest.skip(f"this machine has no {backend} device")
    return min(found, key=lambda device: device["kind"] != "gpu")


@pytest.fixture(scope="session", params=["cpu", "cuda", "opencl"])
def device(request, build):
    return find_device(build, request.param)


@pytest.fixture(scope="session", params=["cuda", "opencl"])
def accelerator(request, build):
    return find_device(build, request.param)


@pytest.fixture
def fast_device(device):
    if device["id"] != "cpu" and device["kind"] != "gpu":
        pytest.skip("takes too long on a CPU's OpenCL")
    return device["id"]


@pytest.fixture
def train(build, tmp_path):
    """Trains with flags and settings, and gives the JSON report and the policy's path. The default seed is 0."""
    numbers = itertools.count()

    def run(*arguments, **settings):
        out = tmp_path / f"run-{next(numbers)}"
        defaults = {"eval_episodes": 0} | ({} if {"--seed", "--seeds"} & set(arguments) else {"seed": 0})
        flags = [f"--set={key}={value}" for key, value in (defaults | settings).items()]
        command = [build / "levada", "train", *map(str, arguments), *flags, "--out", out, "--json"]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout), out / "policy.safetensors"

    return run

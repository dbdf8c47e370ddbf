"""Fixtures that every Python test shares."""

import os
from collections.abc import Iterator
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent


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


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Path]:
    """Keeps the tests out of the user's caches."""
    folder = tmp_path_factory.mktemp("cache")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(folder))
        yield folder

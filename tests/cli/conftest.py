"""The program, run in a scratch folder."""

from pathlib import Path

import pytest
from program import Program


@pytest.fixture
def levada(build: Path, tmp_path: Path) -> Program:
    return Program(build, tmp_path)

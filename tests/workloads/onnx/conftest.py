"""Fixtures for the ONNX importer."""

import pytest
from onnx_models import Importer


@pytest.fixture
def importer(build, tmp_path):
    return Importer(build, tmp_path)

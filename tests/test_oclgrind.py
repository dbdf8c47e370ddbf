"""The conformance suite and training's kernels under Oclgrind, which reports races, overruns and misuse of the API."""

import importlib
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest


@pytest.fixture
def grind(tmp_path):
    """Runs a command that must succeed, and gives its output and the text of Oclgrind's reports."""
    program = shutil.which("oclgrind")
    if not program:
        pytest.skip("Oclgrind is not installed")
    # Levada opens the OpenCL loader itself, so Oclgrind's preloading would miss it. It is the only driver instead.
    drivers = sorted(Path(program).resolve().parent.parent.glob("lib*/**/liboclgrind-rt-icd.so"))
    assert drivers, "Oclgrind has no installable driver"
    variables = {name: value for name, value in os.environ.items() if name != "OCL_ICD_FILENAMES"}
    variables |= {"OCL_ICD_VENDORS": str(drivers[0]), "LEVADA_DUMP_KERNELS": str(tmp_path / "kernels")}

    def run(*command, options=()):
        log = tmp_path / "oclgrind.log"
        checks = ["--data-races", "--check-api", "--max-errors", 10, "--compute-units", 2, "--log", log, *options]
        result = subprocess.run(
            [program, *map(str, [*checks, *command])], env=variables, capture_output=True, text=True, check=False
        )
        assert result.returncode == 0, result.stdout + result.stderr
        refusals = re.findall(r"OpenCL runtime error detected\s+Function: (\w+)", result.stderr)
        return result.stdout, (log.read_text() + " ".join(refusals)).strip()

    return run


@pytest.mark.parametrize(
    ("kernel", "expected"),
    [
        ("sound", "^$"),
        ("global_race", "race at global"),
        ("shared_race", "race at local"),
        ("overrun", "Invalid write"),
    ],
)
def test_faults_are_reported(build, grind, kernel, expected):
    _, reports = grind(build / "tests" / "probe_faults", kernel)
    assert re.search(expected, reports)


# The kernels' tests ask for a kernel that does not exist, and build a program that is wrong.
@pytest.mark.parametrize(
    ("part", "expected"),
    [("memory", ""), ("kernels", "clCreateKernel clBuildProgram"), ("product", ""), ("features", "")],
)
def test_conformance(build, grind, part, expected):
    output, reports = grind(build / "tests" / f"test_conformance_{part}")
    assert "Oclgrind Simulator" in output
    assert reports == expected


PRIORITISED = {"prioritized_replay": True, "n_steps": 2}
EVERYTHING = PRIORITISED | {"normalize": True}
EVERYTHING |= {"double_q": True, "dueling": True, "gradient_steps": 2, "target_update_interval": 2}


# The learner takes its large path when a network does not fit the device's shared memory.
@pytest.mark.parametrize(
    ("algorithm", "settings", "shared_bytes", "large"),
    [
        ("dqn", EVERYTHING, 32_768, False),
        ("ddpg", {}, 32_768, False),
        ("dqn", {"target_update_interval": 2}, 20_000, True),
        ("ddpg", PRIORITISED | {"net_arch": [777]}, 32_768, True),
        ("dqn", {"precision": "bf16"}, 20_000, True),
    ],
    ids=["dqn-small", "ddpg-small", "dqn-large", "ddpg-large", "dqn-bf16"],
)
def test_training(build, grind, tmp_path, algorithm, settings, shared_bytes, large):
    """One round, with sizes that fill no tile and a buffer that wraps."""
    common = {
        "net_arch": [35, 9],
        "batch_size": 5,
        "buffer_size": 6,
        "n_envs": 2,
        "learning_starts": 6,
        "train_freq": 1,
    }
    pairs = [f"--set={key}={value}" for key, value in (common | settings | {"eval_episodes": 0}).items()]
    flags = ["--config", "none", "--device", "opencl", "--steps", 8, "--seed", 0, "--out", tmp_path / "run", "--json"]
    command = [build / "levada", "train", algorithm, "Synthetic-v0", *pairs, *flags]
    output, reports = grind(*command, options=["--local-mem-size", shared_bytes])
    assert reports == ""
    assert json.loads(output)["updates"] == settings.get("gradient_steps", 1)
    sources = "".join(file.read_text() for file in (tmp_path / "kernels").glob("*.cl"))
    assert ("#define ROWS_EXTRAS" in sources) != large


def test_cal_groups(build, grind, tmp_path, monkeypatch):
    """A window, and a fused chain whose output is compacted."""
    monkeypatch.syspath_prepend(Path(__file__).parent / "workloads/cal")
    patterns = importlib.import_module("patterns")
    nodes = {"a": ("Fir", ""), "b": ("Delay", "a"), "c": ("Turn", "b"), "d": ("Sieve", "c")}
    expected = patterns.write_graph(tmp_path, nodes, ["a", "d"], np.arange(200) ** 3 % 101)
    # Oclgrind takes one thread, and takes the wrong branch in these guards once they are optimised.
    command = [build / "levada", "run", tmp_path / "g.yaml", "--device", "opencl", "--threads", 1, "--transfer", "copy"]
    _, reports = grind(*command, options=["--build-options", "-cl-opt-disable"])
    assert reports == ""
    patterns.assert_outputs(tmp_path, expected)

"""Scripts written for Stable-Baselines3 do the same under Levada, with one import changed."""

import json
import re
import runpy
import tomllib
from pathlib import Path

import pytest
import torch

SCRIPTS = Path(__file__).parent / "scripts"
EXPECTED = tomllib.loads((SCRIPTS / "expected.toml").read_text())
NAMES = sorted(script.stem for script in SCRIPTS.glob("*.py"))


@pytest.fixture(autouse=True)
def _one_torch_thread():
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.fixture
def run(tmp_path, capsys):
    """Runs a script in an empty folder, but in this process: importing PyTorch takes longer than a short run."""

    def run_script(name, library, variables):
        source = (SCRIPTS / f"{name}.py").read_text()
        source, changes = re.subn(r"(?m)^from stable_baselines3 import ", f"from {library} import ", source)
        assert changes == 1
        script, folder = tmp_path / f"{name}_{library}.py", tmp_path / library
        script.write_text(source)
        folder.mkdir()
        with pytest.MonkeyPatch.context() as patch:
            patch.chdir(folder)
            for variable in ("STEPS", "SEED", "THRESHOLD"):
                patch.delenv(variable, raising=False)
            for variable, value in variables.items():
                patch.setenv(variable, str(value))
            runpy.run_path(str(script), run_name="__main__")
        return json.loads(capsys.readouterr().out.splitlines()[-1])

    return run_script


def outside(facts, ranges):
    measured = facts["measured"]
    return {name: measured[name] for name, (least, most) in ranges.items() if not least <= measured[name] <= most}


@pytest.mark.parametrize("name", NAMES)
def test_does_what_it_does_under_sb3(run, name):
    theirs, ours = (run(name, library, EXPECTED[name]["short"]) for library in ("stable_baselines3", "levada"))
    assert ours["same"] == theirs["same"]
    for facts in (ours, theirs):
        assert facts["updates"] > 0
        assert not outside(facts, EXPECTED[name]["after_short"])


@pytest.mark.parametrize("name", NAMES)
def test_learns_at_full_size(run, name):
    assert not outside(run(name, "levada", {}), EXPECTED[name]["after_full"])

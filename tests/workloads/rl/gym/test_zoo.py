"""Every entry of the zoo's files, against the table in docs/zoo.md."""

import importlib.util
import re
from pathlib import Path

import pytest
import yaml
from rigs import Rig

ALGORITHMS = ["dqn", "ddpg", "td3", "sac"]
STAND_INS = {"default": "Synthetic-v0", "atari": "PongNoFrameskip-v4"}
SHORT = ["--steps=260", "--device=cpu", "--threads=1", "--json"]
SHORT += ["--set=learning_starts=250", "--set=buffer_size=1000", "--set=eval_episodes=0"]


def read_table():
    """For each entry, the module that it needs and what each algorithm's cell says."""
    page = (Path(__file__).resolve().parents[4] / "docs/zoo.md").read_text()
    rows = [
        [cell.strip(" `") for cell in line.split("|")[1:-1]] for line in page.splitlines() if line.startswith("| `")
    ]
    return {
        name: (module, {algorithm: cell for algorithm, cell in zip(ALGORITHMS, cells, strict=True) if cell})
        for name, module, *cells in rows
    }


TABLE = read_table()


def start(rig, test_data, algorithm, name, variables=None):
    source = ["--config", test_data / f"zoo/{algorithm}.yml", "--out", algorithm, "--overwrite"]
    return rig.start("train", algorithm, STAND_INS.get(name, name), *source, *SHORT, variables=variables)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_the_settings_of_every_entry_are_accepted_or_refused_as_the_docs_say(build, tmp_path, test_data, algorithm):
    """Without a Python, the built-in environments train and the others get as far as looking for one."""
    rig, found = Rig(build, tmp_path), {}
    for name in yaml.safe_load((test_data / f"zoo/{algorithm}.yml").read_text()):
        process = start(rig, test_data, algorithm, name, {"LEVADA_PYTHON": "./absent"})
        said = process.communicate(timeout=120)[1]
        refusal = re.search(r"\.yml:\d+: (?:in \w+, )?(\w+) is ", said)
        assert refusal or process.returncode == 0 or "cannot start ./absent" in said, said
        found[name] = refusal[1] if refusal else "yes"
    assert found == {name: cells[algorithm] for name, (_, cells) in TABLE.items() if algorithm in cells}


@pytest.mark.parametrize(
    "name", [name for name, (module, cells) in TABLE.items() if module and "yes" in cells.values()]
)
def test_each_python_environment_trains_or_names_the_module_that_it_needs(build, tmp_path, test_data, name):
    rig, (module, cells) = Rig(build, tmp_path), TABLE[name]
    accepted = [algorithm for algorithm, cell in cells.items() if cell == "yes"]
    process = start(rig, test_data, accepted[list(TABLE).index(name) % len(accepted)], name)
    if module == "its own":
        assert "Gymnasium lacks it too" in rig.finish(process, 2)[1]
    elif importlib.util.find_spec(module):
        assert rig.finish(process)[0]["updates"] > 0
    else:
        assert re.search(f"needs the Python module {module}: run .* pip install", rig.finish(process, 2)[1])

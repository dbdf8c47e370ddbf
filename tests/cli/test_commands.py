"""Help, usage and the two listings."""

import re
import shutil
from pathlib import Path

import pytest
from program import FAULTY, Program


@pytest.mark.parametrize("command", [[], ["train"], ["infer"], ["eval"], ["export"], ["devices"], ["actors"]])
def test_every_command_has_help_with_examples_and_a_version(levada: Program, command: list[str]) -> None:
    assert f"Examples:\n  {' '.join(['levada', *command])}" in levada.run(*command, "--help").stdout
    assert re.fullmatch(r"levada \d+\.\d+\.\d+\n", levada.run(*command, "--version").stdout)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "Usage"),
        (["trian"], "unknown command 'trian'"),
        (["train", "dqn"], "expected ALGO ENV"),
        (["train", "dqn", "CartPole-v1", "more"], "unexpected argument 'more'"),
        (["train", "dqn", "CartPole-v1", "--set", "gamma"], "expected --set KEY=VALUE"),
        (["train", "dqn", "CartPole-v1", "--place", "=cpu"], "expected --place ACTOR=DEVICE"),
        (["train", "dqn", "CartPole-v1", "--colour"], "unrecognized option"),
        (["eval"], "expected DIR"),
        (["actors", "lern"], "did you mean 'learn'?"),
        (["actors", "Pendulum-v0"], "did you mean 'Pendulum-v1'?"),
        (["actors", "--load", "absent.so"], "cannot load the module absent.so"),
    ],
)
def test_bad_usage_is_status_2(levada: Program, words: list[str], message: str) -> None:
    result = levada.run(*words, status=2)
    assert message in result.stderr
    assert result.stdout == ""


def test_devices_start_with_the_cpu(levada: Program) -> None:
    devices = levada.json("devices")["devices"]
    assert (devices[0]["id"], devices[0]["kind"]) == ("cpu", "cpu")
    assert all(device["name"] for device in devices)
    assert [line.split()[0] for line in levada.run("devices").stdout.splitlines()] == [d["id"] for d in devices]


def test_actors_lists_ports_settings_and_devices(levada: Program) -> None:
    catalogue = levada.json("actors")
    actors = {actor["name"]: actor for actor in catalogue["actors"]}
    assert actors.keys() >= {"env", "act", "store", "learn"}
    assert {"name": "actions", "direction": "input"} in actors["env"]["ports"]
    assert actors["env"]["devices"] == ["cpu"]
    listing = levada.run("actors").stdout
    assert all(entry["summary"] in listing for entry in catalogue["actors"] + catalogue["environments"])
    assert "output   transitions" in levada.run("actors", "env").stdout
    assert "delay_us=0" in levada.run("actors", "Synthetic-v0").stdout


def test_a_module_adds_its_entries_once(levada: Program) -> None:
    shutil.copy(levada.load[1], levada.folder / "mine.so")
    catalogue = levada.json("actors", "--load", "mine.so", "--load", "./mine.so")
    assert (catalogue["actors"][-1]["name"], catalogue["environments"][-1]["name"]) == ("drain", FAULTY)
    assert "is taken" in levada.run("actors", "--load", "mine.so", *levada.load, status=2).stderr


def test_a_modules_actor_takes_the_place_of_a_science_actor(levada: Program, build: Path) -> None:
    load = ["--load", str(build / "tests/module_graph_actors.so")]
    assert [actor["devices"] for actor in levada.json("actors", *load)["actors"] if actor["name"] == "iir"] == [["cpu"]]
    (levada.folder / "in.raw").write_bytes(bytes([1, 0, 2, 0]))
    levada.run("run", "iir", "in.raw", "out.raw", *load)
    assert (levada.folder / "out.raw").read_bytes() == bytes([3, 0, 0, 0])


def test_a_library_that_is_not_a_module_is_refused(levada: Program, build: Path) -> None:
    assert "levada_module_register" in levada.run("actors", "--load", str(build / "liblevada.so"), status=2).stderr


def test_results_that_cannot_be_written_are_a_failure(levada: Program) -> None:
    with Path("/dev/full").open("w") as full:
        assert "standard output" in levada.run("actors", status=1, stdout=full).stderr

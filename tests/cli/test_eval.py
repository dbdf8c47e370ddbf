"""`levada eval`, and run folders of every format version."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from program import FAULTY, SMALL, Program, sets

VERSION_1 = Path(__file__).parent / "run_v1"


@pytest.mark.parametrize(("algorithm", "env"), [("dqn", "CartPole-v1"), ("ddpg", "Pendulum-v1")])
def test_it_repeats_the_score_of_the_run_and_changes_nothing(levada: Program, algorithm: str, env: str) -> None:
    trained = levada.json("train", algorithm, env, *SMALL, "--seed", "1", "--out", "run")
    before = levada.contents()
    assert levada.json("eval", "run")["eval_return"] == trained["eval_return"]
    assert f"Score: {trained['eval_return']:.2f}" in levada.run("eval", "run/").stdout
    assert len({levada.json("eval", "run", "--seed", seed)["eval_return"] for seed in "2345"}) > 1
    assert levada.contents() == before


def test_it_plays_exactly_the_episodes_asked_for(levada: Program) -> None:
    levada.run("train", "dqn", FAULTY, *levada.load, *SMALL, *sets("eval_episodes=0", "n_envs=3"), "--out", "run")
    assert levada.json("eval", "run", *levada.load)["eval_episodes"] == 10
    report = levada.json("eval", "run", *levada.load, "--episodes", "7")
    returns = np.arange(1, 36).reshape(7, 5).sum(axis=1)
    assert (report["eval_return"], report["eval_return_std"]) == pytest.approx((returns.mean(), returns.std()))
    assert (report["env_steps"], report["plan"]["placement"]) == (35, {"env": "cpu", "greedy": "cpu"})
    assert "load the module" in levada.run("eval", "run", status=2).stderr


def test_a_version_1_folder_opens(levada: Program) -> None:
    assert levada.json("eval", str(VERSION_1))["eval_return"] == 500
    levada.run("train", "dqn", "CartPole-v1", "--config", str(VERSION_1 / "config.yml"), "--steps", "10")


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("config.yml", b"format_version: 1", b"format_version: 2", "use a newer release"),
        ("config.yml", b"algorithm: dqn", b"", "is not a run's config.yml"),
        ("config.yml", b"net_arch: [", b"net_arch: [1", "does not fit the run's settings"),
        ("policy.safetensors", b"{", b"", "cannot read run/policy.safetensors"),
    ],
)
def test_a_damaged_folder_is_refused(levada: Program, name: str, old: bytes, new: bytes, message: str) -> None:
    path = shutil.copytree(VERSION_1, levada.folder / "run") / name
    path.write_bytes(path.read_bytes().replace(old, new, 1))
    assert message in levada.run("eval", "run", status=2).stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["absent"], "cannot read absent/config.yml"),
        ([str(VERSION_1), "--episodes", "0"], "eval_episodes is '0'"),
        ([str(VERSION_1), *sets("gamma=0.5")], "no setting 'gamma'"),
    ],
)
def test_bad_input_is_refused(levada: Program, words: list[str], message: str) -> None:
    assert message in levada.run("eval", *words, status=2).stderr

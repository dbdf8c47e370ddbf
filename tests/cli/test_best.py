"""Evaluation while training, and the best policy that it keeps."""

import csv
import io

import pytest
from program import SMALL, Program, sets

PENDULUM = ["train", "ddpg", "Pendulum-v1", *SMALL, "--seed", "4", *sets("learning_rate=1e-2", "train_freq=7")]


def test_the_best_policy_is_the_one_that_a_shorter_run_ends_with(levada: Program) -> None:
    report = levada.json(*PENDULUM, "--steps", "2100", *sets("eval_freq=300", "n_eval_episodes=2"), "--out", "run")
    files = levada.contents("run")
    rows = [row for row in csv.DictReader(io.StringIO(files["progress.csv"].decode())) if row["eval/mean_reward"]]
    scores = {int(row["time/total_timesteps"]): float(row["eval/mean_reward"]) for row in rows}
    assert list(scores) == [301, 602, 903, 1204, 1505, 1806, 2100]  # The rounds that reach each multiple.
    assert {row["eval/mean_ep_length"] for row in rows} == {"200"}
    assert report["best_steps"] == max(scores, key=scores.get)
    assert report["best_return"] == pytest.approx(max(scores.values()))

    shorter = levada.json(*PENDULUM, "--steps", str(report["best_steps"]), "--out", "shorter")
    assert files["best/policy.safetensors"] == levada.contents("shorter")["policy.safetensors"]
    assert levada.json("eval", "run/best")["eval_return"] == shorter["eval_return"]
    # The episodes that chose it are not those that score it.
    assert levada.json("eval", "run/best", "--episodes", "2")["eval_return"] != report["best_return"]
    levada.run(*PENDULUM, "--steps", "2100", "--out", "plain")
    assert files["policy.safetensors"] == levada.contents("plain")["policy.safetensors"]


def test_a_folder_named_best_that_is_not_ours_is_spared(levada: Program) -> None:
    levada.run(*PENDULUM, "--out", "run")
    (levada.folder / "run/best").mkdir()
    (levada.folder / "run/best/config.yml").write_text("mine: 1")
    again = [*PENDULUM, "--out", "run", "--overwrite"]
    assert "not part of a Levada run" in levada.run(*again, *sets("eval_freq=100"), status=2).stderr
    levada.run(*again)
    assert levada.contents("run/best") == {"config.yml": b"mine: 1"}

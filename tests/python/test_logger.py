"""The logger, against SB3's and TensorBoard's own reader, and the progress bar."""

import contextlib
import gc
import math
import os
import subprocess
import sys
import threading
import warnings
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
import torch
from levada import _progress
from levada._logger import configure
from stable_baselines3.common import logger as sb3_logger
from stable_baselines3.common.utils import configure_logger
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator


def read(folder):
    events = EventAccumulator(str(folder), size_guidance={"scalars": 0}).Reload()
    return {tag: [(event.step, event.value) for event in events.Scalars(tag)] for tag in events.Tags()["scalars"]}


def exercise(logger):
    logger.record("time/fps", 1234)
    logger.record("rollout/ep_rew_mean", -1234.5678)
    logger.record("rollout/deep/key", np.float32(0.25))
    logger.record("plain", np.float64(1e-7))
    logger.record("zeal", True)
    logger.record("/leading", 2)
    logger.record("train/" + "long" * 12, 3.0)
    logger.record("train/note", "words " * 10, exclude="tensorboard")
    logger.record("train/hidden", 1.0, exclude=("stdout", "csv"))
    logger.record("train/unlogged", 2.0, exclude="log")
    for value in (1, None, 2.0, 6):
        logger.record_mean("train/mean", value)
    gathered = [dict(part) for part in (logger.name_to_value, logger.name_to_count, logger.name_to_excluded)]
    logger.dump(7)
    logger.record_mean("train/mean", 5)
    logger.dump(step=9)
    for level in (10, 20, 30, 40, 50):
        logger.set_level(level)
        for say in (logger.debug, logger.log, logger.info, logger.warn, logger.error):
            say("level", level, say.__name__)
    logger.record("disabled", 1)
    logger.dump(11)
    logger.close()
    return gathered


@pytest.mark.parametrize("verbose", [0, 1, 2])
def test_prints_and_writes_what_sb3_does(tmp_path, capsys, verbose):
    theirs = exercise(configure_logger(verbose, str(tmp_path / "sb3"), "DQN", True))
    printed = capsys.readouterr().out
    assert exercise(configure(verbose, tmp_path / "ours", "DQN", True, 0)) == theirs
    assert capsys.readouterr().out == printed.replace(str(tmp_path / "sb3"), str(tmp_path / "ours"))
    assert ("| rollout/ " in printed) == (verbose > 0)
    written = read(tmp_path / "ours/DQN_1")
    assert written == read(tmp_path / "sb3/DQN_1")
    assert written["train/mean"] == [(7, 3), (9, 5)]


@pytest.mark.parametrize("verbose", [0, 1])
def test_makes_no_folder_unless_asked(tmp_path, monkeypatch, verbose):
    monkeypatch.chdir(tmp_path)
    logger = configure(verbose, None, "DQN", True, 0)
    exercise(logger)
    assert logger.get_dir() is None
    assert not list(tmp_path.iterdir())


def test_numbers_folders_as_sb3_does(tmp_path):
    calls = [("a", False), ("a", True), ("a", True), ("a", False), ("a_2", True), ("[b]", True), ("[b]", True)]
    calls += [("a", True), ("c", True), ("c", False)]
    names = {}
    for side, make in (("sb3", configure_logger), ("ours", lambda *args: configure(*args, 0))):
        for taken in ("c_9", "c_10", "c_11x", "cc_12"):
            (tmp_path / side / taken).mkdir(parents=True)
        loggers = [make(0, str(tmp_path / side), name, reset) for name, reset in calls]
        names[side] = [Path(logger.get_dir()).name for logger in loggers]
        for logger in loggers:
            logger.close()
    assert names["ours"] == names["sb3"]
    assert names["ours"][-1] == "c_11"


def test_a_name_with_a_slash_is_numbered_too(tmp_path):
    folders = [configure(0, tmp_path, "study/trial", True, 0).dir for _ in range(2)]
    assert folders == [str(tmp_path / "study/trial_1"), str(tmp_path / "study/trial_2")]


@pytest.mark.parametrize(
    ("resumed_step", "later", "expected"),
    [(30, [40], [10, 20, 30, 40]), (20, [25], [10, 20, 25]), (0, [5], [10, 20, 30, 5])],
    ids=["the next instalment", "an earlier checkpoint", "a new model"],
)
def test_going_on_drops_only_what_is_superseded(tmp_path, resumed_step, later, expected):
    for reset, resumed, steps in ((True, 0, [10, 20, 30]), (False, resumed_step, later)):
        logger = configure(0, tmp_path, "SAC", reset, resumed)
        for step in steps:
            logger.record("x", step)
            logger.dump(step)
    assert read(tmp_path / "SAC_1") == {"x": [(step, step) for step in expected]}


def test_writes_every_kind_of_number(tmp_path):
    ones = [1, 1.0, True, Fraction(1), Decimal(1), np.True_, np.uint8(1), np.float16(1), np.longdouble(1)]
    ones += [np.array(1), np.ones(1), torch.tensor(1), torch.ones((), requires_grad=True)]
    logger = configure(0, tmp_path, "run", True, 0)
    for index, value in enumerate(ones):
        logger.record(f"é/{index}", value)
    logger.record("infinite", -math.inf)
    logger.dump(np.int64(2**40))
    expected = {f"é/{index}": [(2**40, 1)] for index in range(len(ones))}
    assert read(logger.dir) == expected | {"infinite": [(2**40, -math.inf)]}


@pytest.mark.parametrize(
    "value",
    [
        "3",
        np.str_("3"),
        1j,
        np.arange(3),
        torch.zeros(2, 2),
        sb3_logger.Video(torch.zeros(1, 1, 3, 2, 2), 30),
        sb3_logger.Image(np.zeros((2, 2)), "HW"),
        sb3_logger.Figure(None, close=True),
        sb3_logger.HParam({"gamma": 0.9}, {"reward": 0}),
    ],
    ids=lambda value: type(value).__name__,
)
def test_warns_once_of_what_events_cannot_hold(tmp_path, value):
    logger = configure(0, tmp_path, "run", True, 0)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for step in (1, 2):
            logger.record("rich", value, exclude="stdout")
            logger.record("excluded", value, exclude="tensorboard")
            logger.record("x", 1)
            logger.dump(step)
    (warning,) = caught
    assert "'rich'" in str(warning.message)
    assert "model.set_logger(stable_baselines3.common.logger.configure(" in str(warning.message)
    assert read(logger.dir) == {"x": [(1, 1), (2, 1)]}


def test_takes_sb3s_writers(tmp_path):
    logger = configure(0, None, "run", True, 0)
    logger.output_formats.append(sb3_logger.JSONOutputFormat(str(tmp_path / "log.json")))
    logger.record("kept", 1)
    logger.record("left", 2, exclude="json")
    logger.info("not a value")
    logger.dump()
    logger.close()
    assert (tmp_path / "log.json").read_text() == '{"kept": 1}\n'


def test_a_file_in_the_folders_place_is_named(tmp_path):
    (tmp_path / "taken").touch()
    with pytest.raises(OSError, match="taken"):
        configure(0, tmp_path / "taken", "run", True, 0)


def test_closing_or_dropping_frees_the_file(tmp_path):
    def open_files():
        return sum(str(tmp_path) in os.path.realpath(link) for link in Path("/proc/self/fd").iterdir())

    closed, dropped = (configure(0, tmp_path, "run", True, 0) for _ in range(2))
    assert open_files() == 2
    closed.close()
    closed.close()
    assert open_files() == 1
    with pytest.raises(ValueError, match="run_1 is closed"):
        closed.dump()
    del dropped
    gc.collect()
    assert open_files() == 0


def test_threads_write_whole_records_while_another_closes(tmp_path):
    logger = configure(0, tmp_path, "run", True, 0)
    (events,) = logger.output_formats
    written = dict.fromkeys("abcd", 0)
    under_way = threading.Barrier(len(written) + 1, timeout=60)

    def write(name):
        with contextlib.suppress(ValueError):  # Closed.
            while True:
                events.write({f"{name}/{index}": 1 for index in range(8)}, {}, written[name])
                written[name] += 1
                if written[name] == 50:
                    under_way.wait()

    threads = [threading.Thread(target=write, args=(name,)) for name in written]
    for thread in threads:
        thread.start()
    under_way.wait()
    logger.close()
    for thread in threads:
        thread.join()
    counts = {tag: len(points) for tag, points in read(logger.dir).items()}
    assert counts == {f"{name}/{index}": count for name, count in written.items() for index in range(8)}


FORK = """
import os, sys
from levada._logger import configure
logger = configure(0, sys.argv[1], "run", True, 0)
def write(step):
    logger.record("x", step)
    logger.dump(step)
write(1)
if os.fork() == 0:
    write(2)
    logger.close()
    sys.exit()
assert os.wait()[1] == 0
write(3)
assert not {"torch", "stable_baselines3", "tqdm"} & set(sys.modules)
"""


def test_survives_a_fork_and_an_exit_without_close(tmp_path):
    result = subprocess.run([sys.executable, "-c", FORK, tmp_path], check=False, timeout=60, capture_output=True)
    assert (result.returncode, result.stderr) == (0, b"")
    assert read(tmp_path / "run_1") == {"x": [(1, 1), (2, 2), (3, 3)]}


@pytest.mark.parametrize("with_tqdm", [True, False])
def test_progress_is_drawn_by_the_clock_and_at_the_end(monkeypatch, capsys, with_tqdm):
    if not with_tqdm:
        monkeypatch.setitem(sys.modules, "tqdm.auto", None)
    now = 0
    monkeypatch.setattr(_progress, "monotonic", lambda: now)
    bar = _progress.ProgressBar(100)
    bar.update(10)
    now = 1
    for _ in range(3):
        bar.update(10)
    bar.close()
    out, err = capsys.readouterr()
    assert [steps for steps in (10, 20, 30, 40) if f"{steps}/100" in err] == [20, 40]
    assert ("|" in err) == with_tqdm
    assert err.endswith("\n")
    assert not out
    now = 2
    bar.update(1)
    bar.close()
    assert capsys.readouterr() == ("", "")


def test_progress_takes_a_total_of_zero(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "tqdm.auto", None)
    _progress.ProgressBar(0).close()
    assert "100% 0/0" in capsys.readouterr().err

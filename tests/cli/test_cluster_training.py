"""Training whose environments step on other ranks. The oracle is the same run in a single process."""

import json
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest
from cluster_help import mpirun, namespaces, needs_mpi
from program import FAULTY, SMALL, Program, sets
from safetensors.numpy import load_file
from test_resume import checkpointed_steps, results

pytestmark = needs_mpi
slow = pytest.mark.slow
SEEDED = [*SMALL, "--seed", "3"]

# The first step of Met-v0 ends only when another copy, in another process, has begun one too. Fatal-v0 kills rank 1
# when it steps on rank 0, which is in an evaluation.
ANNEX = """
import json, os, pathlib, signal, time
import gymnasium, lab

class Meeting(lab.Meeting):
    def step(self, action):
        pathlib.Path(f"variables-{os.getpid()}").write_text(json.dumps(list(os.environ)))
        return super().step(action)

class Slow(lab.Spaces):
    def step(self, action):
        time.sleep(0.004)
        return super().step(action)

class Fatal(lab.Spaces):
    def step(self, action):
        victim, rank = pathlib.Path("victim"), pathlib.Path("/proc/self")
        while b"OMPI_COMM_WORLD_RANK=" not in (rank / "environ").read_bytes():
            rank = pathlib.Path("/proc", (rank / "stat").read_text().rpartition(")")[2].split()[1])
        if b"OMPI_COMM_WORLD_RANK=1" in (rank / "environ").read_bytes():
            victim.write_text(rank.name)
        elif victim.exists():
            os.kill(int(victim.read_text()), signal.SIGKILL)
            victim.unlink()
        return super().step(action)

gymnasium.register("Fatal-v0", Fatal, disable_env_checker=True)
gymnasium.register("Met-v0", Meeting, disable_env_checker=True)
gymnasium.register("Slow-v0", Slow, disable_env_checker=True)
"""


@pytest.fixture(autouse=True)
def python_environments(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    (tmp_path / "annex.py").write_text(ANNEX)
    monkeypatch.setenv("PYTHONPATH", f"{tmp_path}:{Path(__file__).parent.parent / 'workloads/rl/gym'}")


def start(levada: Program, ranks: int, *words: str) -> "subprocess.Popen[str]":
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(mpirun(ranks, levada.path, *words), cwd=levada.folder, text=True, **pipes)


def finish(process: "subprocess.Popen[str]") -> tuple[str, str]:
    try:
        return process.communicate(timeout=120)
    finally:
        process.terminate()


def spread(levada: Program, ranks: int, *words: str, status: int = 0):
    process = start(levada, ranks, *words, "--json")
    out, err = finish(process)
    assert process.returncode == status, err
    return json.loads(out)


def state(levada: Program, folder: str) -> dict[str, bytes]:
    """The checkpoint, without the log's clock and the rows that quote it."""
    (path,) = (levada.folder / folder / "checkpoint").glob("*.safetensors")
    timed = ("log.csv", "log.counts")
    return {name: tensor.tobytes() for name, tensor in load_file(path).items() if not name.endswith(timed)}


def process_of_rank(launcher: "subprocess.Popen[str]", rank: int) -> int:
    for listing in Path(f"/proc/{launcher.pid}/task").glob("*/children"):
        for child in listing.read_text().split():
            if f"OMPI_COMM_WORLD_RANK={rank}".encode() in Path(f"/proc/{child}/environ").read_bytes().split(b"\0"):
                return int(child)
    raise AssertionError(f"the launcher has no rank {rank}")


def case(job, settings, ranks, schedule, expected, *marks):
    return pytest.param(job, settings, ranks, schedule, expected, marks=marks, id=f"{job} {schedule}")


@pytest.mark.parametrize(
    ("job", "settings", "ranks", "schedule", "expected"),
    [
        case("dqn CartPole-v1", "n_envs=5 prioritized_replay=true n_steps=3 lag=1", 3, "scatter-gather", [1, 2]),
        case("sac Pendulum-v1", "n_envs=4 normalize=true frame_stack=2 eval_freq=200", 3, "core-assignment", [0, 1, 2]),
        case("td3 Plain-v0", "train_freq=[2,episode] gradient_steps=3 noise_type=normal", 2, "fused", [1]),
        case("dqn Catch-v0", "n_envs=2 policy=CnnPolicy frame_stack=2 buffer_size=500", 3, "pipeline", [1], slow),
        case("dqn lab:Spaces-v0", "n_envs=3 env.sees=[speed,gear] env_wrapper=lab.Scale", 3, "fused", [1, 2]),
        case("ddpg lab:Spaces-v0", "n_envs=3 env.does=arm lag=2", 2, "core-assignment", [0, 1], slow),
    ],
)
def test_the_bytes_are_those_of_one_process(levada, job, settings, ranks, schedule, expected) -> None:
    words = ["train", *job.split(), *levada.load, *SEEDED, *sets(*settings.split(), "eval_episodes=0")]
    alone = levada.json(*words, "--out", "alone")
    report = spread(levada, ranks, *words, "--out", "spread", "--schedule", schedule)
    assert report["plan"]["schedule"] == schedule
    at_home = {key: [0] for key in alone["plan"]["placement"]}
    allowed = [expected, [2]] if schedule == "pipeline" else [expected]  # It takes the rank that answered sooner.
    assert report["plan"]["ranks"] in [at_home | {"env": each} for each in allowed]
    assert report["updates"] == alone["updates"] > 0
    assert results(levada, "spread") == results(levada, "alone")
    assert state(levada, "spread") == state(levada, "alone")


@slow
def test_a_slow_link_between_hosts_changes_no_byte(levada: Program) -> None:
    words = ["train", "td3", "Pendulum-v1", *SEEDED, *sets("n_envs=4", "eval_episodes=0")]
    levada.run(*words, "--out", "alone")
    with namespaces(levada.folder, 3, "100mbit") as launch:
        command = launch(levada.path, *words, "--out", "spread", "--schedule", "scatter-gather", "--json")
        done = subprocess.run(command, cwd=levada.folder, capture_output=True, text=True, timeout=120, check=False)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["plan"]["ranks"]["env"] == [1, 2]
    assert results(levada, "spread") == results(levada, "alone")


@pytest.mark.parametrize("env", ["CartPole-v1", pytest.param("lab:Spaces-v0", marks=slow)])
def test_a_run_is_resumed_with_or_without_the_cluster(levada: Program, env: str) -> None:
    words = ["train", "dqn", env, *SEEDED, *sets("n_envs=3", "eval_episodes=0")]
    for folder in ("alone", "mixed"):
        levada.run(*words, "--out", folder)
    levada.run("train", "--resume", "alone", "--steps", "600")
    report = spread(levada, 3, "train", "--resume", "mixed", "--steps", "600", "--schedule", "scatter-gather")
    assert report["plan"]["ranks"]["env"] == [1, 2]
    for folder in ("alone", "mixed"):
        levada.run("train", "--resume", folder, "--steps", "800")
    assert results(levada, "mixed") == results(levada, "alone")
    assert state(levada, "mixed") == state(levada, "alone")


@slow
def test_ranks_step_at_once_in_workers_that_know_nothing_of_the_launcher(levada: Program) -> None:
    words = ["train", "dqn", "annex:Met-v0", *SEEDED, *sets("n_envs=2", "eval_episodes=0", "env_timeout=10")]
    spread(levada, 3, *words, "--threads", "1", "--schedule", "scatter-gather")
    seen = [json.loads(path.read_text()) for path in levada.folder.glob("variables-*")]
    assert len(seen) == 2
    assert [name for names in seen for name in names if name.startswith(("OMPI_COMM_", "OMPI_MCA_", "PMIX_"))] == []


@pytest.mark.parametrize(
    ("env", "settings", "rank"),
    [
        (FAULTY, "env.fault=observation env.copy=3 env.at=35", 2),  # The copies before it end their episodes then.
        pytest.param("lab:Faulty-v0", "env.fault=raise env.at=30", 1, marks=slow),
    ],
)
def test_a_failure_is_told_in_the_same_words_with_its_rank(levada, env, settings, rank) -> None:
    words = ["train", "dqn", env, *levada.load, *SEEDED, *sets("n_envs=4", *settings.split()), "--out", "run"]
    alone = levada.json(*words, status=1)
    (levada.folder / "run").rename(levada.folder / "alone")
    report = spread(levada, 3, *words, "--schedule", "scatter-gather", status=1)
    assert report["error"] == f"rank {rank}: {alone['error']}"
    assert (report["env_steps"], report["episodes"]) == (alone["env_steps"], alone["episodes"])
    assert results(levada, "run") == results(levada, "alone")


@pytest.mark.parametrize(
    ("rank", "sent", "told"),
    [
        (0, signal.SIGINT, "interrupted after"),
        pytest.param(1, signal.SIGTERM, "interrupted after", marks=slow),
        pytest.param(1, signal.SIGKILL, "no word from rank 1", marks=slow),
    ],
)
def test_a_run_that_is_stopped_or_loses_a_rank_goes_on_exactly(levada, rank, sent, told) -> None:
    settings = sets("n_envs=2", "checkpoint_freq=400", "schedule_timesteps=5000", "buffer_size=2000")
    words = ["train", "dqn", "CartPole-v1", *SEEDED, *settings]
    launcher = start(levada, 2, *words, "--steps", "1e9", "--out", "stopped", "--schedule", "pipeline")
    try:
        while checkpointed_steps(levada.folder / "stopped") <= 0 and launcher.poll() is None:
            time.sleep(0.01)
        os.kill(process_of_rank(launcher, rank), sent)
    finally:
        _, err = finish(launcher)
    reached = checkpointed_steps(levada.folder / "stopped")
    assert launcher.returncode != 0
    assert told in err
    assert f"goes on from step {reached}" in err
    assert sent == signal.SIGKILL or f"interrupted after {reached} of" in err
    total = ["--steps", str(reached + 300)]
    levada.run("train", "--resume", "stopped", *total)
    levada.run(*words, *total, "--out", "whole")
    assert levada.contents("stopped")["policy.safetensors"] == levada.contents("whole")["policy.safetensors"]


@slow
def test_a_rank_that_is_lost_just_before_a_checkpoint_is_named(levada: Program) -> None:
    settings = sets("n_envs=1", "eval_freq=40", "checkpoint_freq=20", "n_eval_episodes=1")
    words = ["train", "dqn", "annex:Fatal-v0", *SEEDED, *settings, "--out", "run", "--schedule", "pipeline"]
    _, err = finish(start(levada, 2, *words))
    assert "no word from rank 1" in err
    assert "goes on from step 20" in err


@pytest.mark.parametrize(
    ("env", "settings", "expected"),
    [("CartPole-v1", "n_envs=2", [0]), pytest.param("Synthetic-v0", "n_envs=2 env.delay_us=20000", [0, 1], marks=slow)],
)
def test_only_a_slow_environment_moves_unasked(levada, env, settings, expected) -> None:
    words = ["train", "dqn", env, *SEEDED, *sets(*settings.split()), "--steps", "100000", "--threads", "1"]
    assert spread(levada, 2, "plan", *words)["plan"]["ranks"]["env"] == expected


@slow
def test_an_environment_in_python_moves_once_a_run_has_shown_it_to_be_slow(levada, monkeypatch) -> None:
    monkeypatch.setenv("XDG_CACHE_HOME", str(levada.folder / "cache"))
    words = ["train", "dqn", "annex:Slow-v0", *SEEDED, *sets("n_envs=4", "eval_episodes=0"), "--threads", "1"]
    first = spread(levada, 2, *words, "--steps", "200")["plan"]
    assert first["ranks"]["env"] == [0]
    assert "'env' has not been timed yet" in first["warnings"][0]
    later = spread(levada, 2, "plan", *words, "--steps", "100000")["plan"]
    assert (later["ranks"]["env"], later["schedule"]) == ([0, 1], "core-assignment")


def test_a_plan_counts_the_trips_and_is_followed_again(levada: Program) -> None:
    words = ["train", "dqn", "CartPole-v1", *SEEDED, *sets("n_envs=2")]
    following = [*words, "--device", "auto", "--plan", "plan.json"]
    home = levada.json("plan", *words)["plan"]
    plan = spread(levada, 3, "plan", *words, "--schedule", "fused", "--save", "plan.json")["plan"]
    assert plan["actor_seconds"]["env"] > home["actor_seconds"]["env"]
    followed = spread(levada, 3, *following)["plan"]
    assert (followed["ranks"]["env"], followed["schedule"]) == ([1, 2], "fused")
    assert followed["predicted_seconds"] == plan["predicted_seconds"]
    assert "start at least 3 ranks with mpirun" in levada.run(*following, status=2).stderr
    (levada.folder / "plan.json").write_text(json.dumps(plan | {"ranks": {"env": [1, "two"]}}))
    assert "expected a list of ranks as ranks.env" in levada.run(*following, status=2).stderr


def test_several_seeds_stay_on_rank_0_with_a_warning(levada: Program) -> None:
    plan = spread(levada, 2, "train", "dqn", "CartPole-v1", *SMALL, "--seeds", "0-1", "--schedule", "pipeline")["plan"]
    assert plan["ranks"]["env"] == [0]
    assert "rank 0 runs all 2 copies of this job alone" in plan["warnings"][0]

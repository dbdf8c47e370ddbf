"""A cluster that meets bad input or loses a rank says so, and leaves no output."""

import contextlib
import json
import os
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from cluster_help import mpirun, needs_mpi
from ranks import launch, write_job, write_nodes

pytestmark = needs_mpi
INFER = ["infer", "net.onnx", "net.npy", "--out", "out"]


def written(folder):
    return [path for path in folder.glob("out*/**/*") if path.is_file()] + list(folder.glob("out.*"))


def rank_ids(launcher):
    found = {}
    for task in Path(f"/proc/{launcher}/task").iterdir():
        for child in (task / "children").read_text().split():
            variables = dict(
                line.partition("=")[::2] for line in Path(f"/proc/{child}/environ").read_text().split("\0")
            )
            found[int(variables.get("OMPI_COMM_WORLD_RANK", -1))] = int(child)
    return found


def is_writing(launcher, folder):
    with contextlib.suppress(OSError):  # Threads and files come and go while the ranks start.
        files = Path(f"/proc/{rank_ids(launcher).get(0)}/fd").iterdir()
        return any(str(folder / "out") in str(file.readlink()) and file.stat().st_size > 200_000 for file in files)
    return False


@pytest.mark.slow
@pytest.mark.parametrize(
    ("schedule", "rank", "number", "message"),
    [
        ("pipeline", 1, signal.SIGKILL, "rank 1"),
        ("core-assignment", 2, signal.SIGKILL, "rank 2"),
        ("scatter-gather", 0, signal.SIGKILL, "rank 0"),
        ("fused", 2, signal.SIGTERM, "levada: rank 2 was interrupted"),
        ("core-assignment", 0, signal.SIGINT, "levada: the run was interrupted"),
        ("pipeline", 2, signal.SIGSTOP, "no word from rank 2"),
    ],
)
def test_losing_a_rank_ends_the_job(levada, schedule, rank, number, message):
    write_job(levada.folder, 3000)  # A minute's work.
    write_nodes(levada.folder, {})
    command = mpirun(3, levada.path, *INFER, "--schedule", schedule, "--pace", "nodes.yaml")
    with subprocess.Popen(command, cwd=levada.folder, stderr=subprocess.PIPE, text=True) as job:
        try:
            while job.poll() is None and not is_writing(job.pid, levada.folder):
                time.sleep(0.05)
            ranks = rank_ids(job.pid)
            os.kill(ranks[rank], number)
            messages = job.communicate(timeout=30)[1]
        finally:
            job.terminate()
    assert job.returncode != 0
    assert message in messages
    assert not written(levada.folder)


def test_an_actor_that_fails_names_its_rank(levada, build):
    values = np.zeros(2_000_000, "<f4")
    values[-1] = 2000
    values.tofile(levada.folder / "in.bin")
    job = ["run", "twice", "in.bin", "out.bin", "--load", build / "tests/module_spread.so"]
    messages = launch(levada.folder, mpirun(3, levada.path, *job, "--schedule", "scatter-gather"), status=1).stderr
    assert "levada: rank " in messages
    assert "2000 is too large" in messages
    assert not written(levada.folder)


@pytest.mark.slow
def test_a_rank_without_the_module_or_device_says_so(levada, build):
    np.zeros(1000, "<f4").tofile(levada.folder / "in.bin")
    job = [levada.path, "run", "twice", "in.bin", "out.bin", "--schedule", "scatter-gather"]
    first = [*job, "--load", build / "tests/module_spread.so", ":", "-n", "1"]
    assert "rank 1: unknown actor 'twice'" in launch(levada.folder, mpirun(1, *first, *job), status=2).stderr
    done = launch(levada.folder, mpirun(1, *first, *job, "--device", "cuda:99"), status=1)
    assert "levada: rank 1: " in done.stderr
    assert "cuda" in done.stderr.lower()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["infer", "absent.onnx", "absent.npy"], "absent.onnx"),
        (["infer", "--wrong"], "--wrong"),
    ],
)
def test_a_mistake_is_reported_once(levada, words, message):
    done = subprocess.run(mpirun(3, levada.path, *words), capture_output=True, text=True, timeout=60, check=False)
    assert done.returncode != 0
    assert done.stderr.count(message) == 1


def test_bad_options_are_refused_without_a_cluster(levada):
    write_job(levada.folder, 1)
    assert "scatter-gather" in levada.run(*INFER, "--schedule", "scatter", status=2).stderr
    assert "latency" in levada.run(*INFER, "--set", "goal=speed", status=2).stderr
    (levada.folder / "one.yaml").write_text("levada_platform: 1\ndevices: [{id: cpu, cores: 2}]\n")
    assert "'nodes'" in levada.run(*INFER, "--pace", "one.yaml", status=2).stderr
    assert "64" in levada.run("plan", "--nodes", "65", *INFER, status=2).stderr
    assert "Open MPI" in levada.run("devices", status=1, env=os.environ | {"PMI_SIZE": "2"}).stderr


def test_a_misspelt_actor_is_refused_before_planning(levada):
    write_job(levada.folder, 1)
    write_nodes(levada.folder, {"count": 2})
    for words in (["plan", "--platform", "nodes.yaml", *INFER], [*INFER, "--pace", "nodes.yaml"]):
        assert "did you mean 'conv12'" in levada.run(*words, "--place", "conv12x=cpu", status=2).stderr


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"chains": [{"legs": 3}]}, "cluster.chains[0]: expected a list as 'legs'"),
        ({"chains": [{"leg": []}]}, "did you mean 'legs'"),
        ({"devices": "cuda"}, "cluster.devices: expected a list of 1"),
        ({"devices": ["cpu", "cpu"]}, "cluster.devices: expected a list of 1"),
    ],
)
def test_a_mistake_in_a_plan_is_not_passed_over(levada, change, message):
    write_job(levada.folder, 1)
    write_nodes(levada.folder, {})
    paced = [*INFER, "--pace", "nodes.yaml"]
    plan = levada.json(*paced)["plan"]
    plan["cluster"] |= change
    (levada.folder / "plan.json").write_text(json.dumps(plan))
    assert message in levada.run(*paced, "--plan", "plan.json", status=2).stderr


@pytest.mark.slow
def test_the_ranks_can_be_kept_apart(levada):
    done = launch(levada.folder, mpirun(2, "-x", "LEVADA_CLUSTER=off", levada.path, "--version"))
    assert done.stdout.count("levada") == 2

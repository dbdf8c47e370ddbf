"""Every workload's CUDA kernels under NVIDIA's compute-sanitizer: no bad access, shared-memory race or bad barrier."""

import json
import shutil
import subprocess

import numpy as np
import pytest
from small_jobs import CPU, INFER, LEVEL_SET, MANDELBROT, MORE_JOBS, write_inputs

# Two rounds of two updates, since racecheck is thousands of times slower than the card.
FEW = "--config none --seed 1 --steps 42 --set learning_starts=40 --set train_freq=1 --set gradient_steps=2"
FEW += " --set buffer_size=100 --set eval_episodes=0 --set batch_size=21 --out run"
NOISE = "run level-set ../in/noise.npy o.npy --set points=70,70;9,120 --set ranges=0,0.8"
SCIENCE = ["label", "iir", "lokdr", "mean-shift", "fdtd", "spectral-cluster", "periodic-green"]
CONVERSIONS = {"fasta": "2bit", "2bit": "fa", "ebcdic": "txt", "fixed": "npy", "edgelist": "npz"}
CONVERSIONS |= dict.fromkeys(["idx", "optdigits", "unipen", "fits"], "tif")
CONVERSIONS |= dict.fromkeys(["plt", "gotrack", "taxi"], "csv")

JOBS = {
    "dqn": f"train dqn CartPole-v1 {FEW} --set net_arch=[45,19,8] --set prioritized_replay=true",
    "dqn-256": f"train dqn CartPole-v1 {FEW} --set net_arch=[256,256]",
    "td3": f"train td3 Pendulum-v1 {FEW} --set net_arch=[400,300]",
    "sac": f"train sac Pendulum-v1 {FEW} --set net_arch=[256,256]",
    "sac-sde": f"train sac Pendulum-v1 {FEW} --set net_arch=[64,64] --set use_sde=true",
    "ddpg-wide": f"train ddpg Pendulum-v1 {FEW} --set net_arch=[2101,37]",
    "ddpg-bf16": f"train ddpg Pendulum-v1 {FEW} --set net_arch=[2101,37] --set precision=bf16",
    "sac-tf32": f"train sac Pendulum-v1 {FEW} --set net_arch=[201,130] --set precision=tf32 --set batch_size=230",
    "infer": INFER,
    "graph": "run ../in/louder.yaml --set out=louder.npy",
    "cal": MANDELBROT,
    "level-set": NOISE,
    "level-set-rounds": f"{NOISE} --set rounds=70",
    "level-set-small": LEVEL_SET,
    **{name: MORE_JOBS[name].command.removesuffix(CPU) for name in SCIENCE},
    **{name: f"convert sample out.{suffix} --from {name}" for name, suffix in CONVERSIONS.items()},
}


@pytest.fixture(scope="session")
def sanitizer():
    return shutil.which("compute-sanitizer") or pytest.skip("compute-sanitizer is not installed")


def prepare(build, tmp_path, name):
    write_inputs(tmp_path / "in")
    np.save(tmp_path / "in/noise.npy", np.random.default_rng(0).random((150, 140), np.float32))
    folder = tmp_path / "work"
    folder.mkdir()
    if name in CONVERSIONS:
        request = json.dumps({"sample": name, "out": str(folder / "sample"), "size": 30_000, "seed": 0})
        subprocess.run([build / "tests/probe_convert"], input=request + "\n", text=True, check=True)
    return folder


@pytest.mark.parametrize("name", JOBS)
@pytest.mark.parametrize("tool", ["memcheck", "racecheck", "synccheck"])
@pytest.mark.parametrize("accelerator", ["cuda"], indirect=True)
def test_job_is_clean(build, tmp_path, accelerator, sanitizer, tool, name):
    # The driver tells a kernel's parameter count only by refusing the index after the last.
    flags = ["--tool", tool, "--error-exitcode", "99", "--report-api-errors", "no", "--print-limit", "3"]
    if tool == "racecheck":  # Its threads race by design: they join trees without locks.
        flags += ["--kernel-name-exclude", "kns=link_tiles"]
    if tool == "synccheck":  # It does not find all the mailboxes of cluster.cl by itself.
        flags += ["--num-cuda-barriers", "64"]
    # The tools of CUDA 13.0 fail on a graph with a conditional node, however plain its kernels.
    job = [*JOBS[name].split(), "--device", accelerator["id"], "--feature", "device-launch=off"]
    result = subprocess.run(
        [sanitizer, *flags, build / "levada", *job],
        cwd=prepare(build, tmp_path, name),
        capture_output=True,
        text=True,
        check=False,
        timeout=300,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    assert "SUMMARY: 0 " in result.stdout

"""DQN's throughput on the CPU, beside RLlib with an equal network, batch and replay ratio."""

import contextlib
import json
import math
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import safetensors.numpy
from harness import Report, WrongResultError, in_turns, print_row, print_table, require
from jobs import JOBS, Job

PYTHON = Path(sys.prefix, "rllib", "bin", "python")
# Levada's and SB3's, where a job names none. RLlib's own differ.
DEFAULTS = {
    "buffer_size": 1_000_000,
    "learning_starts": 100,
    "gradient_steps": 1,
    "exploration_fraction": 0.1,
    "exploration_final_eps": 0.05,
    "max_grad_norm": 10,
}
KEEP_LOCAL = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_AUTO_CONNECT": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Whatever its name says, this holds Ray to loopback on Linux too.
}

Ask = Callable[[Report], Report]


@contextlib.contextmanager
def start_peer() -> Iterator[Ask]:
    """Yields a function that puts a request to rllib_peer.py, which stops Ray when its input ends."""
    with tempfile.TemporaryDirectory() as folder, Path(folder, "log").open("w") as log:
        command = [str(PYTHON), str(Path(__file__).with_name("rllib_peer.py")), folder]
        env = os.environ | KEEP_LOCAL | {"HOME": folder}  # Ray writes to ~/.ray and ~/ray_results.
        pipe = subprocess.PIPE
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=log, env=env, text=True) as peer:

            def ask(request: Report) -> Report:
                assert peer.stdin
                assert peer.stdout
                print(json.dumps(request), file=peer.stdin, flush=True)
                if not (line := peer.stdout.readline()):
                    raise WrongResultError(f"RLlib stopped:\n{Path(log.name).read_text()[-3000:]}")
                answer: Report = json.loads(line)
                return answer

            yield ask


def network_shapes(policy: bytes) -> list[list[int]]:
    tensors = safetensors.numpy.load(policy)
    return sorted(list(tensor.shape) for name, tensor in tensors.items() if name.startswith("q_net."))


def compare(job: Job, ask: Ask, repeats: int, quick: bool) -> None:
    settings, steps = DEFAULTS | job.settings, job.short_steps if quick else job.steps
    batch_size, train_freq, gradient_steps = (settings[key] for key in ("batch_size", "train_freq", "gradient_steps"))
    version = ask({"env": job.env, "steps": steps, "settings": settings})["version"]
    reports: list[Report] = []

    def ours(seed: int) -> float:
        reports.append(report := job.run(steps, seed))
        rounds = report["env_steps"] // train_freq - settings["learning_starts"] // train_freq
        require(report["updates"] == rounds * gradient_steps, f"{job.title}: Levada made {report['updates']} updates")
        return float(report["updates"] * batch_size / report["train_seconds"])

    def theirs(threads: int, _turn: int) -> float:
        done = ask({"threads": threads})
        require(
            done["updates"] > 0
            and done["updates"] * train_freq == done["env_steps"] * gradient_steps
            and done["samples"] == done["updates"] * batch_size
            and sorted(done["shapes"]) == network_shapes(reports[-1]["policy"])
            and done["buffer"] == "EpisodeReplayBuffer"
            and math.isfinite(done["loss"]),
            f"{job.title}: RLlib did other work than Levada, {done}",
        )
        return float(done["samples"] / done["seconds"])

    counts = sorted({1, len(os.sched_getaffinity(0))})
    levada, *rates = in_turns(repeats, ours, *[partial(theirs, count) for count in counts])
    if not quick:
        job.require_learning(reports)
    peer, threads = max(zip(rates, counts, strict=True))
    print_row(job.title, f"{levada:,.0f}", f"{peer:,.0f} ({threads})", version, f"{levada / peer:,.0f}")


def main(repeats: int, quick: bool) -> None:
    if not PYTHON.exists():
        print(f"\nSkipped RLlib: there is no {PYTHON}, which `make bench` installs.")
        return
    title = "DQN beside RLlib, in training samples a second, environment steps included"
    print_table(title, "Job", "Levada", "RLlib (threads)", "RLlib's version", "Times faster")
    with start_peer() as ask:
        for job in JOBS:
            if job.algorithm == "dqn":
                compare(job, ask, repeats, quick)

"""Ten seeds as one job, beside the same seeds as programs of their own, one for each core."""

import os
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from harness import Settings, cuda_name, in_turns, print_row, print_table, require, run_json, train_command

SEEDS = 10
SMALL = {"net_arch": "[64,64]", "batch_size": 100}
JOBS: list[tuple[str, str, Settings]] = [("SAC 64-64, batch 100", "cpu", SMALL), ("SAC 256-256, batch 256", "cuda", {})]


class Job:
    def __init__(self, device: str, settings: Settings, steps: int) -> None:
        self.settings = {**settings, "eval_episodes": 0}
        self.flags = ["--config", "none", "--device", device, "--steps", steps]
        self.policies: dict[int, bytes] = {}

    def train(self, out: Path, *flags: object) -> None:
        run_json(train_command("sac", "Pendulum-v1", self.settings, [*self.flags, *flags], str(out)))

    def seconds(self, way: str, _turn: int) -> float:
        with tempfile.TemporaryDirectory() as name, ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            folder, start = Path(name), time.perf_counter()
            if way == "together":
                self.train(folder, "--seeds", f"0-{SEEDS - 1}")
            else:
                list(pool.map(lambda s: self.train(folder / f"seed-{s}", "--seed", s, "--threads", 1), range(SEEDS)))
            seconds = time.perf_counter() - start
            for seed in range(SEEDS):
                policy = (folder / f"seed-{seed}/policy.safetensors").read_bytes()
                require(self.policies.setdefault(seed, policy) == policy, f"seed {seed} gave other weights")
            return seconds


def main(repeats: int, quick: bool) -> None:
    steps = 2000 if quick else 10_000
    print_table(f"{SEEDS} seeds of {steps:,} steps on Pendulum, in seconds", "Job", "Device", "One job", "Ten", "Ratio")
    for name, device, settings in JOBS:
        if device == "cuda" and not cuda_name():
            print_row(name, "skipped: no CUDA device", "", "", "")
            continue
        job = Job(device, settings, steps)
        together, apart = in_turns(repeats, partial(job.seconds, "together"), partial(job.seconds, "apart"))
        print_row(name, device, f"{together:.2f}", f"{apart:.2f}", f"{apart / together:.2f}x")

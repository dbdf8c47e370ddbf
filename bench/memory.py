"""Peak resident memory on the CPU, beside the part of the replay buffer that a run fills."""

import subprocess
import tempfile
from pathlib import Path

from harness import Settings, print_row, print_table, train_command
from jobs import JOBS

TRANSITION_BYTES = {"CartPole-v1": 44, "Pendulum-v1": 36, "Synthetic-v0": 4 * (2 * 100 + 3)}


def measure(title: str, algorithm: str, env: str, steps: int, settings: Settings) -> None:
    with tempfile.TemporaryDirectory() as folder:
        peak = Path(folder, "peak")
        flags = ["--config", "none", "--device", "cpu", "--steps", steps, "--seed", 0]
        command = train_command(algorithm, env, settings, flags, f"{folder}/run")
        # A child of this process would start with this process's peak.
        subprocess.run(["time", "--format=%M", f"--output={peak}", *command], stdout=subprocess.DEVNULL, check=True)
        used, filled = int(peak.read_text()) / 1024, steps * TRANSITION_BYTES[env] / 2**20
    print_row(title, f"{used:.1f}", f"{filled:.1f}", f"{used - filled:.1f}")


def main(_repeats: int, quick: bool) -> None:
    print_table("Memory, in MiB", "Job", "Peak", "Buffer filled", "The rest")
    for job in JOBS:
        measure(job.title, job.algorithm, job.env, job.short_steps if quick else job.steps, job.settings)
    settings = {"env.observations": 100, "train_freq": 100}
    measure("DQN, 100 observations, a buffer of 774 MiB", "dqn", "Synthetic-v0", 300_000, settings)

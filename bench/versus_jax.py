"""Store and learn on a CUDA GPU, 200 updates a round, beside JAX."""

import csv
import os
from collections.abc import Callable
from functools import partial

from harness import cuda_name, in_turns, print_row, print_table, require, train

UPDATES, ROWS, ENVS = 200, 100_000, 10
SIZES = {"dqn": (4, 2), "ddpg": (17, 6), "sac": (17, 6)}  # Observations and actions.
# Algorithm, width, batch size, Levada's precisions and rounds. JAX has bf16 too where Levada does, and else TF32.
JOBS = [
    ("dqn", 256, 256, ["fp32", "tf32"], 200),
    ("ddpg", 256, 256, ["fp32", "tf32"], 100),
    ("sac", 256, 256, ["fp32", "tf32"], 100),
    ("dqn", 1024, 8192, ["tf32"], 10),
    ("dqn", 1024, 8192, ["bf16"], 10),
    ("ddpg", 1024, 8192, ["tf32"], 5),
    ("ddpg", 1024, 8192, ["bf16"], 5),
]


def run_levada(
    device: str, algorithm: str, width: int, batch_size: int, precision: str, rounds: int
) -> tuple[float, float]:
    """Seconds an update, and the last mean loss. Filling the buffer is timed alone and left out."""
    settings = {
        "net_arch": [width, width],
        "batch_size": batch_size,
        "precision": precision,
        "train_freq": 1,
        "gradient_steps": UPDATES,
        "n_envs": ENVS,
        "buffer_size": ROWS,
        "learning_starts": ROWS,
        "env.observations": SIZES[algorithm][0],
        "env.actions": SIZES[algorithm][1],
        "eval_episodes": 0,
    }
    flags = ["--config", "none", "--device", device, "--seed", 0, "--steps"]
    filling = train(algorithm, "Synthetic-v0", settings, *flags, ROWS)["train_seconds"]
    report = train(algorithm, "Synthetic-v0", settings, *flags, ROWS + ENVS * rounds)
    require(report["updates"] == rounds * UPDATES, f"{report['updates']} updates were made")
    last = list(csv.DictReader(report["progress"].splitlines()))[-1]
    seconds = (report["train_seconds"] - filling) / report["updates"]
    return seconds, float(last["train/loss" if algorithm == "dqn" else "train/critic_loss"])


def compare(algorithm: str, width: int, batch_size: int, precisions: list[str], rounds: int, repeats: int) -> None:
    import jax_peer  # Not before a GPU is known to be there.

    prepare = partial(jax_peer.prepare, algorithm, SIZES[algorithm], width, batch_size, ROWS, UPDATES)
    runs: list[Callable[[int], tuple[float, float]]] = [
        *(partial(run_levada, "cuda", algorithm, width, batch_size, precision) for precision in precisions),
        *(prepare(unroll, bf16="bf16" in precisions) for unroll in (1, 4)),
    ]
    losses: list[float] = []

    def seconds(index: int, _turn: int) -> float:
        time, loss = runs[index](rounds)
        losses.append(loss)
        return time

    *ours, plain, unrolled = in_turns(repeats, *[partial(seconds, index) for index in range(len(runs))])
    require(all(0.5 < loss / losses[0] < 2 for loss in losses), f"on like data, the losses differ: {losses}")
    for precision, levada in zip(precisions, ours, strict=True):
        title = f"{algorithm.upper()} {width}-{width}, batch {batch_size}, {precision}"
        times = [f"{time * 1e6:,.1f}" for time in (levada, plain, unrolled)]
        print_row(title, *times, f"{min(plain, unrolled) / levada:.2f}")


def main(repeats: int, quick: bool) -> None:
    card = cuda_name()
    if not card:
        print("\nSkipped the GPU jobs: this machine has no CUDA device.")
        return
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # Or JAX takes most of the card's memory.
    import jax

    require(jax.default_backend() == "gpu", "this JAX has no CUDA support: pip install 'jax[cuda13]'")
    title = f"Updates on the {card} beside JAX {jax.__version__}, in µs an update"
    print_table(title, "Job", "Levada", "JAX", "JAX, unrolled 4 times", "Times faster")
    for job in JOBS[:3] if quick else JOBS:
        compare(*job, repeats)

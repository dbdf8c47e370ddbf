"""Scores with rounded products on a CUDA GPU, beside float32's for the same settings and seeds."""

import statistics
import tempfile

from harness import Settings, cuda_name, print_row, print_table, require, run_json, train_command

SEEDS = 10
# Large enough for an accelerator's layer-by-layer path, where bf16 applies.
LARGE: Settings = {"net_arch": [512, 512], "batch_size": 512}
# Algorithm, environment, steps, settings beyond its preset, and precision.
JOBS: list[tuple[str, str, int, Settings, str]] = [
    ("sac", "Pendulum-v1", 10_000, LARGE, "bf16"),
    ("dqn", "Acrobot-v1", 30_000, LARGE, "bf16"),
    ("sac", "Pendulum-v1", 10_000, {"net_arch": [256, 256], "batch_size": 256}, "tf32"),
]


def scores(algorithm: str, env: str, steps: int, settings: Settings) -> list[float]:
    with tempfile.TemporaryDirectory() as folder:
        flags = ["--device", "cuda", "--seeds", f"0-{SEEDS - 1}", "--steps", steps]
        report = run_json(train_command(algorithm, env, settings, flags, f"{folder}/run"))
    return [seed["eval_return"] for seed in report["seeds"]]


def summary(values: list[float]) -> str:
    return f"{statistics.median(values):,.0f} ({min(values):,.0f} to {max(values):,.0f})"


def main(_repeats: int, quick: bool) -> None:
    card = cuda_name()
    if not card:
        print("\nSkipped the precisions: this machine has no CUDA device.")
        return
    from scipy.stats import mannwhitneyu

    title = f"Scores of {SEEDS} seeds on the {card}: the median and the range"
    print_table(title, "Job", "Precision", "Score", "Score in fp32", "p, that it is no lower")
    for algorithm, env, steps, settings, precision in JOBS[:1] if quick else JOBS:
        rounded, exact = (
            scores(algorithm, env, steps, {**settings, "precision": name}) for name in (precision, "fp32")
        )
        p = mannwhitneyu(rounded, exact, alternative="less").pvalue
        job = f"{algorithm.upper()}, {env}, batch {settings['batch_size']}, {steps:,} steps"
        print_row(job, precision, summary(rounded), summary(exact), f"{p:.2f}")
        require(p > 0.01, f"{precision} scores lower on {env}")

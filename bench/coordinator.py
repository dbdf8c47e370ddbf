"""A run whose environments turn slow halfway, beside the best fixed split of the cores for each half.

With a CUDA device the learner runs there and every core is used. Otherwise it runs on the CPU, on two cores.
"""

import csv
import io
import itertools
import statistics
from dataclasses import dataclass

from harness import cuda_name, print_row, print_table, require
from plans import CORES, Split

EPISODE = 50  # Rounds. A phase is whole episodes, so that progress.csv has a row where it ends.
FINALISTS = 2


@dataclass(frozen=True)
class Job:
    learner: str
    cores: int
    envs: int
    updates: int
    delays_us: tuple[int, int]

    def settings(self, **env: int) -> dict[str, object]:
        rounds = {"n_envs": self.envs, "lag": 1, "train_freq": 1, "gradient_steps": self.updates}
        agent = {"net_arch": [256, 256], "batch_size": 256, "exploration_initial_eps": 0.05}
        return rounds | agent | {f"env.{key}": value for key, value in (env | {"episode_steps": EPISODE}).items()}

    def fixed_splits(self) -> list[Split]:
        sizes = sorted({min(2**power, self.cores) for power in range(self.envs.bit_length())})
        choices = itertools.product([1, 2], sizes, sizes if self.learner == "cpu" else [1])
        return [Split(*choice, cores=self.cores, learner=self.learner) for choice in choices]

    def rate(self, split: Split, delay_us: int, rounds: int) -> float:
        """Rounds a second."""
        return rounds / float(split.train(self.settings(delay_us=delay_us), rounds * self.envs)["train_seconds"])


def rounds_for(rate: float, seconds: float) -> int:
    return max(round(rate * seconds / EPISODE), 1) * EPISODE


def run_coordinated(job: Job, rounds: list[int]) -> tuple[list[float], bytes]:
    """The rate in each phase, adapting included, and the policy. Every team starts at one core."""
    settings = job.settings(delay_us=job.delays_us[0], later_delay_us=job.delays_us[1], later_from=rounds[0] + 1)
    report = Split(2, fixed=False, cores=job.cores, learner=job.learner).train(settings, sum(rounds) * job.envs)
    rows = csv.DictReader(io.StringIO(report["progress"]))
    turn = next(float(r["time/time_elapsed"]) for r in rows if int(r["time/total_timesteps"]) == rounds[0] * job.envs)
    return [rounds[0] / turn, rounds[1] / (report["train_seconds"] - turn)], report["policy"]


def compare(job: Job, repeats: int, seconds: float) -> None:
    # A short run of every split picks the few that are then timed in turns with the coordinated run.
    screened = [
        {split: job.rate(split, delay, rounds) for split in job.fixed_splits()}
        for delay, rounds in zip(job.delays_us, (6 * EPISODE, EPISODE), strict=True)
    ]
    best_rates = [max(rates.values()) for rates in screened]
    rounds = [rounds_for(rate, seconds) for rate in best_rates]
    fixed: list[dict[Split, list[float]]] = [
        {split: [] for split in sorted(rates, key=rates.__getitem__)[-FINALISTS:]} for rates in screened
    ]
    coordinated = []
    for _ in range(repeats):
        coordinated.append(run_coordinated(job, rounds))
        for delay, rate, finalists in zip(job.delays_us, best_rates, fixed, strict=True):
            for split, found in finalists.items():
                found.append(job.rate(split, delay, rounds_for(rate, seconds / 3)))

    plain = Split(2, cores=job.cores, learner=job.learner).train(job.settings(), sum(rounds) * job.envs)
    require(all(policy == plain["policy"] for _, policy in coordinated), "moving cores changed the policy")
    for phase, finalists in enumerate(fixed):
        medians = {split: statistics.median(found) for split, found in finalists.items()}
        best = max(medians, key=medians.__getitem__)
        ours = statistics.median(rates[phase] for rates, _ in coordinated)
        cells = [f"{ours:,.0f}", f"{medians[best]:,.0f}", str(best), f"{ours / medians[best]:.0%}"]
        print_row(f"{job.delays_us[phase]} µs", *cells)


def main(repeats: int, quick: bool) -> None:
    if CORES < 2:
        print("\ncoordinator: skipped, as it needs two cores")
        return
    job = Job("cuda:0", CORES, 16, 8, (2, 500)) if cuda_name() else Job("cpu", 2, 8, 1, (10, 500))
    print_table(
        f"Rounds a second: {job.envs} environments that turn slow, {job.cores} cores, the learner on {job.learner}",
        "Step",
        "Coordinated",
        "Best fixed",
        "Its split (env and learn)",
        "Share",
    )
    compare(job, repeats, 1 if quick else 2)

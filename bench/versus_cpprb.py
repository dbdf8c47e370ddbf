"""Prioritised sampling and updating beside cpprb, on one core.

cpprb is timed inside its two calls alone. Levada's time also has the engine, and the making and checking of errors.
"""

import functools
import importlib.metadata
import time

import cpprb
import numpy as np
from harness import BUILD, in_turns, print_row, print_table, require, run_json

SLOTS, BATCH_SIZE, ALPHA = 1_000_000, 256, 0.6
ODD_SHARE = 4**ALPHA / (1 + 4**ALPHA)  # Transitions with an odd number have errors four times as large.


def check(name: str, odd_share: float) -> None:
    require(abs(odd_share - ODD_SHARE) < 0.01, f"{odd_share:.3f} of {name}'s draws are odd: expected {ODD_SHARE:.3f}")


def ours(observation: int, batches: int, _turn: int) -> float:
    report = run_json([BUILD / "bench" / "replay", "cpu", SLOTS, BATCH_SIZE, observation, 4 * batches])
    require(report["wrong"] == 0, f"{report['wrong']} samples have a wrong row or weight")
    check("Levada", report["odd_share"])
    return float(report["microseconds"])


def theirs(observation: int, batches: int, turn: int) -> float:
    random = np.random.default_rng(turn)
    fields = {"obs": {"shape": observation}, "act": {}, "rew": {}, "done": {}, "next_obs": {"shape": observation}}
    buffer = cpprb.PrioritizedReplayBuffer(SLOTS, fields, alpha=ALPHA, eps=1e-6)
    numbers = np.arange(SLOTS, dtype=np.float32)
    seen = np.repeat(numbers[:, None], observation, axis=1)
    errors = random.uniform(0.025, 0.25, SLOTS) * (1 + 3 * (numbers % 2))
    buffer.add(obs=seen, act=numbers, rew=numbers, done=0 * numbers, next_obs=seen, priorities=errors)
    seconds, odd_share = 0.0, 0.0
    for noise in random.uniform(0.025, 0.25, (batches, BATCH_SIZE)).astype(np.float32):
        start = time.perf_counter()
        batch = buffer.sample(BATCH_SIZE, beta=0.4)
        seconds += time.perf_counter() - start
        odd = batch["rew"][:, 0] % 2
        priorities = noise * (1 + 3 * odd)
        start = time.perf_counter()
        buffer.update_priorities(batch["indexes"], priorities)
        seconds += time.perf_counter() - start
        odd_share += float(odd.mean()) / batches
    check("cpprb", odd_share)
    return 1e6 * seconds / batches


def main(repeats: int, quick: bool) -> None:
    batches = 2000 if quick else 10000
    print_table(
        f"Sampling and updating a batch of {BATCH_SIZE} from {SLOTS:,} slots, on one core",
        "Floats in an observation",
        "Levada, µs",
        f"cpprb {importlib.metadata.version('cpprb')}, µs",
        "Ratio",
    )
    for observation in [4, 17]:
        levada, peer = in_turns(repeats, *(functools.partial(run, observation, batches) for run in (ours, theirs)))
        print_row(str(observation), f"{levada:.1f}", f"{peer:.1f}", f"{peer / levada:.1f}")

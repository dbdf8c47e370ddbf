"""The engine's own cost: in a training graph, and in a chain of dynamic actors beside oneTBB's flow graph."""

import statistics

from harness import BUILD, Report, print_row, print_table, run_json
from jobs import JOBS


def median(reports: list[Report], key: str) -> float:
    return statistics.median(float(report[key]) for report in reports)


def best_median(reports: list[Report], *keys: str) -> float:
    return min(median(reports, key) for key in keys)


def main(repeats: int, quick: bool) -> None:
    programs = ["overhead", "chain", "chain_tbb"]
    turns = [
        [JOBS[0].run(JOBS[0].short_steps, turn), *(run_json([BUILD / "bench" / name]) for name in programs)]
        for turn in range(repeats if quick else 2 * repeats + 1)
    ]
    training, overhead, chain, tbb = (list(reports) for reports in zip(*turns, strict=True))

    empty, update = median(overhead, "ns_per_iteration"), 1e9 / median(training, "per_second")
    print_table("The engine in a training graph, in ns an update", "Empty actors", JOBS[0].title, "Share")
    print_row(f"{empty:.0f}", f"{update:,.0f}", f"{empty / update:.2%}")

    peer = best_median(tbb, "ns_per_token", "inlined_ns_per_token")
    title = "A chain of 10 dynamic actors, one 4-byte token a firing, in ns a token"
    print_table(title, "Actors", "Levada", "oneTBB, serial nodes", "oneTBB, inlined nodes", "Times faster")
    for name, key in ("Fire while they can", "ns_per_token"), ("Return after each firing", "once_ns_per_token"):
        ours = best_median(chain, key, f"{key}_one_thread")
        theirs = [f"{median(tbb, key):.0f}" for key in ("ns_per_token", "inlined_ns_per_token")]
        print_row(name, f"{ours:.1f}", *theirs, f"{peer / ours:.1f}")

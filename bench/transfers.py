"""Tokens to an accelerator and back under each transfer scheme, overlapped beside serial."""

import statistics
import subprocess

from harness import BUILD, Report, WrongResultError, print_row, print_table, run_json

TIMES = ["serial", "one_worker", "two_workers"]


def measure(device: str, quick: bool) -> list[Report]:
    try:
        rows: list[Report] = run_json([BUILD / "bench" / "transfers", device, 10 if quick else 30])["rows"]
    except subprocess.CalledProcessError as error:  # It checks every token that comes back.
        raise WrongResultError(f"the transfers failed on {device}") from error
    return rows


def describe(row: Report) -> str:
    size = f"{row['bytes']} B" if row["bytes"] < 1024 else f"{row['bytes'] // 1024:,} KiB"
    work = f", {row['steps']:,} kernel steps" if row["steps"] else ""
    return f"Loop, {size} of weights{work}" if row["loop"] else f"Stream of {size}{work}"


def main(repeats: int, quick: bool) -> None:
    devices = [
        device for device in run_json([BUILD / "levada", "devices", "--json"])["devices"] if device["id"] != "cpu"
    ]
    if not devices:
        print("\nSkipped the transfers: this machine has no CUDA or OpenCL device.")
    for device in [device for device in devices if device["kind"] != "cpu"] or devices:
        turns = [measure(device["id"], quick) for _ in range(repeats)]
        title = f"Transfers with {device['id']}, {device['name']}, in µs a token. A loop has lag 0 when serial, else 1"
        print_table(title, "Job", "Scheme", "Serial", "One worker", "Two workers", "Times faster")
        for rows in zip(*turns, strict=True):
            times = [statistics.median(row[key] for row in rows) for key in TIMES]
            cells = [f"{time:,.2f}" for time in times]
            print_row(describe(rows[0]), rows[0]["scheme"], *cells, f"{times[0] / min(times[1:]):.2f}")

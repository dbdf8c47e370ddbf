"""CAL on a GPU: a network that gains from it, and five that `auto` must not make slower."""

import hashlib
import statistics
import subprocess
from functools import partial
from pathlib import Path

from cal_runs import EXAMPLES, NETWORKS, PRINT_PERIOD, Run, run_network
from conversions import memory_folder
from harness import BUILD, cuda_name, in_turns, print_row, print_table, require, run_json

PATTERNS = {
    "Carried": "State carried between firings",
    "Scheduled": "A schedule that depends on data",
    "Sieved": "Varying output counts, light work",
    "Looped": "A feedback loop with four tokens",
    "Light": "Too little work a byte",
}
FORCED_SECONDS = 6  # After these, a run that was forced onto the GPU is given up.


def places(runs: list[Run]) -> str:
    return ", ".join(sorted({device for run in runs for device in run.accelerators or ["cpu"]}))


def time_heavy(card: str, devices: dict[str, str], repeats: int, quick: bool) -> None:
    width, height, depth = (800, 600, 4000) if quick else (1600, 1200, 20000)
    contenders = {"One core (one run)": ["--device=cpu", "--threads=1"], "All cores": ["--device=cpu"]}
    contenders |= {name: [f"--device={device}"] for name, device in (devices | {"auto": "auto"}).items()}
    runs: dict[str, list[Run]] = {name: [] for name in contenders}
    pictures = set()
    with memory_folder() as folder:
        sizes = f"--set=WIDTH={width}", f"--set=HEIGHT={height}", f"--set=DEPTH={depth}"
        draw = partial(run_network, EXAMPLES / "mandelbrot/Mandelbrot.xdf", *sizes, "-w", folder / "set.pgm")
        for name in devices:  # These fill the caches, the CPU's too.
            draw(*contenders[name])
        for turn in range(repeats):
            for name in list(contenders)[bool(turn) :]:
                (folder / "set.pgm").unlink()
                runs[name].append(draw(*contenders[name]))
                pictures.add(hashlib.sha256((folder / "set.pgm").read_bytes()).digest())
    require(len(pictures) == 1, "the devices draw different pictures")
    require(all(run.accelerators for name in devices for run in runs[name]), "a run did not use its device")
    title = f"Mandelbrot, {width}x{height} to a depth of {depth:,}, with the {card}; transfers included"
    print_table(title, "Device", "Ran on", "Start to exit, s", "Times faster", "After start-up, s", "Times faster")
    [base] = next(iter(runs.values()))
    for name, own in runs.items():
        whole = statistics.median(run.seconds for run in own)
        running = statistics.median(run.running_seconds for run in own)
        gains = f"{base.seconds / whole:.1f}", f"{base.running_seconds / running:.1f}"
        print_row(name, places(own), f"{whole:.3f}", gains[0], f"{running:.3f}", gains[1])


def count_lasting(network: Path, wanted_seconds: float) -> int:
    """The samples that keep the CPU busy for about so long."""
    periods = 2
    while True:
        seconds = run_network(network, f"--set=COUNT={periods * PRINT_PERIOD}", "--device=cpu").running_seconds
        if seconds > wanted_seconds / 10:
            return max(4, round(periods * wanted_seconds / seconds)) * PRINT_PERIOD
        periods *= 4


def time_pattern(name: str, forced: str, repeats: int, wanted_seconds: float) -> None:
    network = NETWORKS / f"{name}.xdf"
    count = count_lasting(network, wanted_seconds)
    run = partial(run_network, network, f"--set=COUNT={count}")
    runs: dict[str, list[Run]] = {"cpu": [], "auto": []}

    def seconds(device: str, _turn: int) -> float:
        runs[device].append(run(f"--device={device}"))
        return runs[device][-1].seconds

    run_json([BUILD / "levada", "plan", "run", network, f"--set=COUNT={count}", "--device=cpu", "--json"])  # Compiles.
    cpu, auto = in_turns(repeats, partial(seconds, "cpu"), partial(seconds, "auto"))
    try:
        runs[forced] = [run(f"--device={forced}", timeout=FORCED_SECONDS)]
        on_gpu = f"{runs[forced][0].seconds:.2f}, on {places(runs[forced])}"
    except subprocess.TimeoutExpired:
        on_gpu = f"over {FORCED_SECONDS}"
    require(len({tuple(each.checksums) for own in runs.values() for each in own}) == 1, f"{name}: the results differ")
    print_row(
        PATTERNS[name], f"{count:,}", f"{cpu:.2f}", f"{auto:.2f}", f"{auto / cpu:.2f}", places(runs["auto"]), on_gpu
    )


def main(repeats: int, quick: bool) -> None:
    card = cuda_name()
    if not card:
        print("\nSkipped CAL on a GPU: this machine has no CUDA device.")
        return
    listed = run_json([BUILD / "levada", "devices", "--json"])["devices"]
    opencl = [device["id"] for device in listed if device["id"].startswith("opencl") and device["name"] == card]
    if not opencl:
        print("\nSkipped CAL through OpenCL, which does not reach this GPU.")
    time_heavy(card, {"CUDA": "cuda"} | ({"OpenCL": opencl[0]} if opencl else {}), repeats, quick)
    columns = "Pattern", "Samples", "cpu", "auto", "auto over cpu", "auto ran on", "cuda (one cold run)"
    print_table("Networks that a GPU does not suit, in seconds from start to exit", *columns)
    for name in PATTERNS:
        time_pattern(name, "cuda", repeats, 0.3 if quick else 1.5)

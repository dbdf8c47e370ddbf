"""Each conversion's time for a tiny file, and its peak memory for a huge one."""

import os
import subprocess
import tempfile
from pathlib import Path

from conversions import convert_command, input_bytes, memory_folder, timed
from harness import BUILD, in_turns, print_row, print_table

SOURCES = [
    "fasta",
    "2bit",
    "ebcdic",
    "fixed",
    "idx",
    "optdigits",
    "unipen",
    "fits",
    "plt",
    "gotrack",
    "taxi",
    "edgelist",
]


def write_sample(source: str, size_bytes: int, path: Path) -> None:
    subprocess.run([BUILD / "bench" / "sample", source, str(size_bytes), path], check=True)


def first_run_seconds(command: list[object], out: Path) -> float:
    """With nothing cached."""
    with tempfile.TemporaryDirectory() as cache:
        return timed(["env", f"XDG_CACHE_HOME={cache}", *command], out)(0)


def peak_mib(command: list[object], log: Path) -> float:
    subprocess.run(["time", "--format=%M", f"--output={log}", *map(str, command)], check=True)
    return int(log.read_text()) / 1024


def print_limits(source: str, repeats: int, large_bytes: int) -> None:
    with memory_folder() as folder:
        path, out = folder / "in", folder / "out"
        write_sample(source, 1000, path)
        small_bytes, command = path.stat().st_size, [*convert_command(path, out), "--from", source]
        (seconds,) = in_turns(repeats, lambda _turn: first_run_seconds(command, out))
        write_sample(source, large_bytes, path)
        peak = peak_mib([*convert_command(path, Path(os.devnull)), "--from", source], out)
        print_row(source, str(small_bytes), f"{1e3 * seconds:.1f}", f"{path.stat().st_size / 1e9:.1f}", f"{peak:.0f}")


def main(repeats: int, quick: bool) -> None:
    print_table("Tiny and huge files", "From", "Bytes", "ms, start to exit", "GB", "Peak MiB")
    for source in SOURCES:
        print_limits(source, 3 * repeats, 10 * input_bytes(quick))

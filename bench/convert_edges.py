"""Edge lists to CSR, against NumPy with SciPy. Levada is timed as a command, and the peer without its imports."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from conversions import convert_command, input_bytes, memory_folder, timed
from harness import in_turns, print_row, print_table, require
from numpy.typing import NDArray
from scipy import sparse

Columns = tuple[NDArray[np.int32], NDArray[np.int32], NDArray[np.float64]]


def write_list(path: Path, size_bytes: int, skewed: bool, weighted: bool) -> None:
    """Edges in no order, about eight to a vertex. If skewed, half of all ends are at a sixteenth of the vertices."""
    draw = np.random.default_rng(0)
    vertices = size_bytes // (280 if weighted else 120)
    with path.open("wb") as file:
        while file.tell() < size_bytes:
            ends = (draw.random((2, 50_000)) ** (4 if skewed else 1) * vertices).astype(np.int32)
            table = pl.DataFrame({"source": ends[0], "target": ends[1]})
            if weighted:
                table = table.with_columns(weight=draw.random(len(table)))
            file.write(table.write_csv(separator="\t", include_header=False).encode())


def by_loadtxt(path: Path, weighted: bool) -> Columns:
    fields = [("source", np.int32), ("target", np.int32), ("weight", np.float64)]
    table = np.loadtxt(path, dtype=fields[: 2 + weighted], delimiter="\t", comments=None)
    return table["source"], table["target"], table["weight"] if weighted else np.ones(len(table))


def by_fromstring(path: Path, weighted: bool) -> Columns:
    """np.fromfile has the same parser, and takes several times as long."""
    numbers = np.fromstring(path.read_bytes(), dtype=np.float64 if weighted else np.int32, sep=" ")
    table = numbers.reshape(-1, 2 + weighted)
    weights = table[:, 2].astype(np.float64) if weighted else np.ones(len(table))
    return table[:, 0].astype(np.int32), table[:, 1].astype(np.int32), weights


def peer(read: Callable[[], Columns], out: Path, _turn: int) -> float:
    out.unlink(missing_ok=True)
    start = time.perf_counter()
    sources, targets, weights = read()
    size = int(max(sources.max(), targets.max())) + 1
    sparse.save_npz(out, sparse.csr_array((weights, (sources, targets)), shape=(size, size)), compressed=False)
    return time.perf_counter() - start


def check(ours: Path, theirs: Path) -> None:
    found, expected = sparse.load_npz(ours), sparse.load_npz(theirs)
    same = all(np.array_equal(getattr(found, name), getattr(expected, name)) for name in ["indptr", "indices"])
    require(same and np.allclose(found.data, expected.data, rtol=1e-12, atol=0), "the matrices differ")


def main(repeats: int, quick: bool) -> None:
    size = input_bytes(quick)
    columns = ["Edges", "Levada, s", "loadtxt with SciPy, s", "fromstring with SciPy, s", "Times the faster"]
    print_table(f"Edge list to .npz, {size // 10**6} MB", *columns)
    for name, skewed, weighted in [("uniform", False, False), ("skewed", True, False), ("weighted", False, True)]:
        with memory_folder() as folder:
            source, ours, theirs = folder / "in.el", folder / "ours.npz", folder / "theirs.npz"
            write_list(source, size, skewed, weighted)
            peers = [partial(peer, partial(read, source, weighted), theirs) for read in [by_loadtxt, by_fromstring]]
            times = in_turns(repeats, timed(convert_command(source, ours), ours), *peers)
            check(ours, theirs)
            print_row(name, *(f"{seconds:.2f}" for seconds in times), f"{min(times[1:]) / times[0]:.1f}")

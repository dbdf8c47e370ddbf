"""EBCDIC beside iconv, fixed point beside NumPy, and both beside cp of the larger file."""

import filecmp
import sys
from pathlib import Path

import numpy as np
from conversions import convert_command, input_bytes, memory_folder, timed
from harness import in_turns, print_row, print_table, require

NUMPY = """
import sys, numpy
whole = numpy.fromfile(sys.argv[1], "<i2")
numpy.save(sys.argv[2], numpy.multiply(whole, numpy.float32(2**-15), dtype=numpy.float32))
"""


def write_ebcdic(path: Path, size: int) -> None:
    """Random text, with a line end in about 60 bytes and an accent in about 100."""
    alphabet = ("eeeeettttaaaoooiiinnnssshhrrdlcumwfgypbvk0123456789ETAS.,      \n" * 4)[:253] + "éüñ"
    path.write_bytes(np.random.default_rng(0).bytes(size).translate(alphabet.encode("cp037")))


def race(name: str, peer: str, repeats: int, source: Path, ours: Path, theirs: Path, command: list[object]) -> None:
    copy = source.with_name("copy")
    own_s, peer_s, cp_s = in_turns(
        repeats, timed(convert_command(source, ours), ours), timed(command, theirs), timed(["cp", ours, copy], copy)
    )
    print_row(name, f"{own_s:.3f}", peer, f"{peer_s:.3f}", f"{peer_s / own_s:.1f}", f"{own_s / cp_s:.2f}")


def main(repeats: int, quick: bool) -> None:
    size = input_bytes(quick)
    title = f"Records, {size / 1e6:.0f} MB in memory (seconds)"
    print_table(title, "Task", "Levada", "Peer", "Its time", "Times faster", "Times as long as cp")
    with memory_folder() as folder:
        source, ours, theirs = folder / "in.ebcdic", folder / "ours.txt", folder / "theirs.txt"
        write_ebcdic(source, size)
        iconv: list[object] = ["iconv", "-f", "IBM037", "-t", "UTF-8", "-o", theirs, source]
        race("EBCDIC to text", "iconv", repeats, source, ours, theirs, iconv)
        require(filecmp.cmp(ours, theirs, shallow=False), "the text differs from iconv's")
    with memory_folder() as folder:
        source, ours, theirs = folder / "in.raw", folder / "ours.npy", folder / "theirs.npy"
        source.write_bytes(np.random.default_rng(0).bytes(size))
        race("Fixed to float", "NumPy", repeats, source, ours, theirs, [sys.executable, "-c", NUMPY, source, theirs])
        same = np.array_equal(np.load(ours, mmap_mode="r"), np.load(theirs, mmap_mode="r"))
        require(same, "the floats differ from NumPy's")

"""Images to TIFF, against NumPy or astropy with tifffile. The peers run in this process, so they pay for no start."""

import re
import shutil
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from astropy.io import fits
from conversions import convert_command, input_bytes, memory_folder, timed
from harness import Settings, in_turns, print_row, print_table, require
from numpy.typing import NDArray

Array = NDArray[Any]
RNG = np.random.default_rng(0)
SIDE, SEGMENT_POINTS = 64, 40


def make_idx(path: Path, size: int) -> None:
    count = max(size // 784, 1)
    path.write_bytes(np.array([0x803, count, 28, 28], ">u4").tobytes() + RNG.bytes(count * 784))


def read_idx(path: Path) -> Array:
    return np.memmap(path, "u1", "r", 16).reshape(-1, 28, 28)


def random_frame(size: int) -> Array:
    side = int((size / 2) ** 0.5)
    return RNG.integers(0, 4096, (side, side), "i2")


def make_fits(**cards: float) -> Callable[[Path, int], None]:
    def make(path: Path, size: int) -> None:
        unit = fits.PrimaryHDU(random_frame(size))
        unit.header.update(cards)
        unit.writeto(path)

    return make


def make_tiles(path: Path, size: int) -> None:
    fits.CompImageHDU(random_frame(size), compression_type="RICE_1").writeto(path)


def read_fits(path: Path) -> Array:
    return np.asarray(fits.getdata(path))[::-1]


def read_stretched(path: Path) -> Array:
    values = np.ascontiguousarray(read_fits(path), "f4")
    values -= values.min()
    values *= 255 / values.max()
    values += 0.5
    return values.astype("u1")


def make_optdigits(path: Path, size: int) -> None:
    count = max(size // 1059, 1)
    rows = RNG.integers(ord("0"), ord("1") + 1, (count, 32, 33), "u1")
    rows[:, :, 32] = ord("\n")
    labels = np.frombuffer(b" 0\n", "u1") + RNG.integers(0, [1, 10, 1], (count, 3), "u1")
    np.hstack([rows.reshape(count, -1), labels]).tofile(path)


def read_optdigits(path: Path) -> Array:
    """It trusts the layout, and checks nothing. tifffile writes bytes faster than bits."""
    rows: Array = np.memmap(path, "u1", "r").reshape(-1, 1059)[:, :1056].reshape(-1, 32, 33)
    return rows[:, :, :32] & 1


def make_unipen(path: Path, size: int) -> None:
    stroke = ".PEN_DOWN\n" + " %3d  %3d\n" * SEGMENT_POINTS + ".PEN_UP\n.DT 100\n"
    walks = 250 + RNG.integers(-2, 3, (max(size // 455, 1), SEGMENT_POINTS, 2)).cumsum(1).cumsum(1) // 4
    with path.open("w") as file:
        for number, walk in enumerate(walks):
            file.write(f'.SEGMENT DIGIT {number} ? "{number % 10}"\n' + stroke % tuple(walk.ravel().tolist()))


def draw(points: Array) -> Array:
    """A page for each stroke of `points`, which is (strokes, points, 2)."""
    low = points.min(1, keepdims=True)
    sides = points.max(1, keepdims=True) - low
    dots = ((points - low - sides / 2) * ((SIDE - 1) / sides.max(2, keepdims=True)) + SIDE / 2).astype("i4")
    starts, moves = dots[:, :-1].reshape(-1, 2), np.diff(dots, axis=1).reshape(-1, 2)
    counts = np.abs(moves).max(1) + 1
    lines = np.repeat(np.arange(len(counts)), counts)
    steps = np.arange(len(lines)) - (counts.cumsum() - counts)[lines]
    lengths = np.maximum(counts - 1, 1)[lines]
    x, y = (
        start[lines] + np.sign(move)[lines] * ((2 * steps * np.abs(move)[lines] + lengths) // (2 * lengths))
        for start, move in zip(starts.T, moves.T, strict=True)
    )
    pages = np.zeros((len(points), SIDE, SIDE), "u1")
    pages[lines // (SEGMENT_POINTS - 1), y, x] = 1
    return pages


def read_unipen(path: Path) -> Array:
    """It knows that each segment is one stroke of the same length."""
    numbers = np.fromstring(re.sub(rb"\.[^\n]*", b"", path.read_bytes()), "i4", sep=" ")
    points = numbers.reshape(-1, SEGMENT_POINTS, 2) * [1.0, -1.0]
    return np.concatenate([draw(points[first : first + 512]) for first in range(0, len(points), 512)])


@dataclass
class Case:
    name: str
    make: Callable[[Path, int], None]
    read: Callable[[Path], Array]
    share: float = 1  # Of the usual size, where the peer would take too long.
    settings: Settings = field(default_factory=dict)
    tolerance: int = 0
    folder: bool = False


CASES = [
    Case("IDX, 28 x 28", make_idx, read_idx),
    Case("IDX, a file each", make_idx, read_idx, 0.02, folder=True),
    Case("FITS, 16 bits", make_fits(), read_fits),
    Case("FITS, scaled", make_fits(BSCALE=0.37, BZERO=1500), read_fits, 0.5),
    Case("FITS, stretched", make_fits(), read_stretched, settings={"stretch": "linear"}, tolerance=1),
    Case("FITS, Rice tiles", make_tiles, read_fits, 0.2),
    Case("optdigits", make_optdigits, read_optdigits),
    Case("UNIPEN", make_unipen, read_unipen, 0.1),
]


def peer(case: Case, source: Path, out: Path) -> Callable[[int], float]:
    def run(_turn: int) -> float:
        shutil.rmtree(out, ignore_errors=True)
        out.mkdir()
        start = time.perf_counter()
        images = case.read(source)
        for number, image in enumerate(images if case.folder else [images]):
            tifffile.imwrite(out / f"{number:06}.tif", image, photometric="minisblack", metadata=None)
        return time.perf_counter() - start

    return run


def some_pages(path: Path) -> tuple[int, Array]:
    """How many pages a file or a folder of files has, and about 50 of them."""
    files = sorted(path.iterdir()) if path.is_dir() else [path]
    if len(files) > 1:
        return len(files), np.array([tifffile.imread(file) for file in files[:: -(len(files) // 50 + 1)]])
    with tifffile.TiffFile(files[0]) as tiff:
        count = len(tiff.pages)
        return count, np.array([tiff.pages[number].asarray() for number in range(count)[:: -(count // 50 + 1)]])


def measure(case: Case, size: int, repeats: int) -> tuple[int, float, float]:
    """The input's size, and the seconds of Levada and of the peer."""
    with memory_folder() as folder:
        source, ours, theirs = folder / "in", folder / "out.tif", folder / "peer"
        case.make(source, size)
        command = convert_command(source, ours, case.settings)
        if case.folder:
            command[command.index(ours)] = f"{ours}/"
        levada, other = in_turns(repeats, timed(command, ours), peer(case, source, theirs))
        (count, pages), (peer_count, peer_pages) = some_pages(ours), some_pages(theirs)
        same = np.array_equal(pages, peer_pages) or np.abs(pages.astype("f4") - peer_pages).max() <= case.tolerance
        require(count == peer_count and bool(same), f"{case.name}: the pages differ from the peer's")
        return source.stat().st_size, levada, other


def main(repeats: int, quick: bool) -> None:
    print_table("Images to TIFF", "Input", "MB", "Levada, MB/s", "Peer, MB/s", "Ratio", "1 kB, ms")
    for case in CASES:
        size, ours, theirs = measure(case, int(input_bytes(quick) * case.share), repeats)
        _, small, _ = measure(case, 1000, 5 * repeats)
        rates = (f"{size / seconds / 1e6:,.0f}" for seconds in [ours, theirs])
        print_row(case.name, f"{size / 1e6:.0f}", *rates, f"{theirs / ours:.1f}", f"{small * 1e3:.0f}")

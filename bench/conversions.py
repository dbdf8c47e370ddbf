"""What the benchmarks of conversions share: files in memory, and whole commands timed from start to exit."""

import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from harness import BUILD, Settings


@contextmanager
def memory_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(dir="/dev/shm" if Path("/dev/shm").is_dir() else None) as folder:
        yield Path(folder)


def input_bytes(quick: bool) -> int:
    return 50_000_000 if quick else 500_000_000


def timed(command: Sequence[object], out: Path) -> Callable[[int], float]:
    """For `in_turns`: the seconds that a command takes to write `out`, which is removed beforehand."""

    def run(_turn: int) -> float:
        if out.is_dir():
            shutil.rmtree(out)
        out.unlink(missing_ok=True)
        start = time.perf_counter()
        subprocess.run([*map(str, command)], check=True)
        return time.perf_counter() - start

    return run


def convert_command(source: Path, out: Path, settings: Settings | None = None) -> list[object]:
    pairs = [f"--set={key}={value}" for key, value in (settings or {}).items()]
    return [BUILD / "levada", "convert", source, out, "--quiet", *pairs]

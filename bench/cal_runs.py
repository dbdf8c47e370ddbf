"""What the benchmarks of CAL share: runs of a network, each timed from start to exit."""

import json
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from harness import BUILD, ROOT, Report, require

EXAMPLES, NETWORKS = ROOT / "examples/cal", ROOT / "bench/cal"
PRINT_PERIOD = 1 << 20  # Of Checksum.cal, in samples.


@dataclass(frozen=True)
class Run:
    seconds: float
    report: Report
    printed: str

    @property
    def startup_seconds(self) -> float:
        return float(self.report["startup_seconds"])

    @property
    def running_seconds(self) -> float:
        return float(self.report["seconds"]) - self.startup_seconds

    @property
    def checksums(self) -> list[str]:
        sums = [line for line in self.printed.splitlines() if line.isdigit()]
        require(bool(sums), "the network printed no checksum")
        return sums

    @property
    def accelerators(self) -> list[str]:
        """Those on which actors ended up."""
        return sorted(set(self.report["plan"]["placement"].values()) - {"cpu"})


def run_network(network: Path, *flags: object, env: dict[str, str] | None = None, timeout: float | None = None) -> Run:
    command = [*map(str, [BUILD / "levada", "run", network, *flags, "--json"])]
    start = time.perf_counter()
    result = subprocess.run(command, capture_output=True, text=True, env=env, timeout=timeout, check=False)
    seconds = time.perf_counter() - start
    require(result.returncode == 0, f"{network.name} failed: {result.stdout}{result.stderr[-1000:]}")
    return Run(seconds, json.loads(result.stdout), result.stderr)

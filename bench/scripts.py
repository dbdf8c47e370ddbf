"""Whole scripts written for Stable-Baselines3, from start to exit, under it and with the import changed to Levada.

Alone: scripts.py NAME..., for one run of only those.
"""

import compileall
import importlib.metadata
import importlib.util
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from harness import BUILD, ROOT, Report, in_turns, print_row, print_table, require, run_json

SCRIPTS = ROOT / "tests/python/scripts"
# What Python reports of an import that no other import caused: its own microseconds, those in all, and its name.
PEER_IMPORT = re.compile(r"(?m)^import time: +\d+ \| +(\d+) \| (?:stable_baselines3|torch)\b")


@dataclass(frozen=True)
class Run:
    seconds: float
    peer_import_seconds: float
    facts: Report


def run(source: str, library: str, variables: dict[str, object]) -> Run:
    inherited = {name: value for name, value in os.environ.items() if name not in ("STEPS", "THRESHOLD")}
    path = os.pathsep.join(filter(None, [str(BUILD / "python"), os.environ.get("PYTHONPATH")]))
    environment = inherited | {"PYTHONPATH": path} | {name: str(value) for name, value in variables.items()}
    with tempfile.TemporaryDirectory() as folder:
        script, empty = Path(folder, "script.py"), Path(folder, "run")
        script.write_text(source.replace("from stable_baselines3 import ", f"from {library} import "))
        empty.mkdir()
        command = [sys.executable, "-X", "importtime", str(script)]
        start = time.perf_counter()
        result = subprocess.run(command, cwd=empty, env=environment, capture_output=True, text=True, check=False)
        seconds = time.perf_counter() - start
    complaint = re.sub(r"(?m)^import time:.*\n", "", result.stderr)
    require(result.returncode == 0, f"a script failed under {library}:\n{complaint}")
    imports = sum(map(int, PEER_IMPORT.findall(result.stderr))) / 1e6
    return Run(seconds, imports, json.loads(result.stdout.splitlines()[-1]))


def sb3_variables(device: str, threads: int) -> dict[str, object]:
    variables: dict[str, object] = {"OMP_NUM_THREADS": threads, "MKL_NUM_THREADS": threads}
    return variables | ({"CUDA_VISIBLE_DEVICES": ""} if device == "cpu" else {})


def compare(name: str, expected: Report, settings: Report, repeats: int, quick: bool) -> None:
    source = (SCRIPTS / f"{name}.py").read_text()
    packages = re.findall(r"(?m)^(?:import|from) (\w+)", source)
    if missing := [package for package in packages if not importlib.util.find_spec(package)]:
        print_row(name, f"skipped: {missing[0]} is not installed", *[""] * 5)
        return
    device, threads = settings["DQN" if "import DQN" in source else "SAC"]
    size = expected["short"] if quick else {}
    ours: list[Run] = []
    theirs: list[Run] = []

    def under_levada(seed: int) -> float:
        ours.append(run(source, "levada", size | {"SEED": seed}))
        return ours[-1].seconds

    def under_sb3(seed: int) -> float:
        theirs.append(run(source, "stable_baselines3", size | {"SEED": seed} | sb3_variables(device, threads)))
        return theirs[-1].seconds

    levada, peer = in_turns(repeats, under_levada, under_sb3)
    for one, other in zip(ours, theirs, strict=True):
        same = one.facts["same"], other.facts["same"]
        require(same[0] == same[1], f"{name}: Levada gave {same[0]}, and SB3 {same[1]}")
    for library, runs in (("Levada", ours), ("SB3", theirs)):
        for measure, (least, most) in expected["after_short" if quick else "after_full"].items():
            values = [each.facts["measured"][measure] for each in runs]
            message = f"{name}: {library}'s {measure} was {values}, not from {least} to {most}"
            require(any(least <= value <= most for value in values), message)
    # A script that stops or prunes by its scores may do more work under one library than under the other.
    updates = [f"{statistics.median(each.facts['updates'] for each in runs):,.0f}" for runs in (ours, theirs)]
    rest = statistics.median(each.seconds - each.peer_import_seconds for each in ours)
    cells = [f"{levada:.2f}", f"{rest:.2f}", f"{peer:.1f}", f"{device}, {threads}", f"{peer / levada:.1f}"]
    print_row(name, " / ".join(dict.fromkeys(updates)), *cells)


def main(repeats: int, quick: bool, names: Sequence[str] = ()) -> None:
    compileall.compile_dir(BUILD / "python", quiet=1)  # An installed package has its bytecode.
    settings = run_json([sys.executable, Path(__file__).with_name("sb3_settings.py")])
    print_table(
        f"Whole scripts beside SB3 {importlib.metadata.version('stable_baselines3')}, in seconds",
        "Script",
        "Updates (Levada / SB3)",
        "Levada",
        "Less importing SB3 and PyTorch",
        "SB3",
        "SB3's device, threads",
        "Times faster",
    )
    expected = tomllib.loads((SCRIPTS / "expected.toml").read_text())
    for name in names or expected:
        require(name in expected, f"no script is named {name}")
        compare(name, expected[name], settings, repeats, quick)


if __name__ == "__main__":
    main(1, False, sys.argv[1:])

"""Runs Levada and its peers in turns, and prints what they took."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / os.environ.get("LEVADA_BUILD", "build")
os.environ.setdefault("LEVADA_PYTHON", sys.executable)

Report = dict[str, Any]
Settings = Mapping[str, object]


class WrongResultError(Exception):
    """A timed run did not do the work, so its time means nothing."""


def require(condition: bool, message: str) -> None:
    if not condition:
        raise WrongResultError(message)


def run_json(command: Sequence[object]) -> Report:
    report: Report = json.loads(subprocess.run([*map(str, command)], stdout=subprocess.PIPE, check=True).stdout)
    return report


def train_command(algorithm: str, env: str, settings: Settings, flags: Sequence[object], out: str) -> list[str]:
    pairs = [f"--set={key}={value}" for key, value in settings.items()]
    return [str(BUILD / "levada"), "train", algorithm, env, *pairs, *map(str, flags), "--out", out, "--json", "--quiet"]


def train(algorithm: str, env: str, settings: Settings, *flags: object) -> Report:
    """Levada's report, with the run's saved weights as `policy` and its progress.csv as `progress`."""
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "run")
        report = run_json(train_command(algorithm, env, settings, flags, str(out)))
        saved = {"policy": (out / "policy.safetensors").read_bytes(), "progress": (out / "progress.csv").read_text()}
        return report | saved


def cuda_name() -> str | None:
    devices = run_json([BUILD / "levada", "devices", "--json"])["devices"]
    return next((device["name"] for device in devices if device["id"] == "cuda:0"), None)


def in_turns(repeats: int, *contenders: Callable[[int], float]) -> list[float]:
    """Each contender's median. They alternate, so that a drifting machine treats them alike."""
    rounds = [[contender(turn) for contender in contenders] for turn in range(repeats)]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def print_table(title: str, *columns: str) -> None:
    print(f"\n{title}\n")
    print_row(*columns)
    print_row(*["---"] * len(columns))


def print_row(*cells: str) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)

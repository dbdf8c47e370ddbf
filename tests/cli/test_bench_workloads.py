"""The rows of training, inference and CAL in `levada bench`."""

import json
import os
import subprocess

import pytest


def bench(build, folder, name, device, **variables):
    command = [build / "levada", "bench", name, "--device", device, "--set", "repeats=1", "--json"]
    scratch = folder / "scratch"
    scratch.mkdir()
    done = subprocess.run(
        command, capture_output=True, check=False, env=os.environ | {"TMPDIR": str(scratch)} | variables
    )
    assert not list(scratch.glob("levada-*"))
    return done.returncode, json.loads(done.stdout)


@pytest.mark.parametrize(("name", "unit"), [("train", "updates"), ("infer", "pictures"), ("cal", "tokens")])
def test_each_is_checked_and_timed(build, tmp_path, device, name, unit):
    status, report = bench(build, tmp_path, name, device["id"])
    assert status == 0, report
    (row,) = report["workloads"]
    assert (row["name"], row["device"], row["unit"]) == (name, device["id"], unit)
    assert row["per_second"] > 0
    assert row["seconds"] > row["startup_seconds"]


def test_cal_is_absent_without_a_compiler(build, tmp_path):
    status, report = bench(
        build, tmp_path, "cal", "cpu", LEVADA_CC=str(tmp_path / "none"), XDG_CACHE_HOME=str(tmp_path)
    )
    assert (status, report["workloads"]) == (0, [])
    assert report["notes"][0]["text"].startswith("cal is absent on cpu")
    assert "install a C compiler" in report["notes"][0]["text"]


def test_a_wrong_result_is_not_timed(build, tmp_path):
    compiler = tmp_path / "faulty-cc"
    compiler.write_text(
        '#!/bin/sh\nfor word; do case "$word" in *.c) sed -i s/1664525/1664527/ "$word";; esac; done\nexec cc "$@"\n'
    )
    compiler.chmod(0o755)
    status, report = bench(build, tmp_path, "cal", "cpu", LEVADA_CC=str(compiler), XDG_CACHE_HOME=str(tmp_path))
    assert status == 1
    assert "cal on cpu: its checksum is" in report["error"]
    assert not report.get("workloads")

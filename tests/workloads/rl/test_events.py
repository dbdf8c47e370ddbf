"""Event files, as TensorBoard's own readers see them."""

import socket
import subprocess
import time

import numpy as np
import pytest
from tensorboard.backend.event_processing import event_accumulator, plugin_event_accumulator


@pytest.fixture
def probe(build):
    return build / "tests" / "probe_events"


def write(probe, folder, scalars, resumed=0, prefix=()):
    lines = "".join(f"{step} {value!r} {tag}\n" for tag, step, value in scalars)
    return subprocess.run(
        [*prefix, probe, folder, str(resumed)], input=lines, capture_output=True, text=True, check=False
    )


def read(folder, tag):
    """The steps and values that the server's reader and the one for scripts agree on."""
    plain = [(e.step, e.value) for e in event_accumulator.EventAccumulator(str(folder)).Reload().Scalars(tag)]
    served = plugin_event_accumulator.EventAccumulator(str(folder), {"tensors": 0}).Reload().Tensors(tag)
    assert plain == [(event.step, event.tensor_proto.float_val[0]) for event in served]
    return plain


def test_tensorboard_reads_every_scalar(probe, tmp_path):
    rng = np.random.default_rng(0)
    tags = ["rollout/ep_rew_mean", "é" * 200]
    steps = [0, *sorted(rng.integers(1, 2**53, 150).tolist())]
    values = [0.0, float("inf"), *(rng.normal(size=149) * 10.0 ** rng.integers(-20, 20, 149)).tolist()]
    write(probe, tmp_path, [(tag, *pair) for pair in zip(steps, values, strict=True) for tag in tags])
    for tag in tags:
        assert read(tmp_path, tag) == list(zip(steps, np.float32(values).tolist(), strict=True))
    (path,) = tmp_path.iterdir()
    assert socket.gethostname() not in path.name.split(".")
    first = event_accumulator.EventAccumulator(str(tmp_path)).Reload().Scalars(tags[0])[0]
    assert first.wall_time == pytest.approx(time.time(), abs=60)


def test_a_resumed_run_replaces_what_came_after_its_checkpoint(probe, tmp_path):
    write(probe, tmp_path, [("x", step, 1.0) for step in range(9)])
    (killed,) = tmp_path.iterdir()
    killed.write_bytes(killed.read_bytes()[:-7])
    killed.rename(tmp_path / "events.out.tfevents.9000000000.levada")  # From a machine whose clock is ahead.
    write(probe, tmp_path, [("x", step, 2.0) for step in (4, 5, 6)], resumed=3)
    write(probe, tmp_path, [("x", 7, 3.0)], resumed=4)
    assert read(tmp_path, "x") == [(0, 1), (1, 1), (2, 1), (3, 1), (4, 2), (7, 3)]
    write(probe, tmp_path, [("x", 2, 4.0)])
    assert read(tmp_path, "x") == [(2, 4)]


def test_tensorboard_follows_a_live_run(probe, tmp_path):
    reader = event_accumulator.EventAccumulator(str(tmp_path))
    with subprocess.Popen([probe, tmp_path, "0"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as writer:
        for step in range(3):
            writer.stdin.write(b"%d 0.5 x\n\n" % step)
            writer.stdout.readline()
            assert [event.step for event in reader.Reload().Scalars("x")] == list(range(step + 1))


@pytest.mark.parametrize(("blocks", "events"), [(0, 0), (1, 50), (1, 5000)])
def test_a_failed_write_is_reported(probe, tmp_path, blocks, events):
    limited = ["sh", "-c", f'trap "" XFSZ; ulimit -f {blocks}; exec "$@"', "sh"]
    result = write(probe, tmp_path, [("x", step, 1.0) for step in range(events)], prefix=limited)
    (path,) = tmp_path.iterdir()
    assert (result.returncode, result.stderr) == (1, f"cannot write {path}: File too large\n")


def test_a_missing_folder_is_reported(probe, tmp_path):
    result = write(probe, tmp_path / "absent", [])
    assert result.returncode == 1
    assert "No such file or directory" in result.stderr

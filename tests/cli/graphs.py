"""Graph files for the tests of `levada run` and `levada check`."""

from pathlib import Path

import numpy as np

EXAMPLES = Path(__file__).resolve().parents[2] / "examples/graphs"
VERSION_1 = Path(__file__).resolve().parent / "graph_v1"

CHAIN = """\
levada_graph: 1
parameters:
  in: in.bin
  out: out.bin
  gain: 2
actors:
  read: {actor: read, settings: {path: $in}}
  louder:
    kernel: louder.cl
    inputs: {in: f32}
    outputs: {out: f32}
    constants: {gain: $gain}
  write: {actor: write, settings: {path: $out}}
channels:
  - read -> louder -> write
"""
KERNEL = (EXAMPLES / "louder.cl").read_text()


def edited(text, changes):
    for old, new in (changes or {}).items():
        assert old in text
        text = text.replace(old, new)
    return text


def write_chain(folder, graph=None, kernel=None, count=1000):
    """Writes g.yaml and its kernel, each with its replacements, and gives the floats of its input."""
    folder.mkdir(exist_ok=True)
    (folder / "g.yaml").write_text(edited(CHAIN, graph), newline="")
    (folder / "louder.cl").write_text(edited(KERNEL, kernel), newline="")
    values = np.random.default_rng(count).uniform(-1, 1, count).astype("<f4")
    values.tofile(folder / "in.bin")
    return values


def louder(values, gain=2):
    return np.clip(np.float32(gain) * values, -1, 1)

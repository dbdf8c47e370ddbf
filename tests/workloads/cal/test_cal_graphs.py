"""CAL actors and networks in graph files."""

from pathlib import Path

import numpy as np
import pytest
from xdf_files import instance, library, network, parameter, port, wire, write

EXAMPLES = Path(__file__).resolve().parents[3] / "examples/graphs"
VALUES = np.random.default_rng(0).integers(-1000, 1000, 50_001).astype("<i4")


@pytest.fixture(autouse=True)
def files(tmp_path):
    write(tmp_path, library("g/") | {"in.bin": VALUES.tobytes()})


def graph(levada, actors, *chains, more=None):
    """Writes g/g.yaml, whose `read` and `write` have in.bin and out.bin, and `more` beside it."""
    ends = {"read": "{actor: read, settings: {path: ../in.bin}}", "write": "{actor: write, settings: {path: $out}}"}
    actors = {name: text for name, text in ends.items() if any(name in chain for chain in chains)} | actors
    lines = ["levada_graph: 1", "parameters: {out: ../out.bin}", "actors:"]
    lines += [f"  {name}: {text}" for name, text in actors.items()]
    write(levada.folder / "g", {"g.yaml": "\n".join([*lines, f"channels: [{', '.join(chains)}]"])} | (more or {}))


def result(levada, dtype="<i4"):
    levada.run("check", "g/g.yaml")
    levada.run("run", "g/g.yaml")
    return np.fromfile(levada.folder / "out.bin", dtype)


def test_the_example_smooths(levada, tmp_path):
    levada.run("check", EXAMPLES / "smooth.yaml")
    levada.run("run", EXAMPLES / "smooth.yaml", "--set", "out=out.npy", "--set", "rate=0.5")
    level, expected = 0.0, []
    for sample in np.clip(np.fromfile(EXAMPLES / "chirp.raw", "<i2") / 2**14, -1, 1):
        level += 0.5 * (sample - level)
        expected.append(level)
    np.testing.assert_allclose(np.load(tmp_path / "out.npy"), expected, atol=1e-6)


def test_cal_actors_join_each_other_and_a_kernel(levada):
    kernel = """LEVADA_KERNEL void add(LEVADA_BUFFER(const int, in), LEVADA_BUFFER(int, out), int count) {
      LEVADA_OPEN(const int, in); LEVADA_OPEN(int, out); LEVADA_FOR_EACH (i, count) { out[i] = in[i] + 1; } }"""
    actors = {name: f"{{cal: Scale.cal, settings: {{BY: {by}}}}}" for name, by in [("a", 2), ("b", -3)]}
    actors["add"] = "{kernel: add.cl, inputs: {in: i32}, outputs: {out: i32}}"
    graph(levada, actors, "read -> a -> b -> add -> write", more={"add.cl": kernel})
    np.testing.assert_array_equal(result(levada), VALUES * -6 + 1)


def test_a_network_has_its_ports_roots_lists_and_natives(levada):
    mix = """package p; actor Mix(int W[2]) int A, int B ==> int(size=12) Out:
      @native function half_of(int x) --> int end
      action A:[a], B:[b] ==> Out:[half_of(W[0] * a + W[1] * b)] end end"""
    ports = port("Input", "X"), port("Output", "Y", "int", 12), port("Output", "Same"), port("Output", "Unused")
    wires = wire(".X", "mix.A"), wire(".X", "mix.B"), wire("mix.Out", ".Y"), wire(".X", ".Same")
    top = network(*ports, parameter("W", "List"), instance("mix", "p.Mix", W="$W"), *wires)
    more = {"lib/p/Mix.cal": mix, "Net.xdf": top, "half.c": "int half_of(int x) { return x / 2; }"}
    actors = {"net": "{cal: Net.xdf, settings: {W: [7, -1]}, roots: [lib], natives: [half.c]}"}
    actors["copy"] = "{actor: write-npy, settings: {path: ../copy.npy}}"
    graph(levada, actors, "read -> net", "net.Y -> write", "net.Same -> copy", more=more)
    np.testing.assert_array_equal(result(levada, "<i2"), VALUES * 3)
    np.testing.assert_array_equal(np.load(levada.folder / "copy.npy"), VALUES)


def test_a_cal_actor_may_be_the_source_and_prints_to_standard_error(levada):
    actors = {"count": "{cal: Count.cal}", "show": "{cal: Show.cal, settings: {NAME: n}}"}
    graph(levada, actors, "count -> write", "count -> show")
    outcome = levada.run("run", "g/g.yaml", "--quiet")
    assert (outcome.stdout, outcome.stderr) == ("", "n1\nn2\nn3\n")
    assert np.fromfile(levada.folder / "out.bin", "<i4").tolist() == [1, 2, 3]


def test_a_file_that_ends_within_a_token_leaves_no_output(levada, tmp_path):
    graph(levada, {"a": "{cal: Scale.cal, settings: {BY: 2}}"}, "read -> a -> write")
    (tmp_path / "in.bin").write_bytes(bytes(7))
    assert "in.bin" in levada.run("run", "g/g.yaml", status=1).stderr
    assert not (tmp_path / "out.bin").exists()


def test_check_takes_a_parameter_with_no_value(levada, tmp_path):
    graph(levada, {"a": "{cal: Scale.cal, settings: {BY: $by}}"}, "read -> a -> write")
    path = tmp_path / "g/g.yaml"
    path.write_text(path.read_text().replace("{out:", "{by: , out:"))
    levada.run("check", path)
    assert "BY is set to 'x': expected an integer" in levada.run("check", path, "--set", "by=x", status=1).stderr


PASS = "actor A() int In ==> {} Out: end"


@pytest.mark.parametrize(
    ("entry", "source", "words"),
    [
        ("{cal: A.cal}", "actor A() ==>:\n int a := b;\nend", "g/g.yaml:6:7: g/A.cal:2:11: error: unknown variable"),
        ("{cal: A.cal}", PASS.format("float"), "'a.Out' gives F32, but 'b.In' takes I32"),
        ("{cal: A.cal}", PASS.format("uint(size=8)"), "'a.Out' gives U8, but 'b.In' takes I32"),
        ("{cal: A.cal}", PASS.format("String"), "the port 'Out' carries strings"),
        ("{cal: Net.xdf}", "", "nothing in the network writes to 'a.Y'"),
        ("{cal: Scale.cal, settings: {BYE: 1}}", "", "did you mean 'BY'?"),
        ("{cal: Scale.cal}", "", "parameter 'BY' has no default"),
        ("{cal: Scale.cal, roots: lib}", "", "expected the roots as a list"),
        ("{cal: g.yaml}", "", "expected a .cal or an .xdf file"),
        ("{cal: Absent.cal}", "", "g/Absent.cal"),
    ],
)
def test_faults_are_placed_in_the_graph(levada, entry, source, words):
    more = {"A.cal": source, "Net.xdf": network(port("Input", "X"), port("Output", "Y"), instance("c", "Count"))}
    graph(levada, {"a": entry, "b": "{cal: Scale.cal, settings: {BY: 1}}"}, "read -> a -> b -> write", more=more)
    message = levada.run("check", "g/g.yaml", status=1).stderr
    assert message.startswith("levada: g/g.yaml:")
    assert words in message

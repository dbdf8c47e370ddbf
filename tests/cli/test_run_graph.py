"""`levada run`: graph files, kernels, modules' actors, and one actor between two files."""

import json
import os
import resource
import shutil
import subprocess

import numpy as np
import pytest
from graphs import EXAMPLES, VERSION_1, edited, louder, write_chain
from program import sets

CHIRP = np.fromfile(EXAMPLES / "chirp.raw", "<i2").astype("<f4") / 32768


@pytest.fixture
def module(build):
    return ["--load", str(build / "tests/module_graph_actors.so")]


def routes(device):
    schemes = ["auto"] if device["id"] == "cpu" else ["copy", "pinned", "shared"]
    return [["--device", device["id"], "--transfer", scheme] for scheme in schemes]


def test_example_of_catalogue_actors(levada, tmp_path):
    report = levada.json("run", str(EXAMPLES / "samples.yaml"), *sets("out=chirp"))
    assert np.array_equal(np.load(tmp_path / "chirp.npy"), CHIRP)
    assert (tmp_path / "chirp.f32").read_bytes() == CHIRP.tobytes()
    assert (report["unit"], report["input_bytes"]) == ("input bytes", 2 * CHIRP.size)
    assert list(report["plan"]["placement"]) == ["read", "float", "npy", "raw"]


def test_example_with_a_kernel(levada, tmp_path, device):
    words = ["run", str(EXAMPLES / "louder.yaml"), "--device", device["id"], *sets("out=loud.npy")]
    placement = levada.json(*words)["plan"]["placement"]
    assert placement == {"read": "cpu", "float": device["id"], "louder": device["id"], "write": "cpu"}
    assert np.array_equal(np.load(tmp_path / "loud.npy"), louder(CHIRP))


def test_example_with_a_module(levada, build, tmp_path):
    words = ["run", str(EXAMPLES / "echo.yaml"), "--load", str(build / "examples/echo.so"), *sets("out=echo.npy")]
    samples = np.random.default_rng(0).integers(-32768, 32768, 100_001).astype("<i2")
    samples.tofile(tmp_path / "noise.raw")
    for more, values in [([], CHIRP.copy()), (sets("in=noise.raw"), samples.astype("<f4") / 32768)]:
        for start in range(400, values.size, 400):
            values[start : start + 400] += np.float32(0.75) * values[start - 400 : start][: values.size - start]
        levada.run(*words, *more)
        assert np.array_equal(np.load(tmp_path / "echo.npy"), louder(values, 0.5))
    assert list(levada.json("plan", *words)["plan"]["placement"]) == ["read", "float", "echo", "softer", "write"]


def write_pair(folder, colours, shades, graph=None):
    shutil.copytree(VERSION_1, folder / "graph", dirs_exist_ok=True)
    (folder / "graph/mix.yaml").write_text(edited((VERSION_1 / "mix.yaml").read_text(), graph))
    random = np.random.default_rng(colours)
    pair = random.integers(0, 256, (colours, 3), "u1"), random.integers(-32768, 32768, shades, "<i2")
    pair[0].tofile(folder / "colours.bin")
    pair[1].tofile(folder / "graph/shades.bin")
    return pair


MIX = ["run", "graph/mix.yaml", *sets("colours=colours.bin", "out=mixed")]
UNEVEN_CHUNKS = {"gzip: false": "chunk_bytes: 1001"}


def test_version_1_with_several_ports(levada, tmp_path, device):
    cases = [(70_001, None, route) for route in routes(device)] + [(70_001, UNEVEN_CHUNKS, routes(device)[0])]
    for count, graph, route in [*cases, (0, None, routes(device)[0])]:
        colours, shades = write_pair(tmp_path, count, count, graph)
        assert levada.json(*MIX, *route)["plan"]["placement"]["mix"] == device["id"]
        assert np.array_equal(np.fromfile(tmp_path / "mixed_sums$", "<i4"), 3 * colours.sum(1, "i4") + shades - 7)
        assert (tmp_path / "mixed.rgb").read_bytes() == colours[:, ::-1].tobytes()


def test_inputs_of_unequal_length_are_refused(levada, tmp_path, device):
    whole_chunk = 65536 // 3
    cases = [(whole_chunk, 2 * whole_chunk, None), (101, 100, None), (0, 1, UNEVEN_CHUNKS)]
    if device["id"] == "cpu":
        cases += [(2 * whole_chunk, whole_chunk, graph) for graph in [None, UNEVEN_CHUNKS]] + [(1, 0, None)]
    for colours, shades, graph in cases:
        write_pair(tmp_path, colours, shades, graph)
        message = levada.run(*MIX, "--device", device["id"], status=1).stderr
        assert "graph/shades.bin and colours.bin differ in length" in message
        assert not list(tmp_path.glob("*mixed*"))


@pytest.mark.parametrize(("chunk_bytes", "count"), [(1, 50), (7, 50), (4, 50), (4096, 1024), (1 << 20, 300_001)])
def test_any_chunk_size(levada, tmp_path, chunk_bytes, count):
    values = write_chain(tmp_path, {"path: $in": f"path: $in, chunk_bytes: {chunk_bytes}"}, count=count)
    levada.run("run", "g.yaml")
    assert (tmp_path / "out.bin").read_bytes() == louder(values).tobytes()


def test_input_that_ends_within_an_item_keeps_the_old_output(levada, tmp_path, device):
    for graph in [None, {"path: $in": "path: $in, chunk_bytes: 7"}]:
        values = write_chain(tmp_path, graph)
        (tmp_path / "in.bin").write_bytes(values.tobytes()[:-1])
        (tmp_path / "out.bin").write_bytes(b"old")
        message = levada.run("run", "g.yaml", "--device", device["id"], status=1).stderr
        assert "in.bin ends within an item of 4 bytes" in message
        assert (tmp_path / "out.bin").read_bytes() == b"old"


def test_paths_start_from_the_file_unless_they_are_set(levada, tmp_path):
    inner, outer = write_chain(tmp_path / "sub", count=10), write_chain(tmp_path, count=20)
    (tmp_path / "louder.cl").unlink()
    levada.run("run", "sub/g.yaml")
    assert (tmp_path / "sub/out.bin").read_bytes() == louder(inner).tobytes()
    levada.run("run", "sub/g.yaml", *sets("in=in.bin", "out=$gain: {a}.bin"))
    assert (tmp_path / "$gain: {a}.bin").read_bytes() == louder(outer).tobytes()


def test_pipes(levada, tmp_path):
    values = write_chain(tmp_path / "sub", count=50_000)
    words = [levada.path, "run", tmp_path / "sub/g.yaml", *sets("in=-", "out=-")]
    piped = subprocess.run(words, input=values.tobytes(), capture_output=True, check=True)
    assert piped.stdout == louder(values).tobytes()
    assert "standard output" in levada.json("run", "sub/g.yaml", *sets("out=-"), status=2)["error"]


def test_planned_like_any_other(levada, tmp_path):
    values = write_chain(tmp_path, count=200_000)
    planned = levada.json("plan", "--save", "plan.json", "run", "g.yaml")
    assert planned["plan"]["predicted_per_second"] > 0
    assert not (tmp_path / "out.bin").exists()
    report = levada.json("run", "g.yaml", "--plan", "plan.json", "--trace", "trace.json")
    assert report["plan"]["workers"] == planned["plan"]["workers"]
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert {"read", "louder", "write"} <= {event["name"] for event in events}
    assert (tmp_path / "out.bin").read_bytes() == louder(values).tobytes()
    assert "did you mean 'louder'" in levada.run("run", "g.yaml", "--place", "loudr=cpu", status=2).stderr
    write_pair(tmp_path, 50_000, 50_000)
    assert levada.json("plan", *MIX)["plan"]["predicted_per_second"] > 0


def test_one_actor_can_be_placed(levada, tmp_path, accelerator):
    words = ["run", str(EXAMPLES / "louder.yaml"), "--place", f"louder={accelerator['id']}", *sets("out=loud.npy")]
    assert levada.json(*words)["plan"]["placement"]["louder"] == accelerator["id"]
    assert np.array_equal(np.load(tmp_path / "loud.npy"), louder(CHIRP))


@pytest.mark.parametrize("device", ["opencl"], indirect=True)
def test_kernels_compile_for_cuda(levada, build, tmp_path, device):
    write_pair(tmp_path, 5, 5)
    levada.run(*MIX, "--device", device["id"], env=os.environ | {"LEVADA_DUMP_KERNELS": "kernels"})
    files = [file for file in (tmp_path / "kernels").glob("*.cl") if "blend" in file.read_text()]
    result = subprocess.run([build / "tests/probe_nvrtc", "90", *files], capture_output=True, text=True, check=False)
    if result.returncode == 77:
        pytest.skip(result.stderr.strip())
    assert (len(files), result.returncode) == (1, 0), result.stderr


def test_least_and_most_pass_over_a_nan(levada, tmp_path):
    write_chain(tmp_path, kernel={"fminf(fmaxf(gain * in[i], -1.0f), 1.0f)": "fminf(1, in[i]) + fmaxf(in[i], gain)"})
    values = np.array([np.nan, -3, 0.5, 7] * 9, "<f4")
    values.tofile(tmp_path / "in.bin")
    levada.run("run", "g.yaml")
    assert np.array_equal(np.fromfile(tmp_path / "out.bin", "<f4"), np.fmin(1, values) + np.fmax(values, 2))


def test_constants_keep_every_digit(levada, tmp_path):
    kernel = {
        "float, out": "levada_i64, out",
        "float gain": "levada_i64 least, levada_u64 most, double tenth",
        "out[i] = fminf(fmaxf(gain * in[i], -1.0f), 1.0f)": "out[i] = i == 0 ? least : i == 1 ? most : scaled",
        "  LEVADA_FOR": "  levada_i64 scaled = tenth * 1e17 / HALF;\n  LEVADA_FOR",
    }
    constants = "least: -9223372036854775808, most: 18446744073709551614, tenth: 0.1, HALF: $gain"
    write_chain(tmp_path, {"out: f32": "out: i64", "gain: $gain": constants}, kernel, count=3)
    levada.run("run", "g.yaml", *sets("gain=0.5"))
    assert np.fromfile(tmp_path / "out.bin", "<i8").tolist() == [-(2**63), -2, 2 * 10**16]


def test_a_compiled_kernel_is_cached_and_follows_its_file(levada, tmp_path):
    values = write_chain(tmp_path)
    fresh = os.environ | {"XDG_CACHE_HOME": str(tmp_path / "cache"), "TMPDIR": str(tmp_path / "scratch")}
    without_compiler = fresh | {"PATH": str(tmp_path)}
    (tmp_path / "scratch").mkdir()
    assert "cannot start cc" in levada.run("run", "g.yaml", env=without_compiler, status=1).stderr
    levada.run("check", "g.yaml", env=without_compiler)
    levada.run("run", "g.yaml", env=fresh)
    levada.run("run", "g.yaml", env=without_compiler)
    write_chain(tmp_path, kernel={"gain * in": "-gain * in"})
    levada.run("run", "g.yaml", env=fresh)
    assert (tmp_path / "out.bin").read_bytes() == louder(values, -2).tobytes()
    assert not list((tmp_path / "scratch").iterdir())


def test_two_kernels_on_the_cpu_stay_apart(levada, tmp_path):
    second = "  again: {kernel: louder.cl, inputs: {in: f32}, outputs: {out: f32}, constants: {gain: -0.25}}\n"
    values = write_chain(tmp_path, {"  write:": second + "  write:", "-> write": "-> again -> write"})
    levada.run("run", "g.yaml")
    assert (tmp_path / "out.bin").read_bytes() == louder(louder(values), -0.25).tobytes()


def test_a_compilers_error_names_the_kernels_line(levada, tmp_path, device):
    write_chain(tmp_path, kernel={"gain * in": "gian * in"})
    result = subprocess.run(
        [levada.path, "run", "g.yaml", "--device", device["id"]],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.returncode in (1, 2)
    assert "gian" in result.stderr
    assert device["id"] != "cpu" or "louder.cl:5:" in result.stderr


NUMBERS = np.random.default_rng(1).integers(-32768, 32768, 100_002).astype("<i2")
WIDE = NUMBERS.astype("<i4")
THREE = ["read", "transform", "write"]
MODULE_RESULTS = {
    "upper": NUMBERS.tobytes().upper(),
    "upper-100": NUMBERS.tobytes().upper(),
    "pairs": (WIDE[::2] + WIDE[1::2]).tobytes(),
    "window": (WIDE[:-2] + WIDE[1:-1] + WIDE[2:]).tobytes(),
    "positive": WIDE[WIDE > 0].tobytes(),
    "first": WIDE[:40_000].tobytes(),
}


@pytest.mark.parametrize("actor", MODULE_RESULTS)
def test_a_modules_actor_between_two_files(levada, tmp_path, module, actor):
    NUMBERS.tofile(tmp_path / "in")
    for more in [[], [*sets("chunk_bytes=333"), "--threads", "1"], sets("chunk_bytes=1001")]:
        levada.run("run", actor, "in", "out", *module, *more)
        assert (tmp_path / "out").read_bytes() == MODULE_RESULTS[actor]
    if actor not in ("window", "positive"):
        assert list(levada.json("plan", "run", actor, "in", "out", *module)["plan"]["placement"]) == THREE
    (tmp_path / "in").write_bytes(b"")
    levada.run("run", actor, "in", "out", *module)
    assert (tmp_path / "out").read_bytes() == b""


@pytest.mark.parametrize(
    ("actor", "size", "expected"),
    [("pairs", 6, "within an item of 4"), ("window", 4, "needs 6 bytes"), ("positive", 7, "within an item of 2")],
)
def test_bytes_that_no_firing_takes_are_refused(levada, tmp_path, module, actor, size, expected):
    (tmp_path / "in").write_bytes(bytes(size))
    assert expected in levada.run("run", actor, "in", "out", *module, status=1).stderr
    assert not (tmp_path / "out").exists()


def test_a_graph_with_no_reader(levada, tmp_path, module):
    """Its source counts in `firing->fired`, and never ends unless that starts at 0 in each call."""
    (tmp_path / "g.yaml").write_text(
        "levada_graph: 1\nchannels: [numbers -> sums -> write]\nactors:\n"
        "  write: {actor: write, settings: {path: out}}\n"
        "  sums: {actor: pairs}\n  numbers: {actor: count-up, settings: {count: 3e4}}"
    )
    levada.run("run", "g.yaml", *module, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20,) * 2))
    assert np.array_equal(np.fromfile(tmp_path / "out", "<i4"), np.arange(30_000).reshape(-1, 2).sum(1))


def test_a_conversions_transform_brings_its_reader_and_writer(levada, tmp_path):
    (tmp_path / "in").write_bytes("Grüße [1]".encode("cp500"))
    levada.run("run", "ebcdic-to-text", "in", "out", *sets("codepage=500"))
    assert (tmp_path / "out").read_text() == "Grüße [1]"
    levada.run("run", "fixed-to-float", str(EXAMPLES / "chirp.raw"), "out.npy")
    assert np.array_equal(np.load(tmp_path / "out.npy"), CHIRP)
    assert levada.json("plan", "run", "fixed-to-float", str(EXAMPLES / "chirp.raw"), "out.npy")["candidates"]


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ([], "expected GRAPH.yaml, or ACTOR IN OUT"),
        (["pairs", "in"], "expected GRAPH.yaml, or ACTOR IN OUT"),
        (["absent.yaml"], "cannot read absent.yaml"),
        (["pair", "in", "out"], "did you mean 'pairs'"),
        (["read", "in", "out"], "read has 0 inputs"),
        (["pairs", "in", "in"], "are one file"),
        (["first", "in", "out", *sets("cuont=1")], "unknown setting 'cuont'; did you mean 'count'?"),
        (["g.yaml", *sets("gian=1")], "g.yaml: unknown parameter 'gian'; did you mean 'gain'?"),
        (["g.yaml", *sets("gain=1); out[0] = (2")], "g.yaml:12:17: gain is '1); out[0] = (2': expected a number"),
        ([str(EXAMPLES / "louder.yaml")], "louder.yaml:7:3: the parameter 'out' has no default: add --set out=VALUE"),
    ],
)
def test_bad_usage(levada, tmp_path, module, words, expected):
    write_chain(tmp_path)
    (tmp_path / "in").write_bytes(b"1234")
    assert expected in levada.run("run", *words, *module, status=2).stderr

"""`levada infer` on tensors: batches, files, names and refusals."""

import gzip
import io
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import onnx
import pytest
from inferring import assert_close, infer, noise, oracle, refusal, save, write_copy, write_dense, write_model
from onnx import numpy_helper
from program import sets


@pytest.fixture
def model(tmp_path):
    return tmp_path / "m.onnx"


@pytest.fixture
def dense(model):
    return write_dense(model)


def test_a_stream_comes_out_in_order_on_every_device(levada, tmp_path, dense, device):
    values = noise(1100, 6)
    (found,), report = infer(levada, *save(tmp_path, x=values), "--device", device["id"])
    assert_close(found, dense(values))
    assert (report["unit"], report["items"], report["batch"]) == ("items", 1100, 512)
    assert report["outputs"] == ["out/y.npy"]
    assert report["per_second"] >= 1100 / report["seconds"]
    assert device["id"] in report["plan"]["placement"].values()
    assert device["id"] != "cpu" or report["plan"]["predicted_per_second"] > 0  # No device is timed for a short job.


@pytest.mark.parametrize("seed", range(12))
def test_any_count_and_batch_give_the_same(levada, tmp_path, model, seed):
    count, batch, fixed = np.random.default_rng(seed).integers(1, [40, 12, 6])
    dense = write_dense(model, batch=fixed if seed % 2 else "N")
    values = noise(count, 6)
    (found,), report = infer(levada, *save(tmp_path, x=values), "--batch", str(batch))
    assert_close(found, dense(values))
    assert report["batch"] == (fixed if seed % 2 else min(batch, count))


def test_a_model_that_mixes_items_gets_them_all_at_once(levada, tmp_path, model):
    write_model(model, "(float[N, 3] x) => (float[N, 3] y) { y = Softmax<axis = 0>(x) }")
    values = noise(700, 3)
    (found,), report = infer(levada, *save(tmp_path, x=values), "--batch", "8")
    assert_close(found, oracle(model, x=values)[0])
    assert "all 700 run as one" in report["warnings"][0]


@pytest.mark.parametrize(
    "body",
    [
        "y = Softmax<axis = 0>(x)",
        "m = ReduceMean<axes = [0]>(x) y = Sub(x, m)",
        "m = ReduceMax<keepdims = 0>(x) y = Div(x, m)",
        "t = Transpose(x) g = MatMul(x, t) y = MatMul(g, x)",
        "s = Shape<end = 1>(x) n = Cast<to = 1>(s) y = Div(x, n)",
        "y = Slice(x, minus, least, zero, minus)",
        "r = Gather(x, zero) y = Add(x, r)",
        "y = Add(x, rows)",
    ],
)
def test_items_that_mix_are_noticed_even_in_a_batch_of_one(levada, tmp_path, model, body):
    constants = {"minus": np.int64([-1]), "least": np.int64([-(2**62)]), "zero": np.int64([0]), "rows": noise(5, 1)}
    used = {name: value for name, value in constants.items() if name in body}
    write_model(model, f"(float[N, 3] x) => (float[M, 3] y) {{ {body} }}", **used)
    (found,), _ = infer(levada, *save(tmp_path, x=noise(5, 3)), "--batch", "1")
    assert_close(found, oracle(model, x=noise(5, 3))[0])


def test_no_items_give_no_rows(levada, tmp_path, model):
    write_dense(model, batch=2)
    (found,), report = infer(levada, *save(tmp_path, x=noise(0, 6)))
    assert (found.shape, report["items"]) == ((0, 4), 0)


def test_a_fixed_batch_that_mixes_items_is_never_padded(levada, tmp_path, model):
    write_model(
        model, "(float[4, 3] x) => (float[4, 3] y, float s) { y = Softmax<axis = 0>(x) s = ReduceSum<keepdims = 0>(x) }"
    )
    assert "expected a multiple of 4 items" in refusal(levada, *save(tmp_path, x=noise(10, 3)))
    values = noise(12, 3)
    (found, sums), _ = infer(levada, *save(tmp_path, x=values))
    assert_close(found, np.concatenate([oracle(model, x=part)[0] for part in np.split(values, 3)]))
    assert_close(sums, values.reshape(3, -1).sum(axis=1))


@pytest.mark.parametrize("batch", ["N", "1"])
@pytest.mark.parametrize("flags", [[], ["--batch", "8"]])
def test_a_batch_of_one_in_a_reshape_runs_item_by_item(levada, tmp_path, model, batch, flags):
    text = f"(float[{batch}, 2, 3] x) => (float[{batch}, 4] y) {{ f = Reshape(x, s) y = MatMul(f, w) }}"
    write_model(model, text, s=np.int64([1, -1]), w=noise(6, 4))
    values = noise(5, 2, 3)
    (found,), _ = infer(levada, *save(tmp_path, x=values), *flags)
    assert_close(found, values.reshape(5, 6) @ noise(6, 4))


THREE = "(float[N, L] a, float[N, L] b, float[1] c) => (float[N, L] y, bool[N, L] z) "
THREE += "{ d = Sub(a, b) y = Mul(d, c) z = Less(a, b) }"


@pytest.mark.parametrize("words", ["a.npy b.npy c.npy", "c=c.npy b=b.npy a=a.npy", "b.npy a=a.npy c.npy"])
def test_inputs_go_by_order_or_name_and_an_unbatched_one_repeats(levada, tmp_path, model, words):
    write_model(model, THREE)
    inputs = {"a": noise(11, 5), "b": noise(11, 5, seed=1), "c": noise(1)}
    save(tmp_path, **inputs)
    found, report = infer(levada, *words.split(), "--batch", "4")
    assert (report["batch"], report["output_names"]) == (4, ["y", "z"])
    for one, expected in zip(found, oracle(model, **inputs), strict=True):
        np.testing.assert_array_equal(one, expected, strict=True)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("a.npy b.npy", "the input 'c' has no file: m.onnx takes 'a', 'b', 'c'"),
        ("a.npy b.npy c.npy c.npy", "c.npy is one input too many"),
        ("a.npy b.npy d=c.npy", "there is no input 'd'"),
        ("a=a.npy a=b.npy c.npy", "'a' is given both a.npy and b.npy"),
        ("a.npy short.npy c.npy", "a.npy has 11 items for the input 'a', but short.npy has 7 for 'b'"),
        ("a.npy b.npy a.npy", "the input 'c' takes float32 [1], but a.npy has float32 [11, 5]"),
        ("a.npy absent.npy c.npy", "absent.npy: No such file"),
        ("a.npy b.npy c.npy --set L=4", "expected 4 along axis 1"),
        ("a.npy b.npy c.npy --set precison=tf32", "did you mean 'precision'?"),
        ("a.npy b.npy c.npy --set precision=half", "expected fp32 or tf32"),
        ("a.npy b.npy c.npy --batch 0", "batch is '0'"),
        ("a.npy b.npy c.npy --top 0", "top is '0'"),
        ("", "set the size, as in L=128"),
        ("--set L=5", "no input was given"),
    ],
)
def test_wrong_arguments_are_refused(levada, tmp_path, model, words, message):
    write_model(model, THREE)
    save(tmp_path, a=noise(11, 5), b=noise(11, 5), c=noise(1), short=noise(7, 5))
    assert message in refusal(levada, *words.split())


@pytest.mark.parametrize(
    ("text", "inputs"),
    [
        ("(float x) => (float y) { y = Neg(x) }", {"x": np.array(2, np.float32)}),
        ("(float[N, 3] x) => (float[N, 3] y) { y = Relu(x) }", {"x": noise(0, 3)}),
        ("(bool[N] x) => (bool[N] y) { y = Identity(x) }", {"x": noise(9) > 0}),
        ("(float[N, 3] x) => (int64[2] y, float[N, 3] x) { y = Shape(x) }", {"x": noise(600, 3)}),
        ("() => (float[2] y) { y = Constant<value = float[2] {1, 2}>() }", {}),
        (
            "(float[2, 6] x, int64[2] s) => (float[A, B] y) { y = Reshape(x, s) }",
            {"x": noise(2, 6), "s": np.int64([3, 4])},
        ),
        ("(int64[K] s, float[12] x) => (float[A, B] y) { y = Reshape(x, s) }", {"s": np.int64([3, 4]), "x": noise(12)}),
        ("(float[N, 2] x, float[N, 2] u) => (float[N, 2] y) { y = Neg(x) }", {"x": noise(600, 2), "u": noise(600, 2)}),
    ],
    ids=["scalar", "empty", "truth", "constant and input", "no input", "sizes", "sizes first", "unused"],
)
@pytest.mark.parametrize("suffix", [".npy", ".pb"])
def test_odd_tensors_match_onnx_runtime(levada, tmp_path, model, text, inputs, suffix):
    write_model(model, text)
    save(tmp_path, **inputs)
    for name, values in inputs.items():
        onnx.save_tensor(numpy_helper.from_array(values), tmp_path / f"{name}.pb")
    found, _ = infer(levada, *(name + suffix for name in inputs))
    for one, expected in zip(found, oracle(model, **inputs), strict=True):
        np.testing.assert_array_equal(one, expected, strict=True)


def saved(values, version=None):
    stream = io.BytesIO()
    np.lib.format.write_array(stream, values, version)
    return stream.getvalue()


CUBE = noise(700, 4, 5).astype(np.float16).astype(np.float32)
CUBE[0, 0] = [np.inf, -np.inf, np.nan, 2**-24, 0]
FORMS = {
    "version 2": saved(CUBE, (2, 0)),
    "version 3": saved(CUBE, (3, 0)),
    "fortran": saved(np.asfortranarray(CUBE)),
    "big-endian": saved(CUBE.astype(">f4")),
    "float64": saved(CUBE.astype(np.float64)),
    "float16": saved(CUBE.astype(np.float16)),
    "all three": saved(np.asfortranarray(CUBE.astype(">f8"))),
    "gzip": gzip.compress(saved(CUBE)),
    "python 2": saved(CUBE).replace(b"(700, 4, 5), }   ", b"(700L, 4L, 5L), }"),
}


@pytest.mark.parametrize("form", FORMS)
def test_npy_files_are_read_as_numpy_saves_them(levada, tmp_path, model, form):
    write_copy(model, "[N, 4, 5]")
    (tmp_path / "a=b.bin").write_bytes(FORMS[form])
    (found,), report = infer(levada, "a=b.bin")
    np.testing.assert_array_equal(found, CUBE, strict=True)
    assert bool(report["warnings"]) == (form in ("float64", "all three"))


def test_a_tensor_may_come_through_a_pipe(levada, tmp_path, dense):
    save(tmp_path, x=noise(9, 6))
    with subprocess.Popen(["cat", tmp_path / "x.npy"], stdout=subprocess.PIPE) as cat:
        (found,), _ = infer(levada, "-", stdin=cat.stdout)
    assert_close(found, dense(noise(9, 6)))


GOOD = saved(noise(9, 6))
FAULTS = {
    "x.npy is empty": b"",
    "x.npy is cut off at byte 50": GOOD[:50],
    "x.npy is cut off: its header promises 216 bytes of data, and 212 follow": GOOD[:-4],
    "more than one array": GOOD + GOOD,
    "version 9": GOOD[:6] + b"\x09" + GOOD[7:],
    "damaged .npy header": GOOD.replace(b"(9, 6)", b"(-9,6)"),
    "no file can hold": GOOD.replace(b"(9, 6), }" + b" " * 19, b"(9, 99999999999999999999), }"),
    "x.npy starts with '1.0,2.0": b"1.0,2.0\n",
    "holds records": saved(np.zeros(3, [("a", "f4")])),
    "type '<c8'": saved(np.zeros((9, 6), np.complex64)),
    "type '|O'": saved(np.array([None])),
    "'x' takes float32 [N, 6], but x.npy has uint8 [9, 6]: convert it": saved(np.zeros((9, 6), np.uint8)),
    "x.npy has float32 [9, 7]: expected 6 along axis 1": saved(noise(9, 7)),
    "add a first axis": saved(noise(6)),
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_bad_tensor_is_refused_with_its_cause(levada, tmp_path, dense, message):
    (tmp_path / "x.npy").write_bytes(FAULTS[message])
    assert message in refusal(levada, "x.npy")


def test_output_names_stay_inside_the_folder_and_apart(levada, tmp_path, model):
    names = ["../../up", "/a/b:0", "a_b_0", "A_B_0", "..", "-rf", "é" * 300]
    outputs = ", ".join(f'float[N, 2] "{name}"' for name in names)
    body = " ".join(f'"{name}" = Add(x, c{i})' for i, name in enumerate(names))
    write_model(model, f"(float[N, 2] x) => ({outputs}) {{ {body} }}", **{f"c{i}": np.float32([i]) for i in range(7)})
    found, report = infer(levada, *save(tmp_path, x=np.zeros((3, 2), np.float32)))
    assert [one[0, 0] for one in found] == list(range(7))
    assert report["output_names"] == names
    stems = ["up", "a_b_0", "a_b_0-2", "A_B_0-3", "output", "rf", "_" * 100]
    assert report["outputs"] == [f"out/{stem}.npy" for stem in stems]


def test_an_input_is_never_written_over(levada, tmp_path, dense):
    save(tmp_path, y=noise(3, 6))
    before = levada.everything()
    assert "are one file" in levada.run("infer", "m.onnx", "y.npy", "--out", ".", status=2).stderr
    assert levada.everything() == before


def test_without_out_each_run_gets_a_new_folder(levada, tmp_path, dense):
    save(tmp_path, x=noise(3, 6))
    for number in (1, 2):
        result = levada.run("infer", "m.onnx", "x.npy")
        assert (result.stdout, result.stderr.splitlines()[0]) == ("", f"Wrote runs/m-{number}/y.npy")
    assert_close(np.load(tmp_path / "runs/m-2/y.npy"), dense(noise(3, 6)))


def test_a_late_failure_leaves_the_old_outputs(levada, tmp_path, model):
    write_model(model, "(int64[N] x) => (float[N, 2] y) { y = Gather(w, x) }", w=noise(5, 2))
    (found,), _ = infer(levada, *save(tmp_path, x=np.int32([4, 0, -1])), "--batch", "2")
    assert_close(found, noise(5, 2)[[4, 0, -1]])
    save(tmp_path, x=np.int64([0] * 5000 + [5]))
    before = levada.everything()
    assert levada.run("infer", "m.onnx", "x.npy", "--out", "out", "--top", "1", status=1).stdout == ""
    assert levada.everything() == before


def write_zeros(path, *shape):
    """A file with holes, which costs no time or room."""
    np.lib.format.open_memmap(path, "w+", np.float32, shape).flush()


def has_written(process, folder):
    for link in Path(f"/proc/{process.pid}/fd").iterdir():
        try:
            if link.readlink().parent == folder and link.stat().st_size:
                return True
        except FileNotFoundError:
            continue
    return False


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -signal.SIGKILL)])
def test_a_stopped_run_leaves_no_file(levada, tmp_path, model, number, status):
    write_dense(model, 1, 1)
    write_zeros(tmp_path / "x.npy", 10**9, 1)
    words = [levada.path, "infer", "m.onnx", "x.npy", "--out", "out", "--batch", "16"]
    with subprocess.Popen(words, cwd=tmp_path) as process:
        while not has_written(process, tmp_path / "out"):
            assert process.poll() is None
            time.sleep(0.01)
        process.send_signal(number)
        assert process.wait(60) == status
    assert not list(tmp_path.glob("out/*"))


# A child's peak starts at its parent's, so a small process starts the program.
PEAK = "import os, sys; print(os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)[2].ru_maxrss)"


@pytest.mark.slow
def test_memory_does_not_grow_with_the_items(levada, tmp_path, model):
    write_model(model, "(float[N, 1024] x) => (float[N, 1024] y) { y = Relu(x) }")
    peaks_kib = []
    for count in (2000, 40000):
        write_zeros(tmp_path / "x.npy", count, 1024)
        words = [
            sys.executable,
            "-S",
            "-c",
            PEAK,
            levada.path,
            "infer",
            "m.onnx",
            "x.npy",
            "--out",
            "out",
            "--device=cpu",
        ]
        peaks_kib.append(int(subprocess.run(words, cwd=tmp_path, capture_output=True, check=True).stdout))
        assert np.load(tmp_path / "out/y.npy", mmap_mode="r").shape == (count, 1024)
    os.remove(tmp_path / "out/y.npy")
    assert peaks_kib[1] < peaks_kib[0] + 40_000  # The input and the output each have 160,000.


def test_a_plan_needs_no_input_and_can_be_run(levada, tmp_path, dense):
    report = levada.json("plan", "--save", "plan.json", "infer", "m.onnx", "--out", "never")
    assert report["plan"]["predicted_per_second"] > 0
    assert "Items/s" in levada.run("plan", "infer", "m.onnx", *sets("N=8")).stdout
    assert sorted(path.name for path in tmp_path.iterdir()) == ["m.onnx", "plan.json"]
    (found,), ran = infer(levada, *save(tmp_path, x=noise(30, 6)), "--plan", "plan.json")
    assert_close(found, dense(noise(30, 6)))
    assert ran["plan"]["placement"] == report["plan"]["placement"]


def test_a_deep_model_is_still_planned(levada, tmp_path, model):
    body = " ".join(f"v{i + 1} = MatMul(v{i}, w)" for i in range(150))
    write_model(model, f"(float[N, 3] v0) => (float[N, 3] v150) {{ {body} }}", w=np.eye(3, dtype=np.float32)[[1, 2, 0]])
    (found,), report = infer(levada, *save(tmp_path, x=noise(4, 3)))
    assert_close(found, noise(4, 3))
    assert report["plan"]["predicted_per_second"] > 0


def test_top_lists_the_best_classes(levada, tmp_path, model):
    write_copy(model, "[N, 7, 1, 1]")
    scores = noise(10, 7)
    scores[1, [5, 2]], scores[2] = 9, np.arange(7) / 21
    save(tmp_path, x=scores[..., None, None])
    report = levada.json("infer", "m.onnx", "x.npy", "--top", "3", "--batch", "4")
    best = np.argsort(-scores, kind="stable")[:, :3]
    shares = np.exp(scores) / np.exp(scores).sum(axis=1, keepdims=True)
    shares[2] = scores[2]  # These are probabilities already.
    assert (report["outputs"], [row["item"] for row in report["top"]]) == ([], list(range(10)))
    assert [row["classes"] for row in report["top"]] == best.tolist()
    assert_close(np.array([row["scores"] for row in report["top"]]), np.take_along_axis(scores, best, 1))
    assert_close(np.array([row["probabilities"] for row in report["top"]]), np.take_along_axis(shares, best, 1))
    table = np.loadtxt(io.StringIO(levada.run("infer", "m.onnx", "x.npy", "--top", "99").stdout), skiprows=1)
    assert table[:, 2].reshape(10, 7).tolist() == np.argsort(-scores, kind="stable").tolist()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["m.onnx", "x.npy"]


NAMES = ["tench, Tinca tinca", 'é "%s" $x', "n01 007"]
LABELS = {
    "plain": "\n".join(NAMES).encode(),
    "windows": ("\ufeff" + "\r\n".join(NAMES) + "\r\n\r\n").encode(),
    "utf-16": "\r\n".join(NAMES).encode("utf-16"),
    "old mac": "\r".join(NAMES).encode(),
    "spaced": ("\n" + "  \n\n".join(NAMES)).encode(),
    "synsets": "".join(f"n0144076{i} {name}\n" for i, name in enumerate(NAMES)).encode(),
}


@pytest.fixture
def ranked(tmp_path, model):
    write_copy(model, "[N, 3]")
    return ["infer", "m.onnx", *save(tmp_path, x=np.float32([[3, 2, 1]])), "--labels", "labels.txt"]


@pytest.mark.parametrize("form", LABELS)
def test_labels_are_read_as_people_save_them(levada, tmp_path, ranked, form):
    (tmp_path / "labels.txt").write_bytes(LABELS[form])
    assert levada.json(*ranked)["top"][0]["labels"] == NAMES


def test_a_label_may_be_blank_and_cannot_break_the_table(levada, tmp_path, ranked):
    (tmp_path / "labels.txt").write_text("\n\x1b[2Ja\tb\n%n\n")
    rows = [line.split("\t") for line in levada.run(*ranked).stdout.splitlines()]
    assert [row[5:] for row in rows] == [["label"], [""], ["\\x1B[2Ja\\x09b"], ["%n"]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a\nb\n\n", "labels.txt has 2 labels, but the model scores 3 classes"),
        (b"a\nb\nc\nd\n", "labels.txt has 4 labels"),
        (b"a\ncaf\xe9\nc\n", "labels.txt:2: 'caf\\xE9' is not UTF-8"),
        (b"a\0b", "not a list of labels"),
    ],
)
def test_wrong_labels_are_refused(levada, tmp_path, ranked, content, message):
    (tmp_path / "labels.txt").write_bytes(content)
    assert message in levada.run(*ranked, status=2).stderr

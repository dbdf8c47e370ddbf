"""`levada.infer`."""

import signal
import tempfile
import threading
import time

import levada
import numpy as np
import onnx
import onnxruntime
import pytest
from PIL import Image

A, B = np.random.default_rng(0).standard_normal((2, 700, 3), np.float32)


def write_model(path, text):
    onnx.save(onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]> g {text}'), path)
    return path


@pytest.fixture
def model(tmp_path):
    text = "(float[N, 3] a, float[N, 3] b) => (float[N, 3] y, bool[N, 3] z) { y = Sub(a, b) z = Less(a, b) }"
    return write_model(tmp_path / "m.onnx", text)


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    """No call may leave a file behind."""
    folder = tmp_path / "scratch"
    folder.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    yield folder
    assert not list(folder.iterdir())


def test_arrays_paths_and_dicts_match_onnx_runtime(model, tmp_path):
    expected = onnxruntime.InferenceSession(model).run(None, {"a": A, "b": B})
    np.save(tmp_path / "b.npy", B)
    strided = np.repeat(A, 2, axis=0)[::2]
    for inputs in [(A, B), ({"b": B, "a": A},), (np.asfortranarray(A), tmp_path / "b.npy"), ({"b": list(B)}, strided)]:
        outputs = levada.infer(model, *inputs, batch=64, device="cpu")
        for found, wanted in zip(outputs, expected, strict=True):
            np.testing.assert_array_equal(found, wanted, strict=True)
    assert outputs["z"] is outputs[1]
    assert (outputs.names, outputs.report["items"], outputs.report["batch"]) == (["y", "z"], 700, 64)
    with pytest.raises(KeyError, match="it gives 'y', 'z'"):
        outputs["x"]


def test_pictures_give_labels(tmp_path):
    text = "(float[N, 3, H, W] x) => (float[N, 3, 1, 1] y) { y = GlobalAveragePool(x) }"
    model, names = write_model(tmp_path / "m.onnx", text), tmp_path / "names.txt"
    names.write_text("red\nlime\nblue\n")
    paths = [tmp_path / "red.png", tmp_path / "blue.png"]
    for path in paths:
        Image.new("RGB", (5, 9), path.stem).save(path)
    outputs = levada.infer(model, paths, top=1, labels=names, preprocess="unit", H=4)
    assert [row["labels"] for row in outputs.report["top"]] == [["red"], ["blue"]]
    np.testing.assert_allclose(outputs[0].squeeze(), [[1, 0, 0], [0, 0, 1]], atol=1e-6)


def test_rounding_is_a_warning_at_the_callers_line(model):
    with pytest.warns(UserWarning, match="^array 1 holds float64") as caught:
        found, _ = levada.infer(model, A.tolist(), B)
    assert caught[0].filename == __file__
    np.testing.assert_array_equal(found, A - B)


@pytest.mark.parametrize(
    ("inputs", "options", "kind", "message"),
    [
        ((A, B[:, :2]), {}, ValueError, r"but array 2 has float32 \[700, 2\]"),
        (({"a": A, "c": B},), {}, ValueError, "there is no input 'c'"),
        ((A,), {}, ValueError, "the input 'b' has no file"),
        ((A, None), {}, TypeError, "array 2 holds object"),
        ((A, "absent.npy"), {}, FileNotFoundError, "absent.npy"),
        ((A, B), {"bach": 2}, ValueError, "did you mean 'batch'"),
        ((A, B), {"out": "here"}, TypeError, "takes no 'out'"),
    ],
)
def test_failures_are_exceptions(model, inputs, options, kind, message):
    with pytest.raises(kind, match=message):
        levada.infer(model, *inputs, **options)


def test_ctrl_c_stops_it(tmp_path, scratch):
    model = write_model(tmp_path / "m.onnx", "(float[N] x) => (float[N] y) { y = Neg(x) }")
    np.lib.format.open_memmap(tmp_path / "x.npy", "w+", np.float32, (4 * 10**9,)).flush()  # All holes.

    def interrupt():
        while not list(scratch.glob("*/out")):
            time.sleep(0.01)
        signal.raise_signal(signal.SIGINT)

    threading.Thread(target=interrupt, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        levada.infer(model, tmp_path / "x.npy", batch=1)

"""Small ONNX models for the tests of `levada infer` and of models in graph files."""

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper, parser


def write_model(path, text, **weights):
    """`text` is a graph in ONNX's own notation."""
    model = parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]> g {text}')
    model.graph.initializer.extend(numpy_helper.from_array(value, name) for name, value in weights.items())
    onnx.save(model, path)
    return path


def noise(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(np.float32)


def write_dense(path, inputs=6, outputs=4, batch="N"):
    """Gives a function that computes the same in float64."""
    weights = noise(inputs, outputs, seed=1)
    text = f"(float[{batch}, {inputs}] x) => (float[{batch}, {outputs}] y) {{ p = MatMul(x, w) y = Tanh(p) }}"
    write_model(path, text, w=weights)
    return lambda values: np.tanh(values.astype(np.float64) @ weights)


def write_copy(path, shape, element="float"):
    return write_model(path, f"({element}{shape} x) => ({element}{shape} y) {{ y = Identity(x) }}")


def oracle(path, **inputs):
    return onnxruntime.InferenceSession(path).run(None, inputs)


def save(folder, **arrays):
    for name, values in arrays.items():
        np.save(folder / f"{name}.npy", values)
    return [f"{name}.npy" for name in arrays]


def infer(levada, *words, **more):
    """Runs m.onnx, and gives its outputs and the report."""
    report = levada.json("infer", "m.onnx", *words, "--out", "out", **more)
    return [np.load(levada.folder / path) for path in report["outputs"]], report


def refusal(levada, *words, status=2):
    message = levada.run("infer", "m.onnx", *words, "--out", "out", status=status).stderr
    assert not (levada.folder / "out").exists()
    return message


def assert_close(found, expected):
    assert found.shape == expected.shape
    np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-5)

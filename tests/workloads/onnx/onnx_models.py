"""Building small models, and running them with Levada and with ONNX Runtime."""

import json
import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

onnxruntime.set_default_logger_severity(4)


def floats(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(np.float32)


def declare(name, array, shape):
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), shape)


class Graph:
    """A model in the making. An operand is a name, or else a constant: a list of ints, a float or an array."""

    def __init__(self, opset=17):
        self.opset = opset
        self.nodes, self.inputs, self.constants, self.feeds = [], [], [], {}

    def input(self, array, shape=None):
        name = f"x{len(self.inputs)}"
        self.inputs.append(declare(name, array, array.shape if shape is None else shape))
        self.feeds[name] = array
        return name

    def batch(self, array):
        return self.input(array, ["N", *array.shape[1:]])

    def operand(self, value):
        if isinstance(value, str):
            return value
        dtype = np.float32 if isinstance(value, float) else np.int64 if isinstance(value, int | list) else None
        self.constants.append(numpy_helper.from_array(np.asarray(value, dtype), f"c{len(self.constants)}"))
        return self.constants[-1].name

    def add(self, kind, *operands, outputs=1, **attributes):
        name = f"{kind.lower()}{len(self.nodes)}"
        results = [f"{name}_{i}" for i in range(outputs)]
        self.nodes.append(helper.make_node(kind, list(map(self.operand, operands)), results, name, **attributes))
        return results[0] if outputs == 1 else results

    def model(self, *outputs):
        declared = [helper.make_empty_tensor_value_info(name) for name in outputs or self.nodes[-1].output]
        graph = helper.make_graph(self.nodes, "test", self.inputs, declared, self.constants)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", self.opset)], ir_version=10)


def reference(model):
    """A function from feeds to ONNX Runtime's outputs."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return lambda feeds: session.run(None, feeds)


def assert_same(found, wanted, note=""):
    assert [(x.dtype, x.shape) for x in found] == [(x.dtype, x.shape) for x in wanted], note
    for x, y in zip(found, wanted, strict=True):
        if y.dtype.kind == "f":
            largest = np.abs(y[np.isfinite(y)]).max(initial=1)
            np.testing.assert_allclose(x, y, rtol=1e-4, atol=2e-5 * largest, err_msg=note)
        else:
            np.testing.assert_array_equal(x, y, err_msg=note)


class RefusedError(Exception):
    """Levada failed with this message."""


def call(command):
    result = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=120, check=False)
    sanitized = "Sanitizer" in result.stderr or "runtime error" in result.stderr
    assert result.returncode in {0, 1, 2}, f"{command}: {result.returncode}: {result.stderr}"
    assert not sanitized, f"{command}: {result.stderr}"
    if result.returncode:
        raise RefusedError(result.stderr)
    return json.loads(result.stdout)


class Importer:
    """Runs models in a folder of its own. A model is a ModelProto or a path, and feeds are a dict or paths."""

    def __init__(self, build, folder):
        self.build, self.folder = build, folder

    def save(self, model):
        if isinstance(model, Path):
            return model
        (self.folder / "model.onnx").write_bytes(model.SerializeToString())
        return self.folder / "model.onnx"

    def save_feeds(self, feeds):
        if not isinstance(feeds, dict):
            return feeds
        for i, array in enumerate(feeds.values()):
            onnx.save_tensor(numpy_helper.from_array(array), self.folder / f"input_{i}.pb")
        return [self.folder / f"input_{i}.pb" for i in range(len(feeds))]

    def infer(self, model, feeds, *flags, device="cpu"):
        files = [self.save(model), *self.save_feeds(feeds)]
        flags = [*flags, "--device", device, "--out", self.folder / "out", "--json"]
        return [np.load(path) for path in call([self.build / "levada", "infer", *files, *flags])["outputs"]]

    def lower(self, model, feeds, folder="-"):
        """The probe's report: the kinds of the layers, `separable`, `used_values` and `widest_cut`."""
        return call([self.build / "tests/probe_onnx", self.save(model), folder, *self.save_feeds(feeds)])

    def run_plainly(self, model, feeds):
        """The report, and the outputs of the plain layers for the whole batch at once."""
        report = self.lower(model, feeds, self.folder)
        outputs = []
        for i, (kind, shape) in enumerate(report["outputs"]):
            dtype = "?" if kind == "BOOL" else f"{kind[0].lower()}{int(kind[1:]) // 8}"
            outputs.append(np.fromfile(self.folder / f"{i}.bin", dtype).reshape(shape))
        return report, outputs

    def check(self, graph, *outputs, flags=()):
        """Compares the command with ONNX Runtime, and gives the first output."""
        model = graph.model(*outputs)
        found = self.infer(model, graph.feeds, *flags)
        assert_same(found, reference(model)(graph.feeds))
        return found[0]

"""A small network with skip connections, and the program on several ranks."""

import json
import subprocess

import numpy as np
import onnx
import onnxruntime
from cluster_help import mpirun
from onnx import TensorProto, helper, numpy_helper

SCHEDULES = ["scatter-gather", "pipeline", "core-assignment", "fused"]


def write_model(path, side=32, width=16, seed=0):
    """Its first layer's output is also read by the last convolution, and is the model's second output."""
    rng = np.random.default_rng(seed)
    nodes, weights = [], []

    def add(kind, *inputs, **attributes):
        name = f"{kind.lower()}{len(nodes)}"
        nodes.append(helper.make_node(kind, inputs, [name], name, **attributes))
        return name

    def weight(*shape):
        values = rng.standard_normal(shape, "f4") / np.float32(np.prod(shape[1:]) ** 0.5)
        weights.append(numpy_helper.from_array(values, f"w{len(weights)}"))
        return weights[-1].name

    def conv(source, channels=width, kernel=3, **attributes):
        return add("Conv", source, weight(width, channels, kernel, kernel), pads=[kernel // 2] * 4, **attributes)

    stem = at = add("Relu", conv("x", 3))
    for kernel in (3, 5, 3):
        at = add("Relu", add("Add", conv(add("Relu", conv(at, kernel=kernel))), at))
    at = add("MaxPool", add("Concat", at, stem, axis=1), kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    at = add("Flatten", add("GlobalAveragePool", conv(at, 2 * width, strides=[2, 2])))
    outputs = [add("Gemm", at, weight(10, width), transB=1), stem]
    graph = helper.make_graph(
        nodes,
        "net",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, [1, 3, side, side])],
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs],
        weights,
    )
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), path)


def write_job(folder, items, name="net", side=32, **more):
    """Writes NAME.onnx and NAME.npy, and gives ONNX Runtime's outputs for the first items."""
    write_model(folder / f"{name}.onnx", side, **more)
    pictures = np.random.default_rng(items).standard_normal((items, 3, side, side), "f4")
    np.save(folder / f"{name}.npy", pictures)
    session = onnxruntime.InferenceSession(folder / f"{name}.onnx")
    results = [session.run(None, {"x": picture[None]}) for picture in pictures[:64]]
    return [np.concatenate(output) for output in zip(*results, strict=True)]


def write_nodes(folder, *nodes):
    rows = [{"gflops": 1, "memory_gb": 1, "latency_us": 100, "gb_per_second": 0.1} | node for node in nodes]
    (folder / "nodes.yaml").write_text(json.dumps({"levada_platform": 1, "nodes": rows}))


def assert_close(path, expected):
    np.testing.assert_allclose(np.load(path)[: len(expected)], expected, rtol=0, atol=1e-4 * np.abs(expected).max())


def launch(folder, command, status=0):
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=120, check=False)
    assert done.returncode == status, done.stderr
    return done


def on_ranks(levada, ranks, *words):
    """The JSON report."""
    return json.loads(launch(levada.folder, mpirun(ranks, levada.path, *words, "--json")).stdout)


def legs_of(report, chain=0):
    return report["plan"]["cluster"]["chains"][chain]["legs"]


def ranks_of(report):
    return {rank for chain in report["plan"]["cluster"]["chains"] for leg in chain["legs"] for rank in leg["ranks"]}

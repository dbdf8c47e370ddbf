"""What lowering makes of the blocks that networks are built from. Each result is also compared with ONNX Runtime's."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx_models import Graph, assert_same, floats, reference


@pytest.fixture
def lower(importer):
    def run(graph, *outputs):
        report, found = importer.run_plainly(graph.model(*outputs), graph.feeds)
        assert_same(found, reference(graph.model(*outputs))(graph.feeds))
        return report

    return run


def conv(g, x, channels=4, kernel=3):
    return g.add("Conv", x, floats(4, channels, kernel, kernel, seed=len(g.nodes)) / 4, pads=[kernel // 2] * 4)


def batch_norm(g, x, channels=4):
    scales, biases, means, spreads = floats(4, channels, seed=len(g.nodes))
    return g.add("BatchNormalization", x, scales, biases, means, spreads**2 + 0.5)


def stem(opset=17):
    g = Graph(opset)
    return g, conv(g, g.batch(floats(2, 3, 6, 5)), 3)


def head(g, x, channels=4):
    return g.add("Gemm", g.add("Flatten", g.add("GlobalAveragePool", x)), floats(3, channels), floats(3), transB=1)


def test_a_resnet_is_one_copy_and_its_convolutions(lower):
    g, x = stem()
    x = g.add("MaxPool", g.add("Relu", batch_norm(g, x)), kernel_shape=[2, 2])
    for projects in [False, True]:
        y = batch_norm(g, conv(g, g.add("Relu", batch_norm(g, conv(g, x)))))
        x = g.add("Relu", g.add("Add", y, batch_norm(g, conv(g, x, kernel=1)) if projects else x))
    head(g, x)
    report = lower(g)
    assert report["layers"] == ["copy", "convolution", "pool", *["convolution"] * 5, "reduce", "product"]
    assert (report["widest_cut"], report["separable"], report["used_values"]) == (2, True, False)


def erf_gate(g, x):
    return g.add("Add", g.add("Erf", g.add("Div", x, 2**0.5)), 1.0)


def relu6(g, x):
    return g.add("Clip", g.add("Add", x, 3.0), 0.0, 6.0)


GATES = {
    "silu": lambda g, x: g.add("Mul", g.add("Sigmoid", x), x),
    "hard swish": lambda g, x: g.add("Mul", x, g.add("HardSigmoid", x, alpha=0.3, beta=0.4)),
    "hard swish by clip": lambda g, x: g.add("Div", g.add("Mul", x, relu6(g, x)), 6.0),
    "hard swish by divided clip": lambda g, x: g.add("Mul", x, g.add("Div", relu6(g, x), 6.0)),
    "gelu halved last": lambda g, x: g.add("Mul", g.add("Mul", x, erf_gate(g, x)), 0.5),
    "gelu halved first": lambda g, x: g.add("Mul", g.add("Mul", x, 0.5), erf_gate(g, x)),
    "gelu halved in the gate": lambda g, x: g.add("Mul", x, g.add("Mul", 0.5, erf_gate(g, x))),
}
NEAR_MISSES = {
    "another input": lambda g, x: g.add("Mul", g.add("Sigmoid", g.add("Neg", x)), x),
    "another factor": lambda g, x: g.add("Mul", g.add("Mul", x, erf_gate(g, x)), 0.6),
    "another divisor": lambda g, x: g.add("Div", g.add("Mul", x, relu6(g, x)), 5.0),
    "a reciprocal": lambda g, x: g.add("Div", 2.0, g.add("Add", g.add("Mul", x, erf_gate(g, x)), 1.0)),
    "a factor that adds an axis": lambda g, x: g.add("Mul", GATES["silu"](g, x), np.ones([1] * 5, np.float32)),
}


@pytest.mark.parametrize("name", GATES)
def test_a_spelled_out_activation_goes_into_its_convolution(lower, name):
    g, x = stem()
    head(g, GATES[name](g, x))
    assert lower(g)["layers"] == ["copy", "convolution", "reduce", "product"]


@pytest.mark.parametrize("name", NEAR_MISSES)
def test_what_only_looks_like_an_activation_keeps_its_meaning(lower, name):
    g, x = stem()
    assert "map" in lower(g, NEAR_MISSES[name](g, x), x)["layers"]


@pytest.mark.parametrize(("second_axis", "layers"), [(-1, 1), (1, 8)])
def test_a_spelled_out_layer_norm_is_one_layer(lower, second_axis, layers):
    g = Graph(13)
    x = g.batch(floats(2, 5, 5))
    centred = g.add("Sub", x, g.add("ReduceMean", x, axes=[-1]))
    variance = g.add("ReduceMean", g.add("Pow", centred, 2.0), axes=[second_axis])
    y = g.add("Div", centred, g.add("Sqrt", g.add("Add", variance, 0.01)))
    g.add("Add", g.add("Mul", y, floats(5)), floats(5, seed=1))
    assert len(lower(g)["layers"]) == layers


def test_a_channel_shuffle_is_one_copy(lower):
    g, x = stem()
    rows = g.add("Slice", g.add("Shape", x), [0], [1])
    x = g.add("Transpose", g.add("Reshape", x, g.add("Concat", rows, [2, 2, 6, 5], axis=0)), perm=[0, 2, 1, 3, 4])
    head(g, conv(g, g.add("Reshape", x, [0, -1, 6, 5])))
    report = lower(g)
    assert report["layers"] == ["copy", "convolution", "copy", "convolution", "reduce", "product"]
    assert report["separable"]


def test_pictures_stay_channels_last(lower):
    g, x = stem()
    x = g.add("LRN", g.add("Pad", x, [0, 0, 1, 0, 0, 0, 0, 0]), size=3)
    x = g.add("Mul", x, g.add("Sigmoid", g.add("ReduceMean", x, axes=[2, 3])))
    x = g.add("Resize", g.add("Concat", x, x, axis=1), "", np.float32([1, 1, 2, 2]))
    head(g, conv(g, x, 8))
    assert lower(g)["layers"].count("copy") == 2  # The input's, and the resizing itself.


def test_a_densenet_carries_two_values(lower):
    g, x = stem()
    features = [x]
    for count in range(1, 45):
        x = batch_norm(g, g.add("Concat", *features, axis=1), 4 * count)
        x = g.add("Add", g.add("Mul", x, floats(4 * count, 1, 1) / count), floats(4 * count, 1, 1))
        features.append(conv(g, g.add("Tanh", x), 4 * count, 1))
    report = lower(g)
    assert (report["widest_cut"], report["layers"].count("map")) == (2, 44)


def test_a_concat_may_have_more_inputs_than_a_layer(lower):
    g = Graph()
    x = g.batch(floats(2, 3, 2))
    g.add("Concat", *[g.add("Add", x, float(i)) for i in range(85)], axis=1)
    assert lower(g)["layers"].count("concat") == 3


def test_what_is_read_twice_is_not_changed_by_fusing(lower):
    g = Graph()
    x, weights = g.batch(floats(2, 4)), g.operand(floats(4, 4))
    first, second = g.add("MatMul", x, weights), g.add("MatMul", x, weights)
    outputs = [g.add("Mul", first, floats(4)), g.add("Relu", second), second, g.add("Identity", second), x, weights]
    assert lower(g, *outputs)["layers"].count("product") == 2


def test_attention_in_pytorchs_layout_is_separable(lower):
    g = Graph()
    x = g.batch(floats(1, 5, 8))
    rows = g.add("Slice", g.add("Shape", x), [0], [1])
    shape = g.add("Concat", rows, [-1, -1], axis=0)
    shape = g.add("Where", g.add("Equal", shape, [-1] * 3), [1] * 3, shape)
    x = g.add("Transpose", g.add("Concat", g.add("Expand", floats(1, 1, 8), shape), x, axis=1), perm=[1, 0, 2])
    heads = g.add("Reshape", x, g.add("Concat", [6], g.add("Mul", rows, 2), [4], axis=0))
    heads = g.add("Transpose", heads, perm=[1, 0, 2])
    shares = g.add("Softmax", g.add("MatMul", heads, g.add("Transpose", heads, perm=[0, 2, 1])))
    x = g.add("Transpose", g.add("MatMul", shares, heads), perm=[1, 0, 2])
    x = g.add("Gemm", g.add("Reshape", x, [-1, 8]), floats(8, 8))
    g.add("Gather", g.add("Reshape", x, [6, -1, 8]), 0)
    assert lower(g)["separable"]


def rows_of(g, x):
    return g.add("Gather", g.add("Shape", x), [0])


TANGLES = {
    "softmax": lambda g, x: g.add("Softmax", x, axis=0),
    "mean": lambda g, x: g.add("Sub", x, g.add("ReduceMean", x, axes=[0])),
    "gram": lambda g, x: g.add("MatMul", g.add("MatMul", x, g.add("Transpose", x)), x),
    "reversal": lambda g, x: g.add("Slice", x, [-1], [-(2**40)], [0], [-1]),
    "first rows": lambda g, x: g.add("Slice", x, [0], [3], [0]),
    "size as a factor": lambda g, x: g.add("Div", x, g.add("Cast", rows_of(g, x), to=1)),
    "count as a factor": lambda g, x: g.add("Div", x, g.add("Cast", g.add("Size", x), to=1)),
    "size as an index": lambda g, x: g.add("Gather", x, rows_of(g, x), axis=1),
    "size as a width": lambda g, x: g.add("Tile", x, g.add("Concat", [1], rows_of(g, x), axis=0)),
    "size plus one": lambda g, x: g.add("Slice", x, [0], g.add("Add", rows_of(g, x), 1), [1]),
    "folded rows": lambda g, x: g.add("Reshape", g.add("Transpose", x), [-1, 4]),
    "one row": lambda g, x: g.add("Reshape", x, [1, -1]),
    "squeeze": lambda g, x: g.add("Squeeze", x),
}


@pytest.mark.parametrize("rows", [1, 3])
@pytest.mark.parametrize("name", TANGLES)
def test_whatever_crosses_the_batch_is_not_separable(lower, name, rows):
    g = Graph()
    TANGLES[name](g, g.batch(floats(rows, 4)))
    assert not lower(g)["separable"]


def test_a_shape_may_come_from_an_inputs_values(lower):
    g = Graph()
    g.add("Reshape", g.input(floats(2, 6)), g.add("Add", g.input(np.int64([2, 3])), 1))
    assert lower(g)["used_values"]


def branch(*nodes):
    return onnx.helper.make_graph(nodes, "branch", [], [onnx.helper.make_empty_tensor_value_info(nodes[-1].output[0])])


@pytest.mark.parametrize(("axis", "separable"), [(0, False), (1, True), (2, True)])
def test_an_if_takes_the_branch_that_a_shape_chooses(lower, axis, separable):
    g, node = Graph(), onnx.helper.make_node
    x = g.add("Neg", g.input(floats(2, 1, 3), ["N", "A", "B"]))
    single = g.add("Equal", g.add("Gather", g.add("Shape", x), axis), 1)
    inner = {name: branch(node(kind, [x], ["same"])) for name, kind in [("then_branch", "Exp"), ("else_branch", "Abs")]}
    squeezed = branch(node("Squeeze", [x, g.operand([axis])], ["own"]))
    g.add("If", single, then_branch=squeezed, else_branch=branch(node("If", [single], ["own"], **inner)))
    assert lower(g)["separable"] == separable


def test_the_weights_are_held_once(importer, build):
    if "address" in build.name:
        pytest.skip("the sanitizer keeps freed memory")
    g = Graph()
    x = g.batch(floats(1, 512, 3, 3))
    for _ in range(8):
        x = batch_norm(g, g.add("Conv", x, np.ones((512, 512, 3, 3), np.float32), pads=[1] * 4), 512)
    path = importer.save(g.model())
    measure = "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True, capture_output=True);"
    measure += "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
    command = [
        sys.executable,
        "-S",
        "-c",
        measure,
        build / "tests/probe_onnx",
        path,
        "-",
        *importer.save_feeds(g.feeds),
    ]
    peak_bytes = 1024 * int(subprocess.run(command, capture_output=True, check=True).stdout)
    assert 1 < peak_bytes / path.stat().st_size < 1.4


@pytest.mark.parametrize("name", ["squeezenet", "shufflenet", "inception_v1", "inception_v2", "densenet121"])
def test_the_graphs_of_the_old_model_zoo(importer, name):
    """ONNX ships them with weights that are all the same, so their values would prove little."""
    path = Path(onnx.__file__).parent / f"backend/test/data/light/light_{name}.onnx"
    report = importer.lower(path, {"x": floats(1, 3, 224, 224)})
    kinds = [node.op_type for node in onnx.load(path).graph.node]
    assert report["layers"].count("convolution") == kinds.count("Conv")
    assert report["layers"].count("copy") == 1 + kinds.count("Transpose")
    assert report["widest_cut"] <= 4

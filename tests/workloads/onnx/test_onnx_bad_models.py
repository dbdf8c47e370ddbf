"""Damaged and absurd models are refused, with the node's name."""

import contextlib
import os
import random

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnx_chains import ALL, Chain
from onnx_models import Graph, RefusedError, declare, floats

HUGE = 2**40
WEIGHTS = floats(4, 3, 3, 3)

# The operator, its inputs after a float32[2, 3, 8, 8], its attributes, and what the message says.
BAD_NODES = [
    ("Conv", [floats(4, 5, 3, 3)], {}, r"weights float32\[4, 5, 3, 3\] do not fit"),
    ("Conv", [WEIGHTS, floats(5)], {}, r"biases are float32\[5\]"),
    ("Conv", [WEIGHTS.astype(np.float64)], {}, "type float64 is not supported"),
    ("Conv", [WEIGHTS.astype(np.float16)], {}, "initializer 'c0': type float16 is not supported"),
    ("Conv", [WEIGHTS], {"group": 0}, "group is 0"),
    ("Conv", [WEIGHTS], {"strides": [0, 1]}, "strides has the value 0"),
    ("Conv", [WEIGHTS], {"strides": 2}, "strides must be of type INTS"),
    ("Conv", [WEIGHTS], {"pads": [1, 1]}, "pads has 2 values"),
    ("Conv", [WEIGHTS], {"pads": [10**6] * 4}, "padding of 1000000"),
    ("Conv", [WEIGHTS], {"dilations": [9, 1]}, "window of 19 is larger"),
    ("Conv", [WEIGHTS], {"kernel_shape": [3, 2]}, "kernel_shape has 2"),
    ("Conv", [WEIGHTS], {"auto_pad": "SAME"}, "auto_pad SAME is not supported"),
    ("Conv", [WEIGHTS], {"activation": "Relu"}, "attribute activation is not supported"),
    ("Conv", [""], {}, "input 1 is missing"),
    ("Conv", [], {}, "too few"),
    ("MaxPool", [], {}, "kernel_shape is missing"),
    ("MaxPool", [], {"kernel_shape": [2, 2], "pads": [2] * 4}, "padding must be less"),
    ("Add", [floats(7)], {}, "do not broadcast"),
    ("Add", [[1]], {}, "must have the same type"),
    ("Add", ["nowhere"], {}, "reads 'nowhere'"),
    ("MatMul", [floats(7, 2)], {}, "cannot be multiplied"),
    ("Gemm", [floats(8, 2)], {}, "must both be matrices"),
    ("BatchNormalization", [floats(4)] * 4, {}, "needs 3 values"),
    ("Concat", [floats(2, 3, 8, 7)], {"axis": 1}, "cannot be joined"),
    ("Softmax", [], {"axis": 4}, "axis 4 is out of range"),
    ("Transpose", [], {"perm": [0, 1, 1, 2]}, "given twice"),
    ("Transpose", [], {"perm": [0, 1]}, "perm has 2 axes"),
    ("Gather", [[1, 2]], {}, "index 2 is outside"),
    ("Slice", [[0], [1], [0], [0]], {}, "step of 0"),
    ("Split", [[1]], {}, "do not add up"),
    ("Squeeze", [[1]], {}, "must have the size 1"),
    ("Unsqueeze", [[0, 1, 2, 3, 4]], {}, "9 axes"),
    ("Cast", [], {"to": 99}, "type number 99"),
    ("Reshape", [[5, -1]], {}, "another number of elements"),
    ("Reshape", [[-1, -1]], {}, "negative size"),
    ("Reshape", [[HUGE, HUGE]], {}, "passes the limit"),
    ("Expand", [[HUGE, 1, 1, 1, 1]], {}, "passes the limit"),
    ("Tile", [[1, 1, 2**15, 2**15]], {}, "passes the limit"),
    ("Pad", [[0] * 7 + [2**62]], {}, "cannot be padded"),
    ("Pad", [[0] * 7 + [10**8]], {"mode": "edge"}, "passes the limit"),
    ("Resize", ["", np.float32([1, 1, 1e30, 1])], {}, "would have the size"),
    ("Resize", ["", np.float32([1, 1, np.nan, 1])], {}, "would have the size"),
    ("FusedConv", [], {"domain": "com.example"}, "FusedConv of domain com.example is not supported"),
    ("Relu", [], {"domain": "com.example"}, "Relu of domain com.example is not supported"),
]


def refusal(importer, model, feeds):
    with pytest.raises(RefusedError) as caught:
        importer.infer(model, feeds)
    assert "model.onnx" in str(caught.value)
    assert not list(importer.folder.glob("out/*"))
    return caught


@pytest.mark.parametrize(("kind", "operands", "attributes", "words"), BAD_NODES, ids=[row[3] for row in BAD_NODES])
def test_a_bad_node(importer, kind, operands, attributes, words):
    g = Graph()
    g.add(kind, g.input(floats(2, 3, 8, 8)), *operands, **attributes)
    assert refusal(importer, g.model(), g.feeds).match(rf"node '{kind.lower()}0' \({kind}\): .*{words}")


ABSURD = {
    "constantofshape": lambda g: g.add("ConstantOfShape", [10**6, 10**6]),
    "range": lambda g: g.add("Range", 0.0, 1e18, 1.0),
    "range of no step": lambda g: g.add("Range", 0.0, 1.0, 0.0),
    "range that fits the limit on elements": lambda g: g.add("Range", 0.0, 2e9, 1.0),
    "tile": lambda g: g.add("Tile", floats(2), [10**9]),
    "exp": lambda g: g.add("Exp", g.add("Expand", 1.0, [40000, 40000])),
    "matmul": lambda g: g.add("MatMul", *[g.add("ConstantOfShape", [2000, 2000])] * 2),
}


@pytest.mark.parametrize("name", ABSURD)
def test_an_absurd_constant(importer, name):
    g = Graph()
    g.add("Add", g.input(floats(1)), g.add("ReduceSum", ABSURD[name](g)))
    assert refusal(importer, g.model(), g.feeds).match(rf"node '{name.split()[0]}\d' .*passes the limit")


def dense():
    g = Graph()
    g.add("Relu", g.add("MatMul", g.input(floats(2, 30)), floats(30, 10)))
    return g.model(), g.feeds


def setter(part, field, value):
    return lambda model: setattr(part(model), field, value)


FAULTS = {
    r"node '\w+' .*cycle": lambda m: m.graph.node[0].input.__setitem__(0, "relu1_0"),
    "node 'idle' .*cycle": lambda m: m.graph.node.append(helper.make_node("Neg", ["own"], ["own"], "idle")),
    "two tensors are named 'c0'": lambda m: m.graph.node[1].output.append("c0"),
    "node 'matmul0' .*'c0': it has 1200 bytes .* need 2400": lambda m: m.graph.initializer[0].dims.append(2),
    "node 'matmul0' .*'c0': .*passes the limit": lambda m: m.graph.initializer[0].dims.append(HUGE),
    "node 'matmul0' .*'c0': .*negative size": lambda m: m.graph.initializer[0].dims.append(-1),
    "node 'matmul0' .*type float8e5m2 is not": setter(lambda m: m.graph.initializer[0], "data_type", 19),
    "input 'x0': .*passes the limit": setter(
        lambda m: m.graph.input[0].type.tensor_type.shape.dim[0], "dim_value", HUGE
    ),
    "output 'lost': no node writes it": setter(lambda m: m.graph.output[0], "name", "lost"),
    "node 'relu1' .*declared as int64": lambda m: m.graph.output[0].CopyFrom(declare("relu1_0", np.int64(0), None)),
    "node 'relu1' .*the size 9": lambda m: m.graph.output[0].CopyFrom(declare("relu1_0", floats(), [2, 9])),
    "opset 30 is not supported": setter(lambda m: m.opset_import[0], "version", 30),
    "opset 5 is not supported for Relu": setter(lambda m: m.opset_import[0], "version", 5),
    "has no output": lambda m: m.graph.ClearField("output"),
    "has no graph": lambda m: m.ClearField("graph"),
}


@pytest.mark.parametrize("words", FAULTS)
def test_a_bad_graph(importer, words):
    model, feeds = dense()
    FAULTS[words](model)
    assert refusal(importer, model, feeds).match(words)


def write(importer, content):
    (importer.folder / "model.onnx").write_bytes(content)
    return importer.folder / "model.onnx"


def test_a_model_cut_off_anywhere(importer):
    model, feeds = dense()
    whole, feeds = model.SerializeToString(), importer.save_feeds(feeds)
    for size in [*range(100), *range(len(whole) - 60, len(whole))]:
        with pytest.raises(RefusedError, match=r"is cut off|is empty"):
            importer.lower(write(importer, whole[:size]), feeds)
    assert refusal(importer, write(importer, whole[:700]), feeds).match("cut off at byte 700, in or after tensor 'c0'")
    assert refusal(importer, write(importer, whole[:36]), feeds).match("in or after node 'matmul0")


def field(number, content):
    length, size = b"", len(content)
    while size > 127:
        length, size = length + bytes([size & 127 | 128]), size >> 7
    return bytes([number << 3 | 2]) + length + bytes([size]) + content


def nested_graphs():
    graph = b""
    for _ in range(3000):
        graph = field(1, field(5, field(6, graph)))
    return field(7, graph)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (nested_graphs, "nested too deeply"),
        (lambda: field(7, field(5, b"") * 2_000_000), "too many parts"),
        (lambda: b"version https://example.invalid/spec/v1\noid sha256:0\nsize 1\n", "must be a whole ONNX file"),
        (lambda: numpy_helper.from_array(floats(3)).SerializeToString(), "not an ONNX"),
    ],
)
def test_a_file_that_is_no_model(importer, content, words):
    assert refusal(importer, write(importer, content()), dense()[1]).match(words)


@pytest.mark.parametrize(
    ("entries", "words"),
    [
        ({"location": "../outside.bin"}, "outside the model's folder"),
        ({"location": "sub/../../outside.bin"}, "outside the model's folder"),
        ({"location": "{outside}"}, "outside the model's folder"),
        ({"location": "link"}, "outside the model's folder"),
        ({"location": "up/outside.bin"}, "outside the model's folder"),
        ({"location": "up/inner-twin/data"}, "outside the model's folder"),
        ({"location": "absent"}, "No such file"),
        ({"location": "pipe"}, "not a regular file"),
        ({"location": "data", "offset": "4"}, "ends at byte 1204"),
        ({"location": "data", "offset": "-4"}, "not a count of bytes"),
        ({"location": "data", "length": "9" * 30}, "not a count of bytes"),
        ({"location": "data", "length": "8"}, "has 8 bytes"),
        ({}, "no location"),
    ],
)
def test_bad_external_data(importer, tmp_path, entries, words):
    model, feeds = dense()
    weights, inner = model.graph.initializer[0], tmp_path / "inner"
    (inner / "sub").mkdir(parents=True)
    (tmp_path / "inner-twin").mkdir()
    for path in [tmp_path / "outside.bin", tmp_path / "inner-twin/data", inner / "data"]:
        path.write_bytes(weights.raw_data)
    (inner / "link").symlink_to(tmp_path / "outside.bin")
    (inner / "up").symlink_to(tmp_path)
    os.mkfifo(inner / "pipe")
    weights.ClearField("raw_data")
    weights.data_location = onnx.TensorProto.EXTERNAL
    for key, value in entries.items():
        weights.external_data.add(key=key, value=value.format(outside=tmp_path / "outside.bin"))
    (inner / "model.onnx").write_bytes(model.SerializeToString())
    assert refusal(importer, inner / "model.onnx", feeds).match(f"node 'matmul0' .*initializer 'c0': .*{words}")


ODD_NUMBERS = [0, 1, -1, 2, -2, 3, 7, 8, 9, 64, 2**31 - 1, 2**31, -(2**31), 2**32 + 1, 2**63 - 1, -(2**63)]


def mutate(model, r):
    """Changes one thing and leaves a well-formed file, so that the change reaches the lowering."""
    node, kind = r.choice(model.graph.node), r.randrange(6)
    lists = [tensor for tensor in model.graph.initializer if tensor.data_type == onnx.TensorProto.INT64]
    if kind == 0 and node.attribute:
        attribute = r.choice(node.attribute)
        attribute.i = r.choice(ODD_NUMBERS)
        attribute.ints[:] = [r.choice([number, number, r.choice(ODD_NUMBERS)]) for number in attribute.ints]
    elif kind <= 2 and lists:
        tensor = r.choice(lists)
        values = [r.choice([number, r.choice(ODD_NUMBERS)]) for number in numpy_helper.to_array(tensor).ravel()]
        values = r.choice([values, values, values[1:], [*values, 1]])
        tensor.CopyFrom(numpy_helper.from_array(np.int64(values), tensor.name))
    elif kind == 3:
        node.op_type = r.choice(model.graph.node).op_type
    elif kind == 4:
        names = ["", *(other.output[0] for other in model.graph.node), *(t.name for t in model.graph.initializer)]
        node.input[r.randrange(len(node.input))] = r.choice(names)
    elif model.graph.initializer:
        tensor = r.choice(model.graph.initializer)
        array = np.ones(r.choices(range(4), k=r.randrange(5)), r.choice(["f4", "f4", "i8", "?", "f8"]))
        tensor.CopyFrom(numpy_helper.from_array(array, tensor.name))


def test_mutants_are_run_or_refused(importer):
    """Any crash, broken contract or sanitizer's report fails inside `lower`."""
    r, lowered, total = random.Random(3), 0, 0
    for seed in range(16):
        chain = Chain(seed).grow(ALL, 12)
        feeds = importer.save_feeds(chain.feeds)
        for round_ in range(12):
            model = chain.model(chain.name)
            mutate(model, r)
            content = bytearray(model.SerializeToString())
            if round_ % 4 == 0:
                content[r.randrange(len(content))] = r.randrange(256)
            total += 1
            with contextlib.suppress(RefusedError):
                path = write(importer, content)
                if all(np.prod(shape) < 10**5 for _, shape in importer.lower(path, feeds)["outputs"]):
                    importer.run_plainly(path, feeds)
                lowered += 1
    assert 0.1 < lowered / total < 0.9

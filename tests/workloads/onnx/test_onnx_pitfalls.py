"""Mistakes that other importers have made, each against ONNX Runtime."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnx_models import Graph, RefusedError, assert_same, declare, floats, reference


@pytest.mark.parametrize(("kind", "extra"), [("MaxPool", {}), ("AveragePool", {"count_include_pad": 1})])
def test_ceil_mode_adds_no_window_that_starts_in_the_padding(importer, kind, extra):
    g = Graph(22)
    g.add(kind, g.input(floats(1, 2, 5, 6)), kernel_shape=[2, 2], strides=[2, 2], pads=[1] * 4, ceil_mode=1, **extra)
    assert importer.check(g).shape == (1, 2, 3, 4)


@pytest.mark.parametrize("padding", ["SAME_UPPER", "SAME_LOWER"])
@pytest.mark.parametrize(("kernel", "stride"), [(2, 1), (3, 2), (4, 3), (1, 2)])
def test_auto_pad_puts_the_odd_cell_on_its_side(importer, padding, kernel, stride):
    g = Graph(11)
    x = g.input(floats(1, 3, 13, 14))
    window = {"auto_pad": padding, "strides": [stride] * 2}
    convolved = g.add("Conv", x, floats(4, 3, kernel, kernel), **window)
    pooled = g.add("MaxPool", x, kernel_shape=[max(kernel, 2)] * 2, **window)
    assert importer.check(g, convolved, pooled).shape[2:] == (-(-13 // stride), -(-14 // stride))


@pytest.mark.parametrize("kind", ["Softmax", "LogSoftmax"])
@pytest.mark.parametrize("opset", [7, 12, 13])
def test_softmax_changed_in_opset_13(importer, kind, opset):
    g = Graph(opset)
    x = g.add("Conv", g.input(floats(2, 3, 4, 5)), floats(6, 3, 1, 1))
    found = importer.check(g, g.add(kind, x), g.add(kind, x, axis=1), g.add(kind, x, axis=2))
    shares = np.exp(found) if kind == "LogSoftmax" else found
    np.testing.assert_allclose(shares.sum((1, 2, 3) if opset < 13 else 3), 1, rtol=1e-5)


@pytest.mark.parametrize("opset", [7, 10, 11, 13])
@pytest.mark.parametrize(("low", "high"), [(-0.5, 0.25), (None, 0.25), (-0.5, None), (None, None)])
def test_clip_bounds_became_optional_inputs(importer, opset, low, high):
    g = Graph(opset)
    x = g.input(floats(40))
    if opset < 11:
        g.add("Clip", x, min=low, max=high)
    else:
        g.add("Clip", x, low or "", high or "")
    np.testing.assert_array_equal(importer.check(g), g.feeds[x].clip(low or -np.inf, high or np.inf))


@pytest.mark.parametrize("shape", [(1, 3, 8, 8), (5, 3, 6, 11)])
@pytest.mark.parametrize("declared", [["N", 3, "H", "W"], [None, 3, None, None], [-1, 3, -1, -1]])
def test_symbolic_sizes_are_bound_by_the_input(importer, shape, declared):
    g = Graph()
    x = g.add("Conv", g.input(floats(*shape), declared), floats(4, 3, 3, 3))
    rows = g.add("Unsqueeze", g.add("Gather", g.add("Shape", x), 0), [0])
    g.add("Reshape", x, g.add("Concat", rows, [-1], axis=0))
    assert importer.check(g).shape == (shape[0], 4 * (shape[2] - 2) * (shape[3] - 2))


@pytest.mark.parametrize("shape", [[1, 12], [1, -1]])
@pytest.mark.parametrize("ends_there", [False, True])
def test_a_batch_of_one_built_into_a_reshape_runs_item_by_item(importer, shape, ends_there):
    g = Graph()
    x = g.batch(floats(3, 3, 2, 2))
    y = g.add("Reshape", g.add("Relu", x), shape)
    y = y if ends_there else g.add("MatMul", y, floats(12, 12))
    model = g.model()
    model.graph.output[0].CopyFrom(declare(y, g.feeds[x], [1, 12]))
    with pytest.raises(RefusedError, match=r"node '(reshape|matmul)"):
        importer.lower(model, g.feeds)
    run = reference(model)
    assert_same(importer.infer(model, g.feeds), [np.concatenate([run({x: row[None]})[0] for row in g.feeds[x]])])


@pytest.mark.parametrize(("kind", "change"), [("ReduceSum", 13), ("ReduceMean", 18), ("ReduceMax", 18)])
@pytest.mark.parametrize("later", [False, True])
def test_reduce_axes_became_an_input(importer, kind, change, later):
    g = Graph(change if later else change - 1)
    x = g.input(floats(2, 3, 4, 5))
    some = g.add(kind, x, [1, -1], keepdims=0) if later else g.add(kind, x, axes=[1, -1], keepdims=0)
    others = [g.add(kind, x), *([g.add(kind, x, noop_with_empty_axes=1)] if later else [])]
    assert importer.check(g, some, *others).shape == (2, 4)


@pytest.mark.parametrize("one_file", [False, True])
def test_external_data_is_where_each_tensor_says(importer, tmp_path, one_file):
    g = Graph()
    x = g.add("Conv", g.batch(floats(2, 3, 5, 5)), floats(4, 3, 3, 3), floats(4, seed=1))
    g.add("Mul", x, g.add("Constant", value=numpy_helper.from_array(floats(4, 1, 1, seed=2), "scales")))
    path = tmp_path / "deep" / "model.onnx"
    (path.parent / "odd..name").mkdir(parents=True)
    onnx.save(g.model(), path, save_as_external_data=True, all_tensors_to_one_file=one_file, location="weights.bin",
              size_threshold=0, convert_attribute=True)  # fmt: skip
    model = onnx.load(path, load_external_data=False)
    assert not model.graph.node[1].attribute[0].t.raw_data
    entry = model.graph.initializer[1].external_data[0]
    (path.parent / "odd..name" / "link").symlink_to(path.parent / entry.value)
    entry.value = "odd..name/link"
    path.write_bytes(model.SerializeToString())
    assert_same(importer.infer(path, g.feeds), reference(g.model())(g.feeds))


@pytest.mark.parametrize("ir_version", [3, 7])
def test_weights_listed_as_inputs_are_not_fed(importer, ir_version):
    g = Graph(7)
    weights = floats(3, 4)
    g.inputs.append(declare(g.operand(weights), weights, weights.shape))
    g.add("MatMul", g.input(floats(2, 3)), "c0")
    model = g.model()
    model.ir_version = ir_version
    assert_same(importer.infer(model, g.feeds), reference(model)(g.feeds))


@pytest.mark.parametrize("dtype", ["f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "?"])
def test_tensors_may_be_lists_of_numbers(importer, dtype):
    values = np.arange(-3, 4).astype(dtype)
    g = Graph()
    kind = onnx.helper.np_dtype_to_tensor_dtype(values.dtype)
    g.constants.append(onnx.helper.make_tensor("listed", kind, [7], values.tolist()))
    g.add("Concat", g.input(values[:2]), "listed", axis=0)
    np.testing.assert_array_equal(importer.check(g)[2:], values)


def test_nodes_may_be_out_of_order_and_unused_ones_unknown(importer):
    g = Graph()
    x = g.input(floats(3, 4))
    y = g.add("Sub", g.add("Exp", g.add("Neg", x)), g.add("Relu", x))
    wanted = reference(g.model())(g.feeds)
    g.add("Det", y)
    g.nodes.reverse()
    assert_same(importer.infer(g.model(y), g.feeds), wanted)

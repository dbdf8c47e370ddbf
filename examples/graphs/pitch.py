"""Writes pitch.onnx, which pitch.yaml runs. It scores frames of 100 samples as low, middle or high in pitch."""

from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

# A sine of w radians a sample changes from one sample to the next by 2 sin(w / 2) of its own size.
constants = {
    "difference": np.float32([[[-1, 1]]]),
    "centres": np.float32(2 * np.sin(np.array([0.15, 0.45, 0.75]) / 2)),
    "sharpness": np.float32(-20),
    "axis": np.int64([1]),
}
nodes = [
    helper.make_node("Unsqueeze", ["frames", "axis"], ["signal"]),
    helper.make_node("Conv", ["signal", "difference"], ["changes"]),
    helper.make_node("ReduceL2", ["changes"], ["change"], axes=[2], keepdims=0),
    helper.make_node("ReduceL2", ["signal"], ["size"], axes=[2], keepdims=0),
    helper.make_node("Div", ["change", "size"], ["ratio"]),
    helper.make_node("Sub", ["ratio", "centres"], ["offsets"]),
    helper.make_node("Abs", ["offsets"], ["distances"]),
    helper.make_node("Mul", ["distances", "sharpness"], ["scores"]),
]
graph = helper.make_graph(
    nodes,
    "pitch",
    [helper.make_tensor_value_info("frames", TensorProto.FLOAT, ["batch", 100])],
    [helper.make_tensor_value_info("scores", TensorProto.FLOAT, ["batch", 3])],
    [numpy_helper.from_array(value, name) for name, value in constants.items()],
)
model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
onnx.save(model, Path(__file__).with_suffix(".onnx"))

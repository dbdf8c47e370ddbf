"""Weights and pictures that any machine with NumPy draws alike."""

import math
import zlib

import numpy as np
from onnx import TensorProto


def draw_weights(name, shape):
    """Uniform, with a spread that keeps the size of a rectified signal."""
    spread = 0.2 if len(shape) == 1 else math.sqrt(2 / math.prod(shape[1:]))
    values = np.random.default_rng(zlib.crc32(name.encode())).random(shape, np.float32)
    values -= 0.5
    values *= spread * math.sqrt(12)
    return values


def draw_pictures(count, side, seed):
    """Noise over coarse patches and a tint. Noise alone would average to the same features in every picture."""
    generator = np.random.default_rng(seed)
    cells = np.arange(side) * 4 // side
    patches = generator.normal(size=(count, 3, 4, 4))[:, :, cells][:, :, :, cells]
    tints, noise = generator.normal(size=(count, 3, 1, 1)), generator.normal(size=(count, 3, side, side))
    return np.ascontiguousarray(0.6 * (patches + tints + noise), np.float32)


def strip_weights(model):
    for tensor in model.graph.initializer:
        if tensor.dims and tensor.raw_data == draw_weights(tensor.name, tuple(tensor.dims)).tobytes():
            tensor.ClearField("raw_data")
    return model


def restore_weights(model):
    for tensor in model.graph.initializer:
        if tensor.data_type == TensorProto.FLOAT and not tensor.HasField("raw_data") and not tensor.float_data:
            tensor.raw_data = draw_weights(tensor.name, tuple(tensor.dims)).tobytes()
    return model

"""Random graphs. ONNX Runtime runs each step as it is added, which gives the next one its shapes."""

import random

import numpy as np
from onnx_models import Graph, floats, reference
from onnxruntime.capi import onnxruntime_pybind11_state as runtime

ORT_ERRORS = (runtime.Fail, runtime.InvalidArgument, runtime.InvalidGraph, runtime.RuntimeException)


class Chain(Graph):
    def __init__(self, seed, rows=None):
        super().__init__(19)
        self.random = r = random.Random(seed)
        shape = [rows or r.randint(1, 3), *(r.choice([1, 2, 3, 4, 6, 8]) for _ in range(r.choice([1, 2, 3, 3, 3, 4])))]
        self.name = self.batch(floats(*shape, seed=seed))
        self.seen = {self.name: tuple(shape)}

    def grow(self, steps, count):
        for _ in range(count):
            size = len(self.nodes), len(self.constants)
            name = self.random.choice(steps)(self, self.random, self.name, list(self.seen[self.name]))
            try:
                result = reference(self.model(name))(self.feeds)[0] if name else None
            except ORT_ERRORS:
                result = None
            if result is not None and 0 < result.size < 5000 and 0 < result.ndim < 7 and abs(result).max() < 1e4:
                self.name, self.seen[name] = name, result.shape
            else:
                del self.nodes[size[0] :], self.constants[size[1] :]
        return self

    def floats(self, *shape):
        return floats(*shape, seed=self.random.getrandbits(32))


def any_axis(r, shape):
    """The batch's is the rarest, so that many chains stay separable."""
    return r.randrange(len(shape)) if len(shape) < 2 or r.random() < 0.15 else r.randrange(1, len(shape))


def window(r, shape, pools):
    count = len(shape) - 2
    kernel = [r.randint(1, 4) for _ in range(count)]
    settings = {"kernel_shape": kernel, "strides": [r.randint(1, 3) for _ in range(count)]}
    # ONNX Runtime's automatic padding ignores dilations, and goes negative when a pool's stride passes its kernel.
    if r.random() < 0.3 and not (pools and max(np.subtract(settings["strides"], kernel)) > 0):
        return settings | {"auto_pad": r.choice(["SAME_UPPER", "SAME_LOWER", "VALID"])}
    dilations = [r.randint(1, 2) if size > 1 else 1 for size in shape[2:]]
    return settings | {"dilations": dilations, "pads": [r.randrange(k if pools else 4) for k in kernel * 2]}


def fits(shape, settings):
    """ONNX Runtime rounds a negative count of windows toward zero."""
    pads = np.reshape(settings.get("pads", [0] * 2 * (len(shape) - 2)), (2, -1)).sum(0)
    reach = (np.array(settings["kernel_shape"]) - 1) * settings.get("dilations", 1) + 1
    return "SAME" in settings.get("auto_pad", "") or all(reach <= pads + shape[2:])


def convolve(g, r, x, shape):
    if len(shape) not in {3, 4} or not fits(shape, settings := window(r, shape, False)):
        return None
    groups = r.choice([n for n in range(1, shape[1] + 1) if shape[1] % n == 0])
    filters = groups * r.randint(1, 3)
    weights = g.floats(filters, shape[1] // groups, *settings["kernel_shape"]) / 3
    return g.add("Conv", x, weights, *[g.floats(filters)] * r.randrange(2), group=groups, **settings)


def pool(g, r, x, shape):
    if len(shape) not in {3, 4, 5} or not fits(shape, settings := window(r, shape, True)):
        return None
    if r.random() < 0.5:
        return g.add("MaxPool", x, ceil_mode=r.randrange(2), **settings)
    return g.add("AveragePool", x, ceil_mode=r.randrange(2), count_include_pad=r.randrange(2), **settings)


def broadcast(g, r, x, shape):
    other = [size if r.random() < (0.5 if i else 0.1) else 1 for i, size in enumerate(shape)][
        r.randint(0, len(shape)) :
    ]
    kind = r.choice(["Add", "Sub", "Mul", "Mul", "Max", "Div"])
    if kind == "Div":
        return g.add(kind, x, np.asarray(abs(g.floats(*other)) + 1))
    return g.add(kind, *r.sample([x, g.floats(*other)], 2))


def rejoin(g, r, x, shape):
    earlier = [name for name, seen in g.seen.items() if len(seen) <= len(shape)]
    other = r.choice([name for name in earlier if list(g.seen[name]) == shape] if r.random() < 0.7 else earlier)
    if r.random() < 0.3:
        return g.add("Concat", x, other, axis=any_axis(r, shape))
    return g.add(r.choice(["Add", "Add", "Sub", "Mul"]), *r.sample([x, other], 2))


def activate(g, r, x, shape):
    kind = r.choice(["Relu", "Tanh", "LeakyRelu", "HardSwish", "Abs", "Sigmoid", "Elu"])
    return g.add("Mul", x, g.add(kind, x)) if r.random() < 0.2 else g.add(kind, x)


def normalize(g, r, x, shape):
    axis, kind = any_axis(r, shape), r.randrange(3)
    if kind == 0 or len(shape) < 2:
        return g.add("Softmax", x, axis=axis)
    if kind == 1:
        return g.add("LayerNormalization", x, g.floats(*shape[axis:]), g.floats(*shape[axis:]), axis=axis, epsilon=0.1)
    return g.add("BatchNormalization", x, *g.floats(3, shape[1]), abs(g.floats(shape[1])) + 0.5)


def reduce(g, r, x, shape):
    axes = list({any_axis(r, shape) for _ in range(r.randint(1, 2))})
    return g.add(r.choice(["ReduceMean", "ReduceMax", "ReduceL2"]), x, axes, keepdims=r.randrange(2))


def multiply(g, r, x, shape):
    stack = [size if r.random() < 0.5 else 1 for size in shape[:-2]][r.randint(0, len(shape)) :]
    kind = r.randrange(5)
    if kind == 0 and len(shape) > 1:
        swapped = [*range(len(shape) - 2), len(shape) - 1, len(shape) - 2]
        return g.add("MatMul", *r.sample([x, g.add("Transpose", x, perm=swapped)], 2))
    if kind == 1 and len(shape) > 1:
        return g.add("MatMul", g.floats(*stack, 3, shape[-2]), x)
    if len(shape) == 2:
        return g.add("Gemm", x, g.floats(3, shape[1]), g.floats(3), transB=1, alpha=0.5, beta=r.choice([1.0, 2.0]))
    return g.add("MatMul", x, g.floats(shape[-1]) if kind == 2 else g.floats(*stack, shape[-1], r.randint(1, 4)))


def transpose(g, r, x, shape):
    kept = int(r.random() < 0.7)
    return g.add("Transpose", x, perm=[*range(kept), *r.sample(range(kept, len(shape)), len(shape) - kept)])


def reshape(g, r, x, shape):
    kept = r.random() < 0.7
    left, sizes = int(np.prod(shape[kept:])), []
    for _ in range(r.randrange(4)):
        sizes.append(r.choice([n for n in range(1, left + 1) if left % n == 0]))
        left //= sizes[-1]
    sizes.append(-1 if r.random() < 0.5 else left)
    if not kept:
        return g.add("Reshape", x, r.sample(sizes, len(sizes)))
    first = r.choice([[0], [-1], [shape[0]], g.add("Shape", x, end=1)])
    return g.add("Reshape", x, g.add("Concat", first, sizes, axis=0))


def rearrange(g, r, x, shape):
    axis, kind = any_axis(r, shape), r.randrange(6)
    if kind == 0:
        return g.add("Flatten", x, axis=axis)
    if kind == 1:
        return g.add("Squeeze", x, [axis])
    if kind == 2:
        return g.add("Tile", x, [r.randint(1, 3) if i == axis else 1 for i in range(len(shape))])
    if kind == 3:
        return g.add("Expand", g.add("Unsqueeze", x, [axis]), [r.randint(1, 3), *shape[axis:]])
    if kind == 4:
        return g.add("SpaceToDepth", x, blocksize=2)
    return g.add("DepthToSpace", x, blocksize=2, mode=r.choice(["DCR", "CRD"]))


def cut(g, r, x, shape):
    axis, kind = any_axis(r, shape), r.randrange(3)
    size = shape[axis]
    if kind == 0:
        start, end = r.randint(-size, size + 1), r.choice([r.randint(-size - 2, size + 2), 2**62, -(2**62)])
        return g.add("Slice", x, [start], [end], [axis], [r.choice([1, 1, 2, -1, -3])])
    if kind == 1:
        first = r.randint(0, size)
        return r.choice(g.add("Split", x, [first, size - first], axis=axis, outputs=2))
    indices = np.random.default_rng(r.getrandbits(32)).integers(-size, size, r.choice([(), (1,), (3,), (2, 2)]))
    return g.add("Gather", x, np.asarray(indices), axis=axis)


def pad(g, r, x, shape):
    axis, mode = any_axis(r, shape), r.choice(["constant", "reflect", "edge", "wrap"])
    pads = [r.randint(-1 if mode == "constant" else 0, shape[axis] - 1) for _ in range(2)]
    return g.add("Pad", x, pads, 0.5, [axis], mode=mode) if -min(pads) < shape[axis] else None


def resize(g, r, x, shape):
    if len(shape) != 4:
        return None
    settings = {
        "mode": r.choice(["nearest", "nearest", "linear", "cubic"]),
        "nearest_mode": r.choice(["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]),
        "coordinate_transformation_mode": r.choice(["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"]),
    }
    if r.random() < 0.5:
        return g.add("Resize", x, "", np.float32([1, 1, *r.choices([0.5, 1, 1.5, 2, 3], k=2)]), **settings)
    sizes = g.add("Concat", g.add("Shape", x, end=2), [r.randint(2, 9), r.randint(2, 9)], axis=0)
    return g.add("Resize", x, "", "", sizes, **settings)


WINDOWS = [convolve, pool]
FUSIBLE = [convolve, multiply, broadcast, broadcast, rejoin, activate, normalize]
VIEWS = [transpose, transpose, reshape, reshape, rearrange, cut, pad, resize, reduce]
ALL = WINDOWS + FUSIBLE + VIEWS

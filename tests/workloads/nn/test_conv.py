"""Convolutions, forward and backward, against PyTorch's in float64, on every device, with its library or without."""

import ctypes.util
import os
import subprocess

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file, save_file

ACTIVATIONS = [torch.nn.Identity(), torch.relu, torch.tanh]
# batch, height, width, channels, filters, the kernel's height and width, stride, activation
SHAPES = [
    (4, 84, 84, 4, 32, 8, 8, 4, 1),  # The weights' gradient is a long sum.
    (6, 20, 20, 32, 64, 4, 4, 2, 1),
    (5, 23, 17, 3, 7, 5, 2, 3, 2),  # The kernel never reaches some columns.
    (1, 9, 11, 1, 1, 1, 1, 2, 0),
    (3, 13, 14, 37, 35, 6, 5, 1, 0),  # Each output is a long sum.
    (7, 7, 5, 64, 67, 7, 5, 1, 1),  # Dense.
    (70, 1, 1, 33, 5, 1, 1, 1, 2),
]


def random_shape(random):
    batch, channels, filters, stride = (int(random.integers(1, top)) for top in (10, 20, 70, 5))
    kernel = random.integers(1, 6, 2)
    return (batch, *(kernel + random.integers(0, 12, 2)), channels, filters, *kernel, stride, random.integers(3))


def reference(shape, random):
    """What the probe is given, and what it should find."""
    batch, height, width, channels, filters, *kernel, stride, activation = map(int, shape)
    sizes = {"input": (batch, height, width, channels), "weights": (filters, *kernel, channels), "biases": (filters,)}
    given = {name: random.normal(size=size).astype(np.float32) for name, size in sizes.items()}
    given["weights"] /= np.sqrt(given["weights"][0].size)
    x, w, b = (torch.tensor(array, dtype=torch.float64, requires_grad=True) for array in given.values())
    sums = torch.conv2d(x.permute(0, 3, 1, 2), w.permute(0, 3, 1, 2), b, stride).permute(0, 2, 3, 1)
    y = ACTIVATIONS[activation](sums)
    # Rounding may move a sum across the kink of ReLU, so those near it get no gradient.
    given["output"] = np.ascontiguousarray(random.normal(size=y.shape) * (sums.abs() > 1e-2).numpy(), np.float32)
    y.backward(torch.tensor(given["output"], dtype=torch.float64))
    return given, {"input": x.grad, "weights": w.grad, "biases": b.grad, "output": y.detach()}


def run_probe(build, device, words, **variables):
    command = [build / "tests" / "probe_conv", device["id"], *map(str, words)]
    return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, check=False)


@pytest.mark.parametrize(
    ("device", "method", "variables"),
    [
        ("cpu", "oneDNN", {}),
        ("cpu", "Levada", {"LEVADA_ONEDNN": "none"}),
        ("cuda", "cuDNN", {"TF32": "1"}),
        ("cuda", "Levada", {}),
        ("opencl", "Levada", {}),
    ],
    indirect=["device"],
)
def test_outputs_and_gradients_are_pytorchs(build, tmp_path, device, method, variables):
    if method == "oneDNN" and not ctypes.util.find_library("dnnl"):
        pytest.skip("oneDNN is not installed")
    random = np.random.default_rng(0)
    shapes, words, wanted = SHAPES + [random_shape(random) for _ in range(5)], [], []
    for i, shape in enumerate(shapes):
        given, expected = reference(shape, random)
        save_file(given, tmp_path / f"{i}.in")
        words += [tmp_path / f"{i}.in", tmp_path / f"{i}.out", *shape]
        wanted.append(expected)
    result = run_probe(build, device, words, **variables)
    assert result.returncode == 0, result.stderr
    if method == "cuDNN" and "cuDNN" not in result.stdout:
        pytest.skip("cuDNN is not installed")
    assert result.stdout.split()[:2] == [method, method]
    tolerance = 3e-3 if "TF32" in variables else 2e-5
    for i, expected in enumerate(wanted):
        for name, found in load_file(tmp_path / f"{i}.out").items():
            largest = expected[name].abs().max().item()
            np.testing.assert_allclose(
                found, expected[name], rtol=0, atol=tolerance * largest, err_msg=f"{shapes[i]} {name}"
            )


@pytest.mark.parametrize(
    ("device", "variable"), [("cpu", "LEVADA_ONEDNN"), ("cuda", "LEVADA_CUDNN")], indirect=["device"]
)
def test_a_named_library_that_is_missing_is_reported(build, tmp_path, device, variable):
    result = run_probe(build, device, ["-", "-", *SHAPES[0]], **{variable: str(tmp_path / "absent.so")})
    assert result.returncode == 1
    assert "cannot load" in result.stderr
    assert "absent.so" in result.stderr

"""The networks in examples/cal and bench/cal."""

import re
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[3]
EXAMPLES = ROOT / "examples/cal"


def test_hello_greets(levada):
    printed = levada.run("run", EXAMPLES / "hello/Hello.xdf", "--set", "NAME=you").stdout
    assert printed == "Hello, you!\nHello again, you (2)\nHello again, you (3)\n"


def test_the_fir_is_a_convolution(levada, tmp_path):
    [taps] = re.findall(r"TAPS\[64\] = \[([^]]*)\]", (EXAMPLES / "fir/Fir.cal").read_text())
    noise = np.random.default_rng(0).integers(-(2**15), 2**15, 20_001)
    samples = np.concatenate([noise, np.repeat([-(2**15), 2**15 - 1, -(2**15)], 100)])  # The steps overshoot.
    samples.astype("<i2").tofile(tmp_path / "in.raw")
    report = levada.json("run", EXAMPLES / "fir/LowPass.xdf", "-i", "in.raw", "-w", "out.raw")
    expected = np.convolve(samples, list(map(int, taps.split(","))))[: len(samples)] >> 15
    np.testing.assert_array_equal(np.fromfile(tmp_path / "out.raw", "<i2"), expected.clip(-(2**15), 2**15 - 1))
    assert [actor["pattern"] for actor in report["actors"]] == [None, "window", None]


def test_the_mandelbrot_set_is_drawn_by_one_kernel(levada, tmp_path, device):
    width, height, depth = 96, 70, 50
    sizes = f"--set=WIDTH={width}", f"--set=HEIGHT={height}", f"--set=DEPTH={depth}"
    report = levada.json(
        "run", EXAMPLES / "mandelbrot/Mandelbrot.xdf", *sizes, "-w", "set.pgm", "--device", device["id"]
    )
    real, imaginary = np.meshgrid(
        np.arange(width) * (3 / width) - 2.25, (np.arange(height) - height // 2) * (3 / width)
    )
    x, y, steps = np.zeros_like(real), np.zeros_like(real), np.zeros(real.shape, int)
    for _ in range(depth):
        inside = x * x + y * y <= 4
        x, y, steps = (
            np.where(inside, x * x - y * y + real, x),
            np.where(inside, 2 * x * y + imaginary, y),
            steps + inside,
        )
    greys = np.where(steps == depth, 0, 255 - 4080 // (steps + 16)).astype(np.uint8)
    assert (tmp_path / "set.pgm").read_bytes() == f"P5\n{width}\n{height}\n255\n".encode() + greys.tobytes()
    assert report["plan"]["placement"] == {"pixels": "cpu", "shade": device["id"], "write": "cpu"}


def test_the_networks_of_the_benchmarks_are_valid(levada):
    levada.run("check", *(ROOT / "bench/cal").glob("*.xdf"), "-I", EXAMPLES)

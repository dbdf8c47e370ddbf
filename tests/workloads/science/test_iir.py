"""`iir` against SciPy."""

import json
import subprocess

import numpy as np
import pytest
from scipy import signal
from scipy.io import wavfile

LOW = signal.butter(6, 0.1, output="sos")
RUMBLE = signal.butter(4, 20, "highpass", fs=48000, output="sos")
TOLERANCE = {np.float32: 2e-5, np.float64: 1e-11}


def noise(*shape, dtype=np.float64, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(dtype)


def miss(found, expected):
    return np.abs(found - expected).max() / np.abs(expected).max()


def cascade(sos, x):
    return signal.sosfilt(sos, x.astype(np.float64), axis=0)


def parallel(bank, direct, x):
    x = x.astype(np.float64)
    return direct * x + sum(signal.lfilter(row[:2], [1, *row[2:]], x, axis=0) for row in bank)


def denominators(rng, count):
    """Rows of a1, a2, with complex, real, double and single poles."""
    rows = []
    for kind in rng.integers(4, size=count):
        a, b = rng.uniform(-0.98, 0.98, 2)
        pair = a * np.exp([3j * b, -3j * b])
        rows.append(np.poly([pair, [a, b], [a, a], [a, 0]][kind]).real[1:])
    return np.array(rows)


def random_problem(seed, dtype):
    rng = np.random.default_rng(seed)
    x = noise(rng.choice([1, 2, 17, 513, 2500, 9001]), rng.choice([1, 2, 3, 7, 16, 37, 70]), dtype=dtype, seed=seed)
    settings = {"chunk": int(rng.integers(len(x) // 5, len(x)) + 1)}
    count = rng.integers(1, 6)
    if seed % 2:
        bank = np.hstack([rng.standard_normal((count, 2)), denominators(rng, count)])
        return x, settings | {"bank": bank, "direct": 0.7}, parallel(bank, 0.7, x)
    sos = np.hstack([rng.standard_normal((count, 3)), np.ones((count, 1)), denominators(rng, count)])
    return x, settings | {"sos": sos * rng.uniform(-3, 3, (count, 1))}, cascade(sos, x)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_random_filters_match_scipy_across_chunks(apply, dtype):
    for seed in range(16):
        x, settings, expected = random_problem(seed, dtype)
        found = apply("iir", x, **settings)
        assert (found.dtype, found.shape) == (dtype, x.shape)
        assert miss(found, expected) < TOLERANCE[dtype], seed


@pytest.mark.parametrize("isa", ["scalar", "avx2", "avx512"])
def test_each_instruction_set(package, monkeypatch, isa):
    monkeypatch.setenv("LEVADA_ISA", isa)
    for seed in range(100, 124):
        dtype = [np.float32, np.float64][seed // 2 % 2]
        x, settings, expected = random_problem(seed, dtype)
        assert miss(package.apply("iir", x, device="cpu", **settings), expected) < TOLERANCE[dtype], seed


@pytest.mark.parametrize("chunk", [1, 15, 16, 511, 512, 513, 1088, 2176, 2177, 10**6])
def test_a_long_memory_survives_any_chunk(apply, chunk):
    x = noise(min(40 * chunk + 3, 70001))
    assert miss(apply("iir", x, sos=RUMBLE, chunk=chunk), cascade(RUMBLE, x)) < 1e-10


@pytest.mark.parametrize(
    "sos",
    [
        RUMBLE,
        signal.butter(6, 30, fs=48000, output="sos"),
        signal.tf2sos(*signal.iirnotch(50, 30, fs=48000)),
        signal.ellip(5, 0.5, 60, [40, 60], "bandpass", fs=48000, output="sos"),
        signal.butter(1, 5, "highpass", fs=48000, output="sos"),
    ],
)
def test_float32_with_poles_near_one_is_no_worse_than_scipy(apply, sos):
    x = noise(150000, dtype=np.float32) + np.float32(0.5)
    for given in sos, sos.astype(np.float32):
        truth = cascade(given.astype(np.float64), x)
        theirs = miss(signal.sosfilt(sos.astype(np.float32), x), truth)
        assert miss(apply("iir", x, sos=given), truth) <= theirs + 2 * np.finfo(np.float32).eps


def test_a_long_cascade_whose_gain_is_too_small_for_float32(apply):
    sos = signal.butter(38, 0.03, output="sos")
    assert sos[0, 0] < 1e-46
    x = noise(6000, 3, dtype=np.float32)
    assert miss(apply("iir", x, sos=sos, chunk=2500), cascade(sos, x)) < 1e-3


def test_a_large_bank(apply):
    rng = np.random.default_rng(1)
    bank = np.hstack([rng.standard_normal((256, 2)), denominators(rng, 256)])
    x = noise(3000, 5, dtype=np.float32)
    assert miss(apply("iir", x, bank=bank, direct=3), parallel(bank, 3, x)) < 2e-5


def test_long_and_wide_signals(apply):
    for shape in (1_200_000,), (600_000, 2), (2300, 1030):
        x = noise(*shape, dtype=np.float32)
        assert miss(apply("iir", x, sos=LOW[:2]), cascade(LOW[:2], x)) < 2e-5


@pytest.mark.parametrize("radius", [0.3, 0.9, 0.97])
def test_only_what_is_forgotten_is_left_out(package, radius):
    x = noise(70000, 64)
    sos = [[1, 0, 0, 1, -2 * radius, radius**2], [1, -1, 0, 1, radius, 0]]
    assert miss(package.apply("iir", x, sos=sos, device="cpu"), cascade(sos, x)) < 1e-12


def test_features_and_cores_change_nothing(apply):
    x = noise(90000, 2, dtype=np.float32)
    usual = apply("iir", x, sos=RUMBLE)
    np.testing.assert_array_equal(apply("iir", x, sos=RUMBLE, threads=1), usual)
    for features in {"shuffles": False}, {"shared-memory": False}:
        assert miss(apply("iir", x, sos=RUMBLE, features=features), usual) < 1e-5


def test_integers_become_float64_and_nothing_stays_nothing(apply):
    x = (noise(300) * 1000).astype(np.int16)
    found = apply("iir", x, sos=LOW[0])
    assert found.dtype == np.float64
    assert miss(found, cascade(LOW[:1], x)) < 1e-12
    for shape in (0,), (0, 2), (5, 0):
        assert apply("iir", np.zeros(shape), sos=LOW).shape == shape


def test_a_wav_file_keeps_its_rate(build, device, tmp_path):
    x = noise(5000, 2, dtype=np.float32) / 8
    wavfile.write(tmp_path / "in.wav", 22050, x)
    np.savetxt(tmp_path / "sos.csv", LOW, delimiter=",")
    command = [build / "levada", "run", "iir", "in.wav", "out.wav", "--set", "sos=sos.csv", "--set", "chunk=999"]
    done = subprocess.run([*command, "--device", device["id"], "--json"], cwd=tmp_path, capture_output=True, check=True)
    json.loads(done.stdout)
    rate, found = wavfile.read(tmp_path / "out.wav")
    assert rate == 22050
    assert miss(found, cascade(LOW, x)) < 2e-5


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "found neither"),
        ({"sos": LOW, "bank": [1, 0, 0, 0]}, "found both"),
        ({"sos": [LOW[0], [1, 0, 0, 1, 0, 1.21]]}, "section 1 of sos has a pole of radius 1.1;"),
        ({"sos": [1, 0, 0, 2, -5, 2]}, "radius 2;"),
        ({"sos": [1, 0, 0, 1, -1, 0]}, "radius 1;"),
        ({"bank": [1, 0, -1.2, 1]}, "section 0 of bank has a pole of radius 1;"),
        ({"bank": [1, 0, -(1 - 1e-10), 0]}, "unstable in float32"),
        ({"bank": [1e60, 0, 0.5, 0]}, "too large for float32"),
        ({"sos": [1, 0, 0, 0, 0, 0]}, "a0 = 0"),
        ({"sos": [1, 0, 0, 1, np.nan, 0]}, "(?i)nan"),
        ({"sos": LOW[:, :5]}, "rows of 5 numbers"),
        ({"sos": np.zeros((0, 6))}, "0 sections|empty"),
        ({"sos": LOW, "direct": 1}, "only a bank"),
        ({"sos": LOW, "chunk": 0}, "chunk"),
    ],
)
def test_a_bad_filter_is_refused(package, settings, message):
    with pytest.raises(ValueError, match=message):
        package.apply("iir", noise(10, dtype=np.float32), **settings)


@pytest.mark.parametrize(
    ("x", "message"),
    [(np.zeros((2, 2, 2)), "3 axes"), (np.array([0, np.nan]), "(?i)nan"), (np.ones(3, complex), "complex")],
)
def test_a_bad_signal_is_refused(apply, x, message):
    with pytest.raises(ValueError, match=message):
        apply("iir", x, sos=LOW)


def test_a_narrow_band_of_high_order_stays_in_float32_between_its_sections(apply):
    sos, x = signal.butter(32, (40, 100), "bandpass", fs=48000, output="sos"), 1e4 * noise(30000, dtype=np.float32)
    assert miss(apply("iir", x, sos=sos), cascade(sos, x)) < 1e-3


def test_a_signal_that_looks_transposed_gets_a_warning(apply):
    with pytest.warns(UserWarning, match="as 5000 channels of length 2; .* transpose"):
        apply("iir", noise(2, 5000), sos=signal.butter(2, 0.1, output="sos"))


def test_any_length_of_no_channels(package):
    assert package.apply("iir", np.zeros((2**58, 0)), sos=[1, 0, 0, 1, 0, 0]).shape == (2**58, 0)

"""`fdtd` against analytic results, and against Yee's scheme in float64 NumPy and SI units."""

import itertools

import numpy as np
import pytest
from scipy import constants, signal

C, EPSILON, MU = constants.c, constants.epsilon_0, constants.mu_0
DX = 1e-3
DT = 0.99 * DX / C / np.sqrt(3)


def pulse(steps, frequency=C / (20 * DX), dt=DT):
    phase = 2 * np.pi * frequency * dt * (np.arange(steps) + 0.5) - 6
    return -phase * np.exp((1 - phase**2) / 2)


def yee(permittivity, boundary, sources, waveform, dt=DT, thickness=10, conductivity=0):
    """Yields the fields after each step."""
    shape = permittivity.shape
    fields = np.zeros((6, *shape))
    psi = {}

    def slope(component, axis):
        field, n = fields[component], shape[axis]
        d = (np.roll(field, -1, axis) - field if component < 3 else field - np.roll(field, 1, axis)) / DX
        if boundary[axis] != "absorbing":
            return d
        place = np.arange(n) + (0.5 if component < 3 else 0)
        depth = np.clip(1 - np.minimum(place, n - place) / thickness, 0, 1).reshape([-1] + [1] * (2 - axis))
        sigma, alpha = 2.4 * depth**3 * C / DX, 0.002 * (1 - depth) * C / DX
        decay = np.exp(-(sigma + alpha) * dt)
        psi[component, axis] = decay * psi.get((component, axis), 0) + sigma / (sigma + alpha) * (decay - 1) * d
        return d + psi[component, axis]

    def curl(base):
        return np.array(
            [slope(base + (c + 2) % 3, (c + 1) % 3) - slope(base + (c + 1) % 3, (c + 2) % 3) for c in range(3)]
        )

    current = np.zeros((3, *shape))
    for component, *at, amplitude in sources:
        current[(component, *(slice(None) if i < 0 else i for i in at))] += amplitude
    inertia = EPSILON * permittivity / dt
    for value in waveform:
        fields[3:] -= dt / MU * curl(0)
        fields[:3] = ((inertia - conductivity / 2) * fields[:3] + curl(3) - value * current) / (
            inertia + conductivity / 2
        )
        for c, axis in itertools.permutations(range(3), 2):
            if boundary[axis] != "periodic":
                np.moveaxis(fields[c], axis, 0)[0] = 0
        yield fields


def miss(found, expected):
    return np.abs(found - expected).max() / np.abs(expected).max()


def check_against_the_model(apply, shape, seed):
    rng = np.random.default_rng(seed)
    kinds = ["periodic", "conducting", "absorbing", "absorbing"]
    boundary = [str(rng.choice(kinds[: 4 if n > 6 else 2 if n > 1 else 1])) for n in shape]
    permittivity = rng.uniform(1, 4, shape).astype(np.float32)
    sources = [[c, *(int(rng.integers(n > 1, n)) for n in shape), rng.normal()] for c in (0, 1, 2, 0)]
    sources[3][1:3] = -1, -1
    sources += [sources[0], [1, *(n - 1 for n in shape), 1.0], [2, *(min(1, n - 1) for n in shape), 1.0]]
    probes = [[c, *(int(rng.integers(n)) for n in shape)] for c in range(6)]
    waveform = np.append(rng.standard_normal(20), np.zeros(10 + seed % 2))
    shared = {"thickness": 3, "conductivity": seed % 3 * 0.4}
    series = []
    for fields in yee(permittivity.astype(np.float64), boundary, sources, waveform, **shared):
        series.append([fields[tuple(probe)] for probe in probes])
    settings = {"boundary": ",".join(boundary), "sources": sources, "waveform": waveform[:20], "time_step": DT}
    settings |= shared | {"steps": len(waveform)}
    found = apply("fdtd", permittivity, output="fields", **settings)
    assert (found.dtype, found.shape) == (np.float32, fields.shape)
    units = np.repeat([1, MU * C], 3)
    assert miss(found.T * units, fields.T * units) < 1e-5, (shape, boundary)
    found = apply("fdtd", permittivity, probes=probes, **settings)
    assert np.abs((found - series) * units).max() < 1e-5 * np.abs(fields.T * units).max(), (shape, boundary)


SHAPES = [(1, 1, 1), (2, 3, 2), (9, 8, 7), (7, 21, 9), (33, 7, 10), (1, 40, 1), (150, 130, 1), (3, 2, 259)]
SHAPES += [(35, 18, 65), (9, 41, 66), (17, 1, 64), (8, 9, 132)]


@pytest.mark.parametrize(("seed", "shape"), list(enumerate(SHAPES)))
def test_random_grids_match_the_model(apply, seed, shape):
    check_against_the_model(apply, shape, seed)


@pytest.mark.parametrize("isa", ["scalar", "avx2", "avx512"])
def test_each_instruction_set(package, monkeypatch, isa):
    monkeypatch.setenv("LEVADA_ISA", isa)
    for seed in range(20, 30):
        shape = tuple(int(n) for n in np.random.default_rng(seed).integers(1, [12, 12, 50]))
        check_against_the_model(lambda *a, **k: package.apply(*a, device="cpu", **k), shape, seed)


def test_the_defaults_are_a_pulse_and_a_probe_in_a_stretched_grid(apply):
    coarse = np.random.default_rng(0).uniform(1, 3, (2, 3, 1)).astype(np.float32)
    fine = np.broadcast_to(coarse.repeat(14, 0).repeat(8, 1), (28, 24, 22))
    model = yee(fine.astype(np.float64), ["absorbing"] * 3, [[2, 14, 12, 11, 1]], pulse(80))
    found = apply("fdtd", coarse, cells=fine.shape, steps=80)
    assert miss(found[:, 0], np.array([fields[2, 16, 12, 11] for fields in model])) < 1e-4
    np.testing.assert_array_equal(apply("fdtd", fine.copy(), steps=80, threads=1), found)


def test_the_cores_change_nothing(package):
    settings = {"cells": (67, 30, 40), "steps": 70, "output": "fields", "device": "cpu"}
    np.testing.assert_array_equal(*(package.apply("fdtd", np.array(2.0), threads=n, **settings) for n in (1, 2)))


def test_a_cavity_rings_at_its_analytic_frequencies(apply):
    cells, permittivity, steps = np.array([20, 16, 12]), 2.25, 9000
    sources = [[0, 3, 5, 4], [1, 6, 3, 5], [2, 7, 5, 2]]
    probes = [[c, 13, 11, 7] for c in range(3)]
    settings = {"boundary": "conducting", "sources": sources, "probes": probes, "frequency": 12e9, "steps": steps}
    series = apply("fdtd", np.array(permittivity), cells=cells, **settings)[200:]
    spectrum = np.linalg.norm(np.fft.rfft(series.T * signal.get_window("blackman", len(series)), 1 << 17), axis=0)
    peaks = np.fft.rfftfreq(1 << 17, DT)[signal.find_peaks(spectrum, height=spectrum.max() / 100)[0]]
    modes = [m for m in itertools.product(range(4), repeat=3) if np.count_nonzero(m) >= 2]
    expected = np.unique([C / np.sqrt(permittivity) / 2 * np.linalg.norm(m / (cells * DX)) for m in modes])
    np.testing.assert_allclose(peaks[:5], expected[:5], rtol=0.01)


@pytest.mark.parametrize(
    ("permittivity", "inner", "margin", "steps"),
    [(1, (12, 12, 12), 26, 110), (1, (80, 8, 0), 90, 260), (12, (30, 30, 0), 80, 700)],
)
def test_the_absorbing_boundary_reflects_under_minus_40_db(apply, permittivity, inner, margin, steps):
    """The probes are beside faces, edges and corners. In the narrow grid, waves meet the layer at up to 84 degrees."""

    def run(pad, boundary):
        cells = [n + 2 * pad if n else 1 for n in inner]
        spots = [[pad + 1, pad + n // 2, pad + n - 2] if n else [0] for n in inner]
        source = [pad + n // 2 - (axis == 0) * (n // 3) if n else 0 for axis, n in enumerate(inner)]
        probes = [[2, *at] for at in itertools.product(*spots)]
        settings = {"cells": cells, "sources": [2, *source], "probes": probes, "steps": steps, "boundary": boundary}
        return apply("fdtd", np.array(permittivity), frequency=C / (20 * DX) / np.sqrt(permittivity), **settings)

    far = run(10 + margin, "conducting")

    def decibels(series):
        return 20 * np.log10(np.abs(series - far).max(axis=0) / np.abs(far).max(axis=0)).max()

    assert decibels(run(10, "absorbing")) < -40
    assert decibels(run(10, "conducting")) > -10


def test_a_plane_wave_has_its_analytic_strength_and_fresnel_s_reflection(apply):
    permittivity = np.array([1, 4]).reshape(2, 1, 1)
    settings = {"cells": (400, 2, 3), "boundary": "absorbing,periodic,periodic", "frequency": C / (60 * DX)}
    series = apply("fdtd", permittivity, sources=[1, 40, -1, -1], probes=[1, 60, 1, 2], steps=800, **settings)[:, 0]
    assert np.abs(series[:350]).max() == pytest.approx(MU * C * DX / 2, rel=0.01)
    incident, reflected = np.abs(np.fft.rfft(series.reshape(2, -1))[:, 2])
    assert reflected / incident == pytest.approx(1 / 3, rel=0.01)


def test_fields_die_away_in_a_long_run(apply):
    series = apply("fdtd", np.array(1.0), cells=(14, 14, 14), thickness=4, steps=5000)[:, 0]
    assert np.abs(series[-500:]).max() < 1e-4 * np.abs(series).max()


@pytest.mark.parametrize(
    ("least", "settings", "message"),
    [
        (0, {}, "permittivity of 0;"),
        (-2, {}, "permittivity of -2;"),
        (np.nan, {}, "(?i)nan"),
        (0.25, {}, "stability limit of 9.629166e-13 s"),
        (1, {"time_step": 1.926e-12}, "stability limit of 1.925833e-12 s"),
    ],
)
def test_a_bad_permittivity_or_step_is_refused(apply, least, settings, message):
    permittivity = np.full((23, 22, 21), 4.0)
    permittivity[20, 3, 17] = least
    with pytest.raises(ValueError, match=message):
        apply("fdtd", permittivity, **settings)


def test_a_dense_medium_allows_a_longer_step(apply):
    series = apply("fdtd", np.array(4.0), cells=(8, 8, 8), boundary="periodic", time_step=2 * DT)
    assert 0 < np.abs(series).max() < 1


@pytest.mark.parametrize("side", [20000, 2**22, 2**30])
@pytest.mark.parametrize("output", ["probes", "fields"])
def test_a_grid_larger_than_memory_is_refused(apply, side, output):
    with pytest.raises(MemoryError, match=f"a grid of {side} x {side} x {side} cells needs"):
        apply("fdtd", np.array(1.0), cells=(side,) * 3, output=output)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"cells": (30, 30)}, "expected nx,ny,nz"),
        ({"cells": (30, 30, 0)}, "0 cells along z"),
        ({"cells": (30, 30.5, 30)}, "30.5 cells along y"),
        ({"cells": (1, 30, 30)}, "2 cells along x; expected at most"),
        ({"cells": (30, 20, 30)}, "20 cells along y; expected more than the 20"),
        ({"boundary": "open"}, "expected absorbing, periodic or conducting"),
        ({"boundary": "periodic,periodic"}, "three of them"),
        ({"boundary": "periodic,periodic,periodic,"}, "three of them"),
        ({"sources": [3, 5, 5, 5]}, "source 0 has the component 3"),
        ({"sources": [2, 0, 5, 5]}, "conducting wall"),
        ({"sources": [2, 5, 5]}, "rows of 3 numbers"),
        ({"probes": [[0, 1, 1, 1], [0, 1, 30, 1]]}, "probe 1 is at 30 along y"),
        ({"probes": [0, -1, 1, 1]}, "probe 0 is at -1 along x"),
        ({"probes": [0, 1, 1, 1], "output": "fields"}, "output is fields"),
        ({"waveform": [1, 2], "frequency": 1e9}, "both"),
        ({"waveform": np.ones((3, 2))}, "one for each step"),
        ({"frequency": 1e15}, "half the rate"),
        ({"waveform": [1, 1e40]}, "float32"),
        ({"steps": 0}, "steps"),
        ({"conductivity": -1}, "conductivity"),
    ],
)
def test_bad_settings_are_refused(package, settings, message):
    with pytest.raises(ValueError, match=message):
        package.apply("fdtd", np.ones((2, 2, 2)), **{"cells": (30, 30, 30)} | settings)


def test_a_complex_waveform_is_not_taken_for_two_steps(package):
    with pytest.raises(ValueError, match="waveform is complex"):
        package.apply("fdtd", np.ones((30, 30)), waveform=1j)


def test_a_series_larger_than_memory_is_named_as_the_cause(package):
    with pytest.raises(MemoryError, match="with 10000 probes for 1000000000 steps needs"):
        package.apply("fdtd", 1, steps=10**9, probes=np.zeros((10000, 4)))

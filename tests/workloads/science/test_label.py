"""`label` against scipy.ndimage.label, which it must equal exactly."""

import warnings

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

STRUCTURES = {4: ndimage.generate_binary_structure(2, 1), 8: ndimage.generate_binary_structure(2, 2)}
FEATURES = [{}, {"atomics": False, "shuffles": False}]


def spiral(height, width):
    """One line of single pixels, which winds from the corner to the middle."""
    y, x = np.indices((height, width))
    depth = np.minimum(np.minimum(y, height - 1 - y), np.minimum(x, width - 1 - x))
    return (depth % 2 == 0) ^ ((y == x + 1) & (depth == x))


def patterns(height, width, rng):
    y, x = np.indices((height, width))
    yield spiral(height, width)
    yield ~spiral(height, width)
    yield (x + y) % 2 == 0
    yield (x % 2 == 0) | (y == height - 1)
    yield (x % 2 == 1) | (y == 0)
    yield (y % 2 == 0) | (x == width - 1)
    yield (x + y) % 3 == 0
    yield (x - y) % 3 == 0
    yield np.zeros((height, width), bool)
    yield np.ones((height, width), bool)
    yield ndimage.uniform_filter(rng.random((height, width)), 9) > 0.5
    for density in (0.05, 0.3, 0.41, 0.5, 0.6, 0.8, 0.97):
        yield rng.random((height, width)) < density


def check(apply, image, connectivity=4, **options):
    labels, report = apply("label", image, connectivity=connectivity, report=True, **options)
    frames = image if image.ndim == 3 else image[None]
    expected = [ndimage.label(frame != 0, STRUCTURES[connectivity]) for frame in frames]
    assert labels.dtype == np.int32
    np.testing.assert_array_equal(labels, np.reshape([frame for frame, _ in expected], image.shape))
    assert report["counts"]["components"] == sum(count for _, count in expected)


def test_the_spiral_is_one_long_line():
    line = spiral(41, 57)
    assert ndimage.label(line)[1] == 1
    assert ndimage.label(~line)[1] == 1


@pytest.mark.parametrize("connectivity", [4, 8])
def test_patterns_of_every_width(apply, connectivity):
    rng = np.random.default_rng(connectivity)
    shapes = [(37, width) for width in (2, 31, 32, 33, 63, 64, 65, 257)]
    for shape in [*shapes, (1, 1), (1, 700), (700, 1), (64, 512), (331, 523)]:
        check(apply, np.array(list(patterns(*shape, rng))), connectivity)


@pytest.mark.parametrize("connectivity", [4, 8])
def test_patterns_without_atomics_or_shuffles(apply, connectivity):
    rng = np.random.default_rng(connectivity)
    for shape in [(1, 1), (131, 523)]:
        check(apply, np.array(list(patterns(*shape, rng))), connectivity, features=FEATURES[1])


@pytest.mark.parametrize("features", FEATURES, ids=["usual", "plain"])
def test_large_images(apply, features):
    rng = np.random.default_rng(1)
    check(apply, spiral(1500, 1601), features=features)
    check(apply, rng.random((1500, 1601)) < 0.593, features=features)
    check(apply, rng.random((1024, 2048)) < 0.407, 8, features=features)
    check(apply, rng.random((70000, 3)) < 0.8, features=features)


@pytest.mark.parametrize("isa", ["scalar", "avx2", "avx512"])
def test_each_instruction_set_and_team(package, monkeypatch, isa):
    monkeypatch.setenv("LEVADA_ISA", isa)
    rng = np.random.default_rng(2)
    for threads, connectivity in [(1, 4), (2, 8)]:
        for shape in [(300, 577), (5, 64), (9, 7)]:
            check(package.apply, np.array(list(patterns(*shape, rng))), connectivity, device="cpu", threads=threads)


def test_a_stack_of_several_tokens_with_a_short_last_one(apply):
    check(apply, np.random.default_rng(3).random((8195, 3, 5)) < 0.5, 8)


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.float32])
def test_whatever_is_not_zero_is_foreground(apply, dtype):
    values = [0, 0, 0, 1, 2, 127, 128, 255, 256, -1] + ([0.25, -0.0] if np.issubdtype(dtype, np.floating) else [])
    check(apply, np.random.default_rng(4).choice(values, (40, 96)).astype(dtype))


@pytest.mark.parametrize("shape", [(0, 0), (0, 5), (5, 0), (0, 4, 4), (3, 0, 4), (2**40, 0, 4)])
def test_an_empty_image(apply, shape):
    labels, report = apply("label", np.zeros(shape, np.uint8), report=True)
    assert (labels.shape, labels.dtype) == (shape, np.int32)
    assert report["counts"].get("components", 0) == 0


@pytest.mark.parametrize(
    ("image", "settings", "message"),
    [
        (np.ones(5), {}, "has 1 axis: expected an image"),
        (np.ones((2, 2, 2, 2)), {}, "has 4 axes"),
        (np.ones((2, 2), complex), {}, "complex"),
        (np.ones((2, 2)), {"connectivity": 6}, "connectivity is '6': expected 4 or 8"),
        (np.array([[1, np.nan]]), {}, "(?i)nan"),
    ],
)
def test_refusals(package, image, settings, message):
    with pytest.raises(ValueError, match=message):
        package.apply("label", image, **settings)


def test_a_colour_picture_is_foreground_where_any_colour_is(levada, tmp_path):
    picture = (np.random.default_rng(5).random((50, 60, 3)) < 0.2).astype(np.uint8)
    Image.fromarray(picture).save(tmp_path / "in.png")
    levada.run("run", "label", "in.png", "out.png")
    np.testing.assert_array_equal(Image.open(tmp_path / "out.png"), ndimage.label(picture.any(axis=2))[0])


def test_a_stack_with_the_shape_of_a_colour_picture_gets_a_warning(apply, tmp_path):
    picture = (np.random.default_rng(6).random((20, 30, 4)) < 0.5).astype(np.uint8)
    for width in (3, 4):
        with pytest.warns(UserWarning, match=f"as a stack of 20 frames of 30 x {width} pixels"):
            check(apply, picture[..., :width])
    Image.fromarray(picture[:, :3, :3]).save(tmp_path / "narrow.png")
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        for data in (picture[0], picture[:, :4], picture[..., :2], tmp_path / "narrow.png"):
            apply("label", data)

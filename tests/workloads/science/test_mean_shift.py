"""`mean-shift` against a float64 model of its definition, and against the true paths of painted objects."""

import os

import numpy as np
import pytest
from PIL import Image


def window(cells, box):
    """The cell, kernel weight and offsets from the centre of each pixel in the box's ellipse."""
    x, y, width, height = box
    rows, columns = np.mgrid[int(y) : int(np.ceil(y + height)), int(x) : int(np.ceil(x + width))]
    dx, dy = columns + 0.5 - x - width / 2, rows + 0.5 - y - height / 2
    u, v = np.trunc(8192 * dx / width) / 4096, np.trunc(8192 * dy / height) / 4096
    kernel = np.floor(256 * (1 - u * u - v * v))
    inside = kernel > 0
    return cells[rows, columns][inside], kernel[inside], np.stack([dx[inside], dy[inside]])


def model(frames, boxes, bins=16, iterations=20):
    levels = frames.astype(np.int32) * bins // 256
    cells = levels if frames.ndim == 3 else (levels[..., 0] * bins + levels[..., 1]) * bins + levels[..., 2]
    tracks = np.empty((len(frames), len(boxes), 4))
    for index, box in enumerate(np.rint(np.array(boxes, float) * 16) / 16):
        first = np.bincount(*window(cells[0], box)[:2], 4096)
        tracks[0, index] = box
        for frame in range(1, len(frames)):
            last = np.zeros(2)
            for _ in range(iterations):
                cell, kernel, offsets = window(cells[frame], box)
                weight = np.floor(1024 * np.sqrt(first[cell] / np.bincount(cell, kernel, 4096)[cell]))
                if not weight.any():
                    break
                mean = 16 * (offsets @ weight) / weight.sum()
                place = box[:2] + np.sign(mean) * np.floor(np.abs(mean) + 0.5) / 16
                move = np.clip(place, 0, cells.shape[:0:-1] - box[2:]) - box[:2]
                turns_back = move @ last < 0
                box[:2] += np.trunc(8 * move) / 16 if turns_back else move
                if turns_back or np.abs(move).max() <= 1 / 8:
                    break
                last = move
            tracks[frame, index] = box
    return tracks


def paint(paths, size, rng):
    """Ellipses of four colours each on dark noise. `paths` is [frames, objects, 4], and `size` is rows and columns."""
    frames = rng.integers(0, 64, (len(paths), *size, 3), np.uint8)
    colours = rng.integers(70, 240, (paths.shape[1], 4, 3), np.uint8)
    rows, columns = np.ogrid[: size[0], : size[1]]
    for frame, boxes in zip(frames, paths, strict=True):
        for (x, y, width, height), own in zip(boxes, colours, strict=True):
            u, v = 2 * (columns + 0.5 - x) / width - 1, 2 * (rows + 0.5 - y) / height - 1
            inside = u * u + v * v <= 1
            frame[inside] = frame[inside] // 4 + own[((u > 0) + 2 * (v > 0))[inside]]
    return frames


def straight(boxes, speeds, count):
    return np.array(boxes, float) + np.arange(count)[:, None, None] * np.pad(speeds, [(0, 0), (0, 2)])


def scene(seed=0):
    boxes = [(10, 8, 30, 24), (150, 100, 25, 31), (60, 100, 20, 20), (150, 10, 40, 18)]
    paths = straight(boxes, [(2.5, 1), (-1.5, -2), (-3, 0), (0.3, 0.2)], 16)
    return paint(paths, (140, 200), np.random.default_rng(seed)), paths


def random_problem(seed):
    """Drifting blocks of colour with noise, and boxes of any size and place, whole pixels or not."""
    rng = np.random.default_rng(seed)
    height, width = rng.integers(4, 90, 2)
    grey, block = seed % 3 == 0, rng.integers(1, 12)
    ground = rng.integers(0, 240, (height, width, 3)).repeat(block, 0).repeat(block, 1)
    frames = np.stack([np.roll(ground, rng.integers(-4, 5, 2), (0, 1))[:height, :width] for _ in range(5)])
    frames = (frames + rng.integers(0, 17, frames.shape)).astype(np.uint8)
    sizes = rng.uniform(1, (width, height), (5, 2))
    boxes = np.hstack([rng.uniform(0, (width, height) - sizes), sizes])
    boxes = np.vstack([np.floor(boxes[:2]), np.floor(boxes[2:] * 16) / 16, (0, 0, width, height)])
    settings = {"bins": int(rng.integers(2, 257 if grey else 17)), "iterations": int(rng.choice([1, 3, 20]))}
    return frames[..., 0] if grey else frames, boxes, settings


@pytest.mark.parametrize("seed", range(16))
def test_equals_the_model(apply, seed):
    frames, boxes, settings = random_problem(seed)
    tracks = apply("mean-shift", frames, boxes=boxes, **settings)
    assert tracks.dtype == np.float32
    np.testing.assert_array_equal(tracks, model(frames, boxes, **settings))


@pytest.mark.parametrize("features", [{"atomics": False}, {"shuffles": False}])
def test_the_fall_backs_equal_the_model(package, accelerator, features):
    for frames, boxes, settings in [*map(random_problem, range(6)), every_colour()]:
        tracks = package.apply(
            "mean-shift", frames, boxes=boxes, device=accelerator["id"], features=features, **settings
        )
        np.testing.assert_array_equal(tracks, model(frames, boxes, **settings))


def test_fast_arithmetic_stays_close(package, accelerator):
    frames, paths = scene()
    tracks = package.apply("mean-shift", frames, boxes=paths[0], device=accelerator["id"], features={"fast-math": True})
    np.testing.assert_allclose(tracks, model(frames, paths[0]), atol=0.5)


@pytest.mark.parametrize("isa", ["scalar", "avx2", "avx512"])
def test_each_instruction_set(levada, isa):
    frames, paths = scene()
    np.save(levada.folder / "in.npy", frames)
    np.save(levada.folder / "boxes.npy", paths[0])
    words = ["in.npy", "out.npy", "--set", "boxes=boxes.npy", "--device", "cpu"]
    levada.run("run", "mean-shift", *words, env=os.environ | {"LEVADA_ISA": isa})
    np.testing.assert_array_equal(np.load(levada.folder / "out.npy"), model(frames, paths[0]))


def test_a_folder_of_pictures_to_a_table(levada):
    frames, paths = scene()
    (levada.folder / "frames").mkdir()
    for index, frame in enumerate(frames[:4]):
        Image.fromarray(frame).save(levada.folder / f"frames/{index}.png")
    np.savetxt(levada.folder / "boxes.csv", paths[0], delimiter=",")
    for source, count in [("frames", 4), ("frames/0.png", 1)]:
        levada.run("run", "mean-shift", source, "out.csv", "--set", "boxes=boxes.csv", "--device", "cpu")
        table = np.genfromtxt(levada.folder / "out.csv", delimiter=",", names=True)
        tracks = np.stack([table[name] for name in ("x", "y", "width", "height")], -1)
        np.testing.assert_array_equal(tracks, model(frames[:count], paths[0]).reshape(-1, 4))


def every_colour():
    ground = np.random.default_rng(1).integers(0, 256, (290, 290, 3), np.uint8)
    return np.stack([ground, np.roll(ground, 3, 1)]), [(2, 3, 280, 281)], {}


def test_a_target_with_every_colour(apply):
    frames, boxes, _ = every_colour()
    np.testing.assert_array_equal(apply("mean-shift", frames, boxes=boxes), model(frames, boxes))


def test_the_longest_box_with_the_heaviest_weights(apply):
    """The target's only colour is left at one far end, so the move is long and the sums pass 32 bits."""
    frames = np.zeros((3, 70, 7000), np.uint8)
    frames[0], frames[1, :, 4080:4100], frames[2, :, 2050:2070] = 200, 200, 200
    boxes = [(0, 0, 4096, 70)]
    tracks = apply("mean-shift", frames, boxes=boxes)
    np.testing.assert_array_equal(tracks, model(frames, boxes))
    assert tracks[1, 0, 0] > 2000
    assert tracks[2, 0, 0] < 100


def test_follows_objects_in_every_direction(apply):
    frames, paths = scene()
    misses = apply("mean-shift", frames, boxes=paths[0]) - paths
    assert np.abs(misses).max() < 1.5


def test_no_direction_is_favoured(apply):
    frames, paths = scene(1)
    tracks = apply("mean-shift", frames, boxes=paths[0])
    mirrored = paths[0].copy()
    mirrored[:, :2] = (200, 140) - mirrored[:, :2] - mirrored[:, 2:]
    back = apply("mean-shift", frames[:, ::-1, ::-1], boxes=mirrored)
    np.testing.assert_array_equal((200, 140) - back[..., :2] - back[..., 2:], tracks[..., :2])


def test_the_state_passes_from_token_to_token(apply):
    """Three frames fill a token."""
    paths = straight([(20, 20, 30, 30), (70, 60, 24, 20)], [(3, 1), (1, 2)], 8)
    corner = paint(paths, (120, 130), np.random.default_rng(2))
    frames = np.pad(corner, [(0, 0), (0, 700), (0, 900), (0, 0)])
    np.testing.assert_array_equal(apply("mean-shift", frames, boxes=paths[0]), model(corner, paths[0]))


def test_many_objects_on_any_number_of_cores(package):
    frames, _ = scene()
    boxes = np.random.default_rng(3).integers((0, 0, 1, 1), (150, 100, 40, 40), (150, 4))
    for threads in (1, None):
        tracks = package.apply("mean-shift", frames[:3], boxes=boxes, device="cpu", threads=threads)
        np.testing.assert_array_equal(tracks, model(frames[:3], boxes))


def test_a_box_waits_at_the_edge_and_where_its_object_vanished(apply):
    paths = straight([(40, 10, 20, 20), (10, 40, 16, 16)], [(4, 0), (2, 0)], 14)
    paths[5:9, 1, 0], paths[9:, 1, 0] = -100, 22
    frames = paint(paths, (60, 80), np.random.default_rng(4))
    frames[frames.max(axis=-1) < 64] = 0
    tracks = apply("mean-shift", frames, boxes=paths[0])
    np.testing.assert_array_equal(tracks, model(frames, paths[0]))
    assert tracks[:, 0, 0].max() == tracks[-1, 0, 0] == 60
    assert (tracks[5:9, 1] == tracks[4, 1]).all()
    assert abs(tracks[-1, 1, 0] - 22) < 1


def test_a_swing_ends_whatever_the_limit(apply):
    """Without the rule for a move that turns back, some of these boxes would swing until the limit."""
    frames, boxes, _ = random_problem(5)
    tracks = [apply("mean-shift", frames, boxes=boxes, iterations=limit) for limit in (200, 201)]
    np.testing.assert_array_equal(*tracks)


@pytest.mark.parametrize(
    ("shape", "count"),
    [((4, 1, 1), 4), ((4, 1, 1, 3), 4), ((1, 1), 1), ((5, 7, 3), 1), ((5, 7, 3, 1), 5), ((0, 2, 2), 0)],
)
def test_tiny_videos_and_single_pictures(apply, shape, count):
    frames = np.random.default_rng(5).integers(0, 256, shape)
    np.testing.assert_array_equal(apply("mean-shift", frames, boxes=[0, 0, 1, 1]), np.tile([0, 0, 1, 1], (count, 1, 1)))


def test_no_boxes(apply):
    assert apply("mean-shift", np.zeros((3, 4, 5), np.uint8), boxes=np.zeros((0, 4))).shape == (3, 0, 4)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"boxes": None}, "needs the setting boxes"),
        ({"boxes": [1, 2, 3]}, "has 3 numbers; expected 4"),
        ({"boxes": [[0, 0, 4, 4], [7, 0, 4, 4]]}, "row 1 of boxes .* outside the frame, which is 10 wide and 8 high"),
        ({"boxes": [0, -1, 4, 4]}, "outside the frame"),
        ({"boxes": [1e308, 0, 4, 4]}, "outside the frame"),
        ({"boxes": [0, 0, 0, 4]}, "0 x 4 pixels; each side must be from 1 to 4096"),
        ({"boxes": [0, 0, np.nan, 4]}, "(?i)nan"),
        ({"bins": 17}, "bins.*16"),
        ({"iterations": 0}, "iterations"),
        ({"frames": np.zeros((2, 8, 10), np.uint16)}, "16-bit"),
        ({"frames": np.full((2, 8, 10), 0.5)}, "0.5"),
        ({"frames": np.zeros((2, 8, 10, 4), np.uint8)}, "4 channels"),
        ({"frames": np.zeros(9, np.uint8)}, "expected frames"),
    ],
)
def test_refusals(package, change, message):
    settings = {"frames": np.zeros((2, 8, 10, 3), np.uint8), "boxes": [0, 0, 4, 4]} | change
    with pytest.raises(ValueError, match=message):
        package.apply("mean-shift", settings.pop("frames"), device="cpu", **settings)


def test_complex_numbers_are_not_taken_for_an_axis(package):
    with pytest.raises(ValueError, match="is complex"):
        package.apply("mean-shift", np.ones((8, 8), complex), boxes=(0, 0, 2, 2))

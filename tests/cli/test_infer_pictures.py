"""Pictures reach a model as Pillow and torchvision would give them. The model is a copy, so its output shows that."""

import io
import os
import struct
import subprocess
import zlib

import numpy as np
import pytest
from inferring import infer, noise, oracle, refusal, write_copy, write_model
from PIL import Image, ImageOps
from program import sets

LEVEL = 1.001  # Pillow rounds to bytes between its two passes, and chooses their order.


def picture(width, height, channels=3):
    return Image.fromarray(np.random.default_rng([width, height]).integers(0, 256, (height, width, channels), np.uint8))


def encoded(image, kind="PNG", **options):
    stream = io.BytesIO()
    image.save(stream, kind, **options)
    return stream.getvalue()


def chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def raw_png(width, height, rows, depth=8, colour=2, interlaced=0):
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, depth, colour, 0, 0, interlaced))
    data = zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows if row.size))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", data) + chunk(b"IEND", b"")


def interlaced(image):
    """Pillow reads these, but writes none."""
    passes = [(0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2), (1, 0, 2, 1)]
    rows = [row for y, x, down, across in passes for row in np.asarray(image)[y::down, x::across]]
    return raw_png(*image.size, rows, interlaced=1)


def write_folder(folder, files):
    folder.mkdir()
    for name, content in files.items():
        (folder / name).write_bytes(content)
    return [Image.open(io.BytesIO(files[name])) for name in sorted(files)]


@pytest.mark.slow
@pytest.mark.parametrize(("side", "resized"), [(224, 256), (35, 40)])
def test_imagenet_is_torchvisions_recipe(levada, tmp_path, side, resized):
    from torchvision import transforms

    write_copy(tmp_path / "m.onnx", f"[N, 3, {side}, {side}]")
    sizes = [
        (256, 256),
        (257, 256),
        (256, 259),
        (1, 1),
        (2, 90),
        (900, 500),
        *np.random.default_rng(side).integers(20, 500, (8, 2)),
    ]
    images = write_folder(tmp_path / "in", {f"{i:02}.png": encoded(picture(*size)) for i, size in enumerate(sizes)})
    steps = [transforms.Resize(resized), transforms.CenterCrop(side), transforms.ToTensor()]
    recipe = transforms.Compose([*steps, transforms.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])])
    (found,), report = infer(levada, "in", "--batch", "4")
    assert report["preprocess"] == "imagenet"
    np.testing.assert_allclose(found, np.stack([recipe(image) for image in images]), rtol=0, atol=LEVEL / 255 / 0.224)


def test_every_kind_of_file_is_decoded_as_by_pillow(levada, tmp_path):
    write_copy(tmp_path / "m.onnx", "[N, 21, 37, 3]", "uint8")
    colour, clear = picture(37, 21), picture(37, 21, 4)
    files = {f"{mode}.png": encoded(clear.convert(mode)) for mode in ["1", "L", "LA", "RGB", "RGBA"]}
    files |= {f"{mode}.jpg": encoded(colour.convert(mode), "JPEG") for mode in ["L", "RGB"]}
    files |= {
        "inks.jpg": encoded(Image.frombytes("CMYK", clear.size, clear.tobytes()), "JPEG"),
        "palette.png": encoded(colour.quantize(16), transparency=3),
        "progressive.JPEG": encoded(colour, "JPEG", progressive=True, subsampling=0),
        "interlaced.png": interlaced(colour),
        "deep.png": raw_png(37, 21, (np.asarray(colour, np.uint16) * 257).astype(">u2"), depth=16),
        "a jpeg.png": encoded(colour, "JPEG"),
        "no suffix": encoded(colour) + b"trailing bytes",
    }
    images = write_folder(tmp_path / "in", files)
    (found,), report = infer(levada, "in")
    assert report["pictures"] == [f"in/{name}" for name in sorted(files)]
    for name, one, image in zip(sorted(files), found, images, strict=True):
        slack = 2 if image.format == "JPEG" else 0  # Pillow brings its own libjpeg.
        assert np.abs(one - np.asarray(image.convert("RGB"), int)).max() <= slack, name


def test_sixteen_bit_grey_keeps_its_range(levada, tmp_path):
    write_copy(tmp_path / "m.onnx", "[N, 1, 1, 3]")
    Image.fromarray(np.uint16([[0, 0x3333, 0xFFFF]])).save(tmp_path / "deep.png")
    (found,), _ = infer(levada, "deep.png")
    np.testing.assert_allclose(found.ravel(), [0, 0.2, 1], rtol=1e-6)


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
def test_pictures_are_turned_upright(levada, tmp_path, kind):
    write_copy(tmp_path / "m.onnx", "[N, 28, 14, 3]", "uint8")
    files, exif = {}, Image.Exif()
    for orientation in range(10):
        exif[0x112], exif.endian = orientation, "<>"[orientation % 2]
        files[str(orientation)] = encoded(picture(48, 64), kind, exif=exif)
    images = write_folder(tmp_path / "in", files)
    (found,), _ = infer(levada, "in", *sets("preprocess=imagenet"))
    for one, image in zip(found, map(ImageOps.exif_transpose, images), strict=True):
        resized = np.asarray(image.resize((32 * image.width // image.height, 32), Image.Resampling.BILINEAR), int)
        left = (resized.shape[1] - 14) // 2
        assert np.abs(one - resized[2:30, left : left + 14]).max() <= 2


@pytest.mark.parametrize(
    ("shape", "settings", "mode", "size", "scale"),
    [
        ("[N, 3, 20, 150]", ["preprocess=unit"], "RGB", (150, 20), 255),
        ("[1, 20, 30, 3]", ["preprocess=raw"], "RGB", (30, 20), 1),
        ("[N, 1, 28, 28]", [], "L", (28, 28), 255),
        ("[N, 3, H, W]", ["preprocess=raw", "H=12", "W=9"], "RGB", (9, 12), 1),
        ("[N, 3, H, W]", ["preprocess=raw"], "RGB", (224, 224), 1),
    ],
)
def test_plain_recipes_stretch_the_whole_picture(levada, tmp_path, shape, settings, mode, size, scale):
    write_copy(tmp_path / "m.onnx", shape)
    images = write_folder(tmp_path / "in", {"a": encoded(picture(70, 45)), "b": encoded(picture(11, 80))})
    (found,), _ = infer(levada, "in/b", "in/a", *sets(*settings))
    expected = np.stack(
        [np.atleast_3d(image.convert(mode).resize(size, Image.Resampling.BILINEAR)) for image in images]
    )
    expected = expected if shape.endswith("3]") else expected.transpose(0, 3, 1, 2)
    np.testing.assert_allclose(found, expected[::-1] / scale, rtol=0, atol=LEVEL / scale)


def test_a_folder_gives_top_five_and_leaves_out_other_files(levada, tmp_path):
    text = "(float[N, 3, 4, 4] x) => (float[N, 9] y) { f = Flatten(x) y = MatMul(f, w) }"
    model = write_model(tmp_path / "m.onnx", text, w=noise(48, 9))
    names = ["B.png", "a\tb.png", "é.png"]
    images = write_folder(tmp_path / "in", {name: encoded(picture(4 + i, 4)) for i, name in enumerate(names)})
    (tmp_path / "in/._B.png").write_bytes(b"a Mac's")
    (tmp_path / "in/Thumbs.db").write_bytes(b"Windows's")
    (tmp_path / "in/more").mkdir()
    os.mkfifo(tmp_path / "in/pipe")
    result = levada.run("infer", "m.onnx", "in/", *sets("preprocess=unit"))
    assert "in/Thumbs.db and 2 more are no pictures" in result.stderr
    pixels = np.float32([image.resize((4, 4), Image.Resampling.BILINEAR) for image in images]).transpose(0, 3, 1, 2)
    best = np.argsort(-oracle(model, x=pixels / 255)[0])[:, :5]
    shown = ["in/B.png", "in/a\\x09b.png", "in/é.png"]
    expected = [[name, str(r + 1), str(row[r])] for name, row in zip(shown, best, strict=True) for r in range(5)]
    assert [line.split("\t")[:3] for line in result.stdout.splitlines()[1:]] == expected


PNG, JPEG = encoded(picture(64, 64)), encoded(picture(64, 64), "JPEG")
SIZE_AT = JPEG.index(b"\xff\xc0") + 5


@pytest.mark.parametrize(
    ("content", "message", "status"),
    [
        (PNG[:-500], "is cut off", 1),
        (PNG[:20], "is cut off", 1),
        (JPEG[:-500], "is cut off", 1),
        (JPEG[:-500] + b"\xff\xd9", "cannot be read as JPEG", 1),
        (PNG[:200] + b"\0\0\0" + PNG[203:], "is a damaged PNG file", 1),
        (raw_png(2**30, 2**30, []), "has 1073741824 x 1073741824 pixels", 1),
        (JPEG[:SIZE_AT] + b"\xf0\x00\xf0\x00" + JPEG[SIZE_AT + 4 :], "has 61440 x 61440 pixels", 1),
        (b"", "is neither PNG nor JPEG", 2),
        (encoded(picture(8, 8), "GIF"), "is neither PNG nor JPEG", 2),
    ],
    ids=range(9),
)
def test_a_bad_picture_is_named(levada, tmp_path, content, message, status):
    write_copy(tmp_path / "m.onnx", "[N, 3, 8, 8]")
    write_folder(tmp_path / "in", {"a.png": PNG, "c.jpg": JPEG})
    (tmp_path / "in/b.png").write_bytes(content)
    assert f"levada: in/b.png {message}" in refusal(levada, "in", status=status)


@pytest.mark.parametrize(
    ("shape", "words", "message"),
    [
        ("[N, 6]", ["a.png"], "pictures need float32 or uint8 [N, C, H, W]"),
        ("[N, 1, 8, 8]", ["a.png", *sets("preprocess=imagenet")], "the model takes grey"),
        ("[N, 3, 8, 8]", ["a.png", *sets("preprocess=caffe")], "expected imagenet, unit"),
        ("[N, 3, 8, 8]", ["a.png", "--top", "1"], "nothing to rank"),
        ("[N, 3, 1, 1]", ["a.png", *sets("table=a.png")], "a.png is a picture: give the output another name"),
        ("[N, 3, 8, 8]", ["empty"], "empty holds no PNG or JPEG picture"),
    ],
)
def test_pictures_that_do_not_suit_are_refused(levada, tmp_path, shape, words, message):
    write_copy(tmp_path / "m.onnx", shape)
    (tmp_path / "a.png").write_bytes(PNG)
    (tmp_path / "empty").mkdir()
    assert message in refusal(levada, *words)


def test_damaged_pictures_never_crash(levada, tmp_path):
    write_copy(tmp_path / "m.onnx", "[N, 3, 8, 8]")
    random, exif = np.random.default_rng(0), Image.Exif()
    exif[0x112] = 6
    whole = encoded(picture(16, 9), "JPEG", exif=exif, progressive=True)
    for _ in range(20):
        damaged = np.frombuffer(whole, np.uint8).copy()
        damaged[random.integers(20, [60, len(whole)])] = random.integers(0, 256, 2)
        (tmp_path / "a.jpg").write_bytes(damaged)
        result = subprocess.run(
            [levada.path, "infer", "m.onnx", "a.jpg", "--out", "out"], cwd=tmp_path, capture_output=True, check=False
        )
        assert result.returncode == 0 or (result.returncode == 1 and result.stderr.startswith(b"levada: a.jpg "))

"""The array files of the science actors, against NumPy, Pillow, tifffile, SciPy and Python's csv."""

import csv
import gzip
import io
import itertools
import os
import struct
import subprocess
import zlib
from decimal import Decimal

import numpy as np
import pytest
import tifffile
from PIL import Image
from scipy.io import wavfile

DTYPES = ["f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8"]


class Files:
    """Copies array files through the probe."""

    def __init__(self, build, folder):
        self.probe, self.folder, self.notes = build / "tests/probe_arrays", folder, []

    def run(self, *arguments, **options):
        done = subprocess.run(
            [self.probe, *map(str, arguments)], capture_output=True, timeout=60, check=False, cwd=self.folder, **options
        )
        self.notes = done.stderr.decode().splitlines()
        assert done.returncode in (0, 1), self.notes[-30:]
        assert all(note.startswith(("ok ", "refused ")) for note in self.notes), self.notes[-30:]
        return done.stdout

    def copy_all(self, contents, ending, *flags):
        names = []
        for number, content in enumerate(contents):
            (self.folder / f"in{number}").write_bytes(content.encode() if isinstance(content, str) else content)
            (self.folder / f"out{number}{ending}").unlink(missing_ok=True)
            names += [f"in{number}", f"out{number}{ending}"]
        self.run(*flags, *names)
        return [self.folder / name for name in names[1::2]]

    def check(self, cases, *flags):
        """Each of (content, expected) is read exactly, both whole and a few rows at a time."""
        contents, expected = zip(*cases, strict=True)
        for rows in (0, 3):
            paths = self.copy_all(contents, ".npy", "--rows", rows, *flags)
            for path, wanted, note in zip(paths, expected, self.notes, strict=True):
                assert note.startswith("ok"), note
                np.testing.assert_array_equal(np.load(path), wanted, path.name, strict=True)

    def write(self, values, ending, *flags):
        (path,) = self.copy_all([npy(values)], ending, *flags)
        assert path.exists(), self.notes
        return path

    def refusal(self, content, ending=".npy", *flags):
        (path,) = self.copy_all([content], ending, *flags)
        assert self.notes[0].startswith("refused"), self.notes
        assert not path.exists()
        return self.notes[0]


@pytest.fixture
def files(build, tmp_path):
    return Files(build, tmp_path)


def noise(shape, dtype, bits=None):
    random, dtype = np.random.default_rng(7), np.dtype(dtype)
    if dtype.kind in "fc":
        return np.asarray(random.normal(size=shape) * (1 + 2j if dtype.kind == "c" else 1), dtype)
    low, high = (0, 2 ** (bits or 1) - 1) if bits or dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return np.asarray(random.integers(low, high, shape, dtype.newbyteorder("="), endpoint=True), dtype)


def saved(write):
    buffer = io.BytesIO()
    write(buffer)
    return buffer.getvalue()


def npy(values):
    return saved(lambda file: np.save(file, values))


def pillow(picture, kind, **options):
    picture = Image.fromarray(picture) if isinstance(picture, np.ndarray) else picture
    return saved(lambda file: picture.save(file, kind, **options))


def tiff(values, photometric="minisblack", **options):
    return saved(lambda file: tifffile.imwrite(file, values, photometric=photometric, **options))


def png(values, bits, kind, interlaced=False, chunks=(), size=None):
    """Pillow writes neither interlace nor every depth."""
    passes = [(0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2), (1, 0, 2, 1)]
    stream = b""
    for y, x, down, across in passes if interlaced else [(0, 0, 1, 1)]:
        for row in values[y::down, x::across]:
            digits = row.reshape(-1, 1) >> np.arange(bits)[::-1] & 1
            stream += b"\0" + np.packbits(digits).tobytes() if row.size else b""
    header = struct.pack(">IIBBBBB", *(size or values.shape[1::-1]), bits, kind, 0, 0, interlaced)
    parts = [b"IHDR" + header, *chunks, b"IDAT" + zlib.compress(stream), b"IEND"]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(p) - 4) + p + struct.pack(">I", zlib.crc32(p)) for p in parts
    )


def wav(data, bits=16, channels=1, coding=1, extensible=False, before=b"", after=b"", size=None, riff=None):
    frame = channels * bits // 8
    form = struct.pack("<HHIIHH", 0xFFFE if extensible else coding, channels, 8000, 8000 * frame, frame, bits)
    if extensible:
        form += struct.pack("<HHIH", 22, bits, 0, coding) + bytes.fromhex("000000001000800000aa00389b71")
    body = b"WAVEfmt " + struct.pack("<I", len(form)) + form + before
    body += b"data" + struct.pack("<I", len(data) if size is None else size) + data + after
    return b"RIFF" + struct.pack("<I", len(body) if riff is None else riff) + body


def test_npy_of_every_type_and_order(files):
    cases = []
    for name, order, layout in itertools.product([*DTYPES, "f2", "?", "c8", "c16"], "<>", "CF"):
        for shape in [(), (0, 3), (5,), (70, 33), (3, 4, 5, 2)]:
            values = noise(shape, order + name).copy(layout)
            cases.append((npy(values), values.astype({"f2": "f4", "?": "u1"}.get(name, name))))
    files.check(cases)


def test_npy_refusals(files):
    whole = npy(noise((40, 50), "f4"))
    assert "promises 8000 bytes of data, and 7999" in files.refusal(whole[:-1])
    assert "is cut off" in files.refusal(gzip.compress(whole[:-1]))
    assert "more than one array" in files.refusal(gzip.compress(whole + whole))
    assert "holds records" in files.refusal(npy(np.zeros(2, "f4,i4")))
    assert "'<U1'" in files.refusal(npy(np.array(["a"])))
    assert files.refusal(saved(lambda file: np.savez(file, a=[1]))).endswith("pipe it in from 'unzip -p'")
    np.savez(files.folder / "several.npz", a=[1], b=[2])
    files.run("several.npz", "out.npy")
    assert "save one array" in files.notes[0]
    assert "is empty" in files.refusal(b"")
    assert "tells no format" in files.refusal(whole, ".xyz")


def test_every_format_comes_through_gzip_and_a_pipe(files):
    grey = noise((90, 70), "u1")
    jpeg = pillow(grey, "JPEG")
    cases = [
        (npy(grey.T), grey.T),
        (pillow(grey, "PNG"), grey),
        (jpeg, np.asarray(Image.open(io.BytesIO(jpeg)))),
        (tiff(grey), grey),
        (wav(grey.tobytes(), 8), (grey.ravel().astype("f4") - 128) / 128),
        (wav(grey.tobytes(), 8, size=0xFFFFFFFF), (grey.ravel().astype("f4") - 128) / 128),
        (saved(lambda file: np.savetxt(file, grey)), grey.astype("f8")),
    ]
    files.check([(gzip.compress(content), expected) for content, expected in cases])
    for content, expected in cases:
        files.run("-", "piped.npy", input=content)
        np.testing.assert_array_equal(np.load(files.folder / "piped.npy"), expected, strict=True)


def test_the_wait_for_a_silent_pipe_can_be_stopped(files):
    reading, writing = os.pipe()
    with open(reading, "rb") as source, open(writing, "wb", buffering=0) as sink:
        sink.write(npy(noise(1000, "f8"))[:-8])
        files.run("--stop", "-", "out.npy", stdin=source)
    assert "interrupted" in files.notes[0]


def test_png_gives_the_stored_values(files):
    cases = []
    for interlaced, size in itertools.product([False, True], [(1, 1), (13, 11)]):
        for bits in (1, 2, 4, 8, 16):
            grey = noise(size, "u2" if bits == 16 else "u1", bits)
            cases.append((png(grey, bits, 0, interlaced), grey))
        for bits, (kind, stored, kept) in itertools.product((8, 16), [(2, 3, slice(3)), (4, 2, 0), (6, 4, slice(3))]):
            values = noise((*size, stored), f"u{bits // 8}")
            cases.append((png(values, bits, kind, interlaced), values[..., kept]))
    cases += [(pillow(values, "PNG"), values) for values in (noise((50, 31), "u2"), noise((50, 31, 3), "u1"))]
    files.check(cases)
    assert "colour" in files.notes[-1]
    assert "colour" not in files.notes[-2]


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
def test_a_palette_gives_colours_greys_or_indices(files, kind):
    indices, colours = noise((9, 14), "u1", 4), noise((16, 3), "u1")
    contents = []
    for palette in (colours, colours[:, [0, 0, 0]]):
        picture = Image.fromarray(indices)
        picture.putpalette(palette.tobytes())
        contents.append(pillow(picture, kind))
    files.check(zip(contents, [colours[indices], colours[indices, 0]], strict=True))
    files.check([(content, indices) for content in contents], "--indices")


def test_a_picture_that_is_all_in_its_alpha_is_refused(files):
    mask = np.zeros((6, 7, 4), "u1")
    files.check([(pillow(mask, "PNG"), mask[..., :3])])
    mask[-1, -1, 3] = 1
    by_palette = png(mask[..., 3], 1, 3, chunks=[b"PLTE" + bytes(6), b"tRNS\0"])
    for content in (pillow(mask, "PNG"), pillow(mask[..., 2:], "PNG"), pillow(mask, "TIFF"), by_palette):
        assert "transparency" in files.refusal(content)


def test_png_refusals(files):
    grey = noise((20, 20), "u1")
    whole = pillow(grey, "PNG")
    assert "is cut off" in files.refusal(whole[:-20])
    assert "damaged PNG" in files.refusal(whole[:99] + bytes([whole[99] ^ 1]) + whole[100:])
    assert "claims 2000000000 x 2000000000" in files.refusal(png(grey, 8, 0, size=(2 * 10**9,) * 2))
    assert "palette of 2" in files.refusal(png(grey, 8, 3, chunks=[b"PLTE" + bytes(6)]))
    assert "2 frames" in files.refusal(pillow(grey, "PNG", save_all=True, append_images=[Image.fromarray(~grey)]))


def test_jpeg_is_as_pillow_reads_it(files):
    pictures = [noise((33, 47), "u1"), noise((33, 47, 3), "u1")]
    contents = [pillow(picture, "JPEG", progressive=flag) for picture in pictures for flag in (False, True)]
    files.check([(content, np.asarray(Image.open(io.BytesIO(content)))) for content in contents])
    assert "is cut off" in files.refusal(contents[0][:-100])


def test_tiff_of_every_type_and_layout(files):
    layouts = [{}, {"rowsperstrip": 5, "byteorder": ">"}, {"tile": (16, 32), "compression": "zlib"}, {"bigtiff": True}]
    cases = []
    for name, layout in itertools.product([*DTYPES, "f2", "?"], layouts):
        wide = {"f2": "f4", "?": "u1"}.get(name, name)
        for shape in [(1, 1), (37, 45), (5, 37, 45)]:
            cases.append((tiff(noise(shape, name), **layout), noise(shape, name).astype(wide)))
        if name == "?":
            continue
        values = noise((2, 37, 45, 4), name)
        rgb = values[..., :3]
        cases.append((tiff(rgb, "rgb", **layout), rgb.astype(wide)))
        cases.append((tiff(values, "rgb", **layout), rgb.astype(wide)))
        cases.append((tiff(np.moveaxis(values, 3, 1), "rgb", planarconfig="separate", **layout), rgb.astype(wide)))
        cases.append((tiff(values[0], planarconfig="contig", **layout), values[0].astype(wide)))
    files.check(cases)


def test_tiff_as_other_programs_save_it(files):
    grey, mask, rgb = noise((40, 50), "u1"), noise((40, 50), "?"), noise((40, 48, 3), "u1")
    cases = [(pillow(grey, "TIFF", compression=name), grey) for name in ("tiff_lzw", "packbits", "tiff_adobe_deflate")]
    cases += [(pillow(mask, "TIFF", compression="group4"), mask.astype("u1"))]
    cases += [(tiff(mask, "miniswhite"), mask.astype("u1")), (tiff(grey, "miniswhite"), grey)]
    cases += [
        (tiff(grey, compression="zlib", predictor=True), grey),
        (tiff(np.stack([grey] * 5), imagej=True), np.stack([grey] * 5)),
    ]
    jpeg = pillow(Image.fromarray(rgb).convert("YCbCr"), "TIFF", compression="jpeg")
    cases += [(jpeg, np.asarray(Image.open(io.BytesIO(jpeg)).convert("RGB")))]
    files.check([*cases, (two_pages(grey, grey[::4, ::4], subfiletype=1), grey)])


def two_pages(first, second, **options):
    def write(file):
        with tifffile.TiffWriter(file) as writer:
            writer.write(first)
            writer.write(second, **options)

    return saved(write)


def test_tiff_of_odd_depths(files):
    cases = []
    for bits in (2, 4, 10, 12):
        values = noise((5, 7), "u1" if bits < 8 else "u2", bits)
        rows = np.packbits((values[..., None] >> np.arange(bits)[::-1] & 1).reshape(5, -1), axis=1).tobytes()
        fields = {256: 7, 257: 5, 258: bits, 262: 1, 273: 8 + 2 + 6 * 12 + 4, 279: len(rows)}
        directory = b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in fields.items())
        cases.append((b"II*\0\x08\0\0\0\6\0" + directory + bytes(4) + rows, values))
    files.check(cases)


def test_tiff_refusals(files):
    grey = noise((40, 50), "u1")
    stack = np.stack([grey] * 5)
    assert "page 2 of in0 is U8[40, 49]" in files.refusal(two_pages(grey, grey[:, 1:]))
    assert "CMYK" in files.refusal(pillow(Image.fromarray(grey).convert("CMYK"), "TIFF"))
    assert "complex" in files.refusal(tiff(noise((4, 5), "c8")))
    assert "lists only its first" in files.refusal(tiff(stack, imagej=True, truncate=True))
    assert "lists only its first" in files.refusal(tiff(stack, truncate=True))
    assert "volume" in files.refusal(tiff(stack, volumetric=True))
    whole = tiff(stack)
    last = tifffile.TiffFile(io.BytesIO(whole)).pages[-1].offset
    files.copy_all([whole[:size] for size in range(4, last + 100, 37)], ".npy")
    assert all("cut off" in note for note in files.notes), files.notes


def test_a_folder_is_a_stack_in_natural_order(files):
    names = ["Frame1.PNG", "frame2.tif", "frame003.png", "frame10.png", "frame10b.tiff", "frame100.png"]
    stack, folder = noise((len(names), 7, 9), "u1"), files.folder / "frames"
    folder.mkdir()
    files.run(folder, "out.npy")
    assert "has no .png" in files.notes[0]
    for name, frame in zip(names, stack, strict=True):
        Image.fromarray(frame).save(folder / name)
    (folder / "notes.txt").write_text("1,2")
    (folder / "._frame1.png").write_text("a resource fork")
    files.run("--rows", 4, folder, "out.npy")
    np.testing.assert_array_equal(np.load(files.folder / "out.npy"), stack, strict=True)
    for content, cause in [(pillow(stack[0, 1:], "PNG"), "is U8[6, 9]"), (b"", "is empty"), (b"1,2", "is not PNG")]:
        (folder / "frame7.png").write_bytes(content)
        files.run(folder, "out.npy")
        assert f"frame7.png {cause}" in files.notes[0]


@pytest.mark.parametrize("name", DTYPES)
def test_pictures_are_written(files, name):
    values = noise((11, 13), "u2", min(8 * np.dtype(name).itemsize - 1, 16)).astype(name)
    for each in (values, values[None]):
        found = np.asarray(Image.open(files.write(each, ".png", "--rows", 4)))
        np.testing.assert_array_equal(found, values.astype("u1" if values.itemsize == 1 else "u2"), strict=True)
    for each in (noise((300, 500), name), noise((4, 5, 3), name)):
        np.testing.assert_array_equal(tifffile.imread(files.write(each, ".TIF", "--rows", 7)), each, strict=True)


def test_colour_is_written(files):
    stack = noise((2, 9, 8, 3), "u1")
    (path,) = files.copy_all([tiff(stack[0], "rgb")], ".png")
    np.testing.assert_array_equal(Image.open(path), stack[0])
    (path,) = files.copy_all([tiff(stack, "rgb")], ".tiff")
    np.testing.assert_array_equal(tifffile.imread(path), stack)


def test_writers_refuse_what_they_would_change(files):
    for value in (65536, -1, 0.5, np.nan):
        assert "at [1, 0]: PNG takes whole numbers from 0 to 65535; write .tif or .npy" in files.refusal(
            npy([[0], [value]]), ".png"
        )
    for shape, ending in [
        ((2, 3, 4), ".png"),
        ((0, 3), ".png"),
        ((5,), ".tif"),
        ((2, 2, 2, 2), ".tif"),
        ((2, 2, 2), ".wav"),
    ]:
        assert "cannot hold" in files.refusal(npy(np.zeros(shape)), ending)
    assert "complex" in files.refusal(npy(noise((3, 3), "c8")), ".tif")
    assert "set `rate`" in files.refusal(npy([0.5]), ".wav")
    assert "rate 0.5" in files.refusal(npy([0.5]), ".wav", "--rate", 0.5)
    assert "value 16777217" in files.refusal(npy([2**24 + 1]), ".wav", "--rate", 8000)


def test_wav_is_as_scipy_reads_it(files):
    cases = []
    for (bits, coding), channels, extensible in itertools.product(
        [(8, 1), (16, 1), (24, 1), (32, 1), (32, 3), (64, 3)], (1, 3), (False, True)
    ):
        data = noise(30000, f"f{bits // 8}") if coding == 3 else noise(30000 * bits // 8, "u1")
        content = wav(data.tobytes(), bits, channels, coding, extensible)
        values = wavfile.read(io.BytesIO(content))[1]
        if coding == 1:
            values = (values - 128.0) / 128 if bits == 8 else values / 2.0 ** (8 * values.itemsize - 1)
            values = values.astype("f8" if bits == 32 else "f4")
        cases.append((content, values))
    files.check(cases)
    assert files.notes[0].endswith("rate=8000")


def test_wav_with_odd_chunks_and_untrue_lengths(files):
    samples = noise(101, "i2")
    data, expected, tags = samples.tobytes(), samples.astype("f4") / 32768, b"LIST\4\0\0\0INFO"
    contents = [wav(data, before=b"junk\3\0\0\0abc" + pad, after=tags) for pad in (b"\0", b"")]
    contents += [
        wav(data, size=size, riff=min(size + 36, 0xFFFFFFFF)) for size in (0, 0x7FFFF000, 0x80000000, 0xFFFFFFFF)
    ]
    ds64 = b"ds64" + struct.pack("<IQQQI", 28, 0, len(data), len(samples), 0)
    contents += [b"RF64\xff\xff\xff\xffWAVE" + ds64 + wav(data, size=0xFFFFFFFF, after=tags)[12:]]
    files.check([*((content, expected) for content in contents), (wav(b"", after=tags), expected[:0])])
    assert "promises 202 bytes of samples, and 200" in files.refusal(wav(data)[:-2])
    assert "coding 7" in files.refusal(wav(data, 8, coding=7))
    assert "0 channels" in files.refusal(wav(data, channels=0))


@pytest.mark.parametrize(("name", "shape"), [("f4", (50000,)), ("f8", (99, 3)), ("i2", (5000, 2)), ("f4", (0,))])
def test_wav_is_written(files, name, shape):
    values = noise(shape, name)
    rate, found = wavfile.read(files.write(values, ".wav", "--rate", 44100))
    assert rate == 44100
    np.testing.assert_array_equal(found, values.astype("f8" if name == "f8" else "f4"), strict=True)


TABLE = np.array([[1.5, -2, 3e-7], [4, 0.25, 6000]])


def test_csv_as_people_save_it(files):
    plain = "1.5,-2,3e-7\n4,.25,6000\n"
    european = plain.replace(",", ";").replace(".", ",")
    bodies = [plain, european, european.replace(";", "\t"), european.replace(";", " "), plain.replace(",", ", ")]
    bodies += [plain.replace(",", between) for between in (";", "\t", "|", "   ", " ; ", ",\t")]
    bodies += [
        plain.replace("\n", end) for end in ("\r\n", "\r", "\r\r\n", ",\n", ",,\n,,,,\n", "\n\n \n", " # a, b\n")
    ]
    bodies += [
        '"1.5","-2","3e-7"\n"4",".25","6000"',
        '"1,5",-2,3D-07\n+4,"0,25",6E+3\n\x1a',
        ",1.5,-2,3e-7\n,4,.25,6000",
    ]
    bodies += [
        plain.replace("-", "\N{MINUS SIGN}").replace("4", "\N{NO-BREAK SPACE}4"),
        "  1.5 -2  3e-7\n\t4 .25 6000 ",
    ]
    heads = ["x,y,z\n", "x1,x2,Na\n", "Run 3\n\nx,y,z\n-,m,s\n", "2024 results\nx,y,z\n", "Rate,100,Hz\nx,y,z\n"]
    heads += [
        '"a, ""b""","two\nlines",\N{MICRO SIGN}m\n',
        "# 1,2,3\n% 4\n// 5\n",
        "sep=,\n",
        "Exported 2024-01-02 10:00,,\n",
    ]
    contents = [*bodies, *(head + plain for head in heads), "Messung 1, Teil 2\nx;y;z\n" + european]
    contents += [("\N{BYTE ORDER MARK}" + plain).encode(name) for name in ("utf-8", "utf-16-le", "utf-16-be")]
    contents += [("\N{MICRO SIGN}m,b,c\n" + plain).encode("cp1252")]
    cases = [(content, TABLE) for content in contents]
    cases += [
        (text, TABLE[:, 0])
        for text in ("1.5\n4", "Sensor 3\n1.5\n4\n", 'Title\n""\nx\n1.5\n4', "x;\n1,5;\n4;\n", '"1,5"\n"4"\n')
    ]
    cases += [
        ("1.5,-2,3e-7", TABLE[:1]),
        ("1,5\n2,25\n", np.array([[1.0, 5], [2, 25]])),
        ("1,234;2\n", np.array([[1.234, 2]])),
    ]
    files.check(cases)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("1,2\n3\n", "line 2, column 2: the row ends"),
        ("1,2\r\n\r\n3,4,5\r\n", "line 3, column 3: the row ends"),
        ("1,,3\n4,5,6\n", "line 1, column 2: the cell is empty"),
        ("1,2\n3,\n", "line 2, column 2: the cell is empty"),
        (",2\n3,4\n", "line 1, column 1: the cell is empty"),
        ("a,b,c\n1,2,\n3,4,\n", "line 2, column 3: the cell is empty"),
        ('a\n1\n""\n2\n', "line 3, column 1: the cell is empty"),
        ('"a\nb",c\n1,2\n3,x\n', 'line 4, column 2: found "x"'),
        ("1,x\n3,4\n", 'line 1, column 2: found "x"'),
        ("a,b\nx,2\n3,4\n", 'line 2, column 1: found "x"'),
        ("1.5x\n2\n", 'line 1, column 1: found "1.5x"'),
        ("a,b\nNA,NA\n3,4\n", 'line 2, column 1: found "NA"'),
        ("nan\n1\n", 'line 1, column 1: found "nan"'),
        ("1 2\n3 -inf\n", 'line 2, column 2: found "-inf"'),
        ("1,2\n#DIV/0!,4\n", 'line 2, column 1: found "#DIV/0!"'),
        ("1 2\n3 #N/A\n", 'line 2, column 2: found "#N/A"'),
        ("value\nabout 5\n1\n", 'line 2, column 1: found "about 5"'),
        ("about 0.5\n1\n", 'line 1, column 1: found "about 0.5"'),
        ("value\n\N{FULLWIDTH DIGIT FIVE}\n1\n", "line 2, column 1"),
        ('value\n""\n1\n', "line 2, column 1: the cell is empty"),
        ("a,b\n-,-\n3,4\n", 'line 2, column 1: found "-"'),
        ("1\n1e999\n", 'line 2, column 1: found "1e999"'),
        ("a,b\n1.5,setosa\n2.5,setosa\n", 'line 2, column 2: found "setosa"'),
        ("1,2\nTotal,2\n", 'line 2, column 1: found "Total"'),
        (",x,y\n0,1.5,2\n1,3,4\n", "index=False"),
        ("1.234;5,5\n", "one decimal mark"),
        ('"1,234",5\n', "may be decimal or part thousands"),
        ("value\n1,5\n2,25\n", "two columns, or one with decimal commas"),
        ("1,5\n2,05\n", "line 2: this may be two columns"),
        ('"title\n1,2\n', "quote is not closed"),
        ("x,y\n", "no row of them follows"),
        ("\n# nothing\n", "holds no numbers"),
        (b"GIF89a\1\0\1\0", "no format that is read"),
    ],
)
def test_csv_refusals(files, content, cause):
    assert cause in files.refusal(content)


def any_floats(name):
    bits = noise(100000, name.replace("f", "u")).view(name)
    info = np.finfo(name)
    twos = np.ldexp(1.0, np.arange(info.minexp - info.nmant, info.maxexp)).astype(name)
    round_ones = np.array([f"{digits}e{power}" for digits in (1, 25, 999) for power in range(-30, 30)], "f8")
    usual = [noise(20000, name), round_ones.astype(name), np.array([0, -0.0, info.max], name)]
    return np.concatenate([bits[np.isfinite(bits)], twos, np.nextafter(twos, 0), *usual])


def test_csv_numbers_are_rounded_correctly(files):
    values = any_floats("f8")[::3].tolist()
    ties = [(Decimal(value) + Decimal(np.nextafter(value, 0))) / 2 for value in values[::5]]
    words = [*map(repr, values), *(f"{tie:.{digits}e}" for tie in ties for digits in (18, 25)), "9007199254740993"]
    files.check([("\n".join(words), np.array([float(word) for word in words]))])


@pytest.mark.parametrize("name", ["f4", "f8"])
def test_csv_floats_are_short_and_read_back(files, name):
    values = any_floats(name)
    words = files.write(values, ".csv").read_text().split()
    assert np.array([float(word) for word in words]).astype(name).tobytes() == values.tobytes()
    assert (
        sum(Decimal(word) != Decimal(str(value)) for word, value in zip(words, values, strict=True)) < len(words) / 50
    )
    special = np.array([0.1, -2, 1e-5, 0.001, 123.25, 1e30, np.nan, -np.inf], name)
    assert files.write(special, ".csv").read_text() == "0.1\n-2\n1e-5\n0.001\n123.25\n1e30\nnan\n-inf\n"


def test_csv_is_written_with_names_and_indices(files):
    for name in DTYPES[2:]:
        values = np.append(noise((9, 2), name), np.array([[np.iinfo(name).min, np.iinfo(name).max]], name), 0)
        rows = list(
            csv.reader(files.write(values, ".tsv", "--columns", 'a "b",c').read_text().splitlines(), "excel-tab")
        )
        assert rows == [['a "b"', "c"], *values.astype(str).tolist()]
    (files.folder / "cube.npy").write_bytes(npy(np.arange(8).reshape(2, 2, 2)))
    assert files.run("cube.npy", "-") == b"0,1\n2,3\n4,5\n6,7\n"
    assert (
        files.run("--rows", 1, "--columns", "x,y", "cube.npy", "-") == b"i,j,x,y\n0,0,0,1\n0,1,2,3\n1,0,4,5\n1,1,6,7\n"
    )


def test_csv_ignores_the_locale(files):
    made = subprocess.run(
        f"localedef -i de_DE -f ISO-8859-1 {files.folder}/de", shell=True, capture_output=True, check=False
    )
    if made.returncode:
        pytest.skip("localedef cannot make a German locale")
    german = os.environ | {"LOCPATH": str(files.folder), "LC_ALL": "de"}
    assert files.run("-", "-", input=b"1.5,0.25000000000000000000000001\n", env=german) == b"1.5,0.25\n"


def mutants(content, random, count):
    for _ in range(count):
        changed = bytearray(content)
        for _ in range(random.integers(1, 4)):
            at = random.integers(len(changed) if random.random() < 0.5 else min(len(changed), 200))
            piece = [bytes([random.integers(256)]), b"\0", b"\xff\xff\xff\x7f", b'"', b"#", b"\n", b"9"][
                random.integers(7)
            ]
            changed[at : at + len(piece)] = piece
        yield bytes(changed[: random.integers(len(changed))] if random.random() < 0.1 else changed)


def test_damaged_files_are_read_or_refused(files):
    """Run it under the address sanitizer too. LEVADA_MUTANTS sets how many each file gets."""
    grey, rgba = noise((20, 24), "u1"), noise((20, 24, 4), "u2")
    palette = Image.fromarray(grey).convert("P")
    seeds = [npy(noise((4, 5, 3), ">c8").T), png(rgba, 16, 6, True), pillow(palette, "PNG"), pillow(grey, "JPEG")]
    seeds += [tiff(np.stack([grey] * 2)), tiff(rgba, "rgb", tile=(16, 16), compression="zlib"), pillow(palette, "TIFF")]
    seeds += [tiff(noise((4, 20, 24), "f2"), "rgb", planarconfig="separate"), tiff(grey > 99)]
    seeds += [pillow(grey, "TIFF", compression=name) for name in ("tiff_lzw", "jpeg")]
    seeds += [wav(grey.tobytes(), 24, 2, extensible=True), b'Title\n"a";b\n1,5;-2e3\n# c\n3;4;\n', b"1 2 # c\r3\t4\r"]
    random = np.random.default_rng(1)
    for seed in seeds:
        count = int(os.environ.get("LEVADA_MUTANTS", "100"))
        paths = files.copy_all(mutants(seed, random, count), ".npy", "--rows", 5)
        assert [path.exists() for path in paths] == [note.startswith("ok") for note in files.notes]
        assert not all(path.exists() for path in paths)

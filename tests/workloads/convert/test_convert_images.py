"""IDX to TIFF against NumPy and tifffile, and through it the writer that all images share."""

import gzip
import io
import os
import subprocess

import numpy as np
import pytest
import tifffile
from converting import RefusedError
from imaging import IDX_TYPES, as_idx, assert_pages, idx_header, mutate, random_values, read_pages

DIGITS = np.arange(3 * 4 * 5, dtype="u1").reshape(3, 4, 5)


@pytest.fixture
def fashion(samples):
    images = samples / "idx/fashion-t10k-first200-images-idx3-ubyte"
    labels = samples / "idx/fashion-t10k-first200-labels-idx1-ubyte"
    pixels = np.fromfile(images, "u1", offset=16).reshape(200, 28, 28)
    return images, labels, pixels, [str(label) for label in np.fromfile(labels, "u1", offset=8)]


def into_folder(convert, source, folder, **settings):
    return convert.server.ask(**{"in": str(convert.place(source))}, out=f"{folder}/", settings=settings, options={})


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_idx_sample_equals_numpy_on_every_route(convert, routes, fashion):
    images, labels, pixels, names = fashion
    first, *others = (convert(images, "out.tif", labels=labels, via=via) for via in routes)
    assert names[:10] == list("9211614657")
    assert_pages(first, pixels, names)
    assert others == [first] * len(others)
    assert convert.report["counts"]["images"] == 200


def test_tifffile_reads_the_pages_as_one_array(convert, fashion):
    images, labels, pixels, _ = fashion
    assert np.array_equal(tifffile.imread(convert.file(images, "out.tif", labels=labels)), pixels)


@pytest.mark.parametrize("kind", IDX_TYPES)
def test_every_idx_type_at_any_chunk_size(convert, routes, kind):
    array = random_values(np.random.default_rng(0), (4, 7, 9), kind)
    whole = convert(as_idx(array), "out.tif")
    assert_pages(whole, array)
    for size, via in zip([1, 61, 700], routes * 2, strict=False):
        assert convert(as_idx(array), "out.tif", chunk_bytes=size, via=via) == whole


@pytest.mark.parametrize("convert_capped", ["scalar", "avx2"], indirect=True)
def test_idx_under_lesser_instruction_sets(convert_capped):
    for kind in IDX_TYPES:
        array = random_values(np.random.default_rng(1), (2, 19, 23), kind)
        assert_pages(convert_capped(as_idx(array), "out.tif"), array)


def test_random_idx_files_come_back(convert):
    rng = np.random.default_rng(2)
    for _ in range(40):
        count, height, width = rng.integers(1, 12, 3)
        colour = (3,) * rng.integers(2)
        array = random_values(rng, (count, height, width, *colour), rng.choice(list(IDX_TYPES)))
        labels = random_values(rng, (count,), rng.choice(["u1", "i1", "i2", "i4"]))
        transpose, big = (bool(flag) for flag in rng.integers(2, size=2))
        settings = {"chunk_bytes": int(2 ** rng.uniform(0, 12)), "transpose": transpose, "bigtiff": big}
        result = convert(as_idx(array), "out.tif", labels=convert.place(as_idx(labels)), **settings)
        assert result[2] == (43 if big else 42)
        assert_pages(result, array.swapaxes(1, 2) if transpose else array, [str(label) for label in labels])


@pytest.mark.parametrize(
    ("shape", "pages"), [((4, 5), (1, 4, 5)), ((2, 4, 5, 1), (2, 4, 5)), ((2, 3, 4, 5), (6, 4, 5)), ((4, 5, 3), None)]
)
def test_the_last_two_axes_make_a_page(convert, shape, pages):
    array = random_values(np.random.default_rng(3), shape, "u1")
    assert_pages(convert(as_idx(array), "out.tif"), array.reshape(pages or shape))


def test_emnist_is_transposed_on_request(convert):
    assert_pages(convert(as_idx(DIGITS), "out.tif"), DIGITS)
    assert_pages(convert(as_idx(DIGITS), "out.tif", transpose=True), DIGITS.swapaxes(1, 2))


@pytest.mark.slow
def test_an_image_too_large_to_hold_is_transposed(convert):
    array = np.arange(2900 * 2901, dtype="f8").reshape(2900, 2901)
    source = convert.place(as_idx(array))
    result = convert.file(source, "out.tif", transpose=True)
    assert np.array_equal(tifffile.memmap(result), array.T)
    source.unlink()
    result.unlink()


@pytest.mark.parametrize("big", [False, True])
def test_pages_of_many_strips(convert, big):
    array = random_values(np.random.default_rng(4), (2, 801, 701), "u1")
    assert_pages(convert(as_idx(array), "out.tif", bigtiff=big), array)
    for path, image in zip(sorted(convert.file(as_idx(array), "out/", bigtiff=big).iterdir()), array, strict=True):
        assert_pages(path.read_bytes(), [image])
        with tifffile.TiffFile(path) as tiff:
            assert (tiff.is_bigtiff, len(tiff.pages[0].dataoffsets)) == (big, 3)


def test_counts_and_sides_are_read_in_full(convert):
    many = random_values(np.random.default_rng(5), (70_000, 1, 1), "u1")
    with tifffile.TiffFile(convert.file(as_idx(many), "out.tif")) as tiff:
        assert len(tiff.pages) == 70_000
        assert tiff.pages[-1].asarray() == many[-1]
    wide = many.reshape(1, 1, -1)
    assert_pages(convert(as_idx(wide), "out.tif"), wide)


def test_directories_are_baseline_tiff(convert):
    with tifffile.TiffFile(io.BytesIO(convert(as_idx(DIGITS[:, :3]), "out.tif"))) as tiff:
        for page in tiff.pages:
            codes = [tag.code for tag in page.tags]
            assert codes == sorted(codes)
            assert page.offset % 2 == 0
            assert page.tags["XResolution"].dtype == page.tags["YResolution"].dtype == tifffile.DATATYPE.RATIONAL
            assert (page.tags["XResolution"].value, page.tags[296].value, page.photometric) == ((1, 1), 1, 1)


def test_gzip_and_pipes_on_either_side(build, convert):
    labels = convert.place(gzip.compress(as_idx(np.array([7, 8, 9], "u1"))))
    command = [build / "levada", "convert", "-", "-", "--to=tiff", f"--set=labels={labels}", "--quiet"]
    for data in [as_idx(DIGITS), gzip.compress(as_idx(DIGITS))]:
        result = subprocess.run(command, input=data, capture_output=True, check=True)
        assert result.stderr == b""
        assert_pages(result.stdout, DIGITS, ["7", "8", "9"])


@pytest.mark.parametrize("size", [100, 65536])
def test_a_folder_gets_one_file_for_each_image(convert, fashion, size):
    images, labels, pixels, names = fashion
    files = contents(convert.file(images, "out/", labels=labels, chunk_bytes=size))
    assert sorted(files) == [f"{number:06}-{name}.tif" for number, name in enumerate(names)]
    for file, image, name in zip(sorted(files), pixels, names, strict=True):
        assert_pages(files[file], [image], [name])


def test_a_folder_keeps_its_old_files(convert, tmp_path):
    folder = tmp_path / "old"
    folder.mkdir()
    (folder / "notes.txt").write_text("mine")
    into_folder(convert, as_idx(DIGITS[:2]), folder)
    into_folder(convert, as_idx(DIGITS), folder)
    before = contents(folder)
    assert sorted(before) == ["000000.tif", "000001.tif", "000002.tif", "notes.txt"]
    assert before["notes.txt"] == b"mine"
    others = np.concatenate([DIGITS[:2], DIGITS + 1])
    with pytest.raises(RefusedError, match=r"old/000002\.tif exists and has other content"):
        into_folder(convert, as_idx(others), folder)
    with pytest.raises(RefusedError, match="cut off"):
        into_folder(convert, gzip.compress(as_idx(others)[:-1]), folder, chunk_bytes="20")
    assert contents(folder) == before


def test_a_link_in_the_folder_is_not_followed(convert, tmp_path):
    (tmp_path / "old").mkdir()
    (tmp_path / "old/000001.tif").symlink_to(tmp_path / "elsewhere")
    with pytest.raises(RefusedError, match="exists"):
        into_folder(convert, as_idx(DIGITS), tmp_path / "old")
    assert not (tmp_path / "elsewhere").exists()
    assert os.listdir(tmp_path / "old") == ["000001.tif"]


def test_a_folder_that_cannot_be_made_is_refused(convert, tmp_path):
    (tmp_path / "file").write_text("mine")
    for path in ["file", "missing/below"]:
        with pytest.raises(RefusedError, match=f"cannot write in the folder .*{path}/"):
            into_folder(convert, as_idx(DIGITS), tmp_path / path)


@pytest.mark.parametrize("out", ["out.tif", "out/"])
def test_idx_that_is_cut_off_is_refused_with_its_offset(convert, out):
    data = as_idx(DIGITS)
    for size in [*range(18), 36, 55, len(data) - 1]:
        for source in [data[:size], gzip.compress(data[:size])]:
            assert f"cut off at byte {size}" in convert.refusal(source, out, from_="idx", chunk_bytes=20)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (as_idx(DIGITS) + b"\0", "goes on at byte 76"),
        (as_idx(DIGITS.ravel()), "labels="),
        (as_idx(DIGITS[:0]), "holds no image"),
        (b"\0\0\x0a\x03" + bytes(12), "is not IDX"),
        (idx_header("u1", [2**31 - 1] * 2) + b"abc", "cut off at byte 15"),
        (idx_header("u1", [1, 2**32 - 1, 1]), "byte 8: the header claims an axis of 4294967295"),
        (idx_header("f8", [2**31 - 1] * 3), "too large"),
    ],
    ids=["surplus", "labels", "empty", "type", "huge", "wide", "overflow"],
)
def test_malformed_idx_is_refused(convert, data, message):
    for source in [data, gzip.compress(data)]:
        assert message in convert.refusal(source, "out.tif", from_="idx")
        assert convert.refusal(source, "out/", from_="idx", transpose=True)


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (as_idx(np.zeros(4, "u1")), "has 4 labels (byte 4), but"),
        (as_idx(DIGITS), "holds no labels"),
        (as_idx(np.zeros(3, "f4")), "holds no labels"),
        (gzip.compress(as_idx(np.zeros(3, "u1"))[:-1]), "cut off at byte 10"),
        (gzip.compress(as_idx(np.zeros(3, "u1")) + b"\0"), "goes on at byte 11"),
    ],
    ids=["count", "images", "floats", "cut", "surplus"],
)
def test_labels_that_do_not_fit_are_refused(convert, labels, message):
    assert message in convert.refusal(as_idx(DIGITS), "out.tif", labels=convert.place(labels))


def test_mutated_idx_never_crashes(convert):
    mutate(convert, as_idx(DIGITS), "idx", 60, places=20, alphabet=[0, 1, 2, 3, 4, 8, 11, 14, 128, 255])


@pytest.mark.parametrize(
    ("names", "package"),
    [(["libtiff.so.6", "libtiff.so.5"], "libtiff6"), (["libcfitsio.so.10", "libcfitsio.so.9"], "libcfitsio10")],
)
def test_a_library_that_does_not_load_is_named_with_its_package(build, convert, tmp_path, names, package):
    for name in names:
        (tmp_path / name).touch()
    paths = {"LD_LIBRARY_PATH": f"{tmp_path}:{os.environ.get('LD_LIBRARY_PATH', tmp_path)}"}
    command = [build / "levada", "convert", convert.sample("fits", 100), tmp_path / "out.tif"]
    result = subprocess.run(command, env=os.environ | paths, capture_output=True, text=True, check=False)
    assert result.returncode == 1
    assert f"install the package {package}" in result.stderr


@pytest.mark.parametrize("source", ["idx", "fits", "optdigits", "unipen"])
def test_samples_of_images_repeat_and_convert(convert, source):
    first, again, other = (convert.sample(source, 30_000, seed).read_bytes() for seed in [1, 1, 2])
    assert first == again != other
    assert 27_000 < len(first) < 36_000
    assert all(page.any() for page in read_pages(convert(first, "out.tif"))[0])

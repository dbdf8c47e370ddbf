"""FITS to TIFF against astropy and tifffile."""

import gzip
import io
import os
import subprocess

import numpy as np
import pytest
from astropy import visualization
from astropy.io import fits
from converting import Converter, RefusedError, Server
from imaging import assert_pages, mutate, random_values, read_pages

pytestmark = pytest.mark.filterwarnings("ignore:(invalid value|overflow) encountered")

KINDS = {"u1": 8, "i2": 16, "i4": 32, "i8": 64, "f4": -32, "f8": -64}
SAMPLES = ["arange", "blank", "compressed_image", "fixed-1890", "m13", "scale", "test0"]
RAMP = np.arange(12, dtype="i2").reshape(3, 4)
CURVES = {
    "linear": visualization.LinearStretch(),
    "sqrt": visualization.SqrtStretch(),
    "log": visualization.LogStretch(),
    "asinh": visualization.AsinhStretch(),
}


def header(cards):
    text = "".join(f"{key:8}= {value:>20}".ljust(80) for key, value in cards.items()) + "END"
    return (text + " " * (-len(text) % 2880)).encode()


def unit(stored, first=True, **more):
    """A unit with just these stored values. Cards are written as given."""
    cards = {"SIMPLE": "T"} if first else {"XTENSION": "'IMAGE   '".ljust(20)}
    cards |= {"BITPIX": KINDS[stored.dtype.str[1:]], "NAXIS": stored.ndim}
    cards |= {f"NAXIS{axis}": size for axis, size in enumerate(stored.shape[::-1], start=1)}
    cards |= {"EXTEND": "T"} if first else {"PCOUNT": 0, "GCOUNT": 1}
    data = stored.astype(stored.dtype.newbyteorder(">")).tobytes()
    return header(cards | more) + data + bytes(-len(data) % 2880)


def written(*extensions):
    buffer = io.BytesIO()
    fits.HDUList([fits.PrimaryHDU(), *extensions]).writeto(buffer)
    return buffer.getvalue()


def tiled(array, method, tile=None, **more):
    return written(fits.CompImageHDU(array, compression_type=method, tile_shape=tile, **more))


def with_card(data, key, value):
    place = data.rindex(f"{key:8}=".encode())
    return data[:place] + f"{key:8}= {value:>20}".ljust(80).encode() + data[place + 80 :]


def oracle(data):
    images, labels = [], []
    with fits.open(io.BytesIO(data)) as units:
        for hdu in units:
            if hdu.is_image and hdu.data is not None:
                planes = hdu.data.reshape(-1, *np.atleast_2d(hdu.data).shape[-2:])
                images += list(planes if hdu.header.get("ROWORDER") == "TOP-DOWN" else planes[:, ::-1])
                labels += [hdu.header.get("EXTNAME")] * len(planes)
    return images, labels


def only_page(data):
    (page,), _ = read_pages(data)
    return page


def every_kind():
    """One file with each BITPIX: plain, scaled, with an offset alone, with blanks, and in the other sign."""
    rng = np.random.default_rng(0)
    data = unit(RAMP)
    for kind, bits in KINDS.items():
        stored = random_values(rng, (2, 3, 37), kind)
        if bits < 0:
            stored[0, 0, :5] = [0.0, -0.0, np.inf, np.nan, np.finfo(kind).smallest_subnormal * 9]
            stored[1] = rng.normal(size=(3, 37)) * 1000
        variants = [{}, {"BSCALE": 0.3712, "BZERO": -1500.1}, {"BSCALE": -2.5}, {"BZERO": 7}]
        if bits > 0:
            blank = {"BLANK": stored[1, 2, 3]}
            shift = {"BZERO": -128 if bits == 8 else 2 ** (bits - 1)}
            variants += [blank, blank | {"BSCALE": 0.1}, shift] + [shift | blank] * (bits > 8)
        data += b"".join(unit(stored, False, **cards) for cards in variants)
        data += unit(stored[:, :, :24], False) + unit(stored, False, ROWORDER="'TOP-DOWN'", EXTNAME=f"'{kind}'")
    return data


@pytest.fixture(scope="module")
def kinds():
    data = every_kind()
    return data, oracle(data)


@pytest.fixture
def convert_tiles(build, convert, tmp_path, monkeypatch, method):
    """CFITSIO's Hcompress leaks a few bytes when it fails, so that method runs where leaks are not looked for."""
    if method != "HCOMPRESS_1":
        yield convert
        return
    monkeypatch.setenv("ASAN_OPTIONS", f"{os.environ.get('ASAN_OPTIONS', '')}:detect_leaks=0")
    server = Server(build)
    yield Converter(server, tmp_path)
    server.close()


@pytest.mark.parametrize("name", SAMPLES)
def test_fits_samples_equal_astropy_on_every_route(convert, routes, samples, name):
    path = samples / f"fits/{name}.fits"
    first, *others = (convert(path, "out.tif", via=via) for via in routes)
    assert_pages(first, *oracle(path.read_bytes()))
    assert others == [first] * len(others)


def test_every_bitpix_and_scaling_at_any_chunk_size(convert, routes, kinds):
    data, expected = kinds
    whole = convert(data, "out.tif")
    assert_pages(whole, *expected)
    assert convert(data, "out.tif", chunk_bytes=1) == whole
    for size, via in zip([65536, 100, 650], routes * 2, strict=False):
        assert convert(data, "out.tif", chunk_bytes=size, via=via) == whole


@pytest.mark.parametrize("convert_capped", ["scalar", "avx2"], indirect=True)
def test_fits_under_lesser_instruction_sets(convert, convert_capped, kinds):
    for settings in [{}, {"stretch": "log"}]:
        assert convert_capped(kinds[0], "capped.tif", **settings) == convert(kinds[0], "out.tif", **settings)


def test_a_stretch_is_the_same_on_every_route(convert, routes, kinds):
    for via, curve in zip(routes, ["linear", "asinh", "sqrt"], strict=False):
        found = convert(kinds[0], "out.tif", stretch=curve, via=via, chunk_bytes=300)
        assert found == convert(kinds[0], "out.tif", stretch=curve)


def test_integers_and_floats_are_big_endian(convert):
    for kind, stored in [("i2", b"\x01\x02"), ("f4", b"\x43\x81\0\0")]:
        data = unit(np.zeros((1, 1), kind))[:2880] + stored.ljust(2880, b"\0")
        assert only_page(convert(data, "out.tif")) == 258


def test_bzero_is_added_to_the_signed_stored_value(convert):
    page = only_page(convert(unit(np.array([[-32768, -1, 32767]], "i2"), BZERO="3.2768D4"), "out.tif"))
    assert (page.dtype, page.tolist()) == (np.uint16, [[0, 32767, 65535]])


def test_the_first_row_is_at_the_bottom_unless_roworder_says_otherwise(convert):
    assert_pages(convert(unit(RAMP), "out.tif"), [RAMP[::-1]])
    assert_pages(convert(unit(RAMP, ROWORDER="'BOTTOM-UP'"), "out.tif"), [RAMP[::-1]])
    assert_pages(convert(unit(RAMP, ROWORDER="'TOP-DOWN'"), "out.tif"), [RAMP])


def test_an_empty_primary_unit_is_passed_over(convert):
    assert_pages(convert(written(fits.ImageHDU(RAMP, name="SCI")), "out.tif"), [RAMP[::-1]], ["SCI"])
    assert not convert.report["warnings"]


def test_blank_is_compared_before_scaling(convert):
    page = only_page(convert(unit(np.array([[1, 2, 0]], "i2"), BLANK=2, BSCALE=2), "out.tif"))
    np.testing.assert_array_equal(page, [[2, np.nan, 0]])
    assert only_page(convert(unit(np.array([[2]], "i2"), BLANK=2**32 + 2), "out.tif")) == 2
    page = only_page(convert(unit(np.array([[1, 2]], "u1"), BLANK=2, BZERO=-128), "out.tif"))
    np.testing.assert_array_equal(page, [[-127, np.nan]])


def test_random_shapes_of_fits(convert):
    rng = np.random.default_rng(1)
    for _ in range(20):
        shapes = [rng.integers(1, 7, rng.integers(1, 5)) for _ in range(3)]
        arrays = [random_values(rng, shape, rng.choice(list(KINDS))) for shape in shapes]
        data = unit(arrays[0]) + unit(arrays[1], False, EXTNAME=f"'{'N' * 68}'") + unit(arrays[2], False, BSCALE=3)
        assert_pages(convert(data, "out.tif", chunk_bytes=int(2 ** rng.uniform(0, 12))), *oracle(data))


@pytest.mark.parametrize("curve", CURVES)
def test_stretches_follow_astropy(convert, curve):
    values = np.random.default_rng(2).exponential(100, (2, 150, 160)).astype("f4") - 20
    values[0, 0, :3] = [np.nan, np.inf, -np.inf]
    least, greatest = values[np.isfinite(values)].min(), values[np.isfinite(values)].max()
    for ends in [{}, {"black": 0, "white": 250.5}, {"white": 80}]:
        black, white = float(ends.get("black", least)), float(ends.get("white", greatest))
        shares = np.nan_to_num(np.clip((values[:, ::-1].astype("f8") - black) / (white - black), 0, 1))
        pages = np.array(read_pages(convert(unit(values), "out.tif", stretch=curve, **ends))[0])
        assert pages.dtype == np.uint8
        assert np.abs(pages - 255 * CURVES[curve](shares)).max() <= (0.500001 if curve == "linear" else 1.25)


@pytest.mark.parametrize(
    ("values", "settings", "greys"),
    [
        ([5, 5], {}, [0, 0]),
        ([np.nan, np.nan], {}, [0, 0]),
        ([5, 6], {"white": 1}, [255, 255]),
        ([5, 6], {"black": 9}, [0, 0]),
    ],
)
def test_a_stretch_with_no_range(convert, values, settings, greys):
    result = convert(unit(np.array([values], "f8")), "out.tif", stretch="linear", **settings)
    assert only_page(result).tolist() == [greys]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"stretch": "gamma"}, "linear, sqrt, log or asinh"),
        ({"white": 3}, "white needs a stretch"),
        ({"stretch": "log", "black": 3, "white": 3}, "less than white"),
    ],
)
def test_bad_stretches_are_refused(convert, settings, message):
    assert message in convert.refusal(unit(RAMP), "out.tif", **settings)


@pytest.mark.parametrize(
    ("method", "kind", "tile", "more"),
    [
        ("RICE_1", "u1", None, {}),
        ("RICE_1", "u2", (1, 7, 9), {}),
        ("RICE_1", "i4", (2, 5, 20), {}),
        ("RICE_1", "f4", None, {"quantize_method": 1, "dither_seed": 5}),
        ("RICE_1", "f8", (1, 8, 8), {}),
        ("GZIP_1", "i2", (3, 18, 20), {}),
        ("GZIP_2", "f4", None, {"quantize_level": 0}),
        ("GZIP_1", "f8", None, {"quantize_level": 0}),
        ("HCOMPRESS_1", "i2", (1, 9, 20), {}),
        ("HCOMPRESS_1", "i4", (1, 18, 10), {}),
        ("HCOMPRESS_1", "u1", (1, 18, 20), {"hcomp_scale": 2, "hcomp_smooth": 1}),
        ("HCOMPRESS_1", "f4", (1, 18, 20), {}),
        ("PLIO_1", "i4", None, {}),
        ("GZIP_2", "i8", (2, 4, 6), {}),
        ("GZIP_2", "f4", (2, 4, 6), {"quantize_method": 2, "dither_seed": 9999}),
        ("NOCOMPRESS", "i2", (1, 4, 20), {}),
    ],
)
def test_compressed_tiles_equal_astropy(convert, method, kind, tile, more):
    array = np.random.default_rng(3).uniform(10, 240, (3, 18, 20)).astype(kind)
    if array.dtype.kind == "f":
        array[1, 2, 3:5] = [0 if method == "HCOMPRESS_1" else np.nan, 0]
        array[2, 5] = np.inf if "quantize_level" in more else 1.5
    data = tiled(array, method, tile, **more)
    whole = convert(data, "out.tif")
    assert_pages(whole, *oracle(data))
    for size in [13, 500]:
        assert convert(data, "out.tif", chunk_bytes=size) == whole
    assert only_page(convert(tiled(array[0], method, **more), "out.tif", stretch="linear")).max() == 255


def test_compressed_integers_are_scaled_and_blanked(convert):
    hdu = fits.CompImageHDU(RAMP, do_not_scale_image_data=True)
    hdu.header.update(BSCALE=0.5, BZERO=10, BLANK=5)
    expected = np.where(RAMP == 5, np.nan, RAMP * 0.5 + 10).astype("f4")
    np.testing.assert_array_equal(only_page(convert(written(hdu), "out.tif")), expected[::-1], strict=True)


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("ZTILE1", 0, "ZTILE1"),
        ("ZTILE1", "0.5", "ZTILE1"),
        ("ZVAL2", 8, "BYTEPIX 8"),
        ("ZVAL1", 0, "block size"),
        ("ZNAXIS2", 2**31 - 1, "cannot read the header"),
        ("ZBITPIX", -32, "does not fit the image"),
        ("ZBITPIX", 7, "7 bits"),
        ("ZCMPTYPE", "'BZIP2_1'", "BZIP2_1"),
        ("TFIELDS", 10**9, "TFIELDS"),
    ],
)
def test_bad_headers_of_tiles_are_refused(convert, key, value, message):
    refusal = convert.refusal(with_card(tiled(RAMP, "RICE_1"), key, value), "out.tif")
    assert "HDU 1 at byte 2880" in refusal
    assert message in refusal


def test_a_tile_that_claims_more_pixels_is_refused(convert):
    data = tiled(np.ones((8, 8), "i2"), "HCOMPRESS_1")
    changed = data.replace(b"\xdd\x99\0\0\0\x08", b"\xdd\x99\0\0\x10\x08")
    assert "tile 1 is damaged" in convert.refusal(changed, "out.tif")


def test_tiles_that_claim_a_huge_size_are_refused(convert):
    data = with_card(with_card(tiled(RAMP, "RICE_1"), "ZTILE1", 2**31 - 1), "ZNAXIS1", 2**31 - 1)
    assert "row of tiles of over 256 MiB" in convert.refusal(data, "out.tif")


def test_a_large_tile_runs_through_the_dither_sequence(convert):
    array = np.random.default_rng(5).normal(size=(2, 2, 110, 200)).astype("f4")
    data = tiled(array, "RICE_1", (2, 1, 110, 200), quantize_method=1, dither_seed=10000)
    assert_pages(convert(data, "out.tif"), *oracle(data))


@pytest.mark.parametrize("method", ["RICE_1", "HCOMPRESS_1"])
def test_a_large_tile_that_ends_in_zeros_never_crashes(convert_tiles, method):
    data = tiled(np.random.default_rng(6).integers(0, 9999, (512, 512), "i2"), method, (512, 512))
    refused = 0
    for size in range(6000, 300_000, 41_111):
        try:
            convert_tiles(data[:size].ljust(len(data), b"\0"), "out.tif")
        except RefusedError:
            refused += 1
    assert refused


def test_a_gzip_tile_that_stops_short_is_refused(convert):
    data = bytearray(tiled(RAMP, "GZIP_1"))
    data[5763] -= 9  # The first tile's length.
    assert "tile 1 is damaged" in convert.refusal(bytes(data), "out.tif")


@pytest.mark.parametrize(
    ("cards", "message"),
    [
        ({"NAXIS1": 10**9, "NAXIS2": 10**9}, "cut off at byte 5760"),
        ({"NAXIS1": 2**40}, "too large"),
        ({"NAXIS1": 2**62, "NAXIS2": 2**62}, "HDU 0 at byte 0"),
        ({"NAXIS1": -4}, "NAXIS1"),
        ({"NAXIS": 500}, "from 0 to 99"),
        ({"BITPIX": 24}, "BITPIX"),
        ({"BSCALE": "'much'"}, "cannot read BSCALE"),
        ({"NAXIS2": 0}, "holds no image"),
    ],
)
def test_bad_headers_are_refused(convert, cards, message):
    assert message in convert.refusal(unit(RAMP, **cards), "out.tif")


def test_fits_that_is_cut_off_is_refused_with_its_offset(convert):
    data = unit(RAMP) + tiled(RAMP, "RICE_1")[2880:] + unit(RAMP, False)
    for size in [0, 5, 80, 2879, 2880, 2890, 3000, 5761, 5790, 8640, 8650, 11519, 14400, 14423, len(data) - 1]:
        assert f"cut off at byte {size}" in convert.refusal(data[:size], "out.tif", from_="fits")
    assert "cut off at byte 2890" in convert.refusal(gzip.compress(data[:2890]), "out/")
    assert "is not FITS" in convert.refusal(b"II*\0", "out.tif", from_="fits")


def test_what_is_left_out_of_fits_is_reported(convert):
    table = fits.BinTableHDU.from_columns([fits.Column("a", "J", array=[1, 2])])
    for data, warning in [
        (written(table, fits.ImageHDU(RAMP)), "1 HDU holds a table"),
        (unit(RAMP) + b"\n\n", "the last 2 bytes"),
        (unit(RAMP)[: 2880 + RAMP.nbytes], "lacks the padding"),
    ]:
        assert_pages(convert(data, "out.tif"), [RAMP[::-1]])
        assert [warning in line for line in convert.report["warnings"]] == [True]
    assert "holds no image" in convert.refusal(written(table), "out.tif")


@pytest.mark.parametrize("name", ["a[1].fits", "a.fits[0][1:2,1:2]", "mem://x", "file://a.fits", "a.fits+1", "stdin"])
def test_a_name_is_only_ever_a_local_file(build, tmp_path, name):
    (tmp_path / "a.fits").write_bytes(unit(RAMP + 1) + unit(RAMP + 2, False))
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_bytes(unit(RAMP))
    subprocess.run([build / "levada", "convert", name, "out.tif", "--quiet"], cwd=tmp_path, check=True)
    assert_pages((tmp_path / "out.tif").read_bytes(), [RAMP[::-1]])


def test_fits_through_gzip_and_pipes_prints_nothing_else(build):
    command = [build / "levada", "convert", "-", "-", "--to=tiff", "--quiet"]
    data = unit(RAMP) + tiled(RAMP, "RICE_1")[2880:]
    for source in [data, gzip.compress(data)]:
        result = subprocess.run(command, input=source, capture_output=True, check=True)
        assert result.stderr == b""
        assert_pages(result.stdout, *oracle(data))
    result = subprocess.run(command, input=unit(RAMP, BITPIX=3), capture_output=True, check=False)
    assert (result.returncode, result.stdout, result.stderr.count(b"\n")) == (1, b"", 1)


def test_extension_names_stay_inside_the_folder(convert):
    folder = convert.file(unit(RAMP, EXTNAME="'../../x'"), "out/")
    assert [path.name for path in folder.iterdir()] == ["000000-%2E%2E%2F%2E%2E%2Fx.tif"]


@pytest.mark.parametrize("method", [None, "RICE_1", "GZIP_2", "HCOMPRESS_1", "PLIO_1"])
def test_mutated_fits_never_crashes(convert_tiles, method):
    array = np.random.default_rng(4).integers(0, 999, (8, 9), "i2")
    data = tiled(array, method) if method else unit(array, BSCALE=2, BLANK=1) + unit(array, False)
    cards = [at for at in range(0, len(data), 80) if data[at + 8 : at + 10] == b"= "]
    mutate(
        convert_tiles, data, "fits", 40, [at + column for at in cards for column in [4, 12, 28, 29]], b"0019-. 'TZ\0"
    )
    if method:
        mutate(convert_tiles, data, "fits", 30, range(5760, len(data.rstrip(b"\0"))))

"""EBCDIC against iconv, and fixed point against NumPy."""

import io
import itertools
import struct
import subprocess

import numpy as np
import pytest

PAGES = ["037", "273", "500", "1047", "1140"]
EVERY_BYTE = bytes(range(256))
SWAP = bytes.maketrans(b"\x15\x25", b"\x25\x15")


def iconv(data, page="037"):
    command = ["iconv", "-f", f"IBM{page}", "-t", "UTF-8"]
    return subprocess.run(command, input=data, capture_output=True, check=True).stdout


def noise(size, seed=0):
    return b"\x40" + np.random.default_rng(seed).bytes(size - 1)


def described(payload):
    return struct.pack(">HH", len(payload) + 4, 0) + payload


def text(convert, data, **more):
    return convert(data, "out.txt", from_="ebcdic", **more)


def test_every_page_on_every_route(convert, routes):
    data = EVERY_BYTE + noise(150_001) + convert.sample("ebcdic", 300_000).read_bytes()
    for page, via in zip(PAGES, itertools.cycle(routes)):
        assert text(convert, data, codepage=page, via=via) == iconv(data, page)
    for via in routes:
        assert text(convert, data, via=via, chunk_bytes=1000) == iconv(data)
        assert convert.report["plan"]["placement"]["transform"] == via["device"]


@pytest.mark.parametrize("chunk_bytes", [1, 7, 63, 65, 4097])
def test_ebcdic_at_any_chunk_size(convert, routes, chunk_bytes):
    data = noise(9000 if chunk_bytes > 1 else 300, chunk_bytes)
    for via in routes:
        assert text(convert, data, codepage=1140, chunk_bytes=chunk_bytes, via=via) == iconv(data, "1140")


@pytest.mark.parametrize("convert_capped", ["scalar", "avx2"], indirect=True)
def test_lower_instruction_sets(convert_capped):
    data = noise(70_000) + convert_capped.sample("ebcdic", 70_000).read_bytes()
    for page in ["037", "1140"]:
        assert text(convert_capped, data, codepage=page) == iconv(data, page)
    check_every_format(convert_capped, {"device": "cpu"})


@pytest.mark.parametrize("page", PAGES)
@pytest.mark.parametrize("newline", ["standard", "zos"])
def test_all_256_bytes_go_round(convert, page, newline):
    result = text(convert, EVERY_BYTE, codepage=f"IBM-{page}", newline=newline)
    back = subprocess.run(["iconv", "-f", "UTF-8", "-t", f"IBM{page}"], input=result, capture_output=True, check=True)
    assert back.stdout == (EVERY_BYTE.translate(SWAP) if newline == "zos" else EVERY_BYTE)


def test_each_page_has_its_own_vertical_bar(convert):
    assert [text(convert, b"\x4f\xbb", codepage=page) for page in ["037", "500"]] == [b"|]", b"!|"]


def test_the_other_newline_is_pointed_out(convert):
    assert text(convert, b"\xc1\x15\xc2\x15") == "A\x85B\x85".encode()
    assert "newline=zos" in convert.report["warnings"][0]
    assert text(convert, b"\xc1\x15\xc2\x15", newline="zos") == b"A\nB\n"
    assert convert.report["warnings"] == []


def test_the_sample_is_recognised(convert, samples, routes):
    path = samples / "ebcdic/TRAN.APR14.NPT.DATA.dat"
    data = path.read_bytes()
    assert convert(path, "out.txt") == iconv(data)
    lines = b"".join(data[at : at + 45] + b"\x25" for at in range(0, len(data), 45))
    for via in routes:
        assert convert(path, "out.txt", record_length=45, via=via) == iconv(lines)
    assert convert.report["counts"] == {"records": 1000}


@pytest.mark.parametrize("chunk_bytes", [1, 100, 65536])
@pytest.mark.parametrize("trim", [False, True])
def test_records_become_lines(convert, chunk_bytes, trim):
    random = np.random.default_rng(chunk_bytes)
    records = [bytes(random.choice([0x40, 0x40, 0xC1, 0x51], size).tolist()) for size in random.integers(0, 81, 300)]
    padded = [record.ljust(80, b"\x40") for record in records]
    records.append(b"\xc1" * 65527)
    blocks = [described(b"".join(map(described, records[at : at + 20]))) for at in range(0, len(records), 20)]
    for length, parts, stored in [
        (80, padded, padded),
        ("variable", records, map(described, records)),
        ("blocked", records, blocks),
    ]:
        expected = iconv(b"".join((part.rstrip(b"\x40") if trim else part) + b"\x25" for part in parts))
        settings = {"record_length": length, "trim": trim, "chunk_bytes": chunk_bytes}
        assert text(convert, b"".join(stored), **settings) == expected
        assert text(convert, b"", **settings) == b""


def test_a_line_feed_inside_a_record_is_warned_of(convert):
    assert text(convert, b"\xc1\x25\xc2\xc3", record_length=2) == b"A\n\nBC\n"
    assert convert.report["warnings"][0].startswith("1 of the records")


@pytest.mark.parametrize(
    ("data", "settings", "words"),
    [
        (b"\x40" * 100, {"record_length": 80}, "cut off at byte 100: its last record has 20 of 80"),
        (described(b"ab") + b"\x00", {"record_length": "variable"}, "cut off at byte 7, in a descriptor"),
        (described(b"abc")[:-1], {"record_length": "variable"}, "cut off at byte 6, in a record"),
        (described(b"a") + b"\x00\x02\x00\x00", {"record_length": "variable"}, "00020000 at byte 5"),
        (b"\x00\x05\x01\x00a", {"record_length": "variable"}, "spanned"),
        (described(described(b"abc"))[:4], {"record_length": "blocked"}, "cut off at byte 4"),
        (described(described(b"abc")[:-1]) + b"c", {"record_length": "blocked"}, "from 4 to 6"),
        (b"a", {"codepage": 1252}, "expected 037, 273"),
        (b"a", {"code_page": 37}, "did you mean 'codepage'"),
        (b"a", {"record_length": 0}, "variable or blocked"),
        (b"a", {"trim": True}, "set record_length"),
    ],
)
def test_bad_ebcdic_is_refused(convert, data, settings, words):
    assert words in convert.refusal(data, "out.txt", from_="ebcdic", **settings)


def expected_floats(data, bits, fraction, signed, endian):
    columns = np.frombuffer(data, np.uint8).reshape(-1, bits // 8).astype(np.int64)
    places = 256 ** np.arange(bits // 8)
    whole = columns @ (places if endian == "little" else places[::-1])
    whole -= (whole >> (bits - 1) << bits) * signed
    return (whole / 2.0**fraction).astype("<f4")


def check_every_format(convert, via):
    for bits, signed, endian in itertools.product([8, 16, 24, 32], [True, False], ["little", "big"]):
        data = noise(12 * 1001, bits) + b"\xff" * 12 + b"\x80\0\0\x80" * 3 + b"\x7f\xff\xff\x7f" * 3
        settings = {"bits": bits, "fraction": bits - 3, "signed": signed, "endian": endian}
        assert convert(data, "out.f32", via=via, **settings) == expected_floats(data, **settings).tobytes()


def test_every_format_of_number(convert, routes):
    check_every_format(convert, routes[-1])


def test_every_16_bit_value_goes_round(convert, routes):
    whole = np.tile(np.arange(-32768, 32768).astype("<i2"), 5)[:-1]
    for via in routes:
        floats = np.load(io.BytesIO(convert(whole.tobytes(), "out.npy", name="in.raw", via=via)))
        assert floats.dtype == np.float32
        assert np.array_equal(floats, whole / 32768)
        assert np.array_equal(np.rint(floats * 32768).astype("<i2"), whole)


@pytest.mark.parametrize("chunk_bytes", [1, 10, 8200])
def test_fixed_point_at_any_chunk_size(convert, routes, chunk_bytes):
    data = noise(303 if chunk_bytes < 100 else 30_003)
    expected = expected_floats(data, 24, 15, True, "little").tobytes()
    for via in routes:
        assert convert(data, "out.f32", bits=24, chunk_bytes=chunk_bytes, via=via) == expected


def test_the_header_follows_the_name_or_the_setting(convert):
    assert np.load(io.BytesIO(convert(b"", "out.NPY"))).shape == (0,)
    assert np.load(io.BytesIO(convert(b"\0\x40", "out.f32", npy=True))).tolist() == [0.5]
    assert convert(b"\0\x40", "out.npy", npy=False) == struct.pack("<f", 0.5)


def test_a_header_is_skipped_only_on_request(convert):
    wave = b"RIFF\0\0\0\0WAVE".ljust(44, b"\0") + b"\0\xc0"
    assert "WAV header" in convert.refusal(wave, "out.f32")
    assert convert(wave, "out.f32", skip=44) == struct.pack("<f", -0.5)
    assert "cut off at byte 46" in convert.refusal(wave, "out.f32", skip=47)


@pytest.mark.parametrize(
    ("settings", "words"),
    [({}, "cut off at byte 5"), ({"bits": 12}, "8, 16, 24 or 32"), ({"endian": "middle"}, "little or big")],
)
def test_bad_fixed_point_is_refused(convert, settings, words):
    assert words in convert.refusal(b"\1\2\3\4\5", "out.npy", **settings)

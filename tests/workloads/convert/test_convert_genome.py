"""FASTA to 2bit and back, against the paired samples and a plain encoder written from the format's description."""

import functools
import gzip
import os
import random
import re
import shutil
import struct
import subprocess

import numpy as np
import pytest
from converting import RefusedError

SIGNATURE = 0x1A412743
CODES = np.array([max(b"TCAG".find(bytes([byte]).upper()), 0) for byte in range(256)], np.uint8)


def parse(text):
    """The records that 2bit keeps of some FASTA, as they are spelled afterwards."""
    records = []
    for part in re.split(rb"(?:^|\n)>", text.lstrip())[1:]:
        header, _, lines = part.partition(b"\n")
        bases = re.sub(rb"[^A-Za-z-]", b"", lines).replace(b"U", b"T").replace(b"u", b"t")
        if bases:
            records.append((header.split()[0], re.sub(rb"[^ACGTacgta-z]", b"N", re.sub(rb"[bd-fh-su-z]", b"n", bases))))
    return records


def record_bytes(bases, order="<", runs=None):
    codes = CODES[np.frombuffer(bases + b"T" * (-len(bases) % 4), np.uint8)].reshape(-1, 4)
    words = [len(bases)]
    for spans in runs or [[run.span() for run in re.finditer(kind, bases)] for kind in [rb"[Nn]+", rb"[a-z]+"]]:
        words += [len(spans), *(start for start, _ in spans), *(end - start for start, end in spans)]
    return struct.pack(f"{order}{len(words) + 1}I", *words, 0) + (codes @ np.uint8([64, 16, 4, 1])).tobytes()


def index_bytes(entries, version=0, order="<"):
    index = [bytes([len(name)]) + name + struct.pack(order + "IQ"[version], offset) for name, offset in entries]
    return struct.pack(f"{order}4I", SIGNATURE, version, len(entries), 0) + b"".join(index)


def twobit(records, version=0, order="<", runs=None):
    bodies = [record_bytes(bases, order, runs) for _, bases in records]
    offsets = np.cumsum([16 + sum(len(name) + 5 + 4 * version for name, _ in records), *map(len, bodies)])
    entries = [(name, offset) for (name, _), offset in zip(records, offsets, strict=False)]
    return index_bytes(entries, version, order) + b"".join(bodies)


def fasta(records, columns=50):
    lines = []
    for name, bases in records:
        width = columns or len(bases) or 1
        lines += [b">" + name, *(bases[at : at + width] for at in range(0, len(bases), width))]
    return b"".join(line + b"\n" for line in lines)


def random_bases(rng, size, alphabets=(b"ACGT", b"acgt", b"N", b"n", b"ACGTNacgtn")):
    bases = b""
    while len(bases) < size:
        bases += bytes(rng.choices(rng.choice(alphabets), k=rng.choice([1, 2, 7, 63, 64, 65, 300])))
    return bases[:size]


def random_records(seed, sizes):
    rng = random.Random(seed)
    names = (b"%d" % number + b"x" * rng.choice([0, 0, 0, 0, 9, 250]) for number in range(len(sizes)))
    return [(name, random_bases(rng, size)) for name, size in zip(names, sizes, strict=True)]


def untidy_fasta(seed, sizes, odd=b"RYKMSWBDHVXUryxu*.1> \t\xc3"):
    rng, text = random.Random(seed), b"\n"
    for name, bases in random_records(seed, sizes):
        end = rng.choice([b"\n", b"\r\n", b" \n\n"])
        text += b">" + rng.choice([b"", b" "]) + name + rng.choice([b"", b" ACGT >no header", b"\tn" * 90]) + end
        for line in fasta([(b"", bases)], rng.choice([0, 1, 31, 60, 64])).split()[1:]:
            at = rng.randint(1, len(line))
            text += line[:at] + bytes(rng.choices(odd, k=rng.choice([0] * 9 + [1, 3]))) + line[at:] + end
    return text


@pytest.fixture
def pack(convert):
    return lambda source, **more: convert(source, "out.2bit", from_="fasta", **more)


@pytest.fixture
def unpack(convert):
    return lambda source, **more: convert(source, "out.fa", from_="2bit", **more)


def warnings(convert):
    return "\n".join(convert.report["warnings"])


def test_samples_on_every_route(pack, unpack, routes, samples):
    folder = samples / "2bit"
    pairs = [("sequence.fa", "sequence.littleendian.2bit", 70), ("volvox.2bit.fa", "volvox.2bit", 50)]
    pairs += [("volvox.2bit.fa", "volvox.long.2bit", 50), ("foo.2bit.fa", "foo.2bit", 50)]
    pairs += [("out2.fa", "out2.2bit", 50), ("out2.fa", "out2.long.2bit", 50), ("empty.2bit.fa", "empty.2bit", 50)]
    spelled = {text: parse((folder / text).read_bytes()) for text, _, _ in pairs}
    unpaired = {
        "sequence.bigendian.2bit": fasta(spelled["sequence.fa"]),
        "sequence.long.2bit": fasta(spelled["sequence.fa"][:5]),
    }
    expected = {(text, columns): fasta(spelled[text], columns) for text, _, columns in pairs}
    for via in routes:
        for text, packed, columns in pairs:
            version = 1 if "long" in packed else "auto"
            assert pack(folder / text, via=via, version=version) == (folder / packed).read_bytes()
            assert unpack(folder / packed, via=via, columns=columns) == expected[text, columns]
        for packed, text in unpaired.items():
            assert unpack(folder / packed, via=via) == text
        for text in [samples / "fasta/f002", samples / "fasta/lupine.nu"]:
            assert pack(text, via=via) == twobit(parse(text.read_bytes()))
        (_, first), (_, second) = parse(unpack(folder / "py2bit_foo.2bit", via=via))
        assert re.fullmatch(rb"N{50}[ACGT]{12}[acgt]{8}[ACGT]{30}N{50}", first)
        assert re.fullmatch(rb"[ACGT]{50}N{50}", second)


def test_the_output_is_the_sample_text_itself(unpack, samples):
    for name in ["volvox.2bit", "foo.2bit"]:
        assert unpack(samples / "2bit" / name) == (samples / "2bit" / f"{name}.fa").read_bytes()


SMALL = (5, 0, 130, 1, 64)
LARGE = (9000, *range(40), 4096, *[3] * 600, 70_000, 17)


@functools.cache
def untidy_case(sizes):
    text = untidy_fasta(len(sizes), sizes)
    records = parse(text)
    return text, twobit(records), functools.cache(lambda columns: fasta(records, columns))


def check_chunk_sizes(convert, via, cases):
    for sizes, chunk_sizes in cases:
        text, packed, spell = untidy_case(sizes)
        told = set()
        for chunk_bytes in chunk_sizes:
            assert convert(text, "out.2bit", from_="fasta", via=via, chunk_bytes=chunk_bytes) == packed
            told.add(re.sub(r'such as "[^"]*"', "", warnings(convert)))
            for columns in [50, chunk_bytes % 7]:
                assert convert(packed, "out.fa", via=via, chunk_bytes=chunk_bytes, columns=columns) == spell(columns)
        assert len(told) == 1


def test_any_chunk_size_on_every_route(convert, routes):
    for via in routes:
        check_chunk_sizes(convert, via, [(SMALL, [1, 7, 64]), (LARGE, [4097, 65536, 300_000])])


@pytest.mark.parametrize("convert_capped", ["scalar", "avx2", "avx512"], indirect=True)
def test_every_instruction_set(convert_capped):
    check_chunk_sizes(convert_capped, None, [(SMALL, [2, 3, 5, 63, 65]), (LARGE, [129, 4096, 65536])])
    check_every_byte(convert_capped, None)


def check_every_byte(convert, via):
    text = b">a\n" + b"".join(b"ACGTacgt" * 17 + bytes([byte]) + b"A" * (byte % 5) for byte in range(1, 256))
    assert convert(text, "out.2bit", from_="fasta", via=via) == twobit(parse(text))
    assert "left out 196 characters" in warnings(convert)
    assert 'such as "\\x01" on line 2' in warnings(convert)
    assert "stored 41 bases other than" in warnings(convert)
    assert "stored 2 U as T" in warnings(convert)


def test_devices_agree_on_what_is_odd(convert, routes):
    check_every_byte(convert, routes[0])
    lines = b">a\n" + (b"ACGT" * 15 + b"\n") * 200
    for rest, words in [
        (b"A*C\nAC\0\n>\n", "line 203: found a zero byte"),
        (b"A\n>\n\0", "line 203: the header has no"),
    ]:
        assert words in convert.refusal(lines + rest, "out.2bit", from_="fasta", via=routes[0])


@pytest.mark.parametrize("seed", range(6))
def test_round_trip(pack, unpack, convert, seed):
    rng = random.Random(seed)
    records = random_records(seed, [rng.randint(1, rng.choice([9, 200, 20_000])) for _ in range(30)])
    packed = pack(fasta(records, rng.randint(0, 130)), chunk_bytes=rng.randint(100, 9000), version=seed % 2)
    assert packed == twobit(records, seed % 2)
    counts = {"records": len(records), "bases": sum(len(bases) for _, bases in records)}
    assert convert.report["counts"] == counts
    assert not warnings(convert)
    columns = rng.randint(1, 200)
    assert unpack(packed, columns=columns, chunk_bytes=rng.randint(100, 9000)) == fasta(records, columns)
    assert convert.report["counts"] == counts


def test_the_bytes_are_those_of_fa_to_two_bit(pack, tmp_path):
    program = shutil.which(os.environ.get("LEVADA_FATOTWOBIT", "faToTwoBit"))
    if not program:
        pytest.skip("faToTwoBit is not on PATH or in LEVADA_FATOTWOBIT")
    source, out = tmp_path / "peer.fa", tmp_path / "peer.2bit"
    flags = {"-long": {"version": 1}, "-noMask": {"mask": False}, "-ignoreDups": {"duplicates": "first"}}
    for seed, flag in enumerate([None, *flags]):
        text = untidy_fasta(seed, LARGE).lstrip()
        source.write_bytes(text + (text.lower() if flag == "-ignoreDups" else b""))
        subprocess.run([program, *([flag] if flag else []), source, out], check=True, capture_output=True)
        assert pack(source, **flags.get(flag, {})) == out.read_bytes()


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("version", [0, 1])
def test_both_versions_and_byte_orders_are_read(unpack, version, order):
    records = random_records(1, [700, 0, 3])
    assert unpack(twobit(records, version, order)) == fasta(records)


def test_records_past_4_gib_are_read_in_the_order_of_the_index(unpack, tmp_path):
    records = random_records(2, [900, 50, 9])
    offsets = [(1 << 32) + 4000, 1000, (1 << 32) - 5]
    with (tmp_path / "sparse.2bit").open("wb") as file:
        file.write(index_bytes([(name, offset) for (name, _), offset in zip(records, offsets, strict=True)], 1))
        for (_, bases), offset in zip(records, offsets, strict=True):
            file.seek(offset)
            file.write(record_bytes(bases))
    assert unpack(tmp_path / "sparse.2bit") == fasta(records)


def test_n_is_restored_and_lower_case_applies_to_it(pack, unpack):
    packed = pack(b">a\nACnnNNgtN\n")
    assert packed == twobit([(b"a", b"ACTTTTGTT")], runs=[[(2, 6), (8, 9)], [(2, 4), (6, 8)]])
    assert unpack(packed) == b">a\nACnnNNgtN\n"


def test_every_length_works_at_the_end_of_a_file(pack, unpack):
    for size in range(1, 34):
        records = random_records(size, [size])
        assert pack(fasta(records)) == twobit(records)
        assert unpack(twobit(records)) == fasta(records)


def test_case_is_kept_unless_asked(pack, unpack):
    mixed, upper = [(b"a", b"ACgtnN")], [(b"a", b"ACGTNN")]
    assert (pack(fasta(mixed)), pack(fasta(mixed), mask=False)) == (twobit(mixed), twobit(upper))
    assert (unpack(twobit(mixed)), unpack(twobit(mixed), mask=False)) == (fasta(mixed), fasta(upper))


SAVED = {
    "crlf": lambda text: text.replace(b"\n", b"\r\n"),
    "cr": lambda text: text.replace(b"\n", b"\r"),
    "no-last-line-end": bytes.rstrip,
    "crlf-and-no-last-line-end": lambda text: text.replace(b"\n", b"\r\n").rstrip(),
    "blank-lines": lambda text: b"\n \n" + text.replace(b"\n", b"\n\n").replace(b"\n>", b"\n \t\n>"),
    "bom": lambda text: b"\xef\xbb\xbf" + text,
    "utf-16": lambda text: text.decode().encode("utf-16"),
    "gzip": gzip.compress,
}


@pytest.mark.parametrize("saved", SAVED)
def test_other_ways_of_saving_give_the_clean_result(convert, saved):
    records = random_records(3, [120, 50, 7])
    for chunk_bytes in [1, 65536]:
        assert convert(SAVED[saved](fasta(records)), "out.2bit", chunk_bytes=chunk_bytes) == twobit(records)
        assert not warnings(convert)


def test_gzip_and_pipes(build, convert):
    records = random_records(4, [5000, 31])
    assert convert(gzip.compress(twobit(records)), "out.fasta") == fasta(records)
    for source, to, expected in [(fasta(records), "2bit", twobit(records)), (twobit(records), "fasta", fasta(records))]:
        command = [build / "levada", "convert", "-", "-", "--to", to, "--device", "cpu"]
        assert subprocess.run(command, input=source, capture_output=True, check=True).stdout == expected


def test_what_2bit_cannot_keep_is_told(convert, pack):
    assert pack(b">a one\nAC-R\nyU*7\n>b\n\n>c two\nA\n>d") == twobit([(b"a", b"ACNNnT"), (b"c", b"A")])
    for words in ["2 descriptions", '2 records with no bases, starting with "b" on line 4', "3 bases other", "1 U"]:
        assert words in warnings(convert)
    assert re.search(r'2 characters .* "\*" on line 3', warnings(convert))


def test_an_empty_file_gives_a_bare_header_and_a_warning(convert, pack):
    assert pack(b"") == twobit([])
    assert "has no bases" in warnings(convert)


def test_a_repeated_name_is_refused_or_dropped_on_request(convert, pack):
    records = random_records(5, [300, 9, 70, 5])
    text = fasta([(records[3][0], b""), *records[:3], (records[1][0], b"nnNNacg" * 9), records[3], records[0]], 0)
    message = convert.refusal(text, "out.2bit")
    assert re.search(r'line 8: the name "1.*" was already used on line 4; .*duplicates=first', message)
    assert pack(text, duplicates="first") == twobit(records)
    assert "2 records with a repeated name" in warnings(convert)


def test_the_sample_with_a_repeated_name(convert, pack, samples):
    source = samples / "fasta/dups.fasta"
    assert '"alpha" was already used' in convert.refusal(source, "out.2bit")
    records = parse(source.read_bytes())
    assert pack(source, duplicates="first") == twobit([(name, dict(records[::-1])[name]) for name in dict(records)])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (b"\n\nA\n>a\nA\n", 'line 3: found "A" where FASTA has its first header'),
        (b">a\nAC\n> \r\nAC\n", "line 3: the header has no name"),
        (b">a\nAC\n>", "line 3: the header has no name"),
        (b">a\nAC\n\n>" + b"x" * 256 + b"\nA\n", "line 4: the name .* is longer than the 255 bytes"),
        (b">a\0b\nAC\n", "line 1: the name .* has a zero byte"),
        (b">a\nAC\nAC" + bytes(99), "line 3: found a zero byte"),
    ],
    ids=["no-header", "no-name", "cut-in-a-header", "long-name", "zero-in-a-name", "zeroed-end"],
)
def test_malformed_fasta_is_refused_with_its_line(convert, text, words):
    for chunk_bytes in [1, 65536]:
        assert re.search(f"bad.fa, {words}", convert.refusal(text, "out.2bit", name="bad.fa", chunk_bytes=chunk_bytes))


def test_the_longest_name_is_kept(pack, unpack):
    records = [(b"x" * 255, b"ACGT"), (b"y" * 255, b"a")]
    for chunk_bytes in [1, 65536]:
        assert unpack(pack(fasta(records), chunk_bytes=chunk_bytes), chunk_bytes=chunk_bytes) == fasta(records)


@pytest.mark.parametrize(
    ("offset", "change", "words"),
    [
        (0, b"2bit", 'byte 0: found "2bit"'),
        (4, b"\2", "byte 4: found version 2"),
        (8, b"\xff" * 4, "byte 8: the header claims 4294967295 records"),
        (17, b"\n", "byte 16: the name .* cannot stand in a FASTA header"),
        (18, b"\3", 'byte 16: the index puts "a" at byte 3, before its own end'),
        (18, b"\xff" * 4, 'byte 16: the index puts "a" at byte 4294967295, past the end'),
        (22, b"\xff" * 4, 'byte 22: "a" claims 4294967295 bases'),
        (26, b"\xff" * 4, 'byte 26: "a" claims 4294967295 runs of N'),
        (34, b"\0", "byte 34: among the runs of N .* is out of order"),
        (42, b"\xff" * 4, "byte 34: among the runs of N .* passes the record's end"),
        (46, b"\xff" * 4, 'byte 46: "a" claims 4294967295 runs of lower case'),
    ],
)
def test_malformed_2bit_is_refused_with_its_offset(convert, offset, change, words):
    data = bytearray(twobit([(b"a", b"ANNCNgt")]))
    data[offset : offset + len(change)] = change
    assert re.search(f"bad.2bit, {words}", convert.refusal(data, "out.fa", name="bad.2bit", from_="2bit"))


def test_runs_may_be_empty_touch_or_overlap(unpack):
    data = twobit([(b"a", b"ACGT" * 5)], runs=[[(1, 11), (2, 4), (0, 0), (10, 13)], [(0, 2), (2, 3), (20, 20)]])
    for chunk_bytes in [1, 65536]:
        assert unpack(data, chunk_bytes=chunk_bytes) == b">a\nannNNNNNNNNNNCGTACGT\n"


def test_cut_off_2bit_is_refused_wherever_it_ends(convert):
    data = twobit([(b"first", b"ANNCNgtAC"), (b"second", b"acgtA")], version=1)
    for size in range(len(data)):
        assert re.search(
            rf"cut off at byte {size}\b|byte \d+: .*cut off", convert.refusal(data[:size], "o.fa", from_="2bit")
        )


def test_a_refusal_leaves_the_old_output(server, tmp_path):
    for source, data, out in [
        ("in.fa", b">a\nA\n>a\nC\n", "old.2bit"),
        ("in.2bit", twobit([(b"a", b"A")])[:-1], "old.fa"),
    ]:
        (tmp_path / source).write_bytes(data)
        (tmp_path / out).write_bytes(b"old")
        with pytest.raises(RefusedError):
            server.ask(
                **{"in": str(tmp_path / source)}, out=str(tmp_path / out), settings={}, options={"device": "cpu"}
            )
        assert (tmp_path / out).read_bytes() == b"old"


def test_changed_bytes_never_crash(pack, unpack):
    rng, records = random.Random(6), [(b"a", b"ANNCNgtAC" * 9), (b"b", b"acgtA"), (b"c", b"nN" * 9)]
    for run, original in [(pack, fasta(records)), (unpack, twobit(records))]:
        refused = 0
        for _ in range(100):
            data = bytearray(original)
            for _ in range(3):
                data[rng.randrange(len(data))] = rng.choice([0, 1, 255, *b">\n", rng.randrange(256)])
            try:
                result = run(data, chunk_bytes=rng.choice([9, 1000]))
            except RefusedError:
                refused += 1
            else:
                assert result == twobit(parse(bytes(data))) if run is pack else result.startswith(b">")
        assert 0 < refused < 100


@pytest.mark.parametrize(("key", "value"), [("version", 2), ("duplicates", "last"), ("mask", "no"), ("columns", -1)])
def test_bad_settings_are_refused(convert, key, value):
    source, out = (twobit([]), "out.fa") if key == "columns" else (b">a\nA\n", "out.2bit")
    assert key in convert.refusal(source, out, **{key: value})


def test_made_up_genomes_are_lifelike_and_convert_both_ways(convert, pack, unpack):
    text, packed = convert.sample("fasta", 6_000_000, 1), convert.sample("2bit", 1_500_000, 2)
    assert abs(text.stat().st_size - 6_000_000) < 60_000
    assert abs(packed.stat().st_size - 1_500_000) < 75_000
    assert unpack(pack(text), columns=60) == text.read_bytes()
    spelled = unpack(packed)
    assert pack(spelled) == packed.read_bytes()
    assert all(part in spelled for part in [b">chr9\n", b"N" * 50, b"acGT"])

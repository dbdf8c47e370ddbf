"""optdigits and UNIPEN to TIFF, against NumPy and tifffile."""

import gzip
import re
import subprocess

import numpy as np
import pytest
from imaging import assert_pages, mutate, read_pages

BITMAPS = np.random.default_rng(0).integers(2, size=(3, 32, 32)).astype(bool)
ROWS = ["\n".join("".join(map(str, row)) for row in bitmap.astype(int)) for bitmap in BITMAPS]
OPTDIGITS = "".join(f"{rows}\n {label}\n" for rows, label in zip(ROWS, [7, 0, 11], strict=True))

STROKES = [[(0, 0), (10, 30), (20, 0)], [(5, 15), (15, 15)], [(40, 7), (47, 9), (41, 20)]]
UNIPEN = """.VERSION 1.0
.COORD X Y
.SEGMENT CHARACTER 0-1 ? "A"
.COMMENT 8 6
.PEN_DOWN
 0 0
 10 30
 20 0
.PEN_UP
.DT 100
.PEN_DOWN
 5 15
 15 15
.PEN_UP
.SEGMENT CHARACTER 2 OK "7"
.PEN_DOWN
 40 7
 47 9
 41 20
.PEN_UP
"""

SPELLINGS = {
    "columns": re.sub(r"(?m)^ (\d+) (\d+)", r"\2 99 \1", UNIPEN).replace("X Y", "y t x"),
    "swapped": re.sub(r"(?m)^ (\d+) (\d+)", r"\2 \1", UNIPEN).replace("X Y", "Y X"),
    "decimal-commas": re.sub(r"(?m)^ (\d+) (\d+)", r"\1,5 +\2,25", UNIPEN),
    "semicolons": re.sub(r"(?m)^ (\d+) (\d+)", r"\1,5;\2", UNIPEN),
    "commas": re.sub(r"(?m)^ (\d+) (\d+)", r"\1,\2", UNIPEN),
    "decimals": re.sub(r"(?m)^ (\d+) (\d+)", r"\1.5, \2.", UNIPEN),
    "lower-case": re.sub(r"\.[A-Z_]+", lambda keyword: keyword[0].lower(), UNIPEN),
    "no-pen-up": UNIPEN.replace(".PEN_UP\n", ""),
    "one-line": UNIPEN.replace(".PEN_DOWN\n", ".PEN_DOWN"),
    "no-ranges": UNIPEN.replace("0-1 ?", "? ?").replace("2 OK ", ""),
    "pen-up-points": UNIPEN.replace(".DT 100", "999 999").replace("0-1", "0-2").replace("2 OK", "3"),
    "sets": UNIPEN.replace(".SEGMENT CHARACTER 2", ".START_SET b\n.SEGMENT CHARACTER 0"),
    "comments": UNIPEN.replace("8 6", "free\ntext"),
}

RESAVED = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf16": lambda text: text.encode("utf-16"),
    "blank-lines": lambda text: ("\n" + text.replace("\n", "\n \n")).encode(),
    "no-last-newline": lambda text: text.rstrip().encode(),
    "padded": lambda text: text.replace("\n", " \t\n  ").encode(),
    "tabs": lambda text: text.replace(" ", "\t").encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
}


def drawn(strokes, size=64):
    """The page that docs/formats/images.md describes."""
    page = np.zeros((size, size), bool)
    points = np.concatenate(strokes) * [1.0, -1.0]
    low, sides = points.min(0), np.ptp(points, axis=0)
    scale = (size - 1) / sides.max() if sides.any() else 0
    for stroke in strokes:
        dots = ((np.array(stroke) * [1.0, -1.0] - low - sides / 2) * scale + size / 2).astype(int)
        starts = np.concatenate([dots[:1], dots[:-1]])
        lengths = np.maximum(np.abs(dots - starts).max(1), 1)[:, None, None]
        steps, moves = np.minimum(np.arange(size)[:, None], lengths), (dots - starts)[:, None]
        line = starts[:, None] + np.sign(moves) * ((2 * steps * np.abs(moves) + lengths) // (2 * lengths))
        page[line[..., 1], line[..., 0]] = True
    return page


def as_strokes(strokes, keyword=".PEN_DOWN"):
    return "".join(f"{keyword}\n" + "".join(f"{x} {y}\n" for x, y in stroke) + ".PEN_UP\n" for stroke in strokes)


def pendigits(text):
    """Each segment's strokes, and its label."""
    blocks = re.findall(r"\.PEN_DOWN(.*?)\.PEN_UP", text, re.DOTALL)
    strokes = [np.array(block.split(), int).reshape(-1, 2) for block in blocks]
    found = re.findall(r'\.SEGMENT DIGIT +(\d+)(?:-(\d+))? \? "(.)"', text)
    return [strokes[int(first) : int(last or first) + 1] for first, last, _ in found], [label for *_, label in found]


def test_optdigits_sample_equals_numpy(convert, routes, samples):
    path = samples / "optdigits/optdigits-orig-first200.txt"
    words = np.array(path.read_text().split()).reshape(200, 33)
    first, *others = (convert(path, "out.tif", via=via) for via in routes)
    assert_pages(first, words[:, :32].copy().view("U1").reshape(200, 32, 32) == "1", words[:, 32].tolist())
    assert others == [first] * len(others)
    assert [convert(path, "out.tif", chunk_bytes=size) for size in [1, 5000]] == [first] * 2
    assert [convert(RESAVED[ends](path.read_text()), "out.tif") for ends in ["cr", "crlf"]] == [first] * 2


@pytest.mark.parametrize("resave", RESAVED)
def test_resaved_text_gives_the_clean_result(convert, resave):
    assert_pages(convert(RESAVED[resave](OPTDIGITS), "out.tif"), BITMAPS, ["7", "0", "11"])
    assert_pages(convert(RESAVED[resave](UNIPEN), "out.tif"), [drawn(STROKES[:2]), drawn(STROKES[2:])], ["A", "7"])


@pytest.mark.parametrize("separator", " ,;\t")
def test_optdigits_with_separators(convert, separator):
    text = re.sub("[01]{32}", lambda row: separator.join(row[0]), OPTDIGITS)
    assert_pages(convert(text.encode(), "out.tif", from_="optdigits"), BITMAPS, ["7", "0", "11"])


@pytest.mark.parametrize(
    ("lead", "warns"),
    [("3\n", False), ("Digits\nby 30 people\n\nentwidth = 32\nntot = 3\nndigit = 10\n", False), ("ntot = 9\n", True)],
)
def test_a_description_of_any_length_is_passed_over(convert, lead, warns):
    assert_pages(convert((lead + OPTDIGITS).encode(), "out.tif"), BITMAPS, ["7", "0", "11"])
    assert ["speaks of 9 digits, but it holds 3" in line for line in convert.report["warnings"]] == [True] * warns


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (OPTDIGITS[1:], "line 1: found"),
        (OPTDIGITS[33:], "line 32: found '7' where row 32"),
        (OPTDIGITS[:40] + "2" + OPTDIGITS[41:], "line 2: found"),
        (OPTDIGITS[:40] + "1" + OPTDIGITS[40:], "line 2: found"),
        (OPTDIGITS.replace(" 7\n", ""), "line 33: found"),
        (OPTDIGITS.replace(" 0\n", " ../x\n"), "line 66: found '../x'"),
        (OPTDIGITS + "\nend\n", "line 101: found 'end'"),
        (",".join(["16"] * 64) + ",7\n", "8 x 8 counts"),
        ("no digits\n", "holds no image"),
        ("", "holds no image"),
    ],
    ids=["short", "31-rows", "two", "long", "no-label", "label", "tail", "counts", "prose", "empty"],
)
def test_malformed_optdigits_are_refused_with_their_line(convert, text, message):
    assert message in convert.refusal(text.encode(), "out/", from_="optdigits", chunk_bytes=1)


def test_optdigits_that_are_cut_off_are_refused_with_their_line(convert):
    for size in [*range(17, 1050, 83), 1056, 1057, 1060, 2000, 3174]:
        text = OPTDIGITS[:size]
        assert f"line {len(text.splitlines())}:" in convert.refusal(text.encode(), "out.tif", from_="optdigits")


def test_unipen_sample_equals_numpy(convert, routes, samples):
    path = samples / "unipen/pendigits-orig-first100.tes"
    segments, labels = pendigits(path.read_text())
    first, *others = (convert(path, "out.tif", via=via) for via in routes)
    assert_pages(first, [drawn(strokes) for strokes in segments], labels)
    assert others == [first] * len(others)
    assert [convert(path, "out.tif", chunk_bytes=size) for size in [1, 5000]] == [first] * 2
    assert (convert.report["counts"]["images"], convert.report["warnings"]) == (100, [])


@pytest.mark.slow
def test_all_of_pendigits(convert, samples):
    text = subprocess.run(["gzip", "-dc", samples / "unipen/pendigits-orig.tes.Z"], capture_output=True, check=True)
    segments, labels = pendigits(text.stdout.decode())
    pages, found = read_pages(convert(samples / "unipen/pendigits-orig.tes.Z", "out.tif", size=20))
    assert (len(pages), found) == (3498, labels)
    assert np.array_equal(pages, [drawn(strokes, 20) for strokes in segments])


def test_points_are_joined_and_strokes_are_not_and_y_is_up(convert):
    text = '.SEGMENT DIGIT 0-2 ? "x"\n' + as_strokes([[(0, 40), (0, 0), (20, 0)], [(40, 40)], [(20, 30), (40, 10)]])
    picture = ["#...#", "#.#..", "#..#.", "#...#", "###.."]
    assert_pages(convert(text.encode(), "out.tif", size=5), [np.array([*map(list, picture)]) == "#"], ["x"])


def test_random_segments_before_and_after_their_strokes(convert):
    rng = np.random.default_rng(1)
    for _ in range(15):
        strokes = [rng.integers(-500, 500, (rng.integers(1, 9), 2)) / rng.choice([1, 4]) for _ in range(8)]
        ranges = [np.sort(rng.integers(8, size=(rng.integers(1, 3), 2))) for _ in range(5)]
        lines = [f'.SEGMENT WORD {",".join(f"{a}-{b}" for a, b in pairs)} ? "w"\n' for pairs in ranges]
        split, size = rng.integers(6), int(rng.integers(2, 70))
        text = "".join(lines[:split]) + as_strokes(strokes) + "".join(lines[split:])
        pages = [drawn([stroke for a, b in pairs for stroke in strokes[a : b + 1]], size) for pairs in ranges]
        result = convert(text.encode(), "out.tif", size=size, chunk_bytes=int(2 ** rng.uniform(0, 12)))
        assert_pages(result, pages, ["w"] * 5)


@pytest.mark.parametrize("text", SPELLINGS.values(), ids=SPELLINGS)
def test_other_spellings_of_unipen(convert, text):
    assert_pages(convert(text.encode(), "out.tif"), [drawn(STROKES[:2]), drawn(STROKES[2:])], ["A", "7"])
    assert not convert.report["warnings"]


def test_a_segment_may_take_parts_of_strokes(convert):
    text = as_strokes(STROKES) + ".SEGMENT X 0:1-2:1\n.SEGMENT X 0:2,2:0-2:1\n"
    pages = [drawn([STROKES[0][1:], STROKES[1], STROKES[2][:2]]), drawn([STROKES[0][2:], STROKES[2][:2]])]
    assert_pages(convert(text.encode(), "out.tif"), pages)


def test_what_is_left_out_of_unipen_is_reported(convert):
    convert(UNIPEN.replace("0-1", "0").replace(" 47 9", ".COMMENT\n 47 9").encode(), "out.tif")
    strokes, points = convert.report["warnings"]
    assert re.search("in no segment.*: 1$", strokes)
    assert re.search("lines of numbers.*: 2$", points)


def test_labels_are_kept_and_stay_inside_the_folder(convert, tmp_path):
    labels = ["../../up", "/", 'a "b" \\', "é", "-" * 4095]
    lines = ['.SEGMENT WORD 0 ? "{}"\n'.format(label.replace("\\", "\\\\").replace('"', '\\"')) for label in labels]
    source = convert.place(("".join(lines) + as_strokes(STROKES[:1])).encode())
    assert read_pages(convert(source, "out.tif"))[1] == labels
    before = set(tmp_path.rglob("*"))
    folder = convert.file(source, "out/")
    files = sorted(folder.iterdir())
    assert set(tmp_path.rglob("*")) - before == {folder, *files}
    assert [read_pages(file.read_bytes())[1][0] for file in files] == labels
    assert [file.name for file in files[:2]] == ["000000-%2E%2E%2F%2E%2E%2Fup.tif", "000001-%2F.tif"]


def test_the_largest_segment_fits_on_the_largest_page(convert):
    text = f'.SEGMENT PAGE 0 ? "{"x" * 4095}"\n.PEN_DOWN\n0 0\n' + "1 1\n" * (2**17 - 1) + ".PEN_UP\n"
    assert np.array_equal(read_pages(convert(text.encode(), "out.tif", size=2048))[0][0], np.eye(2048)[::-1])
    assert "line 1: the segment has over" in convert.refusal(text.replace("0 0", "0 0\n0 0").encode(), "out.tif")


def test_strokes_that_are_no_longer_kept_are_refused(convert):
    lead = ".PEN_DOWN\n1 2\n.PEN_UP\n" + "3 4\n" * 2**21 + ".PEN_DOWN\n0 0\n5 5\n.PEN_UP\n"
    assert_pages(convert(f"{lead}.SEGMENT X 2\n".encode(), "out.tif"), [drawn([[(0, 0), (5, 5)]])])
    assert "split the file" in convert.refusal(f"{lead}.SEGMENT X 0\n".encode(), "out.tif")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (" 10 30", " 10", "line 7: found '10'"),
        (" 10 30", " 10 30 5", "line 7: found '10 30 5'"),
        (" 10 30", " 10 3O", "line 7"),
        (" 10 30", " 10 " + "9" * 400, "line 7"),
        ("0-1", "1-0", "line 3: found '1-0'"),
        ("0-1", "0,", "line 3: found '0,'"),
        ("0-1", "0-" + "9" * 18, "line 3: the segment needs stroke 999999999999999999"),
        ("0-1", "0:3-1", "line 3: the segment names point 3"),
        ('"A"', '"A', "line 3: the label"),
        ('"A"', f'"{"A" * 4096}"', "line 3: the label"),
        (".DT", ".START_SET", "line 3: the segment needs stroke 1, but the set ends at line 10"),
        ("X Y", "X T", "line 2: .COORD"),
        (".VERSION", "VERSION", "line 1: found"),
        (".SEGMENT", ".COMMENT", "no .SEGMENT"),
    ],
    ids=lambda value: value[:12],
)
def test_malformed_unipen_is_refused_with_its_line(convert, old, new, message):
    assert message in convert.refusal(UNIPEN.replace(old, new).encode(), "out/", from_="unipen")


def test_unipen_that_is_cut_off_is_refused_with_its_line(convert):
    first, second = UNIPEN.index(".PEN_UP\n.SEGMENT"), UNIPEN.rindex(".SEGMENT") + len(".SEGMENT")
    for size in [*range(0, first, 4), *range(second, UNIPEN.rindex(".PEN_UP"), 2)]:
        assert re.search(r"line \d+", convert.refusal(UNIPEN[:size].encode(), "out.tif", from_="unipen"))


def test_mutated_text_never_crashes(convert):
    mutate(convert, OPTDIGITS.encode(), "optdigits", 40, alphabet=b"01\n\r 7,\0\xff")
    mutate(convert, UNIPEN.encode(), "unipen", 150, alphabet=b'0129\n\r .,:-?"\\\0\xff')

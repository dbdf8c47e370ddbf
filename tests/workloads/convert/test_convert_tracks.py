"""GeoLife, GO!Track and taxi tracks to CSV, against Python's csv, decimal and datetime."""

import csv
import gzip
import io
import json
import random
import re
import subprocess
from datetime import datetime, timedelta
from decimal import Context, Decimal

import pytest
from converting import RefusedError

HEADER = ["track", "time", "latitude", "longitude", "altitude_m"]
PLT_HEADER = "Geolife trajectory\nWGS 84\nAltitude is in Feet\nReserved 3\n0,2,255,My Track,0,0,2,8421376\n0\n"
PLT_ROW = "39.984702,116.318417,0,492,39744.1201851852,2008-10-23,02:53:04\n"
GO_HEADER = "id,latitude,longitude,track_id,time\n"
GO_ROW = "1,-10.9393413858164,-37.0627421097422,7,2014-09-13 07:24:32\n"
TAXI_HEADER = "TRIP_ID,CALL_TYPE,ORIGIN_CALL,ORIGIN_STAND,TAXI_ID,TIMESTAMP,DAY_TYPE,MISSING_DATA,POLYLINE\n"
FORMATS = ["plt", "gotrack", "taxi"]
EXACT = Context(prec=200)


def rows_of(text):
    return list(csv.reader(io.StringIO(text, newline="")))


def text_of(rows, **dialect):
    out = io.StringIO(newline="")
    csv.writer(out, **{"lineterminator": "\n"} | dialect).writerows(rows)
    return out.getvalue()


def plain(number):
    return f"{Decimal(number):f}"


def metres(feet):
    if not feet or Decimal(feet) == -777:
        return ""
    return plain(EXACT.normalize(EXACT.add(EXACT.multiply(Decimal(feet), Decimal("0.3048")), 0)))


def expect_plt(text):
    return [
        ["walk", datetime.fromisoformat(f"{day} {clock}").isoformat() + "Z", plain(north), plain(east), metres(feet)]
        for north, east, _, feet, _, day, clock in rows_of(text)[6:]
    ]


def expect_gotrack(text):
    def iso(time):
        return (datetime.strptime(time, "%m/%d/%Y %H:%M") if "/" in time else datetime.fromisoformat(time)).isoformat()

    rows = csv.DictReader(io.StringIO(text, newline=""))
    return [[row["track_id"], iso(row["time"]), plain(row["latitude"]), plain(row["longitude"]), ""] for row in rows]


def expect_taxi(text):
    def iso(trip, index):
        return (datetime(1970, 1, 1) + timedelta(seconds=int(trip["TIMESTAMP"]) + 15 * index)).isoformat() + "Z"

    return [
        [trip["TRIP_ID"], iso(trip, index), plain(north), plain(east), ""]
        for trip in csv.DictReader(io.StringIO(text, newline=""))
        for index, (east, north) in enumerate(json.loads(trip["POLYLINE"], parse_float=str, parse_int=str))
    ]


EXPECT = {"plt": expect_plt, "gotrack": expect_gotrack, "taxi": expect_taxi}


def trip(path, name="T1", start=1372636858, gaps="False"):
    return f'{name},C,,,20000589,{start},A,{gaps},"{path}"\n'


def place(convert, source, name="walk.txt"):
    path = convert.folder / name
    path.write_bytes(source if isinstance(source, bytes) else source.encode())
    return path


def points(convert, source, name="walk.txt", **more):
    header, *rows = rows_of(convert(place(convert, source, name), "out.csv", **more).decode())
    assert header == HEADER
    return rows


def refusal(convert, source, **more):
    """The message from its line on."""
    message = convert.refusal(place(convert, source), "out.csv", **more)
    assert "walk.txt" in message
    return message.partition("walk.txt")[2].removeprefix(", ")


def on(device):
    """Naming the transfer spares each job the timing of all schemes."""
    return {"device": device["id"], "transfer": "copy"}


def warnings(convert):
    return "\n".join(convert.report["warnings"])


def sample(convert, kind, size_bytes):
    return convert.sample(kind, size_bytes).read_bytes().decode().replace("\r\n", "\n")


def at_time(*times):
    return text_of([["latitude", "longitude", "time"], *([1, 2, time] for time in times)])


def test_samples_equal_the_oracle_on_every_route(convert, routes, samples):
    for path in [*samples.glob("plt/*"), *samples.glob("gotrack/*")]:
        expected = EXPECT[path.parent.name](path.read_text())
        assert expected
        for via in routes:
            assert points(convert, path.read_bytes(), via=via) == expected
            assert convert.report["counts"] == {"points": len(expected)}


@pytest.mark.parametrize("kind", FORMATS)
def test_any_chunk_size_gives_the_same_bytes(convert, routes, kind):
    large, small = sample(convert, kind, 150_000), sample(convert, kind, 3000)
    for text, sizes in [(large, [5000, 65536, 1 << 24]), (small, [1, 2, 63, 64, 65, 700])]:
        source, expected = place(convert, text.replace("\n", "\r\n")), text_of([HEADER, *EXPECT[kind](text)]).encode()
        for index, size in enumerate(sizes):
            assert convert(source, "out.csv", via=routes[index % len(routes)], chunk_bytes=size) == expected


def random_number(draw, limit):
    """In any of the forms that are accepted."""
    whole = str(draw.choice([0, draw.randrange(limit), limit - 1]))
    fraction = "".join(draw.choices("0001234567899", k=draw.choice([0, 1, 3, 6, 6, 12, 13, 27, 28, 29, 30, 31, 50])))
    number = draw.choice(["", "-"]) + whole + ("." + fraction if fraction else "")
    odd = [f"{Decimal(number):e}", f"{Decimal(number):E}", f"+{whole}.", f"00{whole}", f".{fraction}5", f"{limit}.00"]
    return draw.choice(odd) if draw.random() < 0.2 else number


def random_table(kind, seed):
    draw = random.Random(seed)
    rows = []
    for _ in range(60 if kind == "taxi" else 500):
        time = datetime(1970, 1, 1) + timedelta(days=draw.randrange(60000), seconds=draw.randrange(86400))
        name = draw.choice(["7", "a b", "x" * 32, "y" * 33, "z" * 60, 'a "b"', "a,b", "a\nb", "a\r\n\r\nb", "São"])
        north, east = random_number(draw, 90), random_number(draw, 180)
        if kind == "plt":
            feet = draw.choice(["", "-777", "-777.0", "777", "-0", random_number(draw, 10 ** draw.randrange(1, 14))])
            rows.append([north, east, 0, feet, 1.5, time.date(), time.time()])
        elif kind == "gotrack":
            rows.append([draw.choice(["", '"\n', "9" * 40]), north, east, name, time])
        else:
            pairs = [[random_number(draw, 180), random_number(draw, 90)] for _ in range(draw.randrange(12))]
            path = json.dumps([[plain(value) for value in pair] for pair in pairs], indent=draw.choice([None, None, 1]))
            midnight = datetime(draw.choice([2000, 2013, 2100]), draw.choice([1, 3, 7]), 1) - datetime(1970, 1, 1)
            start = midnight.days * 86400 - draw.choice([50, 86450, draw.randrange(86400)])
            rows.append(
                [name, "C", "", "", 1, start, "A", False, path.replace('"', "").replace(" ", draw.choice(["", " "]))]
            )
    header = {"plt": PLT_HEADER, "gotrack": GO_HEADER, "taxi": TAXI_HEADER}[kind]
    return header + text_of(rows, quoting=csv.QUOTE_ALL if seed % 2 else csv.QUOTE_MINIMAL)


@pytest.mark.parametrize("kind", FORMATS)
def test_random_tables_lose_no_digit(convert, device, kind):
    for seed, size in enumerate([65536, 65536, 300, 3000]):
        text = random_table(kind, seed)
        assert points(convert, text, via=on(device), chunk_bytes=size) == EXPECT[kind](text)


def mutate(draw, data):
    changed = bytearray(data)
    for _ in range(draw.randint(1, 2)):
        at = draw.randrange(len(changed))
        changed[at : at + draw.randrange(2)] = draw.choices(b'0189,,;.-+e:/T Z[]""\r\n\t\0\xff', k=draw.randrange(3))
    return bytes(changed)


def outcome(convert, source, **more):
    try:
        return convert(source, "out.csv", **more), convert.report["counts"], sorted(convert.report["warnings"])
    except RefusedError as error:
        return str(error)


@pytest.mark.parametrize("convert_capped", ["scalar"], indirect=True)
@pytest.mark.parametrize("kind", FORMATS)
def test_vectors_and_plain_code_agree_on_damaged_files(convert, convert_capped, kind):
    convert_capped.numbers = convert.numbers
    draw, refused = random.Random(0), 0
    clean = sample(convert, kind, 700).encode()
    for source in (place(convert, mutate(draw, clean)) for _ in range(120)):
        result = outcome(convert, source, from_=kind)
        assert result == outcome(convert_capped, source, from_=kind, chunk_bytes=draw.choice([1, 100, 65536]))
        refused += isinstance(result, str)
        assert not isinstance(result, str) or ", line " in result
    assert 30 < refused < 115
    text = random_table(kind, 4)
    assert points(convert_capped, text) == EXPECT[kind](text)


def test_a_kernel_reports_the_first_fault_as_the_cpu_does(convert, accelerator):
    draw = random.Random(1)
    clean = random_table("gotrack", 0).encode()
    for source in (place(convert, mutate(draw, mutate(draw, clean))) for _ in range(20)):
        assert outcome(convert, source, via=on(accelerator)) == outcome(convert, source)


def test_rows_of_extreme_lengths_fit_their_chunks(convert, device):
    via, name = on(device), "=" + "," * 254
    rows = points(convert, "lat,lon,time\n" + "1e-24,1e-24,1/1/2014 0:00\n" * 3000, via=via, track=name)
    assert rows == [["'" + name, "2014-01-01T00:00:00", *[plain("1e-24")] * 2, ""]] * 3000
    assert "3000 of 3000 points got an apostrophe" in warnings(convert)
    long = '"' + "x\n" * 20_000 + '"' + GO_ROW[1:]
    text = GO_HEADER + long + "\n" * 40_000 + ",,,,\n" * 600 + GO_ROW + long
    assert points(convert, text, via=via) == expect_gotrack(GO_HEADER + GO_ROW * 3)
    assert refusal(convert, text + "x\n", via=via).startswith(f"line {text.count(chr(10)) + 1}:")


def test_a_long_trip_of_short_positions_fits_its_chunk(convert):
    text = TAXI_HEADER + trip("[" + ",".join(["[0,0]"] * 21_000) + "]", name="n" * 64)
    assert points(convert, text) == expect_taxi(text)


def resaved(text, edit=lambda row: row, **dialect):
    return text_of(map(edit, rows_of(text)), **dialect)


def with_commas(row):
    return [cell.replace(".", ",") if re.fullmatch(r"-?\d+\.\d+", cell) else cell for cell in row]


SAVED = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "lone cr": lambda text: text.replace("\n", "\r"),
    "mixed line ends": lambda text: text.replace("\n", "\r", 3).replace("\n", "\r\r\n", 4),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: resaved(text, delimiter="\t", lineterminator="\r\n").encode("utf-16"),
    "utf-16 be": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "blank rows": lambda text: "\n" + text.replace("\n", "\n\n \t\n,,,\n"),
    "title rows": lambda text: 'Export of 3.5" disk 2\n2014-09-13,time\n\n' + text,
    "sep line": lambda text: "sep=;\r\n" + resaved(text, delimiter=";"),
    "no last newline": lambda text: text.rstrip(),
    "bars": lambda text: resaved(text, delimiter="|"),
    "blanks": lambda text: resaved(text, delimiter=" "),
    "blanks around cells": lambda text: resaved(text, delimiter=";").replace(";", " ; "),
    "all quoted": lambda text: resaved(text, quoting=csv.QUOTE_ALL),
    "trailing separator": lambda text: text.replace("\n", ",\n"),
    "decimal commas": lambda text: resaved(text, with_commas, delimiter=";"),
    "quoted decimal commas": lambda text: resaved(text, with_commas),
    "extra column": lambda text: resaved(
        text, lambda row: [*row, 'a "note",\r\nhere'] if len(row) in {5, 7, 9} else row
    ),
}


@pytest.mark.parametrize("kind", FORMATS)
def test_files_as_people_save_them_give_the_clean_result(convert, kind):
    text = sample(convert, kind, 2500)
    for how, save in SAVED.items():
        for size in [7, 65536]:
            assert points(convert, save(text), chunk_bytes=size) == EXPECT[kind](text), how
        assert ("2 lines above the table were left out" in warnings(convert)) == (how == "title rows")
        assert bool(re.search("columns.* were left out", warnings(convert))) == (how == "extra column")


def test_a_kernel_reads_files_as_people_save_them(convert, accelerator):
    text = sample(convert, "gotrack", 2500)
    for how, save in SAVED.items():
        assert points(convert, save(text), via=on(accelerator)) == expect_gotrack(text), how


@pytest.mark.parametrize("kind", ["gotrack", "taxi"])
def test_columns_are_found_by_name(convert, kind):
    text = sample(convert, kind, 2500)
    header, *rows = rows_of(text)
    header = [f" {name.swapcase().replace('_', ' ')} " for name in header]
    kept = [4, 2, 3, 1] if kind == "gotrack" else [8, 5, 0]
    assert points(convert, text_of([row[index] for index in kept] for row in [header, *rows])) == EXPECT[kind](text)
    assert not warnings(convert)


def test_optional_columns(convert):
    text = "Lon,Lat,Date,Time,altitude_m,speed\n2.50,1,13/9/2014,7:24,-777.0,3\n"
    assert points(convert, text) == [["walk", "2014-09-13T07:24:00", "1", "2.50", "-777.0"]]
    assert warnings(convert).endswith("these columns were left out: 'speed'")
    assert points(convert, "lat,lon,date,time\n1,2,Sat,2014-09-13 07:24\n")[0][1] == "2014-09-13T07:24:00"
    assert warnings(convert).endswith("left out: 'date'")
    assert points(convert, "lat,lon,date\n1,2,2014-09-13 07:24\n")[0][1] == "2014-09-13T07:24:00"
    assert points(convert, PLT_ROW * 2, "walk.plt") == expect_plt(PLT_HEADER + PLT_ROW * 2)


@pytest.mark.parametrize("kind", FORMATS)
def test_the_output_converts_to_itself(convert, kind):
    once = convert(place(convert, random_table(kind, 5)), "out.csv")
    assert convert(once, "out.csv") == once


STYLES = [
    "%Y-%m-%dT%H:%M:%S",
    "%Y/%m/%d %H:%M",
    "%m/%d/%Y %I:%M:%S %p",
    "%m/%d/%y %I:%M%p",
    "%d/%m/%Y %H:%M",
    "%d.%m.%Y, %H:%M:%S",
    "%d-%b-%y %H:%M",
    "%d %B %Y %H:%M:%S",
    "%b %d, %Y %I:%M %p",
]


def test_spreadsheet_dates_are_read_in_the_order_that_the_file_proves(convert, device):
    draw = random.Random(2)
    times = [datetime(2014, 1, 2, 0, 5), datetime(2014, 1, 2, 12, 5), datetime(2016, 2, 29, 23, 59, 59)]
    times += [datetime(1969, 1, 1) + timedelta(seconds=draw.randrange(99 * 365 * 86400)) for _ in range(60)]
    for style in STYLES:
        written = [time.strftime(style) for time in times]
        expected = [datetime.strptime(time, style).isoformat() for time in written]
        unpadded = [re.sub(r"(^|[ /.])0(\d[/.: ])", r"\1\2", time) if "%Y" in style else time for time in written]
        rows = points(convert, at_time(*written, *unpadded), via=on(device))
        assert [row[1] for row in rows] == expected * 2, style


def test_zones_and_parts_of_a_second_are_kept(convert):
    clocks = {"Z": "Z", " UTC": "Z", "+00:00": "Z", ".250-0330": ".250-03:30", ",123456789 +01": ".123456789+01:00"}
    rows = points(convert, at_time(*("2014-09-13 07:24:32" + end for end in clocks)))
    assert [row[1] for row in rows] == ["2014-09-13T07:24:32" + end for end in clocks.values()]
    rows = points(convert, TAXI_HEADER + trip("[[1,2],[3,4]]", start="2013-12-31 23:59:50.5+01:00"))
    assert [row[1] for row in rows] == ["2013-12-31T23:59:50.5+01:00", "2014-01-01T00:00:05.5+01:00"]


def test_an_ambiguous_date_asks_for_a_setting(convert):
    text = at_time("1/1/2014 7:24", "1/2/2014 7:24")
    assert re.match(r"line 3: the time '1/2/2014 7:24' is ambiguous: set date_order=dmy", refusal(convert, text))
    assert points(convert, text, date_order="dmy")[1][1] == "2014-02-01T07:24:00"
    assert points(convert, text, date_order="mdy")[1][1] == "2014-01-02T07:24:00"
    assert "date_order" in refusal(convert, at_time("14/09/13 7:24"))
    assert points(convert, at_time("14/09/13 7:24"), date_order="ymd")[0][1] == "2014-09-13T07:24:00"
    assert "when the day comes first" in refusal(convert, at_time("13/9/2014 7:24", "9/13/2014 7:24"))
    assert points(convert, at_time(*["1/2/2014 7:24"] * 5000, "13/2/2014 7:24"))[0][1] == "2014-02-01T07:24:00"
    assert "expected auto, dmy" in convert.refusal(text.encode(), "out.csv", date_order="us")


BAD_TIMES = {
    "no day of the calendar": ["2014-02-29 07:24", "1900-02-29 07:24", "2014-13-01 07:24", "0000-01-01 07:24"],
    "no valid time of day": [f"2014-09-13 {clock}" for clock in ["", "24:00:00", "07:60:00", "07:24:60", "13:00 PM"]],
    "bare number": ["41895.3087", "1410593072"],
    "has no date": ["", "24:32.0", "13 marraskuu 2014 07:24"],
}
BAD_ROWS = [
    ("gotrack", GO_ROW.replace("-10.", "90."), "the latitude '90.9393413858164' is outside -90 to 90"),
    ("gotrack", GO_ROW.replace("-37.", "-180."), "is outside -180 to 180"),
    ("gotrack", "1,1e2,2,7,2014-09-13 07:24\n", "is outside"),
    ("gotrack", "1,1e-25,2,7,2014-09-13 07:24\n", "exponent beyond 24"),
    ("gotrack", "1,,2,7,2014-09-13 07:24\n", "the latitude '' is not a number"),
    ("gotrack", "1,NaN,2,7,2014-09-13 07:24\n", "the latitude 'NaN' is not a number"),
    ("gotrack", '1,1,"-37,062,742",7,2014-09-13 07:24\n', "the longitude '-37,062,742' is not a number"),
    ("gotrack", GO_ROW.replace(".", ","), "has 7 cells, not 5: put quotes around"),
    ("gotrack", "1,2,3\n", "has 3 cells, not 5"),
    ("gotrack", GO_HEADER, "the latitude 'latitude'"),
    ("gotrack", '5"' + GO_ROW + '5"' + GO_ROW, "stray quote"),
    ("gotrack", '"' + GO_ROW, "no closing quote"),
    ("gotrack", '"' + GO_ROW * 1200, "has not ended after 65536 bytes"),
    *(("gotrack", GO_ROW.replace(",7,", f",{name},"), "must have 1 to 255 bytes") for name in ["", "a\0", "n" * 256]),
    *(("gotrack", f"1,1,2,7,{time}\n", cause) for cause, times in BAD_TIMES.items() for time in times),
    ("plt", PLT_ROW.replace("39.98", "400.16"), "the latitude '400.164702' is outside"),
    ("plt", PLT_ROW.replace("492", "492ft"), "the altitude '492ft' is not a number"),
    ("plt", PLT_ROW.replace("492", '"1,492"'), "the altitude '1,492' is ambiguous"),
    ("plt", PLT_ROW.replace("39744.", "x"), "the day number"),
    ("plt", PLT_ROW.replace("10-23", "10-233"), "the date '2008-10-233'"),
    ("taxi", trip("[[1,2],[3,91]]"), "at position 2, the latitude '91' is outside"),
    ("taxi", trip("[[1,2],[x,4]]"), "at position 2, the longitude 'x' is not a number"),
    *(
        ("taxi", trip(path), "does not fit a list")
        for path in ["[[1,2]", "[[1,2,3]]", "[[1]]", "[[1,2],]", "[]x", "NA"]
    ),
    *(("taxi", trip("[]", start=start), "whole seconds") for start in [-1, 1.5, 1372636858000, "1.37E+09"]),
    ("taxi", trip("[[1,2],[1,2]]", start=253402300799), "the year 9999"),
    ("taxi", trip("[]", name="n" * 65), "must have 1 to 64 bytes"),
]


def test_a_malformed_row_is_refused_with_its_line(convert):
    starts = {"plt": (PLT_HEADER, PLT_ROW), "gotrack": (GO_HEADER, GO_ROW), "taxi": (TAXI_HEADER, "T,,,,,1,,,[]\n")}
    for index, (kind, row, cause) in enumerate(BAD_ROWS):
        header, good = starts[kind]
        before = header + (good + "\n") * (index % 4)
        text = (before + row + good).replace("\n", ["\n", "\r\n", "\r"][index % 3])
        message = refusal(convert, text, chunk_bytes=[1, 150, 65536, 65536, 61][index % 5])
        assert message.startswith(f"line {before.count(chr(10)) + 1}: "), message
        assert cause in message


def test_a_header_that_will_not_do_is_refused_with_the_cause(convert):
    assert "has no column longitude" in refusal(convert, "id,latitude,track_id,time\n")
    assert "has no column TIMESTAMP" in refusal(convert, "trip_id,polyline\n")
    assert "two columns are called 'Time'" in refusal(convert, "lat,lon,time,Time\n")
    assert "and no header" in refusal(convert, GO_ROW, from_="gotrack")
    assert "is this a PLT file" in refusal(convert, "a\nb\n", from_="plt")
    assert "altitudes in feet" in refusal(convert, PLT_HEADER.replace("Feet", "Meters") + PLT_ROW)
    assert "UTF-16" in refusal(convert, GO_HEADER.encode("utf-16-le"), from_="gotrack")
    assert "leave out the setting track" in refusal(convert, GO_HEADER, track="mine")
    assert "is empty" in refusal(convert, "", from_="taxi")
    for header in [PLT_HEADER, GO_HEADER, TAXI_HEADER]:
        assert points(convert, header) == []
        assert "has no points" in warnings(convert)


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        ("plt", PLT_HEADER + PLT_ROW * 2),
        ("gotrack", GO_HEADER + GO_ROW * 2),
        ("taxi", TAXI_HEADER + trip("[[-8.6,41.1],[-8.7,41.2]]") * 2),
    ],
    ids=FORMATS,
)
def test_a_file_that_is_cut_within_a_row_is_refused(convert, kind, text):
    start = {"plt": 20, "gotrack": len(GO_HEADER), "taxi": len(TAXI_HEADER)}[kind]
    for size in range(start, len(text)):
        cut, lines = text[:size], text[: size - 1].count("\n") + 1
        if "\n" in text[size - 1 : size + 1] and (kind != "plt" or lines >= 6):
            assert points(convert, cut) == EXPECT[kind](cut)
        else:
            assert re.match(f"line {lines}: .*cut off", refusal(convert, cut)), cut


def test_a_cut_that_leaves_a_valid_value_is_refused_or_warned_of(convert):
    for whole, lost in [("9/13/2014 7:24:32 PM", " PM"), ("2014-09-13T07:24:32+01:00", "+01:00")]:
        assert "looks cut off" in refusal(convert, at_time(whole, whole).removesuffix(lost + "\n"))
    assert len(points(convert, at_time("9/13/2014 7:24", "9/13/2014 7:25").rstrip())) == 2
    assert len(points(convert, "time,lat,lon\n2014-09-13 07:24,1.25,2.2")) == 1
    assert "line 2: the last row has no line end" in warnings(convert)


def test_empty_and_damaged_trips_are_counted(convert):
    trips = [trip("[]"), trip("[[1,2]]", gaps="True"), trip(""), trip("[[1,2],[3,4]]", name="1.37264E+18")]
    assert len(points(convert, TAXI_HEADER + "".join(trips), chunk_bytes=1)) == 3
    assert convert.report["counts"] == {"points": 3, "trips": 4, "empty_trips": 2}
    for words in ["2 of 4 trips had no positions", "1 of 4 trips had MISSING_DATA", "1 of 4 trips had an id"]:
        assert words in warnings(convert)


FORMULAS = ["=1+1", "+1", "-2+3", "@SUM(A1)", '=HYPERLINK("x","y")', "\r=1", "\n=1", "\uff1d1"]
AWKWARD = ["a,=1", 'a",=1', "a\n=1", "a;=1", "a\t=1"]


def test_names_never_become_formulas_or_break_the_table(convert, device):
    via, names = on(device), FORMULAS + AWKWARD
    expected = ["'" + name for name in FORMULAS] + AWKWARD
    for header, rest in [
        ("track,lat,lon,time", [1, 2, "2014-09-13 07:24"]),
        ("trip_id,timestamp,polyline", [1, "[[1,2]]"]),
    ]:
        text = text_of([header.split(","), *([name, *rest] for name in [*names, " \t=1"])], quoting=csv.QUOTE_ALL)
        assert [row[0] for row in points(convert, text, via=via)] == [*expected, "'=1"]
        assert f"{len(FORMULAS) + 1} of {len(names) + 1} points got an apostrophe" in warnings(convert)
    for name, track in zip(names, expected, strict=True):
        assert [row[0] for row in points(convert, PLT_HEADER + PLT_ROW, name + ".plt", via=via)] == [track]
    assert b'\n"a;=1",' in convert(place(convert, PLT_HEADER + PLT_ROW), "out.csv", via=via, track="a;=1")


def test_a_track_with_no_column_is_named_after_its_file(convert, build):
    data = gzip.compress((PLT_HEADER + PLT_ROW).encode())
    assert points(convert, data, "2008.10.plt.gz")[0][0] == "2008.10"
    assert "set track to" in refusal(convert, data, track="\x1b[2J")
    piped = subprocess.run([build / "levada", "convert", "-", "-"], input=data, capture_output=True, check=True)
    assert piped.stdout.splitlines()[1] == b"stdin,2008-10-23T02:53:04Z,39.984702,116.318417,149.9616"

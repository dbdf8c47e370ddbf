"""Tracks to CSV, against DuckDB and Polars. Levada is timed as a command, and the peers without their imports.

The peers are given the layout, carry coordinates and times as text, and check no range or date, which only Levada does.
"""

import time
from collections.abc import Callable
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
from conversions import convert_command, input_bytes, memory_folder, timed
from harness import in_turns, print_row, print_table, require

PLT_HEADER = (
    b"Geolife trajectory\r\nWGS 84\r\nAltitude is in Feet\r\nReserved 3\r\n0,2,255,My Track,0,0,2,8421376\r\n0\r\n"
)
PLT_COLUMNS = ["latitude", "longitude", "zero", "feet", "days", "date", "clock"]
GOTRACK_COLUMNS = ["id", "latitude", "longitude", "track_id", "time"]
TAXI_COLUMNS = ["TRIP_ID", "CALL_TYPE", "ORIGIN_CALL", "ORIGIN_STAND", "TAXI_ID", "TIMESTAMP", "DAY_TYPE"]
TAXI_COLUMNS += ["MISSING_DATA", "POLYLINE"]
POINTS = 100_000


def walks(draw: np.random.Generator, place: tuple[float, float], decimals: int, track_points: int) -> pl.DataFrame:
    """Random walks near a place. A new track starts after `track_points` on average."""
    track = np.cumsum(draw.random(POINTS) < 1 / track_points)
    steps = draw.uniform(-3e-4, 3e-4, (2, POINTS)).cumsum(axis=1) + draw.uniform(-0.1, 0.1, (2, POINTS))[:, track]
    seconds = draw.integers(1_200_000_000, 1_450_000_000, POINTS)[track] + draw.integers(1, 10, POINTS).cumsum()
    north, east = (np.array(place)[:, None] + steps).round(decimals)
    return pl.DataFrame({"track_id": track, "latitude": north, "longitude": east, "seconds": seconds})


def plt_rows(draw: np.random.Generator) -> str:
    moment = pl.from_epoch("seconds")
    feet = np.where(draw.random(POINTS) < 0.02, -777, draw.integers(-4, 5, POINTS).cumsum() + 400)
    table = walks(draw, (39.98, 116.33), 6, 1300).with_columns(
        zero=0,
        feet=feet,
        days=(pl.col("seconds") / 86400 + 25569).round(10),
        date=moment.dt.date(),
        clock=moment.dt.time(),
    )
    return str(table.select(PLT_COLUMNS).write_csv(include_header=False, line_terminator="\r\n", time_format="%T"))


def gotrack_rows(draw: np.random.Generator) -> str:
    table = walks(draw, (-10.92, -37.06), 13, 110).with_row_index("id")
    table = table.with_columns(time=pl.from_epoch("seconds").dt.to_string("%F %T"))
    return str(table.select(GOTRACK_COLUMNS).write_csv(include_header=False, quote_style="non_numeric"))


def taxi_rows(draw: np.random.Generator) -> str:
    positions = pl.format("[{},{}]", "longitude", "latitude").str.join(",")
    trips = walks(draw, (41.16, -8.62), 6, 49).group_by("track_id", maintain_order=True)
    return "".join(
        f'"{start}620000589","B","","7","20000589","{start}","A","False","[{path if track % 300 else ""}]"\n'
        for track, start, path in trips.agg(pl.first("seconds"), positions).iter_rows()
    )


def write_input(kind: str, path: Path, size_bytes: int) -> None:
    header, make = {
        "plt": (PLT_HEADER, plt_rows),
        "gotrack": (",".join(GOTRACK_COLUMNS).encode() + b"\n", gotrack_rows),
        "taxi": (",".join(TAXI_COLUMNS).encode() + b"\n", taxi_rows),
    }[kind]
    draw = np.random.default_rng(0)
    with path.open("wb") as file:
        file.write(header)
        while file.tell() < size_bytes:
            file.write(make(draw).encode())


def by_duckdb(kind: str, source: Path, out: Path) -> None:
    def table(names: list[str], options: str, **types: str) -> str:
        columns = dict.fromkeys(names, "VARCHAR") | types
        return f"read_csv('{source}', auto_detect = false, columns = {columns}, {options})"

    query = {
        "plt": f"""
            SELECT 'in' AS track, date || 'T' || clock || 'Z' AS time, latitude, longitude,
                   nullif(feet, -777) * 0.3048 AS altitude_m
            FROM {table(PLT_COLUMNS, "header = false, skip = 6", feet="DECIMAL(9, 1)")}""",
        "gotrack": f"""
            SELECT track_id AS track, replace(time, ' ', 'T') AS time, latitude, longitude, NULL AS altitude_m
            FROM {table(GOTRACK_COLUMNS, "header = true")}""",
        "taxi": f"""
            SELECT track, strftime(make_timestamp((start + 15 * (number - 1)) * 1000000), '%Y-%m-%dT%H:%M:%SZ') AS time,
                   split_part(pair, ',', 2) AS latitude, split_part(pair, ',', 1) AS longitude, NULL AS altitude_m
            FROM (SELECT track, start, unnest(pairs) AS pair, generate_subscripts(pairs, 1) AS number
                  FROM (SELECT TRIP_ID AS track, TIMESTAMP AS start, string_split(trim(POLYLINE, '[]'), '],[') AS pairs
                        FROM {table(TAXI_COLUMNS, "header = true", TIMESTAMP="BIGINT")} WHERE POLYLINE != '[]'))""",
    }[kind]
    with duckdb.connect() as database:
        database.execute(f"SET enable_progress_bar = false; COPY ({query}) TO '{out}' (HEADER)")


def by_polars(kind: str, source: Path, out: Path) -> None:
    altitude = pl.lit(None, pl.String)
    if kind == "plt":
        schema = dict.fromkeys(PLT_COLUMNS, pl.String) | {"feet": pl.Decimal(18, 5)}
        table = pl.scan_csv(source, has_header=False, skip_lines=6, schema=schema, quote_char=None)
        table = table.with_columns(track=pl.lit("in"), time=pl.format("{}T{}Z", "date", "clock"))
        altitude = pl.when(pl.col("feet") != -777).then(pl.col("feet") * pl.lit("0.3048").cast(pl.Decimal(18, 5)))
    elif kind == "gotrack":
        table = pl.scan_csv(source, infer_schema=False)
        table = table.with_columns(track="track_id", time=pl.col("time").str.replace(" ", "T", literal=True))
    else:
        trips = pl.scan_csv(source, infer_schema=False, schema_overrides={"TIMESTAMP": pl.Int64})
        pairs = pl.col("POLYLINE").str.strip_chars("[]").str.split("],[")
        trips = trips.filter(pl.col("POLYLINE") != "[]").select("TIMESTAMP", track="TRIP_ID", pair=pairs)
        start = pl.col("TIMESTAMP")
        table = trips.with_columns(time=pl.int_ranges(start, start + 15 * pl.col("pair").list.len(), 15))
        pair = pl.col("pair").str.split_exact(",", 1).struct.rename_fields(["longitude", "latitude"])
        table = table.explode("pair", "time").with_columns(pair, time=pl.from_epoch("time")).unnest("pair")
    rows = table.select("track", "time", "latitude", "longitude", altitude_m=altitude)
    rows.sink_csv(out, datetime_format="%Y-%m-%dT%H:%M:%SZ")


def digest(path: Path) -> tuple[int, int]:
    """Of the rows in their order. The peers pad their metres with zeros."""
    rows = pl.scan_csv(path, infer_schema=False, schema_overrides={"altitude_m": pl.Decimal(18, 6)}).with_row_index()
    count, total = rows.select(pl.len(), pl.struct(pl.all()).hash().sum()).collect(engine="streaming").row(0)
    return count, total


def measure(kind: str, source: Path, out: Path, repeats: int) -> list[float]:
    digests = set()

    def peer(convert: Callable[[str, Path, Path], None]) -> Callable[[int], float]:
        def run(_turn: int) -> float:
            out.unlink(missing_ok=True)
            start = time.perf_counter()
            convert(kind, source, out)
            return time.perf_counter() - start

        return run

    def checked(contender: Callable[[int], float]) -> Callable[[int], float]:
        def run(turn: int) -> float:
            seconds = contender(turn)
            if turn == 0:
                digests.add(digest(out))
            return seconds

        return run

    times = in_turns(
        repeats, *map(checked, [timed(convert_command(source, out), out), peer(by_duckdb), peer(by_polars)])
    )
    require(len(digests) == 1, f"the tables from {kind} differ")
    return times


def main(repeats: int, quick: bool) -> None:
    size = input_bytes(quick)
    print_table(f"Tracks to CSV, {size // 10**6} MB", "From", "Levada, s", "DuckDB, s", "Polars, s", "Times the faster")
    for kind in ["plt", "gotrack", "taxi"]:
        with memory_folder() as folder:
            write_input(kind, folder / "in", size)
            times = measure(kind, folder / "in", folder / "out.csv", repeats)
            print_row(kind, *(f"{seconds:.2f}" for seconds in times), f"{min(times[1:]) / times[0]:.1f}")

"""Edge lists to compressed sparse rows, against SciPy."""

import gzip
import io
import random
import struct
import subprocess
import zipfile
from decimal import Decimal, localcontext

import numpy as np
import pytest
from converting import RefusedError
from scipy import sparse

ISAS = ["scalar", "avx2"]


def oracle(edges, weights=None, vertices=None):
    edges = np.asarray(edges, dtype=np.int64).reshape(-1, 2)
    size = edges.max() + 1 if vertices is None else vertices
    values = np.ones(len(edges)) if weights is None else np.asarray(weights, dtype=float)
    return sparse.csr_array((values, (edges[:, 0], edges[:, 1])), shape=(size, size))


def lines(edges, weights=None, form="{} {}", weight_form=" {}"):
    rows = [form.format(*edge) for edge in np.asarray(edges).tolist()]
    if weights is not None:
        rows = [row + weight_form.format(weight) for row, weight in zip(rows, weights, strict=True)]
    return "".join(row + "\n" for row in rows).encode()


def npz(convert, source, **more):
    return convert(source, "out.npz", name="in.el", from_="edgelist", **more)


def matrix(convert, source, **more):
    return sparse.load_npz(io.BytesIO(npz(convert, source, **more)))


def refusal(convert, source, out="out.npz", **more):
    return convert.refusal(source, out, name="in.el", from_="edgelist", **more)


def warnings(convert):
    return "\n".join(convert.report["warnings"])


def assert_same(found, expected):
    assert isinstance(found, sparse.csr_array)
    assert found.shape == expected.shape
    assert found.dtype == np.float64
    for name in ["indptr", "indices", "data"]:
        assert np.array_equal(getattr(found, name), getattr(expected, name)), name


def assert_sg(data, expected, directed=True):
    assert struct.unpack_from("=?qq", data) == (directed, expected.nnz, expected.shape[0])
    sides = [expected, expected.T.tocsr()] if directed else [expected]
    arrays = [side.indptr.astype(np.int64).tobytes() + side.indices.astype(np.int32).tobytes() for side in sides]
    assert data[17:] == b"".join(arrays)


@pytest.mark.parametrize(
    ("name", "weighted", "vertices", "entries"),
    [
        ("as20graph.txt", False, 65106, 26467),
        ("4.el", False, 14, 58),
        ("4.wel", True, 14, 58),
        ("with-comments.el", False, 10, 12),
        ("dupedge.el", True, 9, 10),
    ],
)
def test_samples_equal_scipy(convert, routes, samples, name, weighted, vertices, entries):
    path = samples / "edgelist" / name
    table = np.loadtxt(path, comments=["#", "%"], usecols=range(2 + weighted))
    expected = oracle(table[:, :2], table[:, 2] if weighted else None)
    assert (expected.shape[0], expected.nnz) == (vertices, entries)
    for via in routes:
        assert_same(matrix(convert, path, via=via), expected)
        assert_sg(convert(path, "out.sg", via=via), expected)


def test_samples_give_their_published_counts(convert, samples):
    found = matrix(convert, samples / "edgelist/as20graph.txt", renumber=True, loops="drop")
    assert (found.shape[0], found.nnz) == (6474, 25144)
    assert convert.report["counts"] == {"edges": 26467, "loops": 1323, "vertices": 6474, "entries": 25144}
    _, edges, vertices = struct.unpack_from("=?qq", convert(samples / "edgelist/4.el", "out.sg", loops="drop"))
    assert f"has {vertices} nodes and {edges} directed" in (samples / "edgelist/graph-4.el.out").read_text()


def test_blank_line_adds_no_edge(convert):
    assert_same(matrix(convert, b"0 1\n\n1 2\n \t\r\n\n"), oracle([(0, 1), (1, 2)]))


def test_comment_header_is_accepted(convert):
    text = b"# Directed graph\n# Nodes: 3 Edges: 2\n# FromNodeId\tToNodeId\n0\t9\n9\t4\n"
    assert_same(matrix(convert, text), oracle([(0, 9), (9, 4)]))
    assert not warnings(convert)


def untidy_list(seed, count, weighted):
    """Text in which the lines take many forms, with its edges and weights."""
    draw = random.Random(seed)
    separator = draw.choice([" ", "\t", ",", ";", "|"])
    forms = ["{}"] * 12 + ['"{}"', " {} ", "+{}", "0000000000{}", "0000000000000000000000{}", "{}.0", "{}0e-1"]
    edges = [(draw.randrange(40), draw.randrange(10 ** draw.randrange(5))) for _ in range(count)]
    weights = [draw.randrange(-4000, 4000) / 8 for _ in range(count)] if weighted else None
    rows, spare = [], 0
    for index, edge in enumerate(edges):
        fields = [draw.choice(forms).format(end) for end in edge] + ([str(weights[index])] if weighted else [])
        more = draw.choice([""] * 9 + [" # note", f'{separator}"a{separator}b"', "  "]) if index else ""
        spare += '"' in more
        rows.append(separator.join(fields) + more)
        rows += draw.choice([[]] * 9 + [[""], ["% 1 2"], [separator * 3], ["#" * draw.randrange(1, 300)]])
    return "".join(row + draw.choice(["\n", "\r\n"]) for row in rows).encode(), oracle(edges, weights), spare


def check_untidy(convert, seed, count, **more):
    text, expected, spare = untidy_list(seed, count, seed % 2)
    assert_same(matrix(convert, text, **more), expected)
    assert f"on {spare} line" in warnings(convert) if spare else not warnings(convert)


def test_untidy_lists_on_every_route_and_chunk_size(convert, routes):
    for seed, via in enumerate(routes):
        for chunk_bytes in [1, 32, 101]:
            check_untidy(convert, seed + chunk_bytes, 30, via=via, chunk_bytes=chunk_bytes)
        for chunk_bytes in [8193, 65536]:
            check_untidy(convert, seed + chunk_bytes, 2000, via=via, chunk_bytes=chunk_bytes)


def test_any_chunk_size(convert):
    for chunk_bytes in [*range(2, 24), 63, 64, 65, 1000, 1 << 20]:
        check_untidy(convert, chunk_bytes, 100, chunk_bytes=chunk_bytes)


@pytest.mark.parametrize("convert_capped", ISAS, indirect=True)
def test_lists_with_each_instruction_set(convert_capped):
    for seed in range(12):
        check_untidy(convert_capped, seed, 500)
    check_plain(convert_capped)


def test_densest_and_emptiest_chunks(convert, routes):
    for via in routes:
        for line, weight in [(b"0 1\n", 1), (b"0 1 2\n", 2)]:
            text = line * 40000 + b"\n" * 70000 + line
            assert_same(matrix(convert, text, via=via), oracle([(0, 1)], [40001 * weight]))


def weight_texts():
    """Groups of numbers. The transform settles the first group, and leaves some of each other one to strtod."""
    draw = random.Random(1)
    values = [draw.uniform(-1, 1) * 10.0 ** draw.randint(-6, 18) for _ in range(3000)]
    usual = [format(value, draw.choice(["", "", ".18e", ".3f", ".0f", "g", ".20f", ".25E"])) for value in values]
    usual += [f"{draw.randrange(10**17)}e{draw.randint(-300, 280)}" for _ in range(1500)]
    usual += [str((2 * draw.randrange(2**52, 2**53) + 1) << draw.randrange(9)) for _ in range(300)]
    usual += ["-0", "-0.0", "0e999", ".5", "-.5", "5.", "+5", "1e23", "0.9999999999999999999", "9007199254740991.9"]
    ties = []
    with localcontext(prec=800):
        for value in [*values[:150], 4503599627370497.0, 2251799813685249.0]:
            tie = (Decimal(value) + Decimal(np.nextafter(value, np.inf))) / 2
            ties += [str(tie), f"{tie:.18e}", f"{tie:.19e}", f"{tie:.30e}"]
    limits = ["5e-324", "2e-324", "2.2250738585072011e-308", "2.2250738585072014e-308", "1.7976931348623157e308"]
    limits += ["1.7976931348623159e308", "8.98846567431158e307", "1e-400", "1e400", "1e0000000005", "-Infinity"]
    return [(usual, 65536), (ties, 1), (limits, 1)]


def check_weights(convert, **more):
    for texts, chunk_bytes in weight_texts():
        edges = [(row, 0) for row in range(len(texts))]
        found = matrix(convert, lines(edges, texts), chunk_bytes=chunk_bytes, **more).data
        assert [value.hex() for value in found.tolist()] == [float(text).hex() for text in texts]


def test_weights_are_those_of_strtod(convert, routes):
    check_weights(convert, via=routes[0])


@pytest.mark.parametrize("convert_capped", ISAS, indirect=True)
def test_weights_with_each_instruction_set(convert_capped):
    check_weights(convert_capped)


def test_transform_settles_usual_lines_itself(build, convert, device):
    weights = weight_texts()[0][0][::3]
    edges = [(row * 99991, row) for row in range(len(weights))]
    text = lines(edges, weights) + b'# note\n\n"1" +2.0 3 x\r\n'
    command = [build / "tests/probe_edges", convert.place(text), "-", device["id"]]
    chunk = subprocess.run(command, capture_output=True, check=True).stdout
    assert struct.unpack_from("=II", chunk, 24) == (len(edges) + 3, 1)
    expected = [(*edge[::-1], float(weight)) for edge, weight in zip(edges, weights, strict=True)]
    assert list(struct.iter_unpack("=IId", chunk[32:])) == [*expected, (2, 1, 3)]


def check_plain(convert, **more):
    """Runs of lines for the vector code, with ids of every length and now and then a line that ends a run."""
    draw = random.Random(6)
    for seed in range(8):
        separator, end = " \t,;"[seed % 4], "\r\n"[seed % 3 > 0 :]
        rows = [[draw.randrange(10 ** draw.randint(1, 8 + (row % 50 == 0))) for _ in range(3)] for row in range(1500)]
        table = np.array(rows)[:, : 2 + seed // 4]
        texts = [separator.join(map(str, row)) + end for row in table.tolist()]
        texts[700:702] = [texts[700].strip() + f"{separator}7{separator}8\n", texts[701].strip() + "\r\n\n"]
        ranks = np.unique(table[:, :2], return_inverse=True)[1]
        found = matrix(convert, "".join(texts).encode(), renumber=True, chunk_bytes=5000 + seed, **more)
        assert_same(found, oracle(ranks, table[:, 2] if seed // 4 else None))
        assert "on 1 line" in warnings(convert)


def test_plain_lines(convert, routes):
    check_plain(convert, via=routes[0])


def test_weights_that_are_not_finite_are_warned_of(convert):
    assert str(matrix(convert, b"0 1 inf\n1 2 NaN\n2 0 0x1p-2\n").data.tolist()) == "[inf, nan, 0.25]"
    assert "2 weights are infinite or NaN" in warnings(convert)


def test_sums_follow_the_order_of_the_file(convert, routes):
    draw = np.random.default_rng(2)
    edges = draw.integers(0, 30, (80000, 2))
    weights = draw.normal(size=len(edges)) * 10.0 ** draw.integers(-8, 8, len(edges))
    expected = np.zeros((30, 30))
    np.add.at(expected, tuple(edges.T), weights)
    path = convert.place(lines(edges, weights.tolist()))
    results = {npz(convert, path, via=via, chunk_bytes=size) for via in routes for size in [30011, 65536]}
    assert len(results) == 1
    assert_same(sparse.load_npz(io.BytesIO(results.pop())), sparse.csr_array(expected))


def large_graph(shape):
    """More edges than one part holds."""
    draw = np.random.default_rng(3)
    edges = draw.integers(0, 70001, (160000, 2))
    if shape == "sorted":
        edges = edges[np.lexsort(edges.T[::-1])]
    elif shape == "skewed":
        edges = (draw.random(edges.shape) ** 12 * 70001).astype(int)
    elif shape == "star":
        edges[9000:, 0] = 777
    elif shape == "one edge":
        edges[9000:] = 777, 5
    elif shape == "outlier":
        edges %= 300
        edges[5] = 1_000_000, 999_999
    return edges


@pytest.mark.parametrize("shape", ["uniform", "sorted", "skewed", "star", "one edge", "outlier"])
def test_large_graphs_of_any_shape(convert, shape):
    edges = large_graph(shape)
    weights = np.arange(len(edges)) % 1000
    path, expected = convert.place(lines(edges, weights.tolist())), oracle(edges)
    assert_same(matrix(convert, path), oracle(edges, weights))
    assert_same(matrix(convert, path, columns="1,2"), expected)
    assert_sg(convert(path, "out.sg", from_="edgelist"), expected)
    _, firsts = np.unique(edges[:, 0] << 32 | edges[:, 1], return_index=True)
    assert_same(matrix(convert, path, duplicates="first"), oracle(edges[firsts], weights[firsts]))


def test_bench_sample_converts(convert):
    path = convert.sample("edgelist", 100000, seed=4)
    assert path.read_bytes() == convert.sample("edgelist", 100000, seed=4).read_bytes()
    assert_same(matrix(convert, path), oracle(np.loadtxt(path)))


def test_round_trip(convert):
    for seed in range(8):
        expected = sparse.random_array((50, 50), density=0.1, rng=seed, format="csr") + sparse.eye_array(50)
        entries = expected.tocoo()
        text = io.BytesIO()
        np.savetxt(text, np.random.default_rng(seed).permutation(np.c_[entries.row, entries.col, entries.data]))
        assert_same(matrix(convert, text.getvalue()), expected)


@pytest.mark.parametrize("bits", [12, 31, 33, 63])
def test_renumbering_keeps_the_order_and_the_ids(convert, routes, bits):
    draw = np.random.default_rng(bits)
    edges = draw.choice(draw.integers(0, 2**bits - 1, 3000, endpoint=True), (5000, 2))
    weights = draw.integers(0, 9, len(edges)) if bits % 3 == 0 else None
    ids, ranks = np.unique(edges, return_inverse=True)
    data = npz(convert, lines(edges, weights), renumber=True, via=routes[0])
    assert_same(sparse.load_npz(io.BytesIO(data)), oracle(ranks, weights))
    assert np.array_equal(np.load(io.BytesIO(data))["ids"], ids)


def test_undirected_edges_go_both_ways_and_loops_count_once(convert):
    text = b"0 1 2\n1 0 3\n2 2 5\n3 1 7\n"
    edges = [(0, 1), (1, 0), (2, 2), (3, 1), (1, 3)]
    assert_same(matrix(convert, text, undirected=True), oracle(edges, [5, 5, 5, 7, 7]))
    assert_same(matrix(convert, text, undirected=True, duplicates="first"), oracle(edges, [2, 2, 5, 7, 7]))
    assert_sg(convert(text, "out.sg", name="in.el", undirected=True), oracle(edges), directed=False)


def test_dropped_loop_keeps_its_vertex(convert):
    assert_same(matrix(convert, b"0 1\n4 4\n", loops="drop"), oracle([(0, 1)], vertices=5))
    assert_same(matrix(convert, b"4 4\n", loops="drop"), oracle([], vertices=5))


def test_duplicates_can_be_refused(convert):
    assert matrix(convert, b"70 80\n80 70\n", duplicates="refuse").nnz == 2
    for renumber in [False, True]:
        message = refusal(convert, b"70 80\n1 2\n70 80\n", duplicates="refuse", renumber=renumber)
        assert "from 70 to 80 more than once" in message


def test_what_sg_cannot_hold_is_warned_of(convert):
    for text, settings, words in [
        (b"0 1 0.5\n", {}, "weights were left out"),
        (b"0 1\n0 1\n", {}, "repeated edges were kept once"),
        (b"7 9\n", {"renumber": True}, "ids of the input were left out"),
    ]:
        assert_sg(convert(text, "out.SG", name="in.el", **settings), oracle([(0, 1)]))
        assert [words in warning for warning in convert.report["warnings"]] == [True]
    assert_sg(npz(convert, b"0 1\n0 1\n", format="sg", duplicates="first"), oracle([(0, 1)]))
    assert not warnings(convert)
    assert "weighted format" in refusal(convert, b"0 1 2\n", "out.wsg", to="csr")


@pytest.mark.parametrize("text", [b"", b"\n\n", b"# nothing", b"source,target\r\n"])
def test_no_edges_give_an_empty_graph(convert, text):
    assert_same(matrix(convert, text), oracle([], vertices=0))
    assert "no edges" in warnings(convert)
    assert_sg(npz(convert, text, format="sg", renumber=True), oracle([], vertices=0))


CLEAN = b"3 1 0.5\n0 12 1.25\n3 0 -2\n"
COMMAS = CLEAN.replace(b" ", b",")
SAVED = {
    "CR LF": CLEAN.replace(b"\n", b"\r\n"),
    "CR CR LF": CLEAN.replace(b"\n", b"\r\r\n"),
    "BOM": b"\xef\xbb\xbf" + CLEAN,
    "UTF-16": CLEAN.decode().encode("utf-16"),
    "gzip": gzip.compress(CLEAN),
    "no last newline": CLEAN[:-1],
    "aligned": b"   3    1   0.5\n   0\t 12  1.25 \n\t3 0 -2\n",
    "spaces among tabs": b"3\t1\t0.5\n0 12 1.25\n3\t0\t-2\n",
    "commas": COMMAS,
    "commas and spaces": CLEAN.replace(b" ", b", "),
    "last separator": COMMAS.replace(b"\n", b",\n"),
    "empty rows": b",,\n" + COMMAS + b'"","",""\n',
    "quotes": b'"from","to","weight"\n"3","1","0.5"\n"0","12","1.25"\n"3","0","-2"\n',
    "quoted comment": b'"# a, b",,\n' + COMMAS,
    "decimal commas": CLEAN.replace(b".", b","),
    "decimal commas and semicolons": CLEAN.replace(b" ", b";").replace(b".", b","),
    "decimal commas in quotes": b'3,0,-2\n3,1,"0,5"\n0,12,"1,25"\n',
    "header": b"Source,Target,Weight\n" + COMMAS,
    "header with blanks": b"From Node\tTo Node\tWEIGHT\n" + CLEAN.replace(b" ", b"\t"),
    "header in another order": b"weight;DST;src_id\n0.5;1;3\n1.25;12;0\n-2;0;3\n",
    "long comments": (b"#" * 60000 + b"\n") * 3 + CLEAN + b"%" * 60000,
}


@pytest.mark.parametrize("name", SAVED)
def test_files_as_people_save_them(convert, name):
    expected = npz(convert, CLEAN)
    for chunk_bytes in [1, 65536]:
        assert npz(convert, SAVED[name], chunk_bytes=chunk_bytes) == expected
        assert not warnings(convert)


@pytest.mark.parametrize(
    ("text", "settings", "words"),
    [
        (b"Roads of 2020,,\n\na,b,km\n" + COMMAS, {}, "line 1, 'Roads of 2020,,', was left out with 1 more"),
        (b"Roads\nfrom,to,weight\n" + COMMAS, {}, "line 1, 'Roads', was left out as a title"),
        (CLEAN.replace(b"\n", b" 1999 x\n"), {}, "spare columns were left out on 3 lines"),
        (b',source,name,target,w\n0,3,"a,""b""",1,.5\n1,0,#c,12,1.25\n2,3,,0,-2\n', {}, "on 3 lines"),
        (b"km,b,a\n.5,1,3\n1.25,12,0\n-2,0,3\n", {"columns": "A,B,km"}, ""),
        (b"x y\t1\t3\t.5\nz\t12\t0\t1.25\n\t0\t3\t-2\n", {"columns": "3,2,4"}, "on 2 lines"),
        (b"13 3\n" + CLEAN, {"skip_lines": 1}, ""),
        (b"3 0 -2,000\n0 12 1,250\n3 1 0,500\n", {}, ""),
    ],
)
def test_titles_and_other_columns(convert, text, settings, words):
    assert npz(convert, CLEAN) == npz(convert, text, **settings)
    assert words in warnings(convert) if words else not warnings(convert)


@pytest.mark.parametrize("text", [b"0 1 {}\n1 2 {}\n", b"from,to,time\n0,1,1999\n1,2,2000\n", b"0 1\n1 2 7 8\n"])
def test_third_column_that_is_no_weight(convert, text):
    assert_same(matrix(convert, text), oracle([(0, 1), (1, 2)]))
    assert "spare columns" in warnings(convert)
    assert "no weights were read" in warnings(convert)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (b"0 1\n# a b c\n2 3\n1 2 7\n", "line 1: '0 1' has no weight, and line 4 has one"),
        (b"0;1\n1;2;0,5", "line 1: '0;1' has no weight, and line 2 has one"),
        (b"\t2\t3\n0\t1\t5\n", "has no source"),
        (b"2\t\t3\r\n0\t1\t5\r\n", "has no target"),
        (b"from\tto\tweight\tyear\n\t2\t3\t1999\n", "has no source"),
    ],
)
def test_a_gap_in_the_first_edge_is_refused(convert, text, words):
    assert words in refusal(convert, text)


@pytest.mark.parametrize("text", [b"\t0\t1\n\t1\t2\n", b"0\t\t1\n1\t2\n"])
def test_tabs_may_pad(convert, text):
    assert_same(matrix(convert, text), oracle([(0, 1), (1, 2)]))


def test_ambiguous_comma_asks_for_a_setting(convert):
    text = b"0;1;7\n1;2;1,234\n"
    message = refusal(convert, text)
    assert "line 2" in message
    assert "decimal=comma" in message
    assert matrix(convert, text, decimal="comma").data.tolist() == [7, 1.234]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (b"%%MatrixMarket matrix coordinate real general\n2 2 1\n1 2 0.5\n", "line 1: this is a Matrix Market file"),
        (b"%MatrixMarket matrix coordinate pattern symmetric\n2 2 1\n2 1\n", "Matrix Market"),
        (b"2 2 1\n2 1\n", "line 2: '2 1' has no weight in column 3"),
        (b"0 1 NA\n1 2 5\n", "line 1: the weight 'NA' is not a number"),
        (b"0\t1\t5\n1\t2\t\t7\n", "has no weight in column 3, where tabs part"),
        (b"0 1 50\n1 2 50%\n", "line 2: the weight '50%'"),
        (b"0;1;0,5\n1;2;1.234\n", "line 2: the point in the weight '1.234'"),
        (b"-1 2\n", "line 1: the source '-1' is negative"),
        (b"0 1\n1 2.5\n", "line 2: the target '2.5' is not a whole number"),
        (b"0,1\n#N/A,2\n", "line 2: the source '#N/A'"),
        (b"0,1\n#DIV/0!,2\n", "line 2: the source '#DIV/0!'"),
        (b"#NAME?,1\n0,2\n", "line 1: the source '#NAME?'"),
        (b"n/a 1 5\n0 2 5\n", "line 1: the source 'n/a'"),
        (b";1\n0;2\n", "line 1: ';1' has no source"),
        (b"0 9223372036854775808\n", "is too large"),
        (b"0 18446744073709551617\n", "is too large"),
        (b"0 1.23457E+11\n", "was rounded"),
        (b"# people\nann bob\nbob eve\n", "line 2: 'ann bob' is no edge"),
        (b"ann bob\n" * 50 + b"0 1\n", "line 1: 'ann bob' is no edge"),
        (b"from,to\nann,bob\n", "line 2: the source 'ann'"),
        (b"from,to\n0,1\nfrom,to\n", "line 3: the source 'from'"),
        (b"# old\r0 1\r1 2\r", "line 1: a carriage return"),
        (b"0 1\n1 2 x\r2 3\n", "line 2: a carriage return"),
        (b'0,1,"a\n2,3,b"\n', "line 1: a quote is left open"),
        (b'"from" "to"\n"1" 5 6\n', "has 3 columns, and the header has 2"),
        (b",0,1\n0,5,6\n", "skip_lines=1"),
        pytest.param(b"0 1 " * 20000, "goes on for over", id="one long line"),
    ],
)
def test_malformed_files_are_refused(convert, text, words):
    message = refusal(convert, text)
    assert "in.el" in message
    assert words in message


def test_first_fault_is_named_on_every_route(convert, routes):
    text = b"A title\n\n" + b"12 34\n# note\n" * 9000 + b"56 7x\n" + b"12 34\n" * 9000 + b"y\n"
    for via in routes:
        for chunk_bytes in [5000, 65536]:
            assert "line 18003: the target '7x'" in refusal(convert, text, via=via, chunk_bytes=chunk_bytes)


@pytest.mark.parametrize("huge", [2**31 - 1, 2**32, 10**16 - 1, 2**63 - 1])
def test_huge_id_is_refused_with_a_hint(convert, routes, huge):
    message = refusal(convert, lines([(0, 1)] * 30 + [(1, huge)] + [(0, 1)] * 30), via=routes[0])
    assert f"line 31: the id {huge} would need" in message
    assert "renumber=true" in message


@pytest.mark.parametrize(
    "setting",
    ["columns=1", "columns=1,1", "columns=0,1", "columns=1,2,3,4", "columns=a,", "decimal=x", "loops=x", "format="],
)
def test_bad_settings_are_refused(convert, setting):
    key, value = setting.split("=")
    assert f"{key} is '{value}'" in refusal(convert, CLEAN, **{key: value})


def test_named_columns_need_their_header(convert):
    assert "names the columns a,b" in refusal(convert, b"a,c\n0,1\n", columns="a,b")


def test_cut_off_file_keeps_whole_fields_or_is_refused(convert):
    text = b"3 1 5\n10 12 25\n7 10 125\n"
    for size in range(6, len(text)):
        rows = [row.split() for row in text[:size].splitlines()]
        if len(rows[-1]) < 3:
            assert f"line {len(rows)}: " in refusal(convert, text[:size])
        else:
            table = np.array(rows).astype(int)
            assert_same(matrix(convert, text[:size]), oracle(table[:, :2], table[:, 2]))
    packed = gzip.compress(text * 100)
    for size in range(12, len(packed), 7):
        assert "cut off" in refusal(convert, packed[:size])


def outcome(convert, path, **more):
    try:
        return npz(convert, path, renumber=True, **more)
    except RefusedError as error:
        return str(error)


def test_mutated_files_fare_alike_on_every_route(convert, routes):
    draw = random.Random(5)
    for seed in range(80 if routes[0]["device"] == "cpu" else 12):
        text = bytearray(b"from,to,weight\n" * (seed % 5 == 0) + untidy_list(seed, 25, seed % 2)[0])
        for _ in range(draw.randint(1, 3)):
            text[draw.randrange(len(text))] = draw.choice(b'0123456789 \t\r\n,;."#e-\0\xff')
        path = convert.place(bytes(text))
        assert outcome(convert, path, via=routes[seed % len(routes)], chunk_bytes=200) == outcome(convert, path)


def test_format_is_recognised_by_content(convert):
    expected = npz(convert, CLEAN)
    for text in [b"# roads\n" + CLEAN, SAVED["header"]]:
        assert convert(text, "out.npz", name="in.txt") == expected


def test_pipes_and_an_old_output(build, convert, tmp_path):
    command = [build / "levada", "convert", "-", "-", "--from", "edgelist", "--to", "csr", "--device", "cpu"]
    assert subprocess.run(command, input=CLEAN, capture_output=True, check=True).stdout == npz(convert, CLEAN)
    command[3] = old = tmp_path / "old.npz"
    old.write_bytes(b"old")
    assert subprocess.run(command, input=CLEAN + b"1\n", capture_output=True, check=False).returncode == 1
    assert old.read_bytes() == b"old"


@pytest.mark.parametrize("size", [1001, 2**31 - 1, 2**31, 2**32 + 5])
def test_archive_grows_into_zip64(build, tmp_path, size):
    path = tmp_path / "holed.zip"
    subprocess.run([build / "tests/probe_zip", path, str(size)], check=True)
    with zipfile.ZipFile(path) as archive:
        assert [(member.filename, member.file_size) for member in archive.infolist()] == [
            ("first", 5),
            ("zeros", size),
            ("last", 4),
        ]
        assert [bool(member.extra) for member in archive.infolist()] == [False, size >= 2**31, size > 1001]
        assert archive.read("first") + archive.read("last") == b"firstlast"
        with archive.open("zeros") as zeros:
            assert zeros.read(1001) == bytes(1001)
    path.unlink()

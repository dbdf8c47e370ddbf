"""Which actors can go to a device, and that they give the same tokens there."""

import os
import subprocess

import numpy as np
import pytest
from patterns import ACTORS, Actor, assert_outputs, write_every_pattern, write_graph
from xdf_files import COUNT, SHOW, instance, network, wire, write


def verdicts(report):
    return {actor["name"].removeprefix("net/"): actor for actor in report["actors"]}


def run_on(levada, device, *more):
    report = levada.json("run", "g.yaml", "--device", device["id"], *more)
    groups = {actor["group"] for actor in report["actors"] if actor["offloadable"]}
    assert {report["plan"]["placement"][group] for group in groups} == {device["id"]}
    return verdicts(report)


@pytest.mark.parametrize(("count", "transfer"), [(0, "auto"), (3, "copy"), (1001, "shared"), (1_300_003, "auto")])
def test_every_pattern(levada, device, count, transfer):
    expected = write_every_pattern(levada.folder, count)
    found = run_on(levada, device, "--transfer", transfer)
    assert {kind: found[kind]["pattern"] for kind in ACTORS} == {kind: each.pattern for kind, each in ACTORS.items()}
    assert {found[name]["group"] for name in "abcde"} == {"net/e"}
    assert_outputs(levada.folder, expected)


@pytest.mark.parametrize("seed", range(int(os.environ.get("LEVADA_SEEDS", "2"))))
def test_random_networks(levada, device, seed):
    rng = np.random.default_rng(seed)
    nodes = {}
    for index in range(14):
        kind = rng.choice([*ACTORS, "Mix", "Mix"])
        nodes[f"n{index}"] = (kind, *(str(rng.choice(["", *nodes][-3:])) for _ in ACTORS[kind].inputs))
    read = {source for _, *sources in nodes.values() for source in sources}
    outputs = [name for name in nodes if name not in read or rng.random() < 0.1]
    # Streams of unlike rates may meet, so the channels must hold their difference.
    values = rng.integers(-(2**31), 2**31, rng.integers(200, 900))
    expected = write_graph(levada.folder, nodes, outputs, values)
    run_on(levada, device)
    assert_outputs(levada.folder, expected)


def test_floats_have_the_same_bits(levada, device):
    x = np.random.default_rng(0).standard_normal(10_000).astype("f4")
    text = """actor F() float In ==> float Out: float last; float K := 0.3;
      action In:[x] ==> Out:[y / (x + 9) + 0.1 * x] var float y := K * x + last * last do last := x; end end"""
    graph = """{levada_graph: 1, channels: [read -> net -> write], actors: {net: {cal: F.cal},
      read: {actor: read, settings: {path: in.bin}}, write: {actor: write, settings: {path: out.bin}}}}"""
    write(levada.folder, {"F.cal": text, "g.yaml": graph, "in.bin": x.tobytes()})
    run_on(levada, device)
    last = np.concatenate([[0], x[:-1]]).astype("f4")
    quotient = (np.float32(0.3) * x + last * last) / (x + np.float32(9))
    expected = (quotient.astype("f8") + float(np.float32(0.1)) * x.astype("f8")).astype("f4")
    assert (levada.folder / "out.bin").read_bytes() == expected.tobytes()


TROUBLE = {
    "Zero": Actor("", "action In:[x] ==>\nOut:[100 / (x + 1)] end", lambda x: x),
    "Index": Actor("", "int T[3] = [1, 2, 3]; action In:[x] ==>\nOut:[T[x mod 3]] end", lambda x: x),
    "Stuck": Actor("", "action In:[x] ==> Out:[x] guard x >= 0 end", lambda x: x[:70_001]),
    # A slice that starts from the first state divides by zero while it warms up.
    "Late": Actor(
        "",
        """int a := 1; int b := 1; action In:[x] ==> Out:[y] var int y := 1000 / (a * b - 4)
        do a := b * 1; b := x * 2 + 4; end""",
        lambda x: np.trunc(1000 / (np.r_[1, 1, 2 * x + 4][:-2] * np.r_[1, 2 * x + 4][:-1] - 4)),
    ),
}


@pytest.mark.parametrize(("kind", "words"), [("Zero", "division by zero"), ("Index", "index -1 is out of range")])
def test_a_fault_names_its_member_and_line(levada, device, kind, words):
    values = np.arange(100_000)
    values[70_001] = -1
    write_graph(levada.folder, {"bad": (kind, ""), "next": ("Affine", "bad")}, ["next"], values, ACTORS | TROUBLE)
    message = levada.run("run", "g.yaml", "--device", device["id"], status=1).stderr
    assert f"{kind}.cal:3: actor 'net/bad': {words}" in message
    assert not (levada.folder / "next.out").exists()


def test_a_token_that_no_guard_takes_stops_the_actor_there(levada, device):
    values = np.arange(70_100)
    values[70_001] = -1
    expected = write_graph(levada.folder, {"stuck": ("Stuck", "")}, ["stuck"], values, TROUBLE)
    assert "99 at net/stuck.In" in levada.run("run", "g.yaml", "--device", device["id"]).stderr
    assert_outputs(levada.folder, expected)


def test_a_fault_in_a_warm_up_does_not_count(levada, device):
    values = np.random.default_rng(0).integers(0, 3, 200_000)
    values[0] = 1
    expected = write_graph(levada.folder, {"late": ("Late", "")}, ["late"], values, TROUBLE)
    run_on(levada, device)
    assert_outputs(levada.folder, expected)


# The line of each that ends in "//" holds the obstacle.
OBSTACLES = {
    "carries a value": "int sum; //\naction In:[x] ==> Out:[sum] do sum := sum + x; end",
    "'most' carries": "int most; //\naction In:[x] ==> Out:[most] do if x > 0 then most := x; end end",
    "'z' carries": "int z[4]; //\naction In:[x] ==> Out:[z[0]] do z[x & 3] := x; end",
    "does not repeat": "int n; //\naction In:[x] ==> Out:[n] do n := n + 1; end",
    "guard depends on state": "int last;\naction In:[x] ==> Out:[x] guard x != last do last := x; end //\n",
    "how many tokens": "action In:[x] ==> Out:[x] guard x > 0 end\naction In:[x, y] ==> Out:[y] end //\n",
    "arrive first": "action In:[x, y] ==> Out:[y] end\naction In:[x] ==> Out:[x] end //\n",
    "next state": """a: action In:[x] ==> Out:[x] guard x > 0 end
        b: action In:[x] ==> end //
        schedule fsm s: s (a) --> s; s (b) --> t; t (b) --> s; end""",
    "room in its channels": "@schedule_outputs action In:[x] ==> Out:[x] end\naction In:[x] ==> end //\n",
    "length of this loop": """int n; action In:[x] ==> Out:[y] var int y do
        while y < n do y := y + 1; end //
        n := x; end""",
    "prints": "action In:[x] ==> Out:[x] do\nprintln(x); //\nend",
    "the native": "@native procedure source_rewind() end action In:[x] ==> Out:[x] do\nsource_rewind(); //\nend",
    "calls itself": """action In:[x] ==> Out:[f(x)] end //
        function f(int x) --> int : if x < 1 then 0 else f(x - 1) end end""",
    "lists take over": "action In:[x] ==> Out:[z[x & 1]]\nvar int z[9000] //\nend",
    "too much for each": """function all(int x) --> List(type: int, size = 4000000) : [x] end
        function one(int z[1]) --> int : z[0] end
        action In:[x] ==> Out:[one(all(x))] end //\n""",
    "as it starts": "action In:[x] ==> Out:[x] end\ninitialize ==> Out:[0] end //\n",
}


def test_each_obstacle_is_named_with_its_line(levada):
    actors = {f"A{index}": Actor("", body, lambda x: x) for index, body in enumerate(OBSTACLES.values())}
    write_graph(levada.folder, {kind: (kind, "") for kind in actors}, actors, np.arange(4), actors)
    found = verdicts(levada.json("plan", "run", "g.yaml"))
    for kind, (words, body) in zip(actors, OBSTACLES.items(), strict=True):
        assert not found[kind]["offloadable"], words
        assert words in found[kind]["reason"]
        assert (found[kind]["file"][-len(kind) - 4 :], found[kind]["line"]) == (
            f"{kind}.cal",
            2 + body.split("//")[0].count("\n"),
        )


def test_hopeless_actors_cut_the_analysis_of_later_ones_short(levada):
    body = "int z; action In:[x] ==> Out:[z] do foreach int k in 1 .. {} do z := x + k; end end".format
    trips = {"First": 10**5, "Endless": 10**9, "Also": 10**9, "Too": 10**9, "Later": 10**5, "Short": 100}
    actors = {kind: Actor("", body(count), lambda x: x) for kind, count in trips.items()}
    write_graph(levada.folder, {kind: (kind, "") for kind in actors}, actors, np.arange(0), actors)
    found = verdicts(levada.json("run", "g.yaml", "--device", "cpu"))
    assert [kind for kind in trips if found[kind]["offloadable"]] == ["First", "Short"]


def test_an_actor_in_a_feedback_loop_stays_on_the_cpu(levada, device):
    add = "actor Add() int A,\nint B ==> int Out: action A:[a], B:[b] ==> Out:[a + b] end end"
    late = "actor Late() int In ==> int Out: initialize ==> Out:[0] end action In:[x] ==> Out:[x] end end"
    parts = [instance(name, name.title()) for name in ("count", "add", "late", "show")]
    wires = (
        wire("count.Out", "add.A"),
        wire("add.Out", "late.In"),
        wire("late.Out", "add.B"),
        wire("add.Out", "show.In"),
    )
    write(
        levada.folder,
        {"Add.cal": add, "Late.cal": late, "Count.cal": COUNT, "Show.cal": SHOW, "N.xdf": network(*parts, *wires)},
    )
    assert levada.run("run", "N.xdf", "--device", device["id"]).stdout == "1\n3\n6\n"
    line = next(line for line in levada.run("plan", "run", "N.xdf").stdout.splitlines() if "feedback loop" in line)
    assert line.startswith("add ")
    assert line.endswith("Add.cal:2")


@pytest.mark.parametrize("device", ["opencl"], indirect=True)
def test_the_kernels_compile_for_cuda(levada, build, device):
    write_every_pattern(levada.folder, 3)
    levada.run("run", "g.yaml", "--device", device["id"], env=os.environ | {"LEVADA_DUMP_KERNELS": "kernels"})
    files = [file for file in (levada.folder / "kernels").glob("*.cl") if "CAL_GROUP" in file.read_text()]
    result = subprocess.run([build / "tests/probe_nvrtc", "90", *files], capture_output=True, text=True, check=False)
    if result.returncode == 77:
        pytest.skip(result.stderr.strip())
    assert (len(files), result.returncode) == (len(ACTORS) + 1, 0), result.stderr

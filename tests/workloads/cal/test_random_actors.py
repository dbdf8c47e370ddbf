"""Actors that run side by side give the tokens that they give one firing at a time."""

import os
import random

import numpy as np
import pytest
from random_actors import WEIGH, RandomActor
from xdf_files import instance, network, port, wire, write

SEEDS = int(os.environ.get("LEVADA_SEEDS", "2"))
ALONE = 'initialize ==> do print(""); end'


def compare(levada, device, actors, wires, inputs, outputs):
    """`actors` maps a name to its ports and body, and `inputs` one to its values. Gives the verdicts."""
    elements = [port("Input", name) for name in inputs] + [port("Output", f"of_{name}") for name in outputs]
    elements += [instance(name, name) for name in actors] + [wire(*ends) for ends in wires]
    elements += [wire(f"{name}.Out", f".of_{name}") for name in outputs]
    lines = ["levada_graph: 1", "actors:", "  net: {cal: Net.xdf}"]
    lines += [f"  from-{name}: {{actor: read, settings: {{path: {name}.bin}}}}" for name in inputs]
    lines += [f"  to-{name}: {{actor: write, settings: {{path: {name}.out}}}}" for name in outputs]
    lines += ["channels:", *(f"  - from-{name} -> net.{name}" for name in inputs)]
    lines += [f"  - net.of_{name} -> to-{name}" for name in outputs]
    write(levada.folder, {"Net.xdf": network(*elements), "g.yaml": "\n".join(lines)})
    write(levada.folder, {f"{name}.bin": np.asarray(values, "<i4").tobytes() for name, values in inputs.items()})
    tokens = []
    for more, where in (ALONE, "cpu"), ("", device["id"]):
        texts = {
            f"{name}.cal": f"actor {name}() {ports}:\n{body}\n{WEIGH}\n{more}\nend\n"
            for name, (ports, body) in actors.items()
        }
        write(levada.folder, texts)
        verdicts = levada.json("run", "g.yaml", "--device", where)["actors"]
        assert not (more and any(each["offloadable"] for each in verdicts))
        tokens.append({name: np.fromfile(levada.folder / f"{name}.out", "u1") for name in outputs})
    assert [name for name in outputs if not np.array_equal(tokens[0][name], tokens[1][name])] == []
    return {each["name"].removeprefix("net/"): each for each in verdicts}


@pytest.mark.parametrize("seed", range(SEEDS))
def test_random_actors(levada, device, seed):
    """Trees of actors. Each has inputs of its own, which differ in length."""
    rng, actors, wires, inputs = random.Random(seed), {}, [], {}

    def add(sources, simple):
        name, actor = f"N{len(actors)}", RandomActor(rng, "AB"[: len(sources)], simple)
        actors[name] = (actor.ports, actor.body)
        wires.extend((source, f"{name}.{each}") for source, each in zip(sources, actor.inputs, strict=True))
        return f"{name}.Out"

    def grow(depth):
        if not depth:
            name, count = f"in{len(inputs)}", rng.choice([rng.randrange(40), *rng.sample(range(5_000, 60_000), 5)])
            inputs[name] = np.random.default_rng([seed, count]).integers(-(2**31), 2**31, count) >> rng.choice([0, 24])
            return f".{name}"
        sources = [grow(depth - 1)]
        if rng.random() < 0.15:
            sources.append(sources[0] if rng.random() < 0.4 else add(sources[:1], simple=True))
        elif rng.random() < 0.15:
            sources.append(grow(rng.randrange(depth)))
        return add(sources, simple=rng.random() < 0.3)

    outputs = []
    while len(actors) < (16 if device["id"] == "cpu" else 6):
        outputs.append(grow(rng.choice([1, 1, 2, 3])).removesuffix(".Out"))
    verdicts = compare(levada, device, actors, wires, inputs, outputs)
    assert 3 * sum(each["offloadable"] for each in verdicts.values()) >= len(actors)


INTS = "int A ==> int Out"
SHIFT = "z[2] := z[1]; z[1] := z[0]; z[0] := x;"
CORNERS = {
    # One read finds a token and then a constant, in a list that keeps no token.
    "Scratch": f"""int z[3]; int t[2]; int u; procedure keep(int p[3]) begin u := p[2]; end
        action A:[x] ==> Out:[y] var int y do weigh(); {SHIFT}
        keep(z); t[0] := x; foreach int k in 0 .. 1 do y := 3 * y + t[k]; end t[0] := 0; end""",
    # The assignment stops at the formal's length, so z[2] is never overwritten.
    "Short": """int z[3]; procedure fill(int p[3], int q[2]) begin p := q; end
        action A:[x] ==> Out:[z[2]] do weigh(); z[2] := z[2] + x; fill(z, [x, x, x]); end""",
    # The formal is a copy, which the procedure's writes do not reach.
    "Copied": """int z[2]; procedure step(int(size=64) p[2], int x) begin z[0] := 0; z[0] := p[0] + x; end
        action A:[x] ==> Out:[z[0]] do weigh(); step(z, x); end""",
    # An `if` writes only as many items as its branch has.
    "Branch": """int z[2]; action A:[x] ==> Out:[z[1]]
        do weigh(); z := if (x & 63) = 0 then [1, x] else [x] end; end""",
    "Ragged": """int m[2][2]; action A:[x] ==> Out:[m[1][1]]
        do weigh(); m[1][1] := m[1][1] + x; m := [[x, x], [x]]; end""",
}


def test_corners(levada, device):
    actors = {name: (INTS, body) for name, body in CORNERS.items()}
    # The formal changes the sign of the tokens that pass through it.
    actors["Signed"] = (
        "int(size=8) A ==> int Out",
        """int z[2]; procedure keep(uint(size=8) p[2]) begin z := p; end
        action A:[x] repeat 2 ==> Out:[y] var int y := z[0] + z[1] do weigh(); keep(x); end""",
    )
    values = np.random.default_rng(0).integers(-(2**31), 2**31, 30_000)
    compare(levada, device, actors, [(".In", f"{name}.A") for name in actors], {"In": values}, actors)


def test_two_inputs_of_one_stream_may_be_out_of_step(levada, device):
    body = """skip: action A:[a] ==> end both: action A:[a], B:[b] ==> Out:[a - b] end
        schedule fsm s: s (skip) --> t; t (both) --> t; end"""
    actors = {"Rise": ("int A, int B ==> int Out", body)}
    compare(levada, device, actors, [(".In", "Rise.A"), (".In", "Rise.B")], {"In": np.arange(999) ** 2}, actors)


def test_a_reader_goes_on_while_its_writer_waits_at_the_end(levada, device):
    halve = """keep: action A:[x] ==> Out:[x] end drop: action A:[x] ==> end
        schedule fsm a: a (keep) --> b; b (drop) --> a; end"""
    frame = """head: action ==> Out:[-1] end body: action A:[x] ==> Out:[x] end
        schedule fsm a: a (head) --> b; b (body) --> a; end"""
    actors = {"Halve": (INTS, halve), "Pass": (INTS, "action A:[x] ==> Out:[x] end"), "Frame": (INTS, frame)}
    wires = [(".In", "Halve.A"), ("Halve.Out", "Pass.A"), ("Pass.Out", "Frame.A")]
    compare(levada, device, actors, wires, {"In": range(7)}, ["Frame"])


def test_a_warm_up_does_not_loop_on_wrong_values(levada, device):
    spin = "while n != 0 do y := y + 1; if n < 4 then n := n - 1; end end"
    actors = {
        "Gap": (INTS, "int last; action A:[x] ==> Out:[y] var int y := x + last do weigh(); last := -x; end"),
        "Spin": (INTS, f"action A:[x] ==> Out:[y] var int y, int n := x do {spin} end"),
        "Jump": (
            INTS,
            f"""int last; action A:[x] ==> Out:[y] var int y, int n := x
            do weigh(); if x + last > 3 then {spin} end last := -x; end""",
        ),
    }
    wires = [(".In", "Gap.A"), ("Gap.Out", "Spin.A"), (".In", "Jump.A")]
    values = np.random.default_rng(0).integers(0, 4, 20_000).cumsum()
    verdicts = compare(levada, device, actors, wires, {"In": values}, ["Spin", "Jump"])
    assert verdicts["Gap"]["group"] == "net/Spin"


def test_an_iteration_that_would_send_millions(levada, device):
    many = "Out:[[x + k : for int k in 1 .. {0}]] repeat {0}".format
    actors = {
        "Some": (INTS, f"action A:[x] ==> {many(1024)} end"),
        "More": (INTS, f"action A:[x] ==> {many(2048)} guard x mod 100 = 0 end action A:[x] ==> end"),
    }
    compare(levada, device, actors, [(".In", "Some.A"), ("Some.Out", "More.A")], {"In": [1, 2]}, ["More"])

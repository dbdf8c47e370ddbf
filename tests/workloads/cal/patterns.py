"""Actors of each pattern that can go to a device, each with what it computes in NumPy, and a graph file round them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from xdf_files import instance, network, port, wire, write


@dataclass
class Actor:
    pattern: str
    body: str
    model: Callable
    inputs: tuple = ("In",)


def blocks(x, size):
    return x[: len(x) // size * size].reshape(-1, size)


def late(x, by, first=0):
    return np.concatenate([np.full(by, first), x])[: len(x)]


def window(x, taps):
    return sum(tap * late(x, k) for k, tap in enumerate(taps))


def pair(a, b):
    count = min(len(a), len(b))
    return a[:count], b[:count]


def steps(x):
    x, count = (x & 63) + 1, np.zeros_like(x)
    while (x > 1).any():
        x, count = np.where(x == 1, 1, np.where(x % 2, 3 * x + 1, x // 2)), count + (x > 1)
    return count


def transposed(x):
    return blocks(x, 6).reshape(-1, 2, 3).transpose(0, 2, 1).ravel()


def sums_of_pairs(x):
    """Each whole pair gives its sum, after its first token; so does a last token without its partner."""
    whole = np.stack([blocks(x, 2)[:, 0], blocks(x, 2).sum(1)], 1).ravel()
    return np.concatenate([whole, x[len(x) // 2 * 2 :]])


TAPS = [(7 * k * k + 3) % 41 - 20 for k in range(24)]
ACTORS = {
    "Affine": Actor("stateless", "action In:[x] ==> Out:[3 * x + 1] end", lambda x: 3 * x + 1),
    "Clip": Actor(
        "stateless",
        "hi: action In:[x] ==> Out:[99] guard x > 99 end lo: action In:[x] ==> Out:[x] end priority hi > lo; end",
        lambda x: np.minimum(x, 99),
    ),
    "Table": Actor(
        "stateless",
        """int T[16] := [k * k : for int k in 0 .. 15];
        function at(int t[16], int k) --> int : t[k] end
        action In:[x] ==> Out:[T[x & 15] - at(T, (x >> 4) & 15)] end""",
        lambda x: (x & 15) ** 2 - (x >> 4 & 15) ** 2,
    ),
    "Collatz": Actor(
        "stateless",
        """action In:[x] ==> Out:[n] var int n, int v := (x & 63) + 1
        do while v > 1 do v := if v mod 2 = 0 then v / 2 else 3 * v + 1 end; n := n + 1; end end""",
        steps,
    ),
    "Scratch": Actor(
        "stateless",
        """int held[2]; procedure swap(int p[2]) var int t := p[0] begin p[0] := p[1]; p[1] := t; end
        action In:[x] repeat 2 ==> Out:[held] repeat 2 do held := x; swap(held); end""",
        lambda x: blocks(x, 2)[:, ::-1].ravel(),
    ),
    "Thrice": Actor(
        "stateless", "action In:[x] ==> Out:[x, -x, 5] end", lambda x: np.stack([x, -x, 0 * x + 5], 1).ravel()
    ),
    "Halve": Actor("stateless", "action In:[a, b] ==> Out:[a - b] end", lambda x: blocks(x, 2) @ [1, -1]),
    "Mix": Actor(
        "stateless", "action A:[a], B:[b] ==> Out:[a ^ b] end", lambda a, b: np.bitwise_xor(*pair(a, b)), ("A", "B")
    ),
    "Delay": Actor(
        "window",
        "int last := 7; action In:[x] ==> Out:[y] var int y := last do last := x; end",
        lambda x: late(x, 1, 7),
    ),
    "Fir": Actor(
        "window",
        f"""int H[24] = {TAPS}; int z[24];
        action In:[x] ==> Out:[y] var int y do
          foreach int k in 0 .. 22 do z[23 - k] := z[22 - k]; end z[0] := x;
          foreach int k in 0 .. 23 do y := y + H[k] * z[k]; end end""",
        lambda x: window(x, TAPS),
    ),
    "Rising": Actor(
        "window",
        """int z[6]; function weigh() --> int : z[0] * z[5] end
        action In:[a, b] ==> Out:[y] var int y := weigh() do
          foreach int k in 0 .. 3 do z[k] := z[k + 2]; end z[4] := a; z[5] := b;
          foreach int k in 0 .. 5 do y := k * z[k] + y; end end""",
        lambda x: (late(x, 7) * late(x, 2) + window(x, [5, 4, 3, 2, 1]))[1::2],
    ),
    "Transposed": Actor(
        "window",
        "int a; int b; action In:[x] ==> Out:[y] var int y := a + 2 * x do a := b + 3 * x; b := 5 * x; end",
        lambda x: window(x, [2, 3, 5]),
    ),
    "Decimate": Actor(
        "window",
        "int z[5]; action In:[a, b] ==> Out:[z[0] + 2 * z[4]] do z := [b, a, z[0], z[1], z[2]]; end",
        lambda x: window(x, [1, 0, 0, 0, 2])[1::2],
    ),
    "Peak": Actor(
        "window",
        """int most; int last; action In:[x] ==> Out:[most]
        do if x > last then most := x; else most := last; end last := x; end""",
        lambda x: np.maximum(x, late(x, 1)),
    ),
    "Ring": Actor(
        "cycle",
        """int z[8]; int at; action In:[x] ==> Out:[y] var int y do z[at] := x;
          foreach int k in 0 .. 7 do y := y + (k + 1) * z[(at - k) & 7]; end at := (at + 1) mod 8; end""",
        lambda x: window(x, range(1, 9)),
    ),
    "Turn": Actor(
        "cycle",
        """int m[2][3]; int n;
        get: action In:[x] ==> guard n < 6 do m[n / 3][n mod 3] := x; n := n + 1; end
        put: action ==> Out:[y] guard n >= 6 var int y := m[n mod 2][(n - 6) / 2] do n := (n + 1) mod 12; end""",
        transposed,
    ),
    "Pairs": Actor(
        "cycle",
        """int sum; one: action In:[x] ==> Out:[x] do sum := x; end two: action In:[x] ==> Out:[sum + x] end
        schedule fsm a: a (one) --> b; b (two) --> a; end""",
        sums_of_pairs,
    ),
    "Total": Actor(
        "cycle",
        """int sum; int n; add: action In:[x] ==> guard n < 5 do sum := sum + x; n := n + 1; end
        out: action ==> Out:[y] guard n = 5 var int y := sum do sum := 0; n := 0; end""",
        lambda x: blocks(x, 5).sum(1),
    ),
    "Skip": Actor(
        "stateless",
        """int n; head: action ==> Out:[-1] guard n = 0 do n := 1; end
        drop: action In:[x] ==> guard n > 0 and n < 4 do n := n + 1; end
        pass: action In:[x] ==> Out:[x] guard n = 4 end""",
        lambda x: np.concatenate([[-1], x[3:]]),
    ),
    "Sieve": Actor(
        "varying",
        """action In:[x] ==> guard (x & 3) = 0 end action In:[x] ==> Out:[x] guard (x & 3) = 1 end
        action In:[x] ==> Out:[x, x] guard (x & 3) > 1 end""",
        lambda x: np.repeat(x, np.minimum(x & 3, 2)),
    ),
    "OddLate": Actor(
        "varying",
        """int last; odd: action In:[x] ==> Out:[y] guard (x & 1) = 1 var int y := last do last := x; end
        even: action In:[x] ==> do last := x; end priority odd > even; end""",
        lambda x: late(x, 1)[x & 1 == 1],
    ),
}


def write_graph(folder, nodes, outputs, values, actors=None):
    """`nodes` maps an instance to its class and its sources, where "" is the input. Output NAME goes to NAME.out.
    Gives what each should hold."""
    actors = actors or ACTORS
    streams, elements = {"": values.astype("i8")}, [port("Input", "In"), *(port("Output", name) for name in outputs)]
    files = {"in.bin": values.astype("<i4").tobytes()}
    for name, (kind, *sources) in nodes.items():
        actor = actors[kind]
        inputs = ", ".join(f"int {each}" for each in actor.inputs)
        files[f"{kind}.cal"] = f"actor {kind}() {inputs} ==> int Out:\n{actor.body}\nend\n"
        elements.append(instance(name, kind))
        for source, each in zip(sources, actor.inputs, strict=True):
            elements.append(wire(f"{source}.Out" if source else ".In", f"{name}.{each}"))
        streams[name] = np.asarray(actor.model(*(streams[source] for source in sources))).astype("i4").astype("i8")
    files["Net.xdf"] = network(*elements, *(wire(f"{name}.Out", f".{name}") for name in outputs))
    lines = ["levada_graph: 1", "actors:", "  read: {actor: read, settings: {path: in.bin}}", "  net: {cal: Net.xdf}"]
    lines += [f"  to-{name}: {{actor: write, settings: {{path: {name}.out}}}}" for name in outputs]
    lines += ["channels:", "  - read -> net", *(f"  - net.{name} -> to-{name}" for name in outputs)]
    write(folder, files | {"g.yaml": "\n".join(lines)})
    return {name: streams[name] for name in outputs}


def assert_outputs(folder, expected):
    for name, values in expected.items():
        np.testing.assert_array_equal(np.fromfile(folder / f"{name}.out", "<i4"), values, err_msg=name)


def write_every_pattern(folder, count):
    """Each actor by itself, and a chain that fuses."""
    nodes = {kind: (kind, *[""] * len(actor.inputs)) for kind, actor in ACTORS.items()}
    chain = {"a": ("Thrice", ""), "b": ("Delay", "a"), "c": ("Mix", "a", "b"), "d": ("Turn", "c"), "e": ("Sieve", "d")}
    values = np.random.default_rng(count).integers(-1000, 1000, count)
    return write_graph(folder, nodes | chain, [*nodes, "e"], values)

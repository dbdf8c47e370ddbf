"""Random integer expressions, in every place that computes them, against the model in containers.py.

LEVADA_FUZZ_ROUNDS sets the number of seeds.
"""

import functools
import os
import random

import pytest
from containers import ARITHMETIC, BOXES, COMPARISONS, I64, TABLE, UnfitError, exact, folded, stored, type_of
from harnesses import Harness, listed

SEEDS = range(int(os.environ.get("LEVADA_FUZZ_ROUNDS", "1")))
EXPRESSIONS, ROWS, CONSTANT_ROWS = 200, 40, 8
NAMES = list(BOXES)
POPULAR = [*NAMES, *["u32", "i32", "u64", "i64"] * 3]
EDGES = [sign * 2**bits + step for bits in (0, 5, 7, 8, 15, 16, 31, 32) for sign in (1, -1) for step in (-1, 0)]
EDGES += [2**63 - 1, 2**63, -(2**63), 2**64 - 1]

# Worked out without the model, which they hold to the rules: the variables, the expression, its destination, its value.
ANCHORS = [
    ({"u8": 200, "i8": 100}, ("+", "u8", "i8"), "i32", 300),
    ({"u16": 65535}, ("*", "u16", "u16"), "i32", -131071),
    ({"u32": 6, "i32": -2}, ("/", "u32", "i32"), "i64", 0),
    ({"u32": 6, "i64": -2}, ("/", "u32", "i64"), "i32", -3),
    ({"u32": 6}, ("/", ("-", "u32", 2**31), 2), "i32", 3 - 2**30),
    ({"i32": 1}, ("+", "i32", (">>", ("<<", 1, 40), 38)), "i32", 5),
    ({"i8": 1, "u8": 33}, ("<<", "i8", "u8"), "i32", 2),
    ({"i8": 1, "u8": 33}, ("<<", "i8", "u8"), "i64", 2**33),
    ({"i32": -8, "i64": -31}, (">>", "i32", "i64"), "i64", -4),
    ({"i32": -(2**31), "i8": -1}, ("/", "i32", "i8"), "i64", -(2**31)),
    ({"i64": -(2**63), "i8": -1}, ("/", "i64", "i8"), "i64", -(2**63)),
    ({"i64": -(2**63), "i8": -1}, ("mod", "i64", "i8"), "i64", 0),
    ({"u32": 1, "i8": -8}, (">>", ("if", ("=", "u32", 0), "u32", "i8"), 1), "i32", -4),
    ({"u32": 1}, (">>", ("-", ("if", ("=", "u32", 0), "u32", 0), 2), 1), "i32", 2**31 - 1),
    ({"u32": 1}, ("-", "u32", 2), "i64", -1),
    ({"u32": 1}, ("negate", "u32"), "i64", -1),
    ({"u32": 2**32 - 1}, (">>", ("*", "u32", "u32"), 63), "i64", 1),
    ({"u32": 2**32 - 1}, (">>", ("**", "u32", 2), 63), "i64", 1),
    ({"u32": 2**32 - 1}, (">>", ("<<", "u32", 32), 63), "i64", 1),
    ({"i32": 2**30}, ("if", (">", ("*", "i32", 2), 0), 1, ("|", ("*", "i32", 8), 1)), "i64", 2**33 + 1),
    ({"i32": 2**30}, ("i32", ("/", ("*", "i32", 8), 8)), "i64", 0),
]


@pytest.mark.parametrize(("values", "node", "name", "expected"), ANCHORS)
def test_the_model_follows_the_rules(values, node, name, expected):
    assert stored(folded(node), values, name) == expected


def draw(rng, depth):
    def part():
        return draw(rng, rng.randrange(depth))

    if not depth:
        return rng.choice([rng.choice(POPULAR)] * 4 + [rng.choice(EDGES), rng.randrange(-3, 70)])
    op = rng.choice([*ARITHMETIC, "+", "-", "*", "<<", ">>", ">>", "**", "negate", "~", "if", "call", "item", "second"])
    if op in {"negate", "~", "call"}:
        return rng.choice(POPULAR) if op == "call" else op, part()
    if op == "item":
        return op, ("&", part(), 7)
    if op == "if":
        return op, (rng.choice(list(COMPARISONS)), part(), part()), part(), part()
    if op in {"/", "mod"}:
        divisor = draw(rng, 0)
        return rng.choice([(op, part(), ("|", part(), 1)), ("if", ("=", divisor, 0), divisor, (op, part(), divisor))])
    return op, part(), ("&", part(), 7) if op == "**" else part()


def spell(node):
    if not isinstance(node, tuple):
        return f"({node})" if str(node).startswith("-") else str(node)
    op, *operands = node[0], *map(spell, node[1:])
    forms = {"negate": "(-{})", "~": "(~{})", "if": "if {} then {} else {} end", "item": "TABLE[{}]"}
    forms |= {"second": "second([{}, {}])"} | {name: f"as_{name}({{}})" for name in NAMES}
    return forms.get(op, f"({{}} {op} {{}})").format(*operands)


def draw_row(rng, small):
    def value():
        return rng.randrange(-9, 20) if small else rng.choice([rng.choice(EDGES), rng.getrandbits(64)])

    return {name: abs(value()) if small and not box.signed else box.wrap(value()) for name, box in BOXES.items()}


@functools.cache
def sample(seed):
    """Rows of values for the variables; and expressions, each with its destination and its value for every row."""
    rng, cases = random.Random(seed), []
    rows = [draw_row(rng, small=row < CONSTANT_ROWS // 2) for row in range(ROWS)]
    rows += [rows[0] | values for values, *_ in ANCHORS]
    fixed = [(node, name) for _, node, name, _ in ANCHORS]
    fixed = [(node, name) for node, name in fixed if node[0] not in {"/", "mod"}] + [
        (("if", ("=", node[2], 0), 0, node), name) for node, name in fixed if node[0] in {"/", "mod"}
    ]
    while len(cases) < EXPRESSIONS:
        node, name = fixed.pop() if fixed else (draw(rng, rng.randint(1, 5)), rng.choice(POPULAR))
        try:
            plain = folded(node)
            cases.append((node, name, [stored(plain, row, name) for row in rows]))
        except UnfitError:
            continue
    return rows, cases


ROUTINES = "\n".join(
    [
        f"int(size=16) TABLE[8] = {listed(TABLE)};",
        "function second(int(size=64) pair[2]) --> int(size=64): pair[1] end",
        *(f"function as_{name}({type_of(name)} x) --> {type_of(name)}: x end" for name in NAMES),
    ]
)


def check_running(levada, seed, device, more=""):
    rows, cases = sample(seed)
    harness, kind = Harness(levada), "int(size=64)"
    variables = ", ".join(
        f"{type_of(name)} {name} := t[{n}], {type_of(name)} to_{name}" for n, name in enumerate(NAMES)
    )
    body = "".join(f"to_{name} := {spell(node)}; r[{n}] := to_{name};\n" for n, (node, name, _) in enumerate(cases))
    patterns = f"In:[t] repeat {len(NAMES)} ==> Out:[r] repeat {len(cases)}"
    action = f"action {patterns} var {variables}, {kind} r[{len(cases)}] do\n{body} end"
    harness.add("a", f"() {kind} In ==> {kind} Out: {ROUTINES} {action} {more}")
    harness.feed([I64.wrap(row[name]) for row in rows for name in NAMES], "a.In", kind=kind)
    harness.watch("a.Out", kind=kind)
    found = harness.run(device=device)["a.Out"]
    for n, (node, name, expected) in enumerate(cases):
        for row, value, wanted in zip(rows, found[n :: len(cases)], expected, strict=True):
            assert value == I64.wrap(wanted), f"to_{name} := {spell(node)} with {row}"
    return harness


@pytest.mark.parametrize("seed", SEEDS)
def test_a_lone_actor_follows_the_model(levada, seed):
    assert not check_running(levada, seed, "cpu", 'initialize ==> do print(""); end').about("a")["offloadable"]


@pytest.mark.parametrize("seed", SEEDS)
def test_an_offloaded_actor_follows_the_model(levada, seed, device):
    assert check_running(levada, seed, device["id"]).device_of("a") == device["id"]


@pytest.mark.parametrize("seed", SEEDS)
def test_a_constant_is_exact_and_so_agrees_where_nothing_overflows(levada, seed):
    rows, cases = sample(seed)
    formals = ", ".join(f"{type_of(name)} {name}" for name in NAMES)
    functions, calls, agreeing = [], {}, 0
    for n, (node, _, running) in enumerate(cases):
        functions.append(f"function f{n}({formals}) --> int(size=64): {spell(node)} end")
        for row, wrapped in zip(rows[:CONSTANT_ROWS], running, strict=False):
            try:
                value = exact(node, row)
            except UnfitError:
                continue
            calls[f"f{n}({', '.join(str(row[name]) for name in NAMES)})"] = I64.wrap(value)
            agreeing += value == wrapped
    harness = Harness(levada)
    harness.files["K.cal"] = "\n".join(
        ["unit K:", ROUTINES, *functions, f"int(size=64) ALL[{len(calls)}] = {listed(calls)}; end"]
    )
    loop = 'foreach int i in 0 .. #ALL - 1 do println("value " + ALL[i]); end'
    harness.add("show", f"() ==>: initialize ==> do {loop} end", "import K.ALL; ")
    assert dict(zip(calls, harness.run()["value"], strict=True)) == calls
    assert agreeing > len(calls) / 3

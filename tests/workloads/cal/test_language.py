"""What CAL's expressions, statements and actions mean. test_expressions.py has the arithmetic of integers."""

import numpy as np
import pytest
from harnesses import Harness
from program import Program
from xdf_files import wire

UNITS = {
    "lib/Tables.cal": """package lib; import lib.Sizes.*;
      unit Tables:
        int PRIMES[COUNT] = [2, 3, 5, 7]; int GRID[2][3] = [[1, 2, 3], [4, 5, 6]]; int HIDDEN = 1; int BASE = 10;
        function twice(int n) --> int: 2 * n end
        procedure bump(int list[2]) begin list[1] := list[1] + 100; end
      end""",
    "lib/Sizes.cal": """package lib; import lib.Tables.BASE;
      unit Sizes:
        int COUNT = bits(BASE); int OTHER = 77;
        function bits(int n) --> int: if n = 0 then 0 else 1 + bits(n >> 1) end end
      end""",
}
IMPORTS = "import lib.Tables.*; import lib.Sizes; import lib.Sizes.bits; "


def case(values, expected, body="", members=""):
    """One action that takes x, which is 3, and sends `values`. A list is sent whole."""
    pattern = f"[{values[1:]}] repeat {len(expected)}" if values.startswith("*") else f"[{values}]"
    return f"{members}\naction In:[x] ==> Out:{pattern} {body} end", expected


def truths(*conditions):
    return ", ".join(f"if {condition} then 1 else 0 end" for condition in conditions)


# Each can be offloaded.
COMPUTING = {
    "literals": case(
        "010, 0x1F, 0XfF, 0, 0xffffffffffffffff >> 60, 18446744073709551616 / (1 << 62)", [8, 31, 255, 0, 15, 4]
    ),
    "comments": case("x /* /* é */ + // 1 +\n 2", [5]),
    "precedence": case(
        "1 + x * 4, x << 1 + 1, x | 4 & 1, x ^ 1 | 2, x ^ 6 & 4, 2 * x ** 2, -x ** 2, ~x + 1, -(-x), 7 - x mod 2",
        [13, 12, 3, 2, 7, 18, 9, -3, 3, 6],
    ),
    "grouping_to_the_left": case("20 - x - 2, 90 / x / 5, 2 ** x ** 2, 96 >> x >> 1, 7 * x div 2", [15, 6, 64, 6, 10]),
    "logic": case(
        truths(
            "x = 3 or x = 4 and x = 5",
            "x = 4 || x != 4 && true",
            "not (x = 3) = false",
            "x < 4 = x > 2",
            "x << 1 <= 5",
            "x >= 3",
        ),
        [1, 1, 1, 1, 0, 1],
    ),
    "division_towards_zero": case("-7 / x, 7 div -x, -7 mod x, 7 mod -x, -x >> 1", [-2, -2, -1, 1, -2]),
    "powers": case("x ** 0, x ** 4, -2 ** x, 0 ** (x - 3), x ** 21", [1, 81, -8, 1, 3**21 % 2**32]),
    "containers": case(
        "a, b, c, d, e",
        [8, -56, 300, 65535, 200],
        """var uint(size=3) a := 7, int(size=8) b := 197 + x, int(size=9) c := 100 * x,
        uint(size=16) d := 2 - x, uint(size=1) e := 200 do a := a + 1;""",
    ),
    "constants_keep_their_value": case("BIG + x", [303], members="int(size=5) BIG = 300;"),
    "arguments_and_results_wrap": case(
        "low(253 + x), narrow(x)",
        [0, -126],
        members="function low(uint(size=8) n) --> int: n end function narrow(int n) --> int(size=8): n + 127 end",
    ),
    "unsigned_comparison": case(truths("u > -x", "small > -x"), [0, 1], "var uint u := 1, uint(size=16) small := 1"),
    "choices": case(
        "sign(x), sign(-x), sign(0), if x = 3 then 1 else 1 / (x - 3) end",
        [1, -1, 0, 1],
        members="function sign(int n) --> int: if n > 0 then 1 elsif n < 0 then -1 else 0 end end",
    ),
    "short_circuits": case(truths("x < 3 and t[x] > 0", "x = 3 or 1 / (x - 3) > 0"), [0, 1], "var int t[3]"),
    "branches": case(
        "*r",
        [10, 20, 30, 0],
        """var int r[4] do foreach int i in 0 .. 2 do if i = x - 3 then r[i] := 10; elsif i = 1 then r[i] := 20;
        else r[i] := 30; end end if x = 0 then r[3] := 1; end""",
    ),
    "while_loops": case(
        "steps",
        [7],
        """var int steps do while x != 1 do x := if x mod 2 = 0 then x / 2 else 3 * x + 1 end; steps := steps + 1;
        end while false do steps := 0; end""",
    ),
    "ranges": case(
        "a, b, c, d, e",
        [12, 0, 256, 3, 3],
        """var int a, int b, int c, int d, int e, int high := x do
        foreach int i in x..5 do a := a + i; end
        foreach int i in x .. 2 do b := b + 1; end
        foreach uint(size=8) i in 0 .. 85 * x do c := c + 1; end
        foreach int i in 1 .. high do high := high + 1; d := d + 1; end
        foreach int(size=64) i in 0x7fffffffffffffff - x + 1 .. 0x7fffffffffffffff do e := e + 1; end""",
    ),
    "loops_start_in_the_counters_container": case(
        "a, b",
        [2, 3],
        """var int a, int b, uint(size=16) low := 2 - x do foreach int(size=16) i in low .. 2 do a := a + i; end
        foreach uint(size=8) i in 257 .. x do b := b + 1; end""",
    ),
    "range_across_the_sign_bit": case(
        "n", [4], "var int n do foreach uint(size=64) i in 0x7fffffffffffffff .. 0x8000000000000002 do n := n + 1; end"
    ),
    "locals": case(
        "a, b, c, list[1], " + truths("flag"),
        [4, 8, 0, 0, 0],
        "var int a = x + 1, int b := a * 2, int c, int list[2], bool flag",
    ),
    "inner_names_hide_outer": case(
        "HIDDEN, n, f(5), sum, In",
        [2, 30, 5, 3, 9],
        "var int n := 30, int sum, int In = 9 do foreach int x in 1 .. 2 do sum := sum + x; end",
        "int HIDDEN = 2; int n = 20; function f(int n) --> int: n end",
    ),
    "members_in_any_order": case(
        "A + f(x)",
        [15],
        members="""int A = B + 1; function f(int n) --> int: g(n) + B end int B = 4;
        function g(int n) --> int var int m = n + 1, int k = m + 2: k end""",
    ),
    "imports": case(
        "PRIMES[x], twice(x), Sizes.OTHER, lib.Sizes.COUNT, lib.Tables.GRID[1][x - 1], lib.Tables.twice(4)",
        [7, 6, 77, 4, 6, 8],
    ),
    "sizes": case(
        "#a, #b, #c, #m, #m[0], #[x, x], narrow",
        [3, 5, 2, 2, 3, 2, 44],
        """var int a[bits(5)], int b[PRIMES[2]], int c[start], List(type: List(type: int, size=3), size=2) m,
        uint(size=2 * bits(15)) narrow := 100 * x""",
        "int start := 2;",
    ),
    "flat_comprehension": case("*[10 * i + j + x: for int i in 0 .. 1, for int j in 0 .. 2]", [3, 4, 5, 13, 14, 15]),
    "comprehension_of_several": case("*[i, -i * x: for int i in -1 .. 1]", [-1, 3, 0, 0, 1, -3]),
    "nested_comprehension": case(
        "m[0][2], m[1][0], m[1][2]",
        [2, 3, 5],
        "var int m[2][3] := [[x * i + j: for int j in 0 .. 2]: for int i in 0 .. 1]",
    ),
    "assignment_copies": case("a[0], b[0], b[1]", [9, 3, 2], "var int a[2] := [x, 2], int b[2] do b := a; a[0] := 9;"),
    "assignment_of_a_shorter_list": case(
        "*long", [1, 3, 7], "var int long[3] := [5, 6, 7], int(size=8) short[2] := [1, x] do long := short;"
    ),
    "assignment_that_overlaps": case(
        "*a", [3, 2, 1], "var int a[3] := [1, 2, x] do a := [a[2 - i]: for int i in 0 .. 2];"
    ),
    "rows_are_assigned": case(
        "m[0][0], m[0][1], m[1][0], m[1][1]",
        [3, 4, 2, 1],
        "var int m[2][2] := [[1, 2], [x, 4]] do m := [m[1], m[0]]; m[1] := [m[1][1], m[1][0]];",
    ),
    "choice_of_lists": case("*if x = 3 then a else [7, 8] end", [1, 2], "var int a[2] := [1, 2]"),
    "scalars_pass_by_value": case("x", [3], "do clear(x);", "procedure clear(int n) begin n := 0; end"),
    "lists_pass_by_reference": case(
        "a[0], a[1], seen[0]",
        [8, 102, 8],
        "var int a[2] := [x, 2], int seen[1] do both(a, a, seen); bump(a);",
        "procedure both(int one[2], int other[2], int out[1]) begin one[0] := 8; out[0] := other[0]; end",
    ),
    "shorter_list_for_a_formal": case(
        "a[0], a[1], after",
        [0, 1, 5],
        "var int a[2], int after := 5 do count(a, x - 1);",
        "procedure count(int list[64], int n) begin foreach int i in 0 .. n - 1 do list[i] := i; end end",
    ),
    "other_container_for_a_formal": case("*a", [3, 44], "var uint(size=8) a[2] := [x, 200] do bump(a);"),
    "rows_pass_by_reference": case(
        "m[0][1], m[1][1]", [2, 104], "var int m[2][2] := [[1, 2], [3, 4]] do bump(m[x - 2]);"
    ),
    "constant_for_a_formal": case(
        "last(GRID[1]), last([x, x, 9]), PAIR[1]",
        [6, 9, 2],
        "do bump(PAIR);",
        "int PAIR[2] = [1, 2]; function last(int list[3]) --> int: list[#list - 1] end",
    ),
    "functions_give_lists": case(
        "*a",
        [5, 4, 3],
        "var int a[3] := from(x) do a := reversed(a);",
        """function from(int n) --> List(type: int, size=3): [n + i: for int i in 0 .. 2] end
        function reversed(int list[3]) --> List(type: int, size=3): [list[2], list[1], list[0]] end""",
    ),
    "annotations_are_hints": case(
        "@inline f(x)", [4], 'var @a int n do @b(c = "d", e) n := 1;', "@inline function f(int n) --> int: n + 1 end"
    ),
    "floats": case(
        truths(
            "f / 2 = 1.5", "x / 2 = 1", "big + one = big", "wide + 1 > wide", "h * .5 = 15e-1", "-f < 0.", "tenth = 0.1"
        ),
        [1] * 7,
        "var float f := x, float one := 1, float big := 1 << 24, double wide := big, half h := f, double tenth := 0.1",
    ),
}

# The members of an actor with the ports In and Out, the tokens for In, and those of Out.
FIRING = {
    "outputs_follow_the_body": (
        "int n; action In:[x] ==> Out:[n, k] var int k do n := n + x; k := -n; end",
        [1, 2],
        [1, -1, 3, -3],
    ),
    "state_starts_as_zero": (
        """int n; bool b; int t[2][2]; action In:[x] ==> Out:[n, t[1][1]] guard not b do b := true; n := n + x;
        t[0][0] := x; end""",
        [5, 6],
        [5, 0],
    ),
    "state_is_initialised": (
        """int t[3] := [i * LATER: for int i in 1 .. 3]; int LATER = 5;
        action In:[i] ==> Out:[t[i]] do t[i] := t[i] + 1; end""",
        [2, 2, 0],
        [16, 17, 6],
    ),
    "state_is_initialised_before_what_reads_it": (
        """int a := twice() + 1; function twice() --> int: 2 * b end int b := sqrt(16);
        @native function sqrt(int n) --> int end action In:[x] ==> Out:[a, b] end""",
        [0],
        [9, 4],
    ),
    "routines_see_state": (
        """int n; function next() --> int: n + 1 end procedure step() begin n := next(); end
        action In:[x] ==> Out:[next()] do step(); end""",
        [0, 0],
        [2, 3],
    ),
    "large_local_list_starts_as_zero": (
        "action In:[i] ==> Out:[t[0] + t[99999]] var int t[100000] do t[i] := 1; end",
        [0, 99999, 5],
        [1, 1, 0],
    ),
    "recursion": (
        """function fib(int n) --> int: if n < 2 then n else fib(n - 1) + fib(n - 2) end end
        function even(int n) --> bool: n = 0 or odd(n - 1) end function odd(int n) --> bool: n != 0 and even(n - 1) end
        procedure hanoi(int n, int moves[1]) begin
          if n > 0 then hanoi(n - 1, moves); moves[0] := moves[0] + 1; hanoi(n - 1, moves); end end
        action In:[x] ==> Out:[fib(x), if even(x) then 1 else 0 end, moves[0]] var int moves[1] do hanoi(x, moves);
        end""",
        [10, 7],
        [55, 1, 1023, 13, 0, 127],
    ),
    "each_recursive_call_has_its_own_lists": (
        """function sum(int n) --> int var int t[2] = [n, n]: if n = 0 then 0 else sum(n - 1) + t[1] end end
        action In:[x] ==> Out:[sum(x)] end""",
        [4],
        [10],
    ),
    "several_tokens": ("action In:[a, b] ==> Out:[b, a, a + b] end", [1, 2, 3, 4, 5], [2, 1, 3, 4, 3, 7]),
    "repeat_deals_tokens_out": (
        "action In:[a, b] repeat 2 ==> Out:[a[0], a[1], b[0], b[1]] end",
        [1, 2, 3, 4],
        [1, 3, 2, 4],
    ),
    "repeat_interleaves": ("action In:[a] repeat 3 ==> Out:[a, [7, 8, 9, 10]] repeat 2 end", [1, 2, 3], [1, 7, 2, 8]),
    "repeat_sends_the_first": (
        "action In:[x] ==> Out:[[x + i: for int i in 0 .. 9]] repeat 2 end",
        [1, 5],
        [1, 2, 5, 6],
    ),
    "repeat_1_is_a_list": ("action In:[a] repeat 1 ==> Out:[[a[0] + #a]] repeat 1 end", [4, 6], [5, 7]),
    "guards_peek_and_short_circuit": (
        "action In:[a, b] ==> Out:[a / b] guard b != 0, a / b > 1 end action In:[a] ==> Out:[-a] end",
        [6, 2, 5, 0, 1],
        [3, -5, 0, -1],
    ),
    "text_order": ("b: action In:[x] ==> Out:[1] guard x > 0 end a: action In:[x] ==> Out:[2] end", [1, 0], [1, 2]),
    "untagged_actions_come_first": (
        "a: action In:[x] ==> Out:[1] end action In:[x] ==> Out:[2] guard x > 0 end",
        [1, 0],
        [2, 1],
    ),
    "kahn_order": (
        """a: action In:[x] ==> Out:[1] guard x = 1 end b: action In:[x] ==> Out:[2] end
        c: action In:[x] ==> Out:[3] guard x > 0 end priority a > b; end""",
        [1, 2, 0],
        [1, 3, 2],
    ),
    "tags_cover_whole_components": (
        """low: action In:[x] ==> Out:[0] guard x != 4 end rdx: action In:[x] ==> Out:[9] end
        rd: action In:[x] ==> Out:[1] guard x = 1 end rd.a.b: action In:[x] ==> Out:[2] guard x = 2 end
        rd: action In:[x] ==> Out:[3] guard x = 3 end priority rd > low; end priority low > rdx; end""",
        [1, 2, 3, 4, 5],
        [1, 2, 3, 9, 0],
    ),
    "priority_passes_through_an_action_not_offered": (
        """c: action In:[x] ==> Out:[3] end b: action In:[x] ==> Out:[2] end
        a: action In:[x] ==> Out:[1] guard x > 0 end
        schedule fsm s: s (c) --> s; s (a) --> s; end priority a > b > c; end""",
        [1, 0],
        [1, 3],
    ),
    "order_of_transitions_plays_no_part": (
        """a: action In:[x] ==> Out:[1] end b: action In:[x] ==> Out:[2] end schedule fsm s: s (b) --> s;
        s (a) --> s; end""",
        [0],
        [1],
    ),
    "untagged_action_leaves_the_state": (
        """a: action In:[x] ==> Out:[1] end b: action In:[x] ==> Out:[2] end action In:[x] ==> Out:[0] guard x = 0 end
        schedule fsm a: b (b) --> a; a (a) --> b; end""",
        [0, 1, 0, 0, 1, 1],
        [0, 1, 0, 0, 2, 1],
    ),
    "final_state": (
        "a: action In:[x] ==> Out:[x] end schedule fsm s: s (a) --> t; t (a) --> done; end",
        [1, 2, 3],
        [1, 2],
    ),
    "regexp_schedule": (
        """a: action In:[x] ==> Out:[1] guard x = 1 end b: action In:[x] ==> Out:[2] guard x = 2 end
        c: action In:[x] ==> Out:[3] guard x = 3 end d: action In:[x] ==> Out:[-x] end
        schedule regexp (a b? (c | a c)* d)* end""",
        [1, 2, 3, 1, 3, 2, 1, 4, 1, 2, 2, 2],
        [1, 2, 3, 1, 3, -2, 1, -4, 1, 2, -2],
    ),
    "regexp_with_a_shared_start": (
        """a: action In:[x] ==> Out:[x] end b: action In:[x] ==> Out:[-1] guard x = 0 end
        c: action In:[x] ==> Out:[-2] guard x = 1 end
        schedule regexp (a b | a c)* end""",
        [5, 1, 6, 0],
        [5, -2, 6, -1],
    ),
    "initialize_actions": (
        """int n := 5; action In:[x] ==> Out:[x + n] end initialize ==> Out:[n] do n := n + 1; end
        initialize ==> Out:[0] guard n = 5 end second: initialize ==> Out:[[n, -n]] repeat 2 guard n = 6 end""",
        [10],
        [6, 6, -6, 16],
    ),
    "initialize_sends_more_than_a_buffer": (
        "initialize ==> Out:[[i: for int i in 1 .. 2000]] repeat 2000 end",
        [0],
        [*range(1, 2001)],
    ),
}


@pytest.fixture(scope="module")
def harness_of_module(build, tmp_path_factory):
    return lambda: Harness(Program(build, tmp_path_factory.mktemp("network")))


def compute(harness, device, alone):
    """The cases meet in joining actors, so that they fuse into few kernels. An actor that prints runs `alone`."""
    names, times = list(COMPUTING), 3 if alone else 40
    harness.files |= UNITS
    for name, (text, _) in COMPUTING.items():
        harness.add(name, "() int In ==> int Out:" + text + ' initialize ==> do print(""); end' * alone, IMPORTS)
    harness.feed([3], *(f"{name}.In" for name in names), times=times)
    parts = {f"join{start}": names[start : start + 20] for start in range(0, len(names), 20)}
    for join, part in parts.items():
        tokens = [[f"{name}{n}" for n in range(len(COMPUTING[name][1]))] for name in part]
        patterns = ", ".join(f"{name}:[{', '.join(own)}]" for name, own in zip(part, tokens, strict=True))
        ports, sent = ", ".join(f"int {name}" for name in part), ", ".join(map(", ".join, tokens))
        harness.add(join, f"() {ports} ==> int Out: action {patterns} ==> Out:[{sent}] end")
        harness.more += [wire(f"{name}.Out", f"{join}.{name}") for name in part]
    harness.watch(*(f"{join}.Out" for join in parts))
    streams, found = harness.run(device=device), {}
    for join, part in parts.items():
        rounds = np.reshape(streams[f"{join}.Out"], (times, -1))
        ends = np.cumsum([len(COMPUTING[name][1]) for name in part])[:-1]
        found |= zip(part, (np.unique(own, axis=0).tolist() for own in np.split(rounds, ends, axis=1)), strict=True)
    return found


@pytest.fixture(scope="module")
def computed(harness_of_module):
    return compute(harness_of_module(), "cpu", alone=True)


@pytest.mark.parametrize("name", COMPUTING)
def test_computing(computed, name):
    assert computed[name] == [COMPUTING[name][1]]


def test_offloaded_actors_compute_the_same(levada, device):
    harness = Harness(levada)
    assert compute(harness, device["id"], alone=False) == {name: [sent] for name, (_, sent) in COMPUTING.items()}
    assert {harness.device_of(name) for name in COMPUTING} == {device["id"]}


@pytest.fixture(scope="module")
def fired(harness_of_module):
    harness = harness_of_module()
    for name, (text, tokens, _) in FIRING.items():
        harness.add(name, "() int In ==> int Out:" + text)
        harness.feed(tokens, f"{name}.In")
        harness.watch(f"{name}.Out")
    return harness.run()


@pytest.mark.parametrize("name", FIRING)
def test_firing(fired, name):
    assert fired[f"{name}.Out"] == FIRING[name][2]


def test_an_assigned_token_is_the_actor_s_own(levada):
    harness = Harness(levada)
    harness.files |= UNITS
    spoil = "() int In ==> int Out: int n; action In:[t] repeat 2 ==> Out:[t[1] + n] do {} n := n + t[0]; end"
    harness.add("assigns", spoil.format("t[1] := 0;"))
    harness.add("passes", spoil.format("bump(t);"), IMPORTS)
    # It reads only once both have fired.
    harness.add("late", "() int In, int A, int B ==> int Out: action In:[x, y], A:[a], B:[b] ==> Out:[x, y, a, b] end")
    harness.feed([1, 2], "assigns.In", "passes.In", "late.In")
    harness.more += [wire("assigns.Out", "late.A"), wire("passes.Out", "late.B")]
    harness.watch("late.Out")
    assert harness.run()["late.Out"] == [1, 2, 1, 103]


def test_lack_of_input_passes_the_turn(levada):
    harness = Harness(levada)
    actions = "high: action Never:[x] ==> Out:[0] end low: action In:[x] ==> Out:[x] end priority high > low; end"
    harness.add("a", f"() int In, int Never ==> int Out: {actions}")
    harness.feed([1, 2], "a.In")
    harness.watch("a.Out")
    assert harness.run()["a.Out"] == [1, 2]


@pytest.mark.parametrize(("on_actor", "on_action"), [("", ""), ("@schedule_outputs ", ""), ("", "@schedule_outputs ")])
def test_lack_of_room_passes_the_turn_only_if_asked(levada, on_actor, on_action):
    """Nothing reads Full until `low` has fired, and `high` would send more than any channel holds."""
    harness = Harness(levada)
    actions = f"""bool done; int n;
      {on_action} high: action ==> Full:[0] guard not done and n < 1 << 28 do n := n + 1; end
      low: action ==> Go:[1] guard not done do done := true; end priority high > low; end"""
    harness.add("writer", f"() ==> int Full, int Go: {actions}", on_actor)
    actions = """go: action Go:[x] ==> do println("went " + x); end drain: action Full:[x] ==> end
      schedule fsm s: s (go) --> t; t (drain) --> t; end"""
    harness.add("reader", f"() int Full, int Go ==>: {actions}")
    harness.more += [wire("writer.Full", "reader.Full"), wire("writer.Go", "reader.Go")]
    if on_actor or on_action:
        assert harness.run()["went"] == [1]
    else:
        harness.write()
        assert "'writer' is blocked" in levada.run("run", "Top.xdf", status=1).stderr


def test_tokens_are_converted_between_ports(levada):
    harness = Harness(levada)
    kinds = {"narrow": "int(size=8)", "wide": "int(size=BITS)", "real": "float"}
    for name, kind in kinds.items():
        harness.add(name, f'() {kind} In ==>: action In:[x] ==> do println("{name} " + x); end int BITS = 9;')
    harness.feed([200], *(f"{name}.In" for name in kinds), kind="uint(size=8)")
    harness.feed(["true", "false"], "flags.In", kind="bool")
    harness.add("flags", "() bool In ==> bool Out: action In:[b] ==> Out:[not b] end")
    harness.watch("flags.Out", kind="bool")
    assert harness.run(parse=str) == {
        "narrow": ["-56"],
        "wide": ["200"],
        "real": ["200.000000"],
        "flags.Out": ["0", "1"],
    }


PRINTED = {
    '"n" + one + 2': "n12",
    '"n" + 1 + 2': "n12",
    '"n" + (one + 2)': "n3",
    'one + 2 + "n"': "3n",
    "one + 2": "3",
    "": "",
    '(one = 1) + " " + false': "1 0",
    '-one + " " + most + " " + least + " " + full': f"-1 {2**64 - 1} {-(2**63)} {2**32 - 1}",
    '1. + " " + .5 + " " + 1.5e2 + " " + 1e-3 * one': "1.000000 0.500000 150.000000 0.001000",
    "16777217.0 * one": "16777216.000000",  # A literal is rounded to a float,
    "f + 1.0": "16777217.000000",  # but then counts as a double.
    "f + one": "16777216.000000",
    'one / zero + " " + -one / zero': "inf -inf",
    r""""\t\\\"\'" + 'single "'  """: '\t\\"\'single "',
    "WORDS[one] + NAME": "onedefault",
    'if word = "zero" then word else "other" end': "other",
    'if word != WORDS[1] then "other" else word end': "one",
}


def test_printing(levada):
    harness = Harness(levada)
    lines = "".join(f"println({value});\n" for value in PRINTED)
    variables = """int one := 1, uint(size=64) most := -1, int(size=64) least := 1 << 63, uint full := -1,
      float f := 1 << 24, float zero, String word := WORDS[one]"""
    actions = f'initialize ==> var {variables} do {lines} print("a"); print(one); print("\\n"); print("end"); end'
    harness.add("say", f'(String NAME = "default") ==>: String WORDS[2] = ["zero", "one"]; {actions}')
    harness.write()
    assert levada.run("run", "Top.xdf").stdout.split("\n") == [*PRINTED.values(), "a1", "end"]


def in_action(statements, variables="int n"):
    return f"action In:[x] ==> var {variables} do {statements} end"


REFUSED = {
    "no '=='": (in_action("if x == 1 then end"), ""),
    "no '%'": (in_action("n := x % 2;"), ""),
    "unary operators do not stack": (in_action("n := - -x;"), ""),
    "comments do not nest": ("/* /* */ */", ""),
    "an octal digit": ("int n = 08;", ""),
    "a reserved word": ("int size;", ""),
    "a comparison binds tighter than '&'": (in_action("if x & 1 = 0 then end"), "add brackets"),
    "'not' binds tightest": (in_action("if not x = 1 then end"), "'not' does not apply to an integer"),
    "no float to integer": (in_action("n := 1.5;"), "expected an integer, not a float"),
    "no bool to integer": (in_action("n := true;"), "expected an integer, not a bool"),
    "no integer to bool": (in_action("while x do end"), "expected a bool, not an integer"),
    "no remainder of floats": (in_action("f := f mod 2;", "float f"), "'mod' does not apply to a float"),
    "no operator on lists": (in_action("t := t + t;", "int t[2]"), "'+' does not apply to a list"),
    "no longer list": (in_action("t := [1, 2, 3];", "int t[2]"), "a list of 3 does not fit a list of 2"),
    "too short a list to send": ("action ==> Out:[[1, 2]] repeat 3 end", "the pattern sends 3"),
    "no repeat 0": ("action In:[x] repeat 0 ==> end", "at least 1"),
    "no size 0": ("int(size=0) n;", "at least 1"),
    "no size from a token": (in_action("", "int t[x]"), "not known while compiling"),
    "no empty generator": ("int t[1] := [i: for int i in 1 .. 0];", "is empty"),
    "no assigned constant": (in_action("n := 2;", "int n = 1"), "cannot be assigned"),
    "no assigned parameter": (in_action("P := 2;"), "cannot be assigned"),
    "no later local": (in_action("", "int a := b, int b := 1"), "unknown variable 'b'"),
    "imports are not passed on": ("int n := COUNT;", "unknown variable 'COUNT'"),
    "no value from a procedure": ("procedure p() begin end " + in_action("n := p();"), "gives no value"),
    "one argument to print": (in_action("println(1, 2);"), "takes one argument"),
    "a port once an action": ("action In:[a], In:[b] ==> end", "'In'"),
    "a tag that matches nothing": (
        "rdx: action ==> end b: action ==> end priority rd > b; end",
        "no action has the tag 'rd'",
    ),
    "no cycle of priorities": ("a: action ==> end b: action ==> end priority a > b; b > a; end", "cycle"),
    "one transition an action": ("a: action ==> end schedule fsm s: s (a) --> s; s (a) --> t; end", "already leads"),
}


@pytest.fixture(scope="module")
def refusals(harness_of_module):
    harness = harness_of_module()
    for n, (text, _) in enumerate(REFUSED.values()):
        harness.add(f"A{n}", f"(int P = 1) int In ==> int Out:\n{text}", "import lib.Tables.*; ")
    paths = list(harness.files)
    harness.files |= UNITS
    harness.write()
    return dict(zip(REFUSED, harness.levada.json("check", *paths, status=1)["files"], strict=True))


@pytest.mark.parametrize("rule", REFUSED)
def test_refusal(refusals, rule):
    assert not refusals[rule]["ok"]
    assert ".cal:2:" in refusals[rule]["error"]
    assert REFUSED[rule][1] in refusals[rule]["error"]

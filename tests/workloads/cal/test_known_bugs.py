"""Faults that another CAL compiler has had, and that a new one could repeat."""

import pytest
from harnesses import Harness
from xdf_files import faults, instance, wire, write

TIMES = 50  # A device takes some firings one by one, and the rest in a batch.


@pytest.fixture
def check(levada, device):
    """Runs an actor with the ports In and Out on the device."""

    def check(members, tokens, expected, kind="int"):
        harness = Harness(levada)
        harness.add("a", f"() int In ==> {kind} Out: {members}")
        harness.feed(tokens, "a.In", times=TIMES)
        harness.watch("a.Out", kind=kind)
        assert harness.run(device=device["id"])["a.Out"] == expected * TIMES
        assert harness.device_of("a") == device["id"]

    return check


def test_a_product_does_not_overflow_on_its_way_to_64_bits(check):
    action = "action In:[a] ==> Out:[wide, a * 8, a + a, a << 4] var int(size=64) wide do wide := a * 8 / 8; end"
    check(action, [2**30], [2**30, 2**33, 2**31, 2**34], "int(size=64)")


def test_an_unsigned_loop_up_to_minus_one_is_not_entered(check):
    loops = (
        "foreach uint(size=8) i in 0 .. -1 do a := a + 1; end foreach uint(size=8) i in 0 .. n - 1 do b := b + 1; end"
    )
    check(f"action In:[x] ==> Out:[a, b] var int a, int b, uint(size=8) n := x do {loops} end", [0, 2], [0, 0, 0, 2])


def test_branches_of_a_broadcast_with_different_buffer_sizes_get_the_same_tokens(levada, device):
    harness, count = Harness(levada), 30_000
    harness.add("source", f"() ==> int Out: int n; action ==> Out:[n] guard n < {count} do n := n + 1; end")
    harness.add("small", "() int In ==> int Out: action In:[x] ==> Out:[x] end")
    sizes = {"small": 1, "odd": 7, "large": 10_000}
    harness.more += [instance("odd", "small"), instance("large", "small")]
    harness.more += [wire("source.Out", f"{name}.In", size) for name, size in sizes.items()]
    harness.watch(*(f"{name}.Out" for name in sizes))
    assert harness.run(device=device["id"]) == {f"{name}.Out": [*range(1, count + 1)] for name in sizes}
    assert {harness.device_of(name) for name in sizes} == {device["id"]}


def test_an_unconnected_output_does_not_stall_its_actor(levada, device):
    harness = Harness(levada)
    action = "action In:[x] ==> Out:[x], Spare:[[x: for int i in 1 .. 100]] repeat 100 end"
    harness.add("plain", f"() int In ==> int Out, int Spare: {action}")
    harness.add("alone", f'() int In ==> int Out, int Spare: {action} initialize ==> do print(""); end')
    harness.feed([1, 2], "plain.In", "alone.In", times=10_000)
    harness.watch("plain.Out", "alone.Out")
    assert harness.run(device=device["id"]) == {"plain.Out": [1, 2] * 10_000, "alone.Out": [1, 2] * 10_000}
    assert harness.device_of("plain") == device["id"]


def test_a_list_may_be_both_an_output_and_an_argument(check):
    members = """procedure mirror(int from[3], int to[3]) begin foreach int i in 0 .. 2 do to[i] := from[2 - i]; end end
      action In:[t] repeat 3 ==> Out:[out, t] repeat 3 var int out[3] do mirror(t, out); mirror(t, t); end"""
    check(members, [1, 2, 3], [3, 3, 2, 2, 1, 3])


def test_a_row_of_a_matrix_may_be_an_argument(check):
    members = """int K[2][2] = [[10, 20], [30, 40]];
      procedure add(int row[2], int more[2]) begin row[0] := row[0] + more[0]; row[1] := row[1] + more[1]; end
      action In:[i] ==> Out:[m[0][0], m[0][1], m[1][0], m[1][1]] var int m[2][2] := [[1, 2], [3, 4]]
      do add(m[i], K[1 - i]); end"""
    check(members, [0, 1], [31, 42, 3, 4, 1, 2, 13, 24])


def test_a_guard_that_names_a_local_of_its_action_is_refused(levada):
    write(
        levada.folder,
        {"A.cal": "actor A() int In ==>:\n action In:[x] ==> guard twice > 0 var int twice = 2 * x end end"},
    )
    [(_, line, words, quoted)] = faults(levada.run("check", "A.cal", status=1).stderr)
    assert (line, "'twice'" in words, quoted[:9]) == (2, True, "twice > 0")


def test_loop_variables_of_one_name_keep_their_own_widths(check):
    action = """action In:[x] ==> Out:[a, b] var int a, int b do
      foreach uint(size=8) i in 1 .. x do a := a + i; end
      foreach int(size=16) i in 1000 .. 1000 + x do foreach int(size=8) i in -1 .. -1 do b := b + i; end b := b + i; end
    end"""
    check(action, [2], [3, 3000])


def test_a_name_hides_no_type_or_keyword_of_the_generated_code(check):
    names = ["i16", "cal_i32", "global", "kernel", "constant", "private", "half4", "s", "cx", "p0", "v1", "threadIdx"]
    loops = "foreach int i in 1 .. 1 do sum := sum + i; end " * 20
    variables = ", ".join(f"int(size=16) {name} := x" for name in names)
    action = f"action In:[x] ==> Out:[sum + {' + '.join(names)}] var int sum, {variables} do {loops} end"
    check(action, [1000], [20 + 1000 * len(names)])


def test_each_instance_is_classified_with_its_own_parameters(levada, device):
    harness = Harness(levada)
    actions = """pair: action In:[a, b] ==> Out:[a + b] guard PAIRS, a > 0 end one: action In:[a] ==> Out:[a] end
      priority pair > one; end"""
    harness.add("fixed", f"(bool PAIRS) int In ==> int Out: {actions}", PAIRS=False)
    harness.more.append(instance("moody", "fixed", PAIRS=True))
    harness.feed([1, 2, -3], "fixed.In", "moody.In", times=TIMES)
    harness.watch("fixed.Out", "moody.Out")
    assert harness.run(device=device["id"]) == {"fixed.Out": [1, 2, -3] * TIMES, "moody.Out": [3, -3] * TIMES}
    assert (harness.device_of("fixed"), harness.about("moody")["offloadable"]) == (device["id"], False)


def test_parameters_set_sizes_and_repeat_counts(levada, device):
    harness = Harness(levada)
    action = """action In:[t] repeat N ==> Out:[back] repeat N
      var int(size=4 * N) back[N] := [t[N - i]: for int i in 1 .. N] end"""
    harness.add("two", f"(int N) int In ==> int Out: {action}", N=2)
    harness.more.append(instance("three", "two", N=3))
    harness.feed([1, 2, 3, 4, 5, 200], "two.In", "three.In", times=TIMES)
    harness.watch("two.Out", "three.Out")
    expected = {"two.Out": [2, 1, 4, 3, -56, 5] * TIMES, "three.Out": [3, 2, 1, 200, 5, 4] * TIMES}
    assert harness.run(device=device["id"]) == expected
    assert {harness.device_of("two"), harness.device_of("three")} == {device["id"]}


def test_unsigned_64_bit_literals_are_taken(check):
    action = "action In:[x] ==> Out:[0xFFFFFFFFFFFFFFFF - x, 9223372036854775808 + x, 0x8000000000000000 >> x] end"
    check(action, [1], [2**64 - 2, 2**63 + 1, 2**62], "uint(size=64)")

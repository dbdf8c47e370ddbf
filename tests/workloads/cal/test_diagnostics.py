"""What `levada check` says about bad CAL and XDF files, and that no file can crash it."""

import os
import random
import re

import pytest
from xdf_files import chain, expression, faults, instance, library, network, parameter, port, variable, wire, write


@pytest.fixture(autouse=True)
def actors(tmp_path):
    write(tmp_path, library())


def refusal(levada, files):
    """The messages about the first file."""
    write(levada.folder, files)
    return levada.run("check", next(iter(files)), status=1).stderr


def test_an_error_has_its_file_line_column_and_caret(levada):
    actor = "actor A() int In ==> int Out:\n\taction In:[token] ==> /* é */ Out:[tokem] end\nend\n"
    assert refusal(levada, {"A.cal": actor}) == (
        "A.cal:2:37: error: unknown variable 'tokem'; did you mean 'token'?\n"
        "  action In:[token] ==> /* ? */ Out:[tokem] end\n"
        "                                     ^\n"
    )


def test_several_errors_come_at_a_time(levada):
    syntax = "actor A() ==>:\n int a := ;\n int b := 1;\n action ==> do b := (1; end\nend"
    assert [fault[1] for fault in faults(refusal(levada, {"A.cal": syntax}))] == [2, 4]
    meaning = "actor A() ==>:\n int a := b;\n action ==> guard 1 end\n action ==> Out:[1] end\nend"
    assert sorted(fault[1] for fault in faults(refusal(levada, {"A.cal": meaning}))) == [2, 3, 4]
    top = chain(instance("x", "Absent"), wire("nobody.Out", "show.In"), wire("x.Any", "show.Im"), by=(1, "/", 0))
    assert sorted(fault[1] for fault in faults(refusal(levada, {"Top.xdf": top}))) == [4, 8, 9, 10]


def test_errors_stop_at_twenty(levada):
    messages = refusal(levada, {"U.cal": "unit U:\n" + "".join(f"int a{n} = b{n};\n" for n in range(99)) + "end"})
    assert len(faults(messages)) == 20
    assert messages.endswith("more errors are not shown\n")


def test_an_error_in_an_actor_names_the_instance(levada):
    messages = refusal(levada, {"Top.xdf": chain(instance("bare", "Scale"))})
    assert faults(messages)[0][:3] == ("Scale.cal", 2, "parameter 'BY' has no default, and was given no value")
    assert faults(messages, "note")[0][:3] == ("Top.xdf", 8, "in the instance 'bare'")


FLAG = "actor Flag() ==> bool Out, float F, double D: end"
LITERAL = '<Decl kind="Variable" name="V"><Expr kind="Literal" literal-kind="{}" value="{}"/></Decl>'


@pytest.mark.parametrize(
    ("elements", "words", "caret"),
    [
        ([instance("show", "Show")], "there is already an instance 'show', on line 5", "show"),
        ([instance("", "Show")], "an id that is not empty", '"'),
        ([instance("x", "../Show")], "there is no actor or network '../Show'", "../Show"),
        ([instance("x", "Top")], "the network 'Top' holds an instance of itself", "Top"),
        (['<Instance id="x"/>'], "<Instance> needs an element <Class>", "<Instance"),
        (['<Connection src="count" dst="show" dst-port="In"/>'], "needs the attribute 'src-port'", "<Connection"),
        ([wire("counts.Out", "show.In")], "no instance 'counts'; did you mean 'count'?", "counts"),
        ([wire("count.Outs", "show.In")], "'count' has no output 'Outs'; did you mean 'Out'?", "Outs"),
        ([wire("show.In", "scale.In")], "'In' is an input of 'show', so a connection cannot start there", "In"),
        ([port("Input", "X"), wire("count.Out", ".X")], "'X' is an input of the network", "X"),
        ([wire("count.Out", "show.In")], "'In' already has a source, on line 7", "In"),
        ([instance("f", "Flag"), instance("s", "Show"), wire("f.Out", "s.In")], "'f.Out' gives bools, but", "<Conn"),
        ([instance("f", "Flag"), instance("s", "Show"), wire("f.F", "s.In")], "'s.In' takes integers", "<Conn"),
        ([port("Inout", "X")], "the kind of <Port> is 'Inout': expected Output or Input", "Inout"),
        ([port("Input", "X", "long")], "expected int, uint, bool,", "long"),
        ([parameter("GAIN"), variable("V", "$GAINS")], "did you mean 'GAIN'?", "GAINS"),
        ([variable("V", ("$V", "+", 1))], "the value of 'V' depends on itself", "V"),
        ([variable("V", (1, "?", 1))], "there is no binary operator '?'", "?"),
        ([variable("V", (1, "+", True))], "'+' does not apply to an integer and a bool", "+"),
        ([variable("V", (1, "+", 1, "+"))], "a BinOpSeq needs an <Op> between each two <Expr>", "<Expr"),
        ([LITERAL.format("Integer", "1.5")], "expected an integer of up to 64 bits, not '1.5'", "1.5"),
        ([LITERAL.format("Integer", 2**64)], "expected an integer of up to 64 bits", "1844"),
        ([LITERAL.format("Real", "1e99")], "expected a number that fits a float", "1e99"),
        ([instance("x", "Scale", BY="two")], "takes an integer, not a String", "BY"),
        (["<Port></Instance>"], "expected </Port>, to close the element of line 8", "Instance"),
        (["<Port a=b/>"], "this is not valid XML", "b/>"),
    ],
)
def test_a_fault_of_a_network_is_placed(levada, elements, words, caret):
    [(_, line, said, quoted)] = faults(refusal(levada, {"Top.xdf": chain(*elements), "Flag.cal": FLAG}))
    assert (line, words in said, quoted.startswith(caret)) == (7 + len(elements), True, True), (said, quoted)


@pytest.mark.parametrize("size", [0, ("-", 1), 2**40, "large"])
def test_an_absurd_buffer_is_refused(levada, size):
    assert re.search("bufferSize is .*: expected an integer from 1", refusal(levada, {"T.xdf": chain(buffer=size)}))


def doubling(levels, leaf):
    files = {f"N{n}.xdf": network(instance("a", f"N{n + 1}"), instance("b", f"N{n + 1}")) for n in range(levels)}
    return files | {f"N{levels}.xdf": leaf}


def with_entities(declarations, use):
    return {"T.xdf": f'<!DOCTYPE XDF [{declarations}]><XDF name="{use}"/>'}


def unit(members):
    return {"U.cal": f"unit U: {members} end"}


def declaring(*elements):
    return {"T.xdf": network(*elements)}


LAUGHS = '<!ENTITY e0 "ha">' + "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12))
DEEP = 100_000
HOSTILE = {
    "brackets": (lambda: unit(f"int a = {'(' * DEEP}1{')' * DEEP};"), "nest"),
    "lists": (lambda: unit(f"int a = {'[' * DEEP}1{']' * DEEP};"), "nest"),
    "sum": (lambda: unit(f"int a = 1{' + 1' * DEEP};"), "nest|deep|long"),
    "types": (lambda: unit(f"{'List(type:' * DEEP}int{', size=1)' * DEEP} a = 1;"), "nest"),
    "statements": (lambda: unit(f"procedure p() begin {'if true then ' * DEEP}{'end ' * DEEP} end"), "nest"),
    "constant cycle": (lambda: unit("int a = b; int b = a;"), "depends on itself"),
    "endless function": (lambda: unit("function f(int n) --> int: f(n + 1) end int a = f(0);"), "endless"),
    "giant constant": (lambda: unit("int a[1 << 29] = [i: for int i in 1 .. 1 << 29];"), "too long"),
    "giant state": (lambda: {"A.cal": "actor A() ==>: int a[1 << 20][1 << 20]; end"}, "too long"),
    "mutual networks": (lambda: {f"{a}.xdf": network(instance("x", b)) for a, b in ("AB", "BA")}, "of itself"),
    "deep networks": (lambda: {f"N{n}.xdf": network(instance("x", f"N{n + 1}")) for n in range(99)}, "over 64 deep"),
    "many actors": (lambda: doubling(60, network(instance("c", "Count"))), "expected at most 4096"),
    "many empty networks": (lambda: doubling(60, network()), "too large to flatten"),
    "deep elements": (lambda: declaring("<a>" * DEEP + "</a>" * DEEP), "nested too deeply"),
    "long sequence": (lambda: declaring(variable("V", (1, *("+", 1) * 999))), "over 200 operands"),
    "chain of names": (lambda: declaring(*(variable(f"V{n}", f"$V{(n + 1) % 9999}") for n in range(9999))), "deeply"),
    "doubling lists": (
        lambda: declaring(variable("V0", 1), *(variable(f"V{n + 1}", [f"$V{n}"] * 2) for n in range(99))),
        "too large",
    ),
    "doubling strings": (
        lambda: declaring(variable("V0", "a"), *(variable(f"V{n + 1}", (f"$V{n}", "+", f"$V{n}")) for n in range(99))),
        "longer than",
    ),
    "entity bomb": (lambda: with_entities(LAUGHS, "&e12;"), "expand to too much"),
    "outer entity": (lambda: with_entities('<!ENTITY e SYSTEM "Count.cal">', ""), "names another file"),
    "empty": (lambda: {"T.xdf": ""}, "not valid XML"),
    "other XML": (lambda: {"T.xdf": "<svg/>"}, "expected a network, <XDF>, not <svg>"),
    "UTF-16 with no mark": (lambda: {"T.xdf": chain().encode("utf-16-le")}, "save it as text in UTF-8"),
    "half a UTF-16 character": (lambda: {"T.xdf": chain().encode("utf-16")[:-1]}, "not valid UTF-16"),
}


@pytest.mark.parametrize("case", HOSTILE)
def test_what_would_never_end_is_refused(levada, case):
    make, words = HOSTILE[case]
    assert re.search(f"error: .*({words})", refusal(levada, make()))


def test_a_small_entity_is_expanded(levada):
    text = chain(package="&none;").replace("&amp;", "&").replace("<XDF", '<!DOCTYPE XDF [<!ENTITY none "">]><XDF')
    write(levada.folder, {"Top.xdf": text})
    levada.run("check", "Top.xdf")


UNIT = """unit K:
  uint(size=8) TABLE[2][3] = [[i * j: for int i in 1 .. 3]: for int j in 0 .. 1];
  String NAME = "k" + 1;
  function bits(int n) --> int var int h = n >> 1: if n <= 1 then 1 elsif n = 2 then 2 else 1 + bits(h) end end
  @native procedure log(int values[4], float x) end
end
"""
ACTOR = """import K.*;
actor Rich(int N = 4, float G = 0.5, int L[2] = [1, 2]) int(size=bits(N) + 8) In, bool Go ==> int Out, float F:
  List(type: int, size=N) held := [0: for int i in 0 .. N - 1];
  procedure clear(int list[N]) begin foreach int i in 0 .. #list - 1 do list[i] := TABLE[1][i mod 3]; end end
  initialize ==> Out:[-1] do println(NAME + N); end
  take.all: action In:[a, b] repeat N, Go:[g] ==> Out:[held] repeat N guard g and not (a[0] = L[1])
  var int k := 0
  do while k < N do held[k] := a[k] ^ ~b[k]; k := k + 1; end log(held, G); end
  take.one: action In:[a] ==> F:[a * G] do if a > 0x10 then clear(held); else held[0] := a div 2; end end
  rest: action ==> end
  schedule fsm s: s (take) --> t; t (rest) --> s; end
  priority take.all > take.one; end
end
"""
INNER = network(port("Input", "X"), port("Output", "Y", "uint", 9), parameter("P"), wire(".X", ".Y"))
TOP = chain(
    parameter("P"),
    variable("V", (("-", 2), "*", 3, "+", 10)),
    instance("rich", "Rich", N="$V", G=1.5, L=[1, "$P"]),
    instance("inner", "Inner", P=("!", True)),
    wire("count.Out", "inner.X", buffer=("$V", "<<", 2)),
    wire("inner.Y", "rich.In"),
)
ODD = ["0", "-1", "1 << 62", "0xffffffffffffffff", "9" * 50, "1e39", '""', "[]", "\0", "é", expression([[1], 2.5])]


def mutate(text, rng):
    """Mostly swaps one word for another of its kind, so that the later stages are reached."""
    words = re.findall(r"<Expr[^>]*/>|\w+|==>|-->|:=|\.\.|\s+|.", text)
    for _ in range(rng.choice([1, 1, 2, 4])):
        at = rng.choice([i for i, word in enumerate(words) if not word.isspace()])
        head, other = words[at][:1], rng.randrange(len(words))
        alike = [w for w in words if (w[:1].isalpha(), w[:1].isdigit()) == (head.isalpha(), head.isdigit())]
        choices = [[rng.choice(alike)]] * 4 + [[], [rng.choice(ODD)], words[other : other + rng.randrange(20)]]
        words[at : at + 1] = rng.choice(choices)
    return "".join(words)


@pytest.mark.parametrize("name", ["K.cal", "Rich.cal", "Top.xdf"])
def test_a_mutated_file_is_taken_or_refused_with_a_place(levada, name):
    files = {"K.cal": UNIT, "Rich.cal": ACTOR, "Inner.xdf": INNER, "Top.xdf": TOP}
    write(levada.folder, files)
    levada.run("check", *files)
    for seed in range(int(os.environ.get("LEVADA_FUZZ_ROUNDS", "2"))):
        rng = random.Random(seed)
        mutants = {f"{n}{name}": mutate(files[name], rng) for n in range(300)}
        write(levada.folder, mutants)
        outcomes = levada.json("check", *mutants, status=1)["files"]
        assert {outcome["ok"] for outcome in outcomes} == {True, False}
        assert [outcome for outcome in outcomes if outcome["ok"] == bool(faults(outcome["messages"]))] == []

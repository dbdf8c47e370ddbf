"""XDF networks, their source roots, and the commands that take them."""

import codecs
import re

import pytest
from xdf_files import chain, faults, instance, library, network, parameter, port, variable, wire, write

CPU = ("--device", "cpu")


@pytest.fixture(autouse=True)
def actors(tmp_path):
    write(tmp_path, library())


def printed(levada, *words):
    return levada.run("run", *words, *CPU).stdout.split()


def through(*middle):
    """A network with the ports X and Y."""
    return network(port("Input", "X"), port("Output", "Y"), *middle)


def between(*middle):
    """Counts into the ports X and Y of the instance `inner`."""
    ends = instance("count", "Count"), instance("show", "Show")
    return network(*ends, *middle, wire("count.Out", "inner.X"), wire("inner.Y", "show.In"))


def test_prints_go_to_standard_output_and_the_summary_to_standard_error(levada, tmp_path):
    write(tmp_path, {"Top.xdf": chain()})
    result = levada.run("run", "Top.xdf", *CPU)
    assert result.stdout == "2\n4\n6\n"
    assert result.stderr.startswith("Done in ")
    assert levada.run("run", "Top.xdf", *CPU, "--quiet").stderr == ""
    assert printed(levada, "Top.xdf", "--set", "prints=none") == []


def test_the_summary_gives_frames_a_second(levada, tmp_path):
    actor = """actor Tick() int In ==>: @native procedure fpsPrintNewPicDecoded() end
        action In:[x] ==> do fpsPrintNewPicDecoded(); end end"""
    write(tmp_path, {"Tick.cal": actor, "Top.xdf": chain(instance("tick", "Tick"), wire("count.Out", "tick.In"))})
    summary = levada.run("run", "Top.xdf", *CPU).stderr
    assert re.fullmatch(r"Done: frames 3 in [\d.]+ s \(start-up [\d.]+ s, then [\d.]+ frames a second\)\n", summary)


def test_json_moves_the_prints_to_standard_error(levada, tmp_path):
    write(tmp_path, {"Top.xdf": chain()})
    result = levada.run("run", "Top.xdf", *CPU, "--json")
    assert result.stdout.startswith("{")
    assert result.stderr == "2\n4\n6\n"
    assert "cannot share" in levada.json("run", "Top.xdf", "--set", "prints=stdout", status=2)["error"]


def test_a_plan_runs_nothing(levada, tmp_path):
    write(tmp_path, {"Top.xdf": chain()})
    result = levada.run("plan", "run", "Top.xdf", "-I", ".", *CPU, "--json")
    assert "placement" in result.stdout
    assert result.stderr == ""


def test_expressions_group_to_the_left_by_precedence(levada, tmp_path):
    values = {
        "left": ((20, "-", 5, "-", 3), 12),
        "quotient": ((100, "/", 10, "/", 5), 2),
        "tight": ((2, "+", 3, "*", 4, "<<", 1, "|", 1), 29),
        "nested": (((2, "+", 3), "*", ("-", 4)), -20),
        "names": (("$LATER", "%", 7), 2),
        "length": (("#", [1, 2, 3]), 3),
        "wide": ((2**63, "/", 2**60), 8),
    }
    actor = "actor Say(String NAME, int N) ==>: initialize ==> do println(NAME + N); end end"
    says = [instance(name, "Say", NAME=name, N=value) for name, (value, _) in values.items()]
    top = network(variable("LATER", ("$EARLIER", "*", 10)), variable("EARLIER", 3), *says)
    write(tmp_path, {"Say.cal": actor, "Top.xdf": top})
    assert sorted(printed(levada, "Top.xdf")) == sorted(f"{name}{value}" for name, (_, value) in values.items())


def test_each_instance_of_a_network_has_its_own_arguments_and_an_output_is_broadcast(levada, tmp_path):
    scale = instance("scale", "Scale", BY=("$N", "+", 1))
    inner = through(parameter("N"), scale, wire(".X", "scale.In"), wire("scale.Out", ".Y"))
    parts = [instance("count", "Count", LAST=2)]
    for name, n in ("a", 1), ("b", 9):
        parts += [instance(name, "Inner", N=n), instance(f"show_{name}", "Show", NAME=name)]
        parts += [wire("count.Out", f"{name}.X", buffer=n), wire(f"{name}.Y", f"show_{name}.In")]
    write(tmp_path, {"Inner.xdf": inner, "Top.xdf": network(*parts)})
    assert sorted(printed(levada, "Top.xdf")) == ["a2", "a4", "b10", "b20"]


def test_a_networks_port_is_a_wire_that_converts_nothing(levada, tmp_path):
    inner = network(port("Input", "X", "bool"), port("Output", "Y", "uint", 1), wire(".X", ".Y"))
    write(tmp_path, {"Inner.xdf": inner, "Top.xdf": between(instance("inner", "Inner"))})
    assert printed(levada, "Top.xdf") == ["1", "2", "3"]


def test_a_loop_of_wires_leaves_its_reader_empty(levada, tmp_path):
    parts = instance("inner", "Inner"), instance("show", "Show"), wire("inner.Y", "inner.X"), wire("inner.Y", "show.In")
    write(tmp_path, {"Inner.xdf": through(wire(".X", ".Y")), "Top.xdf": network(*parts)})
    assert printed(levada, "Top.xdf") == []


def test_any_id_gives_a_name_of_its_own(levada, tmp_path):
    ids = ["a b", "a.b", "a_b", 'é"*/\\', "x" * 300 + "1", "x" * 300 + "2"]
    write(tmp_path, {"Top.xdf": network(*(instance(name, "Count") for name in ids))})
    names = levada.json("run", "Top.xdf", *CPU, "--set", "fuse=off")["plan"]["placement"]
    assert len(names) == len(ids)
    assert {"a_b", "a_b~2", "a_b~3"} < set(names)


def test_set_gives_the_networks_parameters(levada, tmp_path):
    actor = """actor Say(String S, bool B, float F, int L[2][2]) ==>:
        initialize ==> do println(S + " " + B + " " + F + " " + L[1][0]); end end"""
    kinds = {"S": "String", "B": "bool", "F": "float", "L": "List"}
    say = instance("say", "Say", **{name: f"${name}" for name in kinds})
    write(tmp_path, {"Say.cal": actor, "Top.xdf": network(*map(parameter, kinds, kinds.values()), say)})
    values = ["--set=S=007", "--set=B=true", "--set=F=2", "--set=L=[[1, 2], [-3, 0x4]]"]
    assert printed(levada, "Top.xdf", *values) == ["007", "1", "2.000000", "-3"]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ([], "the parameter GAIN needs a value: set it, as in --set GAIN=VALUE"),
        (["--set=GAIN=much"], "GAIN is set to 'much': expected an integer"),
        (["--set=GAIN=1", "--set=GAINS=1"], "no parameter or setting 'GAINS'; did you mean 'GAIN'?"),
        (["--set=GAIN=1", "--set=bound=off"], "did you mean 'bounds'?"),
        (["--set=GAIN=1", "--set=fuse=no"], "fuse is 'no': expected on or off"),
        (["--set=GAIN=1", "-I", "nowhere"], "the root 'nowhere' is not a folder"),
        (["in", "out"], "a network's files follow -i and -w"),
    ],
)
def test_bad_usage_is_explained(levada, tmp_path, flags, words):
    write(tmp_path, {"Top.xdf": chain(parameter("GAIN"), by="$GAIN")})
    assert words in levada.run("run", "Top.xdf", *flags, status=2).stderr


def test_check_needs_no_parameters_and_still_finds_ports(levada, tmp_path):
    write(tmp_path, {"Top.xdf": chain(parameter("GAIN"), by="$GAIN")})
    assert levada.run("check", "Top.xdf").stdout == "Top.xdf: ok\n"
    write(tmp_path, {"Top.xdf": chain(parameter("GAIN"), wire("scale.Up", "show.In"), by="$GAIN")})
    assert "'scale' has no output 'Up'" in levada.run("check", "Top.xdf", status=1).stderr


@pytest.mark.parametrize(
    "words",
    [
        ["run", "g.yaml", "-i", "x"],
        ["run", "--natives", "x.c", "read", "a", "b"],
        ["plan", "convert", "a", "b", "-f", "1"],
        ["plan", "-I", ".", "run", "g.yaml"],
    ],
)
def test_a_networks_flags_are_refused_elsewhere(levada, words):
    assert "is only for a CAL network" in levada.run(*words, status=2).stderr


def test_a_native_actor_is_checked_but_not_run(levada, tmp_path):
    write(tmp_path, {"Chip.cal": "@native actor Chip() ==> int Out: end", "Top.xdf": network(instance("c", "Chip"))})
    levada.run("check", "Top.xdf")
    assert "the actor Chip is @native" in levada.run("run", "Top.xdf", status=2).stderr


def test_a_string_that_is_joined_for_a_native_is_checked_but_not_run(levada, tmp_path):
    actor = """actor Log() int In ==>: @native procedure note(String line) begin println(line); end
        action In:[x] ==> do note("x is " + x); end end"""
    write(tmp_path, {"Log.cal": actor, "Top.xdf": network(instance("log", "Log"))})
    for name in "Log.cal", "Top.xdf":
        warnings = [words for _, _, words, _ in faults(levada.run("check", name).stderr, "warning")]
        assert [words[:15] for words in warnings] == ["the body of 'no", "this cannot run"]
    assert "error: this cannot run" in levada.run("run", "Top.xdf", status=2).stderr


def test_warnings_show_unless_quiet(levada, tmp_path):
    write(tmp_path, {"Top.xdf": chain(instance("idle", "Show", SIZE=1))})
    for command in ["check"], ["run", *CPU]:
        [warning] = faults(levada.run(*command, "Top.xdf").stderr, "warning")
        assert warning[:3] == ("Top.xdf", 8, "actor 'Show' has no parameter 'SIZE'")
        assert levada.run(*command, "Top.xdf", "--quiet").stderr == ""


def test_json_has_every_message(levada, tmp_path):
    write(tmp_path, {"Top.xdf": chain(*(wire(f"count.P{n}", "show.In") for n in range(15)))})
    good, bad = levada.json("check", "Count.cal", "Top.xdf", status=1)["files"]
    assert good == {"path": "Count.cal", "ok": True, "error": None, "messages": ""}
    for report in bad, levada.json("run", "Top.xdf", status=2):
        assert len(faults(report["messages"])) == 15
        assert report["messages"].startswith(report["error"])


def classpath(*paths):
    entries = "".join(f'<classpathentry kind="src" path="{path}"/>' for path in paths)
    return f'<classpath>{entries}<classpathentry kind="output" path="bin"/></classpath>'


def test_the_root_is_found_from_class_and_package_names(levada, tmp_path):
    files = library("src/a/b/", "a.b") | {"src/a/top/Top.xdf": chain(package="a.b.")}
    files["src/a/K.cal"] = "package a; unit K: int N = 1; end"
    files["src/a/b/User.cal"] = "package a.b; import a.K.N; unit User: int M = N; end"
    write(tmp_path, files)
    (tmp_path / "link.xdf").symlink_to("src/a/top/Top.xdf")
    levada.run("check", "src/a/top/Top.xdf", "link.xdf", "src/a/b/User.cal")


def test_a_classpath_adds_other_projects_and_theirs(levada, tmp_path):
    files = library("Base/lib/p/", "p") | {"group/App/src/Top.xdf": chain(package="p.")}
    files |= {
        "group/App/.classpath": classpath("src", "/Middle"),
        "group/Middle/.classpath": classpath("/Base", "/App"),
    }
    write(tmp_path, files | {"Base/.classpath": classpath("lib")})
    assert levada.run("check", "group/App/src/Top.xdf").stderr == ""
    (tmp_path / "Base/.classpath").write_text("<classpath>")
    messages = levada.run("check", "group/App/src/Top.xdf", status=1).stderr
    assert faults(messages, "warning")[0][0] == "Base/.classpath"
    assert "no actor or network 'p.Count' under group/App/src: add its root with -I" in messages
    levada.run("check", "group/App/src/Top.xdf", "-I", "Base/lib")


def test_the_first_root_wins_and_an_actor_comes_before_a_network(levada, tmp_path):
    files = {"Top.xdf": chain(), "one/Scale.xdf": "<wrong", "two/Scale.cal": "wrong", "three/Scale.cal": "wrong"}
    write(tmp_path, files)
    levada.run("check", "Top.xdf", "-I", "one")
    messages = levada.run("check", "Top.xdf", "-I", "two/", "-I", "three", status=1).stderr
    assert {fault[0] for fault in faults(messages)} == {"two/Scale.cal"}


SAVED = {
    "mark": lambda text: codecs.BOM_UTF8 + text.encode(),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "utf-16": lambda text: text.replace("UTF-8", "UTF-16").encode("utf-16"),
    "utf-16-be": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "latin-1": lambda text: text.encode("latin-1"),
}


@pytest.mark.parametrize("form", SAVED)
def test_files_as_editors_save_them(levada, tmp_path, form):
    files = {name.replace(".cal", ".CAL"): "// é\n" + text for name, text in library("P/src/p/", "p").items()}
    files |= {"Q/.classpath": classpath("/P"), "P/.classpath": classpath("src")}
    files["Q/TOP.XDF"] = chain("<!-- é -->", instance("é", "p.Show", SIZE=1), package="p.")
    write(tmp_path, {name: SAVED[form](text) for name, text in files.items()})
    result = levada.run("run", "Q/TOP.XDF", *CPU)
    assert result.stdout == "2\n4\n6\n"
    assert [(line, quoted[:4]) for _, line, _, quoted in faults(result.stderr, "warning")] == [(9, "SIZE")]


def test_without_slack_a_channel_stays_near_its_buffer_size(levada, tmp_path):
    stuck = "actor Stuck() int In ==>: action In:[x] ==> guard x < 0 do println(x); end end"
    top = network(
        instance("count", "Count", LAST=10**8), instance("stuck", "Stuck"), wire("count.Out", "stuck.In", 2000)
    )
    write(tmp_path, {"Stuck.cal": stuck, "Top.xdf": top})

    def held(slack):
        said = levada.run("run", "Top.xdf", *CPU, "--set", f"slack={slack}", status=1).stderr
        return int(re.search(r"is full, with (\d+) tokens", said)[1])

    assert 2000 <= held("off") < 4000 < held("on")


def test_an_arbiter_keeps_the_channels_small_unless_told_otherwise(levada, tmp_path):
    body = "action A:[x] ==> guard shut end\naction B:[x] ==> guard shut end"
    top = network(instance("count", "Count", LAST=10**8), instance("both", "Both"), wire("count.Out", "both.A"))
    write(tmp_path, {"Both.cal": f"actor Both() int A, int B ==>: bool shut;\n{body} end", "Top.xdf": top})
    said = levada.run("run", "Top.xdf", *CPU, status=1).stderr
    assert "is full, with 512 tokens" in said
    assert [(line, "competes" in words) for _, line, words, _ in faults(said, "warning")] == [(3, True)]
    said = levada.run("run", "Top.xdf", *CPU, "--set", "slack=on", status=1).stderr
    assert int(re.search(r"is full, with (\d+) tokens", said)[1]) > 4000
    assert not faults(said, "warning")


def test_an_actor_runs_only_so_far_ahead_of_its_own_results(levada, tmp_path):
    lead = """actor Lead() int In, int Back ==> int Out:
      action Back:[x] ==> end action In:[x] ==> Out:[x] guard x > 0 end end"""
    hold = "actor Hold() int In ==> int Out: action In:[x] ==> Out:[x] guard x < 0 end end"
    actors = instance("count", "Count", LAST=10**8), instance("lead", "Lead"), instance("hold", "Hold")
    wires = wire("count.Out", "lead.In"), wire("lead.Out", "hold.In", 100), wire("hold.Out", "lead.Back")
    write(tmp_path, {"Lead.cal": lead, "Hold.cal": hold, "Top.xdf": network(*actors, *wires)})

    def held(*more):
        said = levada.run("run", "Top.xdf", *CPU, *more, status=1).stderr
        return [int(count) for count in re.findall(r"is full, with (\d+) tokens", said)]

    assert held() == [512, 1600]
    assert min(held("--set", "slack=on")) > 4000

"""A group ends, waits and deadlocks where its members would."""

from itertools import pairwise

import pytest
from xdf_files import instance, network, wire, write

PASS = "int A ==> int Out: action A:[x] ==> Out:[x] end"
LAST = "int A ==>: action A:[x] ==> do if x = 7999 then println(x); end end"


def source(count=2**31 - 1):
    return f"==> int Out: int n; action ==> Out:[n - 1] guard n < {count} do n := n + 1; end"


def run(levada, device, actors, wires, status=0):
    write(levada.folder, {f"{name}.cal": f"actor {name}() {text} end" for name, text in actors.items()})
    parts = [*(instance(name, name) for name in actors), *(wire(*ends) for ends in wires)]
    write(levada.folder, {"N.xdf": network(*parts)})
    return levada.run("run", "N.xdf", "--device", device["id"], "--set", "slack=off", status=status)


def test_a_first_firing_that_waits_for_an_ended_input_is_no_deadlock(levada, device):
    gain = """int A, int B ==> int Out: int by;
        set: action A:[a, b] ==> do by := a * b; end use: action B:[x] ==> Out:[by * x] end
        schedule fsm s: s (set) --> t; t (use) --> t; end"""
    actors = {"Few": source(1), "Many": source(), "Gain": gain, "Last": LAST}
    wires = [("Few.Out", "Gain.A"), ("Many.Out", "Gain.B"), ("Gain.Out", "Last.A")]
    assert "tokens unread: 1 at Gain.A" in run(levada, device, actors, wires).stderr


def test_a_deadlock_names_the_member_whose_guard_refuses(levada, device):
    picky = "int A ==> int Out: action A:[x] ==> Out:[x] guard x < 5 end"
    actors = {"Many": source(), "Before": PASS, "Picky": picky, "After": PASS, "Last": LAST}
    wires = [(f"{one}.Out", f"{other}.A") for one, other in pairwise(actors)]
    assert "'Picky' has no action that takes its next tokens" in run(levada, device, actors, wires, status=1).stderr


@pytest.mark.parametrize(("step", "inner", "lead"), [(1, None, 1400), (4, 1100, 4800)])
def test_a_group_holds_what_its_channels_would(levada, device, step, inner, lead):
    actors = {
        "Some": source(8000 + lead),
        "Down": f"int A ==> int Out: action A:[x] repeat {step} ==> Out:[x[{step - 1}]] end",
        "Up": f"int A ==> int Out: action A:[x] ==> Out:[[x : for int k in 1 .. {step}]] repeat {step} end",
        "Join": f"""int A, int B ==> int Out: int n; initialize ==> do print(""); end
            action B:[b] ==> guard n < {lead} do n := n + 1; end
            action A:[a], B:[b] ==> Out:[b - {lead}] guard n = {lead} end""",
        "Last": LAST,
    }
    wires = [("Some.Out", "Down.A"), ("Down.Out", "Up.A", inner), ("Up.Out", "Join.A"), ("Some.Out", "Join.B")]
    assert run(levada, device, actors, [*wires, ("Join.Out", "Last.A")]).stdout == "7999\n"

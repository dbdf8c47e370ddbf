"""An actor that fires for ever to no effect must not keep its network from ending."""

import pytest
from xdf_files import chain, library, write

SHOW = "action In:[x] ==> do println(x); end"


def printed(levada, tmp_path, body, *words):
    write(tmp_path, library() | {"Show.cal": f"actor Show() int In ==> :\n{body}\nend\n", "net.xdf": chain()})
    return levada.run("run", "net.xdf", *words).stdout.split()


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("period", [1, 1001])
def test_an_actor_that_goes_round_in_circles_still_takes_its_tokens(levada, tmp_path, period, threads):
    body = f"int n := 0; {SHOW} action ==> do n := (n + 1) mod {period}; end"
    assert printed(levada, tmp_path, body, f"--threads={threads}") == ["2", "4", "6"]


def test_a_long_computation_is_not_taken_for_one(levada, tmp_path):
    body = f"int n[2]; action ==> guard n[1] < 3000000 do n[1] := n[1] + 1; end {SHOW}"
    assert printed(levada, tmp_path, body) == ["2", "4", "6"]


def test_nor_is_an_actor_that_waits_for_a_native(levada, tmp_path):
    (tmp_path / "clock.c").write_text("int tick(void) { static int now; return ++now; }")
    body = f"@native function tick() --> int end action ==> guard tick() < 300000 end {SHOW}"
    assert printed(levada, tmp_path, body, "--natives", "clock.c") == ["2", "4", "6"]

"""What goes wrong while a network runs, and text in its source that must not become code."""

import os
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest
from harnesses import Harness
from xdf_files import faults, instance, network, wire, write

WRITER = """() int In ==>: @native procedure Writer_write(uint(size=8) byte) end
  action In:[x] ==> do Writer_write(x); end"""
ALONE = 'initialize ==> do print(""); end'  # An actor that prints is not offloaded.

# Each fault is on a line of its own, which the token chooses. The token 0 is harmless.
FAULTY = """() int In ==> int Out: int TABLE[3] = [1, 2, 3];
  function third(int list[8], int i) --> int: list[i] end
  action In:[x] ==> Out:[r] var int r, int t[4], int m[2][3], int(size=64) wide := x do
    if x = 1 then r := 7 / (x - 1); end
    if x = 2 then r := wide mod (wide - 2); end
    if x = 3 then r := 2 ** -x; end
    if x = 4 then t[x] := 1; end
    if x = 5 then r := TABLE[4 - x]; end
    if x = 6 then r := m[0][x - 3]; end
    if x = 7 then r := t[wide - 7 + 0x100000000]; end
    if x = 8 then r := third(t, x - 4); end
    if x = 9 then r := 1 / 0; end
  end
"""
FAULTS = {
    1: (4, "division by zero"),
    2: (5, "division by zero"),
    3: (6, "an exponent is negative"),
    4: (7, "index 4 is out of range: 't' has 4 elements"),
    5: (8, "index -1 is out of range: 'TABLE' has 3 elements"),
    6: (9, "index 3 is out of range: 'm' has 3 elements"),
    7: (10, "index 4294967296 is out of range: 't' has 4 elements"),
    8: (2, "index 4 is out of range: 'list' has 4 elements"),
    9: (12, "division by zero"),
}
READER = """() ==> int Out: @native function source_readByte() --> uint(size=8) end
  action ==> Out:[source_readByte()] end"""


def between_files(levada, text):
    """The actor `middle` takes the bytes of -i, and its tokens go to -w. One network serves for many inputs."""
    harness = Harness(levada)
    for name, source in {"read": READER, "middle": text, "write": WRITER}.items():
        harness.add(name, source)
    harness.more += [wire("read.Out", "middle.In"), wire("middle.Out", "write.In")]
    harness.write()


def failure(levada, tokens, *flags):
    (levada.folder / "in").write_bytes(bytes(tokens))
    message = levada.run("run", "Top.xdf", "-i", "in", "-w", "out", *flags, status=1).stderr
    assert not list(levada.folder.glob("*out*"))
    return message


def check_faults(levada, device):
    for token, (line, words) in FAULTS.items():
        later = 1 + token % len(FAULTS)  # Only the first fault of a batch is reported.
        message = failure(levada, [0] * 777 + [token, 0, later], "--device", device)
        assert f"middle.cal:{line}: actor 'middle': {words}\n" in message


def test_a_fault_names_its_actor_and_line(levada):
    between_files(levada, FAULTY + ALONE)
    check_faults(levada, "cpu")


def test_a_fault_of_an_offloaded_actor_does_too(levada, device):
    between_files(levada, FAULTY)
    check_faults(levada, device["id"])
    write(levada.folder, {"in": bytes(100)})
    report = levada.json("run", "Top.xdf", "-i", "in", "--device", device["id"])
    assert report["plan"]["placement"]["middle"] == device["id"]


def test_a_fault_of_an_initial_value_or_action_is_reported(levada):
    between_files(levada, "() int In ==> int Out: int n;\n initialize ==> Out:[1 / n] end")
    assert "middle.cal:2: actor 'middle': division by zero" in failure(levada, [0])


def test_bounds_off_drops_the_check_of_indices_only(levada):
    """The rows of a matrix are adjacent, so this index stays within it."""
    action = "action In:[x] ==> Out:[m[0][x] / x] var int m[2][2] := [[1, 2], [30, 40]] end"
    between_files(levada, f"() int In ==> int Out: {action} {ALONE}")
    assert "index 2 is out of range" in failure(levada, [2])
    assert "division by zero" in failure(levada, [0], "--set", "bounds=off")
    write(levada.folder, {"in": bytes([1, 2])})
    levada.run("run", "Top.xdf", "-i", "in", "-w", "out", "--set", "bounds=off")
    assert (levada.folder / "out").read_bytes() == bytes([2, 15])


@pytest.mark.parametrize("threads", ["1", "3"])
def test_endless_recursion_is_a_fault(levada, threads):
    routines = """
      function down(int n) --> int var int t[1000] = [n + i: for int i in 0 .. 999]: t[down(n + 1) & 511] end
      procedure ping(int n[1]) begin pong(n); n[0] := n[0] / 3; end
      procedure pong(int n[1]) begin ping(n); n[0] := 1; end
      function tail(int n) --> int: tail(n + 1) end
      action In:[x] ==> Out:[n[0]] var int n[1] do
        if x = 0 then n[0] := down(x); elsif x = 1 then ping(n); else n[0] := tail(x); end end"""
    between_files(levada, f"() int In ==> int Out: {routines}")
    for token, (name, line) in enumerate({"down": "2", "p[io]ng": "[34]", "tail": "5"}.items()):
        message = failure(levada, [token], "--threads", threads)
        assert re.search(f"middle.cal:{line}: actor 'middle': '{name}' calls itself too deeply", message)


def test_a_list_too_large_for_the_stack_is_refused_anywhere_on_a_cycle_of_calls(levada):
    """It would lie in the actor's state, where all the calls would share it."""
    routines = """
      procedure a(int n) begin if n > 0 then b(n); c(n); leaf(); end end
      procedure b(int n) var int t[20000] begin a(n - 1); end
      procedure c(int n) var int t[20000] begin b(n); end
      procedure leaf() var int t[20000] begin end
      action In:[x] ==> do a(x); end"""
    between_files(levada, f"() int In ==> int Out: {routines}")
    message = levada.run("run", "Top.xdf", status=2).stderr
    assert [line for _, line, words, _ in faults(message) if "too large" in words] == [3, 4]


def deadlock(harness, threads):
    harness.write()
    message = harness.levada.run("run", "Top.xdf", "--threads", threads, status=1).stderr
    assert "the network is deadlocked" in message
    return message


@pytest.mark.parametrize("threads", ["1", "3"])
def test_a_deadlock_names_the_blocked_actor_and_the_full_channel(levada, threads):
    """The reader wants B first, which comes only after more of A than the channel holds."""
    harness = Harness(levada)
    actions = "action ==> A:[n] guard n < 1 << 28 do n := n + 1; end action ==> B:[n] end"
    harness.add("source", f"() ==> int A, int B: int n; {actions}")
    actions = "b: action B:[x] ==> end a: action A:[x] ==> end schedule fsm first: first (b) --> s; s (a) --> s; end"
    harness.add("sink", f"() int A, int B ==>: {actions}")
    harness.more += [wire("source.A", "sink.A"), wire("source.B", "sink.B")]
    message = deadlock(harness, threads)
    assert "'source' is blocked: the channel source.A -> sink.A is full" in message
    assert "'sink', in state 'first', waits for tokens at sink.B" in message


@pytest.mark.parametrize("threads", ["1", "3"])
def test_a_loop_with_no_first_token_is_a_deadlock(levada, threads):
    harness = Harness(levada)
    harness.add("sum", "() int In, int Back ==> int Out: action In:[x], Back:[y] ==> Out:[x + y] end")
    harness.add("relay", "() int In ==> int Out: action In:[x] ==> Out:[x] end")
    harness.feed([1, 2], "sum.In")
    harness.more += [wire("sum.Out", "relay.In"), wire("relay.Out", "sum.Back")]
    message = deadlock(harness, threads)
    assert "'sum' waits for tokens at sum.Back" in message
    assert "'relay' waits for tokens at relay.In" in message


@pytest.mark.parametrize("threads", ["1", "3"])
def test_the_end_of_the_input_is_no_deadlock(levada, threads):
    """It leaves a token in the loop, half a pair, and an endless source blocked."""
    harness = Harness(levada)
    actions = "initialize ==> Out:[0] end action In:[a, b], Back:[y], One:[c] ==> Out:[a + b + c + y] end"
    harness.add("sum", f"() int In, int Back, int One ==> int Out: {actions}")
    harness.add("ones", "() ==> int Out: action ==> Out:[1] end")
    harness.feed([1, 2, 3, 4, 5], "sum.In")
    harness.more += [wire("sum.Out", "sum.Back"), wire("ones.Out", "sum.One")]
    harness.watch("sum.Out")
    assert harness.run("--threads", threads)["sum.Out"] == [0, 4, 12]
    assert "tokens unread: 1 at sum.In" in harness.messages


def busy_seconds(process):
    """Of the process itself, and so without those of the C compiler."""
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return int(fields[11]) / os.sysconf("SC_CLK_TCK")


STEP = "n := n * n + x + i;"
ENDLESS = {
    "while": "while x > 0 do n := n * n + 1; end",
    "nested": f"foreach int j in 0 .. x << 30 do foreach int i in 0 .. 9999 do {STEP} end end",
    "long": f"foreach int i in 0 .. 50000000 do {STEP} end",
}


@pytest.mark.parametrize("alone", ["", ALONE], ids=["offloadable", "alone"])
@pytest.mark.parametrize("loop", ENDLESS)
def test_ctrl_c_ends_an_endless_loop_and_leaves_no_output(levada, loop, alone):
    between_files(levada, f"() int In ==> int Out: action In:[x] ==> Out:[n] var int n do {ENDLESS[loop]} end {alone}")
    write(levada.folder, {"in": bytes([1] * 10_000)})
    before = levada.everything()
    command = [levada.path, "run", "Top.xdf", "-i", "in", "-w", "out", "--device", "cpu"]
    with subprocess.Popen(command, cwd=levada.folder, stderr=subprocess.PIPE, text=True) as process:
        try:
            while process.poll() is None and busy_seconds(process) < 0.15:
                time.sleep(0.01)
            process.send_signal(signal.SIGINT)
            assert "interrupted" in process.communicate(timeout=10)[1]
        finally:
            process.kill()
    assert (process.returncode, levada.everything()) == (130, before)


HOSTILE = [
    '"',
    "\\",
    '\\"); x("',
    "*/ x /*",
    "// x",
    "@entry",
    "%n%s%n",
    "??/",
    "??)",
    "#error x",
    "$(x) `x` ;",
    "'",
    "é",
]


def quoted(text):
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def test_hostile_strings_stay_text(levada):
    harness, everything = Harness(levada), "".join(HOSTILE) + "\n#error x\n\\"
    lines = "".join(f"println({quoted(text)});" for text in HOSTILE)
    table = f"String T[{len(HOSTILE)}] = [{', '.join(map(quoted, HOSTILE))}];"
    loop = "foreach int i in 0 .. #T - 1 do println(T[i]); end"
    action = f"@note(text = {quoted(''.join(HOSTILE))}) initialize ==> do {lines} {loop} println(GIVEN); end"
    harness.add("say", f"(String GIVEN) ==>: {table} {action}", GIVEN=everything)
    harness.write()
    assert levada.run("run", "Top.xdf").stdout == "\n".join([*HOSTILE, *HOSTILE, everything, ""])


KEYWORDS = ["return", "goto", "static", "struct", "kernel", "global", "constant", "__kernel", "__global__", "main"]
KEYWORDS += ["NULL", "__LINE__", "_Pragma", "asm", "cal_at", "get_global_id", "LEVADA_KERNEL", "CAL_TABLE", "linux"]


def test_hostile_names_and_paths_stay_text(levada, device):
    """Keywords name everything in the actor, and its fault must quote the path as it is."""
    folder, name = 'a "b" \\ %n @ ??) *', "x " + " ".join(HOSTILE)
    constants = "".join(f"int {word}[1] = [{n}];" for n, word in enumerate(KEYWORDS))
    actor = f"""actor union(int extern = 1) int signed ==> int unsigned: {constants}
      function sizeof(int char) --> int: {" + ".join(f"{word}[char]" for word in KEYWORDS)} end
      case.default: action signed:[register] ==> unsigned:[sizeof(register) - extern] end
      schedule fsm break: break (case) --> continue; continue (case.default) --> break; end end"""
    ends = instance("read", "read"), instance("write", "write"), instance(name, "union")
    top = network(*ends, wire("read.Out", f"{name}.signed"), wire(f"{name}.unsigned", "write.In"))
    files = {"read.cal": f"actor read{READER} end", "write.cal": f"actor write{WRITER} end", "Top.xdf": top}
    write(levada.folder, files | {f"{folder}/union.cal": actor, "in": bytes(100)})
    flags = "-I", folder, "--device", device["id"]
    report = levada.json("run", "Top.xdf", "-i", "in", "-w", "sums", *flags)
    assert (levada.folder / "sums").read_bytes() == bytes([(sum(range(len(KEYWORDS))) - 1) % 256] * 100)
    [about] = [actor for actor in report["actors"] if actor["offloadable"]]
    assert (about["file"], report["plan"]["placement"][about["group"]]) == (f"{folder}/union.cal", device["id"])
    assert f"{folder}/union.cal:2: actor '{about['name']}': index 1 is out" in failure(levada, [1], *flags)
    assert re.fullmatch(r"x\w+error\w+", about["name"])

"""The natives that a CAL network calls: the built-in ones, a user's C, and how either ends a run."""

import math
import os
import random

import pytest

HOST = """unit Host:
  @native procedure source_init() end
  @native function source_sizeOfFile() --> int end
  @native function source_readByte() --> uint(size=8) end
  @native procedure source_readNBytes(uint(size=8) to[4096], int count) end
  @native procedure source_rewind() end
  @native procedure source_decrementNbLoops() end
  @native function source_isMaxLoopsReached() --> bool end
  @native function source_getNbLoop() --> int end
  @native procedure source_exit(int code) end
  @native function source_open(String name) --> int(size=64) end
  @native function source_sizeOfFileFd(int(size=64) file) --> int end
  @native procedure source_readNBytesFd(int(size=64) file, uint(size=8) to[4096], int count) end
  @native procedure source_rewindFd(int(size=64) file) end
  @native procedure source_closeFd(int(size=64) file) end
  @native procedure Writer_write(uint(size=8) byte) end
  @native procedure Writer_close() end
  @native procedure compare_NBytes(uint(size=8) bytes[4096], int count) end
  @native function displayYUV_getNbFrames() --> int end
  @native procedure displayYUV_displayPicture(uint(size=8) y[99], uint(size=8) u[99], uint(size=8) v[99], int w, int h)
  end
  @native procedure compareYUV_comparePicture(uint(size=8) y[99], uint(size=8) u[99], uint(size=8) v[99], int w, int h)
  end
  @native procedure displayGray(int w, int h, uint(size=8) y[99], int mouse[2]) end
  @native procedure displayRGB(int w, int h, uint(size=8) r[9], uint(size=8) g[9], uint(size=8) b[9], int mouse[2]) end
  @native function next() --> int end
  @native procedure keep(int number) end
end
"""

SOURCES = {
    "counting": """int sent := 0;
        initialize ==> do source_init(); end
        action ==> Out:[source_readByte()] guard not source_isMaxLoopsReached(), sent < source_sizeOfFile()
        do sent := sent + 1; end
        action ==> guard sent = source_sizeOfFile() do sent := 0; source_decrementNbLoops(); source_rewind(); end""",
    "heedless": "action ==> Out:[source_readByte()] end",
    "blocks": "action ==> Out:[block] repeat 12 var uint(size=8) block[12] do source_readNBytes(block, 12); end",
    "exiting": """int sent := 0;
        action ==> Out:[source_readByte()] guard sent < source_sizeOfFile() * source_getNbLoop()
        do sent := sent + 1; end
        action ==> guard sent = source_sizeOfFile() * source_getNbLoop() do source_exit(0); end""",
}

# It exits as soon as it may, and hands each 4x2 frame over twice.
SCREEN = """int shown := 0;
    action ==> guard source_isMaxLoopsReached() or shown = displayYUV_getNbFrames() do source_exit(0); end
    action In:[frame] repeat 12 ==>
    var uint(size=8) u[2] := [frame[8], frame[9]], uint(size=8) v[2] := [frame[10], frame[11]]
    do
      displayYUV_displayPicture(frame, u, v, 4, 2);
      compareYUV_comparePicture(frame, u, v, 4, 2);
      shown := shown + 1;
    end"""
WRITER = "action In:[byte] ==> do Writer_write(byte); end"

FRAMES = 6000  # More than a channel holds, and than one read of the file.
VIDEO = random.Random(1).randbytes(12 * FRAMES)


def as_y4m(video, head=b"YUV4MPEG2 W4 H2 F25:1 Ip C420jpeg\n"):
    return head + b"".join(b"FRAME\n" + video[start : start + 12] for start in range(0, len(video), 12))


@pytest.fixture
def network(tmp_path):
    """Writes net.xdf, in which one actor feeds another, and the input `in`."""

    def write(source, sink=WRITER):
        files = {
            "Host.cal": HOST,
            "Source.cal": f"import Host.*;\nactor Source() ==> uint(size=8) Out:\n{SOURCES.get(source, source)}\nend\n",
            "Sink.cal": f"import Host.*;\nactor Sink() uint(size=8) In ==> :\n{sink}\nend\n",
            "net.xdf": """<XDF name="net">
                <Instance id="source"><Class name="Source"/></Instance>
                <Instance id="sink"><Class name="Sink"/></Instance>
                <Connection src="source" src-port="Out" dst="sink" dst-port="In"/></XDF>""",
        }
        for name, text in files.items():
            (tmp_path / name).write_text(text)
        (tmp_path / "in").write_bytes(VIDEO)

    return write


@pytest.fixture
def once(network):
    """Writes a network that runs some statements once."""
    return lambda statements, members="": network(f"{members}\ninitialize ==> do {statements} end")


def run(levada, words="", **more):
    return levada.run("run", "net.xdf", *words.split(), **more)


def refusal(levada, words="", status=1):
    before = levada.everything()
    said = run(levada, words, status=status).stderr
    assert levada.everything() == before
    return said


@pytest.mark.parametrize("source", SOURCES)
def test_every_frame_is_written_once_for_each_pass(levada, network, tmp_path, source):
    network(source, SCREEN)
    for words, passes in [("--threads 1", 1), ("--threads 2", 1), ("--threads 2 -l 3", 3)]:
        report = levada.json("run", "net.xdf", "-i", "in", "-w", "out", *words.split())
        assert (tmp_path / "out").read_bytes() == VIDEO * passes
        assert (report["counts"]["frames"], report["input_bytes"]) == (FRAMES * passes, len(VIDEO) * passes)


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("count", [1, FRAMES + 7])
def test_a_count_of_frames_is_met_exactly(levada, network, tmp_path, count, threads):
    network("counting", SCREEN)
    run(levada, f"-i in -o in -w out -f {count} --threads {threads}")
    assert (tmp_path / "out").read_bytes() == (2 * VIDEO)[: 12 * count]


def test_too_few_frames_are_a_warning(levada, network):
    network("counting", SCREEN)
    assert f"after {FRAMES} of the 9999 frames" in run(levada, "-i in -f 9999 -l 1").stderr


def test_waiting_for_frames_that_never_come_ends(levada, network, tmp_path):
    source = "uint(size=8) block[4096]; action ==> do source_readNBytes(block, 4096); end"
    network(source)
    (tmp_path / "in").write_bytes(bytes(8192))
    assert "-f waits for frames" in refusal(levada, "-i in -f 1")


def test_y4m_is_written_and_compared(levada, network, tmp_path):
    network("blocks", SCREEN)
    run(levada, "-i in -w out.y4m")
    assert (tmp_path / "out.y4m").read_bytes() == as_y4m(VIDEO)
    assert levada.json("run", "net.xdf", "-i", "in", "-o", "out.y4m", "-l", "2")["counts"] == {
        "frames": 2 * FRAMES,
        "compared_bytes": 2 * len(VIDEO),
    }


SPOILED = VIDEO[:33] + bytes([VIDEO[33] ^ 1]) + VIDEO[34:]
DIFFERS = f"frame 3 differs from reference: U at x=1, y=0 is {VIDEO[33]}, not {SPOILED[33]}"


@pytest.mark.parametrize(
    ("reference", "message"),
    [
        (SPOILED, DIFFERS),
        (as_y4m(SPOILED), DIFFERS),
        (VIDEO[:30], "reference has no whole frame 3"),
        (b"", "reference has no whole frame 1"),
        (as_y4m(VIDEO, b"YUV4MPEG2 W2 H4\n"), "frame 1 is 4x2, but those of reference are 2x4"),
        (as_y4m(VIDEO, b"YUV4MPEG2 W4 H2 C444\n"), "frame 1 has other planes"),
    ],
    ids=["raw", "y4m", "short", "empty", "size", "planes"],
)
def test_a_mismatch_names_the_frame_and_keeps_the_old_output(levada, network, tmp_path, reference, message):
    network("blocks", SCREEN)
    (tmp_path / "reference").write_bytes(reference)
    (tmp_path / "out").write_text("old")
    assert message in refusal(levada, "-i in -o reference -w out")


def test_a_reference_that_is_not_used_up_is_told(levada, network, tmp_path):
    network("blocks", SCREEN)
    (tmp_path / "reference").write_bytes(VIDEO + bytes(12))
    assert "before the last 12 bytes of reference" in run(levada, "-i in -o reference").stderr
    network("blocks")
    assert "nothing to compare with reference" in refusal(levada, "-i in -o reference")


def test_bytes_are_compared(levada, network, tmp_path):
    network("blocks", "action In:[bytes] repeat 4 ==> do compare_NBytes(bytes, 4); end")
    run(levada, "-i in -o in")
    (tmp_path / "reference").write_bytes(SPOILED)
    assert f"offset 33 is {VIDEO[33]}, but reference has {SPOILED[33]}" in refusal(levada, "-i in -o reference")
    (tmp_path / "reference").write_bytes(VIDEO[:6])
    assert "more than the 6 bytes of reference" in refusal(levada, "-i in -o reference")


def test_gray_and_rgb_pictures(levada, once, tmp_path):
    members = "uint(size=8) r[2] := [1, 2]; uint(size=8) g[2] := [3, 4]; uint(size=8) b[2] := [5, 6]; int mouse[2];"
    once("displayGray(2, 1, r, mouse); displayRGB(2, 1, r, g, b, mouse);", members)
    run(levada, "-w out")
    assert list((tmp_path / "out").read_bytes()) == [1, 2, 3, 4, 5, 6, 1, 2]
    assert "Y4M cannot hold GBR frames" in refusal(levada, "-w out.y4m", status=2)


def test_pipes_carry_the_input_and_the_output(levada, network):
    network("counting", "action In:[byte] ==> do Writer_write(byte); print(byte); end")
    result = run(levada, "-i - -w - -l 2 --quiet", input="ab")
    assert (result.stdout, result.stderr) == ("abab", "97989798")


def test_an_empty_input_gives_nothing(levada, network, tmp_path):
    network("heedless")
    (tmp_path / "in").write_bytes(b"")
    assert "nothing to write to out" in run(levada, "-i in -w out -l -1").stderr


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("", 1, "source_readNBytes needs an input: name a file with -i"),
        ("-i absent", 1, "absent: No such file"),
        ("-i Host.cal -w out", 1, "Host.cal ends too soon: source_readNBytes wants 12 bytes"),
        ("-i in -w ./in", 2, "are one file"),
        ("-i in -w absent/out", 1, "cannot write absent/out"),
        ("-i in -f 0", 2, "frames is '0'"),
        ("-i in -l many", 2, "loops is 'many'"),
    ],
)
def test_bad_files_and_counts_are_refused(levada, network, words, status, message):
    assert len(HOST) % 12
    network("blocks")
    assert message in refusal(levada, words, status)


def test_files_are_opened_by_name_in_a_folder(levada, once, tmp_path):
    statements = """file := source_open("two"); source_readNBytesFd(file, bytes, 1); source_rewindFd(file);
        source_readNBytesFd(file, bytes, 2); println("" + source_sizeOfFileFd(file) + " " + bytes[0] + " " + bytes[1]);
        source_closeFd(file); source_rewindFd(file);"""
    once(statements, "int(size=64) file; uint(size=8) bytes[2];")
    (tmp_path / "data").mkdir()
    (tmp_path / "data/two").write_text("AB")
    result = run(levada, "-d data", status=1)
    assert result.stdout == "2 65 66\n"
    assert "source_rewindFd is given 1, which is not the handle of an open file" in result.stderr
    assert "are one file" in refusal(levada, "-d data -w data/two", status=2)


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("source_readNBytes(few, 5);", "is asked for 5 bytes, but its argument 1 is a list of 4"),
        ("compare_NBytes(few, -1);", "is asked for -1 bytes"),
        ("displayYUV_displayPicture(few, few, few, 4, 2);", "is asked for 8 bytes, but its argument 1 is a list of 4"),
        ("compareYUV_comparePicture(few, few, few, -2, -2);", "a frame of -2x-2"),
        ("Writer_write(1); source_exit(7);", "source_exit ended the run with code 7"),
    ],
)
def test_a_failing_native_leaves_no_output(levada, once, statement, message):
    once(statement, "uint(size=8) few[4];")
    assert message in refusal(levada, "-i in -w out")


def test_a_sink_ends_an_endless_network(levada, network, tmp_path):
    sink = "action In:[byte] ==> do Writer_write(byte); if byte = 9 then Writer_close(); Writer_write(0); end end"
    network("int n := 0; action ==> Out:[n] do n := n + 1; end", sink)
    run(levada, "-w out --threads 2")
    assert list((tmp_path / "out").read_bytes()) == list(range(1, 10))


def test_scalars_are_converted_as_declared(levada, once):
    members = """@native function sqrt(int x) --> double end
        @native function floor(float x) --> int(size=8) end
        @native function pow(double x, uint(size=8) y) --> float end
        @native function source_getNbLoop() --> uint(size=8) end"""
    once("println(sqrt(2)); println(floor(-2.5)); println(pow(1.5, 2)); println(source_getNbLoop());", members)
    assert run(levada, "-l -1").stdout.split() == [f"{math.sqrt(2):f}", "-3", "2.250000", "255"]


def test_a_size_that_does_not_fit_is_refused(levada, once):
    once("println(source_sizeOfFile());", "@native function source_sizeOfFile() --> int(size=16) end")
    said = refusal(levada, "-i in", status=2)
    assert said.startswith("levada: actor 'source': in has 72000 bytes, more than the result of source_sizeOfFile")


@pytest.mark.parametrize(
    ("declaration", "statement", "message"),
    [
        ("procedure source_init(int k)", "source_init(1);", "takes 0 arguments, not 1"),
        ("procedure compare_NBytes(int t[2], int n)", "compare_NBytes([1, 2], 2);", "a list of 8-bit integers for 't'"),
        ("procedure source_exit(String why)", 'source_exit("no");', "takes an integer for 'why'"),
        ("function source_rewind() --> int", "println(source_rewind());", "is a procedure"),
        ("procedure launch()", "launch();", "'launch' is not built in"),
        ("procedure source_rewnd()", "source_rewnd();", "did you mean 'source_rewind'?"),
    ],
)
def test_a_declaration_that_nothing_matches_is_located(levada, once, declaration, statement, message):
    once(statement, f"@native {declaration} end")
    said = refusal(levada, status=2)
    assert "Source.cal:3:" in said
    assert message in said
    assert "--natives" in said


COUNTER = """#include "limit.h"
int count; /* Also defined in the other file, as old C allows. */
next() { if (count == LIMIT) { END; } return count++ % 256; }
"""
KEEPER = """#include <stdio.h>
#include "options.h"
int count;
FILE *output;
void keep(int number) {
  if (!output) output = fopen(opt->write_file, "w");
  fputc(number, output);
}
"""


@pytest.fixture
def foreign(network, tmp_path):
    """Writes a network of a user's C, whose source stops after some numbers, and gives the flags that run it."""

    def write(limit, end):
        network("action ==> Out:[next()] end", "action In:[number] ==> do keep(number); end")
        (tmp_path / "counter.c").write_text(COUNTER)
        (tmp_path / "keeper.c").write_text(KEEPER)
        (tmp_path / "limit.h").write_text(f"#include <stdio.h>\n#define LIMIT {limit}\n#define END {end}\n")
        return "--natives counter.c --natives keeper.c -w out"

    return write


def test_a_c_source_that_exits_lets_the_network_drain_and_follows_its_header(levada, foreign, tmp_path):
    for limit, end in [(70000, "exit(0)"), (5, "_exit(0)")]:
        assert "seconds" in levada.json("run", "net.xdf", *foreign(limit, end).split())
        assert list((tmp_path / "out").read_bytes()) == [n % 256 for n in range(limit)]


def test_c_that_closes_its_output_and_exits_is_not_called_again(levada, foreign, tmp_path):
    words = foreign(70001, "extern FILE *output; if (output) fclose(output); output = (FILE *)1; exit(0)")
    run(levada, f"{words} --threads 1")
    written = (tmp_path / "out").read_bytes()
    assert 0 < len(written) < 70001
    assert list(written) == [n % 256 for n in range(len(written))]


def test_a_c_exit_with_a_code_is_reported(levada, foreign):
    report = levada.json("run", "net.xdf", *foreign(3, "exit(77)").split(), status=1)
    assert "next ended the run with code 77" in report["error"]


def test_c_hides_a_built_in_native_and_the_c_library(levada, once, tmp_path):
    members = "@native procedure read(int into[2], float scale, String name) end int pair[2];"
    once('read(pair, 1.5, "four"); println(pair[0]); println(pair[1]); println(source_getNbLoop());', members)
    (tmp_path / "own.c").write_text("""#include <string.h>
        void read(int *into, float scale, const char *name) { into[0] = 10 * scale; into[1] = strlen(name); }
        int source_getNbLoop(void) { int pair[2]; read(pair, 4.0f, ""); return pair[0] + 2; }""")
    assert run(levada, "--natives own.c").stdout.split() == ["15", "4", "42"]


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("int puts(); int other(void) { return puts(0); }", "'getpid' is neither built in nor in a file of --natives"),
        ("int getpid = 3;", "'getpid' is neither built in"),
        ("int getpid(void) {\n  return absent;\n}", "own.c:2:"),
        ("int getpid(void) { return absent(); }", "absent"),
        (None, "cannot read own.c"),
    ],
    ids=["library", "variable", "syntax", "link", "file"],
)
def test_c_that_lacks_a_native_is_refused(levada, once, tmp_path, code, message):
    once("println(getpid());", "@native function getpid() --> int end")
    if code:
        (tmp_path / "own.c").write_text(code)
    assert message in refusal(levada, "--natives own.c", status=2)


def test_a_missing_compiler_is_named(levada, once, tmp_path):
    once('println("never");')
    environment = os.environ | {"LEVADA_CC": str(tmp_path / "absent")}
    said = run(levada, env=environment, status=1).stderr
    assert "install a C compiler, or name one in LEVADA_CC" in said
    assert "kernel" not in said

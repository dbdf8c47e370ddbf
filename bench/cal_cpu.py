"""CAL on the CPU: a FIR beside plain C, and the decoders of orcc/orc-apps beside ffmpeg."""

import os
import re
import shutil
import statistics
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from cal_runs import EXAMPLES, NETWORKS, PRINT_PERIOD, run_network
from conversions import memory_folder
from harness import in_turns, print_row, print_table, require

WIDTH, HEIGHT = 352, 288
FRAME_BYTES = WIDTH * HEIGHT * 3 // 2
# A noisy picture that pans, under a smaller one that moves on its own path.
SCENE = (
    "testsrc2=s=704x576:d=0.04,noise=alls=60:all_seed=1,gblur=sigma=1.2,loop=-1:1,"
    f"crop={WIDTH}:{HEIGHT}:176+117*sin(n/40):144+96*cos(n/55)[back];"
    "testsrc2=s=176x144[front];[back][front]overlay=W/4+W/5*sin(n/17):H/4+H/5*cos(n/23)"
)
X265 = "log-level=error:qp=27:weightb=1:keyint=50:wpp=0:hash=1:info=0:pools=none:frame-threads=1"
# The network, the frames, the encoder's options, and the mean square by which a frame may differ from ffmpeg's.
# MPEG-4 leaves the rounding of its transform open.
DECODERS = {
    "MPEG-4": (
        "mpeg4/part2/sp/Top_mpeg4_part2_SP_decoder.xdf",
        1000,
        "mpeg4 -q:v 4 -g 30 -flags +mv4+bitexact -f m4v",
        2,
    ),
    "HEVC": ("mpegh/part2/Top_mpegh_part2_main.xdf", 500, f"libx265 -preset veryfast -x265-params {X265} -f hevc", 0),
}


def compile_filter(program: Path) -> None:
    """With the instruction set that Levada asks of its own compiler."""
    features = set(Path("/proc/cpuinfo").read_text().split())
    wide = {"avx2", "fma"} <= features and os.environ.get("LEVADA_ISA", "").lower() not in {"scalar", "neon"}
    [taps] = re.findall(r"TAPS\[64\] = \[([^]]*)\]", (EXAMPLES / "fir/Fir.cal").read_text())
    flags = ["-O3", *["-mavx2", "-mfma"] * wide, f"-DTAP_VALUES={''.join(taps.split())}"]
    subprocess.run([os.environ.get("LEVADA_CC") or "cc", *flags, NETWORKS / "fir.c", "-o", program], check=True)


def compare_filters(folder: Path, repeats: int, count: int) -> None:
    compile_filter(folder / "fir")
    sums: set[tuple[str, ...]] = set()

    def in_cal(_turn: int) -> float:
        flags = ["-I", EXAMPLES, f"--set=COUNT={count}", "--device=cpu", "--threads=1"]
        run = run_network(NETWORKS / "Filtered.xdf", *flags)
        sums.add(tuple(run.checksums))
        return run.seconds

    def in_c(manner: str, _turn: int) -> float:
        start = time.perf_counter()
        result = subprocess.run([folder / "fir", manner, str(count)], stdout=subprocess.PIPE, text=True, check=True)
        seconds = time.perf_counter() - start
        sums.add(tuple(result.stdout.split()))
        return seconds

    in_cal(0)  # Fills the cache.
    times = in_turns(repeats, in_cal, partial(in_c, "shift"), partial(in_c, "blocks"))
    require(len(sums) == 1, "the filters give different samples")
    title = f"A 64-tap FIR over {count:,} random 16-bit samples on one thread, from start to exit"
    print_table(title, "Written in", "ns a sample", "CAL's time over this")
    for name, seconds in zip(["CAL, shift register", "C, shift register", "C, in blocks"], times, strict=True):
        print_row(name, f"{seconds / count * 1e9:.2f}", f"{times[0] / seconds:.2f}")


def ffmpeg(*words: object) -> float:
    """Its seconds, start-up left out."""
    command = ["ffmpeg", "-hide_banner", "-nostdin", "-nostats", "-benchmark", "-y", *map(str, words)]
    log = subprocess.run(command, stderr=subprocess.PIPE, text=True, check=True).stderr
    return float(re.findall(r"rtime=([\d.]+)s", log)[-1])


def require_frames(found: Path, expected: Path, most_error: float) -> None:
    require(found.stat().st_size == expected.stat().st_size, "the decoders give different numbers of frames")
    ours, theirs = (np.memmap(path, np.uint8, "r").reshape(-1, FRAME_BYTES) for path in (found, expected))
    worst = max(np.square(a.astype(np.int32) - b).mean() for a, b in zip(ours, theirs, strict=True))
    require(worst <= most_error, f"a frame differs from ffmpeg's by a mean square of {worst:.2f}")


def compare_decoders(name: str, corpus: Path, folder: Path, repeats: int, quick: bool) -> None:
    network, frames, encoder, most_error = DECODERS[name]
    frames //= 10 if quick else 1
    stream, found, expected = folder / "stream", folder / "found.yuv", folder / "expected.yuv"
    # With more threads the encoder cuts frames into packets, which the MPEG-4 network does not read.
    options = "-frames:v", frames, "-threads", 1, "-pix_fmt", "yuv420p", "-c:v", *encoder.split()
    ffmpeg("-f", "lavfi", "-i", SCENE, *options, stream)
    ffmpeg("-i", stream, "-f", "rawvideo", expected)
    decode = partial(run_network, corpus / "RVC/src/org/sc29/wg11" / network, "-i", stream, "--device=cpu")
    flags = ["--set=bounds=off"] * (name == "HEVC")  # That network reads outside two tables, to no effect.
    env = os.environ | {"XDG_CACHE_HOME": str(folder / name)}
    cold_seconds = decode(*flags, "-f", 1, env=env).startup_seconds
    startups = []

    def ours(threads: int, _turn: int) -> float:
        found.unlink(missing_ok=True)
        # The decoders hold their last frames back, and -f fetches those by reading on.
        run = decode(*flags, "-f", frames, "-w", found, f"--threads={threads}", env=env)
        require_frames(found, expected, most_error)
        startups.append(run.startup_seconds)
        return run.running_seconds

    def theirs(threads: int, _turn: int) -> float:
        found.unlink(missing_ok=True)
        return ffmpeg("-threads", threads, "-i", stream, "-threads", 1, "-f", "rawvideo", found)

    times = in_turns(repeats, *(partial(decoder, threads) for decoder in (ours, theirs) for threads in (1, 2)))
    rates = [f"{frames / seconds:,.0f}" for seconds in times]
    starts = f"{statistics.median(startups):.3f}", f"{cold_seconds:.1f}"
    print_row(f"{name}, {frames} frames", *rates[:2], f"{times[0] / times[1]:.2f}", *rates[2:], *starts)


def main(repeats: int, quick: bool) -> None:
    corpus = os.environ.get("LEVADA_CAL_CORPUS")
    with tempfile.TemporaryDirectory() as programs:  # A folder in memory may forbid running them.
        compare_filters(Path(programs), repeats, (32 if quick else 256) * PRINT_PERIOD)
    if not corpus or not shutil.which("ffmpeg"):
        print("\nSkipped the decoders: they need ffmpeg, and LEVADA_CAL_CORPUS naming a checkout of orcc/orc-apps.")
        return
    with memory_folder() as folder:
        title = f"Decoding {WIDTH}x{HEIGHT} to a file in memory, in frames a second after start-up"
        columns = ["One thread", "Two", "Times faster", "ffmpeg, one", "ffmpeg, two"]
        print_table(title, "Stream", *columns, "Cached start-up, s", "Cold build, s (one run)")
        for name in DECODERS:
            compare_decoders(name, Path(corpus), folder, repeats, quick)

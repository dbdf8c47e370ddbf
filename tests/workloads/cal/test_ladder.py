"""Networks of the public corpus orcc/orc-apps, from a toy to video decoders. LEVADA_CAL_CORPUS names a checkout."""

import hashlib
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

pytestmark = pytest.mark.slow

NATIVES = Path(__file__).parent / "natives"
MPEG = "RVC/src/org/sc29/wg11"
WIDTH, HEIGHT = 176, 144
FRAME_BYTES = WIDTH * HEIGHT * 3 // 2


@pytest.fixture(params=[1, 4], ids=["one_thread", "four_threads"])
def run(request, levada, corpus):
    """Runs a network, whose roots must be found from its place, and gives what it prints."""

    def run(network, *words):
        return levada.run("run", str(corpus / network), "--threads", str(request.param), *map(str, words)).stdout

    return run


def natives(*paths):
    return [word for path in paths for word in ("--natives", path)]


def numbers(path):
    return np.array(path.read_text().split(), dtype=float)


def test_arrays_are_added(run):
    printed = run("AddArray/src/xdf/TopAddArray.xdf")
    assert re.findall(r"result is (\d+)", printed) == ["2", "4", "6", "8", "10"]


def test_the_self_checking_fir_finds_no_mismatch(run):
    assert run("Filters/src/fir/DUT_FIR.xdf").split() == ["Result:", "0"]


FILTERS = {
    "fir": ("DigitalFiltering", "FIR/FIR_lowlevel.xdf", "fir"),
    "fir_in_one_actor": ("DigitalFiltering", "FIR/FIR_monolithic.xdf", "fir"),
    "iir": ("DigitalFiltering", "IIR/IIR_lowlevel.xdf", "iir"),
    "iir_in_one_actor": ("DigitalFiltering", "IIR/IIR_monolithic.xdf", "iir"),
    "lms": ("DigitalFiltering", "LMS/LMS_lowlevel.xdf", "lms"),
    "lms_in_one_actor": ("DigitalFiltering", "LMS/LMS_monolithic.xdf", "lms"),
    "lbp": ("ImageProcessing", "image/textures/LBP81_Top.xdf", "LBP81"),
}


def filtered(run, corpus, folder, name, *files):
    project, network, signals = FILTERS[name]
    shutil.copytree(corpus / project / "lib/input_signals" / signals, folder, dirs_exist_ok=True)
    run(f"{project}/src/{network}", *natives(*files))
    return numbers(folder / "sink.out"), numbers(corpus / project / "lib/reference_output" / signals / "sink.out")


@pytest.mark.parametrize("name", FILTERS)
def test_a_filter_gives_its_whole_reference(run, corpus, tmp_path, name):
    found, expected = filtered(run, corpus, tmp_path, name, NATIVES / "filters.c")
    np.testing.assert_array_equal(found[: len(expected)], expected)


@pytest.mark.parametrize("name", ["fir", "lms", "lbp"])
def test_a_filter_runs_with_its_own_natives(run, corpus, tmp_path, name):
    """Their sink exits once the source has read its file, so the samples in the channels are lost."""
    found, expected = filtered(run, corpus, tmp_path, name, *(corpus / "DigitalFiltering/lib/native").glob("*.c"))
    count = min(len(found), len(expected))
    assert count > 0
    np.testing.assert_array_equal(found[:count], expected[:count])


def test_sha_256_gives_the_digest_of_hashlib(run):
    printed = run("Crypto/Testbeds/Hash_Functions/SHA_2/SHA-256_testbed.xdf")
    message = "".join("abcdefghijklmnopq"[start : start + 4] for start in range(14))
    assert "".join(re.findall(r"= 0x(\w{8}) vs", printed)) == 2 * hashlib.sha256(message.encode()).hexdigest()
    assert printed.count("Congratulations") == 2


def test_aes_gives_the_block_of_fips_197(run):
    printed = run("Crypto/Testbeds/Block_Ciphers/AES/AES_Cipher_testbed.xdf")
    blocks = [bytes(map(int, block.split())) for block in re.findall(r"Actual Response = \[(.*)\]", printed)]
    assert blocks[0].hex() == "3925841d02dc09fbdc118597196a0b32"
    assert printed.count("Congratulations") == len(blocks) == 3


@pytest.mark.parametrize("own", [False, True], ids=["our_natives", "its_natives"])
def test_zigbee_sends_its_reference(run, corpus, tmp_path, own):
    library = corpus / "ZigBee/lib"
    shutil.copy(library / "input_signals/tx_stream.in", tmp_path / "packets.in")
    words = [library / "native/linux.c", "-i", "packets.in", "-w", "samples.out"] if own else [NATIVES / "radio.c"]
    run("ZigBee/src/multitoken_tx/Top_ZigBee_tx.xdf", "--natives", *words)
    expected = numbers(library / "reference_output/tx_stream.out")
    found = numbers(tmp_path / "samples.out")
    if own:  # They exit at the last packet's end mark, which on another thread may overtake the last samples.
        expected = expected[: max(len(found), len(expected) * 9 // 10)]
    np.testing.assert_array_equal(found, expected)


def test_predistortion_gives_its_reference(run, corpus, tmp_path):
    library = corpus / "Predistortion/lib"
    shutil.copytree(library / "input_signals", tmp_path, dirs_exist_ok=True)
    run("Predistortion/src/lowlevel_dpd/Top_DPD.xdf", *natives(NATIVES / "complex.c"))
    for part in "iq":
        expected = numbers(library / f"reference_output/out_{part}.ref")
        np.testing.assert_allclose(numbers(tmp_path / f"out_{part}.txt")[: len(expected)], expected, rtol=0, atol=2e-6)


# Each network, and how many verdicts it prints.
CALHSTONE = {
    "adpcm/Codec": 100,
    "adpcm/decoder/TestDecoder": 100,
    "adpcm/encoder/TestEncoder": 50,
    "aes/Codec": 1,
    "aes/dec/top_AESdec": 1,
    "aes/enc/top_AESenc": 1,
    "blowfish/BlowFish": 1,
    "dfadd/Float64_Add": 1,
    "dfdiv/dfdiv": 1,
    "dfmul/Top_DF_MUL": 1,
    "dfsin/dfsin": 1,
    "gsm/Top_GSM": 1,
    "motion/Motion": 1,
    "sha/SHA": 1,
}


# Four of them are wrong as published. These edits, each of a file, a pattern and its replacement, repair a copy.
NARROW_ARGUMENT = (r"(Zeros64 *\(uint)", r"\1(size=64)")  # It drops the upper half of the number to be normalised.
TIE_TO_ZERO = (r"\* 0;", "& ~1;")  # A tie clears the whole mantissa, and not its last bit.
LOST_BLOCK = [  # The block arrives in tokens that hide the state of the same names, and comes back in an unused list.
    ("aes/dec/InversShiftRow.cal", r"int statemt_\d+;", ""),
    ("aes/dec/InversShiftRow.cal", r"(_In:)\[[^]]*\]([\s\S]*?\bdo\b)", r"\1[block] repeat 32\2 statemt := block;"),
    ("aes/dec/InversShiftRow.cal", r"statemt_(\d+)", r"statemt[\1]"),
]
REPAIRS = {
    "aes/Codec": LOST_BLOCK,
    "aes/dec/top_AESdec": LOST_BLOCK,
    "dfadd/Float64_Add": [("dfadd/subfloat/SubFloat64Sigs.cal", *NARROW_ARGUMENT)],
    "dfsin/dfsin": [
        ("dfsin/add/SubFloat64Sigs.cal", *NARROW_ARGUMENT),
        ("dfsin/common/RoundAndPack.cal", *TIE_TO_ZERO),
    ],
}


@pytest.mark.parametrize("name", CALHSTONE)
def test_a_calhstone_network_counts_no_error(run, corpus, tmp_path, name):
    root = shutil.copytree(corpus / "CALHStone/src", tmp_path / "src")
    for file, pattern, replacement in REPAIRS.get(name, []):
        text, count = re.subn(pattern, replacement, (root / file).read_text())
        assert count
        (root / file).write_text(text)
    printed = run(root / f"{name}.xdf")
    assert re.findall(r"(?i)main.result *:=? *(-?\d+)", printed) == ["0"] * CALHSTONE[name]


def test_the_calhstone_processor_sorts(run):
    verdicts = re.findall(r"Value (\w+): (-?\d+)", run("CALHStone/src/mips/MIPS.xdf"))
    assert verdicts == [("correct", str(value)) for value in (-17, -9, 0, 3, 5, 11, 22, 38)]


# A noisy picture that pans, under a smaller one that moves on its own path.
SCENE = (
    "testsrc2=s=352x288:d=0.04,noise=alls=60:all_seed=1,gblur=sigma=1.2,loop=-1:1,"
    f"crop={WIDTH}:{HEIGHT}:88+58*sin(n/40):72+48*cos(n/55)[back];"
    "testsrc2=s=88x72[front];[back][front]overlay=W/4+W/5*sin(n/17):H/4+H/5*cos(n/23)"
)


def ffmpeg(*words):
    if not shutil.which("ffmpeg"):
        pytest.skip("ffmpeg is not installed")
    subprocess.run(["ffmpeg", "-v", "error", "-y", *map(str, words)], check=True)


def frames_of(path):
    return np.fromfile(path, np.uint8).reshape(-1, FRAME_BYTES)


def encode(folder, count, options):
    """Writes `stream`, and gives the frames that ffmpeg decodes from it, which are also in expected.yuv."""
    ffmpeg("-f", "lavfi", "-i", SCENE, "-frames:v", count, "-threads", 1, *options.split(), folder / "stream")
    ffmpeg("-i", folder / "stream", "-f", "rawvideo", folder / "expected.yuv")
    return frames_of(folder / "expected.yuv")


def least_psnr(found, expected):
    assert found.shape == expected.shape
    worst = ((found.astype(float) - expected) ** 2).mean(axis=1).max()
    return 10 * np.log10(255**2 / max(worst, 1e-9))


def test_jpeg_is_decoded_as_by_ffmpeg(run, tmp_path):
    expected = encode(tmp_path, 5, "-pix_fmt yuvj420p -q:v 5 -huffman default -force_duplicated_matrix 1 -f mjpeg")
    run("JPEG/src/jpeg/decoder/Top_Decoder.xdf", "-i", "stream", "-w", "found.yuv")
    assert least_psnr(frames_of(tmp_path / "found.yuv"), expected) > 55


MPEG_4 = {
    "standard": [f"{MPEG}/mpeg4/part2/sp/Top_mpeg4_part2_SP_decoder.xdf"],
    # Only full channels keep its reads of the frame store behind the writes.
    "needs_small_channels": ["Research/src/org/ietr/mpeg4/part2/sp/Top_RVC.xdf"],
}


@pytest.mark.parametrize("name", MPEG_4)
def test_mpeg_4_is_decoded_as_by_ffmpeg(run, tmp_path, name):
    """The parser looks past the end of the last frame, so the input must come round again."""
    expected = encode(tmp_path, 20, "-pix_fmt yuv420p -c:v mpeg4 -q:v 4 -g 12 -flags +mv4+bitexact -f m4v")
    run(*MPEG_4[name], "-i", "stream", "-f", 20, "-w", "found.yuv")
    assert least_psnr(frames_of(tmp_path / "found.yuv"), expected) > 55


def check_exact(run, folder, expected, *words):
    """The decoder holds back its last four frames until more input comes, which a count of frames brings about."""
    assert "error" not in run(*words, "-i", "stream", "-w", "found.yuv")
    np.testing.assert_array_equal(frames_of(folder / "found.yuv"), expected[:-4])
    run(*words, "-i", "stream", "-o", "expected.yuv", "-f", len(expected), "-w", "found.yuv")
    np.testing.assert_array_equal(frames_of(folder / "found.yuv"), expected)


def test_hevc_is_decoded_exactly_as_by_ffmpeg(run, tmp_path):
    """The decoder stalls if P slices are weighted and B slices not. It reads outside two tables, to no effect."""
    options = "log-level=error:qp=27:weightb=1:rect=1:amp=1:tskip=1:hash=1:info=0:pools=none:frame-threads=1"
    expected = encode(tmp_path, 20, f"-pix_fmt yuv420p -c:v libx265 -x265-params {options} -f hevc")
    check_exact(run, tmp_path, expected, f"{MPEG}/mpegh/part2/Top_mpegh_part2_main.xdf", "--set", "bounds=off")


def without_vui(stream):
    """Cuts the video usability information, which x264 always writes, off the sequence parameter set."""
    start = stream.index(b"\0\0\1\x67") + 4
    end = stream.index(b"\0\0\0\1", start)
    bits, at = "".join(f"{byte:08b}" for byte in stream[start:end]), 0
    for width in (24, 0, 0, 0, 0, 1, 0, 0, 3):  # The fields before it in the baseline profile; 0 is exp-Golomb.
        at += width or 2 * (bits.index("1", at) - at) + 1
    kept = bits[:at] + "01" + "0" * (-(at + 2) % 8)
    return stream[:start] + int(kept, 2).to_bytes(len(kept) // 8) + stream[end:]


def test_avc_is_decoded_exactly_as_by_ffmpeg(run, tmp_path):
    expected = encode(tmp_path, 20, "-pix_fmt yuv420p -c:v libx264 -profile:v baseline -qp 27 -f h264")
    (tmp_path / "stream").write_bytes(without_vui((tmp_path / "stream").read_bytes()))
    check_exact(run, tmp_path, expected, f"{MPEG}/mpeg4/part10/cbp/Top_mpeg4_part10_CBP_decoder.xdf")

"""FASTA to 2bit and back, against faToTwoBit and against `cp` of the FASTA file.

faToTwoBit is taken from LEVADA_FATOTWOBIT, or else from PATH.
"""

import filecmp
import os
import shutil
from pathlib import Path

import numpy as np
from conversions import convert_command, input_bytes, memory_folder, timed
from harness import in_turns, print_row, print_table, require

COLUMNS = 50
RECORDS = 24


def write_genome(path: Path, size_bytes: int) -> None:
    """Records of falling length, half masked in runs of about 300 bases, and a twentieth N in runs of about 10,000."""
    rng = np.random.default_rng(0)
    shares = np.linspace(5, 1, RECORDS)
    with path.open("wb") as file:
        for number, share in enumerate(shares / shares.sum(), start=1):
            size = int(share * size_bytes * COLUMNS / (COLUMNS + 1))
            letters = np.frombuffer(b"ACGT", np.uint8)[rng.integers(4, size=size, dtype=np.uint8)]
            for start in rng.integers(size, size=size // 200_000):
                letters[start : start + rng.geometric(1e-4)] = ord("N")
            letters |= np.bitwise_xor.accumulate(rng.integers(300, size=size, dtype=np.uint16) == 0) * np.uint8(32)
            whole = size - size % COLUMNS
            lines = np.pad(letters[:whole].reshape(-1, COLUMNS), ((0, 0), (0, 1)), constant_values=ord("\n"))
            rest = letters[whole:].tobytes()
            file.writelines([b">chr%d\n" % number, lines.tobytes(), rest + b"\n" if rest else b""])


def main(repeats: int, quick: bool) -> None:
    peer = shutil.which(os.environ.get("LEVADA_FATOTWOBIT", "faToTwoBit"))
    with memory_folder() as folder:
        text, packed, spelled, peers = (folder / name for name in ["in.fa", "out.2bit", "out.fa", "peer.2bit"])
        write_genome(text, input_bytes(quick))
        megabytes = text.stat().st_size / 1e6
        contenders = [
            timed(["cp", text, spelled], spelled),
            timed(convert_command(text, packed), packed),
            timed(convert_command(packed, spelled), spelled),
        ]
        if peer:
            contenders.append(timed([peer, text, peers], peers))
        copying, packing, unpacking, *others = in_turns(repeats, *contenders)
        require(filecmp.cmp(text, spelled, shallow=False), "the FASTA did not come back as it was")
        require(not peer or filecmp.cmp(packed, peers, shallow=False), "the 2bit file is not faToTwoBit's")

    title = f"FASTA and 2bit: {megabytes:.0f} MB of FASTA in {RECORDS} records, which cp copies in {copying:.3f} s"
    print_table(title, "Conversion", "Seconds", "MB/s of FASTA", "Time over cp's", "Peer", "Speed over the peer's")
    absent = ["faToTwoBit is absent: put it on PATH or in LEVADA_FATOTWOBIT", "not measured"]
    against = [f"faToTwoBit, {others[0]:.2f} s", f"{others[0] / packing:.1f}"] if others else absent
    for name, seconds, cells in [("FASTA to 2bit", packing, against), ("2bit to FASTA", unpacking, ["", ""])]:
        print_row(name, f"{seconds:.3f}", f"{megabytes / seconds:.0f}", f"{seconds / copying:.2f}", *cells)

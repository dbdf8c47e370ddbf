"""`levada infer` on the CPU beside ONNX Runtime, one picture at a time, on equal numbers of threads.

The models are torchvision's, with made-up weights. With several threads, ONNX Runtime is timed both with all of them on
each picture and with a picture on each, and the faster counts. LEVADA_BENCH_MODELS may list other networks of
tests/workloads/infer/families.py.
"""

import math
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime
from conversions import memory_folder
from harness import BUILD, ROOT, in_turns, print_row, print_table, require, run_json
from numpy.typing import NDArray

Floats = NDArray[np.float32]

TARGETS = ["resnet18", "resnet50", "mobilenet_v2"]
OTHERS = ["vgg16", "googlenet", "densenet121", "shufflenet_v2", "efficientnet_b0", "vit_b_16"]
TOLERANCE = 1e-3


def export(name: str, folder: Path) -> Path:
    subprocess.run([sys.executable, ROOT / "tests/workloads/infer/families.py", folder, name, "--full"], check=True)
    return folder / f"{name}.onnx"


class Peer:
    """ONNX Runtime with all its optimisations. A session lasts one turn, since its idle threads spin."""

    def __init__(self, model: Path) -> None:
        self.model = model

    def open(self, threads: int) -> onnxruntime.InferenceSession:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        return onnxruntime.InferenceSession(self.model, options, providers=["CPUExecutionProvider"])

    def run(self, pictures: Floats, threads: int, callers: int) -> tuple[float, Floats]:
        """Seconds a picture once it is warm, and the first output."""
        session = self.open(threads)

        def one(picture: Floats) -> Floats:
            output: Floats = session.run(None, {"pictures": picture[None]})[0]
            return output

        with ThreadPoolExecutor(callers) as pool:
            each = pool.map if callers > 1 else map
            list(each(one, pictures[: 2 * callers]))
            start = time.perf_counter()
            outputs = list(each(one, pictures))
            return (time.perf_counter() - start) / len(pictures), np.concatenate(outputs)


def draw_pictures(peer: Peer, seconds: float, cores: int) -> Floats:
    """As many as keep one thread of the peer busy for so long, and a whole number for each core."""
    rng, shape = np.random.default_rng(0), peer.open(1).get_inputs()[0].shape[1:]
    each, _ = peer.run(rng.standard_normal((1, *shape), np.float32), 1, 1)
    return rng.standard_normal((cores * max(2, math.ceil(seconds / each / cores)), *shape), np.float32)


def compare(model: Path, repeats: int, seconds: float, counts: list[int]) -> None:
    peer, source, out = Peer(model), model.with_suffix(".npy"), model.with_suffix(".out")
    pictures = draw_pictures(peer, seconds, counts[-1])
    np.save(source, pictures)
    _, expected = peer.run(pictures, counts[-1], 1)
    results: list[Floats] = []

    def ours(threads: int, _turn: int) -> float:
        shutil.rmtree(out, ignore_errors=True)
        flags = ["--device=cpu", "--batch=1", f"--threads={threads}", "--out", out, "--json", "--quiet"]
        report = run_json([BUILD / "levada", "infer", model, source, *flags])
        results.append(np.load(report["outputs"][0]))
        require(np.array_equal(results[0], results[-1]), f"{model.stem} gave other bits on {threads} threads")
        return 1 / float(report["per_second"])

    def theirs(threads: int, callers: int, _turn: int) -> float:
        return peer.run(pictures, threads, callers)[0]

    for threads in counts:
        peers = [partial(theirs, *way) for way in {(threads, 1), (1, threads)}]
        own, *others = in_turns(repeats, partial(ours, threads), *peers)
        error = float(np.abs(results[-1] - expected).max() / np.abs(expected).max())
        require(error <= TOLERANCE, f"{model.stem} is {error:.1e} of its largest output from ONNX Runtime's")
        times = [f"{1e3 * each:.1f}" for each in (own, min(others))]
        print_row(model.stem, str(threads), *times, f"{min(others) / own:.2f}", f"{error:.0e}")


def main(repeats: int, quick: bool) -> None:
    names = os.environ.get("LEVADA_BENCH_MODELS", "").split() or (TARGETS if quick else TARGETS + OTHERS)
    cores = len(os.sched_getaffinity(0))
    title = f"Inference on the CPU beside ONNX Runtime {onnxruntime.__version__}: ms a picture, at batch 1"
    print_table(title, "Network", "Threads", "Levada", "ONNX Runtime", "Speed over the peer's", "Difference")
    for name in names:
        with memory_folder() as folder:
            compare(export(name, folder), repeats, 0.7 if quick else 3, sorted({1, min(2, cores), cores}))

"""`levada infer` on a CUDA GPU, from file to file, beside a CUDA graph of PyTorch's whose input is on the card."""

import copy
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from harness import BUILD, cuda_name, in_turns, print_row, print_table, require, run_json

DISTINCT, REPLAYS = 64, 100
# Precision and batch size.
JOBS = [("tf32", 1), ("tf32", 64), ("fp32", 1), ("fp32", 64)]
TOLERANCES = {"tf32": 1e-2, "fp32": 1e-3}  # Of the largest score.


def check(scores: Any, expected: Any, precision: str, who: str) -> None:
    worst = np.abs(scores.reshape(-1, *expected.shape) - expected).max() / np.abs(expected).max()
    require(worst < TOLERANCES[precision], f"{who} is off by {worst:.2g} of the largest score")


def make_files(folder: Path, copies: int) -> tuple[Any, Any, Any]:
    """Writes a ResNet-18 and so many copies of some random pictures. Gives the two, and the scores on the CPU."""
    import torch
    import torchvision

    torch.manual_seed(0)
    network = torchvision.models.resnet18()
    pictures = torch.randn(DISTINCT, 3, 224, 224)
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        network(pictures[:8])  # While it trains, this gives its batch norms some statistics.
        network.eval()
        names: dict[str, Any] = {"input_names": ["pictures"], "dynamic_axes": {"pictures": {0: "batch"}}}
        torch.onnx.export(network, (pictures[:2],), folder / "resnet18.onnx", dynamo=False, **names)
        expected = network(pictures).numpy()
    np.save(folder / "pictures.npy", np.tile(pictures.numpy(), (copies, 1, 1, 1)))
    return network, pictures, expected


def run_levada(folder: Path, expected: Any, precision: str, batch: int, _turn: int) -> float:
    """Seconds a batch, after start-up."""
    flags = ["--device=cuda", f"--batch={batch}", f"--set=precision={precision}", "--json", "--quiet"]
    with tempfile.TemporaryDirectory(dir=folder) as out:
        files = [folder / "resnet18.onnx", folder / "pictures.npy", "--out", out]
        report = run_json([BUILD / "levada", "infer", *files, *flags])
        check(np.load(report["outputs"][0]), expected, precision, "Levada")
    return batch / float(report["per_second"])


def record_peer(network: Any, pictures: Any, expected: Any, precision: str, layout: Any) -> Callable[[int], float]:
    """Gives a function that times replays, in seconds each."""

    import torch

    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = precision == "tf32"
    held = {"network": copy.deepcopy(network).cuda().to(memory_format=layout)}
    held["pictures"] = pictures.cuda().contiguous(memory_format=layout)
    graph = torch.cuda.CUDAGraph()
    with torch.inference_mode():
        for _ in range(3):
            held["network"](held["pictures"])
        with torch.cuda.graph(graph):
            held["scores"] = held["network"](held["pictures"])

    def replay(_turn: int) -> float:
        for count in (REPLAYS // 10, REPLAYS):  # The first are to warm up.
            start = time.perf_counter()
            for _ in range(count):
                graph.replay()
            torch.cuda.synchronize()
        seconds = (time.perf_counter() - start) / REPLAYS
        check(held["scores"].cpu().numpy(), expected, precision, "PyTorch")
        return seconds

    return replay


def main(repeats: int, quick: bool) -> None:
    card = cuda_name()
    if not card:
        print("\nSkipped inference on a GPU: this machine has no CUDA device.")
        return
    import torch

    require(torch.cuda.is_available(), "this PyTorch has no CUDA support")
    title = f"ResNet-18 on the {card} beside PyTorch {torch.__version__} as a CUDA graph, in µs a batch"
    print_table(title, "Job", "Levada", "PyTorch", "PyTorch, channels last", "Times faster")
    with tempfile.TemporaryDirectory(dir="/dev/shm") as name:
        network, pictures, expected = make_files(Path(name), 50 if quick else 100)
        for precision, batch in JOBS[:2] if quick else JOBS:
            peers = [
                record_peer(network, pictures[:batch], expected[:batch], precision, layout)
                for layout in (torch.contiguous_format, torch.channels_last)
            ]
            levada, *theirs = in_turns(repeats, partial(run_levada, Path(name), expected, precision, batch), *peers)
            times = [f"{seconds * 1e6:,.0f}" for seconds in [levada, *theirs]]
            print_row(f"{precision}, batch {batch}", *times, f"{min(theirs) / levada:.2f}")

"""Store and learn through OpenCL on an NVIDIA GPU, beside PyTorch as a CUDA graph on the same card."""

from collections.abc import Callable
from functools import partial

from harness import BUILD, cuda_name, in_turns, print_row, print_table, require, run_json
from versus_jax import JOBS, ROWS, SIZES, UPDATES, run_levada


def compare(
    device: str, algorithm: str, width: int, batch_size: int, precision: str, rounds: int, repeats: int
) -> None:
    import torch_peer  # Not before a GPU is known to be there.

    losses: list[float] = []

    def seconds(run: Callable[[], tuple[float, float]], _turn: int) -> float:
        time, loss = run()
        losses.append(loss)
        return time

    ours = partial(run_levada, device, algorithm, width, batch_size, precision, rounds)
    theirs = partial(torch_peer.run, algorithm, SIZES[algorithm], width, batch_size, ROWS, rounds * UPDATES // 10)
    levada, peer = in_turns(repeats, partial(seconds, ours), partial(seconds, theirs))
    require(all(0.5 < loss / losses[0] < 2 for loss in losses), f"on like data, the losses differ: {losses}")
    title = f"{algorithm.upper()} {width}-{width}, batch {batch_size}"
    print_row(title, f"{levada * 1e6:,.1f}", f"{peer * 1e6:,.1f}", f"{peer / levada:.2f}")


def main(repeats: int, quick: bool) -> None:
    card, devices = cuda_name(), run_json([BUILD / "levada", "devices", "--json"])["devices"]
    device = next(
        (found["id"] for found in devices if found["id"].startswith("opencl") and found["name"] == card), None
    )
    if not device:
        print("\nSkipped the OpenCL jobs: this machine has no GPU that both CUDA and OpenCL reach.")
        return
    import torch

    require(torch.cuda.is_available(), "this PyTorch has no CUDA support")
    title = f"Updates on the {card} as {device}, beside PyTorch {torch.__version__} (TF32), in µs an update"
    print_table(title, "Job", "Levada, OpenCL", "PyTorch, CUDA graph", "Times faster")
    for algorithm, width, batch_size, (precision, *_), rounds in JOBS[:2]:
        compare(device, algorithm, width, batch_size, precision, rounds // 2 if quick else rounds, repeats)

"""Times Levada beside its peers, and prints Markdown tables. Run nothing else meanwhile."""

import argparse
import importlib
import sys

from harness import WrongResultError

MODULES = {
    "engine": "engine",
    "memory": "memory",
    "threads": "threads",
    "planner": "planner",
    "transfers": "transfers",
    "opencl": "opencl",
    "lag": "lag",
    "coordinator": "coordinator",
    "workers": "workers",
    "sb3": "versus_sb3",
    "floor": "floor",
    "python": "versus_sb3_python",
    "scripts": "scripts",
    "rltools": "versus_rltools",
    "jax": "versus_jax",
    "precision": "precision",
    "rllib": "versus_rllib",
    "portability": "portability",
    "replay": "versus_cpprb",
    "seeds": "seeds",
    "cheetah": "cheetah",
    "pong": "pong",
    "infer-gpu": "infer_gpu",
    "infer": "infer_cpu",
    "cluster": "cluster",
    "genome": "convert_genome",
    "records": "convert_records",
    "images": "convert_images",
    "tracks": "convert_tracks",
    "edges": "convert_edges",
    "limits": "convert_limits",
    "cal": "cal_cpu",
    "cal-gpu": "cal_gpu",
    "science": "science_cpu",
    "science-gpu": "science_gpu",
    "accelerators": "accelerators",
    "presets": "presets",
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "names", nargs="*", metavar="NAME", help=f"any of {', '.join(MODULES)}; by default all but the last"
    )
    parser.add_argument("--repeats", type=int, default=3, help="runs behind each median (default: 3)")
    parser.add_argument("--quick", action="store_true", help="shorter runs, for a rough answer")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(MODULES):
        parser.error(f"no benchmark is named {', '.join(sorted(unknown))}")
    if arguments.repeats < 1:
        parser.error("--repeats must be at least 1")
    for name in arguments.names or list(MODULES)[:-1]:
        try:
            importlib.import_module(MODULES[name]).main(arguments.repeats, arguments.quick)
        except WrongResultError as error:
            print(f"{name}: {error}", file=sys.stderr)
            return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())

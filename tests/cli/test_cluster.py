"""Jobs under mpirun give what one process gives."""

import json
import subprocess
import sys
import xml.etree.ElementTree as ET
from pathlib import Path

import numpy as np
import onnx
import pytest
from cluster_help import mpirun, namespaces, needs_mpi
from graphs import louder, write_chain
from onnx import TensorProto, helper
from ranks import SCHEDULES, assert_close, launch, legs_of, on_ranks, ranks_of, write_job, write_nodes

pytestmark = needs_mpi
slow = pytest.mark.slow
INFER = ["infer", "net.onnx", "net.npy", "--out", "out"]
SAVED_PLAN = Path(__file__).parent / "plan_cluster_v1.json"


def check_outputs(folder, report, expected):
    for path, wanted in zip(report["outputs"], expected, strict=True):
        assert len(np.load(folder / path)) == len(wanted)
        assert_close(folder / path, wanted)


def edited_plan(levada, nodes, job, **changes):
    """Saves a plan for nodes.yaml with one leg, which is replicated but for the changes."""
    absent = ["--platform", "nodes.yaml", "--nodes", str(nodes), "--schedule", "scatter-gather"]
    plan = levada.json("plan", *absent, *job)["plan"]
    plan["cluster"]["chains"][0]["legs"][0] |= changes
    (levada.folder / "plan.json").write_text(json.dumps(plan))
    return "plan.json"


@pytest.mark.parametrize("ranks", [pytest.param(ranks, marks=[] if ranks == 3 else [slow]) for ranks in range(1, 6)])
@pytest.mark.parametrize("schedule", SCHEDULES)
def test_every_schedule_matches_one_process(levada, schedule, ranks):
    expected = write_job(levada.folder, 41)
    alone = levada.json("infer", "net.onnx", "net.npy", "--out", "alone")
    report = on_ranks(levada, ranks, *INFER, "--schedule", schedule)
    check_outputs(levada.folder, report, expected)
    assert report["plan"]["schedule"] == schedule
    modes = [leg["mode"] for leg in legs_of(report)] if ranks > 1 else []
    for own, other in zip(alone["outputs"], report["outputs"], strict=True):
        assert "sliced" in modes or (levada.folder / own).read_bytes() == (levada.folder / other).read_bytes()
    if ranks == 1:
        return
    assert ranks_of(report) == set(range(ranks))
    assert all(report["plan"]["cluster"]["chains"][0]["items_by_rank"])
    assert schedule != "scatter-gather" or modes == ["replicated"]
    assert schedule != "pipeline" or modes == ["single"] * ranks


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=slow) for seed in range(1, 5))])
def test_random_legs_from_a_saved_plan(levada, seed):
    rng = np.random.default_rng(seed)
    expected = write_job(levada.folder, 13, side=int(rng.integers(9, 30)))
    levada.json("plan", "--nodes", "5", "--schedule", "pipeline", "--save", "plan.json", *INFER)
    plan = json.loads((levada.folder / "plan.json").read_text())
    actors = [name for name in plan["placement"] if "npy" not in name]
    sizes = [[3, 2], [5], [1, 4], [2, 1, 2], [2, 3]][seed]
    cuts = [0, *sorted(rng.choice(range(1, len(actors)), len(sizes) - 1, replace=False)), len(actors)]
    groups = np.split(rng.permutation(5), np.cumsum(sizes)[:-1])
    modes = ["replicated" if (seed, index) in [(0, 1), (3, 0), (4, 0)] else "sliced" for index in range(len(sizes))]
    plan["cluster"]["schedule"] = "fused"
    plan["cluster"]["chains"][0]["legs"] = legs = [
        {"first": actors[begin], "last": actors[end - 1], "ranks": sorted(group.tolist())}
        | {"mode": mode if len(group) > 1 else "single"}
        for begin, end, group, mode in zip(cuts, cuts[1:], groups, modes, strict=False)
    ]
    (levada.folder / "plan.json").write_text(json.dumps(plan))
    report = on_ranks(levada, 5, *INFER, "--plan", "plan.json")
    assert legs_of(report) == legs
    check_outputs(levada.folder, report, expected)
    assert "mpirun" in levada.run(*INFER, "--plan", "plan.json", status=2).stderr


@pytest.mark.parametrize("ranks", [3, pytest.param(2, marks=slow)])
def test_heavy_layers_are_sliced_by_filters(levada, ranks):
    expected = write_job(levada.folder, 3, side=5, width=250)
    levada.json("plan", "--nodes", str(ranks), "--save", "plan.json", *INFER)
    plan = json.loads((levada.folder / "plan.json").read_text())
    actors = [name for name in plan["placement"] if "npy" not in name]
    leg = {"first": actors[0], "last": actors[-1], "ranks": list(range(ranks)), "mode": "sliced"}
    plan["cluster"] |= {"schedule": "core-assignment", "chains": [{"legs": [leg]}]}
    (levada.folder / "plan.json").write_text(json.dumps(plan))
    check_outputs(levada.folder, on_ranks(levada, ranks, *INFER, "--plan", "plan.json"), expected)


@slow
def test_the_first_version_of_a_plan_still_runs(levada):
    expected = write_job(levada.folder, 5)
    report = on_ranks(levada, 3, *INFER, "--plan", SAVED_PLAN)
    assert legs_of(report) == legs_of({"plan": json.loads(SAVED_PLAN.read_text())})
    check_outputs(levada.folder, report, expected)
    assert "3" in launch(levada.folder, mpirun(2, levada.path, *INFER, "--plan", SAVED_PLAN), status=2).stderr


@slow
@pytest.mark.parametrize("schedule", ["pipeline", "core-assignment"])
def test_ranks_may_use_an_accelerator(levada, accelerator, schedule):
    expected = write_job(levada.folder, 7)
    command = [levada.path, *INFER, "--json", "--schedule", schedule]
    more = [":", "-n", "2", *command, "--device", accelerator["id"]]
    report = json.loads(launch(levada.folder, mpirun(1, *command, "--device", "cpu", *more)).stdout)
    assert report["plan"]["cluster"]["devices"] == ["cpu", accelerator["id"], accelerator["id"]]
    check_outputs(levada.folder, report, expected)


@slow
def test_a_rank_finds_its_gpu_for_a_long_job(levada, accelerator):
    if accelerator["kind"] != "gpu" or not accelerator["id"].startswith("cuda"):
        pytest.skip("needs an NVIDIA GPU")
    expected = write_job(levada.folder, 3000, side=8, width=768)
    report = on_ranks(levada, 3, *INFER, "--threads", "1", "--schedule", "scatter-gather")
    assert report["plan"]["cluster"]["devices"] == ["cuda:0", "cpu", "cpu"]
    for path, wanted in zip(report["outputs"], expected, strict=True):
        assert_close(levada.folder / path, wanted)


@slow
def test_only_rank_0_needs_the_files(levada):
    expected = write_job(levada.folder, 9)
    (levada.folder / "empty").mkdir()
    command = [levada.path, *INFER, "--json", "--schedule", "pipeline"]
    done = launch(levada.folder, mpirun(1, *command, ":", "-n", "2", "--wdir", levada.folder / "empty", *command))
    check_outputs(levada.folder, json.loads(done.stdout), expected)
    assert not list((levada.folder / "empty").iterdir())


@slow
def test_a_slow_link_between_namespaces(levada):
    expected = write_job(levada.folder, 9)
    with namespaces(levada.folder, 3, "50mbit") as across:
        for schedule in [*SCHEDULES, "auto"]:
            report = json.loads(
                launch(levada.folder, across(levada.path, *INFER, "--json", "--schedule", schedule)).stdout
            )
            check_outputs(levada.folder, report, expected)
            # An item's results take 10 ms on this link, and far less to compute.
            assert ranks_of(report) == (set() if schedule == "auto" else {0, 1, 2})


@slow
def test_paced_ranks_get_items_by_their_speed(levada):
    expected = write_job(levada.folder, 60)
    write_nodes(levada.folder, {}, {"gflops": 3}, {"gflops": 0.001})
    report = on_ranks(levada, 3, *INFER, "--pace", "nodes.yaml")
    check_outputs(levada.folder, report, expected)
    assert (report["plan"]["cluster"]["emulated"], report["plan"]["modelled"]) == (True, True)
    slower, faster, slowest = report["plan"]["cluster"]["chains"][0]["items_by_rank"]
    assert faster > slower > slowest == 0


@slow
def test_the_latency_goal_slices(levada):
    expected = write_job(levada.folder, 3)
    write_nodes(levada.folder, {"gflops": 0.5})
    report = on_ranks(levada, 3, *INFER, "--pace", "nodes.yaml", "--set", "goal=latency", "--trace", "trace.json")
    check_outputs(levada.folder, report, expected)
    assert report["plan"]["schedule"] == "core-assignment"
    assert legs_of(report)[0]["mode"] == "sliced"
    events = json.loads((levada.folder / "trace.json").read_text())["traceEvents"]
    assert sum(" to " in event["name"] for event in events) >= 3


@slow
def test_a_slow_paced_link_is_no_lost_rank(levada):
    expected = write_job(levada.folder, 1)
    write_nodes(levada.folder, {"gb_per_second": 1.3e-6}, {})  # The item takes 10 s to leave rank 0.
    words = [*INFER, "--pace", "nodes.yaml", "--plan", edited_plan(levada, 2, INFER, ranks=[1], mode="single")]
    check_outputs(levada.folder, on_ranks(levada, 2, *words), expected)


def test_items_do_not_pile_up_at_a_slice_that_gives_nothing(levada):
    sides = [helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, 50]) for name in "xy"]
    graph = helper.make_graph([helper.make_node("Softmax", ["x"], ["y"])], "net", sides[:1], sides[1:])
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), levada.folder / "net.onnx")
    values = np.random.default_rng(3).random((3, 50), "f4")
    np.save(levada.folder / "net.npy", values)
    write_nodes(levada.folder, {}, {"gflops": 1e-6})  # Each rank computes the whole row, and rank 1 takes over 50 ms.
    job = [*INFER, "--set", "goal=latency"]
    report = on_ranks(levada, 2, *job, "--pace", "nodes.yaml", "--plan", edited_plan(levada, 2, job, mode="sliced"))
    check_outputs(levada.folder, report, [np.exp(values) / np.exp(values).sum(1, keepdims=True)])
    assert report["plan"]["cluster"]["chains"][0]["measured_latency_seconds"] >= 0.05


def test_planning_for_absent_nodes(levada):
    write_job(levada.folder, 1)
    write_nodes(levada.folder, {"count": 4})
    report = levada.json("plan", "--platform", "nodes.yaml", "--picture", "plan.svg", "infer", "net.onnx")
    assert report["modelled"]
    assert {plan["schedule"] for plan in report["candidates"]} >= {"scatter-gather", "pipeline"}
    one = levada.json("plan", "--platform", "nodes.yaml", "--nodes", "1", "infer", "net.onnx")
    assert report["plan"]["predicted_per_second"] == pytest.approx(4 * one["plan"]["predicted_per_second"], rel=0.1)
    assert "ranks 0 1 2 3" in ET.parse(levada.folder / "plan.svg").getroot().itertext()
    assert "replicated" in levada.run("plan", "--platform", "nodes.yaml", "infer", "net.onnx").stdout
    assert "mpirun" in levada.run("plan", "--nodes", "2", "--verify", "infer", "net.onnx", status=2).stderr


def test_a_model_too_large_for_one_node_is_cut(levada):
    write_job(levada.folder, 1, side=4, width=256)  # 26 MB of weights
    write_nodes(levada.folder, {"count": 4, "memory_gb": 0.03})
    plan = ["plan", "--platform", "nodes.yaml", "infer", "net.onnx"]
    assert len(legs_of(levada.json(*plan))) > 1
    assert "try --schedule pipeline" in levada.run(*plan, "--schedule", "scatter-gather", status=2).stderr


@slow
def test_verify_runs_each_schedule(levada):
    write_job(levada.folder, 1)
    report = on_ranks(levada, 2, "plan", "--verify", "--schedule", "pipeline", "infer", "net.onnx")
    assert report["plan"]["measured_per_second"] > 0
    assert not report["modelled"]


def test_a_conversion_is_spread(levada):
    text = np.random.default_rng(1).integers(0, 256, 3_000_001, dtype="u1").tobytes()
    (levada.folder / "in.dat").write_bytes(text)
    report = on_ranks(levada, 3, "convert", "in.dat", "out.txt", "--from", "ebcdic", "--schedule", "scatter-gather")
    assert (levada.folder / "out.txt").read_bytes() == text.decode("cp037").encode()
    assert any(report["plan"]["cluster"]["chains"][0]["items_by_rank"][1:])
    piped = mpirun(2, levada.path, "convert", "-", "-", "--from", "ebcdic", "--to", "text", "--schedule", "pipeline")
    done = subprocess.run(piped, input=text, capture_output=True, timeout=120, check=True)
    assert done.stdout == text.decode("cp037").encode()


def test_a_kernel_is_spread(levada):
    values = write_chain(levada.folder, count=700_001)
    report = on_ranks(levada, 2, "run", "g.yaml", "--schedule", "scatter-gather", "--set", "goal=throughput")
    np.testing.assert_array_equal(np.fromfile(levada.folder / "out.bin", "<f4"), louder(values))
    assert report["plan"]["ranks"] == {"read": [0], "louder": [0, 1], "write": [0]}


BLURS = """\
levada_graph: 1
actors:
  read: {actor: read, settings: {path: in.bin}}
  twice: {actor: twice}
  first: {actor: blur}
  second: {actor: blur}
  write: {actor: write, settings: {path: out.bin}}
channels:
  - read -> twice -> first -> second -> write
"""


def test_the_actors_of_a_module_replicate_and_split(levada, build):
    values = np.random.default_rng(2).integers(-9, 9, (50, 4096)).astype("<f4")
    values.tofile(levada.folder / "in.bin")
    (levada.folder / "g.yaml").write_text(BLURS)
    job = ["run", "g.yaml", "--load", build / "tests/module_spread.so"]
    legs = [
        [{"first": "twice", "last": "twice", "ranks": [1, 2], "mode": "replicated"}],
        [{"first": "first", "last": "second", "ranks": [0, 3, 4], "mode": "sliced"}],
    ]
    levada.json("plan", "--nodes", "5", "--save", "plan.json", *job)
    plan = json.loads((levada.folder / "plan.json").read_text())
    plan["cluster"] |= {"schedule": "fused", "chains": [{"legs": each} for each in legs]}
    (levada.folder / "plan.json").write_text(json.dumps(plan))
    assert ranks_of(on_ranks(levada, 5, *job, "--plan", "plan.json")) == set(range(5))
    expected = [np.convolve(np.convolve(2 * row, [1, 1, 1], "same"), [1, 1, 1], "same") for row in values]
    np.testing.assert_array_equal(np.fromfile(levada.folder / "out.bin", "<f4").reshape(50, -1), expected)


TWO_MODELS = """\
levada_graph: 1
actors:
  many: {actor: read-npy, settings: {path: small.npy}}
  small: {model: small.onnx}
  first: {actor: write-npy, settings: {path: first.npy}}
  few: {actor: read-npy, settings: {path: large.npy}}
  large: {model: large.onnx}
  second: {actor: write-npy, settings: {path: second.npy}}
channels:
  - many -> small
  - small.gemm22 -> first
  - few -> large
  - large.gemm22 -> second
"""


@pytest.mark.parametrize("schedule", ["auto", *(pytest.param(name, marks=slow) for name in SCHEDULES)])
def test_two_models_share_a_cluster(levada, schedule):
    small = write_job(levada.folder, 30, "small", side=16, seed=1)
    large = write_job(levada.folder, 17, "large", side=40, seed=2)
    (levada.folder / "g.yaml").write_text(TWO_MODELS)
    write_nodes(levada.folder, {"gflops": 2})
    report = on_ranks(levada, 4, "run", "g.yaml", "--schedule", schedule, "--pace", "nodes.yaml")
    check_outputs(levada.folder, {"outputs": ["first.npy", "second.npy"]}, [small[0], large[0]])
    assert ranks_of(report) == {0, 1, 2, 3}
    used = [{rank for leg in legs_of(report, chain) for rank in leg["ranks"]} for chain in (0, 1)]
    assert len(used[1]) >= 3  # The large model has three quarters of the work.


@slow
def test_a_rank_holds_only_its_own_weights(levada):
    write_job(levada.folder, 2, side=4, width=512)
    weights = (levada.folder / "net.onnx").stat().st_size
    peak = "import os, resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
    peak += "open(os.environ['OMPI_COMM_WORLD_RANK'], 'w').write(str(resource.getrusage(-1).ru_maxrss))"
    launch(levada.folder, mpirun(5, sys.executable, "-c", peak, levada.path, *INFER, "--schedule", "pipeline"))
    peaks = sorted(1024 * int((levada.folder / str(rank)).read_text()) for rank in range(1, 5))
    # A rank keeps its weights twice, and one layer has a quarter of them.
    assert peaks[0] < weights
    assert peaks[-1] < 2 * weights

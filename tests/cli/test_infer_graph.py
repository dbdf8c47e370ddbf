"""Models in graph files."""

import io

import numpy as np
import pytest
import yaml
from graphs import EXAMPLES, KERNEL, louder
from inferring import assert_close, noise, save, write_copy, write_dense, write_model
from PIL import Image

LOUDER = {"kernel": "louder.cl", "inputs": {"in": "f32"}, "outputs": {"out": "f32"}, "constants": {"gain": 2}}


def actor(name, path, **settings):
    return {"actor": name, "settings": {"path": path} | settings}


def model(path, **settings):
    return {"model": path, "settings": settings}


READ, WRITE = actor("read-npy", "x.npy"), actor("write-npy", "y.npy")


def write_graph(folder, *channels, **actors):
    (folder / "louder.cl").write_text(KERNEL)
    (folder / "g.yaml").write_text(yaml.safe_dump({"levada_graph": 1, "actors": actors, "channels": list(channels)}))


def test_two_models_keep_their_own_lengths_and_are_planned(levada, tmp_path, device):
    first, second = write_dense(tmp_path / "a.onnx"), write_dense(tmp_path / "b.onnx", 3, 9, batch=2)
    save(tmp_path, x=noise(1300, 6), u=noise(7, 3))
    ends = {"x": READ, "y": WRITE, "u": actor("read-npy", "u.npy"), "v": actor("write-npy", "v.npy")}
    write_graph(tmp_path, "x -> a -> y", "u -> b -> v", a=model("a.onnx", batch=100), b=model("b.onnx"), **ends)
    report = levada.json("run", "g.yaml", "--device", device["id"])
    assert_close(np.load(tmp_path / "y.npy"), first(noise(1300, 6)))
    assert_close(np.load(tmp_path / "v.npy"), second(noise(7, 3)))
    assert (report["unit"], report["items"]) == ("items", 1307)
    assert {name.split("/")[0] for name in report["plan"]["placement"]} == {"a", "b", *ends}
    assert levada.json("plan", "run", "g.yaml", "--device", device["id"])["plan"]["predicted_per_second"] > 0


@pytest.mark.parametrize("settings", [{}, {"batch": 4}])
def test_models_feed_each_other_and_share_a_reader(levada, tmp_path, settings):
    first, second = write_dense(tmp_path / "a.onnx"), write_dense(tmp_path / "b.onnx", 4, 6)
    write_model(tmp_path / "c.onnx", '(float[N, 6] "in.1", float[N, 6] b) => (float[N, 6] y) { y = Sub("in.1", b) }')
    values = noise(11, 6)
    save(tmp_path, x=values)
    models = {"first": model("a.onnx", **settings), "b": model("b.onnx"), "a": model("c.onnx")}
    write_graph(tmp_path, "x -> first -> b -> a.in.1 -> y", "x -> a.b", x=READ, y=WRITE, **models)
    report = levada.json("run", "g.yaml")
    assert_close(np.load(tmp_path / "y.npy"), second(first(values)) - values)
    assert (report["items"], report["plan"]["predicted_per_second"] > 0) == (11, True)


def test_a_kernel_after_a_model_sees_no_padding(levada, tmp_path):
    dense = write_dense(tmp_path / "m.onnx")
    save(tmp_path, x=noise(11, 6))
    ends = {"x": READ, "y": WRITE, "raw": actor("write", "y.bin")}
    write_graph(tmp_path, "x -> m -> k -> y", "m -> raw", m=model("m.onnx", batch=4), k=LOUDER, **ends)
    assert levada.json("run", "g.yaml")["plan"]["predicted_per_second"] > 0
    assert_close(np.load(tmp_path / "y.npy"), louder(dense(noise(11, 6))).ravel())
    assert_close(np.fromfile(tmp_path / "y.bin", np.float32), dense(noise(11, 6)).ravel())


def test_a_kernel_feeds_a_model(levada, tmp_path):
    dense = write_dense(tmp_path / "m.onnx")
    values = noise(6001, 6)
    save(tmp_path, x=values)
    actors = {"x": READ, "y": WRITE, "k": LOUDER, "copy": actor("write-npy", "copy.npy")}
    write_graph(tmp_path, "x -> k -> m -> y", "x -> copy", m=model("m.onnx"), **actors)
    levada.run("run", "g.yaml")
    assert_close(np.load(tmp_path / "y.npy"), dense(louder(values)))
    np.testing.assert_array_equal(np.load(tmp_path / "copy.npy"), values, strict=True)
    write_graph(tmp_path, "x -> k -> m -> y", "x -> copy", m=model("m.onnx", batch=8), **actors)
    assert "x.npy ends within an item of 192 bytes" in levada.run("run", "g.yaml", status=1).stderr


def test_a_kernel_refuses_tensors_of_unequal_length(levada, tmp_path):
    save(tmp_path, x=noise(16384), u=noise(32768))
    (tmp_path / "two.cl").write_text(KERNEL.replace("float gain", "LEVADA_BUFFER(const float, more), float gain"))
    two = LOUDER | {"kernel": "two.cl", "inputs": {"in": "f32", "more": "f32"}}
    write_graph(tmp_path, "x -> k.in -> y", "u -> k.more", x=READ, u=actor("read-npy", "u.npy"), k=two, y=WRITE)
    assert "x.npy and u.npy differ in length" in levada.run("run", "g.yaml", status=1).stderr


def test_a_modules_tensors_feed_a_model(levada, tmp_path, build):
    write_copy(tmp_path / "m.onnx", "[N, 4]", "int16")
    source = {"actor": "count-up", "settings": {"count": 12}}
    write_graph(tmp_path, "x -> m -> y", x=source, m=model("m.onnx"), y=WRITE)
    levada.run("run", "g.yaml", "--load", str(build / "tests/module_graph_actors.so"))
    np.testing.assert_array_equal(np.load(tmp_path / "y.npy"), np.arange(12, dtype=np.int16).reshape(3, 4), strict=True)


def test_pictures_become_labels_or_tensors(levada, tmp_path):
    write_model(tmp_path / "m.onnx", "(float[N, 3, H, W] x) => (float[N, 3, 1, 1] y) { y = GlobalAveragePool(x) }")
    colours = ["red", "lime", "blue"]
    (tmp_path / "names.txt").write_text("\n".join(colours))
    (tmp_path / "in").mkdir()
    for colour in colours:
        Image.new("RGB", (9, 5), colour).save(tmp_path / f"in/{colour}.png")
    readers = {"x": actor("read-pictures", "in"), "small": actor("read-pictures", "in", size=2, preprocess="unit")}
    top = actor("write-labels", "-", top=1, labels_path="names.txt")
    write_graph(tmp_path, "x -> m -> top", "small -> y", m=model("m.onnx"), top=top, y=WRITE, **readers)
    rows = [line.split("\t") for line in levada.run("run", "g.yaml").stdout.splitlines()[1:]]
    assert [(row[0], row[5]) for row in rows] == [(f"in/{colour}.png", colour) for colour in sorted(colours)]
    assert_close(np.load(tmp_path / "y.npy"), np.broadcast_to(np.eye(3)[::-1, :, None, None], (3, 3, 2, 2)))
    (tmp_path / "in").rename(tmp_path / "gone")
    levada.run("check", "g.yaml")


def test_the_example_names_a_rising_pitch(levada):
    frames = np.fromfile(EXAMPLES / "chirp.raw", "<i2").reshape(-1, 100).astype(float)
    ratios = np.linalg.norm(np.diff(frames), axis=1) / np.linalg.norm(frames, axis=1)
    nearest = np.abs(ratios[:, None] - 2 * np.sin(np.array([0.15, 0.45, 0.75]) / 2)).argmin(axis=1)
    table = np.loadtxt(io.StringIO(levada.run("run", str(EXAMPLES / "pitch.yaml")).stdout), str, skiprows=1)
    assert table[:, 5].tolist() == [["low", "middle", "high"][index] for index in nearest]


@pytest.mark.parametrize(
    ("channel", "actors", "message"),
    [
        ("x -> m -> y", {"m": model("absent.onnx")}, "absent.onnx"),
        ("x -> m -> y", {"m": model("m.onnx", bach=2)}, "did you mean 'batch'?"),
        ("x -> m -> y", {"m": model("m.onnx", batch=0)}, "batch is '0'"),
        ("x -> m.z -> y", {}, "unknown input 'z'"),
        ("x -> m", {"y": None}, "nothing reads 'm'"),
        ("m -> y", {}, "nothing feeds 'm.x'"),
        ("x -> m -> n -> y", {"n": model("m.onnx")}, "takes float32 [N, 6], but m has float32 [1, 4]"),
        ("x -> m -> y", {"y": {"actor": "write-labels"}}, "path is not set"),
        ("x -> m -> y", {"x": actor("read-pictures", "in", preprocess="no")}, "preprocess is 'no'"),
    ],
)
def test_check_finds_faults_without_the_data(levada, tmp_path, channel, actors, message):
    write_dense(tmp_path / "m.onnx")
    sound = {"x": READ, "m": model("m.onnx"), "y": WRITE}
    write_graph(tmp_path, "x -> m -> y", **sound)
    levada.run("check", "g.yaml")
    write_graph(tmp_path, channel, **{name: value for name, value in (sound | actors).items() if value})
    found = levada.run("check", "g.yaml", status=1).stderr
    assert found.startswith("levada: g.yaml:")
    assert message in found


@pytest.mark.parametrize(
    ("actors", "message"),
    [
        ({"y": actor("write-npy", "x.npy")}, "are one file"),
        ({"y": actor("write-npy", "m.onnx")}, "are one file"),
        ({"x": actor("read-pictures", "x.npy")}, "x.npy holds a tensor: read it with read-npy"),
    ],
)
def test_wrong_files_are_refused(levada, tmp_path, actors, message):
    write_dense(tmp_path / "m.onnx")
    save(tmp_path, x=noise(3, 6))
    write_graph(tmp_path, "x -> m -> y", **{"x": READ, "m": model("m.onnx"), "y": WRITE} | actors)
    assert message in levada.run("run", "g.yaml", status=2).stderr

"""What all the science actors share: conversions, tables, graph files, planning and `levada.apply`."""

import json
import threading
from pathlib import Path

import numpy as np
import pytest
from program import sets
from scipy import ndimage
from scipy import signal as filters
from scipy.io import wavfile

EXAMPLES = Path(__file__).resolve().parents[3] / "examples/graphs"
SOS = filters.butter(4, 0.2, output="sos")
PASS = [[1, 0, 0, 1, 0, 0]]


def write_graph(folder, actors, *channels):
    (folder / "graph.yaml").write_text(json.dumps({"levada_graph": 1, "actors": actors, "channels": channels}))


def actor(name, **settings):
    return {"actor": name, "settings": settings}


@pytest.mark.parametrize("dtype", ["?", "i1", "<i2", ">i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", ">f8", "g"])
def test_any_dtype_and_layout_is_taken(package, dtype):
    rng = np.random.default_rng(1)
    image = (rng.integers(0, 2, (700, 420)) * (256 if np.dtype(dtype).itemsize > 1 else 3)).astype(dtype)
    for view in [image, image.T, image[::-2, 1::3]]:
        before = view.copy()
        np.testing.assert_array_equal(package.apply("label", view), ndimage.label(view != 0)[0])
        np.testing.assert_array_equal(view, before)
    if dtype not in ("f2", "f4"):
        np.testing.assert_array_equal(package.apply("iir", image, sos=PASS), image.astype(float))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (np.inf, "inf"), (-np.inf, "-inf")])
def test_the_first_value_that_is_not_finite_is_named(package, levada, tmp_path, dtype, value, word):
    data = np.ones((400_000, 3), dtype)
    data[[333_333, 390_000], [2, 0]] = value
    for name, settings in [("label", {}), ("iir", {"sos": SOS, "chunk": 100_000})]:
        with pytest.raises(ValueError, match=rf"the input has {word} at \[333333, 2\]"):
            package.apply(name, data, **settings)
    np.save(tmp_path / "in.npy", data)
    assert f"in.npy has {word} at [333333, 2]" in levada.run("run", "label", "in.npy", "out.npy", status=1).stderr
    assert list(levada.everything()) == ["in.npy"]


@pytest.mark.parametrize("value", [256, -1, 0.5])
def test_a_value_that_the_actors_type_cannot_hold_is_refused(package, value):
    frames = np.zeros((2, 8, 8))
    frames[1, 2, 3] = value
    with pytest.raises(ValueError, match=rf"has {value} at \[1, 2, 3\]: expected whole numbers that uint8"):
        package.apply("mean-shift", frames, boxes=[1, 1, 4, 4])


def test_a_colour_picture_gives_pillows_luma(package, tmp_path):
    from PIL import Image

    picture = Image.fromarray(np.random.default_rng(2).integers(0, 256, (40, 50, 3), np.uint8))
    picture.save(tmp_path / "in.png")
    grey = np.asarray(picture.convert("L"))
    settings = {"points": [[row, 25] for row in range(40)], "ranges": [0, 140.5]}
    mask = package.apply("level-set", tmp_path / "in.png", **settings)
    np.testing.assert_array_equal(mask, package.apply("level-set", grey, **settings))
    assert 0 < np.count_nonzero(mask) < mask.size


def test_a_table_may_be_text_a_list_or_a_file(package, tmp_path):
    x = np.random.default_rng(3).standard_normal(500)
    rows = [[repr(float(value)) for value in row] for row in 2 * SOS]
    np.savetxt(tmp_path / "2024.csv", SOS, delimiter=",")
    np.save(tmp_path / "sos.npy", SOS)
    forms = [";".join(map(",".join, rows)), " ;\n".join(map(" ".join, rows)) + ";", str(SOS.tolist()), SOS.tolist()]
    lent = 2 * SOS
    for sos in [*forms, lent, tmp_path / "2024.csv", str(tmp_path / "sos.npy")]:
        np.testing.assert_allclose(package.apply("iir", x, sos=sos), filters.sosfilt(SOS, x), atol=1e-12)
    np.testing.assert_array_equal(lent, 2 * SOS)


@pytest.mark.parametrize(
    ("settings", "kind", "message"),
    [
        ({"sos": "1,0,0,1,0,0;1,2"}, ValueError, "row 2 of sos has the length 2, and the first has 6"),
        ({"sos": "1,nan,0,1,0,0"}, ValueError, "sos has 'nan': expected finite"),
        ({"sos": [[1, np.inf, 0, 1, 0, 0]]}, ValueError, r"sos has inf at \[0, 1\]"),
        ({"sos": "[]"}, ValueError, "sos has no numbers"),
        ({"sos": "absent.csv"}, FileNotFoundError, "absent.csv"),
        ({"sos": [["a"]]}, TypeError, "expected numbers"),
        ({"sos": PASS, "direct": [1, 2]}, ValueError, "takes no array as 'direct'"),
        ({"soss": PASS}, ValueError, "no setting 'soss'.*'sos'"),
        ({"sos": PASS, "chunck": 5}, ValueError, "did you mean 'chunk'"),
        ({"sos": PASS, "features": {"warp": True}}, ValueError, "warp"),
    ],
)
def test_bad_settings_are_refused(package, settings, kind, message):
    with pytest.raises(kind, match=message):
        package.apply("iir", np.ones(10), **settings)


def test_a_list_of_words_is_one_setting(package):
    def fields(boundary):
        return package.apply("fdtd", np.ones((6, 6, 6)), steps=20, boundary=boundary, output="fields")

    listed = fields(["periodic", "conducting", "periodic"])
    np.testing.assert_array_equal(listed, fields("periodic,conducting,periodic"))
    assert not np.array_equal(listed, fields("periodic"))


def test_bad_arguments_are_refused(package):
    with pytest.raises(ValueError, match="no science actor is named 'lable': expected label, "):
        package.apply("lable", [[1]])
    with pytest.raises(ValueError, match="masked"):
        package.apply("label", np.ma.masked_equal([[1, 2]], 2))
    with pytest.raises(TypeError, match="expected numbers"):
        package.apply("label", None)


def test_the_example_numbers_two_regions(levada, device):
    printed = levada.run("run", str(EXAMPLES / "regions.yaml"), "--device", device["id"]).stdout
    image = np.loadtxt(EXAMPLES / "regions.csv", delimiter=",")
    labels = ndimage.label(image >= 5)[0]
    expected = ndimage.label(np.isin(labels, [labels[1, 1], labels[4, 8]]))[0]
    np.testing.assert_array_equal(np.loadtxt(printed.splitlines(), delimiter=","), expected)
    assert expected.max() == 2
    levada.run("check", str(EXAMPLES / "regions.yaml"))


@pytest.mark.parametrize("seed", range(4))
def test_a_graph_joins_actors_whose_tokens_differ(levada, tmp_path, device, seed):
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((int(rng.integers(1, 3000)), 2)).astype(np.float32)
    first, second = map(int, rng.integers(1, 900, 2))
    folder = tmp_path / "job"
    folder.mkdir()
    wavfile.write(folder / "in.wav", 8000, x)
    np.savetxt(folder / "sos.csv", SOS, delimiter=",")
    actors = {
        "read": actor("read-array", path="in.wav"),
        "a": actor("iir", sos="sos.csv", chunk=first),
        "b": actor("iir", sos=SOS.tolist(), chunk=second if seed else first),
        "c": actor("iir", sos=PASS, chunk=second),
        "number": actor("label"),
        "twice": actor("write-array", path="twice.wav"),
        "same": actor("write-array", path="same.npy"),
        "labels": actor("write-array", path="labels.npy"),
    }
    channels = ["read -> a -> b -> twice", "read -> c -> same", "c -> number -> labels"]
    if not seed:  # With no adapter, the graph is static.
        del actors["number"], actors["labels"], channels[-1]
    write_graph(folder, actors, *channels)
    report = levada.json("run", "job/graph.yaml", "--device", device["id"])
    assert ("b/in" in report["plan"]["placement"]) == (seed > 0 and min(first, len(x)) != min(second, len(x)))
    rate, twice = wavfile.read(folder / "twice.wav")
    np.testing.assert_allclose(twice, filters.sosfilt(np.vstack([SOS, SOS]), x, axis=0), atol=1e-5)
    np.testing.assert_array_equal(np.load(folder / "same.npy"), x)
    assert rate == 8000
    if seed:
        assert "no adapter" in levada.run("plan", "run", "job/graph.yaml", status=2).stderr
        assert report["counts"] == {"number.components": 1}
        np.testing.assert_array_equal(np.load(folder / "labels.npy"), np.ones(x.shape))


@pytest.mark.parametrize(
    ("actors", "message"),
    [
        ([actor("read-npy", path="in.npy"), actor("write-array", path="out.npy")], "feed it from read-array"),
        ([actor("read-array", path="in.npy"), actor("write-npy", path="out.npy")], "pass it to write-array"),
        ([actor("read-array"), actor("write-array", path="out.npy")], "actor 'read': path is not set"),
        ([actor("read-array", path="in.npy"), actor("write-array", path="in.npy")], "are one file"),
        ([actor("read-array", path="in.npy"), actor("write-array", path="out.wav")], "rate"),
    ],
)
def test_a_faulty_graph_is_refused(levada, tmp_path, actors, message):
    np.save(tmp_path / "in.npy", np.ones((3, 3)))
    write_graph(tmp_path, {"read": actors[0], "number": actor("label"), "write": actors[1]}, "read -> number -> write")
    before = levada.everything()
    assert message in levada.run("run", "graph.yaml", status=2).stderr
    assert levada.everything() == before


@pytest.mark.parametrize(
    ("more", "channels", "message"),
    [
        ({"spare": actor("label")}, ["read -> spare"], "nothing reads 'spare'"),
        ({"spare": actor("write-array", path="x.npy")}, [], "nothing feeds 'spare.in'"),
        ({"spare": actor("write-array")}, ["read -> spare"], "path is not set"),
        ({"spare": actor("write-npy", path="x.npy")}, ["read -> spare"], "pass it to write-array"),
        ({"a": actor("label"), "b": actor("label")}, ["a -> b -> a"], "closes a loop"),
    ],
)
def test_a_check_goes_on_past_the_reader(levada, tmp_path, more, channels, message):
    ends = {"read": actor("read-array", path="absent.npy"), "write": actor("write-array", path="out.npy")}
    write_graph(tmp_path, ends | more, "read -> write", *channels)
    assert message in levada.run("check", "graph.yaml", status=1).stderr


def test_the_writer_takes_its_rate_from_the_command(levada, tmp_path):
    np.save(tmp_path / "in.npy", np.arange(5, dtype=np.float32))
    levada.run("run", "iir", "in.npy", "out.wav", *sets("sos=2,0,0,1,0,0", "rate=11025"))
    rate, sound = wavfile.read(tmp_path / "out.wav")
    assert (rate, sound.tolist()) == (11025, [0, 2, 4, 6, 8])


def test_only_long_work_is_planned_for_a_gpu(levada, tmp_path):
    """Nothing is rehearsed: the long job would take hours."""
    np.save(tmp_path / "in.npy", np.ones((1, 1, 1)))
    platform = str(EXAMPLES.parents[1] / "tests/cli/platform_v1.yaml")
    for steps, place in [(2, "cpu"), (10**7, "cuda")]:
        words = ["run", "fdtd", "in.npy", "out.npy", *sets("cells=100,100,100", f"steps={steps}")]
        report = levada.json("plan", "--platform", platform, *words)
        assert (report["plan"]["placement"]["transform"].split(":")[0], report["modelled"]) == (place, True)
    assert list(levada.everything()) == ["in.npy"]


def test_a_saved_plan_runs(levada, tmp_path):
    np.save(tmp_path / "in.npy", np.eye(4))
    levada.run("plan", "--verify", "--save", "plan.json", "run", "label", "in.npy", "out.npy")
    assert not (tmp_path / "out.npy").exists()
    levada.run("run", "label", "in.npy", "out.npy", "--plan", "plan.json")
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), np.diag([1, 2, 3, 4]))


def test_ctrl_c_stops_a_long_firing_and_leaves_no_file(levada, interrupt, tmp_path, device):
    np.save(tmp_path / "in.npy", np.ones((1, 1, 1)))
    words = ["run", "fdtd", "in.npy", "out.npy", "--device", device["id"], *sets("cells=64,64,64", "steps=10000000")]
    interrupt(words, after=1.5, within=100)
    assert list(levada.everything()) == ["in.npy"]


def test_calls_may_run_in_several_threads(package):
    images = np.random.default_rng(4).random((4, 300, 300)) > 0.5
    results = {}
    threads = [
        threading.Thread(target=lambda i=i: results.update({i: package.apply("label", images[i])})) for i in range(4)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    for i, image in enumerate(images):
        np.testing.assert_array_equal(results[i], ndimage.label(image)[0])

"""Whole networks through `levada infer`, against ONNX Runtime.

LEVADA_TEST_MODELS may name a folder that families.py wrote, whose networks are then tested in place of the small ones.
"""

import functools
import importlib
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from made_up import draw_pictures, restore_weights

READY = os.environ.get("LEVADA_TEST_MODELS")
SCRIPTED = [
    "resnet", "resnext", "vgg", "alexnet", "googlenet", "inception_v3", "squeezenet", "densenet", "shufflenet",
    "mobilenet_v2", "mobilenet_v3", "efficientnet", "tiny_yolo", "vit",
]  # fmt: skip
NAMES = sorted(path.stem for path in Path(READY).glob("*.onnx")) if READY else [*SCRIPTED, "vit-dynamo"]
PHOTOGRAPHS = ["astronaut.png", "camera.png", "chelsea.png", "coffee.png", "motorcycle_left.png", "rocket.jpg"]
MIB = 1 << 20


def need(name):
    """CI has every package. A machine that is given ready networks may not."""
    return pytest.importorskip(name) if READY else importlib.import_module(name)


def run(*command):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    return result.stdout


def oracle(path, inputs):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"]).run(None, inputs)


@pytest.fixture
def check(build, device, tmp_path):
    def compare(path, inputs, expected, *flags):
        words = []
        for number, (name, values) in enumerate(inputs.items()):
            np.save(tmp_path / f"{number}.npy", values)
            words.append(f"{name}={tmp_path / f'{number}.npy'}")
        words += [*flags, "--device", device["id"], "--out", tmp_path / "out", "--json"]
        report = json.loads(run(build / "levada", "infer", path, *words))
        assert device["id"] in report["plan"]["placement"].values()
        for file, theirs in zip(report["outputs"], expected, strict=True):
            ours = np.load(file)
            assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
            assert np.abs(ours - theirs).max() <= (1e-3 * np.abs(theirs).max() if ours.dtype.kind == "f" else 0)

    return compare


@pytest.fixture(scope="module")
def case(tmp_path_factory):
    """Gives a network's path, five pictures, and ONNX Runtime's outputs for them."""
    folder = tmp_path_factory.mktemp("families")

    @functools.cache
    def prepare(name):
        path = folder / f"{name}.onnx"
        if READY:
            onnx.save(restore_weights(onnx.load(Path(READY) / path.name)), path)
        else:
            family, _, exporter = name.partition("-")
            need("families").write(need("families").SMALL[family], path, exporter or "script")
        given = onnx.load(path).graph.input[0]
        pictures = draw_pictures(5, given.type.tensor_type.shape.dim[-1].dim_value, seed=1)
        expected = oracle(path, {given.name: pictures})
        for output in expected:  # Or a network that ignored its input could pass.
            assert np.abs(output[0] - output[1]).max() > 0.02 * np.abs(output).max()
        return path, pictures, expected

    return prepare


@pytest.mark.parametrize("name", NAMES)
def test_a_symbolic_batch_with_a_partial_last_one(case, check, name):
    path, pictures, expected = case(name)
    check(path, {"pictures": pictures}, expected, "--batch=3")


@pytest.mark.parametrize("name", NAMES)
def test_a_batch_fixed_at_one(case, check, tmp_path, name):
    path, pictures, expected = case(name)
    model = onnx.load(path)
    for terminal in [model.graph.input[0], *model.graph.output]:
        terminal.type.tensor_type.shape.dim[0].dim_value = 1
    onnx.save(model, tmp_path / "fixed.onnx")
    check(tmp_path / "fixed.onnx", {"pictures": pictures[:2]}, [output[:2] for output in expected])


SHORT = {"n_timesteps": 60, "learning_starts": 50, "batch_size": 8, "buffer_size": 60}
PICTURES = {"policy": "CnnPolicy", "features_dim": 16, "frame_stack": 2, "env.height": 36, "env.width": 45}
POLICIES = {
    "duelling": ("dqn", "CartPole-v1", {"dueling": True, "activation_fn": "tanh", "normalize": True}),
    "ddpg": ("ddpg", "Pendulum-v1", {}),
    "sac": ("sac", "Pendulum-v1", {"use_sde": True, "normalize": "dict(clip_obs=1.5)"}),
    "pictures": ("dqn", "Catch-v0", PICTURES),
    "dict": ("sac", "shapes:Shapes-v0", {"normalize": True, "env.sees": "started"}),
}


def draw_observations(generator, given):
    kind = given.type.tensor_type
    shape = [200] + [axis.dim_value for axis in kind.shape.dim[1:]]
    dtype = onnx.helper.tensor_dtype_to_np_dtype(kind.elem_type)
    if dtype == np.uint8:
        return np.uint8(generator.integers(256, size=shape) * (generator.random([*shape[:-1], 1]) < 0.2))
    return (generator.normal(size=shape) * 2).astype(dtype)


def excite(generator, model):
    """After so short a run, the actions would hardly depend on the observation."""
    for tensor in model.graph.initializer:
        if len(tensor.dims) > 1 and tensor.data_type == onnx.TensorProto.FLOAT:
            weights = onnx.numpy_helper.to_array(tensor)
            tensor.CopyFrom(
                onnx.numpy_helper.from_array(
                    np.float32(generator.normal(size=weights.shape)) * 3 * weights.std(), tensor.name
                )
            )
    return model


@pytest.mark.parametrize("name", POLICIES)
def test_our_own_policies(train, check, monkeypatch, name):
    algorithm, env, settings = POLICIES[name]
    if ":" in env:
        need("gymnasium")
        monkeypatch.chdir(Path(__file__).parents[1] / "rl")
    path = train(algorithm, env, "--config=none", "--device=cpu", **SHORT | settings)[1].with_suffix(".onnx")
    generator = np.random.default_rng(0)
    model = excite(generator, onnx.load(path))
    onnx.save(model, path)
    inputs = {given.name: draw_observations(generator, given) for given in model.graph.input}
    expected = oracle(path, inputs)
    assert len(np.unique(expected[0], axis=0)) > 1
    check(path, inputs, expected, "--batch=64")


@pytest.fixture(scope="module")
def pretrained(tmp_path_factory):
    """Gives ResNet-18's path, some photographs, and ONNX Runtime's scores for them as torchvision prepares them."""
    timm, torch, transforms = need("timm"), need("torch"), need("torchvision.transforms")
    try:
        network = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    except OSError as error:
        pytest.skip(f"cannot get timm/resnet18.a1_in1k from the model hub: {error}")
    prepare = transforms.Compose([
        transforms.Resize(256), transforms.CenterCrop(224), transforms.ToTensor(),
        transforms.Normalize(timm.data.IMAGENET_DEFAULT_MEAN, timm.data.IMAGENET_DEFAULT_STD),
    ])  # fmt: skip
    files = [Path(need("skimage.data").__file__).with_name(name) for name in PHOTOGRAPHS]
    pictures = torch.stack([prepare(need("PIL.Image").open(file).convert("RGB")) for file in files])
    path = tmp_path_factory.mktemp("pretrained") / "resnet18.onnx"
    need("families").export(network, pictures[:2], path, "script")
    return path, files, oracle(path, {"pictures": pictures.numpy()})[0]


def test_a_pretrained_network_gives_the_same_top_five_on_photographs(build, device, pretrained):
    path, files, scores = pretrained
    flags = ["--top=5", "--set=preprocess=imagenet", "--device", device["id"], "--json"]
    ranked = json.loads(run(build / "levada", "infer", path, *files, *flags))["top"]
    assert [item["classes"] for item in ranked] == np.argsort(-scores)[:, :5].tolist()
    assert ranked[PHOTOGRAPHS.index("coffee.png")]["classes"][0] == 967  # ImageNet's espresso.
    np.testing.assert_allclose(
        [item["scores"] for item in ranked], -np.sort(-scores)[:, :5], atol=1e-3 * np.abs(scores).max()
    )


def peak_bytes(*command):
    """A child's peak starts from its parent's, so the parent has to be a small one."""
    watch = "import os, sys; _, bad, used = os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)"
    return 1024 * int(
        run(sys.executable, "-Sc", f"{watch}; print(used.ru_maxrss); sys.exit(bad != 0)", *command).split()[-1]
    )


@pytest.mark.skipif(bool(READY), reason="takes the small ResNeXt")
def test_memory_is_bounded_by_the_weights_whatever_the_items(build, case, tmp_path):
    path, pictures, _ = case("resnext")
    peaks = []
    for items in (100, 1000):  # The second file has 47 MiB.
        np.save(tmp_path / "many.npy", np.resize(pictures, (items, *pictures.shape[1:])))
        flags = ["--device=cpu", "--batch=4", "--out", tmp_path / str(items)]
        peaks.append(peak_bytes(build / "levada", "infer", path, tmp_path / "many.npy", *flags))
    assert max(peaks) < 2.5 * path.stat().st_size + 100 * MIB
    assert peaks[1] < peaks[0] + 15 * MIB

"""Exported policies, against the live one and against Stable-Baselines3's `predict`."""

import ctypes
import functools
import json
import pickle
import re
import subprocess
from pathlib import Path

import gymnasium
import numpy as np
import onnx
import onnxruntime
import pytest
import sb3_contrib
import stable_baselines3 as sb3
import test_frames
import torch
from gymnasium import spaces
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from shapes import GRID, MIXED, STARTED
from stable_baselines3.common.vec_env import DummyVecEnv
from test_lag import one_torch_thread  # noqa: F401
from test_normalize import with_statistics

RECORDED = 'Recorded */ /* ??/ "é" \\'
BOUNDS = spaces.Box(np.float32([-1, 2, -300, 4]), np.float32([3, 7, -0.1, 4]))
STRICT = [
    "-Wall",
    "-Wextra",
    "-pedantic",
    "-Werror",
    "-Wconversion",
    "-Wdouble-promotion",
    "-Wshadow",
    "-ffreestanding",
]
SHORT = {"n_timesteps": 60, "learning_starts": 50, "batch_size": 8, "buffer_size": 60, "seed": 2}


def run(*command):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.fixture
def modules(build):
    return ["--load", build / "tests/module_recorded.so", "--load", build / "examples/qrdqn.so"]


@pytest.fixture
def levada(build, modules):
    return lambda *words: json.loads(run(build / "levada", *words, *modules, "--json"))


def compile_alone(*sources, flags=()):
    """With no library at all, so that a call of one fails to link."""
    library = sources[0].with_suffix(".so")
    alone = ["-nostdlib", "-fno-stack-protector", "-Wl,--no-undefined", "-shared", "-fPIC"]
    run("gcc", "-std=c99", "-O2", *STRICT, *alone, *flags, *sources, "-o", library)
    return ctypes.CDLL(str(library))


def call(function, arguments, action):
    return function(*[np.asarray(each).ctypes for each in (*arguments, action)])


class Exports:
    """A run's policy as ONNX and as C, each of which takes batches of observations under the names of its inputs."""

    def __init__(self, levada, folder, out):
        self.source, self.model = out / "policy.c", out / "policy.onnx"
        self.report = levada("export", folder, "--c", self.source, "--onnx", self.model)
        onnx.checker.check_model(self.model, full_check=True)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(self.model, options, providers=["CPUExecutionProvider"])

    @functools.cached_property
    def function(self):
        return compile_alone(self.source).policy_act

    def check(self, inputs, *references):
        (actions,) = self.session.run(None, inputs)
        from_c = np.zeros_like(actions)
        for i in range(len(actions)):
            assert call(self.function, [batch[i : i + 1] for batch in inputs.values()], from_c[i : i + 1]) == 1
        assert len(np.unique(actions, axis=0)) > 2
        for expected in references:
            assert (actions.shape, actions.dtype) == (expected.shape, expected.dtype)
            tolerance = 2e-5 * np.abs(expected).max(0) if actions.dtype == np.float32 else 0
            assert np.all(np.abs(actions - expected) <= tolerance)
            assert np.all(np.abs(from_c - expected) <= tolerance)
        for size in (0, 1):
            (few,) = self.session.run(None, {name: batch[:size] for name, batch in inputs.items()})
            np.testing.assert_allclose(few, actions[:size], rtol=1e-4, atol=1e-4)
        return actions, from_c


def sharpen(path):
    """After so short a run, the actions would hardly depend on the observation."""
    with safe_open(path, "np") as file:
        metadata = file.metadata()
    weights = {key: value * (2.5 if key.endswith("weight") else 0.3) for key, value in load_file(path).items()}
    save_file(weights, path, metadata)


def predict(algorithm, path, observation_space, action_space, observations, settings):
    env = gymnasium.Env()
    env.observation_space, env.action_space = observation_space, action_space
    venv = DummyVecEnv([lambda: env])
    if settings.get("normalize"):
        observations = with_statistics(venv, path).normalize_obs(observations)
    activation = torch.nn.Tanh if settings.get("activation_fn") == "tanh" else torch.nn.ReLU
    arguments = {"net_arch": settings["net_arch"], "activation_fn": activation}
    arguments |= {key: settings[key] for key in ["n_quantiles", "clip_mean"] if key in settings}
    kind = getattr(sb3_contrib if algorithm == "qrdqn" else sb3, algorithm.upper())
    policy = "MultiInputPolicy" if isinstance(observation_space, spaces.Dict) else "MlpPolicy"
    more = {"use_sde": True} if "use_sde" in settings else {}
    model = kind(policy, venv, buffer_size=1, policy_kwargs=arguments, device="cpu", **more)
    model.policy.load_state_dict(load_file(path))
    return model.predict(observations, deterministic=True)[0]


WILD = {"env.wild": "yes", "normalize": "dict(clip_obs=1.5)"}
POLICIES = {
    "dqn": ("dqn", {"net_arch": [19, 33]}),
    "dqn-duelling-normalised": ("dqn", {"net_arch": [21], "dueling": True, "activation_fn": "tanh"} | WILD),
    "dqn-linear": ("dqn", {"net_arch": [], "env.first": -(2**63)}),
    "qrdqn": ("qrdqn", {"net_arch": [17], "n_quantiles": 5, "env.first": 2**40}),
    "ddpg": ("ddpg", {"net_arch": [30, 7, 22]}),
    "td3-normalised": ("td3", {"net_arch": [18, 18], "activation_fn": "tanh"} | WILD),
    "sac": ("sac", {"net_arch": []}),
    "sac-sde-clipped": ("sac", {"net_arch": [12], "use_sde": True, "clip_mean": 0.5}),
    "sac-normalised": ("sac", {"net_arch": [32, 16]} | WILD),
}


@pytest.mark.parametrize("name", POLICIES)
def test_exports_act_as_the_live_policy_with_its_start_bounds_and_normalising(train, levada, modules, tmp_path, name):
    algorithm, settings = POLICIES[name]
    _, path = train(algorithm, RECORDED, *modules, "--config=none", "--device=cpu", **SHORT | settings)
    levada("export", path.parent, "--onnx", tmp_path / "again.onnx")
    assert path.with_suffix(".onnx").read_bytes() == (tmp_path / "again.onnx").read_bytes()
    sharpen(path)
    levada("eval", path.parent, "--episodes=1", f"--set=env.record={tmp_path / 'record'}")
    record = np.loadtxt(tmp_path / "record", str)
    observations, box = np.float32(record[:, :5]), spaces.Box(-np.inf, np.inf, (5,))
    if "dqn" in algorithm:  # SB3 counts its actions from 0, whatever the space's start.
        live = record[:, 5].astype(np.int64)
        theirs = predict(algorithm, path, box, spaces.Discrete(4), observations, settings) + settings.get(
            "env.first", -7
        )
    else:
        live, theirs = np.float32(record[:, 5:]), predict(algorithm, path, box, BOUNDS, observations, settings)
    exports = Exports(levada, path.parent, tmp_path)
    for actions in exports.check({"observation": observations}, live, theirs):
        assert "dqn" in algorithm or all(map(BOUNDS.contains, actions))
    assert exports.session.get_modelmeta().custom_metadata_map == {"algorithm": algorithm, "environment": RECORDED}


@pytest.fixture
def played(train, levada, tmp_path, monkeypatch):
    """Trains on Shapes-v0, and gives the policy's path with the observations and actions of an evaluation."""
    monkeypatch.chdir(Path(__file__).parent)

    def play(algorithm, settings):
        _, path = train(algorithm, "shapes:Shapes-v0", "--config=none", "--device=cpu", **SHORT | settings)
        sharpen(path)
        levada("eval", path.parent, "--episodes=30", f"--set=env.record={tmp_path / 'record'}")
        observations, actions = zip(*pickle.loads((tmp_path / "record").read_bytes()), strict=True)
        return path, observations, np.array(actions)

    return play


def test_a_dict_has_one_layout_in_training_and_in_both_exports(played, levada, tmp_path):
    settings = {"net_arch": [25], "normalize": "dict(clip_obs=1.5)", "env.sees": "started"}
    path, observations, live = played("sac", settings)
    batches = {key: np.array([each[key] for each in observations]) for key in sorted(MIXED)}
    from_zero = batches | {key: batches[key] - space.start for key, space in STARTED.items()}
    theirs = predict("sac", path, spaces.Dict(MIXED), GRID, from_zero, settings)
    exports = Exports(levada, path.parent, tmp_path)
    exports.check(batches, live, theirs)
    assert re.fullmatch(r"action_\d+", exports.session.get_outputs()[0].name)


def test_discrete_observations_and_actions_count_from_their_starts(played, levada, tmp_path):
    settings = {"net_arch": [], "normalize": True, "env.sees": "cell", "env.does": "cell"}
    path, observations, live = played("dqn", settings)
    cells, space = np.array(observations), spaces.Discrete(9)
    theirs = predict("dqn", path, space, space, cells - 4, {"net_arch": []}) + 4
    Exports(levada, path.parent, tmp_path).check({"observation": cells}, live, theirs)


def test_stacked_frames_come_in_on_the_last_axis(played, levada, tmp_path):
    path, observations, live = played(
        "ddpg", {"net_arch": [12], "frame_stack": 2, "normalize": True, "env.sees": "nameless"}
    )
    frames = np.array([each[""] for each in observations])  # ONNX has no input without a name.
    starts = np.array([step % 7 == 0 or step % 11 == 0 for step in range(len(frames))])
    earlier = np.where(starts[:, None, None], 0, np.roll(frames, 1, axis=0))
    Exports(levada, path.parent, tmp_path).check({"observation": np.concatenate([earlier, frames], -1)}, live)


def test_a_released_run_is_exported(levada, tmp_path):
    folder, env = Path(__file__).parents[2] / "cli/run_v1", gymnasium.make("CartPole-v1")
    session = Exports(levada, folder, tmp_path).session
    observation, _ = env.reset(seed=0)
    for _ in range(500):
        observation, _, fallen, _, _ = env.step(session.run(["action"], {"observation": observation[None]})[0][0])
        assert not fallen


@pytest.fixture
def source(train, levada, modules, tmp_path):
    """Exports a normalising policy, and gives the C file and the policy's."""

    def export(algorithm, *flags, file="policy.c"):
        _, path = train(
            algorithm, RECORDED, *modules, "--config=none", "--device=cpu", net_arch=[40, 9], **SHORT | WILD
        )
        return tmp_path / file, path, levada("export", path.parent, "--c", tmp_path / file, *flags)

    return export


def test_two_policies_link_together_and_with_cpp(source, tmp_path):
    first, second = source("dqn", file="2-legs.v1.c")[0], source("sac", "--name=arm")[0]
    (tmp_path / "main.cpp").write_text(f"""
        extern "C" int policy_2_legs_v1_act(const float *, long long *);
        #include "{second.name}"
        int main() {{
          float observation[5] = {{0}}, action[4];
          long long choice = 0;
          return !(policy_2_legs_v1_act(observation, &choice) && choice < 0 && arm_act(observation, action));
        }}""")
    library = compile_alone(first, second, flags=["-Os"])
    assert run("nm", "-D", "--defined-only", "-j", library._name).split() == ["arm_act", "policy_2_legs_v1_act"]
    run("g++", "-std=c++11", *STRICT[:-1], tmp_path / "main.cpp", library._name, "-o", tmp_path / "main")
    run(tmp_path / "main")
    run("g++", "-xc++", *STRICT, "-fsyntax-only", first)


def test_the_c_file_has_exact_weights_and_states_its_sizes(source, tmp_path):
    file, path, report = source("ddpg")
    words = file.read_text("ascii")
    arrays = [
        np.float32(re.findall(r"(\S+)f,", body))
        for body in re.findall(r"const float \w+\[\d+\] = {(.*?)}", words, re.S)
    ]
    saved = load_file(path)
    for layer in (0, 2, 4):
        values = np.concatenate([saved[f"actor.mu.{layer}.{kind}"].ravel() for kind in ("weight", "bias")])
        assert any(np.array_equal(values, array) for array in arrays)
    assert report["flash_bytes"] == sum(array.nbytes for array in arrays)
    assert f"Flash: {report['flash_bytes']} bytes" in words
    assert f"Stack: {report['stack_bytes']} bytes" in words
    run("gcc", "-O0", "-fstack-usage", "-fno-stack-protector", "-c", file, "-o", tmp_path / "policy.o")
    used = int(re.search(r"policy_act\s+(\d+)", (tmp_path / "policy.su").read_text())[1])
    assert report["stack_bytes"] <= used < report["stack_bytes"] + 256
    assert run("size", tmp_path / "policy.o").split()[7:9] == ["0", "0"]  # No data that is not constant.


def test_the_c_tanh_is_within_three_units_of_the_last_place(source, tmp_path):
    file = source("ddpg")[0]
    loop = "void each(float *x, int n) { while (n--) x[n] = policy_tanh(x[n]); }"
    (tmp_path / "each.c").write_text(f'#include "{file.name}"\n{loop}\n')
    every_size = np.arange(0, 0x7F800000, 1009, np.uint32).view(np.float32)
    inputs = np.concatenate([every_size, -every_size, np.float32([np.inf, -np.inf, np.nan])])
    outputs, exact = inputs.copy(), np.tanh(np.float64(inputs))
    compile_alone(tmp_path / "each.c").each(outputs.ctypes, len(outputs))
    assert np.isnan(outputs[-1])
    assert np.abs(outputs[:-1]).max() == 1
    assert np.all(np.abs(outputs - exact)[:-1] <= 3 * np.spacing(np.abs(np.float32(exact[:-1]))))


@pytest.mark.parametrize(("algorithm", "dtype"), [("dqn", np.int64), ("ddpg", np.float32)])
def test_the_c_function_gives_no_action_for_a_nan(source, algorithm, dtype):
    action = np.full(4, 99, dtype)
    assert call(compile_alone(source(algorithm)[0]).policy_act, [np.float32([0, 0, np.nan, 0, 0])], action) == 0
    assert np.all(action == 99)


def test_pictures_go_in_as_stacked_bytes_and_give_the_live_actions(build, levada, train, tmp_path):
    case = test_frames.CASES["colour"]
    weights, _, _, actions, seen = test_frames.reference(case)
    test_frames.run_probe(build, tmp_path, {"id": "cpu"}, case)
    _, policy = train("dqn", "Catch-v0", "--device", "cpu", **test_frames.settings_of(case) | {"n_timesteps": 1})
    assert policy.with_suffix(".onnx").exists()
    save_file(weights, policy)
    exports = Exports(levada, policy.parent, tmp_path)
    exports.check({"observation": seen}, actions[:, 0], np.int64(np.fromfile(tmp_path / "greedy", np.float32)))

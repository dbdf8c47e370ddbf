"""Normalising, against Stable-Baselines3's VecNormalize. test_extensions.py has it with lag, n-step returns and
priorities."""

import csv
import json
import shutil
import subprocess
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import stable_baselines3 as sb3
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from shapes import Shapes
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import DummyVecEnv, VecFrameStack, VecNormalize
from test_lag import one_torch_thread, two_cores  # noqa: F401
from test_loop import LOOPS, RATE, STEPS, Spiral

LAYERS = [23, 18]
VERSION_1 = Path(__file__).with_name("normalized_v1")
CASES = {
    "dqn-bursts": {"clip_reward": 0.8, "gamma": 0.5, "epsilon": 0.01},
    "dqn-envs": {"norm_obs": False},
    "dqn-episodes": {"norm_reward": False},
    "ddpg-every-step": {},
    "ddpg-envs": {},
    "ddpg-episodes": {"clip_reward": 1.5},
}


def statistics_of(path):
    with safe_open(path, "np") as file:
        return json.loads(file.metadata()["levada_normalize"])


def with_statistics(venv, path):
    """As docs/training.md shows."""
    saved = statistics_of(path)
    keys = [part["key"] for part in saved["obs_rms"] if part["key"] is not None]
    env = VecNormalize(venv, training=False, norm_obs_keys=keys or None, **saved["settings"])
    for part in saved["obs_rms"]:
        rms = env.obs_rms[part["key"]] if keys else env.obs_rms
        rms.mean.flat, rms.var.flat, rms.count = part["mean"], part["var"], part["count"]
    vars(env.ret_rms).update(saved["ret_rms"])
    return env


@pytest.fixture
def spiral(build):
    return ["Spiral-v0", "--load", build / "tests/module_spiral.so", "--config", "none", "--steps", STEPS, "--seed", 5]


def assert_same_moments(path, env, tolerance=1e-4):
    saved = statistics_of(path)
    pairs = [(saved["ret_rms"], env.ret_rms)]
    for part in saved["obs_rms"]:
        pairs.append((part, env.obs_rms if part["key"] is None else env.obs_rms[part["key"]]))
    assert (len(pairs) > 1) == env.norm_obs
    for ours, theirs in pairs:
        assert ours["count"] == pytest.approx(theirs.count, rel=1e-12)
        for name in ["mean", "var"]:
            np.testing.assert_allclose(ours[name], np.ravel(getattr(theirs, name)), rtol=tolerance, atol=tolerance)


def compare(train, job, algorithm, env, settings, normalize, placements, **only_ours):
    """Trains on `job` with each list of flags, and SB3 on `env`, from the same weights."""
    settings = settings | {"buffer_size": 1, "learning_starts": 0, "batch_size": 3, "learning_rate": RATE}
    ours = {key: list(value) if isinstance(value, tuple) else value for key, value in settings.items()}
    ours |= {"n_envs": env.num_envs, "net_arch": LAYERS, "normalize": normalize or True} | only_ours
    before = load_file(train(algorithm, *job, "--device=cpu", **ours | {"gradient_steps": 0})[1])
    parts = getattr(env.observation_space, "spaces", {})
    boxes = [key for key, part in parts.items() if isinstance(part, gymnasium.spaces.Box)]
    env = VecNormalize(env, norm_obs_keys=boxes or None, **{"gamma": settings.get("gamma", 0.99)} | normalize)
    policy = "MultiInputPolicy" if parts else "MlpPolicy"
    model = getattr(sb3, algorithm.upper())(policy, env, policy_kwargs={"net_arch": LAYERS}, device="cpu", **settings)
    model.policy.load_state_dict(before)
    model.learn(STEPS)
    for flags in placements:
        _, path = train(algorithm, *job, *flags, **ours)
        after = load_file(path)
        for key, expected in model.policy.state_dict().items():
            assert torch.linalg.norm(after[key] - expected) < 2e-3 * torch.linalg.norm(expected - before[key]), key
        assert_same_moments(path, env)


def compare_on_spiral(train, spiral, name, *placements):
    algorithm, n_envs, settings = LOOPS[name]
    env = DummyVecEnv([lambda: Spiral(algorithm == "dqn")] * n_envs)
    compare(train, spiral, algorithm, env, settings, CASES[name], placements)


@pytest.mark.parametrize("name", CASES)
def test_a_normalised_run_is_sb3s(train, spiral, device, name):
    if device["id"] == "cpu" or device["kind"] == "gpu":
        compare_on_spiral(train, spiral, name, ["--device", device["id"]])
    else:  # Only these two touch the statistics, and a learner takes long to compile.
        compare_on_spiral(train, spiral, name, ["--device", device["id"], "--place=learn=cpu", "--place=act=cpu"])


def test_every_placement_is_sb3s(train, spiral, accelerator):
    groups = ["act", "act store"]
    if accelerator["kind"] == "gpu":
        groups += ["store", "learn", "act learn", "store learn"]
    flags = [[f"--place={actor}={accelerator['id']}" for actor in group.split()] for group in groups]
    compare_on_spiral(train, spiral, "ddpg-every-step", *[["--device=cpu", *each] for each in flags])


def test_the_boxes_of_a_dict_are_normalised_when_drawn_and_its_one_hots_are_not(train, monkeypatch):
    monkeypatch.chdir(Path(__file__).parent)
    job = ["shapes:Shapes-v0", "--set=env.sees=mixed", "--config=none", "--steps", STEPS, "--seed=5"]
    env = DummyVecEnv([lambda: Shapes("mixed")])
    env.observation_space = gymnasium.spaces.Dict(dict(env.observation_space))  # In the order of the keys.
    compare(train, job, "ddpg", env, {}, {}, [["--device=cpu"]])


def test_stacked_frames_are_stored_raw_and_normalised_when_drawn(train, spiral):
    env = VecFrameStack(DummyVecEnv([lambda: Spiral(False)] * 2), 3)
    compare(train, spiral, "ddpg", env, {}, {}, [["--device=cpu"]], frame_stack=3)


def test_a_normalised_td3_run_is_sb3s(train, spiral):
    env = DummyVecEnv([lambda: Spiral(False)])
    compare(train, spiral, "td3", env, {"target_policy_noise": 0}, {}, [["--device=cpu"]])


def test_returns_are_logged_and_evaluated_raw(train, spiral):
    settings = {"net_arch": LAYERS, "learning_starts": STEPS, "eval_episodes": 6}

    def returns(path):
        with path.with_name("progress.csv").open() as file:
            return [row["rollout/ep_rew_mean"] for row in csv.DictReader(file)]

    plain, plain_path = train("ddpg", *spiral, **settings)
    report, path = train("ddpg", *spiral, normalize="dict(clip_obs=1.2)", **settings)
    assert returns(path) == returns(plain_path)
    assert set(plain["plan"]["placement"]) == {"env", "act", "store", "learn"}

    env = with_statistics(DummyVecEnv([lambda: Spiral(False)]), path)
    env.norm_reward = False
    model = sb3.DDPG("MlpPolicy", env, buffer_size=1, policy_kwargs={"net_arch": LAYERS}, device="cpu")
    model.policy.load_state_dict(load_file(path), strict=True)
    assert report["eval_return"] == pytest.approx(evaluate_policy(model, env, 6, warn=False)[0], rel=1e-5)
    assert report["eval_return"] != pytest.approx(plain["eval_return"], rel=1e-3)


@two_cores
@pytest.mark.parametrize("train_freq", [1, 5])
def test_a_normalised_run_repeats_however_it_is_spread(train, tmp_path, train_freq):
    settings = {"normalize": True, "n_envs": 3, "n_steps": 2, "net_arch": [16], "batch_size": 16, "lag": 2}
    job = ["ddpg", "Pendulum-v1", "--config", "none", "--seed", 3, "--steps", 4000]
    expected = train(*job, "--device=cpu", "--threads=1", train_freq=train_freq, **settings)[1].read_bytes()
    actors = ["env", "normalize", "act", "moments", "store", "learn"]
    for workers in ["000011", "000111", "010101", "110100"]:
        plan = {"levada_plan": 1, "placement": dict.fromkeys(actors, "cpu"), "cores": 2, "fixed": True}
        (tmp_path / "plan.json").write_text(
            json.dumps(plan | {"workers": dict(zip(actors, map(int, workers), strict=True))})
        )
        _, path = train(*job, "--plan", tmp_path / "plan.json", train_freq=train_freq, **settings)
        assert path.read_bytes() == expected, workers


def evaluate(build, folder):
    return subprocess.run([build / "levada", "eval", folder, "--json"], capture_output=True, text=True, check=False)


def test_statistics_of_version_1_are_read(build):
    env = with_statistics(DummyVecEnv([lambda: gymnasium.make("CartPole-v1")]), VERSION_1 / "policy.safetensors")
    assert env.obs_rms.count > 1000
    assert json.loads(evaluate(build, VERSION_1).stdout)["eval_return"] == 500


def spoil(saved, **changes):
    return saved | {"obs_rms": [saved["obs_rms"][0] | changes]}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda saved: None, "it has no statistics"),
        (lambda saved: saved | {"version": 2}, "use a newer release"),
        (lambda saved: saved | {"settings": saved["settings"] | {"norm_obs": False}}, "trained on raw observations"),
        (lambda saved: spoil(saved, start=1), "are damaged, or are not for 4 floats"),
        (lambda saved: spoil(saved, start=-1), "are damaged"),
        (lambda saved: spoil(saved, var=[1, 1, -1, 1]), "are damaged"),
        (lambda saved: spoil(saved, mean=[0, 0, "0", 0]), "are damaged"),
        (lambda saved: spoil(saved, mean=[0, 0, 0]), "are damaged"),
        (lambda saved: "{", "are damaged"),
    ],
)
def test_a_policy_without_its_own_statistics_is_refused(build, tmp_path, change, message):
    path = shutil.copytree(VERSION_1, tmp_path / "run") / "policy.safetensors"
    changed = change(statistics_of(path))
    metadata = changed and {"levada_normalize": changed if isinstance(changed, str) else json.dumps(changed)}
    save_file(load_file(VERSION_1 / path.name), path, metadata)
    result = evaluate(build, path.parent)
    assert result.returncode == 2
    assert message in result.stderr


def test_statistics_that_the_settings_do_not_expect_are_refused(build, tmp_path):
    path = shutil.copytree(VERSION_1, tmp_path / "run") / "config.yml"
    path.write_text(path.read_text().replace("norm_obs: true", "norm_obs: false"))
    assert "trained on normalised observations" in evaluate(build, path.parent).stderr


def test_a_diverged_run_keeps_the_statistics_of_its_last_good_policy(build, tmp_path):
    settings = ["normalize=true", "learning_rate=1e30", "net_arch=[8]", "batch_size=8"]
    command = [build / "levada", "train", "ddpg", "Pendulum-v1", "--config=none", "--out", tmp_path, "--seed=0"]
    result = subprocess.run([*command, *[f"--set={each}" for each in settings]], capture_output=True, check=False)
    assert result.returncode == 1
    assert statistics_of(tmp_path / "policy.safetensors")["obs_rms"][0]["count"] < 1  # Those of the first weights.


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (
            ["shapes:Shapes-v0", "--set=env.sees=picture", "--set=env.does=cell", "--set=policy=CnnPolicy"],
            "normalize does not apply to pictures",
        ),
        (["Synthetic-v0", "--set=env.observations=32769"], "at most 32768 floats"),
    ],
)
def test_what_cannot_be_normalised_is_refused_by_name(build, tmp_path, words, message):
    command = [build / "levada", "train", "dqn", *words, "--set=normalize=true", "--out", tmp_path / "run"]
    result = subprocess.run(command, cwd=Path(__file__).parent, capture_output=True, text=True, check=False)
    assert result.returncode == 2
    assert message in result.stderr

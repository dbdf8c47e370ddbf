"""SAC with generalised state-dependent exploration, against Stable-Baselines3 on the same random numbers."""

import json
import subprocess
from unittest import mock

import draws
import gymnasium
import numpy as np
import pytest
import stable_baselines3 as sb3
import test_updates as updates
import torch
from safetensors.torch import load_file
from test_export import BOUNDS, RECORDED


@pytest.fixture(autouse=True)
def keep_to_one_torch_thread(monkeypatch):
    """The references would ask for more, which only spin on networks this small."""
    torch.set_num_threads(1)
    monkeypatch.setattr(torch, "set_num_threads", lambda _: None)


def sde(*shape, **rest):
    return updates.sac(*shape, use_sde=True, **rest)


def skip_if_emulated(device, slow):
    if slow and device["id"] != "cpu" and device["kind"] != "gpu":
        pytest.skip("takes too long without a GPU")


CASES = {
    "clipped": sde(5, 23, (19, 37), action=3, critic_layers=(21,), clip_mean=0.15, log_std_init=-1.5, seed=3),
    "wide-expln": sde(6, 18, (9,), action=10, critic_layers=(2051,), use_expln=True, log_std_init=-0.3, tanh=True),
    "wide-latent": sde(3, 21, (12, 2050), action=2, critic_layers=(9,), clip_mean=0, ent_coef_learned=False),
    "expln": sde(4, 35, (6,), action=9, use_expln=True, log_std_init=-0.3, tanh=True, clip_mean=0, burst=4),
    "saturated": sde(4, 10, (8,), action=2, log_std_init=14.0, ent_coef_learned=False),
    "zoo": sde(24, 256, (400, 300), action=8, learning_rate=3e-4),
}


@pytest.mark.parametrize("name", CASES)
def test_updates_are_sb3s(build, tmp_path, device, name):
    skip_if_emulated(device, name != "clipped")
    updates.check([build / "tests/probe_updates"], tmp_path, CASES[name], device["id"])


class Replay(gymnasium.Env):
    """Shows recorded observations, and keeps the actions."""

    observation_space, action_space = gymnasium.spaces.Box(-np.inf, np.inf, (5,)), gymnasium.spaces.Box(-1, 1, (4,))

    def __init__(self, observations):
        self.observations, self.actions = observations, []

    def reset(self, **_):
        return self.observations[len(self.actions) % len(self.observations)], {}

    def step(self, action):
        self.actions.append(action)
        return self.reset()[0], 0.0, False, len(self.actions) % 300 == 0, {}


@pytest.mark.parametrize(
    ("steps", "settings"),
    [
        (42, {"train_freq": 7, "learning_starts": 10}),
        (42, {"train_freq": 7, "sde_sample_freq": 3, "learning_starts": 30, "use_sde_at_warmup": True}),
        (1200, {"train_freq": (2, "episode"), "sde_sample_freq": 250, "learning_starts": 0}),
    ],
    ids=["each-round", "within-rounds-and-at-warm-up", "by-episodes"],
)
def test_actions_are_sb3s_and_so_are_the_times_of_redrawing(build, train, tmp_path, device, steps, settings):
    skip_if_emulated(device, steps > 100)
    policy = {"net_arch": [7, 45], "log_std_init": 0.2 if steps < 100 else -2, "use_expln": True, "clip_mean": 0.1}
    settings = settings | {"use_sde": True, "gradient_steps": 0, "seed": 4, "buffer_size": steps}
    words = ["sac", RECORDED, "--load", build / "tests/module_recorded.so", "--steps", steps, "--device=cpu"]
    more = {"env.record": tmp_path / "record", "policy_kwargs": policy}
    _, path = train(*words, f"--place=act={device['id']}", **settings, **more)
    record = np.loadtxt(tmp_path / "record", np.float32)

    env, redrawn = Replay(record[:, :5]), set()
    model = sb3.SAC("MlpPolicy", env, policy_kwargs=policy, device="cpu", **settings)
    model.policy.load_state_dict(load_file(path))
    key = draws.mix(draws.bits(draws.bits(np.uint64(0), settings["seed"]), 1))

    def matrix(shape, **_):
        redrawn.add(len(env.actions))
        return draws.stream_of_normals(draws.bits(draws.bits(key, len(redrawn)), 0), shape)

    with mock.patch("torch.distributions.normal._standard_normal", matrix):
        model.learn(steps)
    ours = 2 * (record[:, 5:8] - BOUNDS.low[:3]) / (BOUNDS.high - BOUNDS.low)[:3] - 1
    alike = np.abs(ours - np.array(env.actions)[:, :3]).max(1) < 2e-5
    random = 0 if settings.get("use_sde_at_warmup") else settings["learning_starts"]
    assert list(alike) == [False] * random + [True] * (steps - random)


@pytest.mark.parametrize("train_freq", ["4", "[1, episode]"])
def test_a_resumed_run_and_more_threads_give_the_same_bytes(build, train, train_freq):
    settings = {"use_sde": True, "net_arch": [70, 50], "batch_size": 100, "train_freq": train_freq, "seed": 1}
    words = ["sac", "Pendulum-v1", "--device=cpu", "--set=sde_sample_freq=3", "--set=gradient_steps=2"]
    _, whole = train(*words, "--steps=400", "--threads=1", **settings)
    _, halves = train(*words, "--steps=200", "--threads=2", **settings)
    assert halves.read_bytes() != whole.read_bytes()
    subprocess.run([build / "levada", "train", "--resume", halves.parent, "--steps=400"], check=True)
    assert halves.read_bytes() == whole.read_bytes()


@pytest.mark.parametrize(
    ("words", "message"),
    [(["sac", "--set=net_arch=[]"], "give net_arch one"), (["td3"], "use_sde is a setting of sac, not of td3")],
)
def test_what_has_no_sde_is_refused(build, tmp_path, words, message):
    command = [build / "levada", "train", words[0], "Pendulum-v1", *words[1:], "--set=use_sde=true", "--json"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, check=False)
    assert result.returncode == 2
    assert message in json.loads(result.stdout)["error"]


def test_the_mountain_car_preset_reaches_the_zoos_level(train, accelerator):
    skip_if_emulated(accelerator, True)
    words = ["sac", "MountainCarContinuous-v0", "--device", accelerator["id"]]
    scores = [train(*words, seed=seed, eval_episodes=10)[0]["eval_return"] for seed in range(5)]
    assert np.median(scores) > 90, scores

"""DQN with CnnPolicy: its updates beside Stable-Baselines3's, whole runs, and what it refuses."""

import dataclasses
import functools
import json
import os
import subprocess

import gymnasium
import numpy as np
import pytest
import stable_baselines3 as sb3
import torch
import yaml
from safetensors.torch import load_file
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.type_aliases import ReplayBufferSamples
from test_extensions import EVERYTHING, Extended, Learner
from test_updates import FP32, TF32, distance, make_token, run_probe, weights_of

UPDATES = 6


@dataclasses.dataclass(frozen=True)
class Pictures(Extended):
    channels: int = 1
    height: int = 36
    width: int = 36
    frame_stack: int = 1
    features_dim: int = 512


CASES = {
    "atari": Pictures(0, 32, (), choices=6, height=84, width=84, frame_stack=4, learning_rate=1e-4, tau=1.0),
    "odd-clipped": Pictures(
        0, 7, (19, 5), choices=4, tanh=True, max_grad_norm=0.01, falls_until=40, learning_rate=1e-4,
        channels=3, height=53, width=45, frame_stack=2, features_dim=37,
    ),
    "extended": Pictures(0, 10, (), choices=3, height=44, frame_stack=2, features_dim=24, **EVERYTHING),
}  # fmt: skip
# The same learner as a whole run, so that an accelerator compiles it once.
EXTENDED_RUN = EVERYTHING | {"batch_size": 10, "env.height": 44, "frame_stack": 2, "features_dim": 24, "n_steps": 2}


def make_model(case):
    env = gymnasium.Env()
    env.observation_space = gymnasium.spaces.Box(
        0, 255, (case.frame_stack * case.channels, case.height, case.width), np.uint8
    )
    env.action_space = gymnasium.spaces.Discrete(case.choices + case.dueling)
    policy = {"features_extractor_kwargs": {"features_dim": case.features_dim}}
    if case.policy_layers:
        policy |= {"net_arch": list(case.policy_layers), "activation_fn": torch.nn.Tanh if case.tanh else torch.nn.ReLU}
    same = {name: getattr(case, name) for name in ["gamma", "tau", "target_update_interval", "max_grad_norm", "seed"]}
    rate = (lambda left: left * case.learning_rate) if case.falls_until else case.learning_rate
    model = sb3.DQN("CnnPolicy", env, rate, buffer_size=1, policy_kwargs=policy, device="cpu", **same)
    model.set_logger(Logger(None, []))
    with torch.no_grad():  # Targets that differ from their networks show any mix-up of the two.
        for tensor in model.q_net_target.parameters():
            tensor.mul_(1 + 0.2 * torch.randn_like(tensor))
    return model


def as_words(stacks, case):
    frames = stacks.reshape(case.batch_size, case.frame_stack, -1)
    return np.pad(frames, [(0, 0), (0, 0), (0, -frames.shape[2] % 4)]).reshape(case.batch_size, -1).view(np.float32)


@functools.cache
def reference(case):
    """SB3's own `train` and `_on_step`, or for what it lacks, its networks in the extensions' learner."""
    torch.set_num_threads(1)
    model, random, size = make_model(case), np.random.default_rng(0), case.batch_size
    before, tokens, errors, loss = weights_of(model), [], [], 0
    extended = object.__new__(Learner)
    extended.case, extended.model = case, model
    for clock in range(3, 3 * UPDATES + 1, 3):
        seen, following = random.integers(0, 256, (2, size, *model.observation_space.shape), np.uint8)
        small = [
            random.integers(0, case.choices, size),
            1.5 * random.normal(size=size),
            random.random(size) < 0.2,
            random.uniform(0.05, 1, size),
        ]
        small = np.float32(small)[:, :, None]
        tokens.append(
            make_token(
                [as_words(seen, case), *small[: 3 + case.prioritized_replay], as_words(following, case)],
                clock,
                clock - 3,
            )
        )
        seen, following, actions, rewards, dones, weights = map(torch.from_numpy, [seen, following, *small])
        model._update_current_progress_remaining(clock, case.falls_until or 1000)
        for _ in range(3):
            model._on_step()
        if case.prioritized_replay:
            found, mean = extended.update(seen, actions, rewards, case.gamma * (1 - dones), weights, following)
            errors.append(found)
        else:
            samples = ReplayBufferSamples(seen, actions, following, dones, rewards)
            model.replay_buffer.sample = lambda *_, samples=samples, **__: samples
            model.train(gradient_steps=1, batch_size=size)
            mean = model.logger.name_to_value["train/loss"]
        loss += mean
    return before, np.stack(tokens), weights_of(model), loss, errors


def check_updates(build, folder, case, device, tolerance):
    before, tokens, expected, loss, errors = reference(dataclasses.replace(case, precision=FP32))
    result, after = run_probe([build / "tests" / "probe_updates"], folder, case, before, tokens, device["id"])
    assert result.returncode == 0, result.stderr
    distances = distance(after, expected, before)
    print(f"largest error {max(distances.values()):.1e}")
    assert all(value < tolerance for value in distances.values()), distances
    assert json.loads(result.stdout)["losses"][0] == pytest.approx(loss, rel=tolerance / 100)
    if errors:
        np.testing.assert_allclose(np.fromfile(folder / "errors", np.float32), np.ravel(errors), atol=1e-4)
    return max(distances.values())


@pytest.mark.parametrize("name", CASES)
def test_updates_are_sb3s(build, tmp_path, device, name):
    if device["id"] != "cpu" and device["kind"] != "gpu" and name == "atari":
        pytest.skip("takes too long on a CPU's OpenCL")
    check_updates(build, tmp_path, CASES[name], device, 1e-3)


@pytest.mark.parametrize("device", ["cuda"], indirect=True)
def test_tf32_is_close(build, tmp_path, device):
    check_updates(build, tmp_path, dataclasses.replace(CASES["atari"], precision=TF32), device, 0.3)


def test_a_bad_loss_stops_every_later_write(build, tmp_path, device):
    case, probe = CASES["extended"], [build / "tests" / "probe_updates"]
    before, tokens, *_ = reference(case)
    _, expected = run_probe(probe, tmp_path, case, before, tokens[:3], device["id"])
    tokens = tokens.copy()
    tokens[3, 16 + case.frame_stack * case.height * case.width // 4 + 1] = np.nan  # The first sample's reward.
    result, after = run_probe(probe, tmp_path, case, before, tokens, device["id"])
    assert "loss is not finite in update 4, at step 12" in result.stderr
    for name, values in expected.items():
        np.testing.assert_array_equal(after[name], values)


def levada(build, *arguments, **variables):
    command = [build / "levada", *map(str, arguments)]
    return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, check=False)


def test_it_learns_to_catch_and_sb3_takes_the_policy(build, train, device):
    if device["id"] != "cpu" and device["kind"] != "gpu":
        pytest.skip("takes too long on a CPU's OpenCL")
    _, policy = train("dqn", "Catch-v0", "--seed", 1, "--device", device["id"], "--threads", 1)
    result = levada(build, "eval", policy.parent, "--episodes", 100, "--json")
    assert json.loads(result.stdout)["eval_return"] > 0.9  # Chance is -0.67.
    model = make_model(Pictures(0, 1, (), choices=3, features_dim=64))
    model.policy.load_state_dict(load_file(policy), strict=True)
    picture = np.zeros((2, 1, 36, 36), np.uint8)  # The ball is about to land beside the paddle.
    picture[:, :, 30:, 18:24], picture[0, :, 24:30, 12:18], picture[1, :, 24:30, 24:30] = 160, 255, 255
    assert list(model.predict(picture, deterministic=True)[0]) == [0, 2]


@pytest.mark.parametrize("lag", [0, 1])
def test_any_number_of_threads_gives_the_same_bytes(train, tmp_path, lag):
    settings = {"n_envs": 3, "frame_stack": 2, "learning_starts": 30, "env.width": 52, "features_dim": 130, "lag": lag}
    policies = set()
    cores = len(os.sched_getaffinity(0))
    if cores == 1:
        pytest.skip("there is only one core")
    for team in {1, 2, min(cores, 5)}:
        plan = {"levada_plan": 1, "placement": dict.fromkeys(["env", "act", "store", "learn"], "cpu"), "fixed": True}
        (tmp_path / "plan.json").write_text(json.dumps(plan | {"cores": team, "teams": {"learn": team}}))
        _, policy = train("dqn", "Catch-v0", "--seed", 1, "--steps", 120, "--plan", tmp_path / "plan.json", **settings)
        policies.add(policy.read_bytes())
    assert len(policies) == 1


def test_a_resumed_run_has_the_same_bytes(build, train, device):
    """It stops inside an episode, after the buffer has wrapped around."""
    settings = EXTENDED_RUN | {
        "n_envs": 2,
        "buffer_size": 40,
        "learning_starts": 16,
        "env.balls": 2,
        "env.episode_steps": 7,
    }
    settings |= {
        "learning_rate": 1e-3,
        "exploration_fraction": 0,
        "prioritized_replay_beta_iters": 100,
        "checkpoint_freq": 1000,
    }
    flags = ["dqn", "Catch-v0", "--seed", 2, "--device", device["id"], "--threads", 1]
    _, whole = train(*flags, "--steps", 128, **settings)
    _, parts = train(*flags, "--steps", 72, **settings)
    assert parts.read_bytes() != whole.read_bytes()
    result = levada(build, "train", "--resume", parts.parent, "--steps", 128)
    assert result.returncode == 0, result.stderr
    assert parts.read_bytes() == whole.read_bytes()


def test_planning_needs_no_full_buffer_and_other_jobs_load_no_library(build):
    command = ["plan", "--device", "cpu", "--threads", 1, "train", "dqn"]
    assert levada(build, *command, "Catch-v0", "--set", "buffer_size=1000000").returncode == 0
    assert levada(build, *command, "CartPole-v1", LEVADA_ONEDNN="absent.so").returncode == 0
    assert "absent.so" in levada(build, *command, "Catch-v0", "--set", "batch_size=8", LEVADA_ONEDNN="absent.so").stderr


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, {"net_arch": [], "features_dim": 512}),
        ({"net_arch": [64, 64], "optimize_memory_usage": True}, {"net_arch": [64, 64]}),
        ({"policy_kwargs": "dict(features_extractor_class=NatureCNN, normalize_images=True)"}, {"net_arch": []}),
        ({"policy_kwargs": "dict(features_extractor_kwargs=dict(features_dim=9))"}, {"features_dim": 9}),
    ],
)
def test_settings_are_read_as_sb3_does(train, settings, expected):
    _, policy = train(
        "dqn", "Catch-v0", "--config", "none", "--steps", 1, "--device", "cpu", **settings, policy="CnnPolicy"
    )
    assert yaml.safe_load(policy.with_name("config.yml").read_text()).items() >= expected.items()


@pytest.mark.parametrize(
    ("algorithm", "env", "settings", "message"),
    [
        ("dqn", "Catch-v0", ["policy=MlpPolicy"], "pictures, which MlpPolicy does not take: set policy=CnnPolicy"),
        ("dqn", "CartPole-v1", [], "CnnPolicy needs pictures"),
        ("sac", "Pendulum-v1", [], "which dqn has and sac lacks"),
        ("dqn", "Catch-v0", ["env.width=35"], "are 36 x 35, and CnnPolicy's network needs at least 36 x 36"),
        ("dqn", "Catch-v0", ["normalize=true"], "normalize does not apply to pictures"),
        ("dqn", "Catch-v0", ["normalize_images=false"], "normalize_images=false does not work with CnnPolicy"),
        ("dqn", "Catch-v0", ["features_extractor_kwargs=dict(depth=3)"], "expected dict(features_dim=N)"),
        ("dqn", "Catch-v0", ["buffer_size=1e12"], "whose frames need"),
        (
            "dqn",
            "Catch-v0",
            ["env.width=999", "env.height=999", "batch_size=999", "buffer_size=1"],
            "more than 2^30 floats",
        ),
        ("dqn", "CartPole-v1", ["policy=MlpPolicy", "features_dim=8"], "features_dim works only with CnnPolicy"),
        ("dqn", "CartPole-v1", ["policy=MlpPolicy", "optimize_memory_usage=true"], "works only with CnnPolicy"),
    ],
)
def test_what_does_not_fit_is_refused_by_name(build, tmp_path, algorithm, env, settings, message):
    chosen = {"policy": "CnnPolicy"} | dict(setting.split("=", 1) for setting in settings)
    flags = [f"--set={key}={value}" for key, value in chosen.items()]
    result = levada(
        build,
        "train",
        algorithm,
        env,
        "--config",
        "none",
        "--device",
        "cpu",
        "--steps",
        1,
        *flags,
        "--out",
        tmp_path / "run",
    )
    assert result.returncode == 2
    assert message in result.stderr


@pytest.mark.parametrize("device", ["opencl"], indirect=True)
def test_a_second_worker_changes_nothing_and_the_kernels_compile_for_cuda(build, train, tmp_path, monkeypatch, device):
    monkeypatch.setenv("LEVADA_DUMP_KERNELS", str(tmp_path / "kernels"))
    placement = dict.fromkeys(["act", "store", "priorities", "learn"], device["id"]) | {"env": "cpu"}
    settings, policies = EXTENDED_RUN | {"n_envs": 2, "buffer_size": 40, "learning_starts": 8, "lag": 1}, set()
    for worker in range(min(len(os.sched_getaffinity(0)), 2)):
        workers = dict.fromkeys(["store", "priorities", "learn"], worker)
        (tmp_path / "plan.json").write_text(json.dumps({"levada_plan": 1, "placement": placement, "workers": workers}))
        _, policy = train("dqn", "Catch-v0", "--seed", 1, "--steps", 40, "--plan", tmp_path / "plan.json", **settings)
        policies.add(policy.read_bytes())
    assert len(policies) == 1
    command = [build / "tests" / "probe_nvrtc", "90", *(tmp_path / "kernels").glob("*.cl")]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode == 77:
        pytest.skip(result.stderr.strip())
    assert result.returncode == 0, result.stderr

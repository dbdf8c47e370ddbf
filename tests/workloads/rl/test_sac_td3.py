"""What SAC and TD3 add: their noise, their limits, and whole runs against Stable-Baselines3's given the same draws."""

import csv
import dataclasses
import json
from unittest import mock

import numpy as np
import pytest
import stable_baselines3 as sb3
import test_updates as updates
import torch
from draws import TD3_NOISE, bits, normals, same_noise, stream_of_normals
from safetensors.torch import load_file
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.type_aliases import ReplayBufferSamples
from stable_baselines3.common.vec_env import DummyVecEnv, VecMonitor
from test_loop import Spiral

SEED, STEPS, ACT_STREAM = 5, 75, 1


@pytest.fixture
def probe(build):
    return [build / "tests" / "probe_updates"]


def learn_with_the_same_draws(model):
    train, predict = model.train, model.predict

    def train_alike(**arguments):
        with same_noise(model, SEED):
            train(**arguments)

    def acting_noise(shape, **_):
        key = bits(bits(bits(np.uint64(0), SEED), ACT_STREAM), model.num_timesteps // model.n_envs)
        return stream_of_normals(key, (*shape, 2))[..., 0]

    def predict_alike(*arguments, **named):
        with mock.patch("torch.distributions.normal._standard_normal", acting_noise):
            return predict(*arguments, **named)

    model.train, model.predict = train_alike, predict_alike
    model.set_logger(Logger(None, []))
    model.learn(STEPS, log_interval=None)


def compare_runs(train, build, device, algorithm, n_envs=1, **settings):
    """As in test_loop.py, on its environment with uneven bounds. Gives SB3's model, and the log's last row."""
    settings |= {"buffer_size": 1, "learning_starts": 0, "batch_size": 3, "learning_rate": 0.002}
    ours = {key: list(value) if isinstance(value, tuple) else value for key, value in settings.items()}
    ours |= {"n_envs": n_envs, "net_arch": [23, 18]}
    common = ["--load", build / "tests" / "module_spiral.so", "--config", "none", "--steps", STEPS, "--seed", SEED]
    before = load_file(train(algorithm, "Spiral-v0", *common, "--device", "cpu", **ours | {"gradient_steps": 0})[1])
    report, trained = train(algorithm, "Spiral-v0", *common, "--device", device, **ours)

    env = VecMonitor(DummyVecEnv([lambda: Spiral(False)] * n_envs))
    network = {"net_arch": [23, 18]}
    model = getattr(sb3, algorithm.upper())("MlpPolicy", env, policy_kwargs=network, device="cpu", **settings)
    model.policy.load_state_dict(before)
    learn_with_the_same_draws(model)
    assert (report["env_steps"], report["updates"]) == (model.num_timesteps, model._n_updates)
    after = load_file(trained)
    for key, expected in model.policy.state_dict().items():
        assert torch.linalg.norm(after[key] - expected) <= 2e-3 * torch.linalg.norm(expected - before[key]), key
    last = list(csv.DictReader(trained.with_name("progress.csv").read_text().splitlines()))[-1]
    mean_return = np.mean([episode["r"] for episode in model.ep_info_buffer])
    assert float(last["rollout/ep_rew_mean"]) == pytest.approx(mean_return, abs=1e-3)
    return model, last


def test_target_actions_keep_to_uneven_bounds(train, build, fast_device):
    compare_runs(train, build, fast_device, "td3", target_policy_noise=1.5, target_noise_clip=1.2, tau=0.1)


def test_the_delay_runs_on_through_rounds_and_divides_the_actors_loss(train, build, fast_device):
    settings = {"train_freq": 40, "gradient_steps": 2, "policy_delay": 3}
    model, last = compare_runs(train, build, fast_device, "td3", **settings)
    for column in ["train/critic_loss", "train/actor_loss"]:
        assert float(last[column]) == pytest.approx(model.logger.name_to_value[column], rel=1e-3)


@pytest.mark.parametrize(
    "settings",
    [
        {"target_update_interval": 4},  # With one update a round, SB3 moves the targets every time.
        {"train_freq": (1, "episode"), "gradient_steps": -1, "target_update_interval": 4, "ent_coef": 0.2},
        {"train_freq": 40, "gradient_steps": 7, "target_update_interval": 3, "ent_coef": "auto_0.4"},
    ],
    ids=["every-step", "episodes", "bursts"],
)
def test_a_run_of_sac_is_sb3s(train, build, fast_device, settings):
    model, last = compare_runs(train, build, fast_device, "sac", **settings)
    theirs = {key: value for key, value in model.logger.name_to_value.items() if key.startswith("train/")}
    assert {key for key in last if key.startswith("train/")} == theirs.keys()
    if "train_freq" in settings:  # Then both logs have the last round's means.
        assert {key: float(last[key]) for key in theirs} == pytest.approx(theirs, rel=1e-3)


def test_each_environment_draws_its_own_actions(train, build, fast_device):
    compare_runs(train, build, fast_device, "sac", n_envs=5, gradient_steps=0)


def test_target_noise_is_fresh_for_each_sample_and_float(probe, tmp_path):
    case = updates.td3(3, 100, (64, 64), action=4, target_policy_noise=0.8, target_noise_clip=1.0)
    updates.check(probe, tmp_path, case, "cpu")  # This batch is sorted on its way into tiles.
    drawn = np.stack([normals(case.seed, update, TD3_NOISE, (100, 4)) for update in range(1, 51)])
    assert (drawn.mean(), drawn.std()) == pytest.approx((0, 1), abs=0.03)
    for axis in range(3):
        assert abs((drawn * np.roll(drawn, 1, axis)).mean()) < 0.03


def test_log_std_is_clamped_and_never_overflows(probe, tmp_path, fast_device):
    case = updates.CASES["sac-odd"]
    before, tokens, _, _ = updates.reference(case)

    def run(far):
        start = before | {"actor.log_std.bias": np.float32([far, -far, 0])}
        result, after = updates.run_probe(probe, tmp_path, case, start, tokens, fast_device)
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)["losses"], after

    losses, after = run(1e30)
    assert losses == run(30)[0]
    moved = (after["actor.log_std.weight"] != before["actor.log_std.weight"]).any(axis=1)
    assert moved.tolist() == [False, False, True]


@dataclasses.dataclass(frozen=True)
class Weighted(updates.Case):
    prioritized_replay: bool = True


@pytest.mark.parametrize("name", ["td3-odd", "sac-odd"])
def test_weights_scale_every_critics_loss_and_the_largest_error_comes_back(probe, tmp_path, fast_device, name):
    case = Weighted(**dataclasses.asdict(updates.CASES[name]) | {"burst": 1, "falls_until": 0})
    model, random = updates.make_model(case), np.random.default_rng(1)
    before, tokens, errors = updates.weights_of(model), [], []

    def weighted_loss(values, goals):
        errors.append((values - goals).detach().numpy())
        return (torch.from_numpy(weights) * (values - goals) ** 2).mean()

    for clock in range(1, 10):
        fields, weights = updates.make_batch(case, random), random.random((case.batch_size, 1), np.float32)
        tokens.append(updates.make_token([*fields[:4], weights, fields[4]], clock, clock - 1))
        samples = ReplayBufferSamples(*[torch.from_numpy(fields[i]) for i in [0, 1, 4, 3, 2]])
        model.replay_buffer.sample = mock.Mock(return_value=samples)
        with same_noise(model, case.seed), mock.patch("torch.nn.functional.mse_loss", weighted_loss):
            model.train(gradient_steps=1, batch_size=case.batch_size)
    result, after = updates.run_probe(probe, tmp_path, case, before, np.stack(tokens), fast_device)
    assert result.returncode == 0, result.stderr
    assert max(updates.distance(after, updates.weights_of(model), before).values()) < 1e-3
    largest = np.abs(errors).reshape(len(tokens), case.n_critics, -1).max(axis=1)
    np.testing.assert_allclose(np.abs(np.fromfile(tmp_path / "errors", np.float32)), largest.ravel(), atol=1e-4)


@pytest.mark.parametrize("algorithm", ["td3", "sac"])
def test_one_seed_fixes_warm_up_noise_and_updates_for_any_threads(train, fast_device, algorithm):
    settings = {"net_arch": [90, 77], "batch_size": 70, "n_envs": 3, "noise_type": "ornstein-uhlenbeck", "lag": 1}
    settings |= {"prioritized_replay": True, "n_steps": 3, "learning_rate": "lin_0.001"}

    def policy(seed, threads):
        flags = ["--config", "none", "--steps", 1200, "--device", fast_device, "--seed", seed, "--threads", threads]
        return train(algorithm, "Pendulum-v1", *flags, **settings)[1].read_bytes()

    assert policy(1, 1) == policy(1, 2) == policy(1, 3) != policy(2, 1)

"""Lag: which weights act, and that nothing depends on how the work is spread."""

import collections
import copy
import csv
import json
import os
import pty
import signal
import subprocess
import sys

import pytest
import stable_baselines3 as sb3
import torch
from safetensors.torch import load_file
from scipy.stats import mannwhitneyu
from stable_baselines3.common.vec_env import DummyVecEnv
from test_loop import RATE, STEPS, Spiral

ACTORS = ["env", "act", "store", "learn"]
CORES = min(len(os.sched_getaffinity(0)), 4)
two_cores = pytest.mark.skipif(CORES < 2, reason="needs two cores")


def plan_flags(folder, workers, learner="cpu", team=1, fixed=False, prioritised=False):
    """`workers` has a digit for each actor. The priorities go with the store."""
    plan = {
        "levada_plan": 1,
        "placement": {"env": "cpu", "act": "cpu", "store": learner, "learn": learner},
        "workers": dict(zip(ACTORS, map(int, workers), strict=True)),
        "teams": {"env": team, "learn": team if learner == "cpu" else 1},
        "cores": CORES,
        "fixed": fixed,
    }
    if prioritised:
        plan["placement"]["priorities"], plan["workers"]["priorities"] = learner, plan["workers"]["store"]
    (folder / "plan.json").write_text(json.dumps(plan))
    return ["--plan", folder / "plan.json"]


@pytest.fixture(autouse=True)
def one_torch_thread():
    """On networks this small, more threads only wait for each other."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


def sb3_with_lag(n_envs, settings, weights, lag):
    """SB3's weights after a run in which it acts with a copy of its policy from `lag` rounds before."""
    env = DummyVecEnv([lambda: Spiral(False)] * n_envs)
    model = sb3.DDPG(
        "MlpPolicy", env, learning_rate=RATE, policy_kwargs={"net_arch": [23, 18]}, device="cpu", **settings
    )
    model.policy.load_state_dict(weights)
    copies = collections.deque([copy.deepcopy(model.policy)], maxlen=lag + 1)
    update = model.train

    def update_and_copy(**arguments):
        update(**arguments)
        copies.append(copy.deepcopy(model.policy))

    model.train = update_and_copy
    model.predict = lambda observation, **_: copies[0].predict(observation, deterministic=True)
    return model.learn(STEPS).policy.state_dict()


# DDPG's actions show every change of the weights, where a greedy choice would hide most.
@two_cores
@pytest.mark.parametrize(("n_envs", "train_freq", "gradient_steps", "lag"), [(1, 1, 1, 1), (1, 4, 3, 3), (12, 1, 5, 2)])
def test_acting_weights_are_lag_rounds_old(train, build, tmp_path, device, n_envs, train_freq, gradient_steps, lag):
    settings = {"train_freq": train_freq, "gradient_steps": gradient_steps, "tau": 0.1}
    settings |= {"buffer_size": 1, "learning_starts": 0, "batch_size": 3}
    ours = settings | {"n_envs": n_envs, "net_arch": [23, 18], "learning_rate": RATE}
    common = ["ddpg", "Spiral-v0", "--load", build / "tests" / "module_spiral.so", "--config", "none"]
    common += ["--steps", STEPS, "--seed", 5]
    before = load_file(train(*common, "--device", "cpu", **ours | {"gradient_steps": 0})[1])
    references = {each: sb3_with_lag(n_envs, settings, before, each) for each in (lag - 1, lag, lag + 1)}

    def distance(after, expected):
        return max(torch.linalg.norm(after[k] - v) / torch.linalg.norm(v - before[k]) for k, v in expected.items())

    for workers in ("0000", "0011"):
        after = load_file(train(*common, "--lag", lag, *plan_flags(tmp_path, workers, device["id"]), **ours)[1])
        distances = {each: float(distance(after, expected)) for each, expected in references.items()}
        assert distances[lag] < 2e-3
        assert 10 * distances[lag] < min(distances[lag - 1], distances[lag + 1]), distances


@two_cores
@pytest.mark.parametrize(
    ("algorithm", "env", "settings"),
    [
        ("dqn", "CartPole-v1", {"train_freq": 8, "gradient_steps": 2, "n_timesteps": 6000}),
        ("dqn", "CartPole-v1", {"train_freq": 1, "prioritized_replay": "true", "priority_lag": 1, "n_steps": 3}),
        ("ddpg", "Synthetic-v0", {"env.episode_steps": 9, "env.later_from": 150, "env.later_delay_us": 40}),
    ],
)
def test_a_lagged_run_repeats_however_it_is_spread(train, tmp_path, algorithm, env, settings):
    settings = {"n_envs": 4, "net_arch": [128, 96], "batch_size": 48, "n_timesteps": 1200} | settings

    def outcome(*flags, lag=2):
        _, policy = train(algorithm, env, "--config", "none", "--seed", 3, "--lag", lag, *flags, **settings)
        with policy.with_name("progress.csv").open() as file:
            rows = [row | {"time/fps": "", "time/time_elapsed": ""} for row in csv.DictReader(file)]
        return policy.read_bytes(), rows

    def check_plans(splits):
        for workers, team, fixed in splits:
            flags = plan_flags(tmp_path, workers, team=team, fixed=fixed, prioritised="prioritized_replay" in settings)
            assert outcome(*flags) == expected, workers

    expected = outcome("--device", "cpu", "--threads", 1)
    assert outcome("--device", "cpu", lag=1)[0] != expected[0]
    for threads in sorted({2, 3, CORES}):
        assert outcome("--device", "cpu", "--threads", threads) == expected
    splits = [("0000", 2, True), ("0011", 2, True), ("0011", 1, False), ("0001", 2, False), ("1100", CORES, False)]
    check_plans([*splits, ("0101", 1, True)] + [("0123", 2, False)] * (CORES >= 4))
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as load:
        try:
            check_plans(splits[1:3])
        finally:
            load.kill()


@pytest.mark.slow
def test_lag_1_learns_as_well_as_lag_0(train):
    def scores(lag):
        flags = ["--lag", lag, "--device", "cpu", "--config", "none", "--steps", 20000]
        settings = {"net_arch": [64, 64], "train_freq": 16, "gradient_steps": 8, "target_update_interval": 100}
        settings |= {"learning_rate": 2e-3, "exploration_fraction": 0.2, "eval_episodes": 20}
        return [train("dqn", "CartPole-v1", *flags, "--seed", seed, **settings)[0]["eval_return"] for seed in range(10)]

    prompt, lagged = scores(0), scores(1)
    p = mannwhitneyu(lagged, prompt, alternative="less").pvalue
    print(f"lag 0 {sorted(prompt)}, lag 1 {sorted(lagged)}, p = {p:.2f}")
    assert sorted(lagged)[5] > 100  # A random policy scores about 22.
    assert p > 0.01


def test_lag_is_refused_when_rounds_count_episodes(build, tmp_path):
    command = [build / "levada", "train", "ddpg", "Pendulum-v1", "--lag", "1", "--set", "train_freq=[1,episode]"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert result.returncode == 2
    assert "give train_freq in steps" in result.stderr
    assert not list(tmp_path.iterdir())


@two_cores
def test_the_bar_moves_and_ctrl_c_stops_within_one_long_run(build, tmp_path):
    # One run of the job would be 1,024 steps of 50 ms.
    settings = ["--set=env.delay_us=50000", "--set=train_freq=1", "--set=learning_starts=0", "--lag=1"]
    command = [build / "levada", "train", "dqn", "Synthetic-v0", *settings, *plan_flags(tmp_path, "0011"), "--json"]
    screen, terminal = pty.openpty()
    options = {"cwd": tmp_path, "env": os.environ | {"TERM": "xterm"}, "stdout": subprocess.PIPE, "stderr": terminal}
    with subprocess.Popen(command, **options) as process:
        os.close(terminal)
        shown = b""
        while shown.count(b"steps/s") < 2:
            shown += os.read(screen, 1000)
        process.send_signal(signal.SIGINT)
        report = json.loads(process.communicate()[0])
    os.close(screen)
    assert process.returncode == 130
    assert 0 < report["updates"] == report["env_steps"] < 200

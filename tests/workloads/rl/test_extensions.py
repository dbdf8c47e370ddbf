"""Prioritised replay, n-step returns, and double and duelling DQN, against the same written in PyTorch and NumPy.

The returns are Stable-Baselines3's own. The reference shares only the random numbers with Levada.
"""

import collections
import dataclasses
import functools
import itertools
import json
import re
import subprocess

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file
from stable_baselines3.common.buffers import NStepReplayBuffer
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize
from test_learning import score
from test_loop import GREEDY, Spiral
from test_updates import Case, distance, make_batch, make_model, make_token, run_probe, weights_of
from torch.nn import functional

ACTORS = ["act", "store", "priorities", "learn"]
EVERYTHING = {"prioritized_replay": True, "double_q": True, "dueling": True}


@dataclasses.dataclass(frozen=True)
class Extended(Case):
    prioritized_replay: bool = False
    double_q: bool = False
    dueling: bool = False


class Learner:
    """SB3's networks and optimisers. A duelling network has one output more, its last, for the state's value."""

    def __init__(self, case):
        torch.set_num_threads(1)  # More only wait for each other at these sizes.
        self.case = case
        self.model = make_model(dataclasses.replace(case, choices=case.choices + case.dueling))

    def values(self, network, observations):
        outputs = network(observations)
        if not self.case.dueling:
            return outputs
        return outputs[:, -1:] + outputs[:, :-1] - outputs[:, :-1].mean(1, keepdim=True)

    def update(self, observations, actions, rewards, discounts, weights, following):
        """Returns the samples' errors and the first loss."""
        model, policy = self.model, self.model.policy
        if self.case.choices:
            with torch.no_grad():
                later = self.values(policy.q_net_target, following)
                judge = self.values(policy.q_net, following) if self.case.double_q else later
                targets = rewards + discounts * later.gather(1, judge.argmax(1, keepdim=True))
            values = self.values(policy.q_net, observations).gather(1, actions.long())
            loss = (weights * functional.smooth_l1_loss(values, targets, reduction="none")).mean()
            step(policy.optimizer, loss, self.case.max_grad_norm)
        else:
            with torch.no_grad():
                targets = rewards + discounts * model.critic_target(following, model.actor_target(following))[0]
            values = model.critic(observations, actions)[0]
            loss = (weights * (values - targets) ** 2).mean()
            step(model.critic.optimizer, loss)
            step(model.actor.optimizer, -model.critic(observations, model.actor(observations))[0].mean())
            self.follow(model.critic, model.critic_target)
            self.follow(model.actor, model.actor_target)
        return (values - targets).detach().numpy().ravel(), loss.item()

    @torch.no_grad()
    def follow(self, network, target):
        for ours, theirs in zip(network.parameters(), target.parameters(), strict=True):
            theirs.lerp_(ours, self.case.tau)

    def step_to(self, calls, interval):
        if self.case.choices and calls % interval == 0:
            self.follow(self.model.q_net, self.model.q_net_target)


def step(optimizer, loss, max_norm=np.inf):
    optimizer.zero_grad()
    loss.backward()
    torch.nn.utils.clip_grad_norm_(optimizer.param_groups[0]["params"], max_norm)
    optimizer.step()


UPDATES = {
    "weighted": Extended(4, 77, (96, 80), choices=2, prioritized_replay=True),  # The CPU reorders this batch.
    "double": Extended(7, 37, (45, 19), choices=5, double_q=True, target_update_interval=20),
    "duelling": Extended(5, 13, (33,), choices=4, tanh=True, dueling=True),
    "squads": Extended(4, 64, (256, 256), choices=3, **EVERYTHING),
    "paired": Extended(4, 64, (256, 256), choices=3, tanh=True, **EVERYTHING),
    "ddpg": Extended(17, 51, (67, 29), action=6, critic_layers=(43, 71), prioritized_replay=True),
    "ddpg-squads": Extended(3, 100, (256, 200), critic_layers=(256, 200), prioritized_replay=True),
    "wide": Extended(6, 45, (2101,), choices=3, **EVERYTHING),
    "ddpg-wide": Extended(5, 20, (2052,), action=2, prioritized_replay=True),
}


@pytest.mark.parametrize("name", UPDATES)
def test_updates_and_errors_are_pytorchs(build, tmp_path, device, name):
    if device["id"] != "cpu" and device["kind"] != "gpu" and name != "wide":
        pytest.skip("takes too long on a CPU's OpenCL, where whole runs cover small networks")
    case = UPDATES[name]
    learner, random = Learner(case), np.random.default_rng(0)
    before, tokens, results = weights_of(learner.model), [], []
    for clock in range(1, 21):
        fields = make_batch(case, random)
        weights = np.float32(random.uniform(0.05, 1, (case.batch_size, 1)) ** case.prioritized_replay)
        tokens.append(make_token([*fields[:4], *[weights] * case.prioritized_replay, fields[4]], clock, clock - 1))
        learner.step_to(clock, case.target_update_interval)
        discounts = case.gamma * (1 - fields[3])
        results.append(learner.update(*map(torch.from_numpy, [*fields[:3], discounts, weights, fields[4]])))
    result, after = run_probe([build / "tests/probe_updates"], tmp_path, case, before, np.stack(tokens), device["id"])
    assert result.returncode == 0, result.stderr
    assert max(distance(after, weights_of(learner.model), before).values()) < 1e-3
    errors, losses = zip(*results, strict=True)
    assert json.loads(result.stdout)["losses"][0] == pytest.approx(sum(losses), rel=1e-4)
    if case.prioritized_replay:
        np.testing.assert_allclose(np.fromfile(tmp_path / "errors", np.float32), np.concatenate(errors), atol=5e-4)


def random_bits(key, position):
    def mix(x):
        x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        x = (x ^ x >> 27) * 0x94D049BB133111EB % 2**64
        return x ^ x >> 31

    return mix(mix((position + 1) * 0x9E3779B97F4A7C15 % 2**64) ^ key)


class Replay:
    """SB3's n-step buffer, with priorities in a plain array."""

    def __init__(self, env, settings):
        self.settings, self.env, self.envs = settings, env, env.num_envs
        spaces = env.observation_space, env.action_space
        self.buffer = NStepReplayBuffer(
            settings["buffer_size"], *spaces, "cpu", self.envs, n_steps=settings["n_steps"], gamma=settings["gamma"]
        )
        self.priorities = np.zeros(self.buffer.buffer_size * self.envs)
        self.generations = np.zeros(len(self.priorities), int)
        self.largest, self.late, self.draws, self.dropped = 1.0, collections.deque(), itertools.count(), 0

    def add(self, *transition):
        slots = slice(self.buffer.pos * self.envs, (self.buffer.pos + 1) * self.envs)
        self.priorities[slots] = self.largest
        self.generations[slots] += 1
        self.buffer.add(*transition)

    def sample(self, steps):
        settings, key = self.settings, random_bits(random_bits(0, SEED), 2)
        units = np.array([random_bits(key, next(self.draws)) / 2**64 for _ in range(BATCH)])
        filled, sums = self.buffer.size() * self.envs, np.cumsum(self.priorities)
        slots, weights = (units * filled).astype(int), np.ones(BATCH)
        if settings["prioritized_replay"]:
            slots = np.searchsorted(sums, (np.arange(BATCH) + units) / BATCH * sums[-1], side="right")
            rise = settings.get("prioritized_replay_beta_iters", STEPS)
            beta = np.interp(steps, [0, rise], [settings.get("prioritized_replay_beta0", 0.4), 1])
            weights = (filled * self.priorities[slots] / sums[-1]) ** -beta
        with pytest.MonkeyPatch.context() as patch:  # SB3 draws each sample's environment itself.
            patch.setattr(np.random, "randint", lambda *_, **__: slots % self.envs)
            batch = self.buffer._get_samples(slots // self.envs, self.env)
        weights = torch.from_numpy(np.float32(weights / weights.max()))[:, None]
        return slots, [*batch[:2], batch.rewards, (1 - batch.dones) * batch.discounts, weights, batch.next_observations]

    def report(self, slots, errors):
        settings = self.settings
        self.late.append(list(zip(slots, self.generations[slots], errors, strict=True)))
        for slot, generation, error in self.late.popleft() if len(self.late) > settings.get("priority_lag", 0) else []:
            if generation != self.generations[slot]:
                self.dropped += 1
                continue
            size = abs(float(error)) + settings.get("prioritized_replay_eps", 1e-6)
            self.priorities[slot] = size ** settings.get("prioritized_replay_alpha", 0.6)
            self.largest = max(self.largest, self.priorities[slot])


# One shape for each algorithm, since a CPU's OpenCL takes seconds to compile one.
SEED, STEPS, BATCH, LAYERS = 5, 75, 6, [23]
COMMON = {"buffer_size": 20, "learning_starts": 0, "batch_size": BATCH, "net_arch": LAYERS, "learning_rate": 0.002}
COMMON |= {"gamma": 0.9, "tau": 0.3, "n_envs": 1, "n_steps": 3, "train_freq": 1, "gradient_steps": 1, "lag": 0}
DQN, DDPG = COMMON | GREEDY | EVERYTHING | {"target_update_interval": 12}, COMMON | {"prioritized_replay": True}
TUNED = {f"prioritized_replay_{key}": value for key, value in {"alpha": 1, "beta0": 0.1, "eps": 0.05}.items()}
CLIPPED = {"normalize": {"clip_obs": 1.3, "clip_reward": 0.7}}
LOOPS = {
    "dqn": DQN | {"n_envs": 3, "train_freq": 2, "gradient_steps": 3},
    "dqn-late": DQN | {"n_envs": 2, "train_freq": 2, "gradient_steps": -1, "priority_lag": 5, "lag": 2},
    "dqn-every-step": DQN | TUNED | {"n_steps": 1, "priority_lag": 2, "prioritized_replay_beta_iters": 40},
    "dqn-episodes": DQN | {"train_freq": [2, "episode"], "gradient_steps": 4, "buffer_size": 9, "priority_lag": 1},
    "ddpg": DDPG | {"n_envs": 2, "n_steps": 5},
    "dqn-normalised": DQN | CLIPPED | {"n_envs": 2, "train_freq": 2, "gradient_steps": 3, "lag": 2},
    "uniform-ddpg-normalised": DDPG | CLIPPED | {"prioritized_replay": False, "lag": 1},
    "uniform-dqn": DQN | {"prioritized_replay": False, "n_envs": 3, "train_freq": 2, "gradient_steps": 2},
    "uniform-ddpg": DDPG | {"prioritized_replay": False, "n_steps": 30, "train_freq": [1, "episode"]},
}


def reshape_heads(weights, reshape):
    return {key: reshape(value) if f".{2 * len(LAYERS)}." in key else value for key, value in weights.items()}


def run_reference(settings, before):
    discrete, envs = "double_q" in settings, settings["n_envs"]
    shape = {"choices": 3, "double_q": True, "dueling": True} if discrete else {"action": 2}
    rates = {key: settings[key] for key in ["learning_rate", "gamma", "tau"]}
    learner = Learner(Extended(2, BATCH, LAYERS, critic_layers=LAYERS, **shape, **rates))
    if discrete:  # Any heads with these Q-values learn the same Q-values.
        before = reshape_heads(before, lambda q: np.concatenate([q, q.mean(0, keepdims=True)]))
    learner.model.policy.load_state_dict({key: torch.from_numpy(value) for key, value in before.items()})
    network = learner.model.q_net if discrete else learner.model.actor
    normalize = settings.get("normalize", {"norm_obs": False, "norm_reward": False})
    env = VecNormalize(DummyVecEnv([lambda: Spiral(discrete)] * envs), gamma=settings["gamma"], **normalize)
    replay, observations, steps = Replay(env, settings), env.reset(), 0
    length, unit = settings["train_freq"] if np.ndim(settings["train_freq"]) else (settings["train_freq"], "step")

    def snapshot():
        return {key: value.clone() for key, value in network.state_dict().items()}

    acting = collections.deque([snapshot()] * (settings["lag"] + 1))
    while steps < STEPS:
        start, done, weights = steps, 0, acting.popleft()
        while done < length:
            outputs = torch.func.functional_call(network, weights, torch.from_numpy(observations)).numpy()
            actions = outputs[:, :-1].argmax(1) if discrete else outputs
            box, raw = env.action_space, env.get_original_obs()
            following, _, ends, infos = env.step(
                actions if discrete else box.low + (actions + 1) / 2 * (box.high - box.low)
            )
            outcomes = zip(env.venv.buf_infos, env.get_original_obs(), strict=True)
            last = [info.get("terminal_observation", seen) for info, seen in outcomes]
            replay.add(raw, np.array(last), actions, env.get_original_reward(), ends, infos)
            observations, steps, done = following, steps + envs, done + (1 if unit == "step" else ends.sum())
            learner.step_to(steps // envs, settings.get("target_update_interval", 0) // envs)
        for _ in range(steps - start if settings["gradient_steps"] < 0 else settings["gradient_steps"]):
            slots, batch = replay.sample(steps)
            replay.report(slots, learner.update(*batch)[0])
        acting.append(snapshot())
    assert replay.dropped > 0 or not settings.get("priority_lag")
    after = weights_of(learner.model)
    return reshape_heads(after, lambda heads: heads[-1] + heads[:-1] - heads[:-1].mean(0)) if discrete else after


def compare(train, build, name, *placements):
    settings = LOOPS[name]
    module = build / "tests" / "module_spiral.so"
    flags = ["--load", module, "--config", "none", "--steps", STEPS, "--seed", SEED]
    run = functools.partial(train, "dqn" if "double_q" in settings else "ddpg", "Spiral-v0", *flags)
    before = load_file(run("--device=cpu", **settings | {"gradient_steps": 0})[1])
    expected = run_reference(settings, before)
    on_cpu = ["env", "normalize", "moments"] if "normalize" in settings else ["env"]
    for placement in placements:
        report, policy = run(*[f"--place={actor}={device}" for actor, device in placement.items()], **settings)
        assert report["plan"]["placement"] == dict.fromkeys(on_cpu, "cpu") | placement
        assert max(distance(load_file(policy), expected, before).values()) < 2e-3, placement


@pytest.mark.parametrize("name", LOOPS)
def test_a_run_is_the_references(train, build, device, name):
    if device["id"] != "cpu" and device["kind"] != "gpu" and "ddpg" in name:
        pytest.skip("takes too long on a CPU's OpenCL")
    placement = dict.fromkeys(ACTORS, device["id"])
    if name.startswith("uniform"):
        del placement["priorities"]
        if device["kind"] != "gpu":  # Only the store differs from what other runs cover.
            placement |= {"act": "cpu", "learn": "cpu"}
    compare(train, build, name, placement)


@pytest.mark.parametrize("name", ["dqn", "dqn-late", "dqn-episodes", "ddpg"])
def test_every_placement_is_the_references(train, build, accelerator, name):
    if accelerator["kind"] != "gpu" and name != "dqn-late":
        pytest.skip("takes too long without a GPU")
    choices = itertools.product(["cpu", accelerator["id"]], repeat=len(ACTORS))
    compare(train, build, name, *[dict(zip(ACTORS, devices, strict=True)) for devices in choices])


def test_the_device_of_the_replay_changes_no_bit(train, build, accelerator):
    settings = DQN | {"buffer_size": 300, "gamma": 0.97, "train_freq": 50, "gradient_steps": 20, "priority_lag": 1}
    flags = ["dqn", "Spiral-v0", "--config", "none", "--steps", 1000, "--seed", 1, "--device=cpu"]
    flags += ["--load", build / "tests" / "module_spiral.so"]
    moved = [f"--place={actor}={accelerator['id']}" for actor in ["store", "priorities"]]
    assert train(*flags, *moved, **settings)[1].read_bytes() == train(*flags, **settings)[1].read_bytes()


@pytest.mark.parametrize("device", ["opencl"], indirect=True)
def test_the_kernels_compile_for_cuda(train, build, device, tmp_path, monkeypatch):
    monkeypatch.setenv("LEVADA_DUMP_KERNELS", str(tmp_path / "kernels"))
    compare(train, build, "dqn-normalised", dict.fromkeys(ACTORS, device["id"]))
    files = sorted((tmp_path / "kernels").glob("*.cl"))
    assert any("priorities_turn" in file.read_text() for file in files)
    result = subprocess.run([build / "tests/probe_nvrtc", "90", *files], capture_output=True, text=True, check=False)
    if result.returncode == 77:
        pytest.skip(result.stderr.strip())
    assert result.returncode == 0, result.stderr


def test_the_tree_counts_against_the_buffers_room(build, tmp_path):
    def refusal(size, *flags):
        command = [build / "levada", "train", "dqn", "CartPole-v1", "--device=cpu", "--steps=1", "--out", tmp_path]
        result = subprocess.run(
            [*command, f"--set=buffer_size={size}", *flags], capture_output=True, text=True, check=False
        )
        assert result.returncode == 2, result.stderr
        return result.stderr

    assert "holds at most 2147483648 transitions" in refusal(2**31 + 1, "--set=prioritized_replay=true")
    size = int(0.95 * int(re.search(r"at most (\d+)", refusal(2**50))[1]))  # The tree adds a tenth to these rows.
    if size > 2**31:
        pytest.skip("this machine has room for more transitions than a tree holds")
    assert "with its priorities" in refusal(size, "--set=prioritized_replay=true")


def test_cartpole_is_learnt_with_all_of_them(train, build):
    """The folded policy scores in SB3, and in `levada eval` as it did at the end of its run."""
    settings = EVERYTHING | {"n_steps": 3, "net_arch": [64, 64], "eval_episodes": 5}
    flags = ["--steps", 25000, "--device=cpu", "--threads=1"]
    runs = [train("dqn", "CartPole-v1", *flags, "--seed", seed, **settings) for seed in range(3)]
    scores = [score("dqn", "CartPole-v1", policy, 10) for _, policy in runs]
    assert np.median(scores) >= 475, scores
    report, policy = runs[0]
    again = subprocess.run([build / "levada", "eval", policy.parent, "--json"], capture_output=True, check=True)
    assert json.loads(again.stdout)["eval_return"] == report["eval_return"]

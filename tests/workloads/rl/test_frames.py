"""The frames that the agent acts on and learns from are those of SB3's VecFrameStack and replay buffer."""

import dataclasses
import functools
import subprocess
from unittest import mock

import gymnasium
import numpy as np
import pytest
import stable_baselines3 as sb3
import torch
from safetensors.torch import save_file
from stable_baselines3.common.vec_env import DummyVecEnv, VecFrameStack

ROUNDS, ROUND_STEPS, BATCH_SIZE, GAMMA = 9, 4, 48, 0.5


@dataclasses.dataclass(frozen=True)
class Case:
    envs: int
    stack: int
    picture: tuple  # Channels, height and width.
    kept_steps: int  # Of each environment.
    ending: float  # The chance that a step ends its episode.
    n_steps: int = 1
    updates: int = 2
    prioritized: bool = False


CASES = {
    "stacked": Case(3, 4, (1, 37, 39), 6, 0.2),  # A frame does not fill its last word.
    "colour": Case(2, 2, (3, 36, 45), 7, 0.15, n_steps=3, updates=1),
    "short-episodes": Case(2, 2, (1, 36, 36), 14, 0.6),  # First frames push the oldest steps out.
    "single": Case(1, 1, (2, 36, 36), 3, 0.3),  # A round overfills the buffer.
    "prioritised": Case(2, 3, (1, 36, 36), 16, 0.6, n_steps=2, prioritized=True),
}


class Script(gymnasium.Env):
    """Random frames, of which many words are NaN as floats, and random endings. It notes them for the probe."""

    def __init__(self, case, index):
        self.case, self.random, self.notes = case, np.random.default_rng(index), bytearray()
        self.observation_space = gymnasium.spaces.Box(0, 255, (*case.picture[1:], case.picture[0]), np.uint8)
        self.action_space = gymnasium.spaces.Discrete(3)
        self.frames, self.episode_start, self.oldest_needed = 0, 0, []

    def frame(self):
        frame = self.random.integers(0, 256, self.case.picture, np.uint8)
        self.notes += frame.tobytes()
        self.frames += 1
        return frame.transpose(1, 2, 0)

    def reset(self, **_):
        self.episode_start = self.frames
        return self.frame(), {}

    def step(self, _):
        self.oldest_needed.append(max(self.frames - self.case.stack, self.episode_start))
        ending = int(self.random.choice([1, 2, 2, 3])) if self.random.random() < self.case.ending else 0
        self.notes.append(ending)
        frame = self.frame()
        return frame, float(frame[0, 0, 0]), bool(ending & 1), bool(ending & 2), {}


def held_rows(model, case, scripts):
    """By observation, what SB3 would sample for each step that it holds, and whether Levada has room for its frames."""
    buffer, steps, rows = model.replay_buffer, model.num_timesteps // case.envs, {}
    room = case.kept_steps + -(-case.kept_steps // 64) + 2 * case.stack
    held = np.arange(max(steps - case.kept_steps, 0), steps)
    for env, script in enumerate(scripts):
        with mock.patch("numpy.random.randint", return_value=np.full(len(held), env)):
            batch = buffer._get_samples(held % case.kept_steps)
        kept = (1 - batch.dones) * (GAMMA if batch.discounts is None else batch.discounts)
        for i, step in enumerate(held):
            outcome = [batch.actions[i].item(), batch.rewards[i].item(), 1 - kept[i].item() / GAMMA]
            alive = script.frames - script.oldest_needed[step] - (script.episode_start == script.frames - 1) <= room
            rows[batch.observations[i].numpy().tobytes()] = (
                outcome,
                batch.next_observations[i].numpy().tobytes(),
                alive,
            )
    return rows


@functools.cache
def reference(case):
    """SB3 collects greedily, with weights that make the choice depend on every frame."""
    torch.set_num_threads(1)
    scripts = [Script(case, index) for index in range(case.envs)]
    env = VecFrameStack(DummyVecEnv([lambda script=script: script for script in scripts]), case.stack)
    model = sb3.DQN(
        "CnnPolicy", env, buffer_size=case.kept_steps * case.envs, learning_starts=0, train_freq=ROUND_STEPS,
        gradient_steps=0, gamma=GAMMA, n_steps=case.n_steps, exploration_initial_eps=0, exploration_final_eps=0,
        seed=0, device="cpu", policy_kwargs={"features_extractor_kwargs": {"features_dim": 16}},
    )  # fmt: skip
    for name, tensor in model.policy.state_dict().items():
        tensor.copy_(
            0 if name.endswith("bias") else 3 * (tensor - tensor.mean(tuple(range(1, tensor.dim())), keepdim=True))
        )
    rounds, actions, seen = [], [], []

    def note(variables, _):
        actions.append(variables["actions"])
        seen.append(model._last_obs[0].copy())
        return True

    for _ in range(ROUNDS):
        model.learn(ROUND_STEPS * case.envs, note, reset_num_timesteps=False)
        rounds.append(held_rows(model, case, scripts))
    return model.policy.state_dict(), [script.notes for script in scripts], rounds, np.array(actions), np.array(seen)


def settings_of(case):
    return dict(zip(["env.channels", "env.height", "env.width"], case.picture, strict=True)) | {
        "policy": "CnnPolicy", "features_dim": 16, "frame_stack": case.stack, "n_envs": case.envs, "seed": 0,
        "buffer_size": case.kept_steps * case.envs, "n_timesteps": ROUNDS * ROUND_STEPS * case.envs, "gamma": GAMMA,
        "train_freq": ROUND_STEPS, "gradient_steps": case.updates, "batch_size": BATCH_SIZE, "n_steps": case.n_steps,
        "learning_starts": 0, "learning_rate": 0, "exploration_initial_eps": 0, "exploration_final_eps": 0,
        "prioritized_replay": case.prioritized, "prioritized_replay_alpha": 0,
    }  # fmt: skip


def run_probe(build, folder, device, case):
    weights, notes, *_ = reference(case)
    save_file(weights, folder / "weights")
    for index, script in enumerate(notes):
        (folder / f"script-{index}").write_bytes(script)
    words = [f"{key}={value}" for key, value in settings_of(case).items()]
    subprocess.run([build / "tests" / "probe_frames", folder, device["id"], *words], check=True, timeout=120)


def drawn_rows(folder, case):
    """For each round, the observation, outcome, weights and next observation of each sample."""
    frame_bytes = np.prod(case.picture)
    words = case.stack * -(-frame_bytes // 4)
    width = 2 * words + 3 + case.prioritized
    tokens = np.fromfile(folder / "batches", np.float32).reshape(ROUNDS, case.updates, -1)

    def stack(part):
        return part.view(np.uint8).reshape(case.stack, -1)[:, :frame_bytes].tobytes()

    for rows in tokens[:, :, 16 : 16 + BATCH_SIZE * width].reshape(ROUNDS, -1, width):
        yield [
            (stack(row[:words]), row[words : words + 3], row[words + 3 : -words], stack(row[-words:])) for row in rows
        ]


@pytest.mark.parametrize("name", CASES)
def test_stacks_are_sb3s_and_time_limits_keep_their_true_last_frame(build, tmp_path, device, name):
    case = CASES[name]
    _, _, rounds, actions, _ = reference(case)
    run_probe(build, tmp_path, device, case)
    assert len(np.unique(actions)) > 1
    np.testing.assert_array_equal(np.fromfile(tmp_path / "actions", np.float32), actions.ravel())
    np.testing.assert_array_equal(np.fromfile(tmp_path / "greedy", np.float32), actions[:, 0])

    missed = alive = weightless = 0
    for held, drawn in zip(rounds, drawn_rows(tmp_path, case), strict=True):
        for observation, outcome, weights, following in drawn:
            assert observation in held
            assert held[observation] == (list(outcome), following, True)
            weightless += list(weights) == [0]
        living = {observation for observation, row in held.items() if row[2]}
        missed, alive = missed + len(living - {row[0] for row in drawn}), alive + len(living)
    assert missed < 0.1 * alive
    pushed_out = sum(map(len, rounds)) - alive
    assert case.ending < 0.5 or pushed_out > 0
    assert (weightless > 0) == case.prioritized

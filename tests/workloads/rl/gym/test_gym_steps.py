"""What the workers give, step for step against Gymnasium in this process."""

import gymnasium
import lab
import numpy as np
import pytest
from gymnasium import spaces
from rigs import Rig, env_settings

DICT = ["speed", "gear", "dials", "Lamps", "level"]


@pytest.fixture
def rig(build, tmp_path):
    return Rig(build, tmp_path)


def flatten(space, value):
    """Gymnasium's own flattening, whose Dict sorts its keys."""
    ordered = spaces.Dict(dict(space.spaces)) if isinstance(space, spaces.Dict) else space
    return spaces.flatten(ordered, value).astype(np.float32)


def random_actions(space, steps, copies):
    generator = np.random.default_rng(5)
    if isinstance(space, spaces.Discrete):
        return generator.integers(space.n, size=(steps, copies))
    return generator.uniform(-1.3, 1.3, (steps, copies, space.low.size)).clip(-1, 1).astype(np.float32)


def in_space(space, action):
    if isinstance(space, spaces.Discrete):
        return action + space.start
    low, high = space.low.astype(np.float32), space.high.astype(np.float32)
    scaled = (low + np.float32(0.5) * (action.reshape(space.shape) + 1) * (high - low)).clip(low, high)
    return scaled.astype(space.dtype).clip(space.low, space.high)


def check_copy(env, play, actions, copy, seed, steps, floats=flatten):
    """Gives the endings met."""
    endings = set()
    observation, first = env.reset(seed=seed)[0], True
    for step in steps:
        expected = floats(env.observation_space, observation)
        assert play.observations[step, copy].tobytes() == expected.tobytes() + np.float32(first).tobytes()
        assert play.before[step, copy].tobytes() == expected.tobytes()
        observation, reward, terminated, truncated, _ = env.step(in_space(env.action_space, actions[step, copy]))
        assert play.after[step, copy].tobytes() == floats(env.observation_space, observation).tobytes()
        assert play.rewards[step, copy] == np.float32(reward)
        assert play.endings[step, copy] == (1 if terminated else -1 if truncated else 0)
        endings.add((bool(terminated), bool(truncated)))
        if first := terminated or truncated:
            observation = env.reset()[0]
    return endings


def check(rig, name, steps, copies, floats=flatten, **arguments):
    env = gymnasium.make(name, **arguments)
    actions = random_actions(env.action_space, steps, copies)
    play = rig.play(name, actions, **env_settings(**arguments))
    assert len(set(play.seeds)) == copies
    checked = [check_copy(env, play, actions, copy, seed, range(steps), floats) for copy, seed in enumerate(play.seeds)]
    return set().union(*checked)


@pytest.mark.parametrize(
    ("name", "package"), [("gymnasium:Pendulum-v1", "numpy"), ("LunarLander-v3", "Box2D"), ("Hopper-v5", "mujoco")]
)
def test_a_registered_environment_steps_as_in_gymnasium(rig, monkeypatch, name, package):
    pytest.importorskip(package)
    monkeypatch.chdir(rig.folder)  # MuJoCo may write a log.
    assert len(check(rig, name, 210, 2)) > 1


def test_episodes_end_on_their_true_last_observation_and_termination_wins(rig):
    assert len(check(rig, "lab:Spaces-v0", 100, 5)) == 4


def test_a_discrete_observation_and_action_may_start_anywhere(rig):
    check(rig, "lab:Spaces-v0", 30, 1, sees="gear", does="gear")


def test_uneven_bounds_of_several_axes_are_mapped_once_and_never_passed(rig):
    check(rig, "lab:Spaces-v0", 50, 1, sees=DICT, does="arm")


def test_the_order_of_a_dicts_keys_does_not_matter(rig):
    actions = np.zeros((20, 1), int)
    plays = [rig.play("lab:Spaces-v0", actions, **env_settings(sees=names)) for names in (DICT, DICT[::-1])]
    assert np.array_equal(plays[0].observations, plays[1].observations)


@pytest.mark.parametrize(("name", "axes"), [("camera", (2, 0, 1)), ("planes", (0, 1, 2))])
def test_a_picture_comes_as_bytes_with_its_channels_first(rig, name, axes):
    def words(_space, picture):
        return np.pad(picture.transpose(axes).ravel(), (0, -picture.size % 4))

    check(rig, "lab:Spaces-v0", 20, 2, words, sees=name)


def test_wrappers_apply_in_order_with_their_arguments(rig):
    actions = random_actions(lab.space_of("gear"), 30, 1)
    wrappers = "[lab.Scale, {lab.Scale: {by: 1, plus: 0.5}}, {gymnasium.wrappers.TimeLimit: dict(max_episode_steps=2)}]"
    play = rig.play("lab:Spaces-v0", actions, env_wrapper=wrappers)
    env = gymnasium.wrappers.TimeLimit(lab.Scale(lab.Scale(lab.Spaces()), 1, 0.5), 2)
    check_copy(env, play, actions, 0, play.seeds[0], range(30))


def test_frames_are_stacked_as_by_vec_frame_stack(rig):
    vec_env = pytest.importorskip("stable_baselines3.common.vec_env")
    names, actions = ["speed", "level"], np.ones((40, 1), int)
    play = rig.play("lab:Spaces-v0", actions, frame_stack=3, **env_settings(sees=names))
    stacked = vec_env.VecFrameStack(vec_env.DummyVecEnv([lambda: lab.Spaces(names)]), 3)
    stacked.seed(play.seeds[0])
    observation = stacked.reset()
    for step in range(40):
        assert np.array_equal(play.before[step, 0], flatten(stacked.observation_space, observation))
        observation, _, _, infos = stacked.step([0])
        last = infos[0].get("terminal_observation", observation)
        assert np.array_equal(play.after[step, 0], flatten(stacked.observation_space, last))
    assert play.episodes


def test_after_loading_the_episode_is_cut_off_and_a_new_one_is_seeded(rig):
    env, cut = lab.Spaces(), 20
    actions = random_actions(env.action_space, 40, 3)
    play = rig.play("lab:Spaces-v0", actions, cut)
    assert len(set(play.seeds)) == 6
    for copy in range(3):
        check_copy(env, play, actions, copy, play.seeds[copy], range(cut))
        check_copy(env, play, actions, copy, play.seeds[3 + copy], range(cut + 1, 40))
    assert np.array_equal(play.before[cut], play.observations[cut, :, :-1])
    assert np.array_equal(play.after[cut], play.before[cut])
    assert (play.rewards[cut].tolist(), play.endings[cut].tolist()) == ([0] * 3, [-1] * 3)
    assert len(play.episodes) == np.count_nonzero(play.endings) - 3


@pytest.mark.parametrize(
    ("name", "steps", "arguments", "options"),
    [
        ("BreakoutNoFrameskip-v4", 330, {}, {}),
        ("ALE/Pong-v5", 60, {"max_num_frames_per_episode": 150}, {"screen_size": 50}),
        ("ALE/MsPacman-v5", 130, {"frameskip": 3}, {"action_repeat_probability": 0.3, "clip_reward": False}),
        ("ALE/Freeway-v5", 30, {}, {"frame_skip": 1, "noop_max": 0, "terminal_on_life_loss": False}),
    ],
)
def test_atari_is_preprocessed_as_by_sb3_and_scored_by_whole_games(rig, name, steps, arguments, options):
    pytest.importorskip("ale_py")
    pytest.importorskip("cv2")
    wrappers = pytest.importorskip("stable_baselines3.common.atari_wrappers")
    monitor = pytest.importorskip("stable_baselines3.common.monitor")
    games = monitor.Monitor(gymnasium.make(name, **{"frameskip": 1} | arguments))
    env = wrappers.AtariWrapper(games, **options)
    actions = random_actions(env.action_space, steps, 1)
    play = rig.play(name, actions, env_wrapper={"AtariWrapper": options}, **env_settings(**arguments))
    check_copy(env, play, actions, 0, play.seeds[0], range(steps), lambda _space, picture: picture)
    assert play.episodes == list(zip(games.get_episode_rewards(), games.get_episode_lengths(), strict=True))
    assert play.episodes or "Breakout" not in name

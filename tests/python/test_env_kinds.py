"""Each kind of environment fills the buffer with the transitions that took place."""

import threading

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv, VecFrameStack, VecNormalize
from toys import Counter, small

LENGTHS = [3, 4, 7]
MAKERS = [lambda name=name: Counter(name, LENGTHS[name]) for name in range(3)]
KINDS = {
    "object": MAKERS[0],
    "sb3": lambda: DummyVecEnv([lambda make=make: Monitor(make()) for make in MAKERS]),
    "normalized": lambda: VecNormalize(KINDS["sb3"](), clip_obs=1e6),
    "async": lambda: AsyncVectorEnv(MAKERS, context="fork"),
    "uncopied": lambda: SyncVectorEnv(MAKERS, copy=False),
    **{mode.value: lambda mode=mode: SyncVectorEnv(MAKERS, autoreset_mode=mode) for mode in AutoresetMode},
}


@pytest.mark.parametrize("kind", KINDS)
def test_the_buffer_holds_each_environments_steps_in_order(kind):
    env = KINDS[kind]()
    model = small("DQN", env).learn(120)
    model.learn(60, reset_num_timesteps=False)
    buffer = model.replay_buffer
    assert buffer.size() >= 45
    for name, length in enumerate(LENGTHS[: model.n_envs]):
        episodes, steps = np.divmod(np.arange(buffer.size()), length)
        before = np.column_stack([np.full(len(steps), name), episodes + 1, steps])
        held = (slice(buffer.size()), name)
        np.testing.assert_array_equal(buffer.observations[held], before)
        np.testing.assert_allclose(buffer.next_observations[held], before + np.array([0, 0, 1]), atol=1e-4)
        np.testing.assert_array_equal(buffer.rewards[held], steps + 1)
        np.testing.assert_array_equal(buffer.dones[held], steps == length - 1)
        np.testing.assert_array_equal(buffer.timeouts[held], (steps == length - 1) & (episodes % 2 == 1))
    expected = {(length, length * (length + 1) / 2) for length in LENGTHS[: model.n_envs]}
    assert {(episode["l"], episode["r"]) for episode in model.ep_info_buffer} == expected
    assert model.get_env().get_attr("length") == LENGTHS[: model.n_envs]
    env.close()


def test_gymnasiums_own_vector_cartpole_joins_no_two_episodes():
    buffer = small("DQN", gymnasium.make_vec("CartPole-v1", 4)).learn(1200).replay_buffer
    before, after = buffer.observations[: buffer.size()], buffer.next_observations[: buffer.size()]
    assert buffer.dones.sum() > 20
    np.testing.assert_allclose(after[..., 0], before[..., 0] + 0.02 * before[..., 1], atol=1e-6)


def test_an_object_is_stepped_on_the_callers_thread():
    threads = set()
    env = gymnasium.wrappers.TransformReward(Counter(), lambda reward: threads.add(threading.get_ident()) or reward)
    small("DQN", env, lag=1).learn(50)
    assert threads == {threading.get_ident()}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", ["object", "NextStep"])
def test_sb3s_helpers_take_the_models_environment(kind):
    model = small("DQN", KINDS[kind]())
    _, lengths = evaluate_policy(model, model.get_env(), 6, return_episode_rewards=True)
    assert set(lengths) == set(LENGTHS[: model.n_envs])
    stacked = small("DQN", VecFrameStack(model.get_env(), 2)).learn(30)
    np.testing.assert_array_equal(stacked.replay_buffer.observations[1, 0][[2, 5]], [0, 1])


def test_an_info_is_not_changed_by_later_steps():
    class Moving(gymnasium.Wrapper):
        place = np.zeros(1)

        def step(self, action):
            self.place += 1
            return *self.env.step(action)[:4], {"place": self.place, "episode": None}

    infos = []
    model = small("DQN", Moving(Counter())).learn(4, lambda names, _: not infos.extend(names["infos"]), 1)
    assert [info["place"][0] for info in infos] == [1, 2, 3, 4]
    assert VecNormalize(model.get_env()).envs == model.get_env().envs


@pytest.mark.parametrize("handled", [True, False])
def test_a_reset_in_mid_episode_ends_it_in_the_buffer(handled):
    keywords = {"handle_timeout_termination": handled}
    model = small("DQN", Counter(length=100), train_freq=1, replay_buffer_kwargs=keywords).learn(5)
    model.set_env(Counter(1, 100))
    model.learn(5, reset_num_timesteps=False).learn(5)
    assert model.replay_buffer.timeouts[:15, 0].nonzero()[0].tolist() == [4, 9]
    assert not model.replay_buffer.sample(200).dones.any()
    with pytest.raises(ValueError, match="action spaces do not match"):
        model.set_env(Counter(actions=spaces.Discrete(5)))
    with pytest.raises(ValueError, match="has 1 environments and this has 3"):
        model.set_env(KINDS["sb3"]())


def test_a_callback_may_change_the_environment():
    model, other = small("DQN", Counter(length=100)), Counter(1, 100)
    model.learn(12, lambda *_: model.num_timesteps != 6 or model.set_env(other) or True)
    assert len(other.taken) == 6
    assert model.replay_buffer.observations[:12, 0, 0].tolist() == [0] * 6 + [1] * 6

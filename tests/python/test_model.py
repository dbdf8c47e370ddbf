"""Models on their own: the loop, repeatability, lag, threads and forks."""

import copy
import gc
import multiprocessing
import subprocess
import sys
import threading

import gymnasium
import levada
import numpy as np
import pytest
from gymnasium import spaces
from toys import TASKS, Counter, Faulty, same_weights, small, weights


def test_importing_loads_no_large_library():
    code = "from levada import *; import sys; print(*{'torch', 'stable_baselines3', 'gymnasium'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout == b"\n"


@pytest.mark.parametrize("lag", [0, 1])
@pytest.mark.parametrize("name", TASKS)
def test_a_seed_gives_the_same_weights_for_any_threads(name, lag):
    def run(**changes):
        return small(name, lag=lag, batch_size=96, policy_kwargs={"net_arch": [96, 96]}, **changes).learn(120)

    first = run(threads=1)
    assert same_weights(first, run(threads=3))
    assert not same_weights(first, run(seed=1))


def test_planning_changes_no_result_on_the_cpu():
    planned = small("SAC", device="auto").learn(200)
    assert planned.device == "cpu"
    assert same_weights(planned, small("SAC").learn(200))


@pytest.mark.parametrize("lag", [0, 1])
def test_a_round_is_collected_with_the_weights_of_its_lag(lag):
    env = Counter(actions=spaces.Box(-2, 3, (2,)))
    model = small("DDPG", env, lag=lag, learning_starts=0, train_freq=2)
    seen, policies = [np.array([0, 1, 0], np.float32)], []

    def watch(names, _):
        seen.append(names["new_obs"][0])
        if names["num_collected_steps"] == 1:
            policies.append(copy.deepcopy(model))
        return True

    model.learn(12, watch)
    for step, action in enumerate(env.taken):
        expected = policies[max(step // 2 - lag, 0)].predict(seen[step], deterministic=True)[0]
        np.testing.assert_allclose(action, expected, rtol=1e-5)
    assert not same_weights(policies[-1], policies[-2])


@pytest.mark.parametrize("lag", [0, 1])
def test_a_callback_that_predicts_and_saves_changes_nothing(tmp_path, lag):
    def meddle(names, _):
        names["self"].predict(names["new_obs"], deterministic=True)
        names["self"].save(tmp_path / "model")
        return True

    assert same_weights(small("SAC", lag=lag).learn(40, meddle), small("SAC", lag=lag).learn(40))


def test_instalments_add_up_to_one_run():
    whole, parts = small("TD3").learn(90), small("TD3").learn(30.0)
    parts.learn(30, reset_num_timesteps=False).learn(3e1, reset_num_timesteps=False)
    assert (parts.num_timesteps, parts._n_updates) == (90, 80)
    assert same_weights(whole, parts)


@pytest.mark.parametrize(
    ("updates", "interval", "equal"), [(3, 3, False), (4, 3, True), (131, 130, True), (131, 128, False)]
)
def test_sacs_target_interval_counts_from_the_start_of_a_round(updates, interval, equal):
    model = small("SAC", tau=1.0, gradient_steps=updates, target_update_interval=interval).learn(12)
    state = weights(model)
    assert state["optimizer.step"] == model._n_updates == 2 * updates
    assert np.array_equal(state["critic.qf0.0.weight"], state["critic_target.qf0.0.weight"]) == equal


def test_a_changed_attribute_takes_effect():
    changed = small("DQN", train_freq=1)
    changed.gamma, changed.batch_size, changed.train_freq = 0.5, 5, (2, "step")
    assert same_weights(changed.learn(50), small("DQN", gamma=0.5, batch_size=5, train_freq=2).learn(50))

    def freeze(names, _):
        names["self"].tau = 0.0
        return True

    frozen = small("DDPG")
    before = weights(frozen)["critic_target.qf0.0.weight"]
    assert np.array_equal(weights(frozen.learn(30, freeze))["critic_target.qf0.0.weight"], before)


def test_a_callback_may_change_the_length_of_a_round():
    def shorten(names, _):
        names["self"].train_freq = 4 if names["self"].num_timesteps < 6 else 3
        return True

    assert small("DQN", learning_starts=0, gradient_steps=-1).learn(14, shorten)._n_updates == 14


def test_a_linear_schedule_lasts_through_a_round_that_passes_the_total():
    model = small("DQN", learning_rate=lambda left: 1e-3 * left, train_freq=16, max_grad_norm=np.inf).learn(40)
    assert (model._n_updates, model.logger.name_to_value["train/learning_rate"]) == (3, 0)


def test_a_subclasss_predict_chooses_the_actions_of_training():
    class Masked(levada.DQN):
        def predict(self, observation, state=None, episode_start=None, deterministic=False):
            return super().predict(observation, deterministic=deterministic)[0] % 2 + 3, state

    env = Counter(actions=spaces.Discrete(5))
    Masked("MlpPolicy", env, learning_starts=20, seed=0).learn(200)
    assert set(env.taken[20:]) == {3, 4}


def test_actions_keep_to_their_space():
    low, high = np.float32([[0.1, -7.3], [5, 1e-3]]), np.float32([[0.7, 0.9], [5, 0.3]])
    for name, space in [("SAC", spaces.Box(low, high)), ("DQN", spaces.Discrete(3, start=-5))]:
        env = Counter(actions=space)
        model = small(name, env).learn(60)
        extreme = np.random.default_rng(0).normal(0, 1e4, (200, 3))
        assert all(space.contains(action) for action in [*env.taken, *model.predict(extreme)[0]])
        assert model.predict(extreme[0])[0].shape == space.shape
        assert model.predict(extreme[:0])[0].shape == (0, *space.shape)


def test_predict_explores_unless_told_not_to():
    observations = np.zeros((400, 4))
    model = small("DQN")
    model.exploration_rate = 0.5
    greedy = model.predict(observations[0], deterministic=True)[0]
    others = sum(model.predict(observation)[0] != greedy for observation in observations)
    assert 60 < others < 140
    for model in [small("SAC"), small("SAC", use_sde=True)]:
        assert len(np.unique(model.predict(observations[:, :3] + 1)[0])) > 390
        assert np.ptp(model.predict(observations[:, :3] + 1, deterministic=True)[0]) < 1e-6


@pytest.mark.slow
@pytest.mark.parametrize("lag", [0, 1])
def test_an_accelerator_learns_as_the_cpu_does_and_survives_an_overflow(accelerator, lag):
    def run(device):
        env = Faulty(gymnasium.make("Pendulum-v1"), 31, lambda o, _, *rest: (o, 3e38, *rest))
        return small("SAC", env, device=device, lag=lag, train_freq=3, gradient_steps=2).learn(30)

    there, here = run(accelerator["id"]), run("cpu")
    for name, expected in weights(here).items():
        np.testing.assert_allclose(weights(there)[name], expected, atol=1e-5, rtol=1e-3, err_msg=name)
    actions = [model.predict(np.ones(3), deterministic=True)[0] for model in (there, here)]
    np.testing.assert_allclose(*actions, atol=1e-4)
    with pytest.raises(FloatingPointError, match="loss"):
        there.learn(300)
    there.replay_buffer.reset()
    assert there.learn(30).predict(np.ones(3), deterministic=True)[0] != actions[0]
    assert there.device == accelerator["id"]


def test_threads_may_share_a_model():
    model, failures = small("SAC", lag=1), []

    def predict():
        try:
            for _ in range(300):
                assert abs(model.predict(np.ones(3, np.float32))[0]) <= 2
                model.predict(np.ones((5, 3)))
        except Exception as error:
            failures.append(error)

    def rebuild(names, _):
        model.gamma = 1 / (1 + model.num_timesteps)
        return True

    threads = [threading.Thread(target=predict) for _ in range(3)]
    for thread in threads:
        thread.start()
    model.learn(60, rebuild)
    for thread in threads:
        thread.join()
    assert not failures


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("lag", [0, 1])
def test_a_forked_process_goes_on_with_the_model(lag):
    context = multiprocessing.get_context("fork")
    queue = context.SimpleQueue()
    models = [small("TD3", lag=lag, batch_size=128, policy_kwargs={"net_arch": [96, 96]}).learn(40)]

    def child():
        action = models[0].predict(np.ones(3), deterministic=True)[0]
        updates = models.pop().learn(20, reset_num_timesteps=False)._n_updates
        gc.collect()
        queue.put((action, updates))

    process = context.Process(target=child, daemon=True)
    process.start()
    process.join(60)
    assert process.exitcode == 0
    assert queue.get() == (models[0].predict(np.ones(3), deterministic=True)[0], 50)


def test_the_interpreter_exits_while_updates_are_under_way():
    code = (
        "from levada import SAC\n"
        "model = SAC('MlpPolicy', 'Pendulum-v1', lag=1, learning_starts=1, gradient_steps=20, device='cpu')\n"
        "model.learn(99, lambda names, _: names['self'].num_timesteps < 4 or exit(7))"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 7


@pytest.mark.slow
@pytest.mark.parametrize("arguments", [{}, {"lag": 1}, {"use_sde": True, "train_freq": 8, "gradient_steps": 8}])
def test_sac_learns_the_pendulum(fast_device, arguments):
    model = levada.SAC(
        "MlpPolicy", "Pendulum-v1", 1e-3, batch_size=100, policy_kwargs={"net_arch": [64, 64]}, seed=0,
        device=fast_device, **arguments,
    ).learn(10_000)  # fmt: skip
    assert model.device == fast_device
    env, total = gymnasium.make("Pendulum-v1"), 0.0
    for episode in range(10):
        observation, _ = env.reset(seed=episode)
        for _ in range(200):
            observation, reward, *_ = env.step(model.predict(observation, deterministic=True)[0])
            total += reward
    assert total / 10 > -450  # Random actions score about -1,200.

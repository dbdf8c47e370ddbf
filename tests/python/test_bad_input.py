"""What is refused, and what a model survives."""

import io
import os
import signal

import gymnasium
import levada
import numpy as np
import pytest
from gymnasium import spaces
from toys import Counter, Faulty, Sampled, same_weights, small

PICTURE = spaces.Box(0, 255, (40, 40, 3), np.uint8)
UNBOUNDED = spaces.Box(-np.inf, 1, (2,))


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("DQN", {"clip_range": 0.2}, "clip_range"),
        ("DQN", {"policy": "LstmPolicy"}, "policy='LstmPolicy'"),
        ("DQN", {"policy": object}, "policy=object"),
        ("DQN", {"policy": "CnnPolicy"}, "needs pictures"),
        ("DQN", {"policy": "MultiInputPolicy"}, "Dict observations"),
        ("SAC", {"policy": "CnnPolicy"}, "only DQN"),
        ("DQN", {"optimize_memory_usage": True}, "optimize_memory_usage"),
        ("DQN", {"policy_kwargs": {"n_critics": 2}}, "n_critics"),
        ("DQN", {"policy_kwargs": {"optimizer_kwargs": {"eps": 1e-5}}}, "optimizer_kwargs"),
        ("DQN", {"policy_kwargs": {"net_arch": [64, 0]}}, "net_arch"),
        ("DQN", {"policy_kwargs": {"net_arch": [{"pi": [8], "vf": [8]}]}}, "net_arch"),
        ("DQN", {"policy_kwargs": {"net_arch": [65536] * 64}}, "net_arch"),
        ("SAC", {"policy_kwargs": {"net_arch": {"pi": [8], "vf": [8]}}}, "net_arch"),
        ("DQN", {"policy_kwargs": [64]}, "policy_kwargs"),
        ("DQN", {"replay_buffer_kwargs": {"alpha": 0.6}}, "alpha"),
        ("DQN", {"replay_buffer_class": levada.HerReplayBuffer}, "achieved_goal"),
        ("DQN", {"batch_size": 0}, "batch_size"),
        ("DQN", {"batch_size": "many"}, "batch_size"),
        ("DQN", {"buffer_size": 10**14}, "buffer_size"),
        ("DQN", {"gamma": 1.5}, "gamma"),
        ("DQN", {"gamma": "0.5\0"}, "gamma"),
        ("DQN", {"tau": float("nan")}, "tau"),
        ("DQN", {"learning_rate": -1}, "learning_rate"),
        ("DQN", {"learning_rate": "lin_0.1"}, "learning_rate"),
        ("DQN", {"train_freq": (1, "epoch")}, "train_freq"),
        ("DQN", {"train_freq": 0}, "train_freq"),
        ("DQN", {"gradient_steps": None}, "gradient_steps"),
        ("DQN", {"exploration_fraction": -1}, "exploration_fraction"),
        ("DQN", {"lag": 2}, "lag"),
        ("DQN", {"threads": 0}, "threads"),
        ("DQN", {"device": "mps"}, "mps"),
        ("DQN", {"seed": -1}, "(?i)seed"),
        ("DQN", {"env": "Pendulum-v1"}, "needs a Discrete action space"),
        ("DQN", {"env": "Unheard-v0"}, "Unheard"),
        ("DQN", {"env": Counter}, "expected an id"),
        ("DQN", {"env": Sampled(spaces.Tuple([spaces.Discrete(2)]))}, "Tuple"),
        ("DQN", {"env": Sampled(spaces.Dict(a=PICTURE)), "policy": "MultiInputPolicy"}, "'a' is a picture"),
        ("DQN", {"env": Sampled(spaces.Box(0, 255, (9, 9, 3), np.uint8)), "policy": "CnnPolicy"}, "9 x 9"),
        ("SAC", {"env": Counter(actions=UNBOUNDED)}, "infinite bound"),
        ("SAC", {"ent_coef": "automatic"}, "ent_coef"),
        ("SAC", {"use_sde": True, "lag": 1}, "use_sde needs lag"),
        ("TD3", {"action_noise": 0.1}, "action_noise"),
        ("TD3", {"train_freq": (1, "episode"), "lag": 1}, "lag"),
    ],
)
def test_an_argument_is_refused_by_name(name, arguments, message):
    with pytest.raises((ValueError, TypeError, NotImplementedError, MemoryError, gymnasium.error.Error), match=message):
        small(name, **arguments)


def test_what_levada_lacks_says_where_to_find_it():
    with pytest.raises(ImportError, match="from stable_baselines3 import PPO"):
        from levada import PPO  # noqa: F401
    with pytest.raises(AttributeError, match="to_sb3"):
        _ = small("DQN").q_net
    with pytest.raises(NotImplementedError, match="overrides train"):
        type("Double", (levada.DQN,), {"train": lambda *_: None})
    with pytest.raises(NotImplementedError, match="overrides _update_learning_rate"):
        type("Mixed", (type("Mixin", (), {"_update_learning_rate": print}), levada.DQN), {})


def test_the_number_of_environments_cannot_be_changed_under_the_library():
    model = small("DQN")
    model.n_envs, model.gamma, model.replay_buffer.n_envs = 4096, 0.9, 4096
    with pytest.raises(ValueError, match="n_envs"):
        model.learn(20)


def test_cuda_without_a_gpu_warns_and_uses_the_cpu():
    with pytest.warns(UserWarning, match="using the CPU.*cuda:99"):
        assert small("DQN", device="cuda:99").learn(20).device == "cpu"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"total_timesteps": "1000"}, "total_timesteps"),
        ({"total_timesteps": float("nan")}, "total_timesteps"),
        ({"callback": 5}, "callback"),
        ({"callback": dict}, "give an instance"),
        ({"eval_freq": 5}, "eval_freq"),
        ({"callback": lambda names, _: names["self"].learn(1)}, "already learning"),
    ],
)
def test_learn_refuses_and_can_be_called_again(arguments, message):
    model = small("DQN")
    with pytest.raises((ValueError, TypeError, RuntimeError), match=message):
        model.learn(**{"total_timesteps": 20} | arguments)
    assert model.learn(20)._n_updates == 3


@pytest.mark.parametrize(
    ("observation", "message"),
    [
        (np.zeros(5), r"shape \(5,\)"),
        (np.zeros((2, 2, 4)), "shape"),
        (None, "shape"),
        ({"a": 1}, "shape"),
        ((np.zeros(4), {}), "only the first"),
        (np.array(["a", "b", "c", "d"]), "convert"),
        (np.array([0, np.nan, 0, 0]), "NaN"),
        (np.full((3, 4), np.inf), "NaN"),
    ],
)
def test_predict_refuses_a_bad_observation(observation, message):
    with pytest.raises((ValueError, FloatingPointError), match=message):
        small("DQN").predict(observation)


def fail(*_):
    raise ZeroDivisionError("the simulator's own")


def interrupt(*results):
    os.kill(os.getpid(), signal.SIGINT)
    return results


FAULTS = {
    "exception": (fail, ZeroDivisionError, "the simulator's own"),
    "ctrl-c": (interrupt, KeyboardInterrupt, None),
    "reward": (lambda o, _, *rest: (o, np.nan, *rest), FloatingPointError, "reward of environment 0.*step 25"),
    "observation": (lambda o, *rest: (o * np.inf, *rest), FloatingPointError, "observation of environment 0"),
    "shape": (lambda o, *rest: (o[:2], *rest), ValueError, r"shape \(2,\)"),
    "old-gym": (lambda *results: results[:4], ValueError, "gave 4 values"),
}


@pytest.mark.parametrize("lag", [0, 1])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_arrives_as_an_exception_and_the_model_goes_on(fault, lag):
    change, kind, message = FAULTS[fault]
    model = small("SAC", Faulty(gymnasium.make("Pendulum-v1"), 25, change), lag=lag)
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(kind, match=message):
        model.learn(100)
    signal.signal(signal.SIGINT, handler)
    stream = io.BytesIO()
    model.save(stream)
    assert same_weights(levada.SAC.load(stream), model)
    assert (model._n_updates, model.replay_buffer.size()) == (14, 24)
    assert model.learn(30, reset_num_timesteps=False)._n_updates == 44
    assert model.replay_buffer.timeouts[23] == 1


@pytest.mark.parametrize("lag", [0, 1])
def test_a_loss_that_overflows_leaves_a_model_that_works(lag):
    env = Faulty(gymnasium.make("Pendulum-v1"), 15, lambda o, _, *rest: (o, 3e38, *rest))
    model = small("TD3", env, lag=lag)
    with pytest.raises(FloatingPointError, match=r"critic's loss is not finite in update \d+: try"):
        model.learn(100)
    assert np.isfinite(model.predict(np.ones(3))[0]).all()
    model.save(io.BytesIO())
    model.replay_buffer.reset()
    before = model._n_updates
    assert model.learn(30)._n_updates == before + 20


@pytest.mark.parametrize("rate", [float("nan"), -1.0, 1e9])
def test_a_schedule_out_of_range_is_named(rate):
    with pytest.raises(ValueError, match="learning_rate is"):
        small("DQN", learning_rate=lambda _: rate).learn(20)


def test_a_buffer_that_does_not_fit_reaches_no_kernel():
    model = small("DQN", Counter(), train_freq=1).learn(20)
    model.replay_buffer.actions[:] = 1e9
    model.learn(20)
    model.replay_buffer = small("DQN").learn(20).replay_buffer
    with pytest.raises(ValueError, match="replay_buffer"):
        model.learn(20)

"""Whole runs and predictions, with SB3 as the oracle. A buffer of one step leaves a batch nothing to chance."""

import inspect

import gymnasium
import levada
import numpy as np
import pytest
import stable_baselines3 as sb3
import torch
from gymnasium import spaces
from stable_baselines3.common.noise import NormalActionNoise, OrnsteinUhlenbeckActionNoise
from stable_baselines3.common.vec_env import DummyVecEnv, VecFrameStack, VecNormalize
from toys import TASKS, Sampled, same_weights, small

GREEDY = {"exploration_initial_eps": 0.0, "exploration_final_eps": 0.0}
PICTURE = spaces.Box(0, 255, (37, 39, 1), np.uint8)
MIXED = {"b": spaces.Box(-1, 1, (2, 2), np.float64), "d": spaces.Discrete(4), "a": spaces.MultiDiscrete([2, 3])}


class Twin(gymnasium.Wrapper):
    """Copies that all play the same episodes."""

    def reset(self, *, seed=None, options=None):
        return self.env.reset(seed=None if seed is None else 0)


def limited(name, steps=9):
    return gymnasium.make(TASKS[name], max_episode_steps=steps)


def ou():
    return OrnsteinUhlenbeckActionNoise(np.float32([0.5]), np.zeros(1), theta=5, initial_noise=np.float32([-0.4]))


RUNS = {
    "dqn": ("DQN", lambda: limited("DQN", 12), {**GREEDY, "train_freq": 3, "target_update_interval": 7, "tau": 0.6}),
    "dqn-explores": (
        "DQN",
        lambda: limited("DQN"),
        {"exploration_final_eps": 1.0, "learning_starts": 9, "train_freq": 8, "target_update_interval": 2, "tau": 0.1},
    ),
    "dqn-copies": (
        "DQN",
        lambda: DummyVecEnv([lambda: Twin(limited("DQN"))] * 2),
        {**GREEDY, "train_freq": 2, "gradient_steps": -1, "target_update_interval": 5, "max_grad_norm": 0.1},
    ),
    "dqn-dict": ("DQN", lambda: Sampled(spaces.Dict(MIXED | {"c": spaces.MultiBinary(2)})), GREEDY),
    "dqn-pictures": (
        "DQN",
        lambda: VecFrameStack(DummyVecEnv([lambda: Sampled(PICTURE)]), 3),
        {**GREEDY, "policy_kwargs": {"features_extractor_kwargs": {"features_dim": 16}}, "train_freq": 10},
    ),
    "ddpg-episodes": ("DDPG", lambda: limited("DDPG"), {"train_freq": (2, "episode"), "gradient_steps": -1}),
    "ddpg-noise": ("DDPG", lambda: DummyVecEnv([lambda: Twin(limited("DDPG"))] * 2), {"action_noise": ou()}),
    "td3-normalized": (
        "TD3",
        lambda: VecNormalize(DummyVecEnv([lambda: limited("TD3")]), clip_obs=1.5),
        {"target_policy_noise": 0.0, "policy_delay": 3, "gradient_steps": 2, "tau": 0.2, "gamma": 0.9},
    ),
}


def policy_for(env):
    space = env.observation_space
    return (
        "MultiInputPolicy" if isinstance(space, spaces.Dict) else "CnnPolicy" if len(space.shape) == 3 else "MlpPolicy"
    )


def parameters(model):
    return {name: tensor.cpu().numpy().copy() for name, tensor in model.policy.state_dict().items()}


def pair(run, device="cpu"):
    name, make, own = RUNS[run]
    network = {"net_arch": [16, 12], "activation_fn": torch.nn.Tanh}
    arguments = {"buffer_size": 1, "batch_size": 4, "learning_starts": 0, "seed": 3, "policy_kwargs": network}
    arguments |= {"learning_rate": lambda remaining: 1e-3 * (0.2 + remaining**2)} | own
    theirs = getattr(sb3, name)(policy_for(make()), make(), device="cpu", **arguments)
    return theirs, getattr(levada, name).from_sb3(theirs, env=make(), device=device)


def assert_changed_alike(ours, theirs, start):
    for name, expected in parameters(theirs).items():
        change = np.linalg.norm(expected - start[name])
        assert np.linalg.norm(parameters(ours)[name] - expected) <= 0.01 * change + 1e-7, name
    assert any(not np.array_equal(start[name], values) for name, values in parameters(theirs).items())


@pytest.mark.parametrize("run", RUNS)
def test_a_run_is_sb3s(device, run):
    if device["id"] != "cpu" and device["kind"] != "gpu" and run not in ("dqn", "td3-normalized"):
        pytest.skip("takes too long on a CPU's OpenCL")
    theirs, ours = pair(run, device["id"])
    start = parameters(theirs)
    for model in theirs, ours:
        model.set_random_seed(5)
        model.learn(25).learn(20, reset_num_timesteps=False).learn(14)
    assert ours.device == device["id"]
    for count in ["num_timesteps", "_n_updates", "_episode_num", "_current_progress_remaining"]:
        assert getattr(ours, count) == getattr(theirs, count)
    assert [episode["l"] for episode in ours.ep_info_buffer] == [episode["l"] for episode in theirs.ep_info_buffer]
    assert_changed_alike(ours.to_sb3("cpu"), theirs, start)


@pytest.mark.parametrize("run", ["dqn", "td3-normalized"])
def test_training_goes_on_alike_after_a_move_either_way(run):
    theirs, ours = pair(run)
    start = parameters(theirs)
    theirs.learn(22).learn(22).learn(22)
    ours.seed = None  # Or each move would seed the environment again, as loading does.
    moved = ours.learn(22).to_sb3("cpu").learn(22)
    assert_changed_alike(type(ours).from_sb3(moved).learn(22).to_sb3("cpu"), theirs, start)


SPACES = [
    spaces.Box(-9, 9, (5,)),
    spaces.Box(-9, 9, (2, 3), np.int32),
    spaces.Box(-1, 1, ()),
    spaces.Discrete(6),
    spaces.MultiDiscrete([3, 2, 4]),
    spaces.MultiBinary([2, 2]),
    spaces.Dict(list(MIXED.items())),
    spaces.Box(0, 255, (5, 4, 3), np.uint8),
]


@pytest.mark.parametrize("space", SPACES, ids=str)
@pytest.mark.parametrize("name", ["DQN", "SAC"])
def test_predictions_are_sb3s(name, space):
    actions = spaces.Discrete(5) if name == "DQN" else spaces.Box(np.float32([-1, 2]), np.float32([4, 3]))
    policy = "MultiInputPolicy" if isinstance(space, spaces.Dict) else "MlpPolicy"
    ours = small(name, Sampled(space, actions), policy).learn(30)
    if space.shape == ():
        assert ours.predict(np.zeros(7))[0].shape == (7, *actions.shape)  # SB3 cannot flatten these.
        return
    theirs, batch = ours.to_sb3("cpu"), gymnasium.vector.utils.batch_space(space, 70)
    batch.seed(0)
    for observation in [space.sample(), batch.sample()]:
        got, expected = (model.predict(observation, deterministic=True)[0] for model in (ours, theirs))
        assert (got.shape, got.dtype) == (expected.shape, expected.dtype)
        np.testing.assert_allclose(got, expected, atol=1e-5)


@pytest.mark.parametrize("arguments", [{}, {"use_sde": True}, {"ent_coef": 0.3}])
def test_sac_draws_as_sb3_does_and_comes_back_whole(arguments):
    noise = NormalActionNoise(np.zeros(1), np.full(1, 0.1))
    ours = small("SAC", action_noise=noise, **arguments).learn(60)
    theirs = ours.to_sb3("cpu")
    assert same_weights(levada.SAC.from_sb3(theirs), ours)
    observations = np.tile(np.float32([0.6, 0.8, 1]), (4000, 1))
    if theirs.use_sde:
        theirs.actor.reset_noise(len(observations))
    got, expected = (np.quantile(model.predict(observations)[0], [0.2, 0.5, 0.8]) for model in (ours, theirs))
    np.testing.assert_allclose(got, expected, atol=0.1 * np.ptp(expected))
    assert theirs.learn(15, reset_num_timesteps=False)._n_updates == 65


def test_stock_classes_are_taken_and_others_refused():
    assert levada.TD3(sb3.td3.MlpPolicy, "Pendulum-v1").predict(np.zeros(3))[0].shape == (1,)
    extractors = sb3.common.torch_layers
    stock = {"features_extractor_class": extractors.FlattenExtractor, "optimizer_class": torch.optim.Adam}
    small("DQN", policy=sb3.dqn.MlpPolicy, policy_kwargs=stock, replay_buffer_class=sb3.common.buffers.ReplayBuffer)
    for named, arguments in {
        "policy=Mine": {"policy": type("Mine", (sb3.dqn.MlpPolicy,), {})},
        "policy=SACPolicy": {"policy": sb3.sac.MlpPolicy},
        "features_extractor_class=FlattenExtractor": {
            "policy_kwargs": {"features_extractor_class": type("FlattenExtractor", (extractors.FlattenExtractor,), {})}
        },
        "activation_fn=ELU": {"policy_kwargs": {"activation_fn": torch.nn.ELU}},
        "optimizer_class=AdamW": {"policy_kwargs": {"optimizer_class": torch.optim.AdamW}},
        "replay_buffer_class=Mine": {"replay_buffer_class": type("Mine", (sb3.common.buffers.ReplayBuffer,), {})},
    }.items():
        with pytest.raises(NotImplementedError, match=named):
            small("DQN", **arguments)
    with pytest.raises(NotImplementedError, match="model=PPO"):
        levada.DQN.from_sb3(sb3.PPO("MlpPolicy", "CartPole-v1", device="cpu"))


@pytest.mark.parametrize("name", TASKS)
def test_arguments_and_defaults_are_sb3s(name):
    ours, theirs = (inspect.signature(getattr(library, name)).parameters for library in (levada, sb3))
    expected = [(key, value.default) for key, value in theirs.items() if key != "_init_setup_model"]
    assert [(key, value.default) for key, value in ours.items()] == [*expected, ("lag", 0), ("threads", None)]
    moved = getattr(levada, name)("MlpPolicy", TASKS[name]).to_sb3("cpu")  # This fails for networks of other shapes.
    assert str(moved.policy) == str(getattr(sb3, name)("MlpPolicy", TASKS[name]).policy)


def test_a_file_of_sb3s_is_named_as_such(tmp_path):
    theirs = sb3.DQN("MlpPolicy", "CartPole-v1", buffer_size=10, device="cpu")
    theirs.save(tmp_path / "model")
    theirs.save_replay_buffer(tmp_path / "buffer")
    with pytest.raises(ValueError, match="from_sb3"):
        levada.DQN.load(tmp_path / "model")
    with pytest.raises(ValueError, match="never reads a pickle"):
        small("DQN").load_replay_buffer(tmp_path / "buffer")

"""From the same weights and batches, Levada's updates are Stable-Baselines3's, on every device and instruction set."""

import dataclasses
import functools
import json
import os
import pathlib
import platform
import shutil
import subprocess

import gymnasium
import numpy as np
import pytest
import stable_baselines3 as sb3
import torch
from draws import same_noise
from roundings import round_to_bf16, round_to_bf16_twice, round_to_tf32
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.type_aliases import ReplayBufferSamples

ROOT = pathlib.Path(__file__).parents[3]
UPDATES = 20
FP32, TF32, BF16 = range(3)
LOSSES = ["train/critic_loss", "train/actor_loss", "train/ent_coef", "train/ent_coef_loss"]
MICRO_KERNELS = {"scalar": [4, 8], "avx2": [6, 16], "avx512": [8, 32], "neon": [5, 16]}


@dataclasses.dataclass(frozen=True)
class Case:
    observation: int
    batch_size: int
    policy_layers: tuple
    choices: int = 0  # DQN if set.
    action: int = 1
    critic_layers: tuple = ()
    tanh: bool = False
    learning_rate: float = 1e-3
    falls_until: int = 0
    gamma: float = 0.97
    tau: float = 0.05
    target_update_interval: int = 7
    max_grad_norm: float = 10.0
    precision: int = 0  # FP32, TF32 or BF16.
    seed: int = 0
    n_critics: int = 1
    policy_delay: int = 0  # TD3 if set.
    target_policy_noise: float = 0.4
    target_noise_clip: float = 0.5
    sac: bool = False
    ent_coef: float = 0.3
    ent_coef_learned: bool = True
    target_entropy: float = np.nan
    burst: int = 1  # Updates in a round.
    log_std_biases: tuple = ()
    use_sde: bool = False
    use_expln: bool = False
    clip_mean: float = 2.0
    log_std_init: float = -3.0
    leaning: float = 0.0  # The spread of a number added to the biases of later hidden layers.
    reloads: bool = False


def td3(observation, batch_size, layers, **rest):
    return Case(observation, batch_size, layers, **{"critic_layers": layers, "n_critics": 2, "policy_delay": 2} | rest)


def sac(observation, batch_size, layers, **rest):
    return Case(observation, batch_size, layers, **{"critic_layers": layers, "n_critics": 2, "sac": True} | rest)


SMALL = {
    "dqn-default": Case(4, 32, (64, 64), choices=2, tau=1.0),
    "dqn-odd-clipped": Case(7, 37, (45, 131, 19), choices=5, max_grad_norm=0.05, target_update_interval=2),
    "dqn-tanh-falling": Case(35, 13, (33,), choices=11, tanh=True, falls_until=70),
    "dqn-linear": Case(3, 1, (), choices=3),
    "ddpg-odd": Case(17, 51, (67, 29), action=6, critic_layers=(43, 5, 71)),
    "ddpg-tanh": Case(2, 19, (9,), action=11, critic_layers=(21, 18), tanh=True, falls_until=100),
    "ddpg-linear": Case(5, 6, (), action=3),
    "td3-odd": td3(7, 37, (45, 19), action=5, critic_layers=(21, 34), policy_delay=3, n_critics=3, falls_until=90),
    "sac-odd": sac(9, 29, (37, 22), action=3, critic_layers=(26, 41), burst=5, target_update_interval=3, seed=7),
}
# These add little where each shape is slow: under an emulator, or in OpenCL without a GPU.
VARIANTS = {
    "ddpg-two-critics": Case(4, 21, (17,), action=2, critic_layers=(19,), n_critics=2),
    "sac-one-critic-fixed": sac(5, 18, (), action=2, n_critics=1, ent_coef_learned=False),
    "sac-ten-critics": sac(3, 33, (14,), action=9, critic_layers=(7,), n_critics=10, tanh=True, target_entropy=1.5),
    "sac-sorted": sac(3, 100, (64, 64), falls_until=70),
    "sac-log-std-past-its-limit": sac(4, 24, (12,), action=2, log_std_biases=(200, 1.9), ent_coef=1e-4),
}
FULL = {
    "dqn-zoo": Case(4, 64, (256, 256), choices=2, tau=1.0, learning_rate=2.3e-3),
    "ddpg-zoo": Case(3, 256, (400, 300), critic_layers=(400, 300), tau=0.005),
}
# A hidden layer this wide sends an accelerator down its layer-by-layer path.
WIDE = {
    "dqn-wide": Case(6, 45, (2101, 37), choices=3, max_grad_norm=0.5),
    "dqn-wide-thick-ends": Case(39, 21, (2053,), choices=13, tanh=True),
    "ddpg-wide": Case(17, 35, (50, 2070), action=6, critic_layers=(2061, 41)),
    "ddpg-wide-thick-ends": Case(33, 18, (2055,), action=9, critic_layers=(35, 2050), tanh=True),
    "ddpg-wide-linear-critic": Case(5, 20, (2052,), action=2),
    "td3-wide": td3(6, 22, (2051,), action=3, critic_layers=(35, 40)),
    "sac-wide": sac(11, 27, (), action=5, critic_layers=(2054,), burst=4, target_update_interval=2),
}
# Under bf16, each pair of a thin and a thick layer takes a way of its own, and gSDE's actor keeps its floats.
MIXED = {
    "dqn-narrow-layers": Case(5, 19, (2049, 21, 34, 7), choices=10),
    "sac-wide-actor": sac(34, 23, (2050, 33), action=5, critic_layers=(3, 40)),
    "sac-wide-sde": sac(6, 18, (37,), action=2, critic_layers=(2050, 36), n_critics=1, use_sde=True),
    "dqn-long-batch": Case(4, 5000, (130, 126), choices=2),
}
LARGE = {
    "dqn-large": Case(4, 2048, (1024, 1024), choices=2, learning_rate=1e-4),
    "ddpg-large": Case(17, 2048, (1024, 1024), action=6, critic_layers=(1024, 1024), learning_rate=1e-4),
}
# For a GPU alone, whose blocks then share layers and twins.
ROBOTS = {
    "sac-zoo": sac(17, 256, (256, 256), action=6, learning_rate=3e-4, tau=0.005),
    "sac-paired": sac(17, 250, (256, 200), action=6, tanh=True, learning_rate=3e-4),
    "td3-zoo": td3(17, 256, (400, 300), action=6, learning_rate=3e-4, tau=0.005),
}
# An H100 takes these on clusters of 8, 6 or 4 blocks. Three twins, or two that do not fit side by side, go in turn.
SQUADS = {
    "dqn-256": Case(4, 256, (256, 256), choices=2, tau=1.0),
    "dqn-squads-odd": Case(37, 45, (131, 203), choices=19, max_grad_norm=0.05, target_update_interval=2),
    "ddpg-squads-unlike": Case(5, 300, (9, 33), action=11, critic_layers=(255, 250), learning_rate=3e-4),
    "td3-squads-odd": td3(7, 199, (145, 119), action=5, critic_layers=(221, 134), policy_delay=3, n_critics=3),
    "sac-squads-odd": sac(27, 3, (137, 122), action=8, critic_layers=(126, 241), burst=5, target_update_interval=3),
    "sac-squads-in-turn": sac(3, 350, (30, 17), critic_layers=(249, 256), learning_rate=3e-4, ent_coef_learned=False),
}
ROBOTS |= SQUADS


def random_case(seed):
    random = np.random.default_rng(seed)

    def layers():
        return tuple(int(width) for width in random.integers(1, 90, random.integers(1, 5)))

    observation, batch_size, outputs = (int(random.integers(1, top)) for top in (40, 80, 12))
    kind = {"choices": outputs + 1} if seed % 2 else {"action": outputs, "critic_layers": layers()}
    return Case(observation, batch_size, layers(), tanh=bool(random.random() < 0.3), seed=seed, **kind)


CASES = SMALL | VARIANTS | FULL | WIDE | LARGE | ROBOTS | {f"random-{seed}": random_case(seed) for seed in range(8)}


class Spaces(gymnasium.Env):
    def __init__(self, case):
        self.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (case.observation,))
        self.action_space = (
            gymnasium.spaces.Discrete(case.choices) if case.choices else gymnasium.spaces.Box(-1, 1, (case.action,))
        )


def lean(model, spread):
    """Leaves many units off for every sample and many on, as training does."""
    tensors = model.policy.state_dict()
    for name, tensor in tensors.items():
        if "target" in name:
            tensor.copy_(tensors[name.replace("_target", "")])
        elif name.endswith(".bias") and not name.endswith(".0.bias") and len(tensor) > 12:
            tensor.add_(spread * torch.randn_like(tensor))


def make_model(case):
    common = {
        "learning_rate": (lambda left: left * case.learning_rate) if case.falls_until else case.learning_rate,
        "gamma": case.gamma,
        "tau": case.tau,
        "buffer_size": 1,
        "seed": case.seed,
        "device": "cpu",
    }
    policy = {"activation_fn": torch.nn.Tanh if case.tanh else torch.nn.ReLU}
    if case.choices:
        policy["net_arch"] = list(case.policy_layers)
        common |= {"target_update_interval": case.target_update_interval, "max_grad_norm": case.max_grad_norm}
    else:
        policy["net_arch"] = {"pi": list(case.policy_layers), "qf": list(case.critic_layers)}
        policy["n_critics"] = case.n_critics
    if case.policy_delay:
        common |= {key: getattr(case, key) for key in ["policy_delay", "target_policy_noise", "target_noise_clip"]}
    if case.sac:
        common["ent_coef"] = f"auto_{case.ent_coef}" if case.ent_coef_learned else case.ent_coef
        common["target_entropy"] = "auto" if np.isnan(case.target_entropy) else case.target_entropy
        common["target_update_interval"] = case.target_update_interval
    if case.use_sde:
        common["use_sde"] = True
        policy |= {key: getattr(case, key) for key in ["use_expln", "clip_mean", "log_std_init"]}
    algorithm = sb3.DQN if case.choices else sb3.SAC if case.sac else sb3.TD3 if case.policy_delay else sb3.DDPG
    model = algorithm("MlpPolicy", Spaces(case), policy_kwargs=policy, **common)
    model.set_logger(Logger(None, []))
    if case.leaning:
        lean(model, case.leaning)
    with torch.no_grad():  # Targets that differ from their networks show any mix-up of the two.
        for name, tensor in model.policy.state_dict().items():
            if "target" in name:
                tensor.mul_(1 + 0.2 * torch.randn_like(tensor))
        if case.use_sde:
            model.actor.log_std.add_(0.5 * torch.randn_like(model.actor.log_std))
        if case.log_std_biases:
            model.actor.log_std.bias.copy_(torch.tensor(case.log_std_biases))
    return model


def make_batch(case, random):
    size = case.batch_size
    actions = (
        random.integers(0, case.choices, (size, 1)) if case.choices else random.uniform(-1, 1, (size, case.action))
    )
    observations, next_observations = random.normal(size=(2, size, case.observation))
    rewards = 1.5 * random.normal(size=(size, 1)) + observations[:, :1]
    fields = [observations, actions, rewards, random.random((size, 1)) < 0.2, next_observations]
    return [field.astype(np.float32) for field in fields]


def make_token(fields, clock, clock_before):
    header = np.array([clock, clock_before, 0, 0, 0, 0, 0, 0], np.uint64).view(np.float32)
    rows = np.hstack(fields).ravel()
    return np.concatenate([header, rows, np.zeros(-len(rows) % 16, np.float32)])


def weights_of(model):
    tensors = model.policy.state_dict()
    if getattr(model, "log_ent_coef", None) is not None:
        tensors["log_ent_coef"] = model.log_ent_coef.detach()
    return {name: tensor.numpy().copy() for name, tensor in tensors.items()}


@functools.cache
def reference(case, rounding=None):
    """SB3's own `train` and `_on_step`, with three environment steps before each round of updates."""
    torch.set_num_threads(min(4, os.cpu_count()))
    model, random = make_model(case), np.random.default_rng(case.seed)
    if rounding:
        rounding(model)
    before, tokens, losses = weights_of(model), [], np.zeros(len(LOSSES))

    def sample(*_, **__):
        fields = make_batch(case, random)
        tokens.append(make_token(fields, clock, clock if len(tokens) % case.burst else clock - 3))
        observations, actions, rewards, dones, next_observations = map(torch.from_numpy, fields)
        return ReplayBufferSamples(observations, actions, next_observations, dones, rewards)

    model.replay_buffer.sample = sample
    for clock in range(3, 3 * UPDATES // case.burst + 1, 3):
        model._update_current_progress_remaining(clock, case.falls_until or 1000)
        for _ in range(3):
            model._on_step()
        with same_noise(model, case.seed):
            model.train(gradient_steps=case.burst, batch_size=case.batch_size)
        names = ["train/loss"] if case.choices else LOSSES
        losses[: len(names)] += [case.burst * model.logger.name_to_value.pop(name, 0) for name in names]
    return before, np.stack(tokens), weights_of(model), losses


def settings_of(case):
    items = dataclasses.asdict(case).items()
    return [f"{key}={','.join(map(str, value)) if isinstance(value, tuple) else value + 0}" for key, value in items]


def run_probe(command, folder, case, before, tokens, device, isa=""):
    for name, tensor in before.items():
        tensor.tofile(folder / f"{name}.in")
    tokens.tofile(folder / "batches")
    result = subprocess.run(
        [*command, folder, f"device={device}", *settings_of(case)],
        env=os.environ | {"LEVADA_ISA": isa},
        capture_output=True,
        text=True,
        check=False,
        timeout=300,
    )
    assert result.stdout, result.stderr
    after = {name: np.fromfile(folder / f"{name}.out", np.float32).reshape(before[name].shape) for name in before}
    return result, after


def distance(after, expected, before):
    """The error of each tensor's change, as a share of that change, beyond what storing it in float32 explains."""
    errors = {}
    for name, start in before.items():
        slack = 4 * np.finfo(np.float32).eps * np.linalg.norm(start)
        error = np.linalg.norm(after[name] - expected[name]) - slack
        errors[name] = error / max(np.linalg.norm(expected[name] - start), 1e-30)
    return errors


def check(command, folder, case, device, isa="", tolerance=1e-3):
    before, tokens, expected, losses = reference(dataclasses.replace(case, precision=FP32))
    result, after = run_probe(command, folder, case, before, tokens, device, isa)
    assert result.returncode == 0, result.stderr
    report, errors = json.loads(result.stdout), distance(after, expected, before)
    print(f"largest error {max(errors.values()):.1e}")
    assert all(error < tolerance for error in errors.values()), errors
    np.testing.assert_allclose(report["losses"], losses, rtol=tolerance / 10, atol=tolerance / 10)
    if isa:
        assert report["micro_kernel"] == MICRO_KERNELS[isa]
    return max(errors.values())


@pytest.fixture
def probe(build):
    return [build / "tests" / "probe_updates"]


@pytest.fixture(scope="session")
def neon_probe(build, tmp_path_factory):
    if platform.machine() == "aarch64":
        return [build / "tests" / "probe_updates"]
    if not (shutil.which("aarch64-linux-gnu-gcc") and shutil.which("qemu-aarch64")):
        pytest.skip("NEON needs aarch64-linux-gnu-gcc and qemu-aarch64")
    folders = ["src/engine", "src/workloads/nn", "src/workloads/rl/agent", "src/workloads/rl/pixels"]
    sources = [path for folder in folders for path in (ROOT / folder).rglob("*.c")]
    program = tmp_path_factory.mktemp("neon") / "probe_updates"
    flags = "-O2 -std=gnu11 -Wall -Werror -ffp-contract=off -fno-math-errno -D_GNU_SOURCE -DXXH_INLINE_ALL"
    subprocess.run(
        [
            *f'aarch64-linux-gnu-gcc {flags} -DLEVADA_VERSION="0" -Iinclude -Isrc -idirafter /usr/include'.split(),
            *sources,
            *(build / "embedded").glob("*.cl.c"),
            pathlib.Path(__file__).with_name("probe_updates.c"),
            # There is no Jansson or libyaml for that processor here, and the probe calls neither.
            *["-static", "-Wl,--unresolved-symbols=ignore-all", "-lm", "-o", program],
        ],
        cwd=ROOT,
        check=True,
    )
    return ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", program]


def need_isa(isa):
    flag = {"avx2": "avx2", "avx512": "avx512f"}.get(isa)
    if flag and flag not in pathlib.Path("/proc/cpuinfo").read_text().split():
        pytest.skip(f"this processor has no {isa}")


@pytest.mark.parametrize("name", [name for name in CASES if name not in LARGE | ROBOTS])
@pytest.mark.parametrize("isa", ["scalar", "avx2", "avx512"])
def test_cpu(probe, tmp_path, isa, name):
    need_isa(isa)
    check(probe, tmp_path, CASES[name], "cpu", isa)


@pytest.mark.parametrize(
    "name", [name for name in CASES if name not in LARGE | ROBOTS | VARIANTS | WIDE and name != "ddpg-zoo"]
)
def test_neon(neon_probe, tmp_path, name):
    check(neon_probe, tmp_path, CASES[name], "cpu", "neon")


def test_neon_with_steady_units(neon_probe, tmp_path):
    check(neon_probe, tmp_path, sac(3, 37, (30, 26), leaning=0.8), "cpu", "neon")


@pytest.mark.parametrize("name", CASES)
def test_accelerator(probe, tmp_path, accelerator, name):
    if accelerator["kind"] != "gpu" and (name in LARGE | ROBOTS | VARIANTS or name.startswith(("random", "td3-wide"))):
        pytest.skip("takes too long without a GPU")
    check(probe, tmp_path, CASES[name], accelerator["id"])


@pytest.mark.parametrize("accelerator", ["opencl"], indirect=True)
@pytest.mark.parametrize(
    ("name", "precision", "function"),
    [*((name, FP32, "squad_run") for name in SQUADS), ("sac-zoo", TF32, "squad_run"), ("td3-zoo", TF32, "rows_trade")],
)
def test_an_h100_gets_clusters_that_compile(build, probe, tmp_path, accelerator, name, precision, function):
    settings = settings_of(dataclasses.replace(CASES[name], precision=precision))
    (tmp_path / "batches").touch()
    command = [*probe, tmp_path, f"device={accelerator['id']}", "h100=1", *settings]
    subprocess.run(command, env=os.environ | {"LEVADA_DUMP_KERNELS": tmp_path}, capture_output=True, check=False)
    (source,) = tmp_path.glob("*.cl")
    assert f"  {function}(" in source.read_text().split("learn_000")[1]
    result = subprocess.run([build / "tests/probe_nvrtc", "90", source], capture_output=True, text=True, check=False)
    if result.returncode == 77:
        pytest.skip(result.stderr.strip())
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("name", LARGE)
def test_tf32_is_close_but_not_the_default(probe, tmp_path, accelerator, name):
    if not accelerator["id"].startswith("cuda"):
        pytest.skip("TF32 is cuBLASLt's")
    exact = check(probe, tmp_path, CASES[name], accelerator["id"])
    case = dataclasses.replace(CASES[name], precision=TF32)
    rounded = check(probe, tmp_path, case, accelerator["id"], tolerance=0.05)
    assert rounded > exact


def check_rounded(probe, tmp_path, accelerator, case, precision, *roundings):
    """The result must be nearest to SB3's under one of `roundings`. Gives its distance from SB3's plain one."""
    before, tokens, exact, _ = reference(case)
    rounding_case = dataclasses.replace(case, precision=precision)
    result, after = run_probe(probe, tmp_path, rounding_case, before, tokens, accelerator["id"])
    assert result.returncode == 0, result.stderr
    others = [reference(case, rounding)[2:] for rounding in roundings]
    from_exact, *errors = (np.max([*distance(after, other, before).values()]) for other, _ in [(exact, 0), *others])
    print(f"largest error {from_exact:.1e}, and {min(errors):.1e} with the same roundings")
    assert min(errors) < min(0.1, from_exact)
    assert from_exact > 1e-3  # Float32 stays under that.
    np.testing.assert_allclose(json.loads(result.stdout)["losses"], others[np.argmin(errors)][1], rtol=0.01, atol=0.01)
    return from_exact


@pytest.mark.parametrize("name", ["dqn-256", "sac-zoo", "td3-squads-odd"])
@pytest.mark.parametrize("accelerator", ["cuda"], indirect=True)
def test_tf32_in_squads_is_sb3_with_the_same_roundings(probe, tmp_path, accelerator, name, monkeypatch):
    monkeypatch.setenv("LEVADA_DUMP_KERNELS", str(tmp_path))
    before, tokens, _, _ = reference(CASES[name])
    run_probe(probe, tmp_path, CASES[name], before, tokens[:1], accelerator["id"])
    if not any("squad_run" in source.read_text() for source in tmp_path.glob("*.cl")):
        pytest.skip("this GPU has no room for squads")
    check_rounded(probe, tmp_path, accelerator, CASES[name], TF32, round_to_tf32)


@pytest.mark.parametrize("name", WIDE | MIXED | LARGE)
def test_bf16_is_sb3_with_the_same_roundings(probe, tmp_path, accelerator, name):
    """Adam makes full steps of tiny gradients, so the roundings alone move PyTorch's own result by 0.004 to 0.2 on WIDE
    and LARGE, and by 0.9 on a layer of 7 units. With them, noise of 2e-6 in the sums moves it by up to 0.05."""
    if accelerator["kind"] != "gpu" and name in LARGE:
        pytest.skip("takes too long without a GPU")
    case = (CASES | MIXED)[name]
    if accelerator["kind"] == "fpga" and not case.use_sde:  # Its pipelines stay in float32.
        check(probe, tmp_path, dataclasses.replace(case, precision=BF16), accelerator["id"])
        return
    roundings = [round_to_bf16, round_to_bf16_twice] if accelerator["id"].startswith("cuda") else [round_to_bf16]
    from_exact = check_rounded(probe, tmp_path, accelerator, case, BF16, *roundings)
    assert name in MIXED or from_exact < 0.3


def test_bf16_leaves_the_cpu_as_it_is(probe, tmp_path):
    check(probe, tmp_path, dataclasses.replace(CASES["dqn-wide"], precision=BF16), "cpu")


def check_stop(probe, tmp_path, device, case, column, value):
    """Spoils one number of a batch's first sample."""
    before, tokens, _, _ = reference(dataclasses.replace(case, precision=FP32))
    good = 8  # The ninth batch's clock passes no multiple of the target interval.
    _, expected = run_probe(probe, tmp_path, case, before, tokens[:good], device["id"])
    tokens = tokens.copy()
    tokens[good, 16 + column] = value
    result, after = run_probe(probe, tmp_path, case, before, tokens, device["id"])
    assert result.returncode == 1
    assert "loss is not finite in update 9, at step 27" in result.stderr
    for tensor, values in expected.items():
        np.testing.assert_array_equal(after[tensor], values)


@pytest.mark.parametrize(
    ("name", "precision"), [("dqn-default", FP32), ("ddpg-odd", FP32), ("dqn-wide", FP32), ("dqn-wide", BF16)]
)
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_bad_loss_stops_every_later_write(probe, tmp_path, device, name, precision, value):
    case = dataclasses.replace(CASES[name], precision=precision)
    check_stop(probe, tmp_path, device, case, case.observation + case.action, value)  # The reward.


@pytest.mark.parametrize(("name", "precision"), [("dqn-wide-thick-ends", BF16), ("dqn-256", TF32), ("dqn-256", FP32)])
def test_rounding_keeps_a_nan_in_an_observation(probe, tmp_path, accelerator, name, precision):
    if accelerator["kind"] != "gpu" and name in SQUADS:
        pytest.skip("takes too long without a GPU")
    case = dataclasses.replace(CASES[name], precision=precision)
    nan = np.uint32(0x7FFFFFFF).view(np.float32)  # Rounding its bits as a number's would give zero.
    check_stop(probe, tmp_path, accelerator, case, 0, nan)

"""Algorithms added through <levada/algorithm.h>, with examples/qrdqn.c held against sb3_contrib."""

import dataclasses
import json
import os
import subprocess

import draws
import gymnasium
import numpy as np
import pytest
import safetensors.torch
import test_updates as updates
import torch
import yaml
from sb3_contrib import QRDQN
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.type_aliases import ReplayBufferSamples
from test_sde import keep_to_one_torch_thread, skip_if_emulated  # noqa: F401

SMALL = ["--config=none", "--steps=300", "--set=net_arch=[8]", "--set=batch_size=8", "--seed=1"]
GOOD = "network 0 4 2 q t;field 6 2;field 7 2;forward 0 0 6;call whole loss;learn 0 7"


@pytest.fixture
def modules(build):
    return ["--load", build / "examples/qrdqn.so", "--load", build / "tests/module_algorithms.so"]


@pytest.fixture
def levada(build, modules, tmp_path):
    """Gives the JSON of a command that succeeds, and the message of one that does not."""

    def run(*words, status=0, load=True, fault=""):
        command = [build / "levada", *words, *(modules if load else []), "--json"]
        variables = os.environ | {"BAD_ALGORITHM": fault}
        result = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True, check=False)
        assert result.returncode == status, result.stderr
        return result.stderr if status else json.loads(result.stdout)

    return run


@dataclasses.dataclass(frozen=True)
class Case(updates.Case):
    n_quantiles: int = 1


CASES = {
    "small": Case(7, 37, (45, 19), choices=3, n_quantiles=11, max_grad_norm=0, target_update_interval=2),
    "wide-clipped": Case(6, 21, (2101,), choices=2, n_quantiles=25, max_grad_norm=0.5),
    "squads": Case(6, 70, (200, 160), choices=3, n_quantiles=13, max_grad_norm=0),
}


def reference(case):
    names = ["learning_rate", "gamma", "tau", "batch_size", "target_update_interval", "seed"]
    model = QRDQN(
        "MlpPolicy",
        updates.Spaces(case),
        policy_kwargs={"net_arch": list(case.policy_layers), "n_quantiles": case.n_quantiles},
        max_grad_norm=case.max_grad_norm or None,
        buffer_size=1,
        device="cpu",
        **{name: getattr(case, name) for name in names},
    )
    model.set_logger(Logger(None, []))
    for tensor in model.quantile_net_target.state_dict().values():
        tensor.mul_(1 + 0.2 * torch.randn_like(tensor))
    before, tokens, loss, random = updates.weights_of(model), [], 0, np.random.default_rng(0)
    for clock in range(3, 3 * updates.UPDATES + 1, 3):
        fields = updates.make_batch(case, random)
        tokens.append(updates.make_token(fields, clock, clock - 3))
        samples = ReplayBufferSamples(*(torch.from_numpy(fields[i]) for i in (0, 1, 4, 3, 2)))
        model.replay_buffer.sample = lambda *_, samples=samples, **__: samples
        for _ in range(3):
            model._on_step()
        model.train(gradient_steps=1, batch_size=case.batch_size)
        loss += model.logger.name_to_value["train/loss"]
    return before, np.stack(tokens), updates.weights_of(model), loss


def probe_with(build, module, algorithm):
    return ["env", f"MODULE={build / module}", f"ALGORITHM={algorithm}", build / "tests/probe_updates"]


@pytest.mark.parametrize("name", CASES)
def test_qrdqn_updates_are_sb3_contribs(build, tmp_path, device, name):
    skip_if_emulated(device, name != "small")
    before, tokens, expected, loss = reference(CASES[name])
    probe = probe_with(build, "examples/qrdqn.so", "qrdqn")
    result, after = updates.run_probe(probe, tmp_path, CASES[name], before, tokens, device["id"])
    assert result.returncode == 0, result.stderr
    errors = updates.distance(after, expected, before)
    assert max(errors.values()) < 1e-3, errors
    assert json.loads(result.stdout)["losses"][0] == pytest.approx(loss, rel=1e-4)


def test_td3_restated_makes_sb3s_updates_whatever_names_its_code_uses(build, tmp_path, device, monkeypatch):
    skip_if_emulated(device, True)
    monkeypatch.setattr(draws, "TD3_NOISE", 12)
    case = updates.td3(5, 22, (13,), action=3, n_critics=1, policy_delay=3)
    updates.check(probe_with(build, "tests/module_algorithms.so", "my-ddpg"), tmp_path, case, device["id"])


def test_sac_restated_makes_sb3s_updates(build, tmp_path, device, monkeypatch):
    def as_ours(tensors):
        ours = {name: tensor for name, tensor in tensors.items() if not name.startswith("actor.")}
        for kind in ("weight", "bias"):
            ours[f"actor.0.{kind}"] = tensors[f"actor.latent_pi.0.{kind}"]
            ours[f"actor.2.{kind}"] = np.concatenate([tensors[f"actor.{head}.{kind}"] for head in ("mu", "log_std")])
        return ours

    skip_if_emulated(device, True)
    monkeypatch.setattr(draws, "SAC_NEXT_NOISE", 12)
    monkeypatch.setattr(draws, "SAC_NOISE", 17)
    case = updates.sac(5, 22, (13,), action=3, n_critics=1, target_update_interval=1)
    before, tokens, expected, losses = updates.reference(case)
    probe = probe_with(build, "tests/module_algorithms.so", "my-sac")
    result, after = updates.run_probe(probe, tmp_path, case, as_ours(before), tokens, device["id"])
    assert max(updates.distance(after, as_ours(expected), as_ours(before)).values()) < 1e-3
    np.testing.assert_allclose(json.loads(result.stdout)["losses"], losses, rtol=1e-4)


def test_a_gaussian_algorithm_acts_as_sac_does(train, modules):
    def run(algorithm, *more):
        words = [algorithm, "Pendulum-v1", *SMALL, "--steps=800", "--device=cpu", *modules, *more]
        report, policy = train(*words, gradient_steps=0, eval_episodes=1)
        rows = [line.split(",") for line in policy.with_name("progress.csv").read_text().splitlines()]
        return report["eval_return"], [row[4:] for row in rows], safetensors.torch.load_file(policy)

    ours, built_in = run("my-sac"), run("sac", "--set=n_critics=1")
    assert ours[:2] == built_in[:2]
    assert ours[2]["log_ent_coef"] == -2


@pytest.mark.parametrize("more", [{}, {"prioritized_replay": True, "n_steps": 3, "lag": 1, "n_envs": 2}])
def test_ddpg_restated_gives_the_built_in_run(train, modules, more):
    def run(algorithm):
        words = [algorithm, "Pendulum-v1", *SMALL, "--steps=1000", "--device=cpu", *modules]
        report, policy = train(*words, noise_type="normal", eval_episodes=1, **more)
        rows = [line.split(",") for line in policy.with_name("progress.csv").read_text().splitlines()]
        return report["eval_return"], policy.read_bytes(), [row[:2] + row[4:] for row in rows]

    assert run("my-ddpg") == run("ddpg")


def test_qrdqn_learns_cartpole_and_its_policy_plays_in_sb3_contrib(train, modules):
    words = ["qrdqn", "CartPole-v1", "--steps=30000", "--device=cpu", "--threads=1", *modules]
    runs = [train(*words, seed=seed, net_arch=[64, 64], eval_episodes=5) for seed in range(3)]
    assert np.median([report["eval_return"] for report, _ in runs]) > 150  # Chance gives 22.
    model = QRDQN("MlpPolicy", "CartPole-v1", buffer_size=1, policy_kwargs={"n_quantiles": 10}, device="cpu")
    model.policy.load_state_dict(safetensors.torch.load_file(max(runs, key=lambda run: run[0]["eval_return"])[1]))
    env = gymnasium.make("CartPole-v1")
    observation, _ = env.reset(seed=0)
    for _ in range(100):
        observation, _, fallen, _, _ = env.step(model.predict(observation, deterministic=True)[0])
        assert not fallen


def test_acting_and_evaluating_take_the_best_mean(train, levada, modules, device):
    """With no hidden layer and no update, the weights alone decide; so DQN with their means must score alike."""
    words = ["CartPole-v1", *SMALL, "--set=net_arch=[]", "--set=gradient_steps=0", "--set=learning_starts=0"]
    words += ["--set=exploration_initial_eps=0", "--set=exploration_final_eps=0", "--steps=3000", "--seed=3"]
    words += ["--device=cpu", f"--place=act={device['id']}"]
    report, policy = train("qrdqn", *words, *modules, n_quantiles=5, eval_episodes=100)
    _, plain = train("dqn", *words, "--steps=1")
    full = safetensors.torch.load_file(policy)
    means = {name.replace("quantile_", "q_"): t.unflatten(0, (5, 2)).mean(0) for name, t in full.items()}
    safetensors.torch.save_file(means, plain)
    assert levada("eval", plain.parent, "--episodes=100")["eval_return"] == report["eval_return"]
    assert 3000 / report["episodes"] == pytest.approx(report["eval_return"], rel=0.15)


def test_a_run_carries_its_algorithm_and_settings(levada, tmp_path):
    words = ["train", "QRDQN", "CartPole-v1", "--device=cpu"]
    report = levada(*words, *SMALL, "--set=policy_kwargs=dict(n_quantiles=7)")
    run = tmp_path / "runs/qrdqn-CartPole-v1-1"
    config = yaml.safe_load((run / "config.yml").read_text())
    assert (report["algorithm"], config["algorithm"], config["n_quantiles"]) == ("qrdqn", "qrdqn", 7)
    assert config["learning_rate"] == QRDQN("MlpPolicy", "CartPole-v1", buffer_size=1).learning_rate
    assert "train/loss,rollout/exploration_rate\n" in (run / "progress.csv").read_text()
    assert "QRDQN on" in (run / "curve.svg").read_text()
    assert levada("eval", run)["eval_return"] == report["eval_return"]
    assert "pass --load" in levada("eval", run, status=2, load=False)
    assert "pass --load" in levada(*words, status=2, load=False)
    levada(*words, "--config", run / "config.yml", "--out=again")
    assert (tmp_path / "again/policy.safetensors").read_bytes() == (run / "policy.safetensors").read_bytes()


def test_algorithms_are_listed(levada):
    assert {"dqn", "ddpg", "qrdqn", "my-ddpg"} <= {entry["name"] for entry in levada("actors")["algorithms"]}
    assert levada("actors", "qrdqn")["algorithms"][0]["settings"][0]["default"] == "200"


def test_plans_tell_algorithms_and_their_settings_apart(levada):
    def job(algorithm, *more):
        return ["train", algorithm, "CartPole-v1", *SMALL, *more]

    cheap = levada("plan", "--save=plan.json", *job("qrdqn", "--set=n_quantiles=2", "--device=cpu"))
    dear = levada("plan", *job("qrdqn", "--set=n_quantiles=400", "--device=cpu"))
    assert dear["plan"]["predicted_per_second"] != cheap["plan"]["predicted_per_second"]  # Not from the cache.
    levada(*job("qrdqn", "--set=n_quantiles=2", "--set=gamma=0.9", "--plan=plan.json"))
    assert "its recipe is" in levada(*job("qrdqn", "--plan=plan.json"), status=2)
    assert "its algorithm is qrdqn" in levada(*job("dqn", "--plan=plan.json"), status=2)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["qrdqn", "CartPole-v1", "--set=n_quantile=3"], "did you mean 'n_quantiles'"),
        (["qrdqn", "CartPole-v1", "--set=n_quantiles=0"], "n_quantiles is '0': expected a whole number from 1"),
        (["qrdqn", "CartPole-v1", "--set=double_q=true"], "not of qrdqn"),
        (["qrdqn", "CartPole-v1", "--set=noise_type=normal"], "not of qrdqn"),
        (["qrdqn", "Pendulum-v1"], "qrdqn needs discrete actions"),
        (["dqn", "CartPole-v1", "--set=n_quantiles=3"], "unknown setting 'n_quantiles'"),
        (["scripted", "CartPole-v1", f"--set=script={GOOD}", "--set=prioritized_replay=true"], "gives no errors"),
    ],
)
def test_bad_settings_are_refused(levada, words, message):
    assert message in levada("train", *words, status=2)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("size", "sizeof(levada_algorithm)"),
        ("describe", "a `describe` function"),
        ("name=dqn", "'dqn' is taken"),
        ("name=../x", "expected a lower-case letter"),
        ("setting=gamma", "already has a setting gamma"),
        ("setting=a: b", "needs a name of letters"),
        ("code=float f(float x) { return erf(x); }", "calls erf, which a GPU would lack"),
        ("defaults=gamma: 2", "the defaults of scripted:1: gamma is '2'"),
    ],
)
def test_a_bad_algorithm_is_refused(levada, fault, message):
    assert message in levada("train", "scripted", "CartPole-v1", status=2, fault=fault)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (GOOD, "", "adds no network"),
        ("4 2 q", "4 3 q", "a multiple of 2 outputs"),
        ("4 2 q", "5 2 q", "needs 4 inputs"),
        ("q t", "q q", "network 0 has the name 'q'"),
        ("q t", "q t/", "network 0 has the name 't/'"),
        ("q t", "q t;network 1 4 1 a b", "network 1 learns 0 times"),
        ("q t", "q t" + "".join(f";network {i} 4 1 a{i} b{i}" for i in range(1, 13)), "adds network 12"),
        ("q t", "q t;network 1 0 1 a b", "needs a finite `initial` and no target"),
        ("q t;field 6 2", "q;field 6 2;target 0 5 6", "to have a target_name"),
        ("q t", "q t;delay 0", "its delay is 0"),
        ("q t", "q t;delay 2", "its first loss must belong to an earlier one"),
        ("q t", "q t;draw 9", "names field 9"),
        ("q t", "q t;draw 7", "a network or a draw also fills"),
        ("field 7", "field 8", "field 8 is added where field 7 is due"),
        ("field 7 2", "field 7 0", "field 7 has a width of 0"),
        ("field 7 2", ";".join(f"field {i} 2" for i in range(7, 33)), "adds field 32"),
        ("field 6 2", "field 6 3", "pass 1 (levada_recipe_forward) needs a width of 2 for the network's outputs"),
        ("field 7 2", "field 7 3", "needs a width of 2 for the outputs' gradient, and field 7 has 3"),
        ("field 7 2", "field 7 2;number 8 1", "numbers 0 to 7"),
        ("field 7 2", "field 7 2;number 0 nan", "a finite float"),
        ("field 7 2", "field 7 2;epsilon 0", "epsilon is 0"),
        ("field 7 2", "field 7 2;priority 7", "with a width of 1"),
        ("field 7 2", "field 7 2;field 8 1;priority 8", "needs float 0 of field 8"),
        ("call whole loss", "field 8 1;priority 8;call rate loss;call rerate", "pass 3 (rerate) changes field 8"),
        ("forward 0 0 6", "forward 1 0 6", "names network 1"),
        ("forward 0 0 6", "forward 0 -1 6", "names field -1"),
        ("forward 0 0 6", "forward 0 1 6", "no run of whole fields from field 1"),
        ("forward 0 0 6", "forward 0 6 6", "writes field 6, which it also reads"),
        ("forward 0 0 6;", "", "has no forward pass of network 0"),
        ("forward 0 0 6", "forward 0 0 6;target 0 5 6", "follows a levada_recipe_target"),
        ("forward 0 0 6", ";".join(["forward 0 0 6"] * 30), "more than 31 passes"),
        ("forward 0 0 6;call whole loss", "call whole loss;forward 0 0 6", "computes its loss from a float that no"),
        ("whole", "absent", "calls 'absent', which is no function of its code"),
        ("whole", "part", "needs float 1 of field 7, which no pass has written"),
        ("whole", "overrun", "pass 2 (overrun) writes outside field 7"),
        (" loss", "", "has no loss"),
        (" loss", " a,b", "a loss is named 'a,b'"),
        (" loss", " a;call whole b;call whole c;call whole d;call whole e", "more than 4 losses"),
        ("learn", "call spoil;learn", "pass 3 (spoil) changes field 0, which network 0 has read"),
        ("learn 0 7", "learn 0 6", "a network or a draw also fills"),
        ("learn 0 7", "learn 0 7;learn 0 7", "follows a levada_recipe_learn"),
        ("learn 0 7", "learn 0 7;forward 0 0 6;learn 0 7", "learns 2 times"),
        ("learn 0 7", "learn 0 7;call whole", "must end with levada_recipe_learn"),
        ("learn 0 7", "backward 0 7 1 6", "gradient of field 1, which the forward pass did not read"),
        ("learn 0 7", "backward 0 7 0 6", "needs a width of 4 for the input's gradient"),
    ],
    ids=lambda value: value[:24],
)
def test_a_bad_description_is_refused_before_any_work(levada, tmp_path, old, new, message):
    found = levada("train", "scripted", "CartPole-v1", f"--set=script={GOOD.replace(old, new)}", status=2)
    assert "the algorithm scripted: " in found
    assert message in found
    assert not list(tmp_path.iterdir())


def test_code_that_only_the_host_compiles_is_named_with_the_compilers_message(levada, accelerator):
    words = ["train", "scripted", "CartPole-v1", f"--set=script={GOOD}", *SMALL]
    levada(*words, "--device=cpu")
    message = levada(*words, f"--device={accelerator['id']}", status=1)
    assert "outside" in message
    # NVIDIA's OpenCL places every error in "<kernel>", and quotes the line.
    ignores_line_marks = accelerator["id"].startswith("opencl") and "NVIDIA" in accelerator["name"]
    assert ("* outside_;" if ignores_line_marks else "the code of scripted") in message

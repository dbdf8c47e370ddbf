"""Settings from defaults, presets, zoo files and overrides."""

import ast
import inspect
import re
import subprocess
from pathlib import Path
from typing import Any

import pytest
import yaml

PRESETS = Path(__file__).resolve().parents[3] / "src/workloads/rl/presets"


class Reader:
    """Reads settings through probe_config."""

    def __init__(self, build: Path, folder: Path) -> None:
        self.probe, self.file = build / "tests/probe_config", folder / "zoo.yml"

    def run(self, algorithm: str, env: str, source: object, *overrides: str) -> "subprocess.CompletedProcess[str]":
        command = [str(self.probe), algorithm, env, str(source), *overrides]
        return subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=60, check=False)

    def source(self, text: str | bytes | None) -> object:
        if text is None:
            return "none"
        self.file.write_bytes(text.encode() if isinstance(text, str) else text)
        return self.file

    def read(self, text: str | bytes | None, *overrides: str, algorithm: str = "dqn") -> Any:
        result = self.run(algorithm, "Game-v0", self.source(text), *overrides)
        assert result.returncode == 0, result.stderr
        return yaml.safe_load(result.stdout)

    def refusal(self, text: str | bytes | None, *overrides: str, algorithm: str = "dqn") -> str:
        result = self.run(algorithm, "Game-v0", self.source(text), *overrides)
        assert result.returncode == 2, result.stdout + result.stderr
        return result.stderr


@pytest.fixture
def reader(build: Path, tmp_path: Path) -> Reader:
    return Reader(build, tmp_path)


@pytest.mark.parametrize(
    ("algorithm", "layers"), [("dqn", [64, 64]), ("ddpg", [400, 300]), ("td3", [400, 300]), ("sac", [256, 256])]
)
def test_defaults_are_those_of_sb3(reader: Reader, algorithm: str, layers: list[int]) -> None:
    sb3 = pytest.importorskip("stable_baselines3")
    ours = reader.read(None, algorithm=algorithm)
    theirs = inspect.signature(getattr(sb3, algorithm.upper())).parameters
    shared = (ours.keys() & theirs.keys()) - {"seed"}
    assert len(shared) == {"dqn": 14, "ddpg": 9, "td3": 12, "sac": 15}[algorithm]
    assert {key: ours[key] for key in shared} == {key: theirs[key].default for key in shared}
    assert (ours["net_arch"], ours["activation_fn"]) == (layers, "relu")
    for key in theirs.keys() - shared - {"env", "policy", "seed", "_init_setup_model"}:
        assert reader.read(None, "seed=0", f"{key}={theirs[key].default}", algorithm=algorithm) == ours | {"seed": 0}


def as_saved(entry: dict[str, Any]) -> dict[str, Any]:
    """What config.yml should say of a zoo entry."""
    expected = {key: value for key, value in entry.items() if key not in ("policy", "policy_kwargs")}
    if "policy_kwargs" in entry:
        call = ast.parse(entry["policy_kwargs"], mode="eval").body
        assert isinstance(call, ast.Call)
        expected |= {str(word.arg): ast.literal_eval(word.value) for word in call.keywords}
    if str(expected.get("learning_rate")).startswith("lin_"):
        expected["learning_rate"] = f"lin_{float(expected['learning_rate'][4:])}"
    return expected


@pytest.mark.parametrize(("algorithm", "refused"), [("dqn", {"atari": "env_wrapper"}), ("ddpg", {})])
def test_every_zoo_entry_is_read_as_pyyaml_does_or_refused_by_name(
    reader: Reader, test_data: Path, algorithm: str, refused: dict[str, str]
) -> None:
    path = test_data / f"zoo/{algorithm}.yml"
    defaults = reader.read(None, "seed=0", algorithm=algorithm)
    for name, entry in yaml.safe_load(path.read_text()).items():
        result = reader.run(algorithm, name, path, "seed=0")
        if name in refused:
            assert re.match(rf"{re.escape(str(path))}:\d+: {refused[name]} is ", result.stderr)
        else:
            assert yaml.safe_load(result.stdout) == defaults | {"environment": name} | as_saved(entry), result.stderr


@pytest.mark.parametrize("algorithm", ["dqn", "ddpg", "td3", "sac"])
def test_presets_are_what_their_files_say(reader: Reader, algorithm: str) -> None:
    path = PRESETS / f"{algorithm}.yml"
    for name in yaml.safe_load(path.read_text()).keys() - {"atari"}:  # That one needs a Gymnasium environment.
        preset = reader.run(algorithm, name, "preset", "seed=0")
        assert preset.returncode == 0, preset.stderr
        assert preset.stdout == reader.run(algorithm, name, path, "seed=0").stdout
        assert preset.stdout != reader.run(algorithm, name, "none", "seed=0").stdout


@pytest.mark.parametrize("algorithm", ["td3", "sac"])
def test_presets_of_td3_and_sac_are_the_zoos(reader: Reader, test_data: Path, algorithm: str) -> None:
    for name in yaml.safe_load((PRESETS / f"{algorithm}.yml").read_text()):
        theirs = reader.run(algorithm, name.replace("-v5", "-v4"), test_data / f"zoo/{algorithm}.yml", "seed=0")
        ours = reader.run(algorithm, name, "preset", "seed=0")
        assert yaml.safe_load(ours.stdout) == yaml.safe_load(theirs.stdout) | {"environment": name}


@pytest.mark.parametrize(
    ("algorithm", "setting", "expected"),
    [
        ("sac", "ent_coef=0", {"ent_coef": 0}),
        ("sac", "ent_coef=auto_1e-1", {"ent_coef": "auto_0.1"}),
        ("sac", "ent_coef=1", {"ent_coef": 1}),
        ("sac", "target_entropy=-2.5", {"target_entropy": -2.5}),
        ("td3", "target_noise_clip=0", {"target_noise_clip": 0}),
        ("ddpg", "policy_kwargs=dict(n_critics=3)", {"n_critics": 3}),
        ("dqn", "n_critics=1", {}),
    ],
)
def test_settings_of_critics_and_entropy_survive_config_yml(
    reader: Reader, algorithm: str, setting: str, expected: dict[str, Any]
) -> None:
    saved = reader.run(algorithm, "Game-v0", "none", "seed=0", setting)
    assert yaml.safe_load(saved.stdout) == reader.read(None, "seed=0", algorithm=algorithm) | expected, saved.stderr
    assert reader.run(algorithm, "Game-v0", reader.source(saved.stdout)).stdout == saved.stdout


@pytest.mark.parametrize(
    ("algorithm", "setting", "message"),
    [
        *[("sac", f"ent_coef={value}", "auto_ and a positive") for value in ["auto_0", "auto_", "autos", "-1", "[1]"]],
        ("sac", "target_entropy=nan", "expected auto, or a number"),
        ("sac", "n_critics=11", "from 1 to 10"),
        ("sac", "policy_delay=2", "a setting of td3, not of sac"),
        ("td3", "policy_delay=0", "policy_delay is '0'"),
        ("td3", "ent_coef=auto", "a setting of sac, not of td3"),
        ("dqn", "n_critics=2", "a setting of ddpg, not of dqn"),
    ],
)
def test_bad_settings_of_critics_and_entropy_are_refused(
    reader: Reader, algorithm: str, setting: str, message: str
) -> None:
    assert message in reader.refusal(None, setting, algorithm=algorithm)


def test_default_is_a_fall_back_and_is_not_merged(reader: Reader) -> None:
    assert reader.read("default: {batch_size: 7}\nOther: {batch_size: 8}")["batch_size"] == 7
    assert reader.read("default: {batch_size: 7}\nGame-v0: {gamma: 0.5}")["batch_size"] == 32


def test_own_keys_win_over_merged_ones_and_earlier_merges_over_later(reader: Reader) -> None:
    text = """
a: &a {gamma: 0.1, tau: 0.1}
b: &b {<<: *a, tau: 0.2, n_envs: 2, batch_size: 2}
Game-v0:
  n_envs: 3
  <<: [{batch_size: 4}, *b]
"""
    expected = yaml.safe_load(text)["Game-v0"]
    found = reader.read(text)
    assert {key: found[key] for key in expected} == expected == {"gamma": 0.1, "tau": 0.2, "n_envs": 3, "batch_size": 4}


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("n_timesteps: !!float 1.2345e2", {"n_timesteps": 123}),
        ("buffer_size: 100_000", {"buffer_size": 100000}),
        ("learning_rate: 1e-5", {"learning_rate": 1e-5}),
        ("learning_rate: lin_7.3e-4", {"learning_rate": "lin_0.00073"}),
        ("gamma: 0.30000000000000004", {"gamma": 0.1 + 0.2}),
        ('train_freq: [2, "episode"]', {"train_freq": [2, "episode"]}),
        ("train_freq: (3, 'step')", {"train_freq": 3}),
        ("gradient_steps: -1", {"gradient_steps": -1}),
        ('policy_kwargs: "dict(net_arch=[], activation_fn=nn.Tanh)"', {"net_arch": [], "activation_fn": "tanh"}),
        ('policy_kwargs: "dict(net_arch=dict(pi=[8],\n    qf=[4, 2,]),)"', {"net_arch": {"pi": [8], "qf": [4, 2]}}),
        ("policy_kwargs: \"{'net_arch': (5, 6), 'n_critics': 1}\"", {"net_arch": [5, 6]}),
        ("policy_kwargs:\n    net_arch:\n      - 9\n    activation_fn: relu", {"net_arch": [9]}),
        ("noise_type: 'ornstein-uhlenbeck'\n  noise_std: .5", {"noise_type": "ornstein-uhlenbeck", "noise_std": 0.5}),
        ("n_steps: 3\n  prioritized_replay: True", {"n_steps": 3, "prioritized_replay": True}),
        ("prioritized_replay_beta_iters: None\n  priority_lag: 2", {"priority_lag": 2}),
        ("prioritized_replay_beta_iters: 1e4", {"prioritized_replay_beta_iters": 10000}),
        ("precision: tf32", {"precision": "tf32"}),
        ("precision: bf16", {"precision": "bf16"}),
        ("normalize: no\n  frame_stack: 1\n  env_wrapper: []\n  callback:\n  policy: MlpPolicy", {}),
        ('replay_buffer_kwargs: "dict(handle_timeout_termination=True)"', {}),
    ],
)
def test_each_form_is_read_and_survives_config_yml(reader: Reader, line: str, expected: dict[str, Any]) -> None:
    defaults = reader.read(None, "seed=0", algorithm="ddpg")
    saved = reader.run("ddpg", "Game-v0", reader.source(f"Game-v0:\n  {line}\n"), "seed=0")
    assert yaml.safe_load(saved.stdout) == defaults | expected, saved.stderr
    assert reader.run("ddpg", "Game-v0", reader.source(saved.stdout)).stdout == saved.stdout


@pytest.mark.parametrize("setting", ["dueling=true", "duelling=yes", "policy_kwargs=dict(dueling=True)"])
def test_duelling_is_saved_under_one_spelling(reader: Reader, setting: str) -> None:
    assert reader.read(None, "seed=0", setting) == reader.read(None, "seed=0") | {"dueling": True}


def test_overrides_replace_the_keys_of_a_file(reader: Reader) -> None:
    text = "Game-v0: {normalize: true, batch_size: 8, policy_kwargs: 'dict(net_arch=[3], activation_fn=nn.Tanh)'}"
    found = reader.read(text, "normalize=false", "batch_size=16", "net_arch=[5,6]")
    assert (found["batch_size"], found["net_arch"], found["activation_fn"]) == (16, [5, 6], "tanh")


@pytest.mark.parametrize("value", ["a: b # c", "'\"\\", "two\nlines", "", "[1]", "*é☃", "-"])
def test_text_for_the_environment_stays_text(reader: Reader, value: str) -> None:
    saved = reader.run("dqn", "Game-v0", reader.source("Game-v0: {env_kwargs: {actions: 5}}"), f"env.delay_us={value}")
    assert yaml.safe_load(saved.stdout)["env_kwargs"].items() >= {"actions": 5, "delay_us": value}.items()
    assert reader.run("dqn", "Game-v0", reader.source(saved.stdout)).stdout == saved.stdout


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_saved_on_windows_are_read(reader: Reader, encoding: str) -> None:
    assert reader.read("Game-v0:\r\n  # é\r\n  batch_size: 7\r\n".encode(encoding))["batch_size"] == 7


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("bach_size: 64", "unknown setting 'bach_size'; did you mean 'batch_size'?"),
        ("observations: 3", "did you mean 'env.observations'?"),
        ("env_kwargs: {observation: 3}", "did you mean 'observations'?"),
        ("gamma: 1.5", "gamma is '1.5': expected a number from 0 to 1"),
        ("gamma: 0,99", "gamma is '0,99'"),
        ("gamma: .nan", "gamma is '.nan'"),
        ("gamma:", "gamma is ''"),
        ("batch_size: 1048577", "from 1 to 1048576"),
        ("batch_size: 2.5", "expected a whole number"),
        ("batch_size: [64]", "batch_size is '[64]'"),
        ("buffer_size: 0", "buffer_size is '0'"),
        ("n_envs: 65537", "from 1 to 65536"),
        ("learning_rate: -1", "learning_rate is '-1'"),
        ("learning_rate: lin_1e38", "from 0 to 1e30"),
        ("gradient_steps: 100001", "from -1 to 100000"),
        ("train_freq: 100001", "from 1 to 100000"),
        ("train_freq: [1, week]", "train_freq is '[1, week]'"),
        ("n_steps: 0", "from 1 to 65536"),
        ("prioritized_replay: 2", "expected true or false"),
        ("prioritized_replay_alpha: 1.5", "from 0 to 1"),
        ("priority_lag: 65", "from 0 to 64"),
        ("noise_type: normal", "noise_type is a setting of ddpg, not of dqn"),
        ("policy: LstmPolicy", "policy is 'LstmPolicy'"),
        ("normalize: \"{'norm_obs_keys': ['a']}\"", "in normalize, norm_obs_keys is"),
        ("normalize: sometimes", "normalize is"),
        ("normalize: {clip_obs: 0}", "clip_obs is '0': expected a positive"),
        ("normalize: dict(gamma=inf)", "gamma is 'inf': expected a number from 0 to 1"),
        ("normalize: dict(norm_obs=2)", "norm_obs is '2': expected true or false"),
        ("normalize: dict(epsilon=1, epsilon=1)", "epsilon appears twice"),
        ("optimize_memory_usage: 2", "optimize_memory_usage is '2'"),
        ("replay_buffer_kwargs: dict(handle_timeout_termination=False)", "handle_timeout_termination is 'False'"),
        ("policy_kwargs: dict(log_std_init=-3)", "log_std_init is a setting of sac"),
        ("policy_kwargs: dict(net_arc=[1])", "did you mean 'net_arch'?"),
        ("policy_kwargs: dict(activation_fn=nn.ELU)", "activation_fn is 'nn.ELU'"),
        ("precision: fp16", "expected fp32, tf32 or bf16"),
        ("policy_kwargs: dict(net_arch=[64, 0])", "net_arch is '[64, 0]'"),
        ("policy_kwargs: dict(net_arch=dict(pi=[1], qf=[1]))", "dqn has one network"),
        ("policy_kwargs: dict(net_arch=[64] * 2)", "at character 20 of"),
        ("policy_kwargs: dict(net_arch=[64]", "a closing bracket"),
        ("tau: 1", "tau is already on line 2"),
    ],
)
def test_a_bad_setting_is_refused_with_its_line(reader: Reader, line: str, message: str) -> None:
    refusal = reader.refusal(f"Game-v0:\n  tau: 1\n  {line}\n")
    assert refusal.startswith(f"{reader.file}:3: ")
    assert message in refusal


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["train_freq=[1,episode]", "n_envs=2"], "needs n_envs to be 1"),
        (["train_freq=60000", "n_envs=2", "gradient_steps=-1"], "120000 updates a round"),
        (["noise_std=0.2"], "does nothing without noise_type"),
        (["exploration_fraction=0.2"], "a setting of dqn, not of ddpg"),
        (["double_q=true"], "a setting of dqn, not of ddpg"),
        (["net_arch=64,64"], "brackets around a list"),
        (["net_arch=dict(pi=[1])"], "with both"),
        (["net_arch=" + "[" * 10000], "at most 32 levels"),
        (["env.delay_us=\udcff"], "not UTF-8"),
    ],
)
def test_bad_overrides_are_refused(reader: Reader, overrides: list[str], message: str) -> None:
    assert message in reader.refusal(None, *overrides, algorithm="ddpg")


DOUBLING = "a0: &a0 [x, x]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(28))
MERGING = "a0: &a0 {}\n" + "".join(f"a{i + 1}: &a{i + 1} {{<<: [{f'*a{i}, ' * 9}]}}\n" for i in range(12))
BAD_FILES: dict[str, str | bytes] = {
    "is empty": "# nothing\n",
    "no entry for Game-v0": "batch_size: 64\n",
    ":1: expected indented lines": "Game-v0:\nbatch_size: 64\n",
    "not tabs": "Game-v0:\n\tgamma: 1\n",
    "undefined alias": "Game-v0: *missing\n",
    ":2: Game-v0 is already on line 1": "Game-v0: {}\nGame-v0: {}\n",
    "second YAML document": "Game-v0: {}\n---\nGame-v0: {}\n",
    "save the file as UTF-8": b"# caf\xe9\nGame-v0: {}\n",
    "larger than the limit": "#" * 2**21,
    "nested more than 32": "[" * 500000,
    "in a loop": "Game-v0: &a {<<: *a}\n",
    "too large once its aliases": DOUBLING,
    "aliases are expanded": MERGING,
    "more than 1024 anchors": "".join(f"- &a{i} x\n" for i in range(50000)),
    "use a newer release": "format_version: 2\nalgorithm: dqn\nenvironment: Game-v0\n",
    "are for ddpg, not dqn": "format_version: 1\nalgorithm: ddpg\nenvironment: Game-v0\n",
}


@pytest.mark.parametrize("message", BAD_FILES)
def test_a_bad_file_is_refused(reader: Reader, message: str) -> None:
    refusal = reader.refusal(BAD_FILES[message])
    assert refusal.startswith(str(reader.file))
    assert message in refusal

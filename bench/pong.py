"""DQN on Pong from pixels with 8 environments, beside SB3 with equal settings on the same GPU.

Alone: pong.py [--seconds N] [--peer-seconds N] [--lag N] [--precision P] [KEY=VALUE...], with SB3's keys.
"""

import argparse
import ast
import csv
import importlib.util
import json
import signal
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

from harness import Report, cuda_name, print_row, print_table, require, train_command

ENV, ENVS, STACK = "PongNoFrameskip-v4", 8, 4
# The zoo's, with its one update in four steps, and a shorter start.
SETTINGS: dict[str, Any] = {
    "buffer_size": 100_000,
    "learning_rate": 1e-4,
    "batch_size": 32,
    "learning_starts": 20_000,
    "target_update_interval": 1000,
    "train_freq": 4,
    "gradient_steps": 8,
    "exploration_fraction": 0.03,
    "exploration_final_eps": 0.01,
}
OWN: dict[str, Any] = {"lag": 1, "precision": "fp32"}  # What SB3 has no setting for.
POINTS = 10
UNCOUNTED_ROUNDS = 256  # The log learns of updates only after this many rounds.


def make_game() -> Any:
    import ale_py
    import gymnasium

    ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
    gymnasium.register_envs(ale_py)
    return gymnasium.make(ENV)


def sb3_rates(settings: dict[str, Any], seconds: float) -> dict[str, float]:
    """Steps a second while it learns. The faster kind of vector environment, by a short trial, gets the whole time."""
    from stable_baselines3 import DQN
    from stable_baselines3.common.env_util import make_atari_env
    from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecFrameStack

    def rate(model: Any, duration: float) -> float:
        steps, start = model.num_timesteps, time.perf_counter()
        model.learn(10**7, lambda *_: time.perf_counter() < start + duration, reset_num_timesteps=False)
        return float(model.num_timesteps - steps) / (time.perf_counter() - start)

    models, rates = {}, {}
    for kind in [DummyVecEnv, SubprocVecEnv]:
        env = VecFrameStack(make_atari_env(make_game, ENVS, seed=0, vec_env_cls=kind), STACK)
        model = models[kind.__name__] = DQN("CnnPolicy", env, device="cuda", **settings | {"learning_starts": 0})
        model.learn(10 * ENVS * settings["train_freq"])
        rates[kind.__name__] = rate(model, seconds / 10)
        require(model._n_updates > 0, "SB3 made no update")
    faster = max(rates, key=rates.__getitem__)
    rates[faster] = rate(models[faster], seconds)
    for model in models.values():
        model.get_env().close()
    return rates


def run_levada(settings: dict[str, Any], seconds: float) -> tuple[Report, list[dict[str, str]]]:
    """Interrupts it after `seconds`, start-up included. Returns its report and the rows of its log."""
    with tempfile.TemporaryDirectory() as folder:
        own = settings | {"n_envs": ENVS, "eval_episodes": 0, "checkpoints": False}
        command = train_command("dqn", ENV, own, ["--seed", 0], f"{folder}/run")
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            try:
                process.wait(seconds)
            except subprocess.TimeoutExpired:
                process.send_signal(signal.SIGINT)
            output = process.communicate()[0]
        require(process.returncode in {0, 128 + signal.SIGINT}, f"Levada ended with status {process.returncode}")
        rows = list(csv.DictReader(Path(folder, "run/progress.csv").read_text().splitlines()))
        return json.loads(output), [row for row in rows if row["rollout/ep_rew_mean"]]


def compare(seconds: float, peer_seconds: float, own: dict[str, Any], settings: dict[str, Any]) -> None:
    gpu = cuda_name()
    if not gpu or not importlib.util.find_spec("ale_py"):
        print("\nPong is skipped: it needs a CUDA device and ale-py.")
        return
    peers = sb3_rates(settings, peer_seconds)
    report, rows = run_levada(settings | own, seconds)
    learning = [row for row in rows if int(row["train/n_updates"]) > 0]
    require(len(learning) > 1, "Levada had no time to learn")
    steps, elapsed, updates = (
        float(learning[-1][column]) - float(learning[0][column])
        for column in ["time/total_timesteps", "time/time_elapsed", "train/n_updates"]
    )
    due = steps / (ENVS * settings["train_freq"]) * settings["gradient_steps"]
    require(
        abs(updates - due) < 0.02 * due + UNCOUNTED_ROUNDS * settings["gradient_steps"],
        f"Levada made {updates:.0f} updates where {due:.0f} were due",
    )

    how = f"lag {own['lag']}, {own['precision']} and {report['plan']['schedule']} schedule"
    title = f"DQN on {ENV} with {how}, on {gpu}, in steps a second while learning"
    print_table(title, "Levada's steps", "Levada", *(f"SB3, {kind}" for kind in peers), "Ratio")
    rates = [steps / elapsed, *peers.values()]
    print_row(f"{report['env_steps']:,}", *(f"{rate:,.0f}" for rate in rates), f"{rates[0] / max(rates[1:]):.1f}x")
    print_table("Levada's mean return over the last 100 games", "Seconds", "Steps", "Return")
    for row in rows[:: -max(len(rows) // POINTS, 1)][::-1]:
        cells = [float(row[column]) for column in ["time/time_elapsed", "time/total_timesteps", "rollout/ep_rew_mean"]]
        print_row(f"{cells[0]:.0f}", f"{cells[1]:,.0f}", f"{cells[2]:.1f}")
    returns = [float(row["rollout/ep_rew_mean"]) for row in rows]
    require(seconds < 300 or returns[-1] > returns[0] + 5, "the return did not rise")


def main(_repeats: int, quick: bool) -> None:
    compare(30 if quick else 300, 5 if quick else 30, OWN, SETTINGS)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=300)
    parser.add_argument("--peer-seconds", type=float, default=30)
    parser.add_argument("--lag", type=int, default=OWN["lag"])
    parser.add_argument("--precision", default=OWN["precision"])
    parser.add_argument("settings", nargs="*", metavar="KEY=VALUE")
    arguments = parser.parse_args()
    changes = {key: ast.literal_eval(value) for key, value in (pair.split("=") for pair in arguments.settings)}
    compare(
        arguments.seconds,
        arguments.peer_seconds,
        {key: getattr(arguments, key) for key in OWN},
        SETTINGS | changes,
    )

"""A whole MuJoCo job: SAC on HalfCheetah with the zoo's settings, beside SB3 on the same GPU."""

import importlib.util
import statistics
import tempfile
import time
from pathlib import Path

from harness import cuda_name, print_row, print_table, require, run_json, train_command

ENV = "HalfCheetah-v5"
EPISODES = 10


def play(policy: Path) -> float:
    """The exported policy's mean return, under ONNX Runtime and Gymnasium alone."""
    import gymnasium
    import onnxruntime

    session, env = onnxruntime.InferenceSession(policy), gymnasium.make(ENV)
    returns = []
    for episode in range(EPISODES):
        (observation, _), total, ended = env.reset(seed=episode), 0.0, False
        while not ended:
            (actions,) = session.run(None, {session.get_inputs()[0].name: observation[None].astype("float32")})
            observation, reward, terminated, truncated, _ = env.step(actions[0])
            total, ended = total + reward, terminated or truncated
        returns.append(total)
    return statistics.mean(returns)


def sb3_rate(steps: int) -> float:
    from stable_baselines3 import SAC

    model = SAC("MlpPolicy", ENV, learning_starts=300, device="cuda").learn(400)
    start = time.perf_counter()
    model.learn(steps, reset_num_timesteps=False)
    return steps / (time.perf_counter() - start)


def main(_repeats: int, quick: bool) -> None:
    gpu = cuda_name()
    if not gpu or not importlib.util.find_spec("mujoco"):
        print("\nHalfCheetah is skipped: it needs a CUDA device and MuJoCo.")
        return
    with tempfile.TemporaryDirectory() as folder:
        flags = ["--lag", 1, "--seed", 0, *(["--steps", 60_000] if quick else [])]
        report = run_json(train_command("sac", ENV, {"eval_episodes": EPISODES}, flags, f"{folder}/run"))
        played = play(Path(folder, "run/policy.onnx"))
    require(report["updates"] == report["env_steps"] - 10_000, "it did not make an update for each step")
    rate, peer = report["env_steps"] / report["train_seconds"], sb3_rate(500)
    columns = ["Steps", "Seconds", "Steps a second", "SB3", "Ratio", "Score", "Score of policy.onnx", "Placement"]
    print_table(f"SAC on {ENV} with lag 1, on {gpu}", *columns)
    print_row(
        f"{report['env_steps']:,}",
        f"{report['seconds']:.0f}",
        f"{rate:,.0f}",
        f"{peer:,.0f}",
        f"{rate / peer:.0f}x",
        f"{report['eval_return']:,.0f}",
        f"{played:,.0f}",
        ", ".join(f"{actor}: {device}" for actor, device in report["plan"]["placement"].items()),
    )

"""What each built-in preset scores over several seeds, and how long a whole run takes."""

import statistics

from harness import cuda_name, print_row, print_table, train

# Algorithm, environment, seeds, and whether the run is too long without a GPU.
PRESETS = [
    ("dqn", "CartPole-v1", 10, False),
    ("dqn", "Acrobot-v1", 5, False),
    ("dqn", "MountainCar-v0", 5, False),
    ("dqn", "LunarLander-v3", 5, False),
    ("ddpg", "Pendulum-v1", 5, False),
    ("ddpg", "MountainCarContinuous-v0", 5, True),
    ("sac", "MountainCarContinuous-v0", 5, False),
]


def main(_repeats: int, quick: bool) -> None:
    gpu = cuda_name()
    print_table(
        "Presets, scored over 100 greedy episodes", "Environment", "Device", "Returns from seed 0 on", "Seconds"
    )
    for algorithm, env, seeds, long in PRESETS[:1] if quick else PRESETS:
        if long and not gpu:
            print_row(env, "none", "skipped: each seed takes over 15 minutes without a GPU", "")
            continue
        flags = ["--device", "cuda" if gpu and env != "CartPole-v1" else "cpu"]
        reports = [train(algorithm, env, {"eval_episodes": 100}, *flags, "--seed", seed) for seed in range(seeds)]
        returns = ", ".join(f"{report['eval_return']:.1f}" for report in reports)
        print_row(env, flags[1], returns, f"{statistics.median(report['seconds'] for report in reports):.1f}")

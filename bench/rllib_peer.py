"""RLlib's DQN, run by versus_rllib.py in RLlib's own environment. Answers each line of JSON with one."""

import json
import os
import sys
import time
from typing import Any

import ray
import ray._private.node
import torch
from ray.rllib.algorithms.dqn import DQNConfig
from ray.rllib.core.rl_module.default_model_config import DefaultModelConfig

LEAST_STEPS = 64  # Of one call of `train`, which ends by summing up its metrics.


def start_ray(folder: str) -> None:
    # Even with the dashboard and usage statistics off, Ray starts the dashboard's process, which asks the cloud
    # providers' metadata addresses where it is running. No option prevents that, and training does not need it.
    if not hasattr(ray._private.node.Node, "start_api_server"):
        raise RuntimeError(f"Ray {ray.__version__} starts its dashboard in an unknown way")
    ray._private.node.Node.start_api_server = lambda *_arguments, **_options: None
    ray.init(
        address="local",
        num_gpus=0,
        resources={"TPU": 0},  # Finding a TPU leads to a metadata address too.
        include_dashboard=False,
        object_store_memory=200 << 20,
        log_to_driver=False,
        _temp_dir=folder,
    )


def build(env: str, steps: int, settings: dict[str, Any]) -> Any:
    """An algorithm with these settings of SB3, trained until its first updates are behind it."""
    config = DQNConfig().environment(env).debugging(seed=0, log_sys_usage=False)
    # DQN waits for its runners, so a remote one overlaps nothing and only adds the cost of the calls.
    config.env_runners(num_env_runners=0, rollout_fragment_length=settings["train_freq"])
    config.rl_module(model_config=DefaultModelConfig(fcnet_hiddens=settings["net_arch"], fcnet_activation="relu"))
    config.reporting(min_sample_timesteps_per_iteration=LEAST_STEPS, metrics_num_episodes_for_smoothing=1)
    config.training(
        train_batch_size_per_learner=settings["batch_size"],
        # Samples trained on for each one collected. RLlib turns it into updates after each fragment.
        training_intensity=settings["batch_size"] * settings["gradient_steps"] / settings["train_freq"],
        replay_buffer_config={"type": "EpisodeReplayBuffer", "capacity": settings["buffer_size"]},
        num_steps_sampled_before_learning_starts=settings["learning_starts"],
        target_network_update_freq=settings["target_update_interval"],
        epsilon=[(0, 1.0), (int(settings["exploration_fraction"] * steps), settings["exploration_final_eps"])],
        lr=settings["learning_rate"],
        grad_clip=settings["max_grad_norm"],
        double_q=False,
        dueling=False,
        n_step=1,
    )
    algorithm = config.build_algo()
    while "learners" not in algorithm.train():
        pass
    return algorithm


def time_iteration(algorithm: Any, threads: int) -> dict[str, Any]:
    """One call of `train`, and what it did by RLlib's counters and by Adam's."""
    learner = algorithm.learner_group._learner
    optimiser = learner.get_optimizer()

    def count_updates() -> int:
        return int(next(iter(optimiser.state.values()))["step"])

    torch.set_num_threads(threads)
    before, start = count_updates(), time.perf_counter()
    result = algorithm.train()
    seconds = time.perf_counter() - start
    learned = result["learners"]["default_policy"]
    return {
        "seconds": seconds,
        "updates": count_updates() - before,
        "samples": int(learned["num_module_steps_trained"]),
        "env_steps": int(result["env_runners"]["num_env_steps_sampled"]),
        "loss": float(learned["qf_loss"]),
        "shapes": [list(tensor.shape) for tensor in optimiser.state],
        "buffer": type(algorithm.local_replay_buffer).__name__,
    }


def main() -> None:
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # Ray prints too.
    try:
        start_ray(sys.argv[1])
        algorithm = None
        for line in sys.stdin:
            request = json.loads(line)
            if "threads" in request:
                answer = time_iteration(algorithm, request["threads"])
            else:
                if algorithm:
                    algorithm.stop()
                algorithm, answer = build(**request), {"version": ray.__version__}
            print(json.dumps(answer), file=answers, flush=True)
    finally:
        ray.shutdown()


if __name__ == "__main__":
    main()

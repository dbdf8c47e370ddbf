"""Searches for settings with Optuna, which prunes the trials that lag."""

import json
import os

import gymnasium as gym
import optuna
from stable_baselines3 import DQN
from stable_baselines3.common.callbacks import EvalCallback
from stable_baselines3.common.monitor import Monitor

STEPS = int(os.environ.get("STEPS", "7500"))
SEED = int(os.environ.get("SEED", "0"))
EVAL_FREQ = STEPS // 3


class TrialCallback(EvalCallback):
    def __init__(self, eval_env, trial):
        super().__init__(eval_env, n_eval_episodes=5, eval_freq=EVAL_FREQ, verbose=0)
        self.trial = trial
        self.pruned = False

    def _on_step(self):
        super()._on_step()
        if self.n_calls % self.eval_freq == 0:
            self.trial.report(self.last_mean_reward, self.n_calls // self.eval_freq)
            self.pruned = self.trial.should_prune()
        return not self.pruned


def objective(trial):
    width = trial.suggest_categorical("width", [32, 64])
    model = DQN(
        "MlpPolicy",
        "CartPole-v1",
        learning_rate=trial.suggest_float("learning_rate", 1e-6, 1e-2, log=True),
        gamma=trial.suggest_float("gamma", 0.9, 0.98),
        batch_size=64,
        target_update_interval=100,
        exploration_fraction=0.3,
        policy_kwargs={"net_arch": [width, width]},
        seed=SEED + trial.number,
    )
    eval_env = Monitor(gym.make("CartPole-v1"))
    eval_env.reset(seed=SEED)
    callback = TrialCallback(eval_env, trial)
    try:
        model.learn(STEPS, callback=callback)
    finally:
        model.env.close()
        eval_env.close()
    trial.set_user_attr("steps", model.num_timesteps)
    trial.set_user_attr("updates", model._n_updates)
    if callback.pruned:
        raise optuna.TrialPruned
    return callback.best_mean_reward


optuna.logging.set_verbosity(optuna.logging.WARNING)
study = optuna.create_study(
    direction="maximize",
    sampler=optuna.samplers.TPESampler(seed=SEED),
    pruner=optuna.pruners.MedianPruner(n_startup_trials=2),
)
for learning_rate in (1e-3, 3e-3, 1e-6):
    study.enqueue_trial({"learning_rate": learning_rate, "width": 64})
study.optimize(objective, n_trials=6)

pruned = [trial.state == optuna.trial.TrialState.PRUNED for trial in study.trials]
steps, updates = ([trial.user_attrs[name] for trial in study.trials] for name in ("steps", "updates"))
# Which trials are pruned depends on the scores, so the counts are given relative to that.
same = {
    "steps_a_report": [
        count / len(trial.intermediate_values) for count, trial in zip(steps, study.trials, strict=True)
    ],
    "updates_missed": [
        (count - 100) // 4 - made - cut for count, made, cut in zip(steps, updates, pruned, strict=True)
    ],
}
measured = {"score": study.best_value, "pruned": sum(pruned), "steps_saved": STEPS * len(steps) - sum(steps)}
print(json.dumps({"updates": sum(updates), "same": same, "measured": measured}))

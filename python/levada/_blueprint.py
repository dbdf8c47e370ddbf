"""What the library is asked to build for a model: its settings, its sizes, and the job to plan for."""

from __future__ import annotations

import os
import zlib
from typing import TYPE_CHECKING

from ._arguments import as_text, network_settings
from ._learner import Blueprint
from ._replay import whole_number

if TYPE_CHECKING:
    from ._model import Model

# One call makes at most so many updates, from so many bytes, so that Ctrl-C is prompt and the rows stay in cache.
CALL_UPDATES, CALL_BYTES = 128, 8 << 20


def round_updates(model: Model) -> int | None:
    """None when that varies."""
    frequency, unit = model.train_freq
    if model.gradient_steps >= 0:
        return int(model.gradient_steps)
    return frequency * model.n_envs if unit == "step" else None


def call_sizes(model: Model) -> tuple[int, int]:
    """The updates of one iteration of the graph, which divide a round's; and the most in one call."""
    batch_bytes = (
        4 * whole_number("batch_size", model.batch_size, 1) * (2 * model._codec.floats + model._actions.floats)
    )
    most, updates = max(min(CALL_UPDATES, CALL_BYTES // batch_bytes), 1), round_updates(model) or 1
    burst = max(size for size in range(1, most + 1) if updates % size == 0)
    return burst, most // burst * burst


def expected_updates(model: Model, steps: float) -> float:
    """In the next `steps` steps."""
    learning = max(steps - max(model.learning_starts - model.num_timesteps, 0), 0)
    frequency, unit = model.train_freq
    updates = round_updates(model)
    return learning if updates is None or unit != "step" else learning * updates / (frequency * model.n_envs)


def draw_up(model: Model, device: str, steps: float = 0, updates: float = 0) -> Blueprint:
    codec, lag = model._codec, whole_number("lag", model.lag, 0)
    whole_number("gradient_steps", model.gradient_steps, -1)
    settings = {name: as_text(getattr(model, name)) for name in model._SETTINGS + model._CHECKED}
    if settings.get("max_grad_norm") == "inf":
        settings["max_grad_norm"] = "1e30"
    settings |= network_settings(model._network, model.use_sde)
    # The seed moves on with the training, so that a rebuilt learner does not repeat its first draws.
    seed = zlib.crc32(f"{model._first_seed} {model._n_updates}".encode())
    settings |= {"lag": str(lag)}
    settings |= {"policy": "CnnPolicy" if codec.packed else "MlpPolicy", "n_envs": str(model.n_envs), "seed": str(seed)}
    burst, most = call_sizes(model)
    task: dict[str, float] = {"observation": codec.floats, "action": model._actions.floats, "burst": burst}
    task |= {"choices": model._actions.choices, "steps": steps / model.n_envs, "updates": updates}
    task |= {"call_updates": min(round_updates(model) or most, most)}
    if codec.packed:
        task |= dict(zip(["channels", "height", "width"], codec.space.shape, strict=True))
    threads = len(os.sched_getaffinity(0)) if model.threads is None else whole_number("threads", model.threads, 1)
    # With a lag, the caller keeps a core for the environments.
    options = {"device": device, "threads": str(threads - 1 if lag and threads > 1 else threads)}
    return Blueprint(model._ALGORITHM.lower(), settings, task, options)

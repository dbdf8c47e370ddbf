"""Applies a VecNormalize's current statistics to raw rows, in place."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._spaces import Codec, Part, Rows


def _is_stock(normalizer: Any, method: str) -> bool:
    """Whether the method is VecNormalize's own, so that its attributes tell all that it does."""
    if method in normalizer.__dict__:
        return False
    return [base.__name__ for base in type(normalizer).__mro__ if method in base.__dict__] == ["VecNormalize"]


def _picture_refusal(part: Part) -> NotImplementedError:
    if part.key is None:
        return NotImplementedError("VecNormalize cannot normalise pictures kept as bytes: pass it norm_obs=False")
    return NotImplementedError(
        f"VecNormalize cannot normalise the picture {part.key!r}, which is kept as bytes: leave it out of norm_obs_keys"
    )


class Normalizing:
    """One VecNormalize and the rows of one codec. The statistics and settings are read anew at each call."""

    def __init__(self, normalizer: Any, codec: Codec) -> None:
        self.normalizer, self._codec = normalizer, codec
        self._stock_observations = _is_stock(normalizer, "normalize_obs") and _is_stock(normalizer, "_normalize_obs")
        self._stock_rewards = _is_stock(normalizer, "normalize_reward")

    def rewards(self, rewards: Rows) -> None:
        normalizer = self.normalizer
        if not self._stock_rewards:
            # Subclasses are written for the [batch, steps] that SB3's buffers pass.
            table = rewards.reshape(len(rewards), -1).copy()
            rewards[...] = np.reshape(normalizer.normalize_reward(table), rewards.shape)
        elif normalizer.norm_reward:
            scaled = rewards / np.sqrt(normalizer.ret_rms.var + normalizer.epsilon)
            _clip(scaled, normalizer.clip_reward, rewards)

    def observations(self, rows: Rows) -> None:
        """Normalises the observations at both ends of C-contiguous rows."""
        normalizer, codec = self.normalizer, self._codec
        count, width = rows.shape
        if not self._stock_observations:
            self._ask(rows)
            self._ask(rows[:, width - codec.floats :])
            return
        if not normalizer.norm_obs:
            return
        strides = (4 * width, 4 * (width - codec.floats), 4)
        pairs: Rows = np.ndarray((count, 2, codec.floats), np.float32, rows, 0, strides)
        for part in codec.parts:
            if codec.keyed and part.key not in normalizer.norm_obs_keys:
                continue
            if part.picture:
                raise _picture_refusal(part)
            moments = normalizer.obs_rms[part.key] if codec.keyed else normalizer.obs_rms
            values = pairs[:, :, part.columns]
            # In the statistics' float64, since a mean may be far larger than the spread.
            scaled = values - moments.mean.ravel()
            scaled /= np.sqrt(moments.var.ravel() + normalizer.epsilon)
            _clip(scaled, normalizer.clip_obs, values)

    def _ask(self, rows: Rows) -> None:
        codec = self._codec
        answer = self.normalizer.normalize_obs(codec.decode(rows.copy()))
        for part in codec.parts:
            values = answer[part.key] if codec.keyed else answer
            if not part.picture:
                part.encode(values, rows)
            elif not np.array_equal(values, part.decode(rows)):
                raise _picture_refusal(part)


def _clip(values: NDArray[Any], bound: float, out: Rows) -> None:
    """As np.clip, whose checks take longer than a small batch does. Overwrites `values`."""
    np.minimum(values, bound, out=values)
    np.maximum(values, -bound, out=values)
    out[...] = values

"""The learner's random numbers, worked out afresh, so that Stable-Baselines3 can be given the same."""

import contextlib
from unittest import mock

import numpy as np
import torch

MOST_FIELDS, TD3_NOISE, SAC_NEXT_NOISE, SAC_NOISE = 32, 12, 12, 13
SDE_MATRIX = 0


def mix(x):
    x = (x ^ (x >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> 27)) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> 31)


def bits(key, positions):
    return mix(mix((np.array(positions, np.uint64, ndmin=1) + 1) * np.uint64(0x9E3779B97F4A7C15)) ^ key)


def normals(seed, update, field, shape):
    """One number of its own for each sample and each float of an action."""
    key = mix(bits(bits(np.uint64(0), seed), 0))
    return stream_of_normals(bits(key, update * MOST_FIELDS + field), shape)


def stream_of_normals(key, shape):
    drawn = bits(key, np.arange(np.prod(shape)))
    radius, angle = (drawn >> 40) / 2**24, (drawn << 24 >> 40) / 2**24
    return torch.tensor(np.sqrt(-2 * np.log1p(-radius)) * np.cos(2 * np.pi * angle), dtype=torch.float32).reshape(shape)


@contextlib.contextmanager
def same_noise(model, seed):
    """Within this, `model.train` draws what Levada would."""
    first, calls = model._n_updates + 1, iter(range(10**9))

    def for_sac(shape, **_):
        update, second = divmod(next(calls), 2)
        if model.use_sde:  # The first is the batch's exploration matrix, and the second is not used.
            return normals(seed, first + update, SDE_MATRIX, shape)
        return normals(seed, first + update, SAC_NEXT_NOISE if second else SAC_NOISE, shape)

    def for_td3(tensor, mean, std):
        return mean + std * normals(seed, model._n_updates, TD3_NOISE, tensor.shape)

    with (
        mock.patch("torch.distributions.normal._standard_normal", for_sac),
        mock.patch("torch.Tensor.normal_", for_td3),
    ):
        yield

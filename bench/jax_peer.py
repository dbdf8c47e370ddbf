"""DQN, DDPG and SAC updates in JAX, with the replay buffer on the device and a round compiled as one loop."""

import itertools
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp

Tree = Any
Forward = Callable[[Tree, jax.Array], jax.Array]
GAMMA, TAU = 0.99, 0.005


def make_model(weights: Tree) -> Tree:
    zeros = jax.tree.map(jnp.zeros_like, weights)
    return {"weights": weights, "target": weights, "mean": zeros, "square": zeros}


def make_network(key: jax.Array, sizes: list[int]) -> Tree:
    layers = []
    for index, (inputs, outputs) in enumerate(itertools.pairwise(sizes)):
        weights_key, biases_key = jax.random.split(jax.random.fold_in(key, index))
        bound = inputs**-0.5
        weights = jax.random.uniform(weights_key, (inputs, outputs), minval=-bound, maxval=bound)
        layers.append((weights, jax.random.uniform(biases_key, (outputs,), minval=-bound, maxval=bound)))
    return make_model(layers)


def forward_as(dtype: Any, layers: Tree, x: jax.Array) -> jax.Array:
    """Hidden layers and the factors of products have `dtype`; weights and outputs stay float32."""
    x = x.astype(dtype)
    for weights, biases in layers[:-1]:
        x = jax.nn.relu(x @ weights.astype(dtype) + biases.astype(dtype))
    result: jax.Array = (x @ layers[-1][0].astype(dtype)).astype(jnp.float32) + layers[-1][1]
    return result


def adam(model: Tree, gradient: Tree, count: jax.Array, rate: float) -> Tree:
    mean = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, model["mean"], gradient)
    square = jax.tree.map(lambda v, g: 0.999 * v + 0.001 * g * g, model["square"], gradient)
    step, root = rate / (1 - 0.9**count), (1 - 0.999**count) ** -0.5
    weights = jax.tree.map(lambda w, m, v: w - step * m / (jnp.sqrt(v) * root + 1e-8), model["weights"], mean, square)
    return model | {"weights": weights, "mean": mean, "square": square}


def follow(model: Tree) -> Tree:
    return model | {"target": jax.tree.map(lambda t, w: t + TAU * (w - t), model["target"], model["weights"])}


def dqn_update(forward: Forward, models: Tree, batch: list[jax.Array], count: jax.Array) -> tuple[Tree, jax.Array]:
    observation, action, reward, done, next_observation = batch
    (q,) = models
    goal = reward + (1 - done) * GAMMA * forward(q["target"], next_observation).max(axis=1, keepdims=True)

    def huber(weights: Tree) -> jax.Array:
        values = forward(weights, observation)
        error = jnp.abs((values * (action == jnp.arange(values.shape[1]))).sum(axis=1, keepdims=True) - goal)
        return jnp.where(error < 1, 0.5 * error**2, error - 0.5).mean()

    loss, gradient = jax.value_and_grad(huber)(q["weights"])
    norm = jnp.sqrt(sum((g * g).sum() for g in jax.tree.leaves(gradient)))
    gradient = jax.tree.map(lambda g: g * jnp.minimum(1, 10 / (norm + 1e-6)), gradient)
    return [adam(q, gradient, count, 1e-4)], loss


def ddpg_update(forward: Forward, models: Tree, batch: list[jax.Array], count: jax.Array) -> tuple[Tree, jax.Array]:
    observation, action, reward, done, next_observation = batch
    actor, critic = models

    def value(critic_weights: Tree, actor_weights: Tree, x: jax.Array) -> jax.Array:
        return forward(critic_weights, jnp.hstack([x, jnp.tanh(forward(actor_weights, x))]))

    goal = reward + (1 - done) * GAMMA * value(critic["target"], actor["target"], next_observation)
    loss, gradient = jax.value_and_grad(lambda w: ((forward(w, jnp.hstack([observation, action])) - goal) ** 2).mean())(
        critic["weights"]
    )
    critic = adam(critic, gradient, count, 1e-3)
    gradient = jax.grad(lambda w: -value(critic["weights"], w, observation).mean())(actor["weights"])
    return [follow(adam(actor, gradient, count, 1e-3)), follow(critic)], loss


def squashed(forward: Forward, actor_weights: Tree, x: jax.Array, noise: jax.Array) -> tuple[jax.Array, jax.Array]:
    """SAC's actions, and their log probabilities."""
    mean, log_std = jnp.split(forward(actor_weights, x), 2, axis=1)
    log_std = jnp.clip(log_std, -20, 2)
    action = jnp.tanh(mean + jnp.exp(log_std) * noise)
    terms = 0.5 * noise**2 + log_std + 0.5 * jnp.log(2 * jnp.pi) + jnp.log(1 - action**2 + 1e-6)
    return action, -terms.sum(axis=1, keepdims=True)


def sac_update(forward: Forward, models: Tree, batch: list[jax.Array], count: jax.Array) -> tuple[Tree, jax.Array]:
    """The two critics are stacked, and run as one."""
    observation, action, reward, done, next_observation, noise, next_noise = batch
    actor, critics, log_coef = models
    coef = jnp.exp(log_coef["weights"])

    def values(weights: Tree, x: jax.Array, a: jax.Array) -> jax.Array:
        return jax.vmap(forward, (0, None))(weights, jnp.hstack([x, a]))

    def actor_loss(weights: Tree) -> tuple[jax.Array, jax.Array]:
        own_action, log_prob = squashed(forward, weights, observation, noise)
        return (coef * log_prob - values(critics["weights"], observation, own_action).min(axis=0)).mean(), log_prob

    next_action, next_log_prob = squashed(forward, actor["weights"], next_observation, next_noise)
    next_value = values(critics["target"], next_observation, next_action).min(axis=0) - coef * next_log_prob
    goal = reward + (1 - done) * GAMMA * next_value
    loss, gradient = jax.value_and_grad(lambda w: ((values(w, observation, action) - goal) ** 2).mean())(
        critics["weights"]
    )
    critics = adam(critics, gradient, count, 3e-4)
    gradient, log_prob = jax.grad(actor_loss, has_aux=True)(actor["weights"])
    log_coef = adam(log_coef, action.shape[1] - log_prob.mean(), count, 3e-4)
    return [adam(actor, gradient, count, 3e-4), follow(critics), log_coef], loss


UPDATES = {"dqn": dqn_update, "ddpg": ddpg_update, "sac": sac_update}


def make_models(algorithm: str, keys: jax.Array, observations: int, actions: int, width: int) -> Tree:
    first = make_network(keys[0], [observations, width, width, actions * (2 if algorithm == "sac" else 1)])
    sizes = [observations + actions, width, width, 1]
    if algorithm != "sac":
        return [first] if algorithm == "dqn" else [first, make_network(keys[1], sizes)]
    return [first, jax.vmap(lambda key: make_network(key, sizes))(jax.random.split(keys[1])), make_model(jnp.zeros(()))]


def make_buffer(key: jax.Array, rows: int, observations: int, actions: int, discrete: bool) -> jax.Array:
    """Noise of unit variance, as Synthetic-v0 makes."""
    keys = jax.random.split(key, 4)

    def noise(index: int, width: int, bound: float) -> jax.Array:
        return jax.random.uniform(keys[index], (rows, width), minval=-bound, maxval=bound)

    action = jax.random.randint(keys[1], (rows, 1), 0, actions) * 1.0 if discrete else noise(1, actions, 1)
    ends = jnp.zeros((rows, 1))
    return jnp.hstack(
        [noise(0, observations, 3**0.5), action, noise(2, 1, 3**0.5), ends, noise(3, observations, 3**0.5)]
    )


def prepare(
    algorithm: str,
    sizes: tuple[int, int],
    width: int,
    batch_size: int,
    rows: int,
    updates: int,
    unroll: int,
    bf16: bool,
) -> Callable[[int], tuple[float, float]]:
    """Compiles a round. The result runs some rounds, and gives the seconds an update and the last mean loss."""
    (observations, actions), discrete = sizes, algorithm == "dqn"
    keys = jax.random.split(jax.random.key(0), 4)
    buffer = make_buffer(keys[0], rows, observations, actions, discrete)
    models = make_models(algorithm, keys[1:3], observations, actions, width)
    forward = partial(forward_as, jnp.bfloat16 if bf16 else jnp.float32)
    action_end = observations + (1 if discrete else actions)
    cuts = [observations, action_end, action_end + 1, action_end + 2]

    def body(models: Tree, item: tuple[jax.Array, jax.Array, jax.Array]) -> tuple[Tree, jax.Array]:
        batch, noises, count = item
        return UPDATES[algorithm](forward, models, [*jnp.split(batch, cuts, axis=1), *noises], count)

    def one_round(models: Tree, buffer: jax.Array, number: int) -> tuple[Tree, jax.Array]:
        # The round's batches are drawn at once, as Levada draws them, and so is its noise.
        rows_key, noise_key = jax.random.split(jax.random.fold_in(keys[3], number))
        batches = buffer[jax.random.randint(rows_key, (updates, batch_size), 0, rows)]
        noises = jax.random.normal(noise_key, (updates, 2 if algorithm == "sac" else 0, batch_size, actions))
        counts = number * updates + jnp.arange(1.0, updates + 1)
        models, losses = jax.lax.scan(body, models, (batches, noises, counts), unroll=unroll)
        return models, losses.mean()

    compiled = jax.jit(one_round)
    jax.block_until_ready(compiled(models, buffer, 0))

    def run(rounds: int) -> tuple[float, float]:
        state, loss, start = models, jnp.zeros(()), time.perf_counter()
        for number in range(rounds):
            state, loss = compiled(state, buffer, number)
        jax.block_until_ready(state)
        return (time.perf_counter() - start) / (rounds * updates), float(loss)

    return run

"""DQN and DDPG updates in PyTorch, replayed as a CUDA graph, with the buffer on the device, fused Adam and TF32."""

import copy
import time
from collections.abc import Callable
from typing import Any

import torch

Module = Any
Tensor = Any
GAMMA, TAU = 0.99, 0.005
DEVICE = "cuda"


def make_network(inputs: int, width: int, outputs: int) -> Module:
    linear, relu = torch.nn.Linear, torch.nn.ReLU
    return torch.nn.Sequential(linear(inputs, width), relu(), linear(width, width), relu(), linear(width, outputs)).to(
        DEVICE
    )


def make_adam(network: Module, rate: float) -> Any:
    return torch.optim.Adam(network.parameters(), lr=rate, fused=True, capturable=True)


def dqn_update(observations: int, actions: int, width: int) -> Callable[..., Tensor]:
    q = make_network(observations, width, actions)
    target, adam = copy.deepcopy(q), make_adam(q, 1e-4)

    def update(observation: Tensor, action: Tensor, reward: Tensor, done: Tensor, following: Tensor) -> Tensor:
        with torch.no_grad():
            goal = reward + (1 - done) * GAMMA * target(following).amax(dim=1, keepdim=True)
        loss = torch.nn.functional.smooth_l1_loss(q(observation).gather(1, action.long()), goal)
        adam.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(q.parameters(), 10)
        adam.step()
        return loss.detach()

    return update


def ddpg_update(observations: int, actions: int, width: int) -> Callable[..., Tensor]:
    actor, critic = make_network(observations, width, actions), make_network(observations + actions, width, 1)
    old_actor, old_critic = copy.deepcopy(actor), copy.deepcopy(critic)
    actor_adam, critic_adam = make_adam(actor, 1e-3), make_adam(critic, 1e-3)
    weights = [*actor.parameters(), *critic.parameters()]
    targets = [*old_actor.parameters(), *old_critic.parameters()]

    def value(judge: Module, policy: Module, observation: Tensor) -> Tensor:
        return judge(torch.hstack([observation, policy(observation).tanh()]))

    def update(observation: Tensor, action: Tensor, reward: Tensor, done: Tensor, following: Tensor) -> Tensor:
        with torch.no_grad():
            goal = reward + (1 - done) * GAMMA * value(old_critic, old_actor, following)
        loss = torch.nn.functional.mse_loss(critic(torch.hstack([observation, action])), goal)
        critic_adam.zero_grad()
        loss.backward()
        critic_adam.step()
        actor_adam.zero_grad()
        (-value(critic, actor, observation).mean()).backward(inputs=list(actor.parameters()))
        actor_adam.step()
        with torch.no_grad():
            torch._foreach_lerp_(targets, weights, TAU)
        return loss.detach()

    return update


def make_fields(rows: int, observations: int, actions: int, discrete: bool) -> list[Tensor]:
    """Noise of unit variance, as Synthetic-v0 makes."""

    def noise(width: int, bound: float) -> Tensor:
        return (2 * torch.rand(rows, width) - 1) * bound

    action = torch.randint(actions, (rows, 1)).float() if discrete else noise(actions, 1)
    return [noise(observations, 3**0.5), action, noise(1, 3**0.5), torch.zeros(rows, 1), noise(observations, 3**0.5)]


def run(
    algorithm: str, sizes: tuple[int, int], width: int, batch_size: int, rows: int, updates: int
) -> tuple[float, float]:
    """Seconds an update, and the mean loss."""
    torch.manual_seed(0)
    torch.backends.cuda.matmul.allow_tf32 = True
    fields = make_fields(rows, *sizes, algorithm == "dqn")
    buffer, widths = torch.hstack(fields).to(DEVICE), [field.shape[1] for field in fields]
    update = (dqn_update if algorithm == "dqn" else ddpg_update)(*sizes, width)
    total = torch.zeros((), device=DEVICE)

    def step() -> None:
        total.add_(update(*buffer[torch.randint(rows, (batch_size,), device=DEVICE)].split(widths, dim=1)))

    # What allocates on first use must have run before the capture, and on the same stream.
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        for _ in range(3):
            step()
    with torch.cuda.graph(graph, stream=stream):
        step()
    graph.replay()
    total.zero_()
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(updates):
        graph.replay()
    torch.cuda.synchronize()
    return (time.perf_counter() - start) / updates, float(total) / updates

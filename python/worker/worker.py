"""A process that steps some copies of a Gymnasium environment whenever Levada says so."""

from __future__ import annotations

import json
import mmap
import os
import random
import time
import traceback
import zlib
from collections.abc import Callable
from typing import Any

import numpy as np

from . import link
from .atari import Atari
from .keeper import fork_workers
from .link import ENDING, GAME_REWARD, GAME_STEPS, REWARD, TERMINATED, TRUNCATED, Control, RefusalError, libc
from .making import advice_on, make
from .spaces import Actions, Floats, Picture, is_picture, shaped

MOST_FRAME_BYTES = 4 << 20
MOST_MISSES = 6


def seed_globals(seed: int) -> None:
    """For an environment that does not draw from its own `np_random`."""
    random.seed(seed)
    np.random.seed(seed % 2**32)


def whole_lines(size_bytes: int) -> int:
    return -(-size_bytes // link.LINE) * link.LINE


class Copy:
    """One environment and its slot."""

    def __init__(self, env: Any) -> None:
        self.env, self.actions = env, Actions(env.action_space)
        self.frames: Atari | Picture | Floats
        if isinstance(env, Atari):
            self.frames = env
        else:
            self.frames = (Picture if is_picture(env.observation_space) else Floats)(env.observation_space)
        if self.frames.size_bytes > MOST_FRAME_BYTES:
            raise RefusalError(f"an observation takes {self.frames.size_bytes} bytes: at most {MOST_FRAME_BYTES}")
        self.outcome_at = link.ORDER_BYTES + whole_lines(self.actions.size_bytes)
        self.frame_bytes = whole_lines(self.frames.size_bytes)
        self.slot_bytes = self.outcome_at + link.OUTCOME_BYTES + 2 * self.frame_bytes

    def describe(self) -> bytes:
        texts = {"spaces": self.frames.texts | {"action": self.actions.text}}
        return json.dumps(self.frames.description | self.actions.description | texts).encode()

    def attach(self, slot: memoryview) -> None:
        self.order = slot[:16].cast("q")
        self.outcome = slot[self.outcome_at : self.outcome_at + link.OUTCOME_BYTES].cast("d")
        frames = slot[self.outcome_at + link.OUTCOME_BYTES :]
        self.write_first = self.frames.writer(frames[self.frame_bytes :])
        step = self.stepper(self.actions.reader(self.order, slot[link.ORDER_BYTES :]), self.frames.writer(frames))
        self.step = self.scoring(step) if isinstance(self.env, Atari) else step

    def reset(self) -> None:
        seed = self.order[1]
        seed_globals(seed)
        self.env.action_space.seed(seed)
        self.write_first(self.env.reset(seed=seed)[0])

    def stepper(self, read: Callable[[], Any], write: Callable[[Any], None]) -> Callable[[], None]:
        """A closure, whose names are the quickest to look up."""
        env_step, env_reset, write_first, outcome = self.env.step, self.env.reset, self.write_first, self.outcome

        def step() -> None:
            observation, reward, terminated, truncated, _ = env_step(read())
            write(observation)
            try:
                outcome[REWARD] = reward
            except TypeError:
                outcome[REWARD] = shaped(np.squeeze(reward)[()], (), "the reward").item()
            if terminated or truncated:
                outcome[ENDING] = TERMINATED if terminated else TRUNCATED
                write_first(env_reset()[0])
            else:
                outcome[ENDING] = 0.0

        return step

    def scoring(self, step: Callable[[], None]) -> Callable[[], None]:
        def step_and_score() -> None:
            step()
            self.outcome[GAME_REWARD], self.outcome[GAME_STEPS] = self.env.finished or (0, 0)
            self.env.finished = None

        return step_and_score


def waiter(go: object, spin_seconds: float) -> Callable[[], None]:
    """Spins and then sleeps. Spinning in vain keeps a core from others, so then the next few waits sleep at once."""
    try_wait, sleep, now, turns = libc.sem_trywait, libc.sem_wait, time.monotonic, range(16)
    misses = rests = 0

    def wait() -> None:
        nonlocal misses, rests
        if rests:
            rests -= 1
        else:
            deadline = now() + spin_seconds
            while now() < deadline:
                for _ in turns:
                    if not try_wait(go):
                        misses = 0
                        return
            misses = min(misses + 1, MOST_MISSES)
            rests = (1 << misses) - 2
        while sleep(go):  # A signal came.
            pass

    return wait


def explain(error: BaseException) -> tuple[int, str]:
    if isinstance(error, RefusalError):
        return error.failure, str(error)
    if advice := advice_on(error):
        return link.REFUSED, advice
    frames = traceback.extract_tb(error.__traceback__)[-3:]
    places = [f'\n  File "{at.filename[-100:]}", line {at.lineno}, in {at.name}\n    {at.line:.80}' for at in frames]
    return link.RAISED, f"{type(error).__name__}: {error!s:.300}" + "".join(places)


class Worker:
    def __init__(self, request: dict[str, Any], index: int) -> None:
        self.request, self.control = request, Control(index)
        count, processes = request["copies"], request["processes"]
        self.indices = range(index * count // processes, (index + 1) * count // processes)
        self.envs: list[Any] = []
        self.copies: list[Copy] = []
        self.culprit = 0  # Which of its copies it is busy with.

    def start(self) -> None:
        request = self.request
        for index in self.indices:
            seed_globals(request["seed"] + index)
            arguments = {key: json.loads(value) for key, value in request["arguments"].items()}
            self.envs.append(make(request["id"], arguments, json.loads(request["wrappers"])))
            self.copies.append(Copy(self.envs[-1]))
        description, slot_bytes = self.copies[0].describe(), self.copies[0].slot_bytes
        if any(copy.describe() != description for copy in self.copies):
            raise RefusalError("its copies have different spaces")
        first = request["processes"] * link.CONTROL_BYTES
        size_bytes = first + self.indices.stop * slot_bytes
        os.posix_fallocate(link.SHARED, 0, size_bytes)
        memory = memoryview(mmap.mmap(link.SHARED, size_bytes))
        for index, copy in zip(self.indices, self.copies, strict=True):
            copy.attach(memory[first + index * slot_bytes :])
        if self.indices.start == 0:
            os.ftruncate(link.MAIL, 0)
            os.pwrite(link.MAIL, description, 0)
        self.control.ready(zlib.crc32(description))

    def serve(self) -> None:
        command, done, post = self.control.command, self.control.done, libc.sem_post
        wait = waiter(self.control.go, self.request["spin_ns"] / 1e9)
        tasks = {
            link.STEP: list(enumerate(copy.step for copy in self.copies)),
            link.RESET: list(enumerate(copy.reset for copy in self.copies)),
        }
        while True:
            wait()
            if command[0] not in tasks:
                return
            for self.culprit, task in tasks[command[0]]:
                task()
            post(done)


def main(request: dict[str, Any]) -> None:
    worker = Worker(request, fork_workers(request["processes"]))
    try:
        worker.start()
        worker.serve()
    except Exception as error:
        worker.control.fail(*explain(error), worker.culprit)
        libc.sem_wait(worker.control.go)  # The keeper gives time only to a worker that takes its command to close.
    for env in worker.envs:
        env.close()

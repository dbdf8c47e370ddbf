"""Drives Gymnasium environments through Levada."""

import contextlib
import json
import os
import shutil
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

SMALL = {"net_arch": [8], "batch_size": 8, "buffer_size": 1000, "eval_episodes": 0, "seed": 1}


@dataclass
class Play:
    """Tokens by step and copy. `observations` has one step more, and its last column marks an episode's first."""

    observations: np.ndarray
    before: np.ndarray
    rewards: np.ndarray
    endings: np.ndarray
    after: np.ndarray
    seeds: list[int]
    episodes: list[tuple[float, int]]


class Rig:
    """Works in a folder that holds lab.py."""

    def __init__(self, build, folder):
        self.build, self.folder = build, folder
        shutil.copy(Path(__file__).with_name("lab.py"), folder)

    def play(self, env, actions, cut=-1, **settings):
        """`actions` are [step, copy] choices from 0, or [step, copy, float]."""
        steps, copies = actions.shape[:2]
        acted = actions[0, 0].size
        pairs = [f"{key}={value}" for key, value in ({"n_envs": copies, "seed": 1, "n_steps": 2} | settings).items()]
        command = [self.build / "tests/probe_workers", str(cut), "dqn" if actions.ndim == 2 else "ddpg", env, *pairs]
        given = actions.astype(np.float32).tobytes()
        result = subprocess.run(command, input=given, cwd=self.folder, capture_output=True, timeout=120, check=False)
        assert result.returncode == 0, result.stderr.decode()
        floats = np.frombuffer(result.stdout, np.float32)
        seen = (len(floats) // copies - 1 - steps * (acted + 3)) // (3 * steps + 1)
        first, rest = np.split(floats, [copies * (seen + 1)])
        moves, later = np.split(rest.reshape(steps, -1), [copies * (2 * seen + acted + 2)], axis=1)
        before, _, outcomes, after = np.split(moves.reshape(steps, copies, -1), np.cumsum([seen, acted, 2]), axis=2)
        lines = [line.split() for line in result.stderr.decode().splitlines() if line]
        return Play(
            np.vstack([first, later]).reshape(steps + 1, copies, -1),
            before,
            outcomes[..., 0],
            outcomes[..., 1],
            after,
            [int(words[1]) for words in lines if words[0] == "seed"],
            [(float(words[1]), int(words[2])) for words in lines if words[0] == "episode"],
        )

    def start(self, *words, variables=None):
        environment = {key: value for key, value in (os.environ | (variables or {})).items() if value is not None}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "start_new_session": True}
        return subprocess.Popen([self.build / "levada", *map(str, words)], cwd=self.folder, env=environment, **pipes)

    def finish(self, process, status=0):
        """Gives the JSON report and standard error."""
        out, err = process.communicate(timeout=120)
        assert process.returncode == status, err
        assert self.processes() == []
        return json.loads(out) if out else None, err

    def start_training(self, env, *flags, algorithm="dqn", steps=200, out="run", variables=None, **settings):
        pairs = [f"--set={key}={value}" for key, value in (SMALL | settings).items()]
        common = ["--device=cpu", "--steps", steps, "--out", out, "--json"]
        return self.start("train", algorithm, env, *pairs, *flags, *common, variables=variables)

    def train(self, *words, status=0, **more):
        return self.finish(self.start_training(*words, **more), status)

    def processes(self):
        """All that live in the folder, which only this rig's do."""
        found = []
        for path in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if (path / "cwd").readlink() == self.folder.resolve():
                    found.append(int(path.name))
        return found

    def wait_until(self, condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.02)


def env_settings(**arguments):
    return {f"env.{key}": value for key, value in arguments.items()}

"""The episodes of Stable-Baselines3's AtariWrapper, played straight on the emulator.

Only the two frames that a step shows are drawn. Levada makes them grey and small: see src/workloads/rl/gym/screen.c.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from .link import RefusalError
from .spaces import Writer

NOOP, FIRE, AFTER_FIRE = 0, 1, 2


class Atari:
    def __init__(
        self,
        env: Any,
        *,
        noop_max: int = 30,
        frame_skip: int = 4,
        screen_size: int = 84,
        terminal_on_life_loss: bool = True,
        clip_reward: bool = True,
        action_repeat_probability: float = 0.0,
    ) -> None:
        game = self.game = env.unwrapped
        shape = env.observation_space.shape
        if not hasattr(game, "ale") or not shape or shape[2:] != (3,) or game.continuous:
            raise RefusalError("AtariWrapper needs a game of ale-py with RGB frames and discrete actions")
        if env.spec.max_episode_steps:
            raise RefusalError("AtariWrapper takes its time limit from env.max_num_frames_per_episode")
        if type(screen_size) is not int or not 1 <= screen_size <= min(shape[:2]):
            raise RefusalError(f"screen_size is {screen_size!r}: expected a whole number from 1 to {min(shape[:2])}")
        self.close, self.action_space, self.ale = env.close, env.action_space, game.ale
        self.noop_max, self.frame_skip, self.stickiness = noop_max, max(frame_skip, 1), action_repeat_probability
        self.life_ends_episode, self.clips = terminal_on_life_loss, clip_reward
        self.fires = "FIRE" in game.get_action_meanings()
        self.buttons, self.repeats = game._action_set, game._frameskip
        self.screens = [np.zeros(shape, np.uint8), np.zeros(shape, np.uint8)]
        self.lives = self.held = self.frames = 0
        self.score, self.over = 0.0, True
        self.finished: tuple[float, int] | None = None  # The score and length of a game that has not been reported.

        self.size_bytes = self.screens[0].nbytes
        self.texts = {"observation": f"picture of shape {(screen_size, screen_size, 1)}"}
        self.description: dict[str, Any] = {"picture": (1, screen_size, screen_size), "screen": shape[:2]}

    def writer(self, memory: memoryview) -> Writer:
        brightest = np.ndarray(self.screens[0].shape, np.uint8, memory)

        def write(screens: Any) -> None:
            np.maximum(screens[0], screens[1], out=brightest)

        return write

    def press(self, action: int) -> float:
        """One step of the bare game."""
        if not self.stickiness or self.game.np_random.random() >= self.stickiness:
            self.held = action
        reward = 0.0
        for _ in range(self.repeats if isinstance(self.repeats, int) else self.game.np_random.integers(*self.repeats)):
            reward += self.ale.act(self.buttons[self.held])
        self.score += reward
        self.frames += 1
        self.over = self.ale.game_over()
        if self.over:
            self.finished = self.score, self.frames
        return reward

    def restart(self, seed: int | None) -> None:
        self.game.reset(seed=seed)
        self.score, self.frames, self.held, self.over = 0.0, 0, NOOP, False

    def step(self, action: int) -> tuple[Any, float, bool, bool, None]:
        reward = 0.0
        for left in reversed(range(self.frame_skip)):
            reward += self.press(action)
            if left < 2:
                self.ale.getScreenRGB(self.screens[left])
            if self.over:
                break
        lives, before = self.ale.lives(), self.lives
        self.lives = lives
        terminated = self.ale.game_over(with_truncation=False) or (self.life_ends_episode and 0 < lives < before)
        shown = self.screens if self.frame_skip > 1 else self.screens[:1] * 2
        return shown, (reward > 0) - (reward < 0) if self.clips else reward, terminated, self.over, None

    def next_life(self, seed: int | None, anew: bool = False) -> Any:
        if self.life_ends_episode and not (anew or self.over):
            shown = self.step(NOOP)[0]
            if not self.over:
                return shown
        self.restart(seed)
        for _ in range(self.game.np_random.integers(1, self.noop_max + 1) if self.noop_max > 0 else 0):
            self.press(NOOP)
            if self.over:
                self.restart(seed)
        self.lives = self.ale.lives()
        return [self.ale.getScreenRGB()] * 2

    def reset(self, seed: int | None = None) -> tuple[Any, None]:
        """With a seed it starts a new game."""
        shown = self.next_life(seed, anew=seed is not None)
        for action in (FIRE, AFTER_FIRE) if self.fires else ():
            shown, _, terminated, truncated, _ = self.step(action)
            if terminated or truncated:
                shown = [screen.copy() for screen in shown]
                self.next_life(seed)
        return shown, None

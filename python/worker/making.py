"""From an id, its arguments and its wrappers to an environment. Names are imported, and no text is evaluated."""

from __future__ import annotations

import importlib
import importlib.util
import os
import re
import sys
from typing import Any

import gymnasium

from .atari import Atari
from .link import UNKNOWN_ID, RefusalError

ATARI_WRAPPERS = ("AtariWrapper", "stable_baselines3.common.atari_wrappers.AtariWrapper")

# The modules that register well-known ids, which Gymnasium does not import by itself.
FAMILIES = {
    r"^ALE/|NoFrameskip-v": "ale_py",
    r"Bullet\w*Env-v": "pybullet_envs_gymnasium",
    r"^(Fetch|Hand[A-Z]|Adroit|PointMaze|AntMaze)": "gymnasium_robotics",
    r"^donkey-": "gym_donkeycar",
}
PACKAGES = {
    "Box2D": "'gymnasium[box2d]'",
    "mujoco": "'gymnasium[mujoco]'",
    "pygame": "pygame-ce",
    "cv2": "opencv-python",
    "rl_zoo3": "rl-zoo3",
}


class UnknownIdError(RefusalError):
    failure = UNKNOWN_ID


def advice_on(error: BaseException | None) -> str | None:
    """What to install, if a missing module is behind `error`."""
    while error and not (isinstance(error, ModuleNotFoundError) and error.name):
        error = error.__cause__
    if not isinstance(error, ModuleNotFoundError) or not error.name:
        return None
    module = error.name.partition(".")[0]
    if sys.modules.get(module):
        return f"Python has no module {error.name}"
    install = f"`{sys.executable} -m pip install {PACKAGES.get(module, module.replace('_', '-'))}`"
    if module in PACKAGES or module in FAMILIES.values():
        return f"it needs the Python module {module}: run {install}"
    return f"it needs the Python module {module}: install its package, or start Levada in the folder that has it"


def is_module_name(name: str) -> bool:
    """A `__main__` is a program, which importing would run."""
    return all(word.isidentifier() and word != "__main__" for word in name.split("."))


def import_named(name: str) -> Any:
    if name.partition(".")[0] not in sys.modules and os.getcwd() not in sys.path:
        sys.path.insert(0, os.getcwd())
    return importlib.import_module(name)


def register(name: str) -> str:
    """Gives the bare id."""
    module, colon, bare = name.rpartition(":")
    if colon and not is_module_name(module):
        raise UnknownIdError(f"{module!r} is not the name of a module to import")
    if colon:
        import_named(module)
    if bare in gymnasium.registry:
        return bare
    family = next((module for pattern, module in FAMILIES.items() if re.search(pattern, bare)), None)
    if family or importlib.util.find_spec("ale_py"):  # Nothing marks ids such as Pong-v4 as Atari's.
        importlib.import_module(family or "ale_py")
    if not any(known.rpartition("-v")[0] == bare for known in gymnasium.registry):  # That means the latest version.
        try:
            gymnasium.spec(bare)
        except gymnasium.error.Error as error:
            raise (RefusalError if colon else UnknownIdError)(str(error)) from None
    return bare


def wrap(env: Any, name: str, arguments: dict[str, Any]) -> Any:
    module, _, attribute = name.rpartition(".")
    wrapper = getattr(import_named(module), attribute, None) if is_module_name(module) else None
    if not (isinstance(wrapper, type) and issubclass(wrapper, gymnasium.Wrapper)):
        raise RefusalError(f"env_wrapper has {name}: expected MODULE.CLASS, a subclass of gymnasium.Wrapper")
    return wrapper(env, **arguments)


def make(name: str, arguments: dict[str, Any], wrappers: list[Any]) -> Any:
    """Each wrapper is a name, or a map from one name to its arguments."""
    bare = register(name)
    if ale := sys.modules.get("ale_py"):
        ale.ALEInterface.setLoggerMode(ale.LoggerMode.Error)
    pairs = [(item, None) if isinstance(item, str) else next(iter(item.items())) for item in wrappers]
    if any(wrapper in ATARI_WRAPPERS for wrapper, _ in pairs):
        if len(pairs) > 1:
            raise RefusalError("AtariWrapper plays straight on the emulator, so it must be the only env_wrapper")
        skipping = {"frameskip": 1} if ale else {}  # The wrapper skips frames, so the game must not do so too.
        return Atari(gymnasium.make(bare, **skipping | arguments), **pairs[0][1] or {})
    env = gymnasium.make(bare, **arguments)
    for wrapper, given in pairs:
        env = wrap(env, wrapper, given or {})
    return env

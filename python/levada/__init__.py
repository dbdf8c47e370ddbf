"""DQN, DDPG, TD3 and SAC, in place of Stable-Baselines3's: change one import. Also `apply`, `convert` and `infer`."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ._algorithms import DDPG, DQN, SAC, TD3
    from ._apply import apply
    from ._convert import convert
    from ._hindsight import HerReplayBuffer
    from ._infer import Outputs, infer

__all__ = ["DDPG", "DQN", "SAC", "TD3", "HerReplayBuffer", "Outputs", "apply", "convert", "infer"]

if not TYPE_CHECKING:
    # On first use, so that the command, which starts through this package, does not wait for NumPy.
    def __getattr__(name: str) -> object:
        from importlib import import_module

        if name in __all__:
            homes = {
                "HerReplayBuffer": "._hindsight",
                "apply": "._apply",
                "convert": "._convert",
                "infer": "._infer",
                "Outputs": "._infer",
            }
            globals()[name] = getattr(import_module(homes.get(name, "._algorithms"), __name__), name)
            return globals()[name]
        if name == "__version__":
            library = import_module("._library", __name__)
            return library.ffi.string(library.lib.levada_version()).decode()
        if name in ("PPO", "A2C"):
            raise ImportError(f"Levada has only off-policy algorithms: use `from stable_baselines3 import {name}`")
        raise AttributeError(f"module 'levada' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]

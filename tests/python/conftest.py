"""Makes the build folder's copy of the package importable, here and in child processes."""

import os
import signal
import sys
from pathlib import Path

PACKAGE = str(Path(__file__).resolve().parents[2] / os.environ.get("LEVADA_BUILD", "build") / "python")
sys.path.insert(0, PACKAGE)
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [PACKAGE, os.environ.get("PYTHONPATH")]))

# SB3 looks for the old Gym when it saves, and would take the folder tests/workloads/rl/gym for it.
sys.modules["gym"] = None

# A shell's background job starts with Ctrl-C ignored, and some tests press it.
signal.signal(signal.SIGINT, signal.default_int_handler)

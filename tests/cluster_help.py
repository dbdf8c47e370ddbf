"""Starting Levada on several ranks of this machine."""

import shutil

import pytest

needs_mpi = pytest.mark.skipif(not shutil.which("mpirun"), reason="Open MPI is not installed")


def mpirun(ranks, *arguments):
    """The command that runs `arguments` on so many ranks, whatever the cores and the user."""
    options = ["--oversubscribe", "--allow-run-as-root", "--bind-to", "none"]
    return ["mpirun", *options, "-n", str(ranks), *map(str, arguments)]

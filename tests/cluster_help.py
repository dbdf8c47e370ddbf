"""Starting Levada on several ranks of this machine."""

import contextlib
import os
import shutil
import subprocess

import pytest

needs_mpi = pytest.mark.skipif(not shutil.which("mpirun"), reason="Open MPI is not installed")


def mpirun(ranks, *arguments):
    """The command that runs `arguments` on so many ranks, whatever the cores and the user."""
    options = ["--oversubscribe", "--allow-run-as-root", "--bind-to", "none"]
    # Open MPI unloads the parts of it that leak, so only whole stacks show a sanitized build whose leaks they are.
    options += ["-x", f"ASAN_OPTIONS={os.environ.get('ASAN_OPTIONS', '')}:fast_unwind_on_malloc=0"]
    return ["mpirun", *options, "-n", str(ranks), *map(str, arguments)]


AGENT = """\
#!/bin/sh
# Open MPI calls this in place of ssh. A host's address ends in the number of its namespace.
while [ "${{1#-}}" != "$1" ]; do shift; done
number=${{1##*.}}
shift
exec ip netns exec {prefix}$number unshare --uts sh -c "hostname node$number; $*"
"""


@contextlib.contextmanager
def namespaces(folder, count, rate):
    """Joins `count` network namespaces by links of `rate`, such as "100mbit", and gives a function like `mpirun`."""
    prefix = f"levada{os.getpid()}n"
    names = [f"{prefix}{number}" for number in range(1, count + 1)]

    def run(line):
        done = subprocess.run(line.split(), capture_output=True, text=True, check=False)
        if done.returncode:
            pytest.skip(f"cannot make a network here: {line}: {done.stderr.strip()}")

    if not shutil.which("ip"):
        pytest.skip("iproute2 is not installed")
    try:
        for name in [f"{prefix}hub", *names]:
            run(f"ip netns add {name}")
        run(f"ip -n {prefix}hub link add switch up type bridge")
        for number, name in enumerate(names, 1):
            run(f"ip -n {name} link add wire type veth peer name port{number} netns {prefix}hub")
            run(f"ip -n {prefix}hub link set port{number} master switch up")
            run(f"ip -n {name} address add 10.77.0.{number}/24 dev wire")
            run(f"ip -n {name} link set wire up")
            run(f"ip -n {name} link set lo up")
            run(f"tc -n {name} qdisc add dev wire root tbf rate {rate} burst 16kb latency 400ms")
        agent = folder / "agent.sh"
        agent.write_text(AGENT.format(prefix=prefix))
        agent.chmod(0o755)
        hosts = ",".join(f"10.77.0.{number}" for number in range(1, count + 1))
        options = ["--host", hosts, "--mca", "plm_rsh_agent", agent, "--mca", "plm_rsh_no_tree_spawn", "1"]
        options += ["--mca", "btl", "tcp,self", "--mca", "pml", "ob1"]
        yield lambda *arguments: ["ip", "netns", "exec", names[0], *mpirun(count, *options, *arguments)]
    finally:
        for name in [f"{prefix}hub", *names]:
            subprocess.run(["ip", "netns", "delete", name], capture_output=True, check=False)

"""Makes two hosts out of Linux namespaces, for jobs that need a network between ranks.

Each host has its own network stack, name and /dev/shm. A virtual Ethernet cable joins
them, and they share the file system. Neither can reach any other network.
"""

import contextlib
import shlex
import subprocess
from pathlib import Path

from conftest import run

ADDRESSES = ["10.9.0.1", "10.9.0.2"]
INTERFACE = "eth0"


@contextlib.contextmanager
def _host(number, unshare):
    """Yields the id of a process that keeps the namespaces of one host alive."""
    script = f"hostname node{number}; mount -t tmpfs none /dev/shm; echo; exec cat"
    with subprocess.Popen(
        [*unshare, "sh", "-ec", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as process:
        assert process.stdout.readline()
        yield process.pid


def _enter(pid):
    return f"nsenter -t {pid} -U -n -u -m --preserve-credentials -w".split()


@contextlib.contextmanager
def two_hosts():
    """Yields, for each host, the words that run a command on it."""
    with (
        _host(0, ["unshare", "-Urnum"]) as first,
        _host(1, [*_enter(first), "unshare", "-num"]) as second,
    ):
        hosts = [_enter(first), _enter(second)]
        cable = f"ip link add {INTERFACE} type veth peer name {INTERFACE} netns {second}"
        run(*hosts[0], *cable.split())
        for host, address in zip(hosts, ADDRESSES, strict=True):
            script = f"ip address add {address}/24 dev {INTERFACE}"
            script += f"; ip link set {INTERFACE} up; ip link set lo up"
            run(*host, "sh", "-ec", script)
        # Open MPI starts its daemon on the second host through this stand-in for ssh.
        agent = Path("remote_shell")
        enter = f"nsenter -t {second} -n -u -m -w"
        agent.write_text(f'#!/bin/sh\nshift\nexec {enter} sh -c "$*"\n')
        agent.chmod(0o755)
        yield hosts


def mpirun_on_both():
    """Returns the command for the first host that starts one rank on each host."""
    flags = f"--host {','.join(ADDRESSES)} --mca plm_rsh_agent {Path.cwd()}/remote_shell"
    flags += " --mca btl self,tcp --mca pml ob1 --mca mpi_yield_when_idle 1 --bind-to none"
    return ["mpirun.openmpi", "--allow-run-as-root", *shlex.split(flags)]

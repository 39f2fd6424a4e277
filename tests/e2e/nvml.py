"""Helpers that run programs on the simulated NVML in tests/sim.

By default, CUDA device n draws 100 + 50 * n watts and has a utilization of 90 - 10 * n
percent. NVML numbers the GPUs in the reverse of CUDA's order.
"""

import contextlib
import os
import subprocess
import uuid
from pathlib import Path

from conftest import BIN, BUILD, simulator

GIB = 2**30


def machine(gpus=2, **settings):
    """Returns the environment for a simulated machine with `gpus` GPUs and NVML.

    A setting X=v becomes NVSIM_NVML_X=v. The form X_3 applies to CUDA device 3 only, and
    FAIL_X=code makes the query X return that nvmlReturn_t.
    """
    env = simulator(NVSIM_GPUS=str(gpus), GPUPROF_OUTPUT="run.gpuprof")
    env["LD_LIBRARY_PATH"] += f":{BUILD}/sim/nvml"
    env["NVSIM_NVML_FILE"] = str(Path("settings").resolve())
    return env | {f"NVSIM_NVML_{name}": str(value) for name, value in settings.items()}


def change_settings(**settings):
    """Atomically replaces the file of settings that running programs reread.

    The names are those that machine() takes.
    """
    Path("next").write_text("".join(f"{k} {v}\n" for k, v in settings.items()))
    Path("next").replace("settings")


def uuid_of(number):
    """Returns the UUID of the simulated GPU with this CUDA device number."""
    return f"GPU-{uuid.UUID(bytes=bytes(range(16 * number, 16 * number + 16)))}"


@contextlib.contextmanager
def running(*command, env=None, stdout=subprocess.PIPE, stderr=subprocess.PIPE):
    """Yields a background process, and kills it when the block ends."""
    with subprocess.Popen(
        [str(word) for word in command],
        env={**os.environ, **(env or {})},
        stdin=subprocess.PIPE,
        stdout=stdout,
        stderr=stderr,
        encoding="utf-8",
    ) as process:
        try:
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def paused_phases(*phases, env):
    """Runs tests/programs/phases.cc, and yields the process at its first "wait".

    When the block ends, the program runs its remaining phases and must exit with 0.

    `phases` are its arguments. At "wait" it prints "ready", and pauses until its stdin
    has a line.
    """
    with running(BIN / "phases", *phases, env=env) as program:
        assert program.stdout.readline() == "ready\n"
        yield program
        stderr = program.communicate("\n", timeout=200)[1]
        assert program.returncode == 0, stderr

"""The simulated NVML. CUDA's GPU n draws 100 + 50 n watts, and is busy for 90 - 10 n %."""

import contextlib
import os
import subprocess
import uuid
from pathlib import Path

from conftest import BIN, BUILD, simulator

GIB = 2**30


def machine(gpus=2, **settings):
    """The variables for a program on it. `settings` are those of NVSIM_NVML_*."""
    env = simulator(NVSIM_GPUS=str(gpus), GPUPROF_OUTPUT="run.gpuprof")
    env["LD_LIBRARY_PATH"] += f":{BUILD}/sim/nvml"
    env["NVSIM_NVML_FILE"] = str(Path("settings").resolve())
    return env | {f"NVSIM_NVML_{name}": str(value) for name, value in settings.items()}


def change(**settings):
    """For the programs that are running."""
    Path("next").write_text("".join(f"{k} {v}\n" for k, v in settings.items()))
    Path("next").replace("settings")


def uuid_of(number):
    return f"GPU-{uuid.UUID(bytes=bytes(range(16 * number, 16 * number + 16)))}"


@contextlib.contextmanager
def running(*command, env=None, stdout=subprocess.PIPE, stderr=subprocess.PIPE):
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
def waiting(*phases, env):
    """tests/programs/phases.cc at its first wait. Afterwards it runs to its end."""
    with running(BIN / "phases", *phases, env=env) as program:
        assert program.stdout.readline() == "ready\n"
        yield program
        said = program.communicate("\n", timeout=200)[1]
        assert program.returncode == 0, said

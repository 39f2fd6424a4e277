"""Tests that pauses and slow Python code are blamed on their rank and line.

Each program plants its fault on a line that ends in a comment with the fault's name.
"""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import (
    BIN,
    BUILD,
    SOURCE,
    by_name,
    findings,
    python_line_of,
    report,
    run,
    simulator,
    unsanitized,
    wait_until,
    write,
)
from training import launcher

pytestmark = [pytest.mark.python, unsanitized]

PROGRAM = SOURCE / "tests/programs/faulty_training.py"
RUN_TORCH = [BIN / "gpuprof", "run", "--torch", "-q", "-o", "job", "--"]
ON_LOOPBACK = {"GLOO_SOCKET_IFNAME": "lo"}


@pytest.mark.timed
@pytest.mark.parametrize(
    ("fault", "rule"),
    [
        ("collection", "garbage-collection"),
        ("tokenizer", "load-imbalance"),
        ("recompile", "recompilation"),
        ("gil", "gil-contention"),
    ],
)
def test_first_finding_names_the_rank_and_the_python_line(fault, rule):
    run(*RUN_TORCH, *launcher(3), PROGRAM, fault, env=ON_LOOPBACK)
    first = next(iter(findings("job").values()))
    assert (first["rule"], first["rank"]) == (rule, 1), first
    assert first["python_line"].startswith(python_line_of(PROGRAM, fault) + " in ")
    # torchrun itself has no trace, and step 0 begins with the first batch.
    assert [row["steps"] for row in report("overview", "job")] == [24] * 3


@pytest.mark.slow
def test_hang_names_the_python_line_of_the_absent_rank():
    command = [*RUN_TORCH, *launcher(2), PROGRAM, "hang"]
    with subprocess.Popen(command, env={**os.environ, **ON_LOOPBACK}) as job:
        try:
            wait_until(Path("ready.1").exists)
            # A line is named once the thread has stayed there for a second.
            wait_until(lambda: findings("job").get("hang", {}).get("python_line"))
        finally:
            job.terminate()
    expected = f"{python_line_of(PROGRAM, 'hang')} in <module>"
    assert findings("job")["hang"]["python_line"] == expected
    assert report("hang", "job")[1]["python_line"] == expected


COLLECTING = """
import gc, time, gpuprof
junk = [[n] for n in range(500_000)]
with gpuprof.profile("run.gpuprof"):
    began = time.perf_counter_ns()
    for _ in range(5):
        gc.collect()  # collect
    print(time.perf_counter_ns() - began)
    time.sleep(0.2)
assert not gc.callbacks
"""


@pytest.mark.timed
def test_collections_cost_what_the_program_measures():
    measured_ns = int(run(sys.executable, write(COLLECTING, "main.py")).stdout)
    found = findings("run.gpuprof")["garbage-collection"]
    assert found["saving_ns"] == pytest.approx(measured_ns, rel=0.05)
    assert found["python_line"] == f"{python_line_of('main.py', 'collect')} in <module>"


COLLECTING_IN_SET_UP = """
import gc, gpuprof
junk = [[n] for n in range(500_000)]
gc.disable()
with gpuprof.profile("run.gpuprof"):
    for _ in range(4):
        gc.collect()
    for _ in range(3):
        gpuprof.step()
        gc.collect()
"""


def test_collections_before_the_first_step_do_not_count():
    run(sys.executable, write(COLLECTING_IN_SET_UP, "main.py"))
    assert by_name("scopes", "run.gpuprof")["garbage collection"]["count"] == 7
    assert findings("run.gpuprof")["garbage-collection"]["count"] == 3


JAX = """
import gpuprof
gpuprof.start("run.gpuprof")
import jax, numpy
@jax.jit
def double(values):
    return values * 2
for size in [1, 2, 2, 3, 3, 3]:
    double(numpy.ones(size))
"""


def test_jax_compiles_once_and_recompiles_for_each_new_shape():
    run(sys.executable, write(JAX, "main.py"))
    rows = by_name("scopes", "run.gpuprof")
    # JAX traces, lowers and compiles.
    assert (rows["compilation"]["count"], rows["recompilation"]["count"]) == (3, 6)
    assert "JAX_EXPLAIN_CACHE_MISSES" in findings("run.gpuprof")["recompilation"]["remedy"]


IDLE_GPU = """
import ctypes, gc, sys, time, gpuprof
gpu = ctypes.CDLL(sys.argv[1])
gpu.LaunchWork.argtypes = [ctypes.c_int64]
gpu.SetUpGpu()
junk = [[n] for n in range(500_000)]
with gpuprof.profile("run.gpuprof"):
    for _ in range(5):
        gpu.LaunchWork(300_000_000)
        time.sleep(0.25)  # hidden
        gpu.Synchronize()
        gpu.LaunchWork(10_000)
        time.sleep(0.1)  # exposed
        gpu.LaunchWork(10_000)
        gc.collect()  # collect
    gpu.LaunchWork(10_000)
"""


@pytest.mark.timed
def test_idle_gpu_is_blamed_on_the_python_line_that_ran_meanwhile():
    env = simulator(GPUPROF_CUPTI_LIBRARY=f"{BUILD}/sim/cupti-13.0/libcupti.so.13")
    library = BUILD / "lib/libbundle_workloads.so"
    run(sys.executable, write(IDLE_GPU, "main.py"), library, env=env)
    found = findings("run.gpuprof")
    for rule, comment in [("host-bound", "exposed"), ("garbage-collection", "collect")]:
        expected = f"{python_line_of('main.py', comment)} in <module>"
        assert found[rule]["python_line"] == expected
    assert found["host-bound"]["cost_ns"] == pytest.approx(0.5e9, rel=0.1)

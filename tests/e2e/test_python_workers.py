"""Tests recording in multiprocessing pools and in a free-threaded Python.

The expected counts follow from the scripts below.
"""

import sys
from pathlib import Path

import pytest
from conftest import SOURCE, gpuprof, run, scope_counts

pytestmark = pytest.mark.python

# A script with a pool of three workers. Its first argument is multiprocessing's start
# method. The second is "linked" if each worker calls gpuprof.start(), or "run" if the
# script runs under `gpuprof run`. Leaving the Pool's `with` block ends the workers with
# SIGTERM.
POOL = """
import multiprocessing, sys, gpuprof

def start():
    if sys.argv[2] == "linked":
        gpuprof.start("job")

def work(number):
    with gpuprof.scope("work"):
        return number

if __name__ == "__main__":
    with multiprocessing.get_context(sys.argv[1]).Pool(3, start) as pool:
        print(sum(pool.map(work, range(21), chunksize=1)))
"""


@pytest.mark.parametrize("method", ["fork", "spawn"])
@pytest.mark.parametrize("how", ["linked", "run"])
def test_pool_workers_ended_by_sigterm_lose_no_scopes(method, how):
    Path("pool.py").write_text(POOL)
    command = [sys.executable, "pool.py", method, how]
    result = run(*command) if how == "linked" else gpuprof("run", "-o", "job", *command)
    assert result.stdout == "210\n"
    assert scope_counts("job") == {"work": 21}


THREADS = """
import sys, threading, gpuprof

shared = gpuprof.scope("shared")

def work():
    for _ in range(5000):
        with shared, gpuprof.scope("own"):
            pass

with gpuprof.profile("run.gpuprof", on_full="block"):
    threads = [threading.Thread(target=work) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
print(sys._is_gil_enabled())
"""


@pytest.mark.soak
def test_import_keeps_the_gil_disabled_in_a_free_threaded_python():
    python = SOURCE / ".deps/python3.14t/bin/python"
    options = [f"-DPython_EXECUTABLE={python}", "-DGPUPROF_BUILD_PYTHON=ON"]
    options += ["-DCMAKE_BUILD_TYPE=None", "-DGPUPROF_WITH_NVCC=OFF"]  # Quick to build.
    run("cmake", "-GNinja", "-S", SOURCE, "-B", "build", *options)
    run("cmake", "--build", "build", "--target", "_core", timeout=3000)
    result = run(python, "-c", THREADS, env={"PYTHONPATH": "build/python"})
    assert (result.stdout, "GIL" in result.stderr) == ("False\n", False)
    assert scope_counts() == {"shared": 20_000, "own": 20_000}

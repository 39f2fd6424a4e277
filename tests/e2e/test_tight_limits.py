"""Tests programs with little stack or address space, and forks at awkward times.

The programs tight_limits and stack_use measure their own use of stack and address space.
A call into gpuprof may use at most 2 KiB of the caller's stack.
"""

from pathlib import Path

import pytest
from conftest import BIN, BUILD, gpuprof, profile, run, scope_counts, unsanitized

pytestmark = unsanitized
OPTIMISED = "CMAKE_BUILD_TYPE:STRING=Rel" in (BUILD / "CMakeCache.txt").read_text()
optimised = pytest.mark.skipif(not OPTIMISED, reason="unoptimised frames are larger")


def test_child_forked_during_the_first_nvtx_call_does_not_hang():
    for _ in range(5):
        # The program prints how many of its 8 children hung. The parent and each child
        # record one NVTX range.
        assert profile("-f", BIN / "tight_limits", "fork").stdout == "0\n"
        assert scope_counts()["range"] == 9


@optimised
def test_nvtx_calls_use_at_most_2_kib_of_the_callers_stack():
    # The stack bytes used by the first NVTX call, by later calls, and by a bare dlopen.
    first, others, dlopen = map(int, profile(BIN / "tight_limits", "stack").stdout.split())
    assert others <= 2048
    # In the first call, NVTX itself calls dlopen to load the profiler, two frames deeper
    # than the bare dlopen. That dlopen needs 2.5 KiB of stack with any profiler.
    assert first <= max(2048, dlopen + 256)
    assert scope_counts() == {"range": 1, "started": 1}


@optimised
def test_api_functions_use_at_most_2_kib_of_the_callers_stack():
    stdout = run(BIN / "stack_use", env={"GPUPROF_OUTPUT": "run.gpuprof"}).stdout
    used = dict(line.split() for line in stdout.splitlines())
    assert {name: size for name, size in used.items() if int(size) > 2048} == {}
    assert scope_counts()["many"] == 100_000


def test_gpuprofs_threads_do_not_inherit_a_large_stack_limit():
    # The stack limit is 1 GiB. The program prints its largest writable mapping.
    script = 'ulimit -s 1048576 && exec "$0" mappings'
    largest_kib = int(profile("sh", "-c", script, BIN / "tight_limits").stdout)
    assert 0 < largest_kib < 256 << 10
    assert scope_counts() == {"range": 1}


LOCK_AND_FORK = """
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>
int main(void) {
  pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  pthread_mutex_lock(&mutex);
  pthread_mutex_unlock(&mutex);
  pthread_mutex_lock(&mutex);
  pthread_mutex_unlock(&mutex);
  int status = 0;
  if (fork() == 0) return 0;
  wait(&status);
  return status != 0;
}"""


@pytest.mark.parametrize("trace", ["default", "default,os"])
def test_forking_program_with_thread_sanitizer_gets_no_new_reports(trace):
    Path("p.c").write_text(LOCK_AND_FORK)
    run("gcc", "-fsanitize=thread", "p.c", "-o", "program")
    # GCC 12's ThreadSanitizer cannot start under the address randomization of some kernels.
    without_aslr = ["setarch", "-R", "./program"]
    run(*without_aslr)
    assert "ThreadSanitizer" not in gpuprof("run", "--trace", trace, *without_aslr).stderr

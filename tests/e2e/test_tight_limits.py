"""Programs with little stack or address space, and those that fork at the worst time."""

from pathlib import Path

import pytest
from conftest import BIN, BUILD, counts, gpuprof, profile, run, unsanitized

pytestmark = unsanitized
OPTIMISED = "CMAKE_BUILD_TYPE:STRING=Rel" in (BUILD / "CMakeCache.txt").read_text()
optimised = pytest.mark.skipif(not OPTIMISED, reason="unoptimised frames are larger")


def test_a_child_that_is_forked_during_the_first_nvtx_call_goes_on():
    for _ in range(5):
        assert profile("-f", BIN / "tight_limits", "fork").stdout == "0\n"
        assert counts()["range"] == 9


@optimised
def test_no_call_of_nvtx_takes_over_2_kib_of_the_callers_stack():
    first, others, dlopen = map(int, profile(BIN / "tight_limits", "stack").stdout.split())
    assert others <= 2048
    # NVTX itself calls dlopen, two frames down. That takes 2.5 KiB with any tool.
    assert first <= max(2048, dlopen + 256)
    assert counts() == {"range": 1, "started": 1}


@optimised
def test_no_entry_point_takes_over_2_kib_of_the_callers_stack():
    said = run(BIN / "stack_use", env={"GPUPROF_OUTPUT": "run.gpuprof"}).stdout
    used = dict(line.split() for line in said.splitlines())
    assert {name: size for name, size in used.items() if int(size) > 2048} == {}
    assert counts()["many"] == 100_000


def test_our_threads_do_not_take_the_size_of_the_programs_stack():
    script = 'ulimit -s 1048576 && exec "$0" mappings'
    largest_kib = int(profile("sh", "-c", script, BIN / "tight_limits").stdout)
    assert 0 < largest_kib < 256 << 10
    assert counts() == {"range": 1}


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
def test_a_thread_sanitizer_build_that_forks_runs_as_it_does_unrecorded(trace):
    Path("p.c").write_text(LOCK_AND_FORK)
    run("gcc", "-fsanitize=thread", "p.c", "-o", "program")
    # GCC 12's ThreadSanitizer cannot start under some kernels' random addresses.
    fixed = ["setarch", "-R", "./program"]
    run(*fixed)
    assert "ThreadSanitizer" not in gpuprof("run", "--trace", trace, *fixed).stderr

"""Choosing what `gpuprof run` records, and when."""

import subprocess
import time

import pytest
from conftest import (
    BIN,
    by_name,
    column,
    counts,
    gpuprof,
    needs,
    profile,
    report,
    run,
    simulator,
)

CUDA = BIN / "cuda_program"


def launches():
    return sum(row["count"] for row in report("kernels", "run.gpuprof"))


@needs("cuda_program")
@pytest.mark.parametrize("cupti", ["12.1", "13.0"])
def test_a_program_from_nvcc(cupti):
    done = profile(CUDA, env=simulator(cupti))
    assert column(by_name("kernels", "run.gpuprof"), "count") == {"Scale(float*)": 10}
    assert by_name("copies", "run.gpuprof")["HtoD"]["bytes"] == 4 << 16
    assert by_name("scopes", "run.gpuprof")["step"]["gpu_ops"] == 10
    named = {row["stream_name"]: row["gpu_ops"] for row in report("idle", "run.gpuprof")}
    assert named == {"compute": 10, None: 1}
    assert done.stdout == ""
    for part in ["Kernels", "The GPU was idle", "Remedy:"]:
        assert part in done.stderr
    assert "warning" not in done.stderr


@needs("cuda_program")
@pytest.mark.parametrize("cupti", ["12.1", "13.0"])
def test_cuda_profiler_start_and_stop(cupti):
    profile("--capture", "cuda-profiler", CUDA, env=simulator(cupti))
    assert (launches(), counts()) == (3, {"step": 3})
    assert report("overview", "run.gpuprof")[0]["windows"] == 2
    assert report("idle", "run.gpuprof")[0]["stream_name"] == "compute"


@needs("cuda_program")
def test_gpu_work_of_chosen_steps():
    profile("--capture", "range:step", "--steps", "2:9", CUDA, env=simulator())
    assert (launches(), counts()) == (7, {"step": 7})


def test_cuda_stays_out_of_a_program_that_does_not_use_it():
    loaded = profile(BIN / "linked", env=simulator(LD_DEBUG="files")).stderr
    assert "libnvtx_library" in loaded
    assert "libcuda" not in loaded
    assert "libcupti" not in loaded


@needs("cuda_program")
def test_a_flag_wins_over_its_variable():
    assert "the option gpu is off" in profile("--gpu=off", CUDA, env=simulator()).stderr
    assert (launches(), counts()) == (0, {"step": 10})


@needs("cuda_program")
def test_recording_does_not_take_cuda_from_a_child_forked_later():
    # The child abandons the memory of the parent's threads.
    env = simulator(LSAN_OPTIONS="detect_leaks=0")
    assert "warning" not in profile(CUDA, "fork", env=env).stderr
    assert launches() == 20


@needs("cuda_program")
@pytest.mark.parametrize(
    ("traced", "kernels", "ranges"), [("cuda", 10, 0), ("nvtx", 0, 10)]
)
def test_trace(traced, kernels, ranges):
    profile("--trace", traced, CUDA, env=simulator())
    assert (launches(), sum(counts().values())) == (kernels, ranges)


@needs("cuda_program")
def test_with_cupti_taken_the_program_runs_on_and_the_cause_is_named():
    env = simulator(NVSIM_FAIL_cuptiSubscribe="39")
    said = profile("--capture", "cuda-profiler", CUDA, env=env).stderr
    assert "cannot wait for cudaProfilerStart: another tool holds CUPTI" in said


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (
            ["-c", "range:step", "--steps", "3:5"],
            {"step": 2, "in 3": 1, "in 4": 1, "request": 1, "in request": 2},
        ),
        (["-c", "range:request@nvtx"], {"request": 20, "in request": 40}),
        (["-c", "range:in 1", "-t", "cuda"], {"in 1": 1}),
        (["-c", "range:request@other"], {}),
    ],
)
def test_a_named_range(flags, expected):
    said = profile(*flags, BIN / "lifetimes", "steps").stderr
    assert counts() == expected
    assert ("nothing was recorded" in said) == (not expected)


def rounds(trace="run.gpuprof"):
    row = by_name("scopes", trace)["round"]
    return row["count"], row["min_value"], row["max_value"]


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ([], (10, 0, 9)),
        (["--capture", "api"], (3, 2, 6)),
        (["--capture", "api", "--steps", "1:2"], (1, 6, 6)),
        (["--capture", "range:round@gpuprof", "--steps", ":4"], (4, 0, 3)),
        (["--steps", "5:8"], (3, 5, 7)),
    ],
)
def test_a_linked_program_gives_one_trace(flags, expected, tmp_path):
    profile(*flags, BIN / "linked")
    assert rounds() == expected
    assert counts()["iterate"] == 2 * expected[0] + (not flags)
    assert [path.name for path in tmp_path.iterdir()] == ["run.gpuprof"]


def test_steps_keep_their_numbers():
    profile("--steps", "5:8", BIN / "linked")
    assert [row["step"] for row in report("steps", "run.gpuprof")] == [5, 6, 7]


def test_a_linked_program_takes_the_same_options_without_run():
    run(BIN / "whole_api_cc", env={"GPUPROF_CAPTURE": "range:forward"}, status=0)
    assert counts()["forward"] == 3
    assert "range" not in counts()


class Obedient:
    """A program that makes a range when it is told to."""

    def __init__(self, *flags):
        command = [BIN / "gpuprof", "run", "-o", "run.gpuprof", "--control", *flags]
        self.process = subprocess.Popen(
            [*command, BIN / "lifetimes", "obey"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.pid = self.process.stdout.readline().strip()

    def range(self, name):
        print(name, file=self.process.stdin, flush=True)
        assert self.process.stdout.readline() == name + "\n"

    def await_recording(self, wanted):
        status = ["ctl", self.pid, "status", "--format", "json"]
        deadline = time.monotonic() + 60
        while ('"recording": true' in gpuprof(*status).stdout) != wanted:
            assert time.monotonic() < deadline

    def end(self):
        self.process.communicate()
        assert self.process.returncode == 0


@pytest.mark.slow
def test_delay_and_duration():
    began_ns = time.time_ns()
    program = Obedient("--delay", "2", "--duration", "2s")
    program.await_recording(True)
    program.range("during")
    program.await_recording(False)
    program.range("after")
    program.end()
    assert counts() == {"during": 1}
    assert report("overview", "run.gpuprof")[0]["start_unix_ns"] > began_ns + 2e9


def test_ctl_sets_the_schedule_aside():
    program = Obedient("--delay", "1h")
    program.range("before")
    gpuprof("ctl", program.pid, "start")
    program.range("during")
    gpuprof("ctl", program.pid, "stop")
    program.range("after")
    program.end()
    assert counts() == {"during": 1}

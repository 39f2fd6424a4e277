"""Tests the options that choose what `gpuprof run` records, and when.

They are --trace, --capture, --steps, --delay and --duration. The expected counts follow
from the test programs: cuda_program, for example, launches one kernel in each of 10
steps.

cuda_program brackets steps 4 to 5, and step 8, with cudaProfilerStart and
cudaProfilerStop. That gives two windows, or periods of recording. `lifetimes steps` makes
20 ranges "step" that each hold a range "in N", and 20 ranges "request" that each hold two
"in request". The program "linked" runs ten scopes "round", with the values 0 to 9, and
calls start() and stop() around rounds 2 to 3 and round 6. profile() runs `gpuprof run -o
run.gpuprof`, and report() returns the rows of one table of `gpuprof stats`.

--steps FIRST:END selects the iterations from FIRST to END - 1, counted from 0. With
--capture, each captured period counts as one iteration.
"""

import subprocess
import time

import pytest
from conftest import (
    BIN,
    by_name,
    column,
    gpuprof,
    needs,
    profile,
    report,
    run,
    scope_counts,
    simulator,
)

CUDA = BIN / "cuda_program"


def kernel_count():
    return sum(row["count"] for row in report("kernels", "run.gpuprof"))


@needs("cuda_program")
@pytest.mark.parametrize("cupti", ["12.1", "13.0"])
def test_unmodified_cuda_program_is_recorded(cupti):
    result = profile(CUDA, env=simulator(cupti))
    assert column(by_name("kernels", "run.gpuprof"), "count") == {"Scale(float*)": 10}
    assert by_name("copies", "run.gpuprof")["HtoD"]["bytes"] == 4 << 16
    assert by_name("scopes", "run.gpuprof")["step"]["gpu_ops"] == 10
    named = {row["stream_name"]: row["gpu_ops"] for row in report("idle", "run.gpuprof")}
    assert named == {"compute": 10, None: 1}
    assert result.stdout == ""
    for part in ["Kernels", "The GPU was idle", "Remedy:"]:
        assert part in result.stderr
    assert "warning" not in result.stderr


@needs("cuda_program")
@pytest.mark.parametrize("cupti", ["12.1", "13.0"])
def test_capture_follows_cuda_profiler_start_and_stop(cupti):
    profile("--capture", "cuda-profiler", CUDA, env=simulator(cupti))
    assert (kernel_count(), scope_counts()) == (3, {"step": 3})
    assert report("overview", "run.gpuprof")[0]["windows"] == 2
    assert report("idle", "run.gpuprof")[0]["stream_name"] == "compute"


@needs("cuda_program")
def test_only_gpu_work_of_the_selected_steps_is_recorded():
    profile("--capture", "range:step", "--steps", "2:9", CUDA, env=simulator())
    assert (kernel_count(), scope_counts()) == (7, {"step": 7})


def test_cuda_is_not_loaded_into_a_program_that_does_not_use_it():
    loaded = profile(BIN / "linked", env=simulator(LD_DEBUG="files")).stderr
    assert "libnvtx_library" in loaded
    assert "libcuda" not in loaded
    assert "libcupti" not in loaded


@needs("cuda_program")
def test_flag_overrides_its_environment_variable():
    assert "the option gpu is off" in profile("--gpu=off", CUDA, env=simulator()).stderr
    assert (kernel_count(), scope_counts()) == (0, {"step": 10})


@needs("cuda_program")
def test_child_forked_after_recording_starts_can_still_use_cuda():
    # The child leaks the memory of the parent's other threads.
    env = simulator(LSAN_OPTIONS="detect_leaks=0")
    assert "warning" not in profile(CUDA, "fork", env=env).stderr
    assert kernel_count() == 20


@needs("cuda_program")
@pytest.mark.parametrize(
    ("traced", "kernels", "ranges"), [("cuda", 10, 0), ("nvtx", 0, 10)]
)
def test_trace_option_selects_the_sources(traced, kernels, ranges):
    profile("--trace", traced, CUDA, env=simulator())
    assert (kernel_count(), sum(scope_counts().values())) == (kernels, ranges)


@needs("cuda_program")
def test_program_continues_with_a_warning_if_another_tool_holds_cupti():
    # 39 is CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED.
    env = simulator(NVSIM_FAIL_cuptiSubscribe="39")
    stderr = profile("--capture", "cuda-profiler", CUDA, env=env).stderr
    assert "cannot wait for cudaProfilerStart: another tool holds CUPTI" in stderr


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
def test_capture_records_only_inside_the_named_range(flags, expected):
    stderr = profile(*flags, BIN / "lifetimes", "steps").stderr
    assert scope_counts() == expected
    assert ("nothing was recorded" in stderr) == (not expected)


def round_stats(trace="run.gpuprof"):
    """Returns the count of the scope "round", and its lowest and highest value."""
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
def test_linked_program_gives_one_trace_in_each_capture_mode(flags, expected, tmp_path):
    profile(*flags, BIN / "linked")
    assert round_stats() == expected
    # Each round has two ranges "iterate", and one more precedes the first round.
    # Without flags, recording starts early enough to include that extra range.
    assert scope_counts()["iterate"] == 2 * expected[0] + (not flags)
    assert [path.name for path in tmp_path.iterdir()] == ["run.gpuprof"]


def test_selected_steps_keep_their_numbers():
    profile("--steps", "5:8", BIN / "linked")
    assert [row["step"] for row in report("steps", "run.gpuprof")] == [5, 6, 7]


def test_linked_program_accepts_capture_options_without_gpuprof_run():
    run(BIN / "whole_api_cc", env={"GPUPROF_CAPTURE": "range:forward"}, status=0)
    assert scope_counts()["forward"] == 3
    assert "range" not in scope_counts()


class InteractiveProgram:
    """A profiled program that makes one NVTX range for each line on its stdin."""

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
        """Polls `gpuprof ctl status` until the recording state is `wanted`."""
        status = ["ctl", self.pid, "status", "--format", "json"]
        deadline = time.monotonic() + 60
        while ('"recording":true' in gpuprof(*status).stdout) != wanted:
            assert time.monotonic() < deadline

    def end(self):
        self.process.communicate()
        assert self.process.returncode == 0


@pytest.mark.slow
def test_delay_and_duration_limit_the_recording_window():
    began_ns = time.time_ns()
    program = InteractiveProgram("--delay", "2", "--duration", "2s")
    program.await_recording(True)
    program.range("during")
    program.await_recording(False)
    program.range("after")
    program.end()
    assert scope_counts() == {"during": 1}
    assert report("overview", "run.gpuprof")[0]["start_unix_ns"] > began_ns + 2e9


def test_ctl_start_and_stop_override_the_schedule():
    program = InteractiveProgram("--delay", "1h")
    program.range("before")
    gpuprof("ctl", program.pid, "start")
    program.range("during")
    gpuprof("ctl", program.pid, "stop")
    program.range("after")
    program.end()
    assert scope_counts() == {"during": 1}

"""Tests `gpuprof doctor` on the simulator, with and without injected faults.

Each test sets the simulator's NVSIM_* variables, and expects the matching diagnosis.
test_health.py covers `doctor --health`.
"""

import re
import shutil
from pathlib import Path

import pytest
from conftest import BUILD, CUPTI_VERSIONS, SOURCE, gpuprof, needs, run, simulator


@pytest.mark.skipif(Path("/dev/nvidiactl").exists(), reason="there is a GPU")
def test_scopes_check_passes_without_a_driver():
    stdout = gpuprof("doctor").stdout
    assert re.search(r"^ok +scopes", stdout, re.M)
    assert re.search(r"^none +driver", stdout, re.M)
    assert not any(Path().iterdir())


@pytest.mark.parametrize("cupti", CUPTI_VERSIONS)
def test_probe_kernel_runs_on_each_gpu(cupti):
    stdout = gpuprof("doctor", env=simulator(cupti, NVSIM_GPUS="3")).stdout
    assert f"of CUDA {cupti}" in stdout
    assert len(re.findall(r"^ok +GPU \d .*were recorded in their scope", stdout, re.M)) == 3


@pytest.mark.parametrize(
    "settings",
    [
        {"GPUPROF_DELAY": "1h"},
        {"GPUPROF_STEPS": "5:6"},
        {"GPUPROF_CAPTURE": "range:step"},
        {"GPUPROF_TRACE": "nvtx"},
        {"GPUPROF_DETAIL_RANKS": "none"},
        {"GPUPROF_RING": "1M", "GPUPROF_SNAPSHOT_ON": "step>2s"},
    ],
)
def test_options_that_limit_recording_do_not_fail_the_checks(settings):
    assert (
        "were recorded in their scope"
        in gpuprof("doctor", env=simulator(**settings)).stdout
    )


def test_driver_without_gpus_is_not_a_failure():
    assert "none is visible" in gpuprof("doctor", env=simulator(NVSIM_GPUS="0")).stdout


@pytest.mark.parametrize(
    ("settings", "cause", "remedy"),
    [
        ({"NVSIM_DRIVER_VERSION": "11040"}, "CUDA 11.4", "Update"),
        (
            {
                "NVSIM_DRIVER_VERSION": "12040",
                "GPUPROF_CUPTI_LIBRARY": f"{BUILD}/sim/cupti-13.0/libcupti.so.13",
            },
            "too old for",
            "nvidia-cuda-cupti-cu12",
        ),
        ({"GPUPROF_CUPTI_LIBRARY": "/no/cupti"}, "/no/cupti", "pip install"),
        # 39 is CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED.
        ({"NVSIM_FAIL_cuptiSubscribe": "39"}, "another tool", "without the other tool"),
        # CUPTI never delivers records of this activity kind: 10 is kernels, and 4 is the
        # driver calls that link a kernel to its scope.
        ({"NVSIM_SILENT_KIND": "10"}, "the trace has 0 and 1", "may not support this GPU"),
        ({"NVSIM_SILENT_KIND": "4"}, "not in their scope", "other reports are correct"),
        ({"GPUPROF_RING": "big"}, "GPUPROF_RING", "Correct or unset"),
        ({"GPUPROF_OUTPUT": "/dev/null/traces"}, "Not a directory", "Set GPUPROF_OUTPUT"),
    ],
)
def test_failed_check_gives_its_cause_and_a_remedy(settings, cause, remedy):
    stdout = gpuprof("doctor", status=1, env=simulator(**settings)).stdout
    assert re.search(f"^FAILED .*{cause}.*\n.*{remedy}", stdout, re.M), stdout


@needs("multi_gpu")
def test_embedded_kernel_is_valid_ptx():
    source = (SOURCE / "lib" / "tools" / "doctor" / "driver.cc").read_text()
    Path("kernel.ptx").write_text(re.search(r'R"\((.*?)\)";', source, re.S)[1])
    cache = (BUILD / "CMakeCache.txt").read_text()
    nvcc = re.search(r"^CMAKE_CUDA_COMPILER:\w+=(.*)", cache, re.M)[1]
    run(Path(nvcc).with_name("ptxas"), "-arch=sm_90", "kernel.ptx", "-o", "kernel.cubin")
    assert b"gpuprof_doctor" in Path("kernel.cubin").read_bytes()


def test_newer_cupti_of_two_toolkits_is_chosen():
    for toolkit, cupti, release in [("a", "12.1", "2023.1.1"), ("b", "12.8", "2025.1.1")]:
        file = Path(toolkit, "lib64", f"libcupti.so.{release}")
        file.parent.mkdir(parents=True)
        shutil.copy(BUILD / f"sim/cupti-{cupti}/libcupti.so.12", file)
        file.with_name("libcupti.so.12").symlink_to(file.name)
    for home, path in [("a", "b"), ("b", "a")]:
        env = simulator("12.8", CUDA_HOME=home, CUDA_PATH=path)
        env["LD_LIBRARY_PATH"] = f"{BUILD}/sim/driver"
        assert "b/lib64/libcupti.so.12" in gpuprof("doctor", env=env).stdout

"""Tests `gpuprof doctor --health` on the simulated NVML.

Each test injects a fault through NVML's settings or a kernel log, and expects the
matching result. NVML numbers the GPUs in reverse, so a setting with the suffix _0 (CUDA
device 0) shows up on the last GPU.

CUDA device n has the PCI bus 0x3b + n. An Xid is an error code that the driver writes to
the kernel log: 48, 79 and 119 fail a GPU, 63 and 94 are warnings, and 13 is an
application's own fault. FAIL_X=code makes the NVML query X return that nvmlReturn_t.
"""

import gzip
import json
from pathlib import Path

import pytest
from conftest import BUILD, gpuprof, run, table
from nvml import machine, uuid_of

# Values of nvmlReturn_t. The tests also use 3 (not supported), 9 (driver not loaded) and
# 18 (the versions of library and driver differ).
NO_PERMISSION, RESET_REQUIRED, BLOCKED_BY_CGROUP = 4, 16, 17


def health(*flags, status=0, log="", gpus=2, **settings):
    """Runs `doctor --health` with `log` as the kernel log, and returns its tables.

    The result is {"gpus": rows, "checks": rows}. `settings` go to machine() in nvml.py.
    """
    Path("kernel.log").write_text(log)
    flags = ["--health", "--kernel-log", "kernel.log", "-f", "json", *flags]
    result = gpuprof("doctor", *flags, status=status, env=machine(gpus, **settings))
    return json.loads(result.stdout)


@pytest.mark.parametrize(
    ("settings", "check", "verdict"),
    [
        ({"UNCORRECTED_0": 1}, "ecc", "fail"),
        ({"CORRECTED_0": 5000}, "ecc", "warn"),
        ({"CORRECTED_0": 3}, "health", "pass"),
        ({"ROWS_FAILED_0": 1}, "rows", "fail"),
        ({"ROWS_PENDING_0": 1}, "rows", "warn"),
        # Clock event reasons: 0x20 is thermal slowdown, 0x80 the power brake, and 0x4 the
        # normal power cap.
        ({"REASONS_0": 0x20}, "clocks", "warn"),
        ({"REASONS_0": 0x80}, "clocks", "warn"),
        ({"REASONS_0": 0x4}, "health", "pass"),
        # Half of the 16 PCIe lanes.
        ({"WIDTH_0": 8}, "pcie", "warn"),
        # A bit mask of the four NVLinks. A GPU with no link up counts as having no
        # NVLink.
        ({"LINKS_DOWN_0": 4}, "nvlink", "warn"),
        ({"LINKS_DOWN_0": 15}, "health", "pass"),
        ({"log": "NVRM: Xid (PCI:0000:3b:00): 48, pid=7"}, "xid", "fail"),
        ({"log": "NVRM: Xid (PCI:0000:3b:00 GPU-I:05): 94, pid=7"}, "xid", "warn"),
        ({"log": "NVRM: Xid (PCI:0000:3b:00 GPU-I:01 GPU-CI:00): 119, T"}, "xid", "fail"),
        ({"LOST_0": 1}, "lost", "fail"),
        ({"FAIL_ECC_0": RESET_REQUIRED}, "lost", "fail"),
    ],
)
def test_fault_is_attributed_to_the_right_gpu_and_check(settings, check, verdict):
    tables = health(status=int(verdict == "fail"), **settings)
    assert table(tables["gpus"], "gpu", "verdict") == [(0, "pass"), (1, verdict)]
    assert table(tables["checks"], "gpu", "check") == [(0, "health"), (1, check)]
    assert tables["gpus"][0]["uuid"] == uuid_of(1)
    assert (tables["checks"][1]["remedy"] is None) == (verdict == "pass")
    health("--strict", status=int(verdict != "pass"), **settings)


def test_past_xids_are_read_from_the_kernel_log():
    log = """\
[ 10.1] NVRM: Xid (PCI:0000:3b:00): 13, pid=7, name=app, Graphics Exception
Mar 04 10:00:00 node kernel: NVRM: Xid (PCI:0000:3c:00): 63, pid='<unknown>'
4,1802,5000,-;NVRM: Xid (PCI:0000:3d:00): 79, GPU has fallen off the bus."""
    tables = health(log=log, gpus=3, status=1)
    assert table(tables["gpus"], "verdict") == [("fail",), ("warn",), ("pass",)]
    assert tables["checks"][0]["detail"] == "GPU 0 at 00000000:3D:00.0 reported Xid 79"


@pytest.mark.parametrize(
    "reset",
    [
        "NVRM: loading NVIDIA UNIX x86_64 Kernel Module  580.65",
        "NVRM: Xid (PCI:0000:3b:00): 154, recovery action changed from 0x1 to 0x0 (None)",
    ],
)
def test_xids_before_a_reset_are_ignored(reset):
    health("--strict", log=f"NVRM: Xid (PCI:0000:3b:00): 79, pid=7\n{reset}\n")


@pytest.mark.parametrize("before", ["NVRM: Xid (PCI:0000:3b:00): 13, pid=7\r", "\0" * 300])
def test_kernel_log_may_have_carriage_returns_or_leading_nul_bytes(before):
    log = before + "NVRM: Xid (PCI:0000:3b:00): 79, pid=7\r"
    assert "79" in health(log=log, gpus=1, status=1)["checks"][0]["detail"]


@pytest.mark.parametrize("packed", [True, False])
def test_kernel_log_that_is_not_plain_text_fails(packed):
    log = "NVRM: Xid (PCI:0000:3b:00): 79, pid=7\n" * 9
    Path("log").write_bytes(gzip.compress(log.encode()) if packed else log.encode("utf-16"))
    result = gpuprof("doctor", "--health", "--kernel-log", "log", status=1, env=machine())
    assert "not plain text" in result.stdout


def test_unsupported_checks_are_listed():
    (check,) = health(gpus=1, FAIL_ECC=3, FAIL_ROWS=3)["checks"]
    assert check["detail"].endswith("not checked: ECC, remapped rows")


def test_missing_gpus_and_a_driver_version_mismatch_fail():
    assert health("--expect", 2)["gpus"]
    assert "2 of 4" in health("--expect", 4, status=1)["checks"][0]["detail"]
    assert table(health(FAIL_INIT=9)["checks"], "verdict") == [("none",)]
    health("--expect", 1, status=1, FAIL_INIT=9)
    assert "different versions" in health(status=1, FAIL_INIT=18)["checks"][0]["detail"]


def test_init_failure_quotes_nvmls_error_string():
    (check,) = health(status=1, FAIL_INIT=NO_PERMISSION)["checks"]
    assert check["detail"] == "NVML does not start: Insufficient Permissions"


@pytest.mark.parametrize("error", [NO_PERMISSION, BLOCKED_BY_CGROUP])
def test_inaccessible_gpu_of_another_job_is_not_reported_as_lost(error):
    assert table(health(FAIL_HANDLE_0=error)["gpus"], "gpu", "verdict") == [(0, "pass")]


def test_hung_driver_fails_after_the_timeout():
    (check,) = health("--timeout", "1s", "--bandwidth", status=1, HANG=1)["checks"]
    assert (check["verdict"], check["detail"]) == (
        "fail",
        "the driver has not answered in 1.00 s",
    )


def test_infinite_timeout_does_not_expire():
    assert table(health("--timeout", "inf")["gpus"], "verdict") == [("pass",), ("pass",)]


def test_bandwidth_is_measured_between_all_pairs_of_gpus():
    # The simulator allows peer access only between GPUs with adjacent numbers.
    copies = [
        row for row in health("--bandwidth", gpus=3)["checks"] if row["check"] == "copy"
    ]
    assert {
        (row["from"], row["to"]): "through the host" in row["detail"] for row in copies
    } == {(a, b): abs(a - b) == 2 for a in range(3) for b in range(3) if a != b}
    assert all(row["bytes_per_s"] > 0 for row in copies)
    # 217 is CUDA_ERROR_PEER_ACCESS_UNSUPPORTED.
    env = machine() | {"NVSIM_FAIL_cuMemcpyPeer": "217"}
    flags = ["--health", "--bandwidth", "--kernel-log", "kernel.log"]
    assert "CUDA error 217" in gpuprof("doctor", *flags, env=env, status=1).stdout


@pytest.mark.parametrize("binary", ["bin/gpuprof", "lib/libgpuprof.so"])
def test_binaries_reference_no_nvml_function_that_modifies_a_device(binary):
    names = [
        word
        for word in run("strings", BUILD / binary).stdout.split()
        if word.startswith("nvmlDevice")
    ]
    assert "nvmlDeviceGetPowerUsage" in names
    # The check for "_" skips type names, such as nvmlDevice_st.
    assert {
        name
        for name in names
        if "_" not in name[:14] and not name.startswith("nvmlDeviceGet")
    } == {"nvmlDeviceRegisterEvents"}

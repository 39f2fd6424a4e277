"""Runs the GPU bundle (tests/gpu/bundle) on the simulator, with --rehearsal.

The bundle's checks have their own expected values. These tests verify that the checks
pass on a working CUPTI, and fail on a broken or hung one.

The bundle is a self-contained folder of checks to run on a machine with a GPU. It reports a
passed check as "held". --rehearsal shortens the runs, runs PyTorch on the CPU, and skips
the timing targets.
"""

import json
import shutil
import sys
import tarfile
from pathlib import Path

import pytest
from conftest import BUILD, SOURCE, needs, run, simulator, unsanitized
from raw_buffers import check_replay

pytestmark = [pytest.mark.python, needs("gpu_test"), unsanitized]


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    folder = tmp_path_factory.mktemp("made") / "bundle"
    run(SOURCE / "scripts/make_gpu_bundle.sh", BUILD, folder)
    # The bundle must still work after it has been moved.
    return Path(shutil.move(folder, folder.with_name("moved")))


def run_bundle(bundle, *arguments, status=0, **settings):
    """Runs the bundle. Returns {check: outcome} and the measurements in its archive.

    `settings` are environment variables for the simulator.
    """
    env = simulator(**settings)
    env["LD_LIBRARY_PATH"] += f":{BUILD}/sim/nvml"
    # Otherwise the jobs would load the real CUPTI that is installed with PyTorch.
    env["GPUPROF_CUPTI_LIBRARY"] = f"{BUILD}/sim/cupti-13.0/libcupti.so.13"
    command = [sys.executable, bundle / "run", "--rehearsal", *arguments]
    stdout = run(*command, env=env, status=status).stdout
    assert Path("gpu-results.tar.gz").stat().st_size < 16 << 20
    with tarfile.open("gpu-results.tar.gz") as archive:
        archive.extractall()
    results = json.loads(Path("gpu-results/results.json").read_text())
    assert Path("gpu-results/table.txt").read_text() in stdout
    return {row["check"]: row["verdict"] for row in results["results"]}, results["figures"]


def test_all_checks_pass_and_the_raw_buffers_replay(bundle):
    verdicts, measurements = run_bundle(bundle)
    for check in [
        "a busy GPU, killed",
        "a stuck kernel, killed",
        "a summary agrees with the full trace",
        "a long kernel keeps its time",
        "graphs in a second window",
        "a forked worker records",
        "the collectives of torch.distributed",
        "Gpu.RecordsInEveryWindow",
        "Counters.ATriadHasTheExpectedFlopsAndBytes",
        "raw CUPTI buffers",
    ]:
        assert verdicts[check] == "held", check
    for tool in ["none", "kernels", "standard", "full"]:
        workloads = {"1 thread", "4 threads", "graph node", "training step"}
        assert set(measurements["cost"][tool]) == workloads
    check_replay("gpu-results/raw_buffers.txt")


def test_bundle_fails_if_cupti_records_no_kernels(bundle):
    # NVSIM_SILENT_KIND=10 makes the simulated CUPTI deliver no kernel records.
    steps = ["--only", "graphs_in_a_second_window", "raw_buffers"]
    verdicts, _ = run_bundle(bundle, *steps, status=1, NVSIM_SILENT_KIND="10")
    assert list(verdicts.values()) == ["FAILED", "FAILED"]


def test_bundle_writes_its_archive_even_if_every_job_hangs(bundle):
    an_hour_ms = "3600000"
    verdicts, _ = run_bundle(
        bundle, "--seconds", "3", status=1, NVSIM_SLOW_cuptiSubscribe=an_hour_ms
    )
    assert verdicts["gpuprof doctor"] == "FAILED"
    assert verdicts["raw CUPTI buffers"] == "NOT RUN"

"""The whole GPU bundle, rehearsed on the simulator."""

import collections
import json
import shlex
import shutil
import sys
import tarfile
from pathlib import Path

import pytest
from conftest import BIN, BUILD, SOURCE, by_name, needs, run, simulator, unsanitized

pytestmark = [pytest.mark.python, needs("gpu_test"), unsanitized]


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    folder = tmp_path_factory.mktemp("made") / "bundle"
    run(SOURCE / "scripts/make_gpu_bundle.sh", BUILD, folder)
    # It has to work wherever it is carried.
    return Path(shutil.move(folder, folder.with_name("carried")))


def rehearse(bundle, *arguments, status=0, **settings):
    env = simulator(**settings)
    env["LD_LIBRARY_PATH"] += f":{BUILD}/sim/nvml"
    # Or the jobs would take the real CUPTI that PyTorch has brought.
    env["GPUPROF_CUPTI_LIBRARY"] = f"{BUILD}/sim/cupti-13.0/libcupti.so.13"
    command = [sys.executable, bundle / "run", "--rehearsal", *arguments]
    said = run(*command, env=env, status=status).stdout
    assert Path("gpu-results.tar.gz").stat().st_size < 16 << 20
    with tarfile.open("gpu-results.tar.gz") as archive:
        archive.extractall()
    results = json.loads(Path("gpu-results/results.json").read_text())
    assert Path("gpu-results/table.txt").read_text() in said
    return {row["check"]: row["verdict"] for row in results["results"]}, results["figures"]


def test_every_step_holds_and_its_raw_buffers_replay(bundle):
    verdicts, figures = rehearse(bundle)
    for check in [
        "a busy GPU, killed",
        "a stuck kernel, killed",
        "a long kernel keeps its time",
        "graphs in a second window",
        "a forked worker records",
        "Gpu.RecordsInEveryWindow",
        "Counters.ATriadHasItsFlopsAndBytes",
        "raw CUPTI buffers",
    ]:
        assert verdicts[check] == "held", check
    for tool in ["none", "kernels", "standard", "full"]:
        workloads = {"1 thread", "4 threads", "graph node", "training step"}
        assert set(figures["cost"][tool]) == workloads

    # The file has what NVIDIA's header makes of its own records.
    raw = "gpu-results/raw_buffers.txt"
    expected = collections.defaultdict(list)
    for word, number, text in map(shlex.split, Path(raw).read_text().splitlines()):
        expected[word, text].append(int(number))
    run(BIN / "replay_raw_buffers", raw, env=simulator(GPUPROF_OUTPUT="raw.gpuprof"))
    kernels = by_name("kernels", "raw.gpuprof")
    assert {name: row["count"] for name, row in kernels.items()} == {
        "work": 20,
        "empty": 70,
    }
    for name, row in kernels.items():
        assert row["total_ns"] == sum(expected["kernel", name])
    assert by_name("copies", "raw.gpuprof")["HtoD"]["bytes"] == sum(expected["copy", ""])


def test_a_cupti_that_records_no_kernels_fails_it(bundle):
    steps = ["--only", "graphs_in_a_second_window", "raw_buffers"]
    verdicts, _ = rehearse(bundle, *steps, status=1, NVSIM_SILENT_KIND="10")
    assert list(verdicts.values()) == ["FAILED", "FAILED"]


def test_it_ends_with_an_archive_although_everything_hangs(bundle):
    an_hour_ms = "3600000"
    verdicts, _ = rehearse(
        bundle, "--seconds", "3", status=1, NVSIM_SLOW_cuptiSubscribe=an_hour_ms
    )
    assert verdicts["gpuprof doctor"] == "FAILED"
    assert verdicts["raw CUPTI buffers"] == "NOT RUN"

"""Runs the libFuzzer target for the trace readers on each input format.

The seed corpora are built with the helpers of the other tests. Any crash, timeout or
sanitizer report is a failure.

Each function that the fixture `seed` lists writes the seeds of one format into the folder
seeds.
"""

import json
import os
import pickle
import subprocess
from pathlib import Path

import pytest
import test_flight_recorder
import test_flops
import test_gpu_logs
import test_graph_capture
import test_json
import test_memory_snapshot
import test_mlperf
import test_ncu
import test_nsys
import test_nvprof
import test_rocprof
import test_xplane
from conftest import BIN, BUILD, SANITIZE, gpuprof, report, run, simulator
from launchers import launch
from nvml import machine
from timeline import training_loop


def add_unpacked_copies():
    """Adds a decompressed copy of each seed, so that mutations reach the decoder."""
    for trace in list(Path("seeds").iterdir()):
        unpacked = subprocess.check_output(["zstd", "-dc", trace])
        trace.with_suffix(".unpacked").write_bytes(unpacked)


def ncu_table():
    """Writes a small CSV in the format of Nsight Compute, and returns its path."""
    rows = test_ncu.details(0, ("Duration", "us", "1,024.5"), ("SM [%]", "%", "7"))
    return Path(test_ncu.save([test_ncu.DETAILS, *rows]))


def native_format():
    out = {"GPUPROF_OUTPUT": "seeds"}
    run(BIN / "whole_api_cc", env=out)
    run(BIN / "misbehave", "odd-names", status=7, env=out)
    for case in ["multigrid", "serve", "odd", "steps"]:
        run(BIN / "annotated", case, env=out)
    run(BIN / "annotated", "multigrid", env=out | {"GPUPROF_DETAIL": "summary"})
    run(BIN / "annotated_gpu", env=simulator(**out))
    run(BIN / "captured_graph", env=simulator(**out))
    run(BIN / "gpu_mix", env=simulator(**out))
    run(BIN / "phases", "gpu=0", "step", "a=500", "step", env=machine(XID=31) | out)
    gpuprof("run", BIN / "nvtx_from_c", env=out)
    # This seed is exported, which stores its symbol names. Otherwise each fuzzer run
    # would read the binaries to symbolize it.
    flags = ["-o", "sampled.gpuprof", "--sample-cpu", "--sample-interval=50ms"]
    gpuprof(
        "run", *flags, "--source-lines", BIN / "counted_kernels", "starve", env=simulator()
    )
    gpuprof("export", "sampled.gpuprof", "-o", "seeds/sampled.gpuprof")
    gpuprof("export", ncu_table(), "-o", "seeds/counters.gpuprof")
    add_unpacked_copies()


def mpi_calls():
    out = {"GPUPROF_OUTPUT": "seeds"}
    launch("mpich", 4, BIN / "gpuprof", "run", "-q", BIN / "every_call_mpich", env=out)
    add_unpacked_copies()


# An all-reduce and a receive of Gloo, as torch.profiler records them with their shapes.
GLOO_TRACE = """{"distributedInfo": {"rank": 0, "world_size": 2, "pg_config": [
  {"pg_name": "0", "backend_config": "cpu:gloo", "ranks": [0, 1]}]}, "traceEvents": [
{"ph": "X", "name": "ProfilerStep#1", "pid": 1, "tid": 1, "ts": 0, "dur": 2000},
{"ph": "X", "name": "c10d::allreduce_", "pid": 1, "tid": 1, "ts": 10, "dur": 20},
{"ph": "X", "name": "gloo:all_reduce", "pid": 1, "tid": 2, "ts": 20, "dur": 900,
 "args": {"Input type": ["float"], "Input Dims": [[4, 2]]}},
{"ph": "X", "name": "c10d::recv_", "pid": 1, "tid": 1, "ts": 950, "dur": 20,
 "args": {"Concrete Inputs": ["", "", "1", "5"]}},
{"ph": "X", "name": "gloo:recv", "pid": 1, "tid": 1, "ts": 960, "dur": 500}]}"""


def chrome_json():
    Path("seeds/pytorch.json").write_text(test_json.TRACE)
    Path("seeds/jax.json").write_text(test_xplane.jax_json())
    training_loop().save("seeds/loop.json")
    Path("seeds/gloo.json").write_text(GLOO_TRACE)


def nvprof_text():
    Path("seeds/aligned.txt").write_text(test_nvprof.ALIGNED)
    Path("seeds/trace.csv").write_text(test_nvprof.CSV)
    ncu_table().rename("seeds/ncu.csv")


def nvprof_database():
    test_nvprof.write_database("seeds/run.nvvp")


def nsys_database():
    test_nsys.write_export(
        nvtx=[test_nsys.push("round", 100, 500), test_nsys.push("inner", 105, 200)],
        calls=[(110, 150, 7, 0, test_nsys.MAIN, 1)],
        kernels=[test_nsys.kernel(300, 400, 7), test_nsys.kernel(350, 600, name=3)],
        copies=[(450, 600, 0, 0, test_nsys.PROCESS, 1, 8)],
        path="seeds/run.sqlite",
    )


def logs():
    for name in ["QUERY", "DMON", "DCGM"]:
        Path("seeds", name).write_text(getattr(test_gpu_logs, name))
    test_mlperf.save(test_mlperf.log([100, 200]), "seeds/mlperf")


def xplane():
    Path("seeds/run.xplane.pb").write_bytes(test_xplane.space())


def flight_recorder():
    entry = test_flight_recorder.entry
    entries = [
        entry("all_reduce", 1, finished=True),
        entry("send 0->1", 1),
        entry("gather", 2),
    ]
    dump = test_flight_recorder.dump(0, entries)
    for protocol in [2, 5]:
        Path(f"seeds/pickle_{protocol}").write_bytes(pickle.dumps(dump, protocol))
    Path("seeds/json_0").write_text(json.dumps(dump))


def operators():
    test_flops.every_formula().save("seeds/formulas.json")
    trace = test_graph_capture.capture({8: [test_graph_capture.LAYER]})
    test_graph_capture.replay(trace, 8, [["gemm_a", "relu"]], start=1000)
    trace.save("seeds/graph.json")


def memory_snapshot():
    for protocol in [2, 5]:
        content = pickle.dumps(test_memory_snapshot.snapshot(), protocol)
        Path(f"seeds/snapshot_{protocol}").write_bytes(content)


def rocprof_text():
    test_rocprof.write_json("seeds/run.json")
    for name, text in test_rocprof.CSV.items():
        if name != "agent_info":
            Path("seeds", name).write_text(text)


def rocpd():
    test_rocprof.write_rocpd("seeds/run.db")


@pytest.fixture(
    params=[
        native_format,
        mpi_calls,
        chrome_json,
        nvprof_text,
        nvprof_database,
        nsys_database,
        logs,
        xplane,
        flight_recorder,
        operators,
        memory_snapshot,
        rocprof_text,
        rocpd,
    ]
)
def seed(request, empty_folder):
    """Fills the folder seeds for one format, and returns the function that did so."""
    Path("seeds").mkdir()
    request.param()
    return request.param


@pytest.mark.mpi
def test_seeds_are_readable_traces(seed):
    """Seeds that the reader rejects would give the fuzzer little coverage."""
    files = [path for path in Path("seeds").iterdir() if path.suffix != ".unpacked"]
    assert files
    for path in files:
        assert report("overview", path), path


@pytest.mark.mpi
@pytest.mark.soak
@pytest.mark.skipif("address" not in (SANITIZE or ""), reason="./dev soak runs it")
def test_readers_survive_fuzzing(seed):
    soak = "GPUPROF_TEST_SOAK" in os.environ
    runs = 20000 if seed is native_format else 5000
    effort = ["-max_total_time=200"] if soak else ["-seed=1", f"-runs={runs}"]
    limits = ["-timeout=25", "-rss_limit_mb=2048", f"-artifact_prefix={BUILD}/"]
    result = run(BIN / "reader_fuzzer", *effort, *limits, "seeds", timeout=1200)
    assert "DONE" in result.stderr

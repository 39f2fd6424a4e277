"""Round-trip tests of the exports that gpuprof can read: its own format, and JSON.

The expected values are the reports of the original trace.

The programs under BIN are built from tests/programs, tests/unchanged and tests/mpi.
training_loop() (timeline.py) has five steps, numbered from 10. Each loads data for 300 us
(step 13 for 900 us). Then, in a scope "round" of 600 us, it copies for 50 us, runs "gemm"
for 400 us and all-reduces for 100 us.

REAL_TRACES are recordings from real GPUs, kept outside the repository (see
recordings.py).
"""

import gzip
import json
from pathlib import Path

import pytest
from conftest import BIN, all_reports, by_name, gpuprof, report, run, simulator, table
from launchers import profile_job, run_case
from recordings import TRACES, needs_recordings
from timeline import training_loop

REAL_TRACES = [
    "kineto/dlrm_8rank_v100",
    "kineto/a100_ddp_nccl_metadata.json.gz",
    "kineto/h100_qwen_missing_launches.json.gz",
    "kineto/v100_resnet50_2021_loader_bound.json.gz",
    "kineto/rocm_vllm_decode_graph.json.gz",
    "nsys/a100_cloverleaf_2024.sqlite.gz",
    "nsys/a100_mpi_saxpy_rank0_2022.sqlite.gz",
    "nsys/h100_2gpu_nccl_2026.sqlite.gz",
    "nsys/rtx3060_cuda_graph_2025.sqlite.gz",
    "nsys/rtx4060_unified_memory_2023.sqlite.gz",
    "horovod/keras_8rank_timeline.json",
    "nvprof",
    "nvprof_text",
    "xplane",
]
# The reports whose data Chrome-format JSON can represent.
JSON_REPORTS = (
    "scopes,tree,kernels,graphs,copies,api,devices,idle,launches,counters,marks,steps"
)


def results(trace, *flags, reports=None, without=("file",)):
    """Returns ({report: sorted rows}, warnings), leaving out the columns `without`."""
    result = gpuprof("stats", "-f", "json", "-r", reports or all_reports(), *flags, trace)
    tables = {
        name: sorted(
            json.dumps({key: value for key, value in row.items() if key not in without})
            for row in rows
        )
        for name, rows in json.loads(result.stdout).items()
    }
    return tables, set(result.stderr.splitlines())


def check_native_round_trip(trace):
    """Asserts that a .gpuprof export has the same reports, warnings and findings."""
    gpuprof("export", trace, "-o", "copy.gpuprof", "--overwrite")
    run("zstd", "-t", "copy.gpuprof")
    before, warnings_before = results(trace)
    after, warnings_after = results("copy.gpuprof")
    for name in before:
        assert after[name] == before[name], name
    # Warnings about the input files, which the export merges or omits, may differ.
    assert {
        line
        for line in warnings_before ^ warnings_after
        if "no rank" not in line and "left out /" not in line
    } == set()
    assert (
        gpuprof("advise", "-f", "json", "copy.gpuprof").stdout
        == gpuprof("advise", "-f", "json", trace).stdout
    )


def check_json_round_trip(trace, *also_lost, reports=JSON_REPORTS):
    """Asserts that a JSON export has the same reports, apart from columns JSON lacks.

    `also_lost` names further columns to ignore.
    """
    Path("json").mkdir()
    gpuprof("export", trace, "-o", "json/copy.json")
    for path in Path("json").iterdir():
        assert json.loads(path.read_bytes())["traceEvents"]
    lost = (
        "min_value",
        "max_value",
        "category",
        "color",
        "source",
        "source_path",
        "stream_name",
        "uuid",
        "pid",
        "tid",
        *also_lost,
    )
    before, _ = results(trace, reports=reports, without=lost)
    after, _ = results("json", reports=reports, without=lost)
    assert any(before.values())
    for name in before:
        assert after[name] == before[name], name


@pytest.mark.slow
@needs_recordings
@pytest.mark.parametrize("name", REAL_TRACES)
def test_real_trace_round_trips_through_the_native_format(name):
    check_native_round_trip(TRACES / name)


@pytest.mark.slow
@needs_recordings
@pytest.mark.parametrize("name", REAL_TRACES)
def test_real_trace_round_trips_through_json_to_the_nanosecond(name):
    check_json_round_trip(TRACES / name)


@pytest.mark.slow
@pytest.mark.parametrize("check", [check_native_round_trip, check_json_round_trip])
@pytest.mark.parametrize(
    "command", [["whole_api_cc"], ["gpu_mix"], ["many_scopes", 300_000]]
)
def test_own_recording_round_trips(command, check):
    run(BIN / command[0], *command[1:], env=simulator(GPUPROF_OUTPUT="run.gpuprof"))
    check("run.gpuprof")


def test_nvtx_ranges_and_domains_round_trip():
    gpuprof("run", "-o", "run.gpuprof", BIN / "nvtx_from_c")
    check_native_round_trip("run.gpuprof")
    # One range starts inside another and ends after it, which JSON cannot represent.
    check_json_round_trip(
        "run.gpuprof", "self_ns", reports=JSON_REPORTS.replace("tree,", "")
    )
    tree = by_name("tree", "json")
    assert tree["third"]["parent"] == tree["first"]["id"]
    assert table([tree["second"], tree["third"]], "depth", "count") == [(0, 5), (1, 5)]


@pytest.mark.mpi
# With --detail-ranks 0, the other ranks store only sums instead of individual events.
@pytest.mark.parametrize("detail", ["all", "0"])
def test_mpi_job_round_trips_through_one_merged_file(detail):
    profile_job("openmpi", 4, BIN / "every_call_openmpi", flags=["--detail-ranks", detail])
    check_native_round_trip("job")


@pytest.mark.mpi
def test_exported_alltoall_counts_the_bytes_of_all_its_blocks():
    profile_job("openmpi", 4, BIN / "every_call_openmpi")
    lines = gpuprof("export", "job", "--format", "jsonl", "-o", "-").stdout.splitlines()
    calls = [event for event in map(json.loads, lines) if event["name"] == "MPI_Alltoall"]
    # Each of four ranks sends a block of 17 bytes to each rank.
    assert [call["bytes"] for call in calls] == [4 * 17] * 4


@pytest.mark.mpi
def test_recording_windows_and_pauses_round_trip():
    # A window is a period of recording, from a start() to its stop(). Both programs stop
    # and restart their recording.
    run_case("openmpi", 2, "windows")
    check_native_round_trip("job")
    run(BIN / "in_windows", env=simulator(GPUPROF_OUTPUT="run.gpuprof"))
    assert table(report("overview", "run.gpuprof"), "windows") == [(3,)]
    check_native_round_trip("run.gpuprof")
    gpuprof("export", "run.gpuprof", "-o", "copy.json")
    assert (
        results("copy.json", reports="tree")[0] == results("run.gpuprof", reports="tree")[0]
    )
    assert "had pauses" in gpuprof("stats", "copy.json").stderr


@pytest.mark.slow
def test_export_of_a_damaged_trace_keeps_its_warnings():
    run(BIN / "many_scopes", 600_000, env={"GPUPROF_OUTPUT": "run.gpuprof"})
    data = bytearray(Path("run.gpuprof").read_bytes())
    data[len(data) // 2] ^= 0xFF
    Path("run.gpuprof").write_bytes(data[:-100])
    check_native_round_trip("run.gpuprof")
    gpuprof("export", "run.gpuprof", "-o", "copy.json")
    for copy in ["copy.gpuprof", "copy.json"]:
        stderr = gpuprof("stats", copy).stderr
        assert "unfinished" in stderr
        assert "missing or damaged chunks" in stderr


@pytest.mark.parametrize("output", ["cut.gpuprof", "cut.json", "cut.json.gz"])
def test_time_range_exports_the_events_that_start_within_it(output):
    trace = training_loop().save()
    gpuprof("export", trace, "--from", "900us", "--to", "2700us", "-o", output)
    assert table(report("kernels", output), "name", "count", "total_ns") == [
        ("gemm", 2, 800_000),
        ("ncclAllReduce", 2, 200_000),
    ]
    assert table(report("steps", output), "step", "start_ns") == [
        (11, 900_000),
        (12, 1_800_000),
    ]
    assert (
        "cut to the events that begin from 900 us to 2.70 ms"
        in gpuprof("stats", output).stderr
    )
    if output.endswith(".gz"):
        assert json.loads(gzip.decompress(Path(output).read_bytes()))["traceEvents"]


def test_export_filters_by_rank_and_device():
    for rank in range(3):
        loop = training_loop()
        loop.rank = rank
        loop.kernel(1, 5, 6, "elsewhere", device=1)
        loop.save(f"job/{rank}.json")
    gpuprof("export", "job", "--rank", "0,2", "--device", "1", "-o", "some.gpuprof")
    assert table(report("overview", "some.gpuprof"), "rank") == [(0,), (2,)]
    assert table(report("kernels", "some.gpuprof"), "name", "count") == [("elsewhere", 2)]
    gpuprof("export", "job", "--rank", "0,2", "-o", "some.json")
    assert sorted(map(str, Path().glob("some*.json"))) == [
        "some.rank0.json",
        "some.rank2.json",
    ]


def test_export_is_not_deduplicated_against_its_original():
    gpuprof("run", "-o", "run.gpuprof", BIN / "many_scopes", 100)
    gpuprof("export", "run.gpuprof", "-o", "copy.gpuprof")
    assert by_name("scopes", "copy.gpuprof")["round"]["count"] == 10
    assert by_name("scopes", "copy.gpuprof", "run.gpuprof")["round"]["count"] == 20

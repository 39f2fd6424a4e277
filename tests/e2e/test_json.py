"""Tests reading Chrome-format JSON, as PyTorch, Horovod and other tools write it.

The expected values follow from the events in each test. For real traces they come from
the recordings' expected.json.

In this format "ph" is the kind of event: X is a complete interval, B and E its begin and
end, b and e the same across threads, i an instant, C a counter and M metadata. Times are
in microseconds. A track is the events of one pid and tid. The recordings are traces from
real GPUs, kept outside the repository (see recordings.py).
"""

import gzip
import json
from pathlib import Path

import pytest
from conftest import by_name, column, gpuprof, report, write
from recordings import JSON_EXPECTED, TRACES, check_devices, needs_recordings

# In microseconds. In nanoseconds this exceeds 2^53, so parsing a timestamp as a double
# would lose its fraction.
EPOCH = 1700000000000000
# One step with an operator, which launches "gemm", and a copy. It mixes the spellings of
# several PyTorch versions. The tids -2 and 4294967294 are the same thread.
TRACE = f"""{{"traceEvents": [
{{"ph":"X","cat":"kernel","name":"gemm","pid":0,"tid":7,"ts":{EPOCH + 50}.001,"dur":2.5,
  "args":{{"device":0,"correlation":9,"deep":[[{{"ts":"]}}"}}]]}}}},
{{"ph":"X","cat":"Memcpy","name":"Memcpy HtoD (Pinned -> Device)","pid":0,"tid":"stream 7",
  "ts":{EPOCH + 60}.002,"dur":1,"args":{{"bytes":4096}}}},
{{"ph":"X","cat":"cuda_runtime","name":"cudaLaunchKernel","pid":5,"tid":-2,
  "ts":{EPOCH + 12},"dur":1,"args":{{"correlation":9}}}},
{{"ph":"X","cat":"Operator","name":"aten::mm","pid":5,"tid":4294967294,
  "ts":{EPOCH + 10},"dur":5}},
{{"ph":"X","cat":"user_annotation","name":"ProfilerStep#1","pid":5,"tid":-2,
  "ts":{EPOCH + 10},"dur":2e1}},
{{"ph":"X","cat":"gpu_user_annotation","name":"ProfilerStep#1","pid":0,"tid":7,
  "ts":{EPOCH + 50},"dur":9}}
], "distributedInfo": {{"rank": 1}}}}
"""


@pytest.mark.slow
@needs_recordings
@pytest.mark.parametrize("name", JSON_EXPECTED)
def test_real_trace_matches_the_reference_totals(name):
    trace, expected = TRACES / name, JSON_EXPECTED[name]
    reports = json.loads(gpuprof("stats", trace, "-f", "json").stdout)
    kernels = reports.get("kernels", [])
    assert sum(row["count"] for row in kernels) == expected["kernel_count"]
    assert sum(row["total_ns"] for row in kernels) == expected["kernel_total_ns"]
    copies = {**expected["memcpy"], "memset": expected["memset"]}
    assert {
        row["kind"]: {
            "count": row["count"],
            "total_ns": row["total_ns"],
            "bytes": row["bytes"] or 0,
        }
        for row in reports.get("copies", [])
    } == {kind: row for kind, row in copies.items() if row["count"]}
    check_devices(trace, expected)
    ranges = {
        row["name"]: row["count"]
        for row in reports["scopes"]
        if row["domain"] == "user_annotation"
    }
    assert sum(ranges.values()) == expected["range_count"]
    assert expected["top_ranges"].items() <= ranges.items()


@pytest.mark.parametrize(
    "content",
    [
        TRACE,
        "\ufeff" + TRACE.replace("\n", "\r\n"),
        '[INFO] starting\n{"loss": 1}\n' + TRACE + "done\n",
        gzip.compress(TRACE.encode()),
        TRACE.replace('"pid":0,', '"pid":0.0,').replace('"tid":-2,', '"tid":-2.0,'),
    ],
    ids=["clean", "windows", "program output", "gzip", "reals"],
)
def test_pytorch_trace_is_read_in_each_saved_variant(content):
    trace = write(content, "no ending")
    keys = ["domain", "total_ns", "self_ns", "gpu_ns"]
    assert {
        name: [row[key] for key in keys] for name, row in by_name("scopes", trace).items()
    } == {
        "ProfilerStep#1": ["user_annotation", 20000, 15000, 2500],
        "aten::mm": ["cpu_op", 5000, 5000, 2500],
    }
    # From the kernel's start at 50.001 us to the copy's end at 61.002 us.
    assert report("devices", trace)[0]["span_ns"] == 11001
    assert by_name("copies", trace)["HtoD"]["bytes"] == 4096
    (process,) = report("overview", trace)
    assert (process["rank"], process["steps"], process["finished"]) == (1, 1, True)
    assert process["start_unix_ns"] == (EPOCH + 10) * 1000


def test_truncated_file_gives_its_complete_events():
    second = TRACE.index('{"ph":"X","cat":"Memcpy"')
    for size in range(second - 2, second + 120, 7):
        trace = write(TRACE[:size])
        assert column(by_name("kernels", trace), "count") == {"gemm": 1}
        assert report("copies", trace) == []
        assert "cut short" in gpuprof("stats", trace).stderr


def test_begin_and_end_events_are_matched_within_their_track():
    trace = write(
        [
            {"ph": "M", "name": "process_name", "pid": 2, "args": {"name": "tensor"}},
            {"ph": "B", "name": "a", "pid": 1, "ts": 0},
            {"ph": "B", "name": "b", "pid": 2, "ts": 1},
            {"ph": "E", "pid": 1, "ts": 4},
            {"ph": "E", "pid": 1, "ts": 5},
            {"ph": "i", "name": "tick", "ts": 9},
            {"ph": "C", "name": "depth", "ts": 9},
        ]
    )
    scopes = by_name("scopes", trace)
    assert (scopes["a"]["total_ns"], scopes["b"]["open_ns"]) == (4000, 8000)
    assert scopes["a"]["gpu_ns"] is None
    assert by_name("threads", trace)["tensor"]["scopes"] == 1
    assert by_name("marks", trace)["tick"]["first_ns"] == 9000
    warnings = gpuprof("stats", trace).stderr
    assert "without valid times: 1" in warnings
    assert "not read: 1" in warnings


def test_counter_and_async_events_are_read():
    trace = write(
        [
            {"args": {"free": 3, "used": 1.5}, "name": "heap", "ph": "C", "ts": 1},
            {"ph": "C", "name": "loss", "ts": 2, "args": {"value": 7}},
            {"ph": "b", "cat": "net", "name": "get", "id": "0x1", "tid": 1, "ts": 0},
            {"ph": "b", "cat": "net", "name": "put", "id": "0x2", "tid": 1, "ts": 1},
            {"ph": "e", "cat": "net", "name": "get", "id": "0x1", "tid": 2, "ts": 5},
        ]
    )
    last = {name: row["last"] for name, row in by_name("counters", trace).items()}
    assert last == {"heap.free": 3, "heap.used": 1.5, "loss": 7}
    scopes = by_name("scopes", trace)
    assert (scopes["get"]["total_ns"], scopes["put"]["open"]) == (5000, 1)


def test_args_may_precede_the_phase():
    copy = {"ph": "X", "cat": "gpu_memcpy", "name": "Memcpy HtoD", "ts": 1, "dur": 1}
    events = [
        {"ph": "C", "name": "net", "ts": 1, "args": {"bytes": 5, "packets": 2}},
        {**copy, "args": {"bytes": 4096}},
    ]
    trace = write(json.dumps(events, sort_keys=True))
    assert column(by_name("counters", trace), "last") == {"net.bytes": 5, "net.packets": 2}
    assert [row["bytes"] for row in report("copies", trace)] == [4096]


def test_escapes_and_unicode_in_names_are_preserved():
    name = 'a"\\/\n\x01é前😀'
    events = [{"ph": "X", "name": name, "ts": 0, "dur": 1}]
    for ascii_only in [True, False]:
        trace = write(json.dumps(events, ensure_ascii=ascii_only))
        assert by_name("scopes", trace).keys() == {name}
    raw = write('[{"ph":"X","name":"C:\\users\\x\ttab","ts":0,"dur":1}]')
    assert by_name("scopes", raw).keys() == {"C:\\users\\x\ttab"}


def test_copy_without_a_size_has_null_bytes():
    trace = write([{"ph": "X", "cat": "gpu_memset", "pid": 0, "ts": 1, "dur": 1}])
    assert by_name("copies", trace)["memset"]["bytes"] is None


def test_folder_of_rank_files_is_read_as_one_job():
    Path("job").mkdir()
    write({"batch": 32}, "job/config.json")
    for rank in range(20):
        write(TRACE.replace('"rank": 1', f'"rank": {rank}'), f"job/{rank}.json")
    assert [row["rank"] for row in report("overview", "job")] == list(range(20))
    assert by_name("kernels", "job")["gemm"]["count"] == 20
    assert by_name("kernels", "job", "--rank", 9)["gemm"]["count"] == 1
    assert gpuprof("stats", "job").stderr == ""


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (TRACE.encode("utf-16"), "UTF-16"),
        (TRACE + TRACE, "put each trace in its own file"),
        ('{"ph": 7}', "no trace events"),
        ('[{"ph" "X"}]', "expected a colon at byte 7"),
        ('{"traceEvents": ' + "[" * 1_000_000, "cut short"),
    ],
    ids=["utf-16", "two", "other", "broken", "deep"],
)
def test_unreadable_json_error_gives_the_reason(content, reason):
    assert reason in gpuprof("stats", write(content), status=1).stderr

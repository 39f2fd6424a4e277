"""Tests reading nvprof's databases, and its --print-gpu-trace output as text and CSV.

The expected values follow from the sample files below.
"""

import csv
import io
import sqlite3
import struct
from pathlib import Path

import pytest
from conftest import by_name, gpuprof, report, table, write

# Output of `nvprof --print-gpu-trace --csv`. The row after the headings has the units.
CSV = """==77== NVPROF is profiling process 77, command: ./app
==77== Profiling result:
"Start","Duration","Grid X","Grid Y","Grid Z","Block X","Block Y","Block Z",\
"Registers Per Thread","Static SMem","Dynamic SMem","Size","SrcMemType","DstMemType",\
"Device","Context","Stream","Src Dev","Src Ctx","Dst Dev","Dst Ctx","Unified Memory",\
"Virtual Address","Name","Correlation_ID"
ms,us,,,,,,,,KB,B,MB,,,,,,,,,,KB,,,
100.500000,2.500000,,,,,,,,,,1.500000,"Pinned","Device","V100 (1)","1","7",,,,,,,\
"[CUDA memcpy HtoD]",4
101.000001,10.000000,4,1,1,128,1,1,16,0.000000,0,,,,"V100 (1)","1","7",,,,,,,\
"void add<int, 2>(int*, char)",5
102.000000,4.000000,,,,,,,,,,2.000000,"Device","Device","V100 (1)","1","9","V100 (1)","1",\
"V100 (3)","2",,,"[CUDA memcpy PtoP]",6
103.000000,8.000000,,,,,,,,,,,,,"V100 (3),V100 (1)",,,,,,,64.000000,"0x7f0000",\
"[Unified Memory Memcpy DtoD]",
"""
# Output without --csv, in which nvprof aligns columns and truncates device names.
ALIGNED = """==77== Profiling result:
   Start  Duration   Grid Size  Block Size  Regs*      Size           Device   Context\
    Stream          Src Dev   Src Ctx          Dst Dev   Dst Ctx  Name
645.76ms  6.7108ms           -           -      -  64.000MB  Tesla P100-PCIE         2\
        11  Tesla P100-PCIE         2  Tesla P100-PCIE         1  [CUDA memcpy PtoP]
1.20000s     512ns     (4 1 1)   (128 1 1)     16         -  Tesla P100-PCIE         1\
         7                -         -                -         -  add(int*,  char) [114]

Regs: Number of registers used per CUDA thread.
"""


# The JSON text of the reports that must be equal for each variant of a file.
def stats_json(trace):
    return gpuprof("stats", trace, "-r", "kernels,copies,matrix,idle", "-f", "json").stdout


def rewrite_csv(change, **dialect):
    """Returns CSV's table with change(row) applied to each row, in another dialect."""
    out = io.StringIO()
    rows = list(csv.reader(CSV.splitlines()[2:]))
    csv.writer(out, **dialect).writerows(change(row) for row in rows)
    return out.getvalue()


def test_csv_values_are_scaled_by_the_units_row():
    trace = write(CSV, "trace.csv")
    assert table(report("kernels", trace), "name", "total_ns") == [
        ("void add<int, 2>(int*, char)", 10_000)
    ]
    assert table(report("matrix", trace), "kind", "src", "dst", "bytes", "total_ns") == [
        ("explicit", "host", "gpu1", 3 << 19, 2500),
        ("explicit", "gpu1", "gpu3", 2 << 20, 4000),
        ("unified", "gpu3", "gpu1", 64 << 10, 8000),
    ]
    # The gap between the first copy and the kernel. Without launch calls, its cause is
    # unknown.
    assert report("idle", trace)[0]["unknown_ns"] == 497_501
    assert report("overview", trace)[0]["pid"] == 77
    assert gpuprof("stats", trace).stderr == ""


def test_aligned_text_has_a_unit_in_each_cell():
    trace = write(ALIGNED, "trace.txt")
    assert by_name("kernels", trace)["add(int*,  char)"]["total_ns"] == 512
    assert table(report("matrix", trace), "src", "dst", "bytes", "total_ns") == [
        ("gpu1", "gpu0", 64 << 20, 6_710_800)
    ]
    warnings = gpuprof("stats", trace).stderr
    assert "truncated the device ids" in warnings
    assert "rounded" in warnings


@pytest.mark.parametrize("clean", [CSV, ALIGNED])
@pytest.mark.parametrize(
    "save",
    [
        lambda text: "\ufeff" + text,
        lambda text: "\ufeff" + text.split("result:\n")[1],
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "  \n\n"),
        lambda text: text.rstrip(),
        lambda text: text.replace(" memcpy ", "\xa0memcpy\xa0"),
        lambda text: text.replace("Duration", "DURATION").replace("Name", "name"),
        lambda text: 'Start of run\n3 items, "quoted\n{"loss": 1}\n' + text + "done\n",
    ],
)
def test_text_is_read_in_each_saved_variant(clean, save):
    def without_pid(trace):
        return stats_json(trace).replace('"pid":77', '"pid":null')

    assert without_pid(write(save(clean), "saved")) == without_pid(write(clean, "clean"))


@pytest.mark.parametrize(
    "text",
    [
        rewrite_csv(lambda row: row[::-1]),
        rewrite_csv(lambda row: row, delimiter="\t"),
        rewrite_csv(lambda row: [cell.replace(".", ",") for cell in row], delimiter=";"),
        CSV.replace('"V100 (3),V100 (1)"', '"V100 (3)","V100 (1)"').split("result:\n")[1],
    ],
)
def test_csv_rewritten_by_a_spreadsheet_gives_the_same_results(text):
    clean = CSV.split("result:\n")[1]
    assert stats_json(write(text, "saved")) == stats_json(write(clean, "clean"))


@pytest.mark.parametrize(("rate", "size"), [("2.0000", 2_000_000), ("1.9531", 2 << 20)])
def test_throughput_decides_between_decimal_and_binary_megabytes(rate, size):
    header = "Start  Duration  Size  Throughput  Device  Stream  Name"
    row = f"1.0ms  1.0000ms  2.0000MB  {rate}GB/s  3  7  [CUDA memcpy HtoD]"
    trace = write(f"{header}\n{row}", "trace.txt")
    assert table(report("matrix", trace), "dst", "bytes") == [("gpu3", size)]


def test_truncated_row_is_counted_as_invalid():
    trace = write(CSV[: CSV.index("PtoP")], "trace.csv")
    assert list(by_name("copies", trace)) == ["HtoD"]
    assert report("overview", trace)[0]["invalid_gpu_records"] == 1


def test_each_table_is_a_separate_process():
    trace = write(CSV + CSV.replace("=77=", "=78="), "trace.csv")
    assert table(report("overview", trace), "pid", "gpu_ops") == [(77, 4), (78, 4)]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("trace.csv", CSV.replace("ms,us,", "x,,"), "row of units"),
        ("trace.csv", CSV.replace('"Name"', '"What"'), "lacks the column Name"),
        ("trace.csv", CSV.encode("utf-16"), "UTF-16"),
        ("log", "==7== Profiling result:\nTime(%)  Time  Calls\n", "--print-gpu-trace"),
        ("run.nvvp", '<?xml version="1.0"?><session/>', "is a Visual Profiler project"),
    ],
)
def test_unreadable_input_error_gives_the_reason(name, content, cause):
    assert cause in gpuprof("stats", write(content, name), status=1).stderr


def write_database(path="run.nvvp"):
    """Writes a small nvprof database with a range, kernels, a peer copy and migrations."""
    start = 1_600_000_000_000_000_000
    thread = struct.pack("<IiI", 77, -5, 0)
    stream = {"deviceId": 1, "contextId": 1, "streamId": 7}

    def span(begin, end, **rest):
        return {"start": start + begin, "end": start + end, **rest}

    def marker(number, flags, time, name):
        return {"_id_": number, "id": 1, "flags": flags, "timestamp": start + time,
                "objectId": thread, "name": name}  # fmt: skip

    # A unified-memory record. `value` is the bytes moved, or the number of faults.
    def paging(kind, begin, value, source, target):
        ends = {"srcId": source, "dstId": target, "address": 1 << 20}
        return span(begin, begin + 50, counterKind=kind, value=value, **ends)

    tables = {
        # The numbers are CUPTI's. Marker flags: 2 is start and 4 is end. cbid 211 is
        # cudaLaunchKernel, copyKind 10 is peer to peer, and memoryKind 3 is device
        # memory. Counter kinds: 1 is host to device, 4 is GPU page faults and 8 is device
        # to device.
        "MARKER": [marker(1, 2, 0, 1), marker(2, 4, 100, 0)],
        "RUNTIME": [span(10, 20, cbid=211, processId=77, threadId=-5, correlationId=3)],
        "CONCURRENT_KERNEL": [
            span(200, 300, name=2, correlationId=3, **stream),
            {"start": 0, "end": 0, "name": 2, "correlationId": 4, **stream},
        ],
        "MEMCPY2": [
            span(400, 500, copyKind=10, bytes=900, srcDeviceId=1, dstDeviceId=2, **stream)
        ],
        "UNIFIED_MEMORY_COUNTER": [
            paging(1, 600, 4096, 0, 1),
            paging(4, 600, 3, 1, 0),
            paging(8, 700, 8192, 1, 2),
        ],
        "MEMORY": [span(5, 800, memoryKind=3, address=64, bytes=1000, deviceId=1)],
    }
    tables = {f"CUPTI_ACTIVITY_KIND_{kind}": rows for kind, rows in tables.items()}
    tables["Version"] = [{"version": 11}]
    names = ["-- null --", "forward", "_Z3addPf"]
    tables["StringTable"] = [{"_id_": i, "value": name} for i, name in enumerate(names)]
    with sqlite3.connect(path) as connection:
        connection.execute("PRAGMA page_size = 512")
        for name, rows in tables.items():
            connection.execute(f"CREATE TABLE {name} ({','.join(rows[0])})")
            marks = ",".join(f":{key}" for key in rows[0])
            connection.executemany(f"INSERT INTO {name} VALUES ({marks})", rows)
    return Path(path)


def test_database_gives_ranges_peer_copies_and_unified_memory():
    trace = write_database()
    assert table(report("scopes", trace), "name", "total_ns", "gpu_ns") == [
        ("forward", 100, 100)
    ]
    assert table(report("launches", trace), "call", "name") == [
        ("cudaLaunchKernel", "add(float*)")
    ]
    assert table(report("matrix", trace), "kind", "src", "dst", "bytes") == [
        ("explicit", "gpu1", "gpu2", 900),
        ("unified", "host", "gpu1", 4096),
        ("unified", "gpu1", "gpu2", 8192),
    ]
    assert report("unified-memory", trace)[0]["faults"] == 3
    assert table(report("memory", trace), "peak_bytes", "unfreed_bytes") == [(1000, 0)]
    assert report("overview", trace)[0]["invalid_gpu_records"] == 1

"""Tests reading hardware counters from Nsight Compute's CSV and from PyTorch traces.

The expected values follow from the tables that each test writes. For real files they come
from the files' own contents and from the recordings' expected.json.

The recordings are traces from real GPUs, kept outside the repository (see recordings.py).
"""

import csv
import os
from collections import Counter
from pathlib import Path

import pytest
from conftest import by_name, gpuprof, report, run
from recordings import FILES, TRACES, events_of, needs_recordings, pick

HEAD = ["ID", "Process ID", "Process Name", "Host Name", "Kernel Name"]
DETAILS = [*HEAD, "Section Name", "Metric Name", "Metric Unit", "Metric Value"]
KERNEL = "scale(float*, int)"
# GPUPROF_TEST_NSYS names the nsys that ships inside an Nsight Compute installation.
NSIGHT = Path(os.environ.get("GPUPROF_TEST_NSYS", "host/target/nsys")).parent.parent.parent
SAMPLE = NSIGHT / "extras/samples/uncoalescedGlobalAccesses/addConstDouble3.ncu-rep"


def save(rows, **dialect):
    """Writes rows as ncu.csv, after some lines of other output as ncu leaves them.

    Returns the path. `dialect` has options for csv.writer().
    """
    with open("ncu.csv", "w", newline="") as file:
        file.write("{the program's own output}\n==PROF== Disconnected from process 7\n")
        csv.writer(file, **{"quoting": csv.QUOTE_ALL, **dialect}).writerows(rows)
    return "ncu.csv"


def details(number, *metrics):
    """Returns rows of ncu's details page for launch `number`, from (name, unit, value)."""
    return [[number, 7, "app", "node", KERNEL, "Any", *metric] for metric in metrics]


@needs_recordings
@pytest.mark.parametrize(
    ("name", "expected"),
    [
        # The limit, the compute and memory shares, and the bytes per second.
        ("t4_copy_kernel", ("bandwidth", 0.013, 0.6184, 196_456_177_859.63)),
        ("gaussian_2020", ("latency", 0, 0.0011, 574_074_074.07)),
    ],
)
def test_real_csv_files_match_the_reference_values(name, expected):
    trace = TRACES / "ncu" / f"{name}.csv"
    kernels = by_name("kernels", trace)
    assert FILES[f"ncu/{name}.csv"]["computed"]["kernels"] == {
        kernel: pick(row, "count", "total_ns") for kernel, row in kernels.items()
    }
    (row,) = report("limits", trace)
    keys = ("limit", "compute_share", "memory_share", "bytes_per_s")
    assert tuple(row[key] for key in keys) == pytest.approx(expected)
    says_memory = "Memory is more heavily utilized than Compute" in trace.read_text()
    assert says_memory == (row["limit"] == "bandwidth")
    # The CSV has no timestamps, so there is no device timeline.
    assert report("devices", trace) == []


@pytest.mark.skipif(not SAMPLE.exists(), reason="needs Nsight Compute's samples")
@pytest.mark.parametrize("units", ["auto", "base"])
def test_roofline_of_a_sample_report_converted_by_ncu(units):
    flags = ["--csv", "--page", "raw", "--print-units", units, "--log-file", "ncu.csv"]
    run(NSIGHT / "ncu", "--import", SAMPLE, *flags)
    (row,) = report("roofline", "ncu.csv")
    # The kernel has 4,096 blocks of 256 threads, and each thread adds to three doubles.
    assert (row["precision"], row["roof"]) == ("fp64", "bandwidth")
    assert row["flops"] == pytest.approx(3 * 4096 * 256, rel=1e-3)
    (limit,) = report("limits", "ncu.csv")
    assert row["roof_share"] == pytest.approx(limit["memory_share"], rel=1e-3)


@needs_recordings
def test_flops_are_computed_from_the_counters_of_a_real_pytorch_trace():
    name = "kineto/a100_cupti_counters_no_kernels.json.gz"
    expected = Counter()
    for event in events_of(name):
        for metric, value in event.get("args", {}).items():
            if metric.startswith("smsp__"):
                # A name such as smsp__..._op_ffma_... gives the precision (h, f or d) and
                # the operation. An FMA is two flops, and a half-precision instruction has
                # two lanes.
                letter, *operation = metric.split("_op_")[1][:4]
                flops_per_instruction = (2 if "".join(operation) == "fma" else 1) * (
                    1 + (letter == "h")
                )
                expected[{"h": "fp16", "f": "fp32", "d": "fp64"}[letter]] += (
                    flops_per_instruction * value
                )
    found = Counter()
    for row in report("roofline", TRACES / name):
        found[row["precision"]] += row["flops"]
        assert row["flops_per_s"] is None
    assert found == +expected != Counter()


@pytest.mark.parametrize(
    ("numbers", "dialect"),
    [
        (("1,500", "2.50", "90.25"), {}),
        (("1.500", "2,50", "90,25"), {"delimiter": ";", "quoting": csv.QUOTE_MINIMAL}),
        (("1500", "2.5", "90.25"), {"delimiter": "\t", "quoting": csv.QUOTE_MINIMAL}),
    ],
)
def test_units_and_locale_number_formats_are_parsed(numbers, dialect):
    short, long, percent = numbers
    shares = [("Compute (SM) Throughput", "%", percent), ("Memory Throughput", "%", "10")]
    rows = [
        DETAILS,
        *details(0, ("Duration", "usecond", short), *shares),
        *details(1, ("Duration", "ms", long), ("Memory Throughput", "Gbyte/s", long)),
    ]
    (row,) = report("limits", save(rows, **dialect))
    assert pick(row, "limit", "count", "total_ns") == {
        "limit": "compute",
        "count": 2,
        "total_ns": 4_000_000,
    }
    assert (row["compute_share"], row["bytes_per_s"]) == pytest.approx((0.9025, 2.5e9))


def test_number_format_is_detected_per_appended_table():
    def table(*times):
        rows = (details(i, ("Duration", "ns", time))[0] for i, time in enumerate(times))
        return [DETAILS, *rows]

    # The first table groups digits with ".", and the second with ",". So "3,5" is
    # invalid.
    path = save([*table("1.234.567", "12.480"), *table("1,000.00", "2.25", "3,5")])
    row = by_name("kernels", path)[KERNEL]
    assert (row["count"], row["total_ns"]) == (4, 1_234_567 + 12_480 + 1000 + 2)
    assert "such as 3,5 are left out: the table" in gpuprof("stats", path).stderr


def test_roofline_is_computed_from_the_raw_page():
    executed = "smsp__sass_thread_inst_executed_op_{}_pred_on.sum.per_cycle_elapsed"
    columns = [
        ("gpu__time_duration.sum", "us", "100.00"),
        ("smsp__cycles_elapsed.avg.per_second", "cycle/nsecond", "1.50"),
        ("sm__cycles_elapsed.avg.per_second", "Ghz", "1.50"),
        (executed.format("dadd"), "inst/cycle", "100"),
        (executed.format("dmul"), "inst/cycle", "0"),
        (executed.format("dfma"), "inst/cycle", "450"),
        ("sm__sass_thread_inst_executed_op_dfma_pred_on.sum.peak_sustained", "", "2,000"),
        ("dram__bytes_read.sum", "Mbyte", "2"),
        ("dram__bytes_write.sum", "Kbyte", "1,000"),
        ("dram__bytes.sum.peak_sustained", "Kbyte/cycle", "1"),
        ("dram__cycles_elapsed.avg.per_second", "Ghz", "1"),
    ]
    names, units, values = zip(*columns, strict=True)
    rows = [[*HEAD, *names], [*[""] * 5, *units], [0, 7, "app", "node", KERNEL, *values]]
    (row,) = report("roofline", save(rows))
    # 100 + 2 x 450 flops per cycle, for 150,000 cycles, over 3 MB of traffic. The peak is
    # 2 x 2,000 flops per cycle.
    keys = ("precision", "flops", "flops_per_byte", "roof", "roof_share")
    assert tuple(row[key] for key in keys) == pytest.approx(
        ("fp64", 150e6, 50, "compute", 0.25)
    )


def test_table_does_not_inherit_the_previous_tables_units():
    head, row = [*HEAD, "gpu__time_duration.sum"], [0, 7, "app", "node", KERNEL, "2"]
    path = save([head, [*[""] * 5, "ms"], row, head, row])
    assert by_name("kernels", path)[KERNEL]["total_ns"] == 2_000_000


def test_truncated_number_is_skipped():
    rows = [DETAILS, *(details(i, ("Duration", "ns", "123456"))[0] for i in range(2))]
    path = Path(save(rows))
    path.write_bytes(path.read_bytes()[:-6])
    assert by_name("kernels", path)[KERNEL]["total_ns"] == 123456
    assert "left out" in gpuprof("stats", path).stderr


def test_unreadable_input_error_gives_the_reason():
    assert "without per-kernel" in gpuprof("stats", save([DETAILS]), status=1).stderr
    Path("a.ncu-rep").write_bytes(b"NVR\0" + bytes(100))
    assert "ncu --import" in gpuprof("stats", "a.ncu-rep", status=1).stderr

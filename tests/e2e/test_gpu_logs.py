"""Tests reading the logs of nvidia-smi and dcgmi as traces.

The expected values follow from the sample logs below. For real logs they come from the
recordings' expected.json.

The recordings are traces from real GPUs, kept outside the repository (see recordings.py).
"""

from pathlib import Path

import pytest
from browser import open_page
from conftest import findings, gpuprof, report, table, write
from recordings import FILES, TRACES, needs_recordings, require_nonempty
from timeline import Timeline

MIB = 2**20
# Output of `nvidia-smi --query-gpu`. GPU 0 draws 100 W for 2 s and 1,250.5 W for 2 s. GPU
# 1 draws 50 W throughout.
QUERY = """\
timestamp, index, name, utilization.gpu [%], memory.used [MiB], power.draw [W], \
fan.speed [%]
2026/03/04 23:59:58.500, 0, NVIDIA H100, 0 %, 2 MiB, 70.00 W, [N/A]
2026/03/04 23:59:58.500, 1, NVIDIA H100, [N/A], 4 MiB, 50.00 W, [N/A]
2026/03/05 00:00:00.500, 0, NVIDIA H100, 6 %, 20146 MiB, 100.00 W, [N/A]
2026/03/05 00:00:00.500, 1, NVIDIA H100, [N/A], 4 MiB, 50.00 W, [N/A]
2026/03/05 00:00:02.500, 0, NVIDIA H100, 99 %, 2 MiB, 1250.50 W, [N/A]
2026/03/05 00:00:02.500, 1, NVIDIA H100, [N/A], 4 MiB, 50.00 W, [N/A]
"""
COLUMNS = "timestamp,index,name,utilization.gpu,memory.used,power.draw,fan.speed"
# Output of `nvidia-smi dmon`, which repeats its header.
DMON = """\
#Date       Time        gpu    pwr  gtemp  mtemp     sm    mem  pviol  tviol     fb  rxpci
#YYYYMMDD   HH:MM:SS    Idx      W      C      C      %      %      %   bool     MB   MB/s
 20260304   10:00:00      0     60     40      -     10      5      0      0    100      0
 20260304   10:00:01      0    200     70      -     90      5      0      1    300   2000
#Date       Time        gpu    pwr  gtemp  mtemp     sm    mem  pviol  tviol     fb  rxpci
#YYYYMMDD   HH:MM:SS    Idx      W      C      C      %      %      %   bool     MB   MB/s
 20260304   10:00:02      0    300     70      -     50      5      0      0    200   1000
"""
# Output of `dcgmi dmon`, which has no timestamps. TOTEC is the energy counter, and GPU-I
# is a MIG instance.
DCGM = """\
#Entity   SMACT        POWER        TOTEC        PCITX
ID                     W            mJ
GPU 1     N/A          100.000      5000000      0
GPU 0     N/A          60.000       1000000      0
GPU-I 3   0.100        N/A          N/A          N/A
GPU 1     0.250        100.000      5050000      3000000
GPU 0     0.875        61.500       1030500      1000000
"""


def save(text, name="log.csv"):
    return write(text, name)


def check_query(*arguments):
    """Asserts that a variant of QUERY gives QUERY's telemetry and energy."""
    keys = ["gpu", "model", "samples", "mean_utilization", "max_memory_used_bytes"]
    assert table(report("telemetry", *arguments), *keys) == [
        (0, "NVIDIA H100", 3, pytest.approx(0.35), 20146 * MIB),
        (1, "NVIDIA H100", 3, None, 4 * MIB),
    ]
    assert table(report("energy", *arguments), "energy_j", "method") == [
        (2701, "power"),
        (200, "power"),
    ]
    assert gpuprof("stats", *arguments).stderr == ""


@needs_recordings
@pytest.mark.parametrize(
    "name", require_nonempty([name for name in FILES if name.startswith("nvidia_smi/")])
)
def test_real_nvidia_smi_logs_match_the_reference_values(name):
    columns = "timestamp,utilization.gpu,utilization.memory,memory.used,memory.free"
    flags = (
        ["--columns", f"{columns},temperature.gpu,power.draw"] if "noheader" in name else []
    )
    assert {
        str(row["gpu"]): {
            "samples": row["samples"],
            "mean": round(100 * row["mean_utilization"], 4),
            "max": round(100 * row["max_utilization"]),
        }
        for row in report("telemetry", TRACES / name, *flags)
    } == FILES[name]["computed"]["gpu_utilisation_percent"]
    assert "left out" not in gpuprof("stats", TRACES / name, *flags).stderr


def with_times(*stamps):
    """Returns QUERY with its three timestamps replaced."""
    text = QUERY
    for old, new in zip(["04 23:59:58", "05 00:00:00", "05 00:00:02"], stamps):
        text = text.replace(f"2026/03/{old}.500", new)
    return text


# QUERY as editors, spreadsheets and locales rewrite it.
QUERY_VARIANTS = {
    "as printed": QUERY,
    "without units": QUERY.replace(" %,", ",").replace(" MiB,", ",").replace(" W,", ","),
    "windows": "\ufeff" + QUERY.replace("\n", "\r\n"),
    "a title and empty rows": "Node 7,,,,,,\n,,,,,,\n" + QUERY + ",,,,,,\n\n",
    "appended": QUERY.replace(
        "2026/03/05 00:00:02.500, 0", QUERY.split("\n")[0] + "\n2026/03/05 00:00:02.500, 0"
    ),
    "quoted": "\n".join(
        '"' + line.replace(", ", '","') + '"' for line in QUERY.splitlines()
    ),
    "german": QUERY.replace(", ", ";")
    .replace("1250.50", "1.250,50")
    .replace("20146", "20.146")
    .replace(".00 W", ",00 W")
    .replace("2026/03/04", "04.03.2026")
    .replace("2026/03/05", "05.03.2026"),
    "tabs and percents": QUERY.replace(", ", "\t").replace(" %\t", "%\t"),
    "minutes alone": with_times("59:58.5", "00:00.5", "00:02.5"),
    "american": with_times(
        "3/4/2026 11:59:58 PM", "3/5/2026 12:00:00 AM", "3/5/2026 12:00:02 AM"
    ),
    "british": with_times(
        "04/03/2026 23:59:58", "05/03/2026 00:00:00", "05/03/2026 00:00:02"
    ),
    # A spreadsheet's serial dates: days since 1899-12-30.
    "days": with_times("46085.99998263889", "46086.00000578704", "46086.00002893519"),
}


@pytest.mark.parametrize("variant", QUERY_VARIANTS)
def test_query_log_is_read_in_each_saved_variant(variant):
    check_query(save(QUERY_VARIANTS[variant]))


@pytest.mark.parametrize("variant", ["as printed", "without units"])
def test_columns_flag_replaces_a_missing_header(variant):
    check_query(save(QUERY_VARIANTS[variant].split("\n", 1)[1]), "--columns", COLUMNS)


@pytest.mark.parametrize(
    ("text", "flags", "cause"),
    [
        (QUERY.split("\n", 1)[1], [], "--columns timestamp,"),
        (QUERY.split("\n", 1)[1], ["--columns", "timestamp,power.draw"], "7 cells for 2"),
        (QUERY.split("\n", 1)[1], ["--columns", "when,watts"], "no metric"),
        (
            QUERY.split("\n", 1)[1],
            ["--columns", "timestamp,index,name,memory.used,utilization.gpu,power.draw,x"],
            '"0 %" for memory.used',
        ),
        (QUERY.split("\n")[0], [], "no rows"),
        ("utilization.gpu [%]\n" + "0.06\n" * 5, [], '"0.06" for utilization.gpu'),
        (QUERY.replace("index,", "other,"), [], "several GPUs"),
    ],
)
def test_ambiguous_or_invalid_log_is_rejected(text, flags, cause):
    assert cause in gpuprof("stats", save(text), *flags, status=1).stderr


def test_truncated_line_is_skipped_and_a_pause_adds_no_energy():
    rows = [
        f"2026/03/04 {time}, 100.00 W"
        for time in ["10:00:00", "10:00:01", "10:00:02", "12:00:00", "12:00:01"]
    ]
    log = save("\n".join(["timestamp, power.draw [W]", *rows, "2026/03/04 12:00:02, 1"]))
    # Three intervals of 1 s at 100 W. The two hours without samples do not count.
    assert table(report("energy", log), "energy_j", "measured_ns") == [(300, 3 * 10**9)]
    assert "is truncated" in gpuprof("stats", log).stderr


@pytest.mark.parametrize("separator", [None, ",", ";"])
def test_dmon_log_is_read_with_each_separator(separator):
    lines = DMON.splitlines()
    if separator:
        lines = [
            separator.join(line.split(" ")[:1] + line.split()[line[0] == "#" :])
            for line in lines
        ]
    log = save("\n".join(lines))
    keys = [
        "samples",
        "mean_utilization",
        "max_temperature_c",
        "max_memory_used_bytes",
        "mean_throttled",
    ]
    assert table(report("telemetry", log), *keys) == [(3, 0.5, 70, 300 * MIB, 1 / 3)]
    # Each power sample applies to the second before it: 200 J + 300 J.
    assert report("energy", log)[0]["energy_j"] == 500
    assert table(report("links", log), "kind", "received_bytes_per_s", "mean_share") == [
        ("pcie", 1000 * MIB, None)
    ]
    assert "cause was heat" in findings(log)["throttling"]["message"]


def test_dcgmi_log_gives_energy_only_if_the_interval_is_given():
    log = save(DCGM)
    assert table(report("telemetry", log), "gpu", "mean_sm_active") == [
        (0, 0.875),
        (1, 0.25),
    ]
    assert table(report("energy", log), "energy_j") == [(None,), (None,)]
    assert "--interval" in gpuprof("stats", log).stderr
    assert table(
        report("energy", log, "--interval", "500ms"), "energy_j", "mean_power_w", "method"
    ) == [
        (30.5, 61, "counter"),
        (50, 100, "counter"),
    ]


def test_logs_of_two_nodes_count_as_two_gpus():
    Path("logs").mkdir()
    save(DMON, "logs/a.txt")
    save(DMON, "logs/b.txt")
    Path("logs/notes.csv").write_text("name,size\nx,3\n")
    assert table(report("energy", "logs"), "energy_j") == [(500,), (500,)]
    (warning,) = gpuprof("stats", "logs").stderr.splitlines()
    assert "2 traces have no rank; their figures are added" in warning


def test_gpu_with_a_lower_clock_than_its_peers_is_reported_as_slow():
    rows = [
        f"2026/03/04 10:00:{second:02}, {gpu}, {utilization} %, {clock} MHz"
        for second in range(11)
        # The last GPU has a low clock because it is idle, and must not be reported.
        for gpu, (utilization, clock) in enumerate(
            [(99, 2000), (99, 1500), (99, 1980), (0, 300)]
        )
    ]
    log = save("\n".join(["timestamp, index, utilization.gpu, clocks.sm", *rows]))
    found = findings(log)["slow-gpu"]
    assert (
        found["message"] == "GPU 1 of log.csv ran at 1500 MHz, and the others at 1980 MHz."
    )
    assert (found["count"], found["cost_ns"]) == (
        1,
        pytest.approx(10e9 * (1 - 1500 / 1980)),
    )


@pytest.mark.parametrize(("slow_kernels", "found"), [("abc", True), ("a", False)])
def test_gpu_is_reported_as_slow_only_if_several_kernels_take_longer(slow_kernels, found):
    for rank in range(3):
        t = Timeline(rank)
        for i, name in enumerate("abc" * 10):
            length = 120 if rank == 2 and name in slow_kernels else 100
            t.kernel(200 * i, 200 * i + 5, 200 * i + 5 + length, name)
        t.save(f"job/rank{rank}.json")
    rows = findings("job")
    assert ("slow-gpu" in rows) == found
    if found:
        # Each of rank 2's 30 kernels takes 20 us longer.
        assert table([rows["slow-gpu"]], "rank", "cost_ns") == [(2, 30 * 20_000)]


@pytest.mark.browser
def test_html_report_plots_a_log_and_leaves_a_gap_for_a_pause():
    times = ["10:00:00", "10:00:01", "10:00:02", "10:01:00", "10:01:01"]
    rows = [f"2026/03/04 {time}, {10 * i} %, {100 + i} W" for i, time in enumerate(times)]
    log = save("\n".join(["timestamp, utilization.gpu, power.draw", *rows]))
    gpuprof("report", log, "-o", "report.html")
    with open_page("report.html") as page:
        assert "in use for 20.0%" in page.locator("h1").inner_text()
        plot = page.get_by_role("img", name="GPU 0 power (W): 100 to 104")
        assert plot.locator("path").get_attribute("d").count("M") == 2
        assert "GPU 0 power\n100 to 104 W" in page.locator(".strip").all_inner_texts()

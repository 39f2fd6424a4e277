"""Tests the options, output formats and errors of `gpuprof stats`.

It also checks that zstd and protoc can decode a trace. The expected values follow from
tests/programs/whole_api.cc and from the format in docs/format.md.
"""

import csv
import gzip
import io
import json
import os
import struct
import subprocess
from pathlib import Path

import pytest
from conftest import BIN, SOURCE, by_name, gpuprof, report, run
from timeline import training_loop

TIMES = "count total_ns mean_ns median_ns p99_ns min_ns max_ns stddev_ns"
# Columns that scripts rely on, by report. A report may have more.
STABLE_COLUMNS = {
    "overview": "rank pid host finished dropped_scopes",
    "scopes": f"domain name {TIMES} open self_ns gpu_ops gpu_ns gpu_span_ns",
    "counters": "name count min max mean last",
    "devices": "rank device span_ns busy_ns compute_ns comm_ns overlap_ns",
    "kernels": f"name {TIMES}",
    "copies": f"kind bytes {TIMES}",
    "api": f"name {TIMES}",
}


@pytest.fixture
def trace():
    """Runs whole_api.cc, and returns the path of its trace.

    The program also saves snapshot.gpuprof, a copy of the trace so far.
    """
    run(BIN / "whole_api_cc")
    return Path("run.gpuprof")


def csv_rows(name, path):
    """Returns a csv.DictReader over the CSV output of the report `name`."""
    text = subprocess.check_output(
        [BIN / "gpuprof", "stats", "-r", name, "-f", "csv", path]
    )
    return csv.DictReader(io.StringIO(text.decode(), newline=""), strict=True)


def test_zstd_and_protoc_decode_a_trace(trace):
    for path in [trace, "snapshot.gpuprof"]:
        run("zstd", "-t", path)
        text = subprocess.check_output(
            ["protoc", "--decode=gpuprof.proto.Trace", f"-I{SOURCE}/proto", "trace.proto"],
            input=subprocess.check_output(["zstd", "-dc", path]),
        ).decode()
        assert 'names: "forward"' in text
        # The program records the counter "loss" = 0.25 three times.
        assert text.count("reals: 0.25") == 3


@pytest.mark.parametrize("name", STABLE_COLUMNS)
def test_csv_and_json_agree_and_have_the_stable_columns(trace, name):
    in_csv, in_json = csv_rows(name, trace), report(name, trace)
    assert set(STABLE_COLUMNS[name].split()) <= set(in_csv.fieldnames)
    for text, values in zip(in_csv, in_json, strict=True):
        assert list(text) == list(values)
        for key, value in values.items():
            read = text[key] if isinstance(value, str) else json.loads(text[key] or "null")
            assert read == value


def test_default_output_omits_empty_reports(trace):
    reports = json.loads(gpuprof("stats", "--format", "json", trace).stdout)
    assert list(reports) == ["overview", "scopes", "tree", "counters", "marks"]
    table = gpuprof("stats", trace)
    assert "GPU" not in table.stdout
    assert "GPU activity was not recorded" in table.stderr


def test_top_name_from_and_report_flags_select_rows(trace):
    lines = gpuprof("stats", trace, "--report", "scopes", "--top", "2").stdout.splitlines()
    # The title, the headings, two of the six scopes, and a note on the other four.
    assert len(lines) == 5
    assert "4 more" in lines[-1]
    assert list(by_name("scopes", trace, "--name", "forw")) == ["forward"]
    assert report("scopes", trace, "--from", "1h") == []
    several = gpuprof("stats", trace, "-r", "marks", "-r", "api,counters", "-f", "csv")
    assert [line for line in several.stdout.splitlines() if line.startswith("#")] == [
        "# marks",
        "# api",
        "# counters",
    ]


def test_name_filter_matches_the_metric_in_the_efficiency_report():
    rows = report("efficiency", training_loop().save(), "--name", "balance")
    assert [row["metric"] for row in rows] == ["gpu_load_balance"]


def test_special_characters_in_names_are_escaped_in_each_format():
    # tests/programs/misbehave.cc records scopes with these names, and exits with 7.
    run(BIN / "misbehave", "odd-names", status=7, env={"GPUPROF_OUTPUT": "out"})
    names = by_name("scopes", "out")
    assert {"=1+1", 'a,"b"\nc', "前向"} < names.keys()
    assert any(name.startswith("\0\1") and name.endswith("\\xfe\\xff") for name in names)
    in_csv = {row["name"] for row in csv_rows("scopes", "out")}
    assert {"'=1+1", 'a,"b"\nc', "前向"} < in_csv
    assert len(in_csv) == len(names)
    table = gpuprof("stats", "out", "--width", "0").stdout
    assert all(line.isprintable() for line in table.split("\n"))
    assert by_name("counters", "out")["nan"]["last"] is None


def with_version(path, major, minor=1):
    """Returns the file's bytes with another version in the first chunk header.

    The header's FNV-1a checksum is recomputed, as docs/format.md describes.
    """
    # A chunk is one compressed block of a trace. Its 104-byte header has the checksum at
    # offset 16, and the version at offset 20.
    data = bytearray(path.read_bytes())
    struct.pack_into("<HH", data, 20, major, minor)
    checksum = 2166136261
    for byte in data[20:104]:
        checksum = (checksum ^ byte) * 16777619 % 2**32
    struct.pack_into("<I", data, 16, checksum)
    return data


def test_newer_minor_version_is_read_with_a_warning(trace):
    Path("later.gpuprof").write_bytes(with_version(trace, 1, 3))
    assert report("scopes", "later.gpuprof") == report("scopes", trace)
    assert "format version 1.3" in gpuprof("stats", "later.gpuprof").stderr
    assert "format version" not in gpuprof("stats", trace).stderr


def test_unreadable_input_error_names_the_path_and_the_cause(trace):
    assert with_version(trace, 1) == trace.read_bytes()
    Path("empty.gpuprof").touch()
    Path("notes.txt").write_text("no trace, though long enough to hold a header\n" * 9)
    Path("text.gpuprof").write_text("hello")
    Path("cut.gpuprof").write_bytes(trace.read_bytes()[:90])
    Path("packed.gz").write_bytes(gzip.compress(b"no trace"))
    Path("future.gpuprof").write_bytes(with_version(trace, 2, 0))
    Path("folder").mkdir()
    os.mkfifo("pipe")
    for path, cause in {
        "absent.gpuprof": "No such file",
        "empty.gpuprof": "the file is empty",
        "notes.txt": "not a gpuprof trace",
        "text.gpuprof": "not a gpuprof trace",
        "cut.gpuprof": "cut off",
        "packed.gz": "not a gpuprof trace",
        "future.gpuprof": "format version 2.0",
        "folder": "holds no traces",
        "pipe": "is a pipe",
    }.items():
        result = gpuprof("stats", trace, path, status=1)
        assert result.stdout == ""
        assert f"{path}: " in result.stderr
        assert cause in result.stderr
    # In a folder, one bad file does not hide the good ones.
    assert "left out ./empty.gpuprof" in gpuprof("stats", ".").stderr
    assert "no trace has rank 5" in gpuprof("stats", trace, "--rank", 5, status=1).stderr


@pytest.mark.parametrize(
    ("arguments", "expected_text"),
    [
        ("", "stats"),
        ("statz", "statz"),
        ("stats", "TRACE"),
        ("stats run.gpuprof --report kernelz", "kernelz"),
        ("stats run.gpuprof --format xml", "xml"),
        ("stats run.gpuprof --rank one", "--rank"),
        ("stats run.gpuprof --rank -1", "--rank"),
        ("stats run.gpuprof --top -1", "--top"),
        ("stats run.gpuprof --from 5", "unit"),
        ("stats run.gpuprof --from 2s --to 1s", "later than"),
        ("stats run.gpuprof --colour", "--colour"),
        ("stats run.gpuprof --jobs 0", "whole number from 1 to 1024"),
        ("metrics memory --name dram__", "excludes"),
        ("stats run.gpuprof --to 5mins", "is not a time"),
        ("stats run.gpuprof --bin 0", "from 1ns to 10000h"),
        ("monitor -i 100ms", "from 200ms to 1h"),
        ("monitor -n 0", "from 1 up"),
        ("doctor --timeout 0", "from 1ms up"),
    ],
)
def test_usage_error_exits_with_2(arguments, expected_text):
    assert expected_text in gpuprof(*arguments.split(), status=2).stderr


@pytest.mark.parametrize(
    "arguments",
    [
        "diff a b --output",
        "monitor -n 1 --output",
        "monitor -n 1 --listen",
        "monitor -n 1 --alert xid>0 --alert-command",
        "doctor --health --kernel-log",
    ],
)
def test_empty_flag_value_is_rejected(arguments):
    words = arguments.split()
    assert f"{words[-1]}: the value is empty" in gpuprof(*words, "", status=2).stderr


def test_report_does_not_overwrite_another_tools_trace():
    names = [training_loop().save(f"rank{rank}.json") for rank in range(2)]
    before = Path("rank0.json").read_bytes()
    # This is how a shell expands `gpuprof report -o *.json`.
    assert "is a trace" in gpuprof("report", "-o", *names, status=1).stderr
    assert Path("rank0.json").read_bytes() == before


def test_leading_zeros_do_not_make_a_number_octal():
    for rank in ["8", "9", "10"]:
        run(BIN / "whole_api_cc", env={"RANK": rank, "WORLD_SIZE": "11"})
    rows = report("overview", "run.gpuprof", "--rank", "009,010")
    assert [row["rank"] for row in rows] == [9, 10]


def test_time_flags_accept_min_as_a_unit(trace):
    assert report("scopes", trace, "--to", "5min") == report("scopes", trace)


@pytest.mark.parametrize("flags", [[], ["--help"]])
def test_full_disk_on_stdout_is_an_error(trace, flags):
    with open("/dev/full", "w") as full:
        assert subprocess.call([BIN / "gpuprof", "stats", trace, *flags], stdout=full) == 1

"""Tests backward compatibility with each release.

Traces of old releases must give the same reports, and no symbol, flag or column may
disappear. The expected values are in tests/released, as record_release.py wrote them.
"""

import collections
import json
import re

import pytest
from conftest import BIN, SOURCE, by_name, column, report, run
from released import RELEASES, all_tables, interface

TRACES = sorted(RELEASES.glob("*/*.gpuprof"))
# The columns that hold sentences for people. Their wording may change between
# releases, but the figures in them may not.
SENTENCES = {"message", "remedy", "meaning"}


def figures_in(sentence):
    """Returns the numbers in a sentence, sorted and joined by spaces."""
    return " ".join(sorted(re.findall(r"\d[\d,.]*\d|\d", sentence)))


def check_summed_critical_paths(trace, processes, table):
    """Compares with release 0.1's critical path, which was the sum over all ranks.

    The current report shows one rank's path, so the sum is rebuilt here.
    """
    summed = collections.Counter()
    for process in processes:
        for row in report("critical-path", trace, "--rank", process["rank"]):
            summed[row["kind"], row["name"]] += row["total_ns"]
    rows = [dict(zip(table["columns"], row)) for row in table["rows"]]
    assert summed == {(row["kind"], row["name"]): row["total_ns"] for row in rows}


def check_waits(current, expected):
    """Compares the current wait reports with those of release 0.1.

    Release 0.1 attributed a wait to the rank that arrived last. The current reports
    attribute it to the rank where the delay began, so only the time that each rank waited
    is comparable. That time may be slightly larger in collectives, where 0.1 missed waits
    for a rank that forwards data.
    """
    table = expected["waits-ranks"]
    for row, values in zip(current["waits-ranks"], table["rows"], strict=True):
        before = dict(zip(table["columns"], values))
        for key in ("rank", "late_sender_ns", "late_receiver_ns", "nccl_ns"):
            assert row[key] == before[key]
        assert 1 <= row["collective_ns"] / before["collective_ns"] < 1.02
    total_ns = sum(row["wait_ns"] for row in current["waits-ranks"])
    assert sum(row["wait_ns"] for row in current["waits"]) == total_ns
    # The program only calls MPI, so only the finding "mpi-bound" remains. Its cost (column
    # 2) excludes wait time, and so shrinks by the waits that 0.1 missed.
    (finding,) = current["findings"]
    (before,) = (row for row in expected["findings"]["rows"] if row[0] == finding["rule"])
    added_ns = total_ns - sum(
        row[table["columns"].index("wait_ns")] for row in table["rows"]
    )
    assert finding["cost_ns"] == before[2] - added_ns


@pytest.mark.parametrize(
    "trace", TRACES, ids=lambda path: f"{path.parent.name}/{path.stem}"
)
def test_released_trace_gives_the_same_reports(trace):
    # Release 0.1 had another placeholder for a function that cannot be symbolized.
    # Replace it by the current one.
    expected = json.loads(
        re.sub(
            r"\(in (\w+), which is not at hand as it ran\)",
            r"(\1: binary missing or rebuilt)",
            trace.with_suffix(".json").read_text(),
        )
    )
    current = all_tables(trace)
    if "waits" in expected:
        check_waits(current, expected)
        del expected["waits"], expected["waits-ranks"], expected["findings"]
    for name, table in expected.items():
        rows = current[name]
        if name == "critical-path" and len(current["overview"]) > 1:
            check_summed_critical_paths(trace, current["overview"], table)
            continue
        if name == "findings":
            # A later release may have more rules.
            rules = {row[table["columns"].index("rule")] for row in table["rows"]}
            rows = [row for row in rows if row["rule"] in rules]
        if name == "efficiency":
            # A later release may have more metrics.
            rows = [row for row in rows if row["metric"] in {r[0] for r in table["rows"]}]
        for row, values in zip(rows, table["rows"], strict=True):
            before = dict(zip(table["columns"], values))
            found = {key: row[key] for key in before}
            for key in SENTENCES & before.keys():
                found[key], before[key] = figures_in(found[key]), figures_in(before[key])
            assert found == pytest.approx(before, rel=1e-9, abs=0), name


def test_no_released_symbol_flag_or_column_is_removed():
    lists = list(RELEASES.glob("*/interface.txt"))
    assert lists
    assert TRACES
    current = interface(RELEASES / "0.1/api.gpuprof")
    for listed in lists:
        assert set(listed.read_text().splitlines()) - current == set()


def test_whole_api_programs_use_every_public_name():
    def words(pattern, *paths):
        text = "".join((SOURCE / path).read_text() for path in paths)
        return set(re.findall(pattern, re.sub(r"(?s)/\*.*?\*/|//.*?\n", "", text)))

    c_names = words(
        r"\b(?:gpuprof|GPUPROF)_(?!detail|DETAIL|GPUPROF|DISABLE)\w+",
        "include/gpuprof/gpuprof.h",
    )
    assert {"gpuprof_start", "GPUPROF_SCOPE"} < c_names
    assert c_names - words(r"\w+", "tests/programs/whole_api.c") == set()
    cpp_names = words(
        r"\n(?:class|inline \S+) (\w+)(?: \{\n |\()", "include/gpuprof/gpuprof.hpp"
    )
    cpp_names |= words(r"\bk[A-Z]\w+|(?<=\boptions\.)\w+", "include/gpuprof/options.hpp")
    assert {"Session", "snapshot", "kBlock", "replay"} < cpp_names
    assert cpp_names - words(r"\w+", "tests/programs/whole_api.cc") == set()


def test_less_common_c_functions_record():
    # With "rest", tests/programs/whole_api.c calls the functions that its main case
    # leaves out. The names and values below are those in its source.
    run(BIN / "whole_api_c", "rest")
    scopes = by_name("scopes", "rest.gpuprof")
    assert column(scopes, "count") == {
        "site": 4,
        "span": 1,
        "range": 1,
        "outer": 1,
        "abandoned": 0,
    }
    assert scopes["range"]["max_value"] == 2.5
    assert by_name("counters", "rest.gpuprof")["site"]["last"] == 7
    assert by_name("marks", "rest.gpuprof")["site"]["count"] == 2


def test_less_common_cpp_functions_record():
    run(BIN / "whole_api_cc", "rest")
    assert column(by_name("scopes", "rest.gpuprof"), "count") == {"range": 1}
    assert report("overview", "rest.gpuprof")[0]["snapshot_reason"]

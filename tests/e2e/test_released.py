"""The two promises: each release's traces still open, and its programs still work."""

import collections
import json
import re

import pytest
from conftest import BIN, SOURCE, by_name, column, report, run
from released import RELEASES, answers, interface

TRACES = sorted(RELEASES.glob("*/*.gpuprof"))


def check_added_paths(trace, processes, table):
    """Release 0.1 added up the ranks' critical paths, where one is shown now."""
    added = collections.Counter()
    for process in processes:
        for row in report("critical-path", trace, "--rank", process["rank"]):
            added[row["kind"], row["name"]] += row["total_ns"]
    rows = [dict(zip(table["columns"], row)) for row in table["rows"]]
    assert added == {(row["kind"], row["name"]): row["total_ns"] for row in rows}


@pytest.mark.parametrize(
    "trace", TRACES, ids=lambda path: f"{path.parent.name}/{path.stem}"
)
def test_a_trace_gives_what_it_gave(trace):
    expected = json.loads(trace.with_suffix(".json").read_text())
    now = answers(trace)
    for name, table in expected.items():
        rows = now[name]
        if name == "critical-path" and len(now["overview"]) > 1:
            check_added_paths(trace, now["overview"], table)
            continue
        if name == "findings":
            # A later release may have more rules.
            rules = {row[table["columns"].index("rule")] for row in table["rows"]}
            rows = [row for row in rows if row["rule"] in rules]
        for row, values in zip(rows, table["rows"], strict=True):
            before = dict(zip(table["columns"], values))
            if name == "findings":
                before["message"] = before["message"].replace(
                    "NCCL kernels ran", "Communication kernels ran"
                )
            found = {key: row[key] for key in before}
            assert found == pytest.approx(before, rel=1e-9, abs=0), name


def test_no_symbol_flag_or_column_has_gone():
    lists = list(RELEASES.glob("*/interface.txt"))
    assert lists
    assert TRACES
    now = interface(RELEASES / "0.1/api.gpuprof")
    for listed in lists:
        assert set(listed.read_text().splitlines()) - now == set()


def test_the_programs_use_the_whole_interface():
    def words(pattern, *paths):
        text = "".join((SOURCE / path).read_text() for path in paths)
        return set(re.findall(pattern, re.sub(r"(?s)/\*.*?\*/|//.*?\n", "", text)))

    of_c = words(
        r"\b(?:gpuprof|GPUPROF)_(?!detail|DETAIL|GPUPROF|DISABLE)\w+",
        "include/gpuprof/gpuprof.h",
    )
    assert {"gpuprof_start", "GPUPROF_SCOPE"} < of_c
    assert of_c - words(r"\w+", "tests/programs/whole_api.c") == set()
    of_cc = words(
        r"\n(?:class|inline \S+) (\w+)(?: \{\n |\()", "include/gpuprof/gpuprof.hpp"
    )
    of_cc |= words(r"\bk[A-Z]\w+|(?<=\boptions\.)\w+", "include/gpuprof/options.hpp")
    assert {"Session", "snapshot", "kBlock", "replay"} < of_cc
    assert of_cc - words(r"\w+", "tests/programs/whole_api.cc") == set()


def test_the_rest_of_the_c_interface():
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


def test_the_rest_of_the_cpp_interface():
    run(BIN / "whole_api_cc", "rest")
    assert column(by_name("scopes", "rest.gpuprof"), "count") == {"range": 1}
    assert report("overview", "rest.gpuprof")[0]["snapshot_reason"]

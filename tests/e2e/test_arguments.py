"""Tests named arguments, declared work and requests, from the macros to every export.

The programs tests/programs/annotated*.cc are built to have the expected times.
"""

import json
import sqlite3
from pathlib import Path

import pytest
from browser import open_page
from conftest import (
    BIN,
    by_name,
    gpuprof,
    line_of,
    report,
    run,
    simulator,
    table,
    unsanitized,
)
from perfetto import in_perfetto

TRACE = "run.gpuprof"
ODD_SOLVER = "=gm<b>res"


def record(*arguments, **options):
    env = {"GPUPROF_OUTPUT": TRACE, "GPUPROF_CLOCK": "system"}
    return run(BIN / "annotated", *arguments, env=env | options)


def record_gpu(**options):
    run(BIN / "annotated_gpu", env=simulator(GPUPROF_OUTPUT=TRACE, **options))


def rows(name, *flags, keys, trace=TRACE):
    return sorted(table(report(name, trace, *flags), *keys.split()), key=str)


@unsanitized
def test_by_splits_a_scope_and_the_scopes_inside_it():
    record("multigrid")
    assert rows(
        "scopes", "--by=level", "--name=smooth", keys="by_level count total_ns"
    ) == [
        (0, 10, 1_000_000),
        (1, 10, 500_000),
        (2, 10, 250_000),
    ]
    assert rows("scopes", "--by=level", "--name=cycle", keys="by_level count") == [
        (None, 10)
    ]
    assert rows("scopes", "--by=level", "--name=output", keys="by_level count") == [(1, 1)]
    both = rows("tree", "--by=solver,level", "--name=grid", keys="by_solver by_level count")
    solvers = [(ODD_SOLVER, 6), ("cg", 4)]
    assert both == [(name, level, count) for name, count in solvers for level in range(3)]
    assert rows("marks", "--by=first", keys="by_first count") == [(0, 27), (1, 3)]


@pytest.mark.parametrize(
    ("conditions", "count"),
    [
        (["level=1"], 10),
        (["level!=1"], 20),
        (["level>=1", "solver=cg"], 8),
        (["level<0.5"], 10),
        (["dt=0.1"], 30),
        (["value>6"], 9),
        ([f"solver=={ODD_SOLVER}"], 18),
        (["level=x"], 0),
    ],
)
def test_where_selects_scopes(conditions, count):
    record("multigrid")
    flags = [f"--where={condition}" for condition in conditions]
    assert (
        sum(row["count"] for row in report("scopes", TRACE, "--name=smooth", *flags))
        == count
    )
    assert sum(row["count"] for row in report("marks", TRACE, *flags)) == count


def test_mistakes_in_by_and_where_are_named():
    record("multigrid")
    assert 'has the argument "levle"' in gpuprof("stats", TRACE, "--by=levle").stderr
    assert "not a condition" in gpuprof("stats", TRACE, "--where=level", status=2).stderr
    assert (
        "not to steps"
        in gpuprof("stats", TRACE, "--by=level", "-r", "steps", status=1).stderr
    )


def test_text_stays_text_in_csv():
    record("multigrid")
    csv = gpuprof("stats", TRACE, "-r", "scopes", "--by=solver", "-f", "csv").stdout
    assert f",'{ODD_SOLVER}," in csv


def test_scopes_have_their_source_line():
    record("multigrid")
    cycle = by_name("scopes", TRACE)["cycle"]
    assert cycle["source"] == line_of("annotated.cc", "cycle", "programs")
    assert cycle["source_path"].endswith(f"tests/programs/{cycle['source']}")


@unsanitized
@pytest.mark.parametrize("detail", ["full", "summary"])
def test_work_gives_rates_on_the_host(detail):
    record("multigrid", GPUPROF_DETAIL=detail)
    assert rows("work", keys="name kind count amount total_ns host_per_s gpu_per_s") == [
        ("output", "items", 1, 30, 60_000, pytest.approx(30 / 60e-6), None),
        ("smooth", "bytes", 30, 140_000, 1_750_000, pytest.approx(8e7), None),
        ("smooth", "fp64_flops", 30, 3e7, 1_750_000, pytest.approx(3e7 / 1.75e-3), None),
    ]


@pytest.mark.parametrize("detail", ["full", "summary"])
def test_work_gives_rates_over_gpu_time(detail):
    record_gpu(GPUPROF_DETAIL=detail)
    assert rows("work", keys="name kind gpu_ns gpu_per_s") == [
        ("axpy", "bytes", pytest.approx(12e6, 1e-3), pytest.approx(1e12, 1e-3)),
        ("axpy", "fp32_flops", pytest.approx(12e6, 1e-3), pytest.approx(2e9 / 12e-3, 1e-3)),
        ("launch only", "items", pytest.approx(5e8, 1e-3), pytest.approx(2000, 1e-3)),
    ]
    work = by_name("work", TRACE)
    assert work["launch only"]["host_per_s"] is None
    # A summary does not say whether a scope waited for its GPU work.
    assert (work["axpy"]["host_per_s"] is None) == (detail == "summary")


def test_kernels_take_the_arguments_of_the_scopes_around_their_launch():
    record_gpu()
    assert rows("kernels", "--by=level", "--name=axpy", keys="by_level total_ns") == [
        (0, pytest.approx(4e6, 1e-3)),
        (1, pytest.approx(8e6, 1e-3)),
    ]
    assert rows("kernels", "--where=requests=3", keys="name") == [("attention",)]


def test_declared_work_is_on_the_roofline():
    record_gpu()
    (row,) = report("roofline", TRACE)
    assert (row["name"], row["precision"], row["declared"]) == ("axpy", "fp32", True)
    assert row["flops_per_byte"] == pytest.approx(1 / 6)
    # The simulator has the properties of an H100 SXM. These peaks are from its data sheet.
    assert row["peak_flops_per_s"] == pytest.approx(67e12, 0.01)
    assert row["peak_bytes_per_s"] == pytest.approx(3.35e12, 0.01)
    assert (row["roof"], row["roof_share"]) == ("bandwidth", pytest.approx(1 / 3.35, 0.01))


@unsanitized
def test_requests_are_divided_into_waiting_own_and_batch_time():
    record("serve")
    (row,) = report("requests", TRACE)
    assert (row["name"], row["count"], row["open"], row["max_ns"]) == (
        "GET",
        200,
        1,
        590_000,
    )
    assert (
        row["median_ns"] == row["p90_ns"] == row["p99_ns"] == pytest.approx(90_000, 0.008)
    )
    # A request also waits for the other's 10 us of parsing and 5 us of answering.
    assert (row["waiting_ns"], row["own_ns"], row["batch_ns"]) == (40_000, 15_000, 40_000)
    assert (row["mean_ns"], row["gpu_ns"]) == (95_000, None)
    first, *others = report("requests-tail", TRACE)
    assert (first["activity"], first["name"]) == ("queued before", "decode")
    assert (first["slow_count"], first["extra_ns"], first["share"]) == (2, 500_000, 1)
    assert {row["extra_ns"] for row in others} == {0}
    slowest = report("requests-slowest", TRACE)
    assert (len(slowest), {row["id"] for row in slowest[:2]}) == (100, {70, 71})


def test_a_request_gets_its_share_of_a_batchs_kernels():
    record_gpu()
    shares = {row["id"]: row["gpu_ns"] for row in report("requests-slowest", TRACE)}
    assert shares == pytest.approx({1: 350_000, 2: 250_000, 3: 250_000, 4: 250_000}, 1e-3)


def exported_arguments(*flags):
    gpuprof("export", TRACE, "-o", "out.jsonl", *flags)
    events = map(json.loads, Path("out.jsonl").read_text().splitlines())
    return [json.loads(event["arguments"]) for event in events if "arguments" in event]


def test_keys_may_change_at_a_call_site_and_text_need_not_end_in_a_nul():
    record("keys")
    same = {"k0": 1, "k6": 2}
    assert exported_arguments() == [same, same, {"k1": 2}, {"tag": "ok"}]


def test_values_over_the_limits_are_shortened_and_counted():
    record("odd")
    (arguments,) = exported_arguments()
    assert arguments == {
        "text": "x" * 512,
        "nan": None,
        "bytes": -1,
        "empty": "",
        "lines": "a\nb\\xff",
        "min": -(2**63),
        "requests": list(range(2**63 - 1025, 2**63 - 1)),
    }
    assert report("overview", TRACE)[0]["lost_arguments"] == 2
    assert report("work", TRACE) == []
    assert rows("scopes", "--by=nan,empty,lines", keys="by_nan by_empty by_lines") == [
        ("nan", "", "a\nb\\xff")
    ]
    gpuprof("export", TRACE, "-o", "out.json")
    events = json.loads(Path("out.json").read_text())["traceEvents"]
    assert [e["args"]["arguments"] for e in events if e["name"] == "odd"] == [arguments]


@pytest.mark.parametrize("case", ["multigrid", "serve", "odd", "steps"])
@pytest.mark.parametrize("detail", ["full", "summary"])
def test_native_export_gives_the_same_reports(case, detail):
    record(case, GPUPROF_DETAIL=detail)
    gpuprof("export", TRACE, "-o", "copy.gpuprof")
    for name in ["scopes", "work", "requests", "requests-tail", "metadata", "steps"]:
        assert report(name, "copy.gpuprof") == report(name, TRACE), name
    flags = ["--by=level,solver,text"]
    assert report("tree", "copy.gpuprof", *flags) == report("tree", TRACE, *flags)


def test_sqlite_has_arguments_sources_and_metadata():
    record("multigrid")
    gpuprof("export", TRACE, "-o", "out.sqlite")
    query = sqlite3.connect("out.sqlite").execute
    assert query(
        "select arguments.value, count(*) from scopes join arguments on event = id "
        "where name = 'grid' and key = 'solver' group by 1"
    ).fetchall() == [(ODD_SOLVER, 18), ("cg", 12)]
    ((file, line),) = query(
        "select file, line from sources join names using (name_id) where name = 'grid'"
    )
    assert f"{file}:{line}" == by_name("scopes", TRACE)["grid"]["source_path"]
    assert query("select key, value from metadata where kind = 'user'").fetchall() == [
        ("deck", "sedov.in")
    ]


@pytest.mark.tools
def test_otf2_has_arguments_sources_and_metadata():
    record("multigrid")
    gpuprof("export", TRACE, "-o", "out.otf2")
    text = run("otf2-print", "--warnings-as-errors", "-A", "out.otf2").stdout
    assert text.count('STRING; "cg"') == 12
    assert "annotated.cc" in text
    assert "sedov.in" in text


@pytest.mark.browser
@pytest.mark.tools
@unsanitized
def test_perfetto_shows_arguments_and_the_flows_of_requests():
    record("serve")
    gpuprof("export", TRACE, "-o", "out.pftrace")
    with in_perfetto("out.pftrace") as query:
        assert query(
            "select count(*) from slice where name = 'parse' and "
            "extract_arg(arg_set_id, 'debug.request') = 70"
        ) == [(1,)]
        assert query(
            "select b.name, count(*), sum(a.name = 'decode') from flow "
            "join slice a on a.id = slice_out join slice b on b.id = slice_in "
            "where b.name in ('decode', 'answer') group by 1"
        ) == [("answer", 200, 200), ("decode", 200, 0)]


@pytest.mark.browser
@unsanitized
def test_page_shows_arguments_and_follows_a_request():
    record("serve", GPUPROF_METADATA="deck=<img>")
    gpuprof("report", TRACE)
    with open_page() as page:
        page.get_by_label("Search the timeline").fill("parse")
        page.keyboard.press("Enter")
        assert "request 0" in page.inner_text(".details")
        page.get_by_role("button", name="Follow request 0").click()
        assert "requests 0 1" in page.inner_text(".details")
        assert "queued before" in page.inner_text("#table-requests-tail")
        assert "<img>" in page.inner_text("#table-metadata")

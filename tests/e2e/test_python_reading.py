"""Tests reading traces from Python: as Arrow tables, Parquet and TensorBoard scalars.

The expected values come from `gpuprof stats` on the same trace, or from the recordings'
expected.json.

The recordings are traces from real GPUs, kept outside the repository (see recordings.py).
Timeline (timeline.py) takes microseconds: kernel(launch, start, end) adds a 2 us launch
call and its kernel.
"""

import json
import sys
from datetime import timedelta
from pathlib import Path

import duckdb
import gpuprof
import polars
import pyarrow as pa
import pytest
from conftest import BIN, all_reports, report, run, simulator, wait_until
from recordings import FILES, TRACES, needs_recordings
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.util.tensor_util import make_ndarray
from timeline import US, Timeline, training_loop

pytestmark = [
    pytest.mark.python,
    pytest.mark.filterwarnings("ignore::gpuprof.TraceWarning"),
]


def simulated_job(ranks):
    """Records gpu_mix on the simulator once per rank, and returns the opened trace."""
    for rank in range(ranks):
        rank_env = {"RANK": str(rank), "WORLD_SIZE": str(ranks)}
        run(BIN / "gpu_mix", env=simulator(GPUPROF_OUTPUT="job", **rank_env))
    return gpuprof.read("job")


def test_every_report_matches_the_command_line():
    tables = simulated_job(2).reports(all_reports().split(","))
    assert len(tables["kernels"]) > 0
    for name in all_reports().split(","):
        assert tables[name].to_pylist() == report(name, Path("job").absolute()), name


def test_empty_report_has_the_same_schema_as_a_full_one():
    full = simulated_job(1).stats("kernels")
    with gpuprof.profile("run.gpuprof") as idle:
        pass
    assert len(idle.stats("kernels")) == 0
    assert idle.stats("kernels").schema == full.schema
    assert full.schema.field("total_ns").type == pa.int64()


@needs_recordings
@pytest.mark.parametrize("folder", ["kineto", "nsys"])
def test_real_traces_load_into_pandas_polars_and_duckdb(folder):
    name, known = max(
        (
            (name, entry["computed"])
            for name, entry in FILES.items()
            if name.startswith(f"{folder}/") and "kernel_count" in entry.get("computed", {})
        ),
        key=lambda pair: pair[1]["kernel_count"],
    )
    trace = gpuprof.read(TRACES / name)
    expected = (known["kernel_count"], known["kernel_total_ns"])
    frame = trace.stats("kernels").to_pandas()
    assert (frame["count"].sum(), frame["total_ns"].sum()) == expected
    events = polars.from_arrow(trace.events(["kernel"]))
    assert (len(events), events["duration_ns"].sum()) == expected
    query = "SELECT count(*), sum(duration_ns) FROM events WHERE kind = 'kernel'"
    assert duckdb.from_arrow(trace.batches()).query("events", query).fetchall() == [
        expected
    ]


def test_large_trace_is_read_in_batches():
    with gpuprof.profile("run.gpuprof", buffer="64M") as recording:
        for number in range(300_000):
            with gpuprof.scope("scope", number):
                pass
    sums = [sum(batch["integer"].to_pylist()) for batch in recording.batches()]
    assert len(sums) > 1
    assert sum(sums) == sum(range(300_000))


@pytest.mark.parametrize("program", ["annotated_gpu", "cut_workload", "whole_api_cc"])
def test_events_equal_the_json_lines_export(program):
    run(BIN / program, env=simulator(GPUPROF_OUTPUT="run.gpuprof"))
    lines = run(BIN / "gpuprof", "export", "run.gpuprof", "-f", "jsonl", "-o", "-").stdout
    events = gpuprof.read("run.gpuprof").events()
    events.validate(full=True)
    assert events.to_pylist() == [
        dict.fromkeys(events.column_names) | json.loads(line) for line in lines.splitlines()
    ]


def test_duckdb_reads_parquet_partitioned_by_rank():
    simulated_job(3).write_parquet("events")
    assert {path.name for path in Path("events").iterdir()} == {
        f"rank={rank}" for rank in range(3)
    }
    rows = duckdb.sql("""
        SELECT rank, count(*), sum(duration_ns)
        FROM read_parquet('events/*/*.parquet', hive_partitioning = true)
        WHERE kind = 'kernel' GROUP BY rank ORDER BY rank""").fetchall()
    for rank in range(3):
        kernels = report("kernels", "job", "--rank", rank)
        sums = (sum(row[key] for row in kernels) for key in ("count", "total_ns"))
        assert rows[rank] == (rank, *sums)


def test_write_parquet_overwrites_nothing_and_leaves_no_partial_output():
    trace = simulated_job(1)
    with pytest.raises(gpuprof.Error, match="not an empty folder"):
        trace.write_parquet("job")
    Path("bad.json").write_text("nonsense")
    with pytest.raises(gpuprof.Error, match="bad.json"):
        gpuprof.read("bad.json").write_parquet("events")
    assert {path.name for path in Path().iterdir()} == {"job", "bad.json"}


def test_time_and_rank_filters_apply():
    t = Timeline()
    t.scope("early", 0, 10)
    t.scope("late", 2000, 2010)
    late = gpuprof.read(t.save("t.json"), since=timedelta(milliseconds=1)).stats("scopes")
    assert late.select(["name", "total_ns"]).to_pylist() == [
        {"name": "late", "total_ns": 10 * US}
    ]
    assert simulated_job(2).stats("overview", rank=1)["rank"].to_pylist() == [1]


def test_errors_name_the_invalid_argument():
    with pytest.raises(gpuprof.Error, match="nowhere.json does not exist"):
        gpuprof.read("nowhere.json")
    with pytest.raises(gpuprof.Error, match="kernals"):
        simulated_job(1).stats("kernals")
    with pytest.raises(gpuprof.Error, match="rank is empty"):
        gpuprof.read("job", rank=[])


def test_missing_rank_gives_a_warning_also_in_notebook_html():
    trace = simulated_job(3)
    Path(trace.stats("overview")["file"][1].as_py()).unlink()
    with pytest.warns(gpuprof.TraceWarning, match="no trace of rank 1"):
        trace.stats("kernels")
    assert "no trace of rank 1" in trace._repr_html_()


def test_notebook_html_escapes_names():
    with gpuprof.profile("run.gpuprof") as recording, gpuprof.scope("<b>bold</b>"):
        pass
    page = recording._repr_html_()
    assert "&lt;b&gt;bold&lt;/b&gt;" in page
    assert "<b>" not in page


def scalars(folder):
    """Returns {tag: [(step, value), ...]}, as TensorBoard's own reader loads them."""
    if not Path(folder).exists():
        return {}
    events = EventAccumulator(folder, {"tensors": 0}).Reload()
    return {
        tag: [(e.step, make_ndarray(e.tensor_proto).item()) for e in events.Tensors(tag)]
        for tag in events.Tags()["tensors"]
    }


def test_tensorboard_gets_scalars_while_the_job_runs():
    def train(steps):
        for step in steps:
            gpuprof.counter("loss", 100 - step)
            gpuprof.step()

    with gpuprof.profile("run.gpuprof", tensorboard="logs"):
        gpuprof.step()
        train(range(5))
        wait_until(lambda: len(scalars("logs").get("counters/loss", [])) >= 5)
        assert scalars("logs")["counters/loss"] == [(n, 100 - n) for n in range(5)]
        train(range(5, 8))
    read = scalars("logs")
    assert read["counters/loss"] == [(n, 100 - n) for n in range(8)]
    assert read["step/time_ms"] == [
        (row["step"], pytest.approx(row["duration_ns"] / 1e6))
        for row in report("steps", "run.gpuprof")
    ]


def test_tensorboard_gets_gpu_utilization_per_step():
    t = Timeline()
    for step, busy in enumerate([250, 500]):
        begin = 1000 * step
        t.scope(f"ProfilerStep#{step + 7}", begin, begin + 1000)
        t.kernel(begin + 10, begin + 100, begin + 100 + busy)
    run(sys.executable, "-m", "gpuprof.tensorboard", t.save("t.json"), "logs")
    assert scalars("logs") == {
        "step/time_ms": [(7, 1), (8, 1)],
        "step/gpu_utilization": [(7, 0.25), (8, 0.5)],
    }


def test_whatif_takes_its_changes_as_arguments():
    trace = gpuprof.read(training_loop(loading=[300] * 5).save())
    (row,) = trace.whatif(scale={"load_batch": 0.5}).to_pylist()
    assert (row["measured_ns"], row["predicted_ns"]) == (4_500_000, 3_750_000)

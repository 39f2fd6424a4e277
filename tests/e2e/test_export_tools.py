"""Opens each export format with the tool that it is meant for.

The tools are Perfetto, Holistic Trace Analysis, sqlite3 and otf2-print. Their counts and
totals must equal those of `gpuprof stats` on the original trace.

training_loop() (timeline.py) has five steps, numbered from 10. Each loads data for 300 us
(step 13 for 900 us). Then, in a scope "round" of 600 us, it copies for 50 us, runs "gemm"
for 400 us and all-reduces for 100 us.

In Perfetto's SQL, a slice is a timed event, a track is a row of slices, and a flow is an
arrow between two slices. The recordings are traces from real GPUs (see recordings.py).
"""

import collections
import json
import re
import sys
from pathlib import Path

import pytest
from conftest import BIN, SOURCE, gpuprof, report, run
from launchers import matrix, profile_job, run_case
from perfetto import in_perfetto
from recordings import EXPECTED, TRACES, needs_recordings
from timeline import training_loop

CLOVERLEAF = TRACES / "nsys/a100_cloverleaf_2024.sqlite.gz"
DLRM = TRACES / "kineto/dlrm_8rank_v100"
# The category of an exported event, and the report that sums such events.
KINDS = {"kernel": "kernels", "copy": "copies", "call": "api", "scope": "scopes"}


def stats_totals(name, *trace):
    """Returns {name: (count, total_ns)} from a report of `gpuprof stats`."""
    found = collections.defaultdict(lambda: (0, 0))
    for row in report(name, *trace):
        key = row.get("name", row.get("kind"))
        found[key] = (found[key][0] + row["count"], found[key][1] + row["total_ns"])
    return {key: value for key, value in found.items() if value[0]}


def sqlite(sql):
    """Runs a query on out.sqlite with the sqlite3 command, and returns its rows."""
    text = run("sqlite3", "-json", "out.sqlite", sql).stdout
    return [tuple(row.values()) for row in json.loads(text or "[]")]


def otf2_events():
    """Returns (kind, location, time, attributes) for each event of out.otf2."""
    result = run("otf2-print", "--warnings-as-errors", "out.otf2")
    assert result.stderr == ""
    lines = re.findall(r"^([A-Z_]+) +(\d+) +(\d+) *(.*)$", result.stdout, re.MULTILINE)
    return [(kind, int(location), int(time), rest) for kind, location, time, rest in lines]


def otf2_totals():
    """Returns {region: (count, total_ns)}, and checks that ENTER and LEAVE nest."""
    stacks = collections.defaultdict(list)
    found = collections.defaultdict(lambda: (0, 0))
    for kind, location, time, rest in otf2_events():
        if kind == "ENTER":
            stacks[location].append((rest, time))
        elif kind == "LEAVE":
            entered, begin = stacks[location].pop()
            assert entered == rest
            name = re.fullmatch(r'Region: "(.*)" <\d+>', rest)[1]
            found[name] = (found[name][0] + 1, found[name][1] + time - begin)
    assert not any(stacks.values())
    return found


def check_totals(query, source, kind, trace):
    """Compares the totals from an SQL `query` function with those of `gpuprof stats`.

    `source` is the SQL for the sum and its table, and `kind` is the category column.
    """
    assert stats_totals("kernels", trace)
    for category, name in KINDS.items():
        kinds = "'scope', 'range'" if category == "scope" else f"'{category}'"
        rows = query(
            f"select name, count(*), {source} where {kind} in ({kinds}) group by name"
        )
        assert {row[0]: row[1:] for row in rows} == stats_totals(name, trace), name


@pytest.mark.browser
@needs_recordings
@pytest.mark.parametrize("trace", [CLOVERLEAF, DLRM], ids=["cloverleaf", "dlrm"])
def test_perfetto_has_the_same_counts_and_totals(trace):
    gpuprof("export", trace, "-o", "out.pftrace")
    launched = sum(row["count"] for row in report("launches", trace))
    assert launched > 0
    with in_perfetto("out.pftrace") as query:
        check_totals(query, "sum(dur) from slice", "category", trace)
        ends = "flow join slice a on a.id = slice_out join slice b on b.id = slice_in"
        assert query(
            f"select count(*) from {ends} "
            "where a.category = 'call' and b.category = 'kernel'"
        ) == [(launched,)]


@pytest.mark.mpi
@pytest.mark.browser
def test_perfetto_shows_each_message_as_a_flow_despite_clock_offsets():
    # built_cube writes the traces of 3 x 3 x 3 ranks, each of which sends to 6
    # neighbours. The nodes' clocks are 3 ms apart.
    run(BIN / "built_cube", 3, "job")
    gpuprof("export", "job", "-o", "out.pftrace.gz")
    with in_perfetto("out.pftrace.gz") as query:
        rows = query("""
            select p.name, q.name, count(*), min(b.ts - a.ts) from flow
            join slice a on a.id = slice_out join slice b on b.id = slice_in
            join process_track t on t.id = a.track_id join process p on p.upid = t.upid
            join process_track u on u.id = b.track_id join process q on q.upid = u.upid
            group by 1, 2""")
    flows = {(int(a.split()[1]), int(b.split()[1])): count for a, b, count, _ in rows}
    assert flows == {pair: count for pair, (_, count) in matrix().items()}
    assert len(flows) == 27 * 6
    assert min(row[3] for row in rows) >= 0


@pytest.mark.browser
def test_perfetto_shows_counters_marks_values_and_warnings():
    run(BIN / "whole_api_cc")
    run(BIN / "misbehave", "odd-names", status=7, env={"GPUPROF_OUTPUT": "odd.gpuprof"})
    gpuprof("export", "run.gpuprof", "odd.gpuprof", "-o", "out.pftrace")
    with in_perfetto("out.pftrace") as query:
        assert (
            query("select name, value from counter join track on track.id = track_id")
            == [("loss", 0.25)] * 3
        )
        assert query(
            "select name, count(*) from slice where category in ('mark', 'step') group by 1"
        ) == [("checkpoint", 3), ("step", 3)]
        assert query(
            "select extract_arg(arg_set_id, 'debug.value') from slice where name = 'layer'"
        ) == [(0,), (1,), (2,)]
        names = {name for (name,) in query("select name from slice")}
    assert {'a,"b"\nc', "前向"} < names
    assert any("traces have no rank" in name for name in names)


@pytest.mark.browser
def test_perfetto_loads_the_json_export():
    gpuprof("export", training_loop().save(), "-o", "out.json")
    with in_perfetto("out.json") as query:
        assert query("select count(*), sum(dur) from slice where name = 'gemm'") == [
            (5, 2_000_000)
        ]
        # One flow per launch: five steps with a copy and two kernels each.
        assert query("select count(*) from flow") == [(15,)]


HTA = """
import json, sys
from hta.trace_analysis import TraceAnalysis
analysis = TraceAnalysis(trace_dir=sys.argv[1])
rows = analysis.get_temporal_breakdown(visualize=False).sort_values("rank")
kinds = analysis.get_gpu_kernel_breakdown(visualize=False)[0]
idle = analysis.get_idle_time_breakdown(ranks=[0], visualize=False)[0]
idle = idle.sort_values(["stream", "idle_category"])
work = {rank: int((all["stream"] > 0).sum()) for rank, all in analysis.t.traces.items()}
tables = [table.to_dict("records") for table in (rows, kinds, idle)]
json.dump([*tables, work], open("hta.out", "w"))
"""


def holistic_trace_analysis(folder):
    """Returns HTA's results for the traces in `folder`, as a list of four items.

    They are the temporal, kernel and idle-time breakdowns, and {rank: GPU operations}.
    """
    settings = {"PYTHONPATH": str(SOURCE / ".deps/hta"), "HTA_DISABLE_NS_ROUNDING": "1"}
    run(sys.executable, "-c", HTA, folder, env=settings)
    return json.loads(Path("hta.out").read_text())


@pytest.mark.tools
@needs_recordings
def test_holistic_trace_analysis_gives_the_same_results_for_export_and_original():
    Path("out").mkdir()
    gpuprof("export", DLRM, "-o", "out/job.json")
    exported = holistic_trace_analysis("out")
    assert len(exported[0]) == 8
    assert exported == holistic_trace_analysis(DLRM)


@pytest.mark.tools
@needs_recordings
def test_holistic_trace_analysis_reads_a_converted_nsys_trace():
    Path("out").mkdir()
    gpuprof("export", CLOVERLEAF, "-o", "out/run.json")
    (times,), _, _, work = holistic_trace_analysis("out")
    (device,) = report("devices", CLOVERLEAF)
    assert work == {"0": report("overview", CLOVERLEAF)[0]["gpu_ops"]}
    assert times["compute_time(us)"] * 1000 == pytest.approx(device["compute_ns"], abs=1)
    assert times["idle_time(us)"] * 1000 == pytest.approx(device["idle_ns"], abs=1)


@pytest.mark.tools
@needs_recordings
@pytest.mark.parametrize("trace", [CLOVERLEAF, DLRM], ids=["cloverleaf", "dlrm"])
def test_sqlite_and_otf2_have_the_same_counts_and_totals(trace):
    gpuprof("export", trace, "-o", "out.sqlite")
    assert sqlite("pragma integrity_check") == [("ok",)]
    assert sqlite("pragma foreign_key_check") == []
    check_totals(sqlite, "sum(duration_ns) from named", "kind", trace)
    assert dict(sqlite("select name, sum(bytes) from copies group by name")) == {
        row["kind"]: row["bytes"] for row in report("copies", trace)
    }
    gpuprof("export", trace, "-o", "out.otf2")
    regions = otf2_totals()
    for name in KINDS.values():
        expected = stats_totals(name, trace)
        assert {key: regions[key] for key in expected} == expected


@pytest.mark.tools
@needs_recordings
def test_sqlite_export_has_the_reference_kernel_count():
    gpuprof("export", CLOVERLEAF, "-o", "out.sqlite")
    known = EXPECTED["a100_cloverleaf_2024"]
    assert sqlite("select count(*) from kernels") == [(known["kernel_count"],)]


@pytest.mark.tools
def test_sqlite_export_matches_the_documented_query_and_columns():
    page = (SOURCE / "docs/export.md").read_text()
    gpuprof("export", training_loop().save(), "-o", "out.sqlite")
    (query,) = re.findall(r"```sql\n(.*?)```", page, re.DOTALL)
    # The kernels start 56 and 457 us after their launch calls begin.
    assert sorted(sqlite(query)) == [("gemm", 5, 56_000), ("ncclAllReduce", 5, 457_000)]
    columns = sqlite(
        "select m.name as t, c.name from sqlite_master m, pragma_table_info(m.name) c "
        "where m.type != 'index'"
    )
    assert {word for pair in columns for word in pair if f"`{word}`" not in page} == set()
    children = (
        "select c.name, count(*) from scopes c join scopes p on p.id = c.parent group by 1"
    )
    assert sqlite(children) == [("load_batch", 5), ("round", 5)]


@pytest.mark.mpi
@pytest.mark.tools
def test_messages_in_otf2_and_sqlite_match_the_communication_matrix():
    profile_job("openmpi", 4, BIN / "every_call_openmpi")
    gpuprof("export", "job", "-o", "out.otf2")
    sent = collections.Counter()
    received = collections.Counter()
    kinds = collections.Counter()
    for kind, location, _, rest in otf2_events():
        kinds[kind] += 1
        # An OTF2 location is a thread or stream. The low 32 bits of its id give its
        # process.
        rank = location % 2**32
        if found := re.match(r"(Receiver|Sender): (\d+) .*Length: (\d+)", rest):
            if found[1] == "Receiver":
                sent[rank, int(found[2])] += int(found[3])
            else:
                received[int(found[2]), rank] += int(found[3])
    assert sent == received == {pair: size for pair, (size, _) in matrix().items()}
    assert kinds["MPI_ISEND"] == kinds["MPI_ISEND_COMPLETE"] > 0
    assert kinds["MPI_COLLECTIVE_BEGIN"] == kinds["MPI_COLLECTIVE_END"] > 0
    gpuprof("export", "job", "--rank", "2", "-o", "out.otf2")
    assert {location % 2**32 for _, location, _, _ in otf2_events()} == {0}

    gpuprof("export", "job", "-o", "out.sqlite")
    rows = sqlite("""select rank, peer, sum(x.bytes), count(*) from exchanges x
                     join scopes on id = event where x.kind = 'send' group by 1, 2""")
    assert {row[:2]: row[2:] for row in rows} == matrix()


@pytest.mark.tools
def test_otf2_has_counters_and_overlapping_work_on_one_stream():
    loop = training_loop()
    loop.kernel(1, 400, 900, "beside")
    loop.events.append({"ph": "C", "name": "loss", "ts": 7, "args": {"value": 0.5}})
    gpuprof("export", loop.save(), "-o", "out.otf2")
    assert otf2_totals()["beside"] == (1, 500_000)
    ((_, _, time, text),) = (event for event in otf2_events() if event[0] == "METRIC")
    assert time == 7000
    assert re.search(r'"loss".* 0.5', text)


def test_folded_stacks_are_weighted_by_cpu_or_gpu_time():
    loop = training_loop(loading=[300])
    loop.scope("a;b\n", 10, 30)
    trace = loop.save()
    assert gpuprof("export", trace, "-f", "folded", "-o", "-").stdout.splitlines() == [
        "ProfilerStep;round 600000",
        "ProfilerStep;load_batch 280000",
        r"ProfilerStep;load_batch;a\x3bb\x0a 20000",
    ]
    gpuprof("export", trace, "--weight", "gpu", "-o", "gpu.folded")
    assert Path("gpu.folded").read_text() == "ProfilerStep;round 550000\n"


@pytest.mark.mpi
@pytest.mark.tools
def test_otf2_location_of_a_rank_is_the_thread_that_calls_mpi():
    run_case("openmpi", 2, "threads-helper")
    gpuprof("export", "job", "-o", "out.otf2")
    senders = {location for kind, location, *_ in otf2_events() if kind == "MPI_SEND"}
    definitions = run("otf2-print", "-G", "out.otf2").stdout.splitlines()
    (world,) = (line for line in definitions if "COMM_LOCATIONS" in line)
    assert {
        int(location) for location in re.findall(r"<(\d+)>", world.split("Members")[1])
    } == senders
    assert min(senders) > 1  # Not the first thread.

"""Tests arguments, domains, source lines, totals and overlapping profiles in Python."""

import asyncio
import contextlib
import inspect
import json
import sys
import threading

import gpuprof
import pytest
from conftest import by_name, profile, report, scope_counts, table

pytestmark = [pytest.mark.python, pytest.mark.filterwarnings("ignore:GPU activity was not")]
TRACE = "run.gpuprof"


def next_line():
    return f"test_python_arguments.py:{inspect.currentframe().f_back.f_lineno + 1}"


def test_keywords_are_arguments():
    with gpuprof.profile(TRACE) as recording:
        for level in range(2):
            with gpuprof.scope("grid", level=level, dt=0.5, solver="cg", bytes=100):
                gpuprof.mark("visit", first=level == 0)
    rows = recording.stats(
        "scopes", by=["level", "dt", "solver"], where="level>0"
    ).to_pylist()
    assert table(rows, "by_level", "by_dt", "by_solver") == [(1, 0.5, "cg")]
    assert recording.stats("marks", where=["level=0", "first=1"])["count"].to_pylist() == [
        1
    ]
    assert recording.stats("work")["amount"].to_pylist() == [200]
    texts = recording.events(["mark"])["arguments"].to_pylist()
    assert [json.loads(text) for text in texts] == [{"first": 1}, {"first": 0}]


def test_bad_arguments_do_not_fail_the_program_only_while_it_records():
    with pytest.raises(TypeError, match="at most 8"):
        gpuprof.scope("many", **dict.fromkeys("abcdefghi", 1))
    with gpuprof.profile(TRACE), pytest.warns(RuntimeWarning, match="ignores this"):
        gpuprof.mark("odd", shape=(1, 2))
    assert by_name("marks", TRACE)["odd"]["count"] == 1


def test_scopes_have_their_source_line():
    lines = {"decorated": next_line()}
    decorated = gpuprof.scope("decorated", level=1)(lambda: None)
    with gpuprof.profile(TRACE), contextlib.ExitStack() as stack:
        for _ in range(2):
            lines["block"] = next_line()
            with gpuprof.scope("block"):
                decorated()
        stack.enter_context(gpuprof.scope("entered elsewhere"))
    sources = {name: row["source"] for name, row in by_name("scopes", TRACE).items()}
    assert sources == lines | {"entered elsewhere": None}


def test_domains_have_levels():
    coarse, fine, finest = (gpuprof.Domain("solver", level) for level in (1, 2, 3))
    smooth = fine.scope("smooth")(lambda: None)
    with (
        gpuprof.profile(TRACE, domains="solver=2"),
        coarse.scope("solve"),
        finest.scope("dot"),
    ):
        smooth()
    assert sorted(table(report("scopes", TRACE), "domain", "name")) == [
        ("solver", "smooth"),
        ("solver", "solve"),
    ]


def test_requests_are_followed_across_tasks_and_threads():
    def decode(ids):
        with gpuprof.scope("decode", requests=ids):
            pass

    async def handle(name):
        with gpuprof.scope("handle", request=name):
            await asyncio.sleep(0.02)

    async def serve():
        tasks = [asyncio.create_task(handle(name)) for name in "ab"]
        await asyncio.sleep(0)
        worker = threading.Thread(target=decode, args=[["a", "b"]])
        worker.start()
        worker.join()
        await asyncio.gather(*tasks)

    with gpuprof.profile(TRACE):
        asyncio.run(serve())
    (row,) = report("requests", TRACE)
    assert (row["name"], row["count"]) == ("handle", 2)
    assert row["batch_ns"] > 0 == row["waiting_ns"]
    assert row["mean_ns"] >= 19e6


def test_any_collection_of_integers_is_a_batch():
    big = 2**63 + 7
    with gpuprof.profile(TRACE):
        for ids in [range(2), {2: "a", 3: "b"}.keys(), [4, big], [5, 6.5]]:
            gpuprof.mark("decode", requests=ids)
    ids = {row["id"] for row in report("requests-slowest", TRACE)}
    assert ids == {0, 1, 2, 3, 4, big - 2**64}


def test_metadata_option_applies_to_its_own_recording():
    for trace, entry in [("first.gpuprof", "deck=a"), (TRACE, "mesh=b")]:
        with gpuprof.profile(trace, metadata=entry):
            pass
    rows = report("metadata", TRACE)
    assert [row["key"] for row in rows if row["kind"] == "user"] == ["mesh"]
    assert sys.version.split()[0] in [
        row["value"] for row in rows if row["key"] == "Python"
    ]


def test_recording_ends_with_the_last_profile():
    with contextlib.ExitStack() as second:
        with gpuprof.profile(TRACE):
            assert second.enter_context(gpuprof.profile()).status
        with gpuprof.scope("after the first"):
            pass
        assert {(t.name, t.count) for t in gpuprof.totals()} >= {("after the first", 1)}
    assert not gpuprof.is_recording()
    assert scope_counts() == {"after the first": 1}


def test_itt_tasks_of_pytorch_are_scopes():
    program = """if True:
        import torch
        with torch.profiler.itt.range("outer"), torch.autograd.profiler.emit_itt():
            torch.ones(2).sum()
    """
    profile("--trace=itt", sys.executable, "-c", program)
    depths = {name: row["depth"] for name, row in by_name("tree", TRACE).items()}
    assert (depths["outer"], depths["aten::ones"]) == (0, 1)

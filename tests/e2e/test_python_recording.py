"""Tests recording through the Python module, mostly within the pytest process.

The expected counts and nesting follow from the code of each test.
"""

import asyncio
import concurrent.futures
import contextlib
import ctypes
import inspect
import json
import sys
import threading
import time
from pathlib import Path

import gpuprof
import pytest
from conftest import BUILD, by_name, column, profile, report, run, scope_counts

# Reading an incomplete trace gives a Python warning. Making warnings errors therefore
# checks that every trace is complete.
pytestmark = [
    pytest.mark.python,
    pytest.mark.filterwarnings("error", "ignore:GPU activity was not recorded"),
]
MS = 10**6
# Python may collect garbage at any time, so the tests leave this scope out.
COLLECTION = "garbage collection"


@pytest.fixture
def recording():
    """Yields a running gpuprof.profile, whose stats() and events() read its trace."""
    with gpuprof.profile(output="run.gpuprof") as started:
        assert started.status
        yield started


def scopes(recording):
    """Stops the recording, and returns its scopes report as {name: row}."""
    gpuprof.stop()
    rows = recording.stats("scopes").to_pylist()
    return {row["name"]: row for row in rows if row["name"] != COLLECTION}


def paths(recording):
    """Stops the recording, and returns the sorted "outer/inner" path of every scope."""
    gpuprof.stop()
    events = {event["id"]: event for event in recording.events(["scope"]).to_pylist()}

    def path(event):
        has_parent = event["parent"] is not None
        return (path(events[event["parent"]]) + "/" if has_parent else "") + event["name"]

    return sorted(path(event) for event in events.values() if event["name"] != COLLECTION)


def test_scopes_counters_marks_steps_and_snapshots_are_recorded():
    assert not gpuprof.is_recording()
    assert gpuprof.start(output=Path("run.gpuprof"), buffer="2M")
    assert gpuprof.is_recording()
    gpuprof.set_thread_name("trainer")
    gpuprof.step()
    for batch in range(3):
        with gpuprof.scope("batch", batch), gpuprof.scope("größe", 0.5):
            gpuprof.counter("loss", 1 / (batch + 1))
        gpuprof.step()
    gpuprof.mark("saved")
    assert gpuprof.snapshot("early.gpuprof")
    with gpuprof.scope("late"):
        pass
    assert gpuprof.stop()
    rows = by_name("scopes", "run.gpuprof")
    assert column(rows, "count") == {"batch": 3, "größe": 3, "late": 1}
    assert (rows["batch"]["max_value"], rows["größe"]["max_value"]) == (2, 0.5)
    assert scope_counts("early.gpuprof") == {"batch": 3, "größe": 3}
    assert by_name("counters", "run.gpuprof")["loss"]["last"] == 1 / 3
    assert by_name("marks", "run.gpuprof")["saved"]["count"] == 1
    assert "trainer" in by_name("threads", "run.gpuprof")
    assert len(report("steps", "run.gpuprof")) == 3


def test_failed_start_does_not_raise():
    with gpuprof.profile(output="run.gpuprof", bufer="1M") as failed, gpuprof.scope("a"):
        assert not gpuprof.is_recording()
    assert not failed.status
    assert "bufer" in failed.status.message
    with pytest.raises(gpuprof.Error, match="bufer"):
        failed.stats("scopes")


def test_nested_profile_leaves_the_outer_one_running(recording):
    with gpuprof.profile(output="inner.gpuprof") as inner:
        assert inner.status
    assert inner.path == Path("run.gpuprof").absolute()
    assert gpuprof.is_recording()


def test_invalid_values_warn_and_do_not_raise(recording):
    with pytest.warns(RuntimeWarning, match="ignores this str"):
        gpuprof.counter("loss", "high")
    with gpuprof.scope("half \udc80 pair", 2**80):
        pass
    assert scopes(recording)["half \\udc80 pair"]["max_value"] == 2.0**80
    assert len(recording.stats("counters")) == 0


def test_decorator_preserves_the_functions_signature_and_docstring(recording):
    class Model:
        @gpuprof.scope()
        def forward(self, x: int) -> int:
            """Doubles."""
            return self.twice(x)

        @gpuprof.scope("static")
        @staticmethod
        def twice(x):
            return 2 * x

    assert Model().forward(4) == 8
    assert Model.forward.__doc__ == "Doubles."
    assert str(inspect.signature(Model.forward)) == "(self, x: int) -> int"
    name = Model.forward.__qualname__
    assert paths(recording) == [name, f"{name}/static"]
    with pytest.raises(TypeError, match=r"@gpuprof.scope\(\)"):
        gpuprof.scope(Model.forward)


def test_recursive_scopes_end_when_an_exception_unwinds_them(recording):
    level = gpuprof.scope("level")

    def descend(depth):
        with level:
            if depth == 0:
                raise KeyError("bottom")
            descend(depth - 1)

    with pytest.raises(KeyError):
        descend(2)
    with gpuprof.scope("after"):
        pass
    assert paths(recording) == ["after", "level", "level/level", "level/level/level"]


def test_threads_can_share_one_scope_object(recording):
    shared, all_inside = gpuprof.scope("shared"), threading.Barrier(4)

    def work():
        for _ in range(50):
            with shared, gpuprof.scope("own"):
                all_inside.wait()

    threads = [threading.Thread(target=work, name=f"worker {n}") for n in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert paths(recording) == ["shared"] * 200 + ["shared/own"] * 200
    names = set(recording.stats("threads")["name"].to_pylist())
    assert names >= {thread.name for thread in threads}


def test_asyncio_tasks_overlap_without_nesting(recording):
    @gpuprof.scope("request")
    async def request(seconds):
        await asyncio.sleep(seconds)
        parse()

    @gpuprof.scope("parse")
    def parse():
        pass

    async def cancelled():
        with gpuprof.scope("cancelled"):
            await asyncio.Event().wait()

    async def main():
        task = asyncio.create_task(cancelled())
        await asyncio.gather(*(request(0.02 * n) for n in (1, 3, 2)))
        task.cancel()

    assert inspect.iscoroutinefunction(request)
    asyncio.run(main())
    rows = scopes(recording)
    assert column(rows, "count") == {"request": 3, "parse": 3, "cancelled": 1}
    assert rows["request"]["min_ns"] >= 19 * MS
    assert rows["request"]["total_ns"] >= 119 * MS
    # A scope in a coroutine is recorded as a range, which does not nest. paths() lists
    # only true scopes.
    assert paths(recording) == ["parse"] * 3


def test_decorated_generator_excludes_the_time_of_its_consumer(recording):
    @gpuprof.scope("produce")
    def produce():
        try:
            sent = yield 1
            yield sent
        except ValueError:
            yield "caught"
        return "done"

    @gpuprof.scope("stream")
    async def stream():
        yield 1
        yield 2

    async def drain():
        return [item async for item in stream()]

    items = produce()
    assert next(items) == 1
    with gpuprof.scope("consume"):
        pass
    assert (items.send(7), items.throw(ValueError())) == (7, "caught")
    with pytest.raises(StopIteration, match="done"):
        next(items)
    assert asyncio.run(drain()) == [1, 2]
    # Each resumption of a generator is one instance of its scope.
    assert paths(recording) == ["consume"] + ["produce"] * 4
    assert scopes(recording)["stream"]["count"] == 3


def test_generators_can_yield_inside_a_scope(recording):
    def lines(name):
        with gpuprof.scope(name):
            yield from range(3)

    first, second, abandoned, moved = map(lines, ["first", "second", "abandoned", "moved"])
    with gpuprof.scope("opening"):
        for generator in first, second, abandoned, moved:
            next(generator)
    time.sleep(0.01)
    list(first)
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        pool.submit(list, moved).result()
    del abandoned
    list(second)
    rows = scopes(recording)
    assert set(column(rows, "count").values()) == {1}
    for name in "first", "second", "abandoned", "moved":
        assert rows[name]["total_ns"] >= 9 * MS


def test_cpp_scopes_nest_inside_python_scopes(recording):
    plugin = ctypes.CDLL(BUILD / "lib/libplugin.so")
    with gpuprof.scope("python"):
        plugin.Work()
    assert paths(recording) == ["plugin constructor", "python", "python/plugin work"]


# A script with a pool of two workers. Its first argument is multiprocessing's start
# method. The second is "api" if each process calls gpuprof.start(), or "gpuprof run" if
# that command starts the recording.
WORKERS = """
import multiprocessing, sys, gpuprof

@gpuprof.scope("task")
def task(n):
    return n * n

if __name__ == "__main__":
    self_start = sys.argv[2] == "api"
    if self_start:
        gpuprof.start("traces")
    context = multiprocessing.get_context(sys.argv[1])
    with gpuprof.scope("parent"):
        pool = context.Pool(2, gpuprof.start if self_start else None, ["traces"])
        print(sum(pool.map(task, range(100), 1)))
        pool.close()
        pool.join()
"""


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
@pytest.mark.parametrize("starter", ["api", "gpuprof run"])
def test_multiprocessing_workers_are_recorded(method, starter):
    Path("script.py").write_text(WORKERS)
    command = [sys.executable, "script.py", method, starter]
    result = run(*command) if starter == "api" else profile(*command)
    # The sum of the squares of 0 to 99.
    assert result.stdout.startswith("328350\n")
    trace = gpuprof.read("traces" if starter == "api" else "run.gpuprof")
    # Only `gpuprof run` stores a shared id in the files, which marks them as one job.
    expect_warning = pytest.warns(gpuprof.TraceWarning, match="3 traces have no rank")
    with expect_warning if starter == "api" else contextlib.nullcontext():
        assert column(scopes(trace), "count") == {"task": 100, "parent": 1}
        assert all(trace.stats("overview")["finished"].to_pylist())


def test_profile_block_reads_only_its_own_window_of_a_shared_trace():
    # Each block adds one window, a period of recording, to the same file.
    blocks = []
    for times in (2, 3, 4):
        with gpuprof.profile("run.gpuprof") as block:
            for _ in range(times):
                with gpuprof.scope("cell"):
                    pass
        blocks.append(block)
    assert [scopes(block)["cell"]["count"] for block in blocks] == [2, 3, 4]
    assert scope_counts() == {"cell": 9}


def test_profile_block_reads_its_trace_and_not_a_snapshot(recording):
    assert gpuprof.snapshot("early.gpuprof")
    with gpuprof.scope("late"):
        pass
    assert scopes(recording)["late"]["count"] == 1


def test_relative_output_is_resolved_against_the_current_directory(monkeypatch):
    for folder in ("first", "100%p second"):
        Path(folder).mkdir()
        monkeypatch.chdir(folder)
        with gpuprof.profile("run.gpuprof"), gpuprof.scope(folder):
            pass
        assert scope_counts() == {folder: 1}


def test_output_can_start_with_a_variable_that_holds_an_absolute_path(monkeypatch):
    monkeypatch.setenv("SCRATCH", str(Path("scratch").resolve()))
    with gpuprof.profile("%q{SCRATCH}/run.gpuprof"), gpuprof.scope("work"):
        pass
    assert scope_counts("scratch/run.gpuprof") == {"work": 1}


def test_exit_while_daemon_threads_are_inside_scopes():
    Path("script.py").write_text("""
import sys, threading, gpuprof

def spin():
    while True:
        with gpuprof.scope("daemon"):
            pass

gpuprof.start("run.gpuprof")
threading.Thread(target=spin, daemon=True).start()
with gpuprof.scope("main"):
    sys.exit(3)
""")
    assert "leak" not in run(sys.executable, "script.py", status=3).stderr
    assert scope_counts()["main"] == 1
    assert report("overview", "run.gpuprof")[0]["finished"]


def test_first_scope_can_run_during_interpreter_shutdown():
    Path("script.py").write_text("""
import gpuprof

class Last:
    def __del__(self, scope=gpuprof.scope):
        with scope("last"):
            pass

last = Last()
gpuprof.start("run.gpuprof")
""")
    assert "Error" not in run(sys.executable, "script.py").stderr
    assert scope_counts() == {"last": 1}


@pytest.mark.parametrize(
    ("before", "call"),
    [
        ("", "gpuprof.flush()"),
        ("", "gpuprof.counter('x', Slow())"),
        ("import torch; value = torch.tensor(1.5)", "gpuprof.counter('x', value)"),
    ],
    ids=["flush", "slow number", "tensor"],
)
def test_exit_while_a_daemon_thread_has_released_the_gil(before, call):
    Path("script.py").write_text(f"""
import sys, threading, time, gpuprof
{before}

class Slow:
    def __float__(self):
        time.sleep(0.001)
        return 1.0

def spin():
    while True:
        {call}

gpuprof.start("run.gpuprof")
threading.Thread(target=spin, daemon=True).start()
time.sleep(0.2)
sys.exit(3)
""")
    run(sys.executable, "script.py", status=3)
    assert report("overview", "run.gpuprof")[0]["finished"]


def test_import_loads_neither_protobuf_nor_optional_packages():
    script = """
import json, sys, gpuprof
print(json.dumps([list(sys.modules), open("/proc/self/maps").read()]))
"""
    modules, mapped = json.loads(run(sys.executable, "-c", script).stdout)
    assert not {"torch", "pyarrow", "google", "tensorboard"} & set(modules)
    assert "libgpuprof" in mapped
    assert "protobuf" not in mapped

"""The Python module's scopes, in this very process."""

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
from conftest import BUILD, by_name, column, counts, profile, report, run

# A trace that lacks anything says so with a warning.
pytestmark = [
    pytest.mark.python,
    pytest.mark.filterwarnings("error", "ignore:GPU activity was not recorded"),
]
MS = 10**6


@pytest.fixture
def recording():
    with gpuprof.profile(output="run.gpuprof") as started:
        assert started.status
        yield started


def scopes(recording):
    gpuprof.stop()
    return {row["name"]: row for row in recording.stats("scopes").to_pylist()}


def paths(recording):
    """Each scope's name, behind those of the scopes around it."""
    gpuprof.stop()
    events = {event["id"]: event for event in recording.events(["scope"]).to_pylist()}

    def path(event):
        above = event["parent"] is not None
        return (path(events[event["parent"]]) + "/" if above else "") + event["name"]

    return sorted(map(path, events.values()))


def test_all_kinds_of_events():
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
    assert counts("early.gpuprof") == {"batch": 3, "größe": 3}
    assert by_name("counters", "run.gpuprof")["loss"]["last"] == 1 / 3
    assert by_name("marks", "run.gpuprof")["saved"]["count"] == 1
    assert "trainer" in by_name("threads", "run.gpuprof")
    assert len(report("steps", "run.gpuprof")) == 3


def test_a_start_that_fails_does_not_stop_the_program():
    with gpuprof.profile(output="run.gpuprof", bufer="1M") as failed, gpuprof.scope("a"):
        assert not gpuprof.is_recording()
    assert not failed.status
    assert "bufer" in failed.status.message
    with pytest.raises(gpuprof.Error, match="bufer"):
        failed.stats("scopes")


def test_an_inner_profile_leaves_the_outer_one_running(recording):
    with gpuprof.profile(output="inner.gpuprof") as inner:
        assert not inner.status
    assert gpuprof.is_recording()


def test_bad_values_only_warn(recording):
    with pytest.warns(RuntimeWarning, match="leaves out this str"):
        gpuprof.counter("loss", "high")
    with gpuprof.scope("half \udc80 pair", 2**80):
        pass
    assert scopes(recording)["half \\udc80 pair"]["max_value"] == 2.0**80
    assert len(recording.stats("counters")) == 0


def test_decorators_keep_the_function(recording):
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


def test_exceptions_and_recursion(recording):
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


def test_threads_share_one_scope_object(recording):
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


def test_tasks_overlap_without_nesting(recording):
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
        victim = asyncio.create_task(cancelled())
        await asyncio.gather(*(request(0.02 * n) for n in (1, 3, 2)))
        victim.cancel()

    assert inspect.iscoroutinefunction(request)
    asyncio.run(main())
    rows = scopes(recording)
    assert column(rows, "count") == {"request": 3, "parse": 3, "cancelled": 1}
    assert rows["request"]["min_ns"] >= 19 * MS
    assert rows["request"]["total_ns"] >= 119 * MS
    assert paths(recording) == ["parse"] * 3


def test_a_decorated_generator_leaves_its_consumer_out(recording):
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
    assert paths(recording) == ["consume"] + ["produce"] * 4
    assert scopes(recording)["stream"]["count"] == 3


def test_generators_that_yield_inside_a_scope(recording):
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


def test_cpp_scopes_lie_in_those_of_python(recording):
    plugin = ctypes.CDLL(BUILD / "lib/libplugin.so")
    with gpuprof.scope("python"):
        plugin.Work()
    assert paths(recording) == ["plugin constructor", "python", "python/plugin work"]


WORKERS = """
import multiprocessing, sys, gpuprof

@gpuprof.scope("task")
def task(n):
    return n * n

if __name__ == "__main__":
    own = sys.argv[2] == "own"
    if own:
        gpuprof.start("traces")
    context = multiprocessing.get_context(sys.argv[1])
    with gpuprof.scope("parent"):
        pool = context.Pool(2, gpuprof.start if own else None, ["traces"])
        print(sum(pool.map(task, range(100), 1)))
        pool.close()
        pool.join()
"""


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
@pytest.mark.parametrize("starter", ["own", "gpuprof run"])
def test_workers_of_multiprocessing(method, starter):
    Path("script.py").write_text(WORKERS)
    command = [sys.executable, "script.py", method, starter]
    done = run(*command) if starter == "own" else profile(*command)
    assert done.stdout.startswith("328350\n")
    trace = gpuprof.read("traces" if starter == "own" else "run.gpuprof")
    # Only under `gpuprof run` do the files say that they belong together.
    apart = pytest.warns(gpuprof.TraceWarning, match="3 traces have no rank")
    with apart if starter == "own" else contextlib.nullcontext():
        assert column(scopes(trace), "count") == {"task": 100, "parent": 1}
        assert all(trace.stats("overview")["finished"].to_pylist())


def test_a_block_reads_as_its_own_part_of_a_shared_trace():
    blocks = []
    for times in (2, 3, 4):
        with gpuprof.profile("run.gpuprof") as block:
            for _ in range(times):
                with gpuprof.scope("cell"):
                    pass
        blocks.append(block)
    assert [scopes(block)["cell"]["count"] for block in blocks] == [2, 3, 4]
    assert counts() == {"cell": 9}


def test_a_block_reads_as_its_trace_and_not_as_a_snapshot(recording):
    assert gpuprof.snapshot("early.gpuprof")
    with gpuprof.scope("late"):
        pass
    assert scopes(recording)["late"]["count"] == 1


def test_an_output_is_in_the_folder_of_the_moment(monkeypatch):
    for folder in ("first", "100%p second"):
        Path(folder).mkdir()
        monkeypatch.chdir(folder)
        with gpuprof.profile("run.gpuprof"), gpuprof.scope(folder):
            pass
        assert counts() == {folder: 1}


def test_an_output_may_begin_with_a_variable_that_is_absolute(monkeypatch):
    monkeypatch.setenv("SCRATCH", str(Path("scratch").resolve()))
    with gpuprof.profile("%q{SCRATCH}/run.gpuprof"), gpuprof.scope("work"):
        pass
    assert counts("scratch/run.gpuprof") == {"work": 1}


def test_the_end_of_the_program_with_threads_in_scopes():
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
    assert counts()["main"] == 1
    assert report("overview", "run.gpuprof")[0]["finished"]


def test_a_first_scope_while_python_shuts_down():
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
    assert counts() == {"last": 1}


@pytest.mark.parametrize(
    ("before", "call"),
    [
        ("", "gpuprof.flush()"),
        ("", "gpuprof.counter('x', Slow())"),
        ("import torch; value = torch.tensor(1.5)", "gpuprof.counter('x', value)"),
    ],
    ids=["flush", "slow number", "tensor"],
)
def test_the_end_of_the_program_with_a_thread_that_let_go_of_the_gil(before, call):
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


def test_importing_brings_no_protobuf_and_no_peer():
    script = """
import json, sys, gpuprof
print(json.dumps([list(sys.modules), open("/proc/self/maps").read()]))
"""
    modules, mapped = json.loads(run(sys.executable, "-c", script).stdout)
    assert not {"torch", "pyarrow", "google", "tensorboard"} & set(modules)
    assert "libgpuprof" in mapped
    assert "protobuf" not in mapped

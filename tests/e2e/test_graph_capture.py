"""Tests that a CUDA graph's kernels get the scopes and operators of their capture.

tests/programs/captured_graph.cc is recorded on the simulator. The traces for
--graph-capture are built here.
"""

import pytest
from conftest import BIN, CUPTI_VERSIONS, by_name, gpuprof, report, run, simulator, table
from timeline import BF16, H100, US, Timeline


def record(cupti="13.5", **settings):
    run(
        BIN / "captured_graph",
        env=simulator(cupti, GPUPROF_OUTPUT="run.gpuprof", **settings),
    )
    return "run.gpuprof"


def gpu_us(trace, *flags):
    rows = report("scopes", trace, *flags)
    return {row["name"]: (row["replays"], row["gpu_ns"] / US) for row in rows}


@pytest.mark.parametrize("cupti", CUPTI_VERSIONS)
def test_replayed_kernels_belong_to_the_scopes_of_their_capture(cupti):
    # Older versions lose the nodes, or their launch, in the second window.
    n = 5 if cupti == "13.5" else 3
    assert gpu_us(record(cupti)) == {
        "warm up": (0, 0),
        "replay": (0, n * 430),
        "block": (n, n * 420),
        "attention": (n, n * 120),
        "mlp": (n, n * 300),
    }


def test_captured_scopes_lie_inside_the_replay_and_keep_their_arguments():
    trace = record()
    rows = table(report("tree", trace), "depth", "name", "count", "gpu_ops")
    start = rows.index((0, "replay", 5, 20))
    assert set(rows[start + 1 : start + 4]) == {
        (1, "block", 0, 15),
        (2, "attention", 0, 10),
        (2, "mlp", 0, 5),
    }
    assert set(by_name("kernels", trace, "--where", "layer=7")) == {"scores", "shared"}
    gpuprof("export", trace, "-o", "copy.gpuprof")
    assert gpu_us("copy.gpuprof") == gpu_us(trace)


def test_replay_counts_although_the_time_filter_excludes_the_capture():
    trace = record()
    last = report("steps", trace, "--scope", "replay")[-1]["start_ns"]
    assert gpu_us(trace, "--from", f"{last}ns")["mlp"] == (1, 300)


LAYER = [("aten::mm", "gemm_a"), ("aten::relu", "relu")]


def capture(graphs_by_tokens, named=True):
    """A graph is a list of (operator, kernel). Its products have one row per token."""
    t = Timeline(device=H100)
    now = 0
    for tokens, graphs in graphs_by_tokens.items():
        begin = now
        for graph in graphs:
            t.call("cudaStreamBeginCapture", now + 1, now + 2)
            for operator, kernel in graph:
                now += 10
                t.operator(operator, now, now + 5, [[tokens, 64], [64, 32]], BF16)
                t.call("cudaLaunchKernel", now + 1, now + 3)
                t.events[-1]["args"].update({"kernel": kernel} if named else {})
            t.call("cudaStreamEndCapture", now + 6, now + 7)
            now += 10
        t.scope(f"capture_{tokens}_FULL", begin, now)
    return t


def replay(t, tokens, launches, start=0, streams=(7, 7)):
    """Adds a decode step. In each launch, the kernels take 100 us, 200 us and so on."""
    t.scope(f"execute_context_0(0)_generation_{tokens}({tokens})", start, start + 50)
    gpu = start + 60
    for number, kernels in enumerate(launches):
        t.call("cudaGraphLaunch", start + 1 + 5 * number, start + 3 + 5 * number)
        for index, kernel in enumerate(kernels):
            us = 100 * (index + 1)
            t.work("kernel", kernel, gpu, gpu + us, stream=streams[index])
            gpu += us
    return t


def own_us(t):
    rows = report("operators", t.save(), "--graph-capture", "capture.json")
    return {row["name"]: row["self_gpu_ns"] / US for row in rows}


@pytest.mark.parametrize("named", [True, False])
def test_step_is_matched_with_the_next_larger_capture(named):
    capture({8: [LAYER], 32: [LAYER], 64: [LAYER]}, named).save("capture.json")
    t = replay(Timeline(device=H100), 20, [["gemm_a", "relu"]])
    assert own_us(t) == {"aten::mm": 100, "aten::relu": 200}
    rows = report("flops", "trace.json", "--graph-capture", "capture.json")
    assert table(rows, "count", "flops", "gpu_ns") == [(1, 2 * 32 * 64 * 32, 100 * US)]


def test_pieces_that_look_alike_are_matched_in_order():
    capture({8: [[("first", "k")], [("second", "k")]]}).save("capture.json")
    t = replay(Timeline(), 8, [["k"], ["k"]])
    replay(t, 8, [["k"]], start=1000)
    assert own_us(t) == {"first": 200, "second": 100}


def test_branches_are_matched_by_name():
    capture({8: [LAYER]}).save("capture.json")
    t = replay(Timeline(), 8, [["relu", "gemm_a"]], streams=(7, 8))
    assert own_us(t) == {"aten::mm": 200, "aten::relu": 100}


@pytest.mark.parametrize(
    ("named", "tokens", "kernels", "streams"),
    [
        (True, 8, ["gemm_a", "gelu"], (7, 7)),
        (True, 8, ["gemm_a"], (7,)),
        (True, 9, ["gemm_a", "relu"], (7, 7)),
        (False, 8, ["gemm_a", "relu"], (7, 8)),
    ],
)
def test_launch_that_may_be_of_another_graph_is_not_matched(
    named, tokens, kernels, streams
):
    capture({8: [LAYER]}, named).save("capture.json")
    assert own_us(replay(Timeline(), tokens, [kernels], streams=streams)) == {}
    result = gpuprof("stats", "trace.json", "--graph-capture", "capture.json")
    assert "1 of 1 graph launches match no graph" in result.stderr


def test_file_without_a_capture_is_refused():
    trace = replay(Timeline(), 8, [["k"]]).save()
    result = gpuprof("advise", trace, "--graph-capture", trace, status=1)
    assert "--graph-capture trace.json: the trace has no stream capture" in result.stderr
    result = gpuprof("advise", trace, "--graph-capture", "absent.json", status=1)
    assert "absent.json" in result.stderr

"""Tests `gpuprof whatif` and root causes on GPU work, and the command's errors.

`gpuprof whatif` predicts a job's run time after a change. For example, `--scale gemm=2`
doubles the time of the kernel or scope "gemm".

The traces are synthetic, and the expected values follow from their times. Timeline
(timeline.py) takes microseconds: kernel(launch, start, end) adds a 2 us launch call and its
kernel. tests/unit/graph_test.cc has the MPI cases.
"""

import json

import pytest
from conftest import findings, gpuprof, report
from timeline import US, Timeline, training_loop


def whatif(*arguments):
    """Returns the measured and the predicted time, in microseconds."""
    (row,) = json.loads(gpuprof("whatif", "--format", "json", *arguments).stdout)["whatif"]
    return row["measured_ns"] / US, row["predicted_ns"] / US


def test_a_change_passes_through_launches_streams_and_synchronization():
    trace = training_loop(loading=[300] * 5).save()
    assert whatif(trace) == (4500, 4500)
    assert whatif(trace, "--scale", "load_batch=0") == (4500, 3000)
    assert whatif(trace, "--scale", "gemm=2") == (4500, 6500)
    both = ["--scale", "load_batch=0.5", "--scale", "gemm=2"]
    assert whatif(trace, *both) == (4500, 5750)


def test_a_kernel_that_waits_for_another_stream_moves_with_it():
    t = Timeline()
    t.kernel(0, 10, 410, "void gemm<float>(float*)")
    t.call("cudaStreamWaitEvent", 4, 6)
    t.kernel(8, 415, 515, "finish", stream=9)
    t.call("cudaDeviceSynchronize", 12, 520)
    assert whatif(t.save(), "--scale", "gemm=0.25") == (520, 220)


def test_host_work_that_the_gpu_hides_gains_nothing():
    t = Timeline()
    t.kernel(0, 10, 1000)
    t.scope("log", 10, 500)
    t.call("cudaDeviceSynchronize", 500, 1005)
    assert whatif(t.save(), "--scale", "log=0") == (1005, 1005)
    assert whatif("trace.json", "--scale", "k=0.1") == (1005, 505)


def test_a_launch_that_a_full_queue_blocks_follows_the_kernels():
    t = Timeline()
    for i in range(2000):
        # The launch queue holds 1,000 kernels. Once it is full, each launch call blocks
        # until an earlier kernel has ended.
        begin, end = (i, i + 1) if i < 1000 else (i * 2000 - 2e6 + 1000, i * 2000 - 1997e3)
        t.call("cudaLaunchKernel", begin, end)
        t.work("kernel", "k", 1000 + 2000 * i, 3000 + 2000 * i)
    t.call("cudaDeviceSynchronize", end, 4_001_000)
    assert whatif(t.save(), "--scale", "k=0.5") == (4_001_000, 2_001_000)


def test_the_main_thread_waits_for_pytorchs_backward_thread():
    t = Timeline()
    t.kernel(0, 5, 10)
    t.scope("backward", 10, 1020)
    t.add("cpu_op", "autograd::engine::evaluate_function: MmBackward0", 15, 1015, tid=2)
    t.add("cpu_op", "aten::mm", 15, 1005, tid=2)
    t.kernel(1005, 1010, 1015, tid=2)
    assert whatif(t.save(), "--scale", "aten::mm=0") == (1020, 30)


def nccl_job(load_us, gemm_us):
    """Writes ten steps of a job. Each rank loads data, computes, and then all-reduces."""
    ready = [load + 10 + gemm for load, gemm in zip(load_us, gemm_us, strict=True)]
    length = max(ready) + 100
    for rank, load in enumerate(load_us):
        t = Timeline(rank, len(load_us))
        for step in range(10):
            now = step * length
            t.scope(f"ProfilerStep#{step}", now, now + length)
            t.scope("load_batch", now, now + load)
            t.scope("forward", now + load, now + load + 3)
            t.kernel(now + load, now + load + 10, now + ready[rank], "gemm")
            t.kernel(now + load + 4, now + ready[rank], now + length - 5, "ncclAllReduce")
            t.call("cudaDeviceSynchronize", now + load + 8, now + length)
        t.save(f"job/{rank}.json")
    return "job"


@pytest.mark.parametrize(
    ("load_us", "gemm_us", "scope"),
    [([100, 100, 700], [900] * 3, "load_batch"), ([100] * 3, [900, 900, 1500], "forward")],
)
def test_a_wait_in_nccl_is_charged_to_the_host_or_gpu_work_behind_it(
    load_us, gemm_us, scope
):
    job = nccl_job(load_us, gemm_us)
    straggler = findings(job)["straggler"]
    assert (straggler["rank"], straggler["scope"]) == (2, scope)
    assert straggler["cost_ns"] == 10 * 2 * 600 * US
    assert straggler["saving_ns"] == pytest.approx(10 * 600 * US, rel=1e-6)
    assert whatif(job, "--balance", scope) == pytest.approx((17_100, 13_100))
    assert whatif(job, "--ideal-network") == (17_100, 17_100 - 10 * 95)
    path = report("critical-path", job)
    assert (path[0]["name"], path[0]["rank"]) == ("gemm", 2)
    assert sum(row["total_ns"] for row in path) == 17_100 * US


def nccl_pipeline(forward_us, skew_us):
    """Writes a pipeline through which 20 batches pass, with one rank for each stage.

    A stage receives a batch, computes, and sends it on. A transfer takes 100 us once the
    send and receive kernels are both running. Each rank's clock is `skew_us` ahead of the
    previous rank's. Returns the job's folder, and its true run time in microseconds.
    """
    size = len(forward_us)
    traces = [Timeline(rank, size) for rank in range(size)]
    free = [0] * size  # When each rank's stream is next idle.
    group = {"Process Group Name": "0", "Process Group Ranks": str(list(range(size)))}
    group |= {"Group size": size, "In msg nelems": 9, "Out msg nelems": 9, "dtype": "Float"}

    def run(rank, scope, end, kernel, **args):
        begin, end = free[rank] + rank * skew_us, end + rank * skew_us
        traces[rank].scope(scope, begin, end)
        traces[rank].kernel(begin, begin, end, kernel, **args)
        traces[rank].call("cudaDeviceSynchronize", begin + 2, end)
        free[rank] = end - rank * skew_us

    for _ in range(20):
        for rank, us in enumerate(forward_us):
            run(rank, "forward", free[rank] + us, "gemm")
            if rank + 1 < size:
                end = max(free[rank : rank + 2]) + 100
                send = {"Collective name": "send", "Dst Rank": rank + 1, **group}
                receive = {"Collective name": "recv", "Src Rank": rank, **group}
                run(rank, "send", end, "ncclDevKernel_SendRecv", **send)
                run(rank + 1, "receive", end, "ncclDevKernel_SendRecv", **receive)
    for rank, trace in enumerate(traces):
        trace.save(f"job/{rank}.json")
    return "job", max(free)


@pytest.mark.parametrize("skew_us", [0, 300])
def test_nccl_messages_lead_to_the_slow_stage_of_a_pipeline(skew_us):
    _, fixed_us = nccl_pipeline([5000] * 4, 0)
    job, slow_us = nccl_pipeline([5000, 10_000, 5000, 5000], skew_us)
    first = next(iter(findings(job).values()))
    assert (first["rank"], first["scope"]) == (1, "forward")
    measured_us, predicted_us = whatif(job, "--scale", "forward@1=0.5")
    assert measured_us - predicted_us == pytest.approx(slow_us - fixed_us, rel=1e-3)


@pytest.mark.parametrize(
    ("change", "status", "message"),
    [
        ("--scale=gemm", 2, "is not NAME=FACTOR"),
        ("--scale=gemm=-1", 2, "is not NAME=FACTOR"),
        ("--scale=gemm=nan", 2, "is not NAME=FACTOR"),
        ("--scale=gem=2", 1, 'named "gem"'),
        ("--scale=gemm@3=2", 1, "on the chosen ranks"),
        ("--balance=nothing", 1, 'named "nothing"'),
        ("--scale=decode=0.5", 1, "does not show who waits for those threads"),
    ],
)
def test_a_change_that_cannot_be_replayed_is_refused(change, status, message):
    t = training_loop()
    t.scope("decode", 100, 200, tid=5)
    assert message in gpuprof("whatif", t.save(), change, status=status).stderr


def test_an_ideal_network_needs_all_ranks():
    job = nccl_job([100] * 3, [900] * 3)
    refused = gpuprof("whatif", job, "--rank", "0,1", "--ideal-network", status=1)
    assert "needs the individual calls of all ranks" in refused.stderr

"""A Gloo job of three ranks, for tests/e2e/test_python_distributed.py.

The job has several parts, and each part writes its traces into its own folder. Every
operation has a unique size, so the tests can tell whether the records of one operation were
matched across the ranks.
"""

import contextlib
import gc
import multiprocessing
import sys
import time
import warnings
import weakref

import gpuprof
import torch
import torch._dynamo.testing
import torch.distributed as dist
import torch.distributed._functional_collectives as functional
from torch import nn

RANKS = 3
DELAY_S = 0.15


def floats(count):
    return torch.ones(count)


def late_starts(rank):
    """Rank r begins to record in iteration r, after ranks 0 and 1 have sent messages."""
    pair = dist.new_group([0, 2])
    for i in range(4):
        if i == rank:
            gpuprof.start("late_starts")
        if rank == 0:
            dist.send(floats(300 + i), 1)
        if rank == 1:
            dist.recv(floats(300 + i), 0)
        dist.all_reduce(floats(100 + i))
        dist.monitored_barrier()
        if i == 0:
            dist.destroy_process_group(dist.split_group(split_ranks=[list(range(RANKS))]))
        if rank != 1:
            dist.broadcast(floats(200 + i), 2, group=pair)
    gpuprof.stop()


def every_operation(rank):
    """Runs each kind of operation once. The n-th operation has blocks of n floats."""
    dist.all_reduce(floats(1))
    dist.broadcast(floats(2), 1)
    dist.reduce(floats(3), 2)
    dist.all_gather([floats(4) for _ in range(RANKS)], floats(4))
    dist.reduce_scatter_single(floats(5), floats(5 * RANKS))
    dist.gather(floats(6), [floats(6) for _ in range(RANKS)] if rank == 0 else None, 0)
    dist.all_to_all_single(floats(7 * RANKS), floats(7 * RANKS))
    dist.all_reduce(floats(8), async_op=True).get_future().wait()
    functional.all_reduce(floats(9), "sum", dist.group.WORLD).sum()
    # The messages are received in another order than they are sent.
    if rank == 0:
        for work in [dist.isend(floats(10), 2, tag=1), dist.isend(floats(11), 2, tag=2)]:
            work.wait()
    if rank == 2:
        for work in [dist.irecv(floats(11), 0, tag=2), dist.irecv(floats(10), 0, tag=1)]:
            work.wait()
    dist.barrier()


def train(rank, model, scope, end_step):
    """Rank 1 is late in each of 3 steps: before the forward pass, and after it."""
    for _ in range(3):
        for stage in ("load", "loss"):
            with scope(stage):
                time.sleep(DELAY_S if rank == 1 else 0)
            if stage == "load":
                output = model(torch.ones(2, 4))
        output.sum().backward()
        end_step()


@contextlib.contextmanager
def torch_profiler(folder, rank, **options):
    def save(profiler):
        profiler.export_chrome_trace(f"{folder}/{rank}.json")

    with torch.profiler.profile(on_trace_ready=save, **options) as profiler:
        yield profiler


def compiles_as_without_a_profile():
    """Checks that torch.compile makes as many graphs with gpuprof as without it."""

    def function(x):
        y = x + 1
        dist.all_reduce(y, async_op=True).wait()
        return y * 2

    def count_graphs(context):
        torch.compiler.reset()
        counter = torch._dynamo.testing.CompileCounter()
        compiled = torch.compile(function, backend=counter)
        with context:
            assert compiled(floats(1)).item() == 4 * RANKS
        compiled(floats(1))
        return counter.frame_count

    unprofiled = count_graphs(contextlib.nullcontext())
    assert count_graphs(gpuprof.profile("compiled")) == unprofiled


def leaves_nothing_behind():
    """Checks that gpuprof keeps no destroyed group alive, and removes its patches."""

    def patched():
        return [vars(dist.Work)["wait"], vars(dist.ProcessGroup)["send"]]

    before = patched()
    with gpuprof.profile("destroyed"):
        group = dist.new_group()
        dist.all_reduce(floats(1), group=group)
        with contextlib.suppress(RuntimeError, ValueError):
            dist.broadcast(floats(1), group=group, group_src=RANKS)
        dist.destroy_process_group(group)
        reference = weakref.ref(group)
        del group
        gc.collect()
        assert reference() is None
    assert patched() == before


def work(rank):
    warnings.filterwarnings("always", "gpuprof")
    torch.set_num_threads(1)
    store = dist.FileStore("store", RANKS)
    dist.init_process_group("gloo", store=store, rank=rank, world_size=RANKS)
    model = nn.parallel.DistributedDataParallel(
        nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4))
    )
    # The first steps include work that is done only once.
    train(None, model, contextlib.nullcontext, lambda: None)
    with gpuprof.profile("own_training"):
        train(rank, model, gpuprof.scope, gpuprof.step)
    schedule = torch.profiler.schedule(wait=0, warmup=0, active=3, repeat=1)
    with torch_profiler("kineto_training", rank, schedule=schedule) as profiler:
        dist.barrier()
        train(rank, model, torch.profiler.record_function, profiler.step)
    with gpuprof.profile("own_operations"):
        every_operation(rank)
    with torch_profiler("kineto_operations", rank, record_shapes=True):
        every_operation(rank)
    late_starts(rank)
    with torch_profiler("kineto_two_groups", rank):
        dist.all_reduce(floats(1))
    compiles_as_without_a_profile()
    leaves_nothing_behind()
    dist.destroy_process_group()


if __name__ == "__main__":
    # Forking saves each rank from importing PyTorch.
    fork = multiprocessing.get_context("fork")
    workers = [fork.Process(target=work, args=(rank,)) for rank in range(RANKS)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    sys.exit(any(worker.exitcode for worker in workers))

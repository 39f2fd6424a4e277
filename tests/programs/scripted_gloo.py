"""Runs scripts of work and communication as a torch.distributed job, and records it.

Usage: scripted_gloo.py FOLDER... Each folder is one job on Gloo, with one script per rank,
and gets the traces in its subfolder "job". tests/e2e/planted_faults.py generates the
scripts and describes their format. tests/mpi/scripted.cc runs the same scripts with MPI.

The ranks are forked, because importing PyTorch takes longer than a job.
"""

import multiprocessing
import sys
import time
from pathlib import Path

import gpuprof
import gpuprof.torch
import torch
import torch.distributed as dist


def make_groups(scripts):
    """Returns this rank's groups. Every rank must create every group, in the same order."""
    groups = [dist.group.WORLD]
    colors = [[int(line[2]) for line in lines if line[0] == "split"] for lines in scripts]
    for by_rank in zip(*colors, strict=True):
        for color in sorted(set(by_rank)):
            members = [rank for rank, own in enumerate(by_rank) if own == color]
            group = dist.new_group(members)
            if dist.get_rank() in members:
                groups.append(group)
    return groups


def communicate(operation, target, size, groups, requests):
    data = torch.zeros(size, dtype=torch.uint8)
    if operation in ("send", "recv"):
        getattr(dist, operation)(data, target)
    elif operation in ("isend", "irecv"):
        requests.append(getattr(dist, operation)(data, target))
    elif operation == "allreduce":
        dist.all_reduce(data, group=groups[target])
    elif operation == "iallreduce":
        requests.append(dist.all_reduce(data, group=groups[target], async_op=True))
    elif operation == "broadcast":
        dist.broadcast(data, group=groups[target], group_src=0)
    else:
        while requests:
            requests.pop(0).wait()


def run_rank(folder, rank, scripts):
    store = dist.FileStore(str(folder / "store"), len(scripts))
    dist.init_process_group("gloo", store=store, rank=rank, world_size=len(scripts))
    groups, requests = make_groups(scripts), []
    dist.barrier()
    with gpuprof.torch.profile(f"{folder}/job/", operators=False) as profile:
        start_ns = time.monotonic_ns()
        dist.barrier()
        for operation, name, target, amount in scripts[rank]:
            if operation == "step":
                profile.step()
            elif operation == "work":
                with gpuprof.scope(name):
                    time.sleep(int(amount) / 1e6)
            elif operation != "split":
                with gpuprof.scope(name):
                    communicate(operation, int(target), int(amount), groups, requests)
        dist.barrier()
        end_ns = time.monotonic_ns()
    (folder / f"{rank}.times").write_text(f"{start_ns} {end_ns}\n")
    dist.destroy_process_group()


def run_job(folder):
    """Returns whether all ranks succeeded."""
    files = sorted(folder.glob("*[0-9]"), key=lambda path: int(path.name))
    scripts = [[line.split() for line in path.read_text().splitlines()] for path in files]
    torch.set_num_threads(1)
    fork = multiprocessing.get_context("fork")
    ranks = [
        fork.Process(target=run_rank, args=(folder, rank, scripts))
        for rank in range(len(scripts))
    ]
    for process in ranks:
        process.start()
    for process in ranks:
        process.join()
    return all(process.exitcode == 0 for process in ranks)


if __name__ == "__main__":
    sys.exit(not all(run_job(Path(name)) for name in sys.argv[1:]))

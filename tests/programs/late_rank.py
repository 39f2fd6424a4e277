"""Trains a small model with DDP on two ranks, three times, while rank 1 is late.

Each run writes its traces to a folder whose name says when rank 1 is late:
    always      in its data loader, in every step
    sometimes   in its data loader, in steps 3 and 7
    start       once, before the training loop
"""

import multiprocessing
import sys
import time

import gpuprof
import gpuprof.torch
import torch
import torch.distributed as dist

STEPS = 10


class SlowData(torch.utils.data.Dataset):
    def __init__(self, delays):
        self.delays = delays  # Seconds, by step.

    def __len__(self):
        return STEPS

    def __getitem__(self, step):
        time.sleep(0.01 + self.delays.get(step, 0))
        return torch.ones(16)


def train(model, folder, delays, start_delay=0):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    dist.barrier()
    time.sleep(start_delay)
    with gpuprof.torch.profile(folder):
        for batch in torch.utils.data.DataLoader(SlowData(delays)):
            model(batch).sum().backward()
            optimizer.step()


def run_rank(rank):
    dist.init_process_group(
        "gloo", store=dist.FileStore("store", 2), rank=rank, world_size=2
    )
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(16, 16))
    train(model, "warm-up", {})
    train(model, "always", dict.fromkeys(range(STEPS), 0.04 * rank))
    train(model, "sometimes", dict.fromkeys([3, 7], 0.25 * rank))
    train(model, "start", {}, start_delay=0.5 * rank)
    dist.destroy_process_group()


if __name__ == "__main__":
    torch.set_num_threads(1)
    # Forking saves importing PyTorch again.
    ranks = [
        multiprocessing.get_context("fork").Process(target=run_rank, args=[rank])
        for rank in (0, 1)
    ]
    for process in ranks:
        process.start()
    for process in ranks:
        process.join()
    sys.exit(any(process.exitcode != 0 for process in ranks))

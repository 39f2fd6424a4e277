"""Trains on Gloo ranks, with a fault on rank 1. It does not use gpuprof's API.

Usage: faulty_training.py FAULT. Tests find the fault's line by the comment at its end.
"""

import ctypes
import gc
import os
import queue
import re
import sys
import threading
import time

# PyTorch would import its compiler later, while it is recorded. Three ranks that do so on
# two cores have a second fault, which is a shared core.
import torch._dynamo.backends.debugging
import torch._inductor.compile_fx
import torch.distributed as dist

STEPS = 24
BAD_STEPS = (3, 5, 11, 14, 17, 21)

gc.freeze()
dist.init_process_group("gloo")
fault = sys.argv[1] if dist.get_rank() == 1 else None
layers = [torch.nn.Linear(32, 32) for _ in range(3)]
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Sequential(*layers))
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
# Building the list must not be a second fault.
gc.disable()
junk = [[n] for n in range(3_000_000)] if fault == "collection" else None
gc.enable()
requests = queue.Queue()


def scale(values):
    for _ in range(60):
        values = values.sin() * 2
    return values


def tokenize():
    end = time.perf_counter() + 0.4
    while time.perf_counter() < end:
        re.findall(r"\w+", "a b c " * 20_000)  # tokenizer


def hold_the_gil():
    while requests.get():
        ctypes.PyDLL(None).usleep(400_000)  # gil


class Samples(torch.utils.data.Dataset):
    def __len__(self):
        return STEPS

    def __getitem__(self, index):
        if fault == "tokenizer" and index in BAD_STEPS:
            tokenize()
        return torch.ones(32)


if sys.argv[1] == "recompile":
    scale = torch.compile(scale, backend="aot_eager", dynamic=False)
    scale(torch.ones(1))
threading.Thread(target=hold_the_gil, daemon=True).start()
dist.barrier()
for step, batch in enumerate(torch.utils.data.DataLoader(Samples())):
    is_bad = step in BAD_STEPS
    if fault == "gil" and is_bad:
        requests.put(True)
    if fault == "collection" and is_bad:
        gc.collect()  # collection
    if fault == "hang" and step == 3:
        time.sleep(600)  # hang
    scale(torch.ones(step if fault == "recompile" and is_bad else 1))  # recompile
    time.sleep(0.02)
    model(batch).sum().backward()
    optimizer.step()
    optimizer.zero_grad()
    if step == 2:
        os.close(os.open(f"ready.{dist.get_rank()}", os.O_CREAT))
dist.destroy_process_group()

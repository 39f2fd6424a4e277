"""One rank of a DDP training job on Gloo, for `gpuprof monitor` to follow.

Usage: watched_gloo.py STEP_MS, with RANK and WORLD_SIZE set. It behaves like
tests/mpi/watched.cc, which describes the scopes and the files that control it, but runs
until it is killed. Sleeps stand for most of the computing, so that a step's time does not
depend on the machine.
"""

import os
import sys
import time
from pathlib import Path

import gpuprof
import gpuprof.torch
import torch
import torch.distributed as dist

rank, step_s = int(os.environ["RANK"]), float(sys.argv[1]) / 1000
torch.set_num_threads(1)
store = f"file://{os.getcwd()}/store"
dist.init_process_group("gloo", store, rank=rank, world_size=int(os.environ["WORLD_SIZE"]))
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(64, 64))
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
with gpuprof.torch.profile(operators=False) as profile:
    Path(f"pid.{rank}").write_text(str(os.getpid()))
    while True:
        is_slow = Path(f"slow.{rank}").exists()
        with gpuprof.scope("load"):
            time.sleep(step_s * (0.45 if is_slow else 0.25))
        if is_slow:
            with open("slowed", "a") as slowed:
                slowed.write("step\n")
        with gpuprof.scope("forward"):
            loss = model(torch.ones(8, 64)).sum()
            time.sleep(step_s * 0.75)
        if Path(f"hang.{rank}").exists():
            with gpuprof.scope("save"):
                while Path(f"hang.{rank}").exists():
                    time.sleep(0.01)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        profile.step()

"""Runs a script with torch.profiler in the place of gpuprof.torch, into torchRANK.json."""

import os
import runpy
import sys

import gpuprof.torch
import torch
from torch.utils.data import dataloader


def start(_output, **schedule):
    profiler = torch.profiler.profile(
        activities=[torch.profiler.ProfilerActivity.CPU],
        schedule=torch.profiler.schedule(**schedule),
        on_trace_ready=lambda p: p.export_chrome_trace(f"torch{os.environ['RANK']}.json"),
    )
    load = dataloader._BaseDataLoaderIter.__next__

    def step_and_load(batches):
        if batches._num_yielded > 0:
            profiler.step()
        return load(batches)

    dataloader._BaseDataLoaderIter.__next__ = step_and_load
    profiler.start()


gpuprof.torch.start = start
# As when it is recorded, the loss is fetched from the device.
gpuprof.counter = lambda _name, value: float(value)
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")

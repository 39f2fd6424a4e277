"""Runs a script with torch.profiler in the place of gpuprof.torch, into torchRANK.json.

Usage: under_torch_profiler.py SCRIPT [ARGUMENTS...], with the rank in the environment
variable RANK. The script calls gpuprof.torch.start(), which is replaced here.
tests/e2e/training.py compares the operator counts of the two profilers.
"""

import os
import runpy
import sys

import gpuprof.torch
import torch
from torch.utils.data import dataloader


def start(_output, **schedule):
    """Starts torch.profiler with the schedule that the script gave to gpuprof.

    The script does not call the profiler's step(), so the DataLoader is patched to call
    it before each batch but the first.
    """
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
# The script passes its loss tensor to gpuprof.counter(), which converts it to a number
# while gpuprof records. Convert it here too, so that both profilers see those operators.
gpuprof.counter = lambda _name, value: float(value)
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")

"""A Gloo job whose rank 1 stops in the scope "save" while rank 0 waits in an all-reduce.

Rank 0's wait times out, and the exception ends that rank. Each rank dumps PyTorch's flight
recorder (its log of recent collectives) into the folders "pickles" and "json", and writes
its gpuprof trace into the folder "job".
"""

import datetime
import os
import signal
from pathlib import Path

import gpuprof
import gpuprof.torch
import torch
import torch.distributed as dist


def dump_flight_recorder() -> None:
    c10d = torch._C._distributed_c10d
    dumps = {"pickles": "_dump_fr_trace", "json": "_dump_fr_trace_json"}
    for folder, function in dumps.items():
        Path(folder).mkdir(exist_ok=True)
        Path(folder, f"rank_{dist.get_rank()}").write_bytes(getattr(c10d, function)())


store = f"file://{os.getcwd()}/store"
dist.init_process_group("gloo", store, rank=int(os.environ["RANK"]), world_size=2)
gpuprof.torch.start("job")
for _ in range(3):
    dist.all_reduce(torch.ones(4))
if dist.get_rank() == 1:
    dump_flight_recorder()
    with gpuprof.scope("save"):
        Path("stopped").touch()
        signal.pause()
try:
    options = dist.AllreduceOptions()
    options.timeout = datetime.timedelta(seconds=1.5)
    dist.distributed_c10d._get_default_group().allreduce([torch.ones(4)], options).wait()
finally:
    dump_flight_recorder()

"""Builds synthetic traces in PyTorch's JSON format, with easily computed results.

All times in this module's arguments are in microseconds. Reports are in nanoseconds, so
tests multiply by US.
"""

import contextlib
import json
from pathlib import Path

US = 1000
A100 = {
    "id": 0,
    "name": "A100",
    "computeMajor": 8,
    "computeMinor": 0,
    "numSms": 108,
    "warpSize": 32,
}
# Its data sheet gives 989.4 TFLOP/s in bfloat16, 494.7 in TF32, 66.9 in float32, and
# 3,352 GB/s.
H100 = A100 | {"name": "NVIDIA H100 80GB HBM3", "computeMajor": 9, "numSms": 132}
MI300X = A100 | {"name": "AMD Instinct MI300X", "numSms": 304, "warpSize": 64}
BF16 = "c10::BFloat16"


class Timeline:
    """The trace of one process. Events may be added in any order."""

    def __init__(self, rank=None, world_size=None, device=A100):
        self.device = device
        self.events = []
        self.rank = rank
        self.world_size = world_size
        self.correlation_id = 0

    def add(self, category, name, start, end, tid=1, **args):
        """Adds a complete ("X") event. `category` is PyTorch's, such as "cpu_op"."""
        event = {"cat": category, "name": name, "ts": start, "dur": end - start}
        self.events.append({"ph": "X", "pid": 9, "tid": tid, "args": args, **event})

    def scope(self, name, start, end, tid=1):
        """Adds a scope, a named block of host code, as record_function() would."""
        self.add("user_annotation", name, start, end, tid)

    def operator(self, name, start, end, shapes=None, dtypes="float", values=None):
        """Adds a PyTorch operator. `dtypes` is one C++ type for all tensors, or a list."""
        args = {}
        if shapes is not None:
            same = [dtypes if shape else "Scalar" for shape in shapes]
            args["Input Dims"] = shapes
            args["Input type"] = same if isinstance(dtypes, str) else dtypes
        if values is not None:
            args["Concrete Inputs"] = values
        self.add("cpu_op", name, start, end, **args)

    def call(self, name, start, end, tid=1):
        """Adds a CUDA runtime call, with a new correlation id."""
        self.correlation_id += 1
        self.add("cuda_runtime", name, start, end, tid, correlation=self.correlation_id)

    def work(self, category, name, start, end, **args):
        """Adds GPU work that is correlated with the most recent call."""
        args = {"correlation": self.correlation_id, "device": 0, "stream": 7, **args}
        self.add(category, name, start, end, args["stream"], **args)

    def kernel(self, launch, start, end, name="k", tid=1, **args):
        """Adds a 2 us launch call at `launch`, and its kernel from `start` to `end`."""
        self.call("cudaLaunchKernel", launch, launch + 2, tid)
        self.work("kernel", name, start, end, **args)

    def copy(self, name, start, end, size=1 << 20, **args):
        """Adds a copy or memset that is correlated with the most recent call."""
        category = "gpu_memset" if name.startswith("Memset") else "gpu_memcpy"
        self.work(category, name, start, end, bytes=size, **args)

    def allocate(self, time, address, size, in_use):
        """Adds an event of PyTorch's allocator. A negative size is a free."""
        args = {"Addr": address, "Bytes": size, "Total Allocated": in_use}
        self.add("cpu_instant_event", "[memory]", time, time, **args)
        self.events[-1]["ph"] = "i"
        self.events[-1]["args"].update({"Device Type": 1, "Device Id": 0})

    def save(self, path="trace.json"):
        """Writes the trace, and returns `path`."""
        trace = {"traceEvents": self.events, "deviceProperties": [self.device]}
        if self.rank is not None:
            trace["distributedInfo"] = {"rank": self.rank}
        if self.world_size is not None:
            trace["distributedInfo"]["world_size"] = self.world_size
        Path(path).parent.mkdir(exist_ok=True)
        Path(path).write_text(json.dumps(trace))
        return path


class BusyGpu(Timeline):
    """A host that is far ahead of its GPU, whose kernels thus run back to back."""

    def __init__(self, device=H100):
        super().__init__(device=device)
        self.host = 0
        self.gpu = 20

    def run(self, operators, us, kernel, inputs=(), **args):
        """Launches a kernel inside `operators`, such as "aten::to > aten::copy_".

        `inputs` are the arguments of operator() for the innermost one.
        """
        *outer, innermost = operators.split(" > ")
        for depth, name in enumerate(outer):
            self.operator(name, self.host + depth / 10, self.host + 5 - depth / 10)
        self.operator(innermost, self.host + 1, self.host + 4, *inputs)
        self.kernel(self.host + 1.5, self.gpu, self.gpu + us, kernel, **args)
        self.host += 5
        self.gpu += us

    @contextlib.contextmanager
    def inside(self, scope):
        begin = self.host
        self.host += 0.5
        yield
        self.host += 0.5
        self.scope(scope, begin, self.host)


def training_loop(loading=(300, 300, 300, 900, 300)):
    """Returns a trace with one training step per entry of `loading`, numbered from 10.

    A step loads data for that many microseconds. Then, in a scope "round" of 600 us, it
    copies for 50 us, computes for 400 us, all-reduces for 100 us and synchronizes.
    """
    t = Timeline()
    begin = 0
    for number, load in enumerate(loading):
        now = begin + load
        t.scope(f"ProfilerStep#{number + 10}", begin, now + 600)
        t.scope("load_batch", begin, now)
        t.scope("round", now, now + 600)
        t.call("cudaMemcpyAsync", now, now + 2)
        t.copy("Memcpy HtoD (Pinned -> Device)", now + 10, now + 60)
        t.kernel(now + 4, now + 60, now + 460, "gemm")
        t.kernel(now + 8, now + 465, now + 565, "ncclAllReduce", stream=9)
        t.call("cudaDeviceSynchronize", now + 12, now + 570)
        begin = now + 600
    return t


def allreduce_job(folder, compute):
    """Writes one trace per rank into `folder`, and returns the folder.

    Rank r computes for compute[r] microseconds, and then waits in an all-reduce for the
    slowest rank. The file names are in the reverse order of the ranks.
    """
    for rank, us in enumerate(compute):
        t = Timeline(rank)
        t.scope(f"only on {rank}", 0, 100 + rank)
        t.kernel(0, 10, 10 + us)
        t.kernel(4, 10 + us, 60 + max(compute), "ncclAllReduce")
        t.save(f"{folder}/{len(compute) - rank}.json")
    return folder


def stepped_job(folder, ranks, steps, solve_us):
    """Writes one trace per rank into `folder`, and returns the folder.

    In each step, numbered from 0, a rank spends solve_us(rank, step) in "solve" and 100 us
    in "pack". In the scope "reduce", it then waits in MPI_Allreduce until 10 us after the
    last rank has arrived.
    """
    times = [[solve_us(rank, step) for rank in range(ranks)] for step in range(steps)]
    lengths = [max(step) + 110 for step in times]
    for rank in range(ranks):
        t = Timeline(rank, ranks)
        begin = 0
        for step, length in enumerate(lengths):
            solved, end = begin + times[step][rank], begin + length
            t.scope(f"ProfilerStep#{step}", begin, end)
            t.scope("solve", begin, solved)
            t.scope("pack", solved, solved + 100)
            t.scope("reduce", solved + 100, end)
            t.scope("MPI_Allreduce", solved + 101, end)
            begin = end
        t.save(f"{folder}/{rank}.json")
    return folder

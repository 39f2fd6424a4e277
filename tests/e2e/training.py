"""Runs samples/torch_training.py on two ranks, and checks its trace.

The expected scopes follow from the sample's source. The expected operator counts come
from a second run under torch.profiler.
"""

import collections
import json
import sys
from pathlib import Path

from conftest import SOURCE, by_name, column, findings, report, run, table

SAMPLE = SOURCE / "samples/torch_training.py"
# The steps that the sample's profiling schedule records.
STEPS = range(5, 15)
# With several DataLoader workers, a batch can arrive out of order, and the operators that
# unpack it then run in an earlier step. Only with one worker do two runs have the same
# operators in the same steps.
ONE_WORKER = ["--workers", 1]


def launcher(ranks):
    """Returns the start of a torchrun command that uses only the loopback interface."""
    return [
        *(sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={ranks}"),
        *("--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"),
    ]


def torchrun(script, *arguments, env=None):
    env = {"GLOO_SOCKET_IFNAME": "lo", **(env or {})}
    return run(*launcher(2), script, *arguments, env=env)


def operators_by_torch_profiler(device):
    """Returns, for each rank, torch.profiler's operator counts for the same steps."""
    wrapper = SOURCE / "tests/programs/under_torch_profiler.py"
    torchrun(wrapper, SAMPLE, *ONE_WORKER, "--device", device)
    return [
        collections.Counter(
            event["name"]
            for event in json.loads(Path(f"torch{rank}.json").read_text())["traceEvents"]
            if event.get("cat") == "cpu_op"
        )
        for rank in range(2)
    ]


def check_training(device, env=None):
    """Checks the steps, scopes and operators of both ranks, and the top advice.

    `device` is "cpu" or "cuda". --load-ms slows the loader, so that it is the bottleneck.
    """
    torchrun(SAMPLE, *ONE_WORKER, "--device", device, "--load-ms", 50, env=env)
    torch_counts = operators_by_torch_profiler(device)
    for rank in range(2):
        one_rank = ["training.gpuprof", "--rank", rank]
        assert [row["step"] for row in report("steps", *one_rank)] == list(STEPS)
        counts = column(by_name("scopes", *one_rank), "count")
        modules = ["Net", "Net.convolve", "Net.relu", "Net.classify"]
        for name in [*modules, "forward", "backward", "SGD.step", "DataLoader"]:
            assert counts[name] == len(STEPS), name
        assert counts["Net.relu backward"] == len(STEPS)
        shapes = table(
            report("scopes", *one_rank, "--by", "shapes"), "name", "by_shapes", "count"
        )
        assert ("aten::relu_", "[[8, 16, 30, 30]]", len(STEPS)) in shapes
        assert torch_counts[rank]["aten::convolution"] == len(STEPS)
        assert column(by_name("operators", *one_rank), "count") == dict(torch_counts[rank])
        assert by_name("counters", *one_rank)["loss"]["count"] == len(STEPS)
    assert next(iter(findings("training.gpuprof"))) == "data-loader"

"""Runs samples/torch_training.py on two ranks, and knows what must come of it."""

import collections
import json
import sys
from pathlib import Path

from conftest import SOURCE, by_name, column, findings, report, run

SAMPLE = SOURCE / "samples/torch_training.py"
STEPS = range(5, 15)
# A batch that overtakes another is unpacked, by operators, in an earlier step than its
# own. So only with one worker do two runs have the same operators in the same steps.
IN_ORDER = ["--workers", 1]


def torchrun(script, *arguments, env=None):
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    here = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    env = {"GLOO_SOCKET_IFNAME": "lo", **(env or {})}
    return run(*launcher, *here, script, *arguments, env=env)


def operators_by_torch_profiler(device):
    """Of the same steps of the same program, for each rank."""
    wrapper = SOURCE / "tests/programs/under_torch_profiler.py"
    torchrun(wrapper, SAMPLE, *IN_ORDER, "--device", device)
    return [
        collections.Counter(
            event["name"]
            for event in json.loads(Path(f"torch{rank}.json").read_text())["traceEvents"]
            if event.get("cat") == "cpu_op"
        )
        for rank in range(2)
    ]


def check_training(device, env=None):
    torchrun(SAMPLE, *IN_ORDER, "--device", device, "--load-ms", 50, env=env)
    theirs = operators_by_torch_profiler(device)
    for rank in range(2):
        only = ["training.gpuprof", "--rank", rank]
        assert [row["step"] for row in report("steps", *only)] == list(STEPS)
        counts = column(by_name("scopes", *only), "count")
        modules = ["Net", "Net.convolve", "Net.relu", "Net.classify"]
        for name in [*modules, "forward", "backward", "SGD.step", "DataLoader"]:
            assert counts[name] == len(STEPS), name
        assert counts["Net.relu backward"] == len(STEPS)
        assert counts["aten::relu_ [[8, 16, 30, 30]]"] == len(STEPS)
        assert theirs[rank]["aten::convolution"] == len(STEPS)
        assert column(by_name("operators", *only), "count") == dict(theirs[rank])
        assert by_name("counters", *only)["loss"]["count"] == len(STEPS)
    assert next(iter(findings("training.gpuprof"))) == "data-loader"

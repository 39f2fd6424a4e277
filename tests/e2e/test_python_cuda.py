"""Tests gpuprof.torch, the PyTorch integration, on a real GPU.

check_training() runs samples/torch_training.py on two ranks, and training.py has the
expected values. STEPS are the recorded iterations. gpu_ops counts the kernels, copies and
memsets that were launched inside a scope.
"""

import pytest
import torch
from conftest import by_name, report
from training import STEPS, check_training

pytestmark = [
    pytest.mark.python,
    pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU"),
]


def test_training_on_two_ranks_records_gpu_work_and_finds_the_slow_loader():
    check_training("cuda", env={"GPUPROF_GPU": "on"})
    scopes = by_name("scopes", "training.gpuprof")
    for name in ["Net.convolve", "Net.convolve backward", "SGD.step"]:
        assert scopes[name]["gpu_ops"] >= 2 * len(STEPS), name
    assert all(row["compute_ns"] > 0 for row in report("steps", "training.gpuprof"))
    assert by_name("counters", "training.gpuprof")["cuda:0 memory allocated"]["min"] > 0

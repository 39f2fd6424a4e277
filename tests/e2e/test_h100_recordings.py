"""Tests gpuprof on what the GPU test bundle recorded on an H100 (tests/gpu/h100).

The card was an H100 80GB HBM3, with driver 580.178.04 and CUPTI 13.0. The expected values
come from the jobs in tests/gpu/bundle, from NVIDIA's own structs, and from torch.profiler,
which recorded the same PyTorch job on the same card.
"""

import pytest
from conftest import SOURCE, by_name, column, needs, report, unsanitized
from raw_buffers import check_replay

H100 = SOURCE / "tests/gpu/h100"


@needs("replay_raw_buffers")
@unsanitized
def test_real_cupti_buffers_give_the_kernels_that_they_hold():
    check_replay(H100 / "raw_buffers.txt")


def test_training_has_the_kernels_that_torch_profiler_found():
    rows = report("kernels", H100 / "pytorch.gpuprof")
    assert sum(row["count"] for row in rows) == 880
    assert sum(row["total_ns"] for row in rows) == pytest.approx(49.57e6, rel=0.001)


def test_graph_nodes_keep_their_scopes_in_a_second_window():
    launched = column(by_name("scopes", H100 / "graphs.gpuprof"), "gpu_ops")
    assert launched == {"first": 50, "second": 50}


def test_kernel_that_outlasts_flushes_keeps_its_time():
    kernels = by_name("kernels", H100 / "long.gpuprof")
    assert kernels["stuck"]["total_ns"] == pytest.approx(3e9, rel=1e-5)
    assert kernels["work"]["count"] == 100


def test_gpu_that_was_killed_while_busy_is_not_idle():
    (gpu,) = report("devices", H100 / "busy.gpuprof")
    assert gpu["idle_ns"] < gpu["span_ns"] / 1000

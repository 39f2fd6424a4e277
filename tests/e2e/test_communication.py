"""Tests which GPU kernels count as communication, and between which ranks.

The traces are synthetic, and use the kernel names and collective metadata of NCCL, vLLM,
DeepEP and PyTorch. The expected values follow from their times and sizes.

Timeline (timeline.py) takes microseconds: kernel(launch, start, end) adds a 2 us launch
call and its kernel.
"""

import pytest
from conftest import findings, gpuprof, report
from launchers import matrix
from timeline import US, Timeline


def loop_with(name, operator=None):
    """Saves a trace whose steps compute for 300 us, then run the kernel `name` for 700 us.

    If `operator` is given, that PyTorch operator launches the kernel.
    """
    t = Timeline()
    for start in range(0, 5000, 1000):
        t.kernel(start, start + 100, start + 400, "gemm")
        if operator:
            t.add("cpu_op", operator, start + 5, start + 20)
        t.kernel(start + 10, start + 400, start + 1100, name)
    return t.save()


def communication_share(*arguments):
    """Returns the fraction of the GPU's time in which only communication kernels ran.

    For a trace of loop_with(), that is 0.7 if the second kernel counts as communication,
    and otherwise 0.
    """
    (gpu,) = report("devices", *arguments)
    return gpu["exposed_comm_ns"] / gpu["span_ns"]


@pytest.mark.parametrize(
    "name",
    [
        "ncclDevKernel_AllReduce_Sum_bf16_RING_LL(ncclDevKernelArgsStorage<4096ul>)",
        "void vllm::cross_device_reduce_2stage<__half, 4>(vllm::RankData*)",
        "mscclKernel_Sum_half_LL",
        "void nvshmemi_proxy_rma_entrypoint(void*)",
        "void deep_ep::internode::dispatch<false, 4>(int4*)",
    ],
)
def test_kernels_of_known_communication_libraries_count_as_communication(name):
    assert communication_share(loop_with(name)) == 0.7
    assert "communicating for 70.0%" in gpuprof("advise", "trace.json").stdout


@pytest.mark.parametrize(
    "name", ["void reduce_kernel<512>(AllReduceArgs)", "triton_poi_fused_all_reduce_0"]
)
def test_kernel_that_only_mentions_a_collective_counts_as_compute(name):
    assert communication_share(loop_with(name)) == 0


def test_launching_operator_or_flag_marks_a_kernel_as_communication():
    assert communication_share(loop_with("own_kernel", "_C_custom_ar::all_reduce")) == 0.7
    assert communication_share(loop_with("push_halo_x")) == 0
    assert communication_share("trace.json", "--communication", "push_*_x") == 0.7


def test_communication_kernel_with_few_blocks_is_not_low_occupancy():
    t = Timeline()
    launch = {"grid": [20, 1, 1], "block": [256, 1, 1], "registers per thread": 32}
    t.kernel(0, 100, 1100, "gemm")
    t.kernel(4, 500, 2500, "void deep_ep::intranode::combine<8>()", stream=9, **launch)
    (gpu,) = report("devices", t.save())
    assert (gpu["comm_ns"], gpu["exposed_comm_ns"]) == (2000 * US, 1400 * US)
    assert "low-occupancy" not in findings("trace.json")


def save_collective(rank, world, name, members, counts=(1000, 1000), **extra_args):
    """Saves one rank's trace, with a single NCCL kernel and PyTorch's metadata for it.

    The trace goes into the folder job, which matrix() reads as {(source rank, destination
    rank): (bytes, transfers)}. `members` is the text that lists the group's ranks, and
    `counts` has the numbers of 4-byte input and output elements.
    """
    t = Timeline(rank, world)
    args = {
        "Collective name": name,
        "In msg nelems": counts[0],
        "Out msg nelems": counts[1],
        "Group size": world,
        "dtype": "Float",
        "Process Group Name": "0",
        "Process Group Ranks": members,
    }
    t.kernel(0, 10, 500, "ncclDevKernel_Generic", **(args | extra_args))
    t.save(f"job/{rank}.json")


@pytest.mark.parametrize(
    ("name", "members"), [("_allgather_base", "[0, 1]"), ("allGatherSingleImpl", "[]")]
)
def test_collective_names_of_different_pytorch_versions_are_recognized(name, members):
    for rank in range(2):
        save_collective(rank, 2, name, members, counts=(1000, 2000))
    assert matrix("nccl") == {(0, 1): (4000, 1), (1, 0): (4000, 1)}


def test_rank_list_abbreviated_by_pytorch_is_expanded():
    # The group has the even ranks. Rank 60 is hidden in the "...", and the next rank in
    # its ring is 62.
    members = str([*range(0, 58, 2), "...", 62]).replace("'", "")
    save_collective(60, 64, "allreduce", members, **{"Group size": 32})
    assert list(matrix("nccl")) == [(60, 62)]


def test_send_destination_is_a_global_rank():
    save_collective(1, 4, "send", "[1, 2, 3]", **{"Group size": 3, "Dst Rank": 2})
    assert matrix("nccl") == {(1, 2): (4000, 1)}

"""Tests the classes of kernels, on timelines whose times are given."""

import pytest
from conftest import by_name, column, gpuprof
from timeline import Timeline

COPY = (
    "void at::native::elementwise_kernel<128, at::native::direct_copy_kernel_cuda(int)>()"
)


def classes(trace, *flags):
    return column(by_name("kernels", trace, *flags), "class")


def launches(*kernels):
    """Each kernel is (microseconds, name, operators from the outermost)."""
    t = Timeline()
    for index, (us, name, *operators) in enumerate(kernels):
        start = 1000 * index
        for depth, operator in enumerate(operators):
            t.add("cpu_op", operator, start + depth, start + 20 - depth)
        t.kernel(start + 10, start + 20, start + 20 + us, name)
    return t.save()


def test_innermost_operator_decides_before_the_name():
    trace = launches(
        (10, "ampere_sgemm_64x64_nt", "aten::conv2d", "aten::cudnn_convolution"),
        (10, "ampere_sgemm_32x32_nn", "MyFunction"),
        (10, "mystery", "aten::layer_norm", "aten::copy_"),
        (10, "one_shot", "c10d::allreduce_"),
        (10, "reshape_and_cache_kernel", "vllm::unified_attention"),
    )
    assert classes(trace) == {
        "ampere_sgemm_64x64_nt": "convolution",
        "ampere_sgemm_32x32_nn": "gemm",
        "mystery": "data-movement",
        "one_shot": "communication",
        "reshape_and_cache_kernel": "data-movement",
    }


def test_names_decide_without_an_operator():
    expected = {
        COPY: "data-movement",
        "void cutlass::device_kernel<flash::FlashAttnFwdSm90<int> >(Params)": "attention",
        "triton_poi_fused_convolution_relu_3": "elementwise",
        "triton_per_fused_add_native_layer_norm_1": "normalization",
        "triton_red_fused_mm_sum_2": "reduction",
        "multi_tensor_apply_kernel<FusedAdamMathFunctor<float> >(int)": "optimizer",
        "void advect<ReduceOrder>(GemmParams, CopyPlan)": "other",
        "convert_units(float*)": "other",
    }
    assert classes(launches(*((10, name) for name in expected))) == expected


def test_verdict_splits_each_launch_and_a_row_has_its_main_class():
    trace = launches(
        (500, "sgemm", "aten::mm"), (200, "sgemm", "aten::cudnn_convolution"), (300, COPY)
    )
    assert classes(trace)["sgemm"] == "gemm"
    assert "gemm 50.0%, data-movement 30.0%, convolution 20.0%." in " ".join(
        gpuprof("advise", trace).stdout.split()
    )


def test_patterns_of_the_user_come_first():
    trace = launches((10, "my_flux_7", "aten::mm"), (10, "k", "mine::step"), (10, "sgemm"))
    flags = ["--kernel-class", "reduction=flux_?", "--kernel-class", "optimizer=mine::*"]
    assert classes(trace, *flags) == {
        "my_flux_7": "reduction",
        "k": "optimizer",
        "sgemm": "gemm",
    }


@pytest.mark.parametrize(
    ("value", "message"),
    [("matmul=x", "one of gemm"), ("gemm", "CLASS=PATTERN"), ("communication=x", "--comm")],
)
def test_wrong_pattern_is_refused(value, message):
    result = gpuprof("stats", launches((10, "k")), "--kernel-class", value, status=2)
    assert message in result.stderr

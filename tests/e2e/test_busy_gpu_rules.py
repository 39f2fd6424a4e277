"""Tests the rules on a GPU that is busy but slow.

Each trace is built to have one problem, whose saving follows from docs/advice.md, and has
a counterpart without it.
"""

import contextlib
import sqlite3

import pytest
import test_nsys
import test_rocprof
from conftest import by_name, findings, gpuprof
from recordings import TRACES, needs_recordings
from timeline import A100, BF16, MI300X, US, BusyGpu

SQUARE = [[4096, 4096], [4096, 4096]]
FFMA = "sm80_xmma_gemm_f32f32_f32f32_f32_tn_n_ffma"
ELEMENTWISE = "void at::native::vectorized_elementwise_kernel<4>"
COPY = "void at::native::elementwise_kernel<direct_copy_kernel_cuda>"
FULL_GRID = {"grid": [1320, 1, 1], "block": [256, 1, 1]}


def savings(trace):
    return {rule: row["saving_ns"] for rule, row in findings(trace.save()).items()}


def product(us, kernel, shapes, dtype, device=None, **args):
    t = BusyGpu(device) if device else BusyGpu()
    with t.inside("head"):
        t.run("aten::linear > aten::mm", us, kernel, (shapes, dtype), **FULL_GRID | args)
    return t


def test_float32_without_tensor_cores():
    found = findings(product(3000, FFMA, SQUARE, "float").save())["fp32-products"]
    assert (found["saving_ns"], found["scope"]) == (1500 * US, "head > aten::linear")
    assert f"aten::mm of {SQUARE}" in found["message"]
    assert "TF32" in found["remedy"]


@pytest.mark.parametrize(
    "trace",
    [
        product(400, "sm90_xmma_gemm_f32f32_tf32f32_f32_tn_n", SQUARE, "float"),
        product(200, "nvjet_tst_256x128", SQUARE, BF16),
        # A GPU whose peaks are unknown may have no tensor cores.
        product(3000, FFMA, SQUARE, "float", A100),
        # Too few FLOPs per byte: half of the bytes at 70% of the bandwidth take 229 us.
        product(250, FFMA, [[2**24, 8], [8, 8]], "float"),
    ],
)
def test_product_near_what_its_shape_allows_has_no_finding(trace):
    assert savings(trace) == {}


def test_unaligned_vocabulary():
    kernel = "cutlass::Kernel2<cutlass_75_tensorop_bf16_s1688gemm_bf16_256x128_tn_align1>"
    shapes = [[8192, 768], [768, 50257]]
    assert savings(product(6000, kernel, shapes, BF16)) == {"unaligned-products": 3000 * US}
    # An odd number of tokens is no row length in the forward pass.
    assert savings(product(6000, "nvjet", [[8191, 768], [768, 50304]], BF16)) == {}


def test_last_wave_that_leaves_most_sms_empty():
    shapes = [[2048, 4096], [4096, 2176]]
    # 136 blocks need two waves on 132 SMs.
    found = savings(product(200, "gemm_256x128", shapes, BF16, grid=[8, 17, 1]))
    assert found == {"partial-wave": round(200 * US * (2 - 136 / 132) / 2)}
    assert savings(product(200, "gemm_256x128", shapes, BF16, grid=[8, 16, 1])) == {}


@pytest.mark.parametrize(
    ("us", "expected"), [(900, {"untuned-products": 300 * US}), (700, {})]
)
def test_large_product_that_is_slower_than_another(us, expected):
    t = product(300, "nvjet", SQUARE, BF16)
    t.run("aten::mm", us, "nvjet", ([[8192, 4096], [4096, 4096]], BF16), **FULL_GRID)
    assert savings(t) == expected


def layers(*operators, kernel=ELEMENTWISE, around="aten::mm"):
    t = BusyGpu()
    for _ in range(3):
        t.run(around, 100, "gemm")
        with t.inside("norm"):
            for operator, us in operators:
                t.run(operator, us, kernel)
        t.run(around, 100, "gemm")
    return t


def test_chain_of_memory_bound_kernels():
    found = findings(layers(("aten::pow", 30), ("aten::mul", 50)).save())
    assert list(found) == ["unfused-kernels"]
    row = found["unfused-kernels"]
    assert (row["count"], row["saving_ns"]) == (3, 3 * 30 * US)
    assert row["scope"] == "norm > aten::mul"
    # At most two thirds of a long chain.
    assert savings(layers(*[("aten::mul", 30)] * 10)) == {"unfused-kernels": 3 * 200 * US}


def test_kernels_without_a_launch_are_in_no_location():
    t = layers(("aten::pow", 30), ("aten::mul", 50))
    for start in range(t.gpu, t.gpu + 1000, 100):
        t.work("kernel", ELEMENTWISE, start, start + 100, correlation=5000 + start)
    assert findings(t.save())["unfused-kernels"]["scope"] == "norm > aten::mul"


def test_single_and_compiled_kernels_are_no_chain():
    assert savings(layers(("aten::mul", 50))) == {}
    compiled = [("triton_poi_fused_mul_0", 50)] * 2
    assert savings(layers(*compiled, kernel="triton_poi_fused_mul_0")) == {}


def test_chain_beside_another_streams_kernel_saves_nothing():
    t = layers(("aten::pow", 30), ("aten::mul", 50))
    t.kernel(t.host, 20, t.gpu, "other", stream=8)
    assert "unfused-kernels" not in savings(t)


def test_softmax_between_two_batched_products_is_attention():
    scores = [("aten::div", 40), ("aten::softmax > aten::_softmax", 60)]
    assert savings(layers(*scores, around="aten::bmm")) == {"unfused-attention": 300 * US}
    assert list(savings(layers(*scores))) == ["unfused-kernels"]


@pytest.mark.parametrize("scope", ["Optimizer.step#AdamW.step", "AdamW.step"])
@pytest.mark.parametrize(
    ("operators", "expected"),
    [
        (["_foreach_lerp_", "_foreach_addcdiv_"], {"unfused-optimizer": 100 * US}),
        (["_fused_adamw_", "_fused_adamw_"], {}),
        (["_foreach_add_", "_foreach_add_"], {}),
    ],
)
def test_optimizer_with_several_passes(scope, operators, expected):
    t = BusyGpu()
    with t.inside(scope):
        for operator in operators:
            t.run(f"aten::{operator}", 100, "at::native::multi_tensor_apply_kernel")
    assert savings(t) == expected


@pytest.mark.parametrize(
    ("operators", "dtypes", "kernel", "rule", "remedy"),
    [
        ("aten::_to_copy > aten::copy_", ["float", BF16], COPY, "casts", "one type"),
        ("aten::clone > aten::copy_", [BF16, BF16], COPY, "layout-copies", "contiguous"),
        ("aten::conv2d", [BF16], "nchwToNhwcKernel", "layout-copies", "channels_last"),
        # An assignment to a slice is neither.
        ("aten::copy_", [BF16, BF16], COPY, None, None),
    ],
)
def test_casts_and_layout_copies(operators, dtypes, kernel, rule, remedy):
    t = BusyGpu()
    t.run("aten::mm", 100, "gemm")
    t.run(operators, 70, kernel, ([[1024, 1024]] * 2, dtypes))
    found = findings(t.save())
    assert list(found) == ([rule] if rule else [])
    if rule:
        assert found[rule]["saving_ns"] == 70 * US
        assert remedy in found[rule]["remedy"]


def test_local_memory_in_amds_terms():
    trace = test_rocprof.write_json()
    assert by_name("kernels", trace)["spill(float*)"]["local_bytes"] == 520
    found = findings(trace)["local-memory"]
    # 2 x 65,536 threads x 520 bytes, at the 5,300 GB/s of an MI300X.
    assert found["saving_ns"] == pytest.approx(2 * 65536 * 520 / 5300, abs=1)
    assert found["kernel"] == "spill(float*)"
    assert "hipcc" in found["remedy"]
    assert "nvcc" not in found["remedy"]


def test_advice_on_an_amd_gpu_names_nothing_of_nvidias():
    t = product(3000, "Cijk_Ailk_Bljk_SB_MT128x128", SQUARE, "float", MI300X)
    for step in range(60):
        t.call("hipLaunchKernel", 3100 + 100 * step, 3102 + 100 * step)
        t.work("kernel", "tiny", 3105 + 100 * step, 3110 + 100 * step)
    t.call("hipMemcpy", 9100, 9900)
    t.copy("Memcpy DtoH (Device -> Pageable)", 9110, 9890)
    assert {"fp32-products", "launch-overhead", "blocking-copy"} <= set(savings(t))
    text = gpuprof("advise", "trace.json", "--top", 0, "--width", 0).stdout
    assert "HIP graph" in text
    assert "hipMemcpyAsync" in text
    assert not any(word in text.lower() for word in ["cuda", "nvidia", "tensor core"])


def test_failed_calls_are_shown_but_not_answers_to_questions():
    trace = test_nsys.write_export(
        calls=[(100, 150, 7, 0, test_nsys.MAIN, 1)], kernels=[test_nsys.kernel(300, 400, 7)]
    )

    def execute(statement):
        with contextlib.closing(sqlite3.connect(trace)) as database, database:
            database.execute(statement.format("CUPTI_ACTIVITY_KIND_RUNTIME"))

    execute("ALTER TABLE {} ADD COLUMN returnValue DEFAULT 9")
    assert "returned error 9" in findings(trace)["failed-calls"]["message"]
    assert [row["failed"] for row in by_name("api", trace).values()] == [1]
    execute("UPDATE {} SET returnValue = 600")  # cudaErrorNotReady
    assert "failed-calls" not in findings(trace)


@pytest.mark.slow
@needs_recordings
@pytest.mark.parametrize(
    ("name", "rule"),
    [
        ("h100_qwen_missing_launches", "unfused-kernels"),
        ("mi300_sglang_prefill", "untuned-products"),
        ("v100_ns_resolution_annotations", "fp32-products"),
        ("v100_resnet50_2021_loader_bound", "data-loader"),
        ("h100_bert_small_mostly_idle", "launch-overhead"),
    ],
)
def test_first_finding_of_a_real_trace(name, rule):
    """The expected findings are model-labelled."""
    assert next(iter(findings(TRACES / f"kineto/{name}.json.gz"))) == rule

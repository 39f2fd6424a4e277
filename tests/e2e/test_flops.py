"""Tests the reports on FLOPs, `self_gpu_ns` and --sort, on traces with known answers.

test_python_flops.py compares the formulas with PyTorch's FlopCounterMode.
"""

import pytest
from conftest import by_name, column, gpuprof, report, table
from timeline import A100, BF16, H100, US, BusyGpu

MM = ([[4096, 1024], [1024, 2048]], BF16)
MM_FLOPS = 2 * 4096 * 1024 * 2048
MM_BYTES = 2 * (4096 * 1024 + 1024 * 2048 + 4096 * 2048)
QKV = [[2, 8, 512, 64]] * 3 + [[]] * 4
FLASH = "aten::_scaled_dot_product_flash_attention"
ATTENTION_FLOPS = 2 * 2 * 8 * 512 * 512 * (64 + 64)


def every_formula():
    t = BusyGpu()
    convolution = ["", "", "", "[2, 2]", "[1, 1]", "[1, 1]", "False", "[0, 0]", "1"]
    shapes = [[4, 3, 32, 32], [8, 3, 3, 3]]
    with t.inside("ProfilerStep#1"), t.inside("model"):
        t.run("aten::linear > aten::mm", 40, "nvjet", MM)
        t.run(FLASH, 10, "flash_fwd", (QKV, BF16, ["", "", "", "0.", "True", "", "0.125"]))
        t.run("aten::convolution", 10, "fprop", (shapes + [[]] * 7, BF16, convolution))
        backward = ["", *convolution, "[False, True, False]"]
        inputs = ([[4, 8, 16, 16], *shapes] + [[]] * 8, BF16, backward)
        t.run("aten::convolution_backward", 10, "wgrad", inputs)
    return t


def test_rates_and_shares_of_the_peak():
    rows = by_name("flops", every_formula().save())
    mm = rows["aten::mm"]
    assert table([mm], "shapes", "precision", "count", "flops", "bytes", "gpu_ns") == [
        (str(MM[0]), "bf16", 1, MM_FLOPS, MM_BYTES, 40 * US)
    ]
    assert mm["flops_per_s"] == pytest.approx(MM_FLOPS / 40e-6)
    assert mm["peak_share"] == pytest.approx(MM_FLOPS / 40e-6 / 989.4e12)
    assert mm["bandwidth_share"] == pytest.approx(MM_BYTES / 40e-6 / 3352e9)
    # Only one of the two gradients is computed.
    convolution = 2 * (4 * 8 * 16 * 16) * (3 * 3 * 3)
    assert rows["aten::convolution"]["flops"] == convolution
    assert rows["aten::convolution_backward"]["flops"] == convolution


def test_rate_of_causal_attention_leaves_out_the_masked_half():
    row = by_name("flops", every_formula().save())[FLASH]
    assert (row["flops"], row["masked_flops"]) == (ATTENTION_FLOPS, ATTENTION_FLOPS // 2)
    assert row["flops_per_s"] == pytest.approx(ATTENTION_FLOPS / 2 / 10e-6)


def test_kernel_decides_between_fp32_and_tf32():
    t = BusyGpu()
    t.run("aten::mm", 400, "sm80_xmma_gemm_f32f32_f32f32_f32_tn_n_ffma", MM[:1])
    t.run("aten::mm", 80, "sm90_xmma_gemm_f32f32_tf32f32_f32_tn_n", MM[:1])
    assert dict(table(report("flops", t.save()), "precision", "peak_share")) == {
        "fp32": pytest.approx(MM_FLOPS / 400e-6 / 66.9e12),
        "tf32": pytest.approx(MM_FLOPS / 80e-6 / 494.7e12),
    }


@pytest.mark.parametrize("device", [A100, H100 | {"numSms": 60}])
def test_unknown_or_partitioned_gpu_has_only_the_users_peak(device):
    t = BusyGpu(device)
    t.run("aten::mm", 40, "gemm", MM)
    shares = ["peak_share", "bandwidth_share"]
    assert table(report("flops", t.save()), *shares) == [(None, None)]
    rows = report("flops", "trace.json", "--peak", "bf16=0.5P,bytes=2000G")
    expected = (MM_FLOPS / 40e-6 / 5e14, MM_BYTES / 40e-6 / 2e12)
    assert table(rows, *shares) == [pytest.approx(expected)]


@pytest.mark.parametrize("peak", ["bf16", "bf16=989", "fp12=1T", "bf16=-1T", "bytes=infT"])
def test_wrong_peak_is_a_usage_error(peak):
    result = gpuprof("stats", every_formula().save(), "--peak", peak, status=2)
    assert "KIND=RATE" in result.stderr


def test_inner_products_and_launches_without_a_kernel_are_not_counted():
    t = BusyGpu()
    t.operator("aten::bmm", 0, 5.5, [[1, *shape] for shape in MM[0]], BF16)
    t.run("aten::mm", 40, "gemm", MM)
    t.operator("aten::mm", 10, 15, *MM)
    t.call("cudaLaunchKernel", 11, 12)
    assert table(report("flops", t.save()), "name", "count") == [("aten::bmm", 1)]


@pytest.mark.parametrize(
    "shapes", [[[2, 3], [4, 5]], [[2, 3]], [[-1, 3], [3, 5]], [[2**40] * 2] * 2, []]
)
def test_impossible_shapes_give_no_row(shapes):
    t = BusyGpu()
    t.run("aten::mm", 40, "gemm", (shapes, BF16))
    assert report("flops", t.save()) == []


def two_steps(uncounted_us=0):
    t = BusyGpu()
    for step in range(2):
        with t.inside(f"ProfilerStep#{step}"), t.inside("layer"):
            t.run("aten::mm", 400, "gemm", MM)
            t.run("aten::relu", 100, "elementwise_kernel")
            if uncounted_us:
                t.run("custom::moe", uncounted_us, "moe_gemm")
    return t.save()


def test_utilization_uses_the_gpus_time_and_not_the_hosts():
    ideal_s = MM_FLOPS / 989.4e12
    layer = by_name("flops-scopes", two_steps())["layer"]
    assert (layer["flops"], layer["gpu_ns"]) == (2 * MM_FLOPS, 1000 * US)
    assert layer["mfu"] == pytest.approx(ideal_s / 500e-6)
    # The host takes 12 us per step, and the GPU starts 20 us into the first.
    assert table(report("flops-steps", "trace.json"), "elapsed_ns", "mfu") == [
        (520 * US, pytest.approx(ideal_s / 520e-6)),
        (500 * US, pytest.approx(ideal_s / 500e-6)),
    ]


def test_utilization_is_missing_if_products_are_not_counted():
    for name in ["flops-scopes", "flops-steps"]:
        rows = report(name, two_steps(uncounted_us=100))
        assert set(table(rows, "mfu", "flops_per_s")) == {(None, None)}
    assert table(rows, "uncounted_ns") == [(100 * US,)] * 2


def test_roofline_has_operators_without_counters():
    row = by_name("roofline", every_formula().save())[f"aten::mm {MM[0]}"]
    assert (row["roof"], row["precision"]) == ("compute", "bf16")
    assert row["flops_per_byte"] == pytest.approx(MM_FLOPS / MM_BYTES)
    assert row["roof_share"] == pytest.approx(MM_FLOPS / 40e-6 / 989.4e12)


@pytest.mark.parametrize("export", ["copy.json", "copy.gpuprof"])
def test_export_keeps_the_flops(export):
    gpuprof("export", every_formula().save(), "-o", export)
    keys = ["name", "shapes", "scalars", "flops", "masked_flops", "gpu_ns", "peak_share"]
    expected = table(report("flops", "trace.json"), *keys)
    assert table(report("flops", export), *keys) == expected


def test_operators_are_sorted_by_their_own_gpu_time():
    rows = by_name("operators", every_formula().save())
    assert next(iter(rows)) == "aten::mm"
    assert column(rows, "self_gpu_ns")["aten::mm"] == 40 * US
    assert table([rows["aten::linear"]], "gpu_ns", "self_gpu_ns") == [(40 * US, 0)]


def test_sort_orders_numbers_downwards_and_text_upwards():
    trace = every_formula().save()
    assert report("operators", trace, "--sort", "total_ns")[0]["name"] == "aten::linear"
    names = list(by_name("operators", trace, "--sort", "name"))
    assert names == sorted(names)
    result = gpuprof("stats", trace, "--report", "operators", "--sort", "size", status=1)
    assert 'has the column "size"' in result.stderr

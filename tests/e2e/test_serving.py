"""Tests the steps of vLLM and SGLang, on traces that are built to have known times."""

import pytest
from conftest import report, table
from timeline import US, BusyGpu


def engine(*steps):
    """Each step is its annotation, and the time of its one kernel."""
    t = BusyGpu()
    for name, us in steps:
        with t.inside(name):
            t.run("aten::mm", us, "gemm")
    return t


@pytest.mark.parametrize(
    ("name", "tokens"),
    [
        ("execute_context_2(300)_generation_5(5)", (300, 5)),
        ("execute_context_1(888_788544)_generation_0(0)", (888, 0)),
        (
            "execute_9_context_1(sq6sk6sqsq36sqsk36)_generation_3(sq3sk90sqsq3sqsk90)",
            (6, 3),
        ),
        ("step[EXTEND bs=15 toks=15360]", (15360, 0)),
        ("step[DECODE bs=32]", (0, 32)),
        ("step[MIXED bs=4 toks=100]", (None, None)),
        ("execute_model", None),
        ("capture_32_FULL", None),
        ("execute_context_1(99999999999)_generation_0(0)", None),
    ],
)
def test_annotation_is_a_step_with_its_tokens(name, tokens):
    rows = report("steps", engine((name, 100)).save())
    assert table(rows, "prefill_tokens", "decode_tokens") == ([tokens] if tokens else [])


def test_time_per_token_follows_the_gpu():
    decode = "execute_context_0(0)_generation_4(4)"
    mixed = "execute_context_1(96)_generation_4(4)"
    t = engine(
        ("step[EXTEND bs=2 toks=1000]", 4980), (decode, 300), (decode, 500), (mixed, 900)
    )
    keys = ["phase", "batch_size", "steps", "tokens", "step_ns", "token_ns", "gpu_token_ns"]
    # The first kernel starts 20 us into its step.
    assert table(report("serving", t.save()), *keys) == [
        ("decode", 4, 2, 8, 400 * US, 100 * US, 100 * US),
        ("mixed", 5, 1, 100, 900 * US, 9 * US, 9 * US),
        ("prefill", 2, 1, 1000, 5000 * US, 5 * US, 4980),
    ]


def test_nested_annotations_and_a_profiler_step_around_them_are_one_step():
    t = BusyGpu()
    for step in range(3):
        with (
            t.inside(f"ProfilerStep#{step + 5}"),
            t.inside("execute_context_0(0)_generation_4(4)"),
            t.inside("step[DECODE bs=4]"),
        ):
            t.run("aten::mm", 100, "gemm")
    rows = report("steps", t.save())
    assert table(rows, "step", "decode_tokens") == [(5, 4), (6, 4), (7, 4)]


def test_wait_for_work_from_before_the_recording_is_not_the_steps_on_amd():
    t = BusyGpu()
    t.gpu = 5000
    with t.inside("step[DECODE bs=4]"):
        t.run("aten::mm", 400, "gemm")
    assert table(report("serving", t.save()), "step_ns") == [(5400 * US,)]
    for event in t.events:
        event["name"] = event["name"].replace("cuda", "hip")
    assert table(report("serving", t.save()), "step_ns") == [(400 * US,)]
    assert table(report("steps", "trace.json"), "idle_ns") == [(None,)]

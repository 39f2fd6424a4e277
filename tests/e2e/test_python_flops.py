"""Compares the report `flops` with PyTorch's FlopCounterMode, forward and backward."""

import collections
import random

import gpuprof.torch
import pytest
import torch
from conftest import by_name, report
from torch import nn
from torch.nn import functional
from torch.utils.flop_counter import FlopCounterMode

pytestmark = [pytest.mark.python, pytest.mark.filterwarnings("error:gpuprof")]


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.down = nn.Conv2d(3, 8, 3, stride=2, padding=1)
        self.up = nn.ConvTranspose2d(8, 16, 4, stride=2, output_padding=1)
        self.encoder = nn.TransformerEncoderLayer(16, 2, 24, 0.0, batch_first=True)

    def forward(self, images):
        tokens = self.encoder(self.up(self.down(images)).flatten(2).mT)
        heads = tokens.unflatten(2, (2, 8)).transpose(1, 2)
        causal = functional.scaled_dot_product_attention(
            heads, heads, heads, is_causal=True
        )
        return torch.baddbmm(tokens[:, :1, :1], tokens, tokens.mT).sum() + causal.sum()


def counted(work):
    with FlopCounterMode(display=False) as counter:
        work()
    counts = counter.get_flop_counts()["Global"]
    return {str(op).replace(".", "::"): flops for op, flops in counts.items()}


def reported(trace):
    sums = collections.Counter()
    for row in report("flops", trace):
        sums[row["name"]] += row["flops"]
    return sums


def recorded(work):
    with gpuprof.torch.profile("run.gpuprof"):
        work()
    return reported("run.gpuprof")


def test_model_has_the_flops_of_flop_counter_mode():
    model = Net()

    def work():
        model(torch.ones(2, 3, 9, 7)).backward()

    expected = counted(work)
    assert len(expected) == 8
    assert recorded(work) == expected
    with torch.profiler.profile(record_shapes=True) as reference:
        work()
    reference.export_chrome_trace("torch.json")
    assert reported("torch.json") == expected
    for trace in ["run.gpuprof", "torch.json"]:
        masked = [row for row in report("flops", trace) if row["masked_flops"]]
        assert [row["flops"] // row["masked_flops"] for row in masked] == [2, 2]
    scopes = by_name("flops-scopes", "run.gpuprof")
    assert scopes["forward"]["flops"] + scopes["backward"]["flops"] == sum(
        expected.values()
    )
    assert scopes["Net.down"]["flops"] == 2 * (2 * 8 * 5 * 4) * (3 * 3 * 3)


def test_random_convolutions_have_the_flops_of_flop_counter_mode():
    choose = random.Random(1).randint
    cases = []
    for _ in range(60):
        axes = choose(1, 3)
        kind = getattr(nn, f"Conv{'Transpose' * choose(0, 1)}{axes}d")
        size, stride, dilation = ([choose(1, 3) for _ in range(axes)] for _ in range(3))
        layer = kind(3, choose(1, 5), size, stride, choose(0, 2), dilation=dilation)
        shape = [choose(1, 3), 3, *(choose(7, 11) for _ in range(axes))]
        cases.append((layer, torch.ones(shape, requires_grad=choose(0, 1) == 1)))

    def work():
        for layer, inputs in cases:
            layer(inputs).sum().backward()

    assert recorded(work) == counted(work)


def test_grouped_convolution_costs_as_much_as_its_groups():
    """FlopCounterMode overcounts this weight's gradient, so it counts one group here."""
    whole, group = nn.Conv2d(8, 12, 3, groups=4), nn.Conv2d(2, 3, 3)
    one = counted(lambda: group(torch.ones(1, 2, 9, 9)).sum().backward())
    ours = recorded(lambda: whole(torch.ones(1, 8, 9, 9)).sum().backward())
    assert ours == {name: 4 * flops for name, flops in one.items()}


def test_calls_that_differ_only_in_a_stride_are_told_apart():
    inputs, weight = torch.ones(1, 2, 8, 8), torch.ones(2, 2, 1, 1)

    def work():
        for stride in [1, 2, 1, 2]:
            functional.conv2d(inputs, weight, stride=stride)

    assert recorded(work) == counted(work)
    assert [row["count"] for row in report("flops", "run.gpuprof")] == [2, 2]

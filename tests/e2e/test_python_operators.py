"""Tests the native callbacks for PyTorch's operators and modules.

torch.profiler gives the expected operators and shapes.
"""

import collections
import gc
import threading

import gpuprof.torch
import pytest
import torch
from conftest import SOURCE, by_name, report, scope_counts
from gpuprof.torch import _layout
from torch import nn

pytestmark = [pytest.mark.python, pytest.mark.filterwarnings("error:gpuprof")]


def counts_by(key):
    rows = report("scopes", "run.gpuprof", "--by", key)
    return {
        (r["name"], r[f"by_{key}"]): r["count"] for r in rows if r["domain"] == "cpu_op"
    }


def test_shapes_equal_torch_profilers():
    layer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)
    inputs = torch.ones(2, 3, 8)

    def work():
        layer.zero_grad()
        layer(inputs).sum().backward()
        torch.cat([inputs, inputs[:1]])
        torch.ones(2, 1, 2, 1, 2, 3, 4).neg()

    with torch.profiler.profile(record_shapes=True) as reference:
        work()
    with gpuprof.torch.profile("run.gpuprof"):
        work()
    expected = collections.Counter()
    for event in reference.profiler.kineto_results.events():
        # gpuprof cannot tell the shape [0] from that of a nested tensor.
        shapes = str(event.structured_input_shapes()).replace("[0]", "[]")
        expected[event.name(), shapes] += 1
    ours = counts_by("shapes")
    assert len(ours) > 100
    assert ours == expected
    assert ours["aten::cat", "[[[2, 3, 8], [1, 3, 8]], []]"] == 1
    assert ours["aten::neg", "[[2, 1, 2, 1, 2, 3, 4]]"] == 1
    mm_shapes = sum(name == "aten::mm" for name, _ in expected)
    assert by_name("operators", "run.gpuprof")["aten::mm"]["shapes"] == mm_shapes


def test_types_and_other_threads_are_recorded():
    def work():
        torch.ones(2, dtype=torch.bfloat16) * torch.ones(2, dtype=torch.int64)

    with gpuprof.torch.profile("run.gpuprof"):
        thread = threading.Thread(target=work)
        thread.start()
        thread.join()
    assert counts_by("dtypes")["aten::mul", "bfloat16, int64"] == 1


def test_more_shapes_than_the_name_table_takes_are_all_kept():
    base = torch.ones(1)
    with gpuprof.torch.profile("run.gpuprof"):
        for size in range(2, 60_002):
            base.expand(size).detach()
    assert by_name("operators", "run.gpuprof")["aten::detach"]["shapes"] == 60_000


@pytest.fixture
def other_pytorch():
    _layout.measure.cache_clear()
    yield
    _layout.measure.cache_clear()


@pytest.mark.usefixtures("other_pytorch")
def test_unknown_callback_form_gives_a_warning_and_keeps_the_modules(monkeypatch):
    header = _layout._read_header().replace(
        "EndCallback end_;", "int added; EndCallback end_;"
    )
    monkeypatch.setattr(_layout, "_read_header", lambda: header)
    with pytest.warns(UserWarning, match="gpuprof records no") as warned:
        profile = gpuprof.torch.profile("run.gpuprof")
    with profile:
        nn.Linear(2, 2)(torch.ones(2))
    assert "no operators" in str(warned[0].message)
    assert scope_counts() == {"forward": 1, "Linear": 1}


@pytest.mark.usefixtures("other_pytorch")
def test_unknown_tensor_layout_gives_a_warning_and_keeps_the_operators(monkeypatch):
    monkeypatch.setattr(_layout._words, "__defaults__", (8,))
    with pytest.warns(UserWarning, match="gpuprof records no shapes"):
        profile = gpuprof.torch.profile("run.gpuprof", modules=False)
    with profile:
        torch.ones(2).neg()
    assert counts_by("shapes")["aten::neg", None] == 1


def test_modules_are_recorded_in_new_classes_and_after_tracing():
    with gpuprof.torch.profile("run.gpuprof", level="modules"):

        class Late(nn.Module):
            def __init__(self):
                super().__init__()
                self.layer = nn.Linear(2, 2)

            def forward(self, x):
                return self.layer(x)

        model = Late()
        model(torch.ones(2))
        torch.fx.symbolic_trace(model)
        model(torch.ones(2))
        torch.export.export(model, (torch.ones(2),), strict=True)
        gpuprof.flush()
        before = scope_counts()["Late.layer"]
        model(torch.ones(2))
    assert scope_counts()["Late.layer"] == before + 1 >= 3


def test_module_at_the_address_of_a_freed_one_has_its_own_name():
    with gpuprof.torch.profile("run.gpuprof", level="modules"):
        for kind in [nn.ReLU, nn.Tanh] * 20:
            kind()(torch.ones(2))
            gc.collect(0)
    assert scope_counts() == {"ReLU": 20, "Tanh": 20}


def test_compiled_module_with_hooks_is_not_compiled_again():
    graphs = []
    model = nn.Sequential(nn.Linear(2, 2))
    model[0].register_forward_hook(lambda _module, _inputs, output: output * 2)
    torch.compiler.reset()
    with gpuprof.torch.profile("run.gpuprof"):
        model.compile(backend=lambda graph, _: graphs.append(graph) or graph)
        for _ in range(3):
            model(torch.ones(2))
    model(torch.ones(2))
    assert len(graphs) <= 1
    assert scope_counts()["forward"] == 3


def test_kernel_classes_can_be_given_in_python():
    trace = gpuprof.read(SOURCE / "tests/gpu/h100/long.gpuprof")
    rows = trace.stats("kernels", kernel_class=["gemm=work", "reduction=stuck"]).to_pylist()
    assert {r["name"]: r["class"] for r in rows} == {"work": "gemm", "stuck": "reduction"}

"""gpuprof.torch on real training runs, on the CPU."""

import collections
import shutil
import sys
import time
import venv
from pathlib import Path

import gpuprof
import gpuprof.torch
import pytest
import torch
from conftest import BUILD, by_name, column, counts, findings, report, run, simulator
from torch import nn
from torch.utils.checkpoint import checkpoint
from torch.utils.data import DataLoader
from training import check_training

pytestmark = [pytest.mark.python, pytest.mark.filterwarnings("error:gpuprof")]


def network():
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(4, 8), nn.ReLU(inplace=True), nn.Linear(8, 1))


def train(model, steps=3, batches=None):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for batch in batches or torch.ones(steps, 2, 4):
        optimizer.zero_grad()
        model(batch).sum().backward()
        optimizer.step()
    return [parameter.tolist() for parameter in model.parameters()]


def steps():
    return [row["step"] for row in report("steps", "run.gpuprof")]


def test_two_ranks_with_a_slow_loader():
    check_training("cpu")


def test_the_wait_for_the_loader_is_that_of_its_scopes():
    def slowly(samples):
        time.sleep(0.05)
        return torch.stack(samples)

    with gpuprof.torch.profile("run.gpuprof", wait=1, active=5, repeat=1):
        train(network(), batches=DataLoader(torch.ones(8, 4), collate_fn=slowly))
    loading = by_name("scopes", "run.gpuprof")["DataLoader"]
    found = findings("run.gpuprof")["data-loader"]
    assert (found["count"], found["cost_ns"]) == (5, loading["total_ns"])


def test_the_results_are_the_same_and_nothing_stays_behind():
    def hooked():
        hooks = nn.modules.module
        counted = len(hooks._global_forward_hooks) + len(hooks._global_forward_pre_hooks)
        return counted, DataLoader.__iter__, torch.autograd._engine_run_backward

    before = hooked()
    with gpuprof.torch.profile("run.gpuprof"):
        recorded = train(network())
    assert recorded == train(network())
    assert hooked() == before
    assert steps() == [0, 1, 2]
    assert by_name("counters", "run.gpuprof")["host memory resident"]["min"] > 10**7


def test_the_schedule_is_that_of_torch_profiler():
    schedule = {"wait": 2, "warmup": 1, "active": 2, "repeat": 2}
    action = torch.profiler.schedule(**schedule)
    with gpuprof.torch.profile("run.gpuprof", **schedule):
        train(network(), steps=20)
    assert steps() == [n for n in range(20) if "RECORD" in action(n).name] == [3, 4, 8, 9]
    assert counts()["Sequential.0"] == 4


def test_steps_by_hand_and_parts_left_out():
    model = network()
    with gpuprof.torch.profile("run.gpuprof", modules=False, operators=False) as profile:
        for _ in range(4):
            with torch.no_grad():
                model(torch.ones(4))
            profile.step()
    assert counts() == {"forward": 4}
    assert steps() == [0, 1, 2, 3]


def test_torch_profiler_works_before_and_after():
    def by_torch():
        with torch.profiler.profile() as profiler:
            train(network())
        return collections.Counter(event.name for event in profiler.events())

    before = by_torch()
    with gpuprof.torch.profile("run.gpuprof"):
        train(network())
    assert by_torch() == before
    ours = column(by_name("operators", "run.gpuprof"), "count")
    assert ours["aten::linear"] == before["aten::linear"] == 6


def test_inside_torch_profiler_both_go_on():
    with (
        torch.profiler.profile() as theirs,
        pytest.warns(UserWarning, match="another profiler"),
        gpuprof.torch.profile("run.gpuprof"),
    ):
        train(network())
    assert sum(event.name == "aten::linear" for event in theirs.events()) == 6
    assert counts()["Sequential.0"] == 3


def test_torch_profiler_inside_it_gets_the_operators():
    with (
        pytest.warns(UserWarning, match="another profiler"),
        gpuprof.torch.profile("run.gpuprof"),
        torch.profiler.profile() as theirs,
    ):
        train(network())
    assert sum(event.name == "aten::linear" for event in theirs.events()) == 6
    assert counts()["Sequential.0"] == 3


def test_a_module_that_fails_leaves_no_scope_open():
    model = network()
    with gpuprof.torch.profile("run.gpuprof", operators=False):
        with pytest.raises(RuntimeError, match="shapes"):
            model(torch.ones(5))
        train(model, steps=1)
    rows = by_name("scopes", "run.gpuprof")
    assert (rows["Sequential.0"]["count"], rows["Sequential.2"]["count"]) == (2, 1)
    assert not any(column(rows, "open").values())


def test_the_schedule_goes_on_after_ctrl_c_in_a_module():
    def interrupt(*_):
        raise KeyboardInterrupt

    model = network()
    with gpuprof.torch.profile("run.gpuprof", active=5, repeat=1):
        train(model, steps=2)
        with (
            model[1].register_forward_pre_hook(interrupt),
            pytest.raises(KeyboardInterrupt),
        ):
            model(torch.ones(4))
        train(model, steps=10)
        assert not gpuprof.is_recording()
    assert steps() == [0, 1, 2, 3, 4]
    assert (counts()["forward"], counts()["Sequential.2"]) == (6, 5)


@pytest.mark.parametrize("reentrant", [False, True])
def test_a_checkpoint_is_no_second_forward_pass(reentrant):
    class Checkpointed(nn.Module):
        def __init__(self):
            super().__init__()
            self.first, self.rest = nn.Linear(4, 4), network()

        def forward(self, x):
            return checkpoint(self.rest, self.first(x), use_reentrant=reentrant)

    with gpuprof.torch.profile("run.gpuprof"):
        train(Checkpointed())
    assert steps() == [0, 1, 2]
    assert (counts()["forward"], counts()["Checkpointed.rest.0"]) == (3, 6)


def test_a_compiled_model_stays_one_graph():
    graphs = []

    def backend(graph, _inputs):
        graphs.append(graph)
        return graph

    model = torch.compile(network(), backend=backend, fullgraph=True)
    with gpuprof.torch.profile("run.gpuprof", wait=1):
        assert train(model, steps=4) == train(network(), steps=4)
    assert len(graphs) == 1
    assert counts()["forward"] >= 3


def test_a_start_that_fails_lets_the_training_go_on():
    Path("file").touch()
    with gpuprof.torch.profile("file/run.gpuprof") as profile:
        trained = train(network())
    assert trained == train(network())
    assert not profile.status


def test_a_schedule_that_never_becomes_active_says_so(capsys):
    with gpuprof.torch.profile("run.gpuprof", wait=50, active=1):
        train(network())
    assert "it ended after 3 steps, before" in capsys.readouterr().err
    with pytest.raises(TypeError, match="wait="):
        gpuprof.torch.profile(schedule=torch.profiler.schedule(wait=1, warmup=1, active=1))


def test_the_cupti_that_torch_will_bind_to_is_taken_before_a_toolkits():
    venv.create("venv", symlinks=True)
    (site,) = Path("venv/lib").resolve().glob("*/site-packages")
    wheel = site / "nvidia/cu13/lib/libcupti.so.13"
    wheel.parent.mkdir(parents=True)
    shutil.copy(BUILD / "sim/cupti-13.5/libcupti.so.13", wheel)
    program = """if True:
        import gpuprof
        gpuprof.start("run.gpuprof")
        print(*{line.split()[-1] for line in open("/proc/self/maps") if "libcupti" in line})
    """
    # The older CUPTI 13.0 is on LD_LIBRARY_PATH.
    said = run("venv/bin/python", "-c", program, env=simulator("13.0")).stdout
    assert said.split() == [str(wheel)]


def test_cupti_is_left_to_a_running_torch_profiler(monkeypatch):
    monkeypatch.setenv("GPUPROF_GPU", "on")
    with torch.profiler.profile(), gpuprof.profile("run.gpuprof"):
        pass
    with gpuprof.profile("later.gpuprof"):
        pass
    during, later = (report("overview", f"{name}.gpuprof")[0] for name in ["run", "later"])
    assert "torch.profiler is running" in during["gpu_problem"]
    assert "torch.profiler is running" not in (later["gpu_problem"] or "")


@pytest.mark.parametrize(
    ("steps_run", "calls"), [(4, ["warm_up", "start"]), (2, ["warm_up", "end_warm_up"])]
)
def test_cupti_warms_up_before_the_window(steps_run, calls, monkeypatch):
    made = []
    for name in ["warm_up", "end_warm_up", "start"]:
        real = getattr(gpuprof._core, name)
        monkeypatch.setattr(
            gpuprof._core, name, lambda *given, n=name, f=real: made.append(n) or f(*given)
        )
    with gpuprof.torch.profile("run.gpuprof", wait=1, warmup=2, active=1, repeat=1):
        train(network(), steps=steps_run)
    assert made == calls


def test_stop_ends_the_hooks_and_the_schedule_too():
    gpuprof.torch.start("run.gpuprof", active=2, wait=1)
    train(network())
    gpuprof.stop()
    recorded = counts()
    assert not nn.modules.module._has_any_global_hook()
    with torch.profiler.profile() as theirs:
        train(network(), steps=6)
    assert any(event.name == "aten::addmm" for event in theirs.events())
    assert counts() == recorded


@pytest.mark.parametrize("what", ["module", "function"])
def test_the_end_of_a_profile_compiles_nothing_again(what, capfd):
    graphs = []

    def backend(graph, _inputs):
        graphs.append(graph)
        return graph

    torch.compiler.reset()
    model = network()
    compiled = torch.compile(
        model if what == "module" else lambda x: model(x), backend=backend
    )
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    with gpuprof.torch.profile("run.gpuprof", wait=2, active=3, repeat=1):
        for _ in range(8):
            optimizer.zero_grad()
            compiled(torch.ones(2, 4)).sum().backward()
            optimizer.step()
    compiled(torch.ones(2, 4))
    assert len(graphs) == 1
    assert steps() == [2, 3, 4]
    assert "ASSERT" not in capfd.readouterr().err


def test_a_schedule_may_end_inside_a_range_of_record_function(capfd):
    model = network()
    with gpuprof.torch.profile("run.gpuprof", wait=1, active=2, repeat=1):
        for _ in range(5):
            with torch.profiler.record_function("iteration"):
                train(model, steps=1)
    assert steps() == [1, 2]
    assert "ASSERT" not in capfd.readouterr().err


SPAWNED = """
import gpuprof, torch.distributed as dist, torch.multiprocessing

def work(rank):
    # One starts before it has its rank, and one after.
    if rank == 0:
        gpuprof.start("job")
    store = dist.FileStore("store", 2)
    dist.init_process_group("gloo", store=store, rank=rank, world_size=2)
    if rank == 1:
        gpuprof.start("job")
    with gpuprof.scope(f"on {rank}"):
        dist.barrier()
    dist.destroy_process_group()

if __name__ == "__main__":
    torch.multiprocessing.spawn(work, nprocs=2)
"""


def test_spawned_workers_have_the_rank_of_torch_distributed():
    Path("train.py").write_text(SPAWNED)
    run(sys.executable, "train.py", env={"GLOO_SOCKET_IFNAME": "lo"})
    for rank in range(2):
        assert list(by_name("scopes", "job", "--rank", rank)) == [f"on {rank}"]

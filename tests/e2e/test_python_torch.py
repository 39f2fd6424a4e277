"""Tests gpuprof.torch on real training loops, on the CPU.

The expected steps and counts follow from each loop. Where torch.profiler offers the same
feature, such as schedules and operator counts, it is the reference.

gpuprof.torch detects steps itself, one for each iteration of train(). It records a scope
"forward" for each call of the whole model, and one for each module, such as
"Sequential.0" for the first layer of network(). scope_counts() returns {scope name:
count} for run.gpuprof.

As in torch.profiler, a schedule is a cycle that runs `repeat` times: `wait` steps are
skipped, `warmup` steps prepare the profiler, and `active` steps are recorded.
"""

import collections
import ctypes
import gc
import shutil
import sys
import time
import venv
from pathlib import Path

import gpuprof
import gpuprof.torch
import pytest
import torch
from conftest import BUILD, by_name, column, findings, report, run, scope_counts, simulator
from torch import nn
from torch.utils.checkpoint import checkpoint
from torch.utils.data import DataLoader
from training import check_training

pytestmark = [pytest.mark.python, pytest.mark.filterwarnings("error:gpuprof")]


def network():
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(4, 8), nn.ReLU(inplace=True), nn.Linear(8, 1))


def train(model, steps=3, batches=None):
    """Trains the model with SGD, and returns its parameters as lists."""
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for batch in batches or torch.ones(steps, 2, 4):
        optimizer.zero_grad()
        model(batch).sum().backward()
        optimizer.step()
    return [parameter.tolist() for parameter in model.parameters()]


def steps():
    """Returns the numbers of the steps in run.gpuprof."""
    return [row["step"] for row in report("steps", "run.gpuprof")]


# check_training() runs samples/torch_training.py with a slow DataLoader.
def test_training_on_two_ranks_finds_the_slow_loader():
    check_training("cpu")


def test_data_loader_cost_equals_the_time_in_its_scopes():
    def slow_collate(samples):
        time.sleep(0.05)
        return torch.stack(samples)

    with gpuprof.torch.profile("run.gpuprof", wait=1, active=5, repeat=1):
        train(network(), batches=DataLoader(torch.ones(8, 4), collate_fn=slow_collate))
    loading = by_name("scopes", "run.gpuprof")["DataLoader"]
    found = findings("run.gpuprof")["data-loader"]
    assert (found["count"], found["cost_ns"]) == (5, loading["total_ns"])


def test_profiling_changes_no_results_and_removes_its_hooks():
    def hook_state():
        # Py_tp_call is slot 50.
        slot = ctypes.pythonapi.PyType_GetSlot(ctypes.py_object(nn.Linear), 50)
        patched = DataLoader.__iter__, torch.autograd._engine_run_backward
        return slot, set(vars(nn.Module)), patched, list(gc.callbacks), list(sys.meta_path)

    train(network())
    before = hook_state()
    with gpuprof.torch.profile("run.gpuprof"):
        recorded = train(network())
    assert recorded == train(network())
    assert hook_state() == before
    assert steps() == [0, 1, 2]
    assert by_name("counters", "run.gpuprof")["host memory resident"]["min"] > 10**7


def test_schedule_matches_torch_profilers():
    schedule = {"wait": 2, "warmup": 1, "active": 2, "repeat": 2}
    action = torch.profiler.schedule(**schedule)
    with gpuprof.torch.profile("run.gpuprof", **schedule):
        train(network(), steps=20)
    assert steps() == [n for n in range(20) if "RECORD" in action(n).name] == [3, 4, 8, 9]
    assert scope_counts()["Sequential.0"] == 4


def test_manual_steps_work_with_modules_and_operators_disabled():
    model = network()
    with gpuprof.torch.profile("run.gpuprof", modules=False, operators=False) as profile:
        for _ in range(4):
            with torch.no_grad():
                model(torch.ones(4))
            profile.step()
    assert scope_counts() == {"forward": 4}
    assert steps() == [0, 1, 2, 3]


def test_torch_profiler_works_before_and_after():
    def torch_profiler_counts():
        with torch.profiler.profile() as profiler:
            train(network())
        return collections.Counter(event.name for event in profiler.events())

    before = torch_profiler_counts()
    with gpuprof.torch.profile("run.gpuprof"):
        train(network())
    assert torch_profiler_counts() == before
    our_counts = column(by_name("operators", "run.gpuprof"), "count")
    # Three steps with two linear layers each.
    assert our_counts["aten::linear"] == before["aten::linear"] == 6


def test_gpuprof_inside_torch_profiler_lets_both_record():
    with (
        torch.profiler.profile() as torch_profiler,
        gpuprof.torch.profile("run.gpuprof"),
    ):
        train(network())
    assert sum(event.name == "aten::linear" for event in torch_profiler.events()) == 6
    assert (scope_counts()["Sequential.0"], scope_counts()["aten::linear"]) == (3, 6)


def test_torch_profiler_inside_gpuprof_lets_both_record():
    with (
        gpuprof.torch.profile("run.gpuprof"),
        torch.profiler.profile() as torch_profiler,
    ):
        train(network())
    assert sum(event.name == "aten::linear" for event in torch_profiler.events()) == 6
    assert (scope_counts()["Sequential.0"], scope_counts()["aten::linear"]) == (3, 6)


def test_module_that_raises_leaves_no_scope_open():
    model = network()
    with gpuprof.torch.profile("run.gpuprof", operators=False):
        with pytest.raises(RuntimeError, match="shapes"):
            model(torch.ones(5))
        train(model, steps=1)
    rows = by_name("scopes", "run.gpuprof")
    assert (rows["Sequential.0"]["count"], rows["Sequential.2"]["count"]) == (2, 1)
    assert not any(column(rows, "open").values())


def test_schedule_continues_after_keyboard_interrupt_in_a_module():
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
    # The interrupted call is a sixth forward pass, which never reaches the last layer.
    assert (scope_counts()["forward"], scope_counts()["Sequential.2"]) == (6, 5)


@pytest.mark.parametrize("reentrant", [False, True])
def test_checkpoint_recomputation_is_not_a_second_forward_pass(reentrant):
    class Checkpointed(nn.Module):
        def __init__(self):
            super().__init__()
            self.first, self.rest = nn.Linear(4, 4), network()

        def forward(self, x):
            return checkpoint(self.rest, self.first(x), use_reentrant=reentrant)

    with gpuprof.torch.profile("run.gpuprof"):
        train(Checkpointed())
    assert steps() == [0, 1, 2]
    assert (scope_counts()["forward"], scope_counts()["Checkpointed.rest.0"]) == (3, 6)


def test_profiling_causes_no_graph_break_in_a_compiled_model():
    graphs = []

    def backend(graph, _inputs):
        graphs.append(graph)
        return graph

    model = torch.compile(network(), backend=backend, fullgraph=True)
    with gpuprof.torch.profile("run.gpuprof", wait=1):
        assert train(model, steps=4) == train(network(), steps=4)
    assert len(graphs) == 1
    assert scope_counts()["forward"] >= 3


def test_training_continues_after_a_failed_start():
    Path("file").touch()
    with gpuprof.torch.profile("file/run.gpuprof") as profile:
        trained = train(network())
    assert trained == train(network())
    assert not profile.status


def test_schedule_that_never_becomes_active_gives_a_warning(capsys):
    with gpuprof.torch.profile("run.gpuprof", wait=50, active=1):
        train(network())
    assert "the profile ended after 3 steps, before" in capsys.readouterr().err
    with pytest.raises(TypeError, match="wait="):
        gpuprof.torch.profile(schedule=torch.profiler.schedule(wait=1, warmup=1, active=1))


def test_cupti_from_pytorchs_wheel_is_preferred_to_a_toolkits():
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
    stdout = run("venv/bin/python", "-c", program, env=simulator("13.0")).stdout
    assert stdout.split() == [str(wheel)]


def test_cupti_is_not_taken_from_a_running_torch_profiler(monkeypatch):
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
def test_cupti_warms_up_before_the_recording_window(steps_run, calls, monkeypatch):
    # Step 0 is skipped, steps 1 and 2 warm up, and step 3 is recorded. A loop of two steps
    # therefore ends during the warm-up. `calls` are the functions of the extension module
    # gpuprof._core that the schedule must call, in order.
    actual_calls = []
    for name in ["warm_up", "end_warm_up", "start"]:
        real = getattr(gpuprof._core, name)
        monkeypatch.setattr(
            gpuprof._core,
            name,
            lambda *arguments, n=name, f=real: actual_calls.append(n) or f(*arguments),
        )
    with gpuprof.torch.profile("run.gpuprof", wait=1, warmup=2, active=1, repeat=1):
        train(network(), steps=steps_run)
    assert actual_calls == calls


def test_stop_also_removes_the_hooks_and_ends_the_schedule():
    gpuprof.torch.start("run.gpuprof", active=2, wait=1)
    train(network())
    gpuprof.stop()
    recorded = scope_counts()
    assert "__init_subclass__" not in vars(nn.Module)
    with torch.profiler.profile() as torch_profiler:
        train(network(), steps=6)
    assert any(event.name == "aten::addmm" for event in torch_profiler.events())
    assert scope_counts() == recorded


def test_stop_returns_a_failed_write_of_the_profile():
    script = """
import resource, gpuprof, gpuprof.torch
gpuprof.torch.start("run.gpuprof", wait=0, warmup=0)
resource.setrlimit(resource.RLIMIT_FSIZE, (1, 1))
with gpuprof.scope("lost"):
    pass
print(bool(gpuprof.stop()))
"""
    assert run(sys.executable, "-c", script).stdout == "False\n"


@pytest.mark.parametrize("reset_inside", [False, True])
@pytest.mark.parametrize("what", ["module", "function"])
def test_ending_a_profile_causes_no_recompilation(what, reset_inside, capfd):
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
        if reset_inside:
            torch.compiler.reset()
        for _ in range(8):
            optimizer.zero_grad()
            compiled(torch.ones(2, 4)).sum().backward()
            optimizer.step()
    compiled(torch.ones(2, 4))
    assert len(graphs) == 1
    assert steps() == [2, 3, 4]
    assert "ASSERT" not in capfd.readouterr().err


def test_schedule_can_end_inside_a_record_function_range(capfd):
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
    # Rank 0 starts recording before init_process_group(), and rank 1 after it.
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


def test_spawned_workers_take_their_rank_from_torch_distributed():
    Path("train.py").write_text(SPAWNED)
    run(sys.executable, "train.py", env={"GLOO_SOCKET_IFNAME": "lo"})
    for rank in range(2):
        scopes = by_name("scopes", "job", "--rank", rank)
        assert set(scopes) - {"garbage collection"} == {f"on {rank}", "barrier", "wait"}

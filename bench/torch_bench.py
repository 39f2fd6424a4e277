"""Measures what gpuprof.torch and torch.profiler add to whole PyTorch steps.

Usage: torch_bench.py [--device cuda] [--rounds N] [--json] [WORKLOAD...]

All profilers take turns in one process. A turn starts a profiler, warms it up, times some
steps, and stops it. Its cost is the median step of that turn, divided by the mean of the
turns without a profiler before and after it. The table gives the median over the rounds,
and its standard error. The models are small, so that PyTorch's dispatch sets the pace.

A shared machine's speed can change twofold within a turn. So after every two steps, a
second process runs a step without a profiler on the same core. Times are relative to those.
"""

from __future__ import annotations

import argparse
import contextlib
import ctypes
import json
import math
import multiprocessing
import os
import platform
import statistics
import struct
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import gpuprof.torch
import torch
from gpuprof.torch._operators import OperatorCallbacks

WARM_UP_STEPS = 10
TIMED_STEPS = 8

# Runs that many steps, and calls the function before the first and after each.
Workload = Callable[[int, Callable[[], None]], None]
Profiler = Callable[[Path], contextlib.AbstractContextManager[Any]]


def repeated(step: Callable[[], object]) -> Workload:
    def run(count: int, between_steps: Callable[[], None]) -> None:
        between_steps()
        for _ in range(count):
            step()
            between_steps()

    return run


def transformer(device: str, _folder: Path) -> Workload:
    layer = torch.nn.TransformerEncoderLayer(32, 4, 64, batch_first=True)
    model = torch.nn.TransformerEncoder(layer, 4).to(device)
    optimizer = torch.optim.AdamW(model.parameters())
    inputs = torch.randn(2, 8, 32, device=device)

    def step() -> None:
        optimizer.zero_grad()
        model(inputs).square().mean().backward()
        optimizer.step()

    return repeated(step)


def tiny(device: str, _folder: Path) -> Workload:
    """A step that is short enough to show a fixed cost of a few microseconds."""
    model = torch.nn.Sequential(torch.nn.Linear(4, 4)).to(device)
    optimizer = torch.optim.SGD(model.parameters())
    inputs = torch.randn(2, 4, device=device)

    def step() -> None:
        optimizer.zero_grad()
        model(inputs).sum().backward()
        optimizer.step()

    return repeated(step)


def small_gpt2() -> Any:
    from transformers import GPT2Config, GPT2LMHeadModel

    sizes = {"n_layer": 4, "n_embd": 64, "n_head": 4, "vocab_size": 512}
    return GPT2LMHeadModel(GPT2Config(**sizes, bos_token_id=0, eos_token_id=0))


def trainer(device: str, folder: Path) -> Workload:
    from transformers import PrinterCallback, Trainer, TrainerCallback, TrainingArguments

    class Clock(TrainerCallback):  # type: ignore[misc]
        between_steps: Callable[[], None]

        def on_step_end(self, *_: object, **__: object) -> None:
            self.between_steps()

    clock = Clock()
    tokens = torch.randint(512, (64, 16))
    settings = TrainingArguments(
        str(folder / "trainer"),
        per_device_train_batch_size=2,
        use_cpu=device == "cpu",
        disable_tqdm=True,
        report_to=[],
        save_strategy="no",
        logging_strategy="no",
    )
    rows = [{"input_ids": row, "labels": row} for row in tokens]
    loop = Trainer(small_gpt2(), settings, train_dataset=rows, callbacks=[clock])
    loop.remove_callback(PrinterCallback)

    def run(count: int, between_steps: Callable[[], None]) -> None:
        clock.between_steps = between_steps
        settings.max_steps = count + 1
        loop.train()

    return run


def generate(device: str, _folder: Path) -> Workload:
    """A step is a call of generate() that makes eight tokens."""
    model = small_gpt2().to(device).eval()
    prompt = torch.randint(1, 512, (1, 8), device=device)
    options = {"min_new_tokens": 8, "max_new_tokens": 8, "pad_token_id": 0}
    mask = torch.ones_like(prompt)
    return repeated(lambda: model.generate(prompt, attention_mask=mask, **options))


def ours(**options: Any) -> Profiler:
    return lambda trace: gpuprof.torch.profile(trace, quiet=True, **options)


def after_stop(trace: Path) -> contextlib.AbstractContextManager[None]:
    with ours()(trace):
        pass
    return contextlib.nullcontext()


@contextlib.contextmanager
def empty_callback(_trace: Path) -> Iterator[None]:
    """The floor: PyTorch passes each operator's inputs to a callback that does nothing."""
    callbacks = OperatorCallbacks(operators=True, shapes=True, modules=False)
    callbacks.turn_on()
    yield
    callbacks.turn_off()


@contextlib.contextmanager
def bare_timer(_trace: Path) -> Iterator[None]:
    """The floor of sampling: a perf event that interrupts at 1 kHz and records nothing."""
    software, task_clock, period_ns, exclude_kernel = 1, 1, 1_000_000, 1 << 5
    fields = software, 128, task_clock, period_ns, exclude_kernel
    attributes = struct.pack("IIQQ16xQ80x", *fields)
    perf_event_open = {"x86_64": 298, "aarch64": 241}[platform.machine()]
    timer = ctypes.CDLL(None).syscall(perf_event_open, attributes, 0, -1, -1, 0)
    if timer < 0:
        raise OSError("perf_event_open failed")
    yield
    os.close(timer)


WORKLOADS = {
    "transformer": transformer,
    "trainer": trainer,
    "generate": generate,
    "tiny": tiny,
}
PROFILERS: dict[str, Profiler] = {
    "none": lambda _: contextlib.nullcontext(),
    "outside the schedule": ours(wait=10**9, active=1),
    "after stop()": after_stop,
    "phases": ours(level="phases"),
    "modules": ours(level="modules"),
    "empty callback": empty_callback,
    "operators": ours(),
    "torch.profiler": lambda _: torch.profiler.profile(record_shapes=True),
    "bare timer": bare_timer,
    "sample_cpu": lambda trace: gpuprof.profile(trace, quiet=True, sample_cpu=True),
}


def serve_reference(requests: Connection, core: int) -> None:
    """Answers each request with the time of a step, until the other end is closed."""
    torch.set_num_threads(1)
    os.sched_setaffinity(0, {core})
    workload = transformer("cpu", Path())
    with contextlib.suppress(EOFError):
        while requests.recv():
            began = time.perf_counter()
            workload(1, lambda: None)
            requests.send(time.perf_counter() - began)


class Timer:
    """Times steps, relative to those of the reference process."""

    def __init__(self, device: str) -> None:
        self._device = device
        self._cores = os.sched_getaffinity(0)
        spawn = multiprocessing.get_context("spawn")
        self._reference, requests = spawn.Pipe()
        arguments = requests, max(self._cores)
        spawn.Process(target=serve_reference, args=arguments, daemon=True).start()

    def median_step(self, workload: Workload) -> tuple[float, float]:
        """Returns the relative time, and the time in seconds."""
        times: list[float] = []
        references: list[float] = []

        def between_steps() -> None:
            if self._device == "cuda":
                torch.cuda.synchronize()
            times.append(time.perf_counter())
            if len(times) > WARM_UP_STEPS and (len(times) - WARM_UP_STEPS) % 2 == 1:
                self._reference.send(True)
                references.append(self._reference.recv())

        # The profiler's own threads have started already, and keep all cores.
        os.sched_setaffinity(0, {max(self._cores)})
        workload(WARM_UP_STEPS + 2 * TIMED_STEPS, between_steps)
        os.sched_setaffinity(0, self._cores)
        # The first step of each pair refills the caches, and the second is timed.
        begins, ends = times[WARM_UP_STEPS + 1 :: 2], times[WARM_UP_STEPS + 2 :: 2]
        seconds = [ends[i] - begins[i] for i in range(TIMED_STEPS)]
        relative = [
            seconds[i] / statistics.mean(references[i : i + 2]) for i in range(TIMED_STEPS)
        ]
        return statistics.median(relative), statistics.median(seconds)


def measure(
    workload: Workload, timer: Timer, names: list[str], rounds: int, folder: Path
) -> dict[str, Any]:
    """Returns the step's time, and each profiler's added share and its standard error."""

    def turn(name: str) -> float:
        trace = folder / "bench.gpuprof"
        with PROFILERS[name](trace):
            relative, _ = timer.median_step(workload)
        trace.unlink(missing_ok=True)
        return relative

    added: dict[str, list[float]] = {name: [] for name in names}
    results: dict[str, Any] = {"step_ms": timer.median_step(workload)[1] * 1e3}
    bare = [turn("none")]
    for _ in range(rounds):
        for name in names:
            profiled = turn(name)
            bare.append(turn("none"))
            added[name].append(profiled / statistics.mean(bare[-2:]) - 1)
    for name, shares in added.items():
        low, median, high = statistics.quantiles(shares)
        # The standard error of a median, from the interquartile range.
        results[name] = (median, 0.93 * (high - low) / math.sqrt(rounds))
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=list(WORKLOADS))
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--rounds", type=int, default=30)
    parser.add_argument("--profilers", nargs="+", default=list(PROFILERS))
    parser.add_argument("--json", action="store_true")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    results = {}
    timer = Timer(arguments.device)
    with tempfile.TemporaryDirectory() as folder:
        for name in arguments.workloads:
            workload = WORKLOADS[name](arguments.device, Path(folder))
            results[name] = measure(
                workload, timer, arguments.profilers, arguments.rounds, Path(folder)
            )
    if arguments.json:
        print(json.dumps(results))
        return
    for name, result in results.items():
        print(f"{name}: {result.pop('step_ms'):.3f} ms per step")
        for profiler, (share, error) in result.items():
            print(f"  {profiler:22}{share:+8.2%} ± {error:.2%}")


if __name__ == "__main__":
    main()

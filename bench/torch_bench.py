"""Measures what gpuprof.torch and torch.profiler add to whole PyTorch steps.

Usage: torch_bench.py [--device cuda] [--rounds N] [--json] [WORKLOAD...]

All profilers take turns in one process. A turn starts a profiler, warms it up, times a few
steps, and stops it. Its cost is the median step of that turn, divided by the mean of the
turns without a profiler before and after it. The table gives the median over the rounds,
and its standard error. The models are small, so that PyTorch's dispatch sets the pace.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import math
import statistics
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import gpuprof.torch
import torch
from gpuprof.torch._operators import OperatorCallbacks

WARM_UP_STEPS = 2
TIMED_STEPS = 6

# Runs that many steps, and returns the time of each in seconds.
Workload = Callable[[int], list[float]]
Profiler = Callable[[Path], contextlib.AbstractContextManager[Any]]


def now(device: str) -> float:
    if device == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter()


def timed(step: Callable[[], object], device: str) -> Workload:
    def run(count: int) -> list[float]:
        times = []
        for _ in range(count):
            began = now(device)
            step()
            times.append(now(device) - began)
        return times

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

    return timed(step, device)


def small_gpt2() -> Any:
    from transformers import GPT2Config, GPT2LMHeadModel

    sizes = {"n_layer": 4, "n_embd": 64, "n_head": 4, "vocab_size": 512}
    return GPT2LMHeadModel(GPT2Config(**sizes, bos_token_id=0, eos_token_id=0))


def trainer(device: str, folder: Path) -> Workload:
    from transformers import PrinterCallback, Trainer, TrainerCallback, TrainingArguments

    ends: list[float] = []

    class Clock(TrainerCallback):  # type: ignore[misc]
        def on_step_end(self, *_: object, **__: object) -> None:
            ends.append(now(device))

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
    loop = Trainer(small_gpt2(), settings, train_dataset=rows, callbacks=[Clock()])
    loop.remove_callback(PrinterCallback)

    def run(count: int) -> list[float]:
        ends.clear()
        settings.max_steps = count + 1
        loop.train()
        return [ends[i + 1] - ends[i] for i in range(count)]

    return run


def generate(device: str, _folder: Path) -> Workload:
    """A step is a call of generate() that makes eight tokens."""
    model = small_gpt2().to(device).eval()
    prompt = torch.randint(1, 512, (1, 8), device=device)
    options = {"min_new_tokens": 8, "max_new_tokens": 8, "pad_token_id": 0}
    mask = torch.ones_like(prompt)
    return timed(lambda: model.generate(prompt, attention_mask=mask, **options), device)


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


WORKLOADS = {"transformer": transformer, "trainer": trainer, "generate": generate}
PROFILERS: dict[str, Profiler] = {
    "none": lambda _: contextlib.nullcontext(),
    "outside the schedule": ours(wait=10**9, active=1),
    "after stop()": after_stop,
    "phases": ours(level="phases"),
    "modules": ours(level="modules"),
    "empty callback": empty_callback,
    "operators": ours(),
    "torch.profiler": lambda _: torch.profiler.profile(record_shapes=True),
}


def measure(
    workload: Workload, names: list[str], rounds: int, folder: Path
) -> dict[str, Any]:
    """Returns the step's time, and each profiler's added share and its standard error."""

    def turn(name: str) -> float:
        trace = folder / "bench.gpuprof"
        with PROFILERS[name](trace):
            times = workload(WARM_UP_STEPS + TIMED_STEPS)[WARM_UP_STEPS:]
        trace.unlink(missing_ok=True)
        return statistics.median(times)

    added: dict[str, list[float]] = {name: [] for name in names}
    workload(20)
    bare = [turn("none")]
    for _ in range(rounds):
        for name in names:
            profiled = turn(name)
            bare.append(turn("none"))
            added[name].append(profiled / statistics.mean(bare[-2:]) - 1)
    results: dict[str, Any] = {"step_ms": statistics.median(bare) * 1e3}
    for name, shares in added.items():
        low, median, high = statistics.quantiles(shares)
        # The standard error of a median, from the interquartile range.
        results[name] = (median, 0.93 * (high - low) / math.sqrt(rounds))
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=list(WORKLOADS))
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--rounds", type=int, default=60)
    parser.add_argument("--profilers", nargs="+", default=list(PROFILERS))
    parser.add_argument("--json", action="store_true")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    results = {}
    with tempfile.TemporaryDirectory() as folder:
        for name in arguments.workloads:
            workload = WORKLOADS[name](arguments.device, Path(folder))
            results[name] = measure(
                workload, arguments.profilers, arguments.rounds, Path(folder)
            )
    if arguments.json:
        print(json.dumps(results))
        return
    for name, result in results.items():
        print(f"{name}: {result.pop('step_ms'):.2f} ms per step")
        for profiler, (share, error) in result.items():
            print(f"  {profiler:22}{share:+8.2%} ± {error:.2%}")


if __name__ == "__main__":
    main()

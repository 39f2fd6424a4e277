"""Writes a trace's counters, step times and GPU utilization as TensorBoard scalars.

    python -m gpuprof.tensorboard run.gpuprof logs

This module reads the growing trace of one process in repeated passes, until the trace is
finished. A Python program can run it as a subprocess with gpuprof.start(tensorboard=...).

A step is one iteration of the program's main loop, and a counter is a value that the
program samples, such as its loss. Times in _ns count from the start of the recording.
"""

from __future__ import annotations

import argparse
import bisect
import collections
import os
import select
import statistics
import sys
import time
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from tensorboard.summary import Writer

from ._command import Error, TraceWarning
from ._trace import read

Row = dict[str, Any]

_SECOND_NS = 10**9
# Events of other threads and of the GPU reach the file after their step has ended, so data
# counts as final only once it is this old.
_SETTLING_NS = 3 * _SECOND_NS
# Each pass reads the whole file. Pausing for 20 times a pass's CPU time keeps the cost at
# about 5% of a core as the file grows.
_PAUSE_FACTOR = 20


class Scalars:
    """Each update() writes the data that has become final since the previous update."""

    def __init__(self, trace: Path, folder: Path) -> None:
        self._trace = trace
        self._folder = folder
        self._writer: Writer | None = None
        self._start_unix_s = 0.0
        self._done_ns = 0  # Everything before this trace time has been written.
        self._next_step = 0  # The number of the next step.

    def update(self, last: bool) -> bool:
        """Makes one pass, and returns whether the trace is finished.

        `last` says that no pass will follow, so all data counts as final.
        """
        trace = read(self._trace, since=f"{self._done_ns}ns")
        tables = trace.reports(["overview", "steps"])
        if len(tables["overview"]) != 1:
            raise Error(f"{self._trace} has several processes; give the file of one")
        (process,) = tables["overview"].to_pylist()
        events = trace.events(["counter", "step"]).sort_by("start_ns").to_pylist()
        steps = tables["steps"].to_pylist()
        self._open(process)

        now_ns = int((time.time() - self._start_unix_s) * _SECOND_NS)
        until_ns = sys.maxsize if last or process["finished"] else now_ns - _SETTLING_NS
        until_ns = _final_until(steps, events, until_ns)
        steps = [step for step in steps if step["start_ns"] < until_ns]
        # A program records the counter "next step" only to set the number of its next step,
        # so that counter is not a measurement.
        samples = [
            event
            for event in events
            if event["kind"] == "counter"
            and event["name"] != "next step"
            and event["start_ns"] < until_ns
        ]
        self._write(steps, samples)
        ends = [_end_of(step) for step in steps] + [s["start_ns"] + 1 for s in samples]
        self._done_ns = max([self._done_ns, *ends])
        return bool(process["finished"])

    def close(self) -> None:
        if self._writer is not None:
            self._writer.close()

    def _open(self, process: Row) -> None:
        if self._writer is None:
            rank = process["rank"]
            self._writer = Writer(
                str(self._folder / ("" if rank is None else f"rank{rank}"))
            )
            self._start_unix_s = (process["start_unix_ns"] or 0) / _SECOND_NS

    def _write(self, steps: list[Row], samples: list[Row]) -> None:
        """Averages counter samples by step, or by second if they are outside all steps."""
        starts = [step["start_ns"] for step in steps]
        in_step: list[list[Row]] = [[] for _ in steps]
        in_second = collections.defaultdict(list)
        for sample in samples:
            index = bisect.bisect_right(starts, sample["start_ns"]) - 1
            if index >= 0 and sample["start_ns"] < _end_of(steps[index]):
                in_step[index].append(sample)
            else:
                in_second[sample["start_ns"] // _SECOND_NS].append(sample)
        for step, group in zip(steps, in_step):
            self._next_step = max(step["step"], self._next_step)
            values = {f"counters/{name}": mean for name, mean in _means(group).items()}
            values["step/time_ms"] = step["duration_ns"] / 1e6
            if step["idle_ns"] is not None and step["duration_ns"] > 0:
                values["step/gpu_utilization"] = 1 - step["idle_ns"] / step["duration_ns"]
            self._add(values, self._next_step, _end_of(step))
            self._next_step += 1
        for second, group in in_second.items():
            values = {f"counters_by_second/{n}": mean for n, mean in _means(group).items()}
            self._add(values, second, group[-1]["start_ns"])
        assert self._writer is not None
        self._writer.flush()

    def _add(self, values: dict[str, float], x: int, time_ns: int) -> None:
        assert self._writer is not None
        wall_time = self._start_unix_s + time_ns / _SECOND_NS
        for tag, value in values.items():
            self._writer.add_scalar(tag, value, x, wall_time=wall_time)


def _end_of(step: Row) -> int:
    return int(step["start_ns"] + step["duration_ns"])


def _final_until(steps: list[Row], events: list[Row], until_ns: int) -> int:
    """Lowers `until_ns`, so that no step is written before all its samples are final.

    `until_ns` is the trace time before which data is final, or sys.maxsize if all is. It is
    rounded down to a whole second, for the averages by second, and then lowered to the
    start of any step that ends later. It also stays at or before the last step boundary,
    where the running step began.
    """
    if until_ns == sys.maxsize:
        return until_ns
    until_ns -= until_ns % _SECOND_NS
    marks = [event["start_ns"] for event in events if event["kind"] == "step"]
    unfinished = [step["start_ns"] for step in steps if _end_of(step) > until_ns]
    return int(min([until_ns, *unfinished, *marks[-1:]]))


def _means(samples: Iterable[Row]) -> dict[str, float]:
    values = collections.defaultdict(list)
    for sample in samples:
        # A value that is not finite is read as None. Write NaN, so that a diverging loss is
        # visible.
        values[sample["name"]].append(
            float("nan") if sample["value"] is None else sample["value"]
        )
    return {name: statistics.fmean(group) for name, group in values.items()}


def _pause(seconds: float, parent: int | None) -> bool:
    """Sleeps. Returns True early if the parent has exited or asks for the last pass.

    `parent` is the pid of the profiled program if that started this process (see
    _follower.py), and otherwise None. It asks by writing a line to standard input.
    """
    if parent is None:
        time.sleep(seconds)
        return False
    deadline = time.monotonic() + seconds
    # Check the parent's pid too, because its workers may keep the pipe open after it exits.
    while os.getppid() == parent and not select.select([sys.stdin], [], [], 0.5)[0]:
        if time.monotonic() >= deadline:
            return False
    return True


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m gpuprof.tensorboard",
        description="Follow one process's trace, and write scalars for TensorBoard.",
    )
    parser.add_argument("trace", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--once", action="store_true", help="convert once and exit")
    parser.add_argument("--with-parent", type=int, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    parent = arguments.with_parent
    # A growing trace would always cause a warning that it is unfinished.
    warnings.simplefilter("ignore", TraceWarning)
    os.nice(10)
    scalars = Scalars(arguments.trace, arguments.folder)
    last = arguments.once or (parent is not None and _pause(2, parent))
    try:
        while True:
            # The CPU time of this process and its children, which do the reading.
            before = sum(os.times()[:4])
            # A parent may stop and then record again into the same trace, so keep following
            # until it asks for the last pass.
            if (scalars.update(last) and parent is None) or last:
                break
            last = _pause(max(2, _PAUSE_FACTOR * (sum(os.times()[:4]) - before)), parent)
    except (Error, OSError) as error:
        sys.exit(f"gpuprof: stopped writing for TensorBoard: {error}")
    except KeyboardInterrupt:
        pass
    finally:
        scalars.close()


if __name__ == "__main__":
    main()

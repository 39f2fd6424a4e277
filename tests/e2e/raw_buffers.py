"""Replays a file of tests/gpu/bundle/raw_buffers.cc, and checks gpuprof's trace of it."""

import collections
import shlex
from pathlib import Path

from conftest import BIN, by_name, column, run, simulator


def check_replay(raw):
    # Beside CUPTI's raw buffers, the file lists each record as decoded with NVIDIA's own
    # structs. Those are the expected values.
    expected = collections.defaultdict(list)
    for word, number, text in map(shlex.split, Path(raw).read_text().splitlines()):
        expected[word, text].append(int(number))
    run(BIN / "replay_raw_buffers", raw, env=simulator(GPUPROF_OUTPUT="raw.gpuprof"))
    kernels = by_name("kernels", "raw.gpuprof")
    # raw_buffers.cc launches "work" 20 times, and "empty" 50 times plus 20 in a graph.
    assert column(kernels, "count") == {"work": 20, "empty": 70}
    for name, row in kernels.items():
        assert row["total_ns"] == sum(expected["kernel", name])
    assert by_name("copies", "raw.gpuprof")["HtoD"]["bytes"] == sum(expected["copy", ""])

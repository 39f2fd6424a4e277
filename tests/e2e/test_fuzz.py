"""Runs the reader's fuzz target, from traces that the test programs write."""

import os
import subprocess
from pathlib import Path

from conftest import BIN, BUILD, needs, run, simulator
from test_json import TRACE


@needs("reader_fuzzer")
def test_the_reader_survives_fuzzing():
    out = {"GPUPROF_OUTPUT": "seeds"}
    run(BIN / "whole_api_cc", env=out)
    run(BIN / "misbehave", "odd-names", status=7, env=out)
    run(BIN / "gpu_mix", env=simulator(**out))
    for trace in list(Path("seeds").iterdir()):
        unpacked = subprocess.check_output(["zstd", "-dc", trace])
        trace.with_suffix(".pb").write_bytes(unpacked)
    Path("seeds/pytorch.json").write_text(TRACE)

    soak = "GPUPROF_TEST_SOAK" in os.environ
    effort = ["-max_total_time=400"] if soak else ["-seed=1", "-runs=20000"]
    limits = ["-timeout=25", "-rss_limit_mb=2048", f"-artifact_prefix={BUILD}/"]
    done = run(BIN / "reader_fuzzer", *effort, *limits, "seeds")
    assert "DONE" in done.stderr

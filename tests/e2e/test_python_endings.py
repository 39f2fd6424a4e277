"""Tests the diagnosis of a real Gloo hang, from gpuprof's traces and PyTorch's dumps.

In tests/programs/gloo_hang.py, rank 1 stops in the scope "save" while rank 0 times out in
an all-reduce. The folder "job" gets gpuprof's traces, and "pickles" and "json" get the
dumps of PyTorch's flight recorder. A culprit is the rank at the root of a hang.
"""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import SOURCE, findings, report, table, wait_until

pytestmark = pytest.mark.python


def start_rank(rank):
    env = {
        "RANK": str(rank),
        "WORLD_SIZE": "2",
        "GLOO_SOCKET_IFNAME": "lo",
        "TORCH_FR_BUFFER_SIZE": "100",
    }
    command = [sys.executable, SOURCE / "tests/programs/gloo_hang.py"]
    return subprocess.Popen(command, env={**os.environ, **env})


@pytest.mark.slow
def test_timeout_blames_the_rank_that_never_came():
    with start_rank(0) as waiting, start_rank(1) as absent:
        try:
            assert waiting.wait(timeout=300) == 1
            wait_until(Path("stopped").exists)
        finally:
            # This is what torchrun does once a rank has failed.
            waiting.terminate()
            absent.terminate()
    assert absent.returncode == -signal.SIGTERM

    assert table(report("hang", "job"), "culprit", "state", "ending") == [
        (False, "wait failed", None),
        (True, "working", "SIGTERM"),
    ]
    assert findings("job")["hang"]["scope"] == "save"
    for trace in ["job", "pickles", "json"]:
        first = next(iter(findings(trace).values()))
        assert (first["rule"], first["rank"]) == ("hang", 1), trace
        assert "Rank 1 never entered an all-reduce (collective 4 " in first["message"]
        assert [row["culprit"] for row in report("hang", trace)] == [False, True]

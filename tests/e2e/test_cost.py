"""The costs that can be counted. Times are left to the benchmarks."""

import platform
import re
import subprocess
from pathlib import Path

import pytest
from conftest import BIN, report, run, unsanitized

pytestmark = unsanitized
TIMES = 200_000


def instructions(kind):
    command = "valgrind --tool=callgrind --toggle-collect=*Measured*".split()
    done = subprocess.run(
        [*command, BIN / "count_instructions", kind, str(TIMES)],
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode == 77:
        pytest.skip("this machine's cycle counter is not trustworthy")
    assert done.returncode == 0, done.stderr
    return int(re.search(r"Collected : (\d+)", done.stderr)[1]) / TIMES


@pytest.mark.tools
@pytest.mark.skipif(platform.machine() != "x86_64", reason="the limits are x86-64's")
@pytest.mark.parametrize(
    ("kind", "most", "table"),
    [
        ("scope", 60, "scopes"),
        ("idle-scope", 6, None),
        ("counter", 40, "counters"),
        ("dynamic-scope", 200, "scopes"),
    ],
)
def test_instructions(kind, most, table):
    each = instructions(kind)
    if table:
        assert report(table, ".")[0]["count"] == TIMES
    each -= instructions("nothing")
    print(f"{kind}: {each:.1f} instructions")
    assert 1 <= round(each, 1) <= most


def test_a_scope_takes_at_most_3_bytes():
    run(BIN / "scripted_clock", TIMES, env={"GPUPROF_OUTPUT": "run.gpuprof"})
    scopes = report("scopes", "run.gpuprof")
    assert (len(scopes), sum(row["count"] for row in scopes)) == (50, TIMES)
    assert min(row["min_ns"] for row in scopes) < 300
    assert max(row["max_ns"] for row in scopes) > 50_000
    each = Path("run.gpuprof").stat().st_size / TIMES
    print(f"{each:.2f} bytes a scope")
    assert each <= 3

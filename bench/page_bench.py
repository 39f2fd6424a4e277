"""Usage: page_bench.py BUILD [SCOPES]

Measures how long Chromium takes to open and zoom the page of `gpuprof report`, and how long
`gpuprof view` takes to answer. The trace has ten million scopes by default.
"""

from __future__ import annotations

import os
import random
import re
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests/e2e"))

from browser import chromium, settle  # type: ignore[import-not-found]


def measure_view(programs: Path, trace: Path, span_ns: int) -> None:
    start = time.monotonic()
    command = [str(programs / "gpuprof"), "view", str(trace)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        assert server.stdout is not None
        root, token = server.stdout.readline().split()[1].split("?")
        print(f"view: first pass in {time.monotonic() - start:.1f} s")
        # Random ranges, from the whole trace down to a microsecond, on 1,500 pixels.
        source = random.Random(1)
        for path, longest_ns in (("rows", span_ns), ("tables", 10_000_000)):
            times = []
            for _ in range(100):
                length = int(1000 * (longest_ns / 1000) ** source.random())
                first = source.randrange(span_ns - length + 1)
                query = f"from={first}&to={first + length}&bucket={length // 1500}&rows=0,1"
                start = time.monotonic()
                with urllib.request.urlopen(
                    f"{root}{path}?{token}&version=1&{query}"
                ) as reply:
                    reply.read()
                times.append(1000 * (time.monotonic() - start))
            median, longest = sorted(times)[50], max(times)
            print(f"view: {path} in {median:.0f} ms, and at most {longest:.0f} ms")
        status = Path(f"/proc/{server.pid}/status").read_text()
        print("view: peak memory", *re.findall(r"VmHWM:\s*(.*)", status))
        server.terminate()


def measure(programs: Path, folder: Path, scopes: str) -> None:
    trace = folder / "run.gpuprof"
    page_file = folder / "report.html"
    settings = {**os.environ, "GPUPROF_OUTPUT": str(trace)}
    start = time.monotonic()
    subprocess.run([programs / "many_scopes", scopes], env=settings, check=True)
    measure_view(programs, trace, int(0.9e9 * (time.monotonic() - start)))
    subprocess.run([programs / "gpuprof", "report", trace, "-o", page_file], check=True)
    for _ in range(3):
        with chromium() as page:
            start = time.monotonic()
            page.goto(page_file.as_uri())
            page.get_by_role("button", name="Zoom in").click()
            settle(page)
            print(f"opened, zoomed and painted in {time.monotonic() - start:.2f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        measure(Path(sys.argv[1]) / "bin", Path(scratch), [*sys.argv, "10000000"][2])

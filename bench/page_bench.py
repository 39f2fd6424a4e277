"""Usage: page_bench.py BUILD

Measures the time, memory and output size of `gpuprof report` and of each export for a
trace of ten million scopes, and how long Chromium takes to open and zoom the page.
"""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests/e2e"))

from browser import chromium, settle  # type: ignore[import-not-found]


def measure(programs: Path, folder: Path) -> None:
    trace = folder / "run.gpuprof"
    page_file = folder / "report.html"
    settings = {**os.environ, "GPUPROF_OUTPUT": str(trace)}
    subprocess.run([programs / "many_scopes", "10000000"], env=settings, check=True)
    for command, output in [
        ("report", page_file),
        *(
            ("export", folder / f"out.{ending}")
            for ending in ["gpuprof", "pftrace", "json", "sqlite", "otf2"]
        ),
    ]:
        start = time.monotonic()
        words = [str(word) for word in (programs / "gpuprof", command, trace, "-o", output)]
        child = subprocess.Popen(words, stderr=subprocess.DEVNULL)
        _, status, used = os.wait4(child.pid, 0)
        if status != 0:
            sys.exit(f"gpuprof {command} failed for {output.name}")
        print(
            f"{output.name}: {time.monotonic() - start:.1f} s, "
            f"{used.ru_maxrss * 1024 / 1e6:.0f} MB of memory, "
            f"{output.stat().st_size / 1e6:.1f} MB"
        )
        if command == "export":
            output.unlink()
    for _ in range(3):
        with chromium() as page:
            start = time.monotonic()
            page.goto(page_file.as_uri())
            page.get_by_role("button", name="Zoom in").click()
            settle(page)
            print(f"opened, zoomed and painted in {time.monotonic() - start:.2f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        measure(Path(sys.argv[1]) / "bin", Path(scratch))

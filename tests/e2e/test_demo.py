"""Tests scripts/demo.sh, which `./dev demo` runs after building.

The expected counts follow from the source of the opencl_blur sample.
"""

import re
import shutil
from pathlib import Path

import pytest
from conftest import BUILD, SOURCE, by_name, findings, run, unsanitized


@unsanitized
@pytest.mark.skipif(shutil.which("nvidia-smi") is not None, reason="there may be a GPU")
def test_demo_falls_back_to_opencl_without_a_gpu(monkeypatch):
    # conftest.py turns GPU recording off for every test. This restores the default.
    monkeypatch.delenv("GPUPROF_GPU")
    stdout = run(SOURCE / "scripts/demo.sh", BUILD, ".").stdout
    assert "no NVIDIA GPU here, so the demo runs on an OpenCL device" in stdout
    assert "warning" not in stdout
    # The sample has 30 images, with two kernels for each.
    scopes = by_name("scopes", "demo.gpuprof")
    assert [scopes[name]["gpu_ops"] for name in ["upload", "filter", "download"]] == [
        30,
        60,
        30,
    ]
    advice = next(iter(findings("demo.gpuprof").values()))
    assert advice["scope"] == "prepare image"
    assert f"1. {advice['rule']}" in stdout
    assert re.search(r" 60 .* filter\n", stdout)
    assert f"file://{Path('demo.html').resolve()}" in stdout
    assert "<html" in Path("demo.html").read_text()

"""What `./dev demo` shows after it has built."""

import re
import shutil
from pathlib import Path

import pytest
from conftest import BUILD, SOURCE, by_name, findings, run, unsanitized


@unsanitized
@pytest.mark.skipif(shutil.which("nvidia-smi") is not None, reason="there may be a GPU")
def test_without_a_gpu_it_runs_on_opencl_and_says_so(monkeypatch):
    monkeypatch.delenv("GPUPROF_GPU")
    said = run(SOURCE / "scripts/demo.sh", BUILD, ".").stdout
    assert "no NVIDIA GPU here, so the demo runs on an OpenCL device" in said
    assert "warning" not in said
    # The sample has 30 images, with two kernels for each.
    scopes = by_name("scopes", "demo.gpuprof")
    assert [scopes[name]["gpu_ops"] for name in ["upload", "filter", "download"]] == [
        30,
        60,
        30,
    ]
    advice = next(iter(findings("demo.gpuprof").values()))
    assert advice["scope"] == "prepare image"
    assert f"1. {advice['rule']}" in said
    assert re.search(r" 60 .* filter\n", said)
    assert f"file://{Path('demo.html').resolve()}" in said
    assert "<html" in Path("demo.html").read_text()

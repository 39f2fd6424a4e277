"""Runs the Python examples in docs/, and a program that uses the whole Python API.

The expected counts follow from those examples and from tests/programs/whole_api.py.
"""

import re
import sys
from pathlib import Path

import gpuprof
import pytest
from conftest import SOURCE, by_name, column, run
from examples import blocks, follow, make_home, write_script

pytestmark = pytest.mark.python

DOCS = SOURCE / "docs"


def test_pytorch_guide_runs(tmp_path):
    env = make_home(tmp_path) | {"GPUPROF_GPU": "off", "LD_LIBRARY_PATH": ""}
    write_script(".local/bin/python", f'exec {sys.executable} "$@"')
    follow(DOCS / "guide-pytorch.md", env)
    scopes = by_name("scopes", "traces")
    assert scopes["DataLoader"]["count"] == scopes["SGD.step"]["count"] == 10


def test_python_snippets_in_the_docs_run():
    recording, reading, with_tensorboard = blocks(DOCS / "python.md", "python")
    (with_torch,) = blocks(DOCS / "pytorch.md", "python")
    # The snippet that reads needs this import, and a trace in the folder "traces".
    between = "import duckdb\ngpuprof.start('traces')\ngpuprof.mark('a')\ngpuprof.stop()\n"
    run(sys.executable, "-c", recording + between + reading)
    assert by_name("scopes", "run.gpuprof")["forward"]["count"] == 100
    run(sys.executable, "-c", "import gpuprof\n" + with_tensorboard)
    run(sys.executable, "-c", "loader = [(1, 2)]\n" + with_torch)


def test_whole_api_program_uses_every_public_name():
    program = SOURCE / "tests/programs/whole_api.py"
    names = [*gpuprof.__all__, *gpuprof.torch.__all__]
    names += [name for name in dir(gpuprof.Trace) if not name.startswith("_")]
    assert set(names) - set(re.findall(r"\.(\w+)", program.read_text())) == set()
    assert run(sys.executable, program).stdout == "ran to the end, with a trace\n"
    counts = column(by_name("scopes", "run.gpuprof"), "count")
    assert counts == {"forward": 3, "layer": 3, "decorated": 3}
    assert by_name("scopes", "torch")["SGD.step"]["count"] == 2
    assert Path("page.html").exists()

"""Tests the layering of lib/, by reading the #include lines of its source files.

Each folder is a layer, and may include headers only from itself and from the layers below
it, as USES lists them.
"""

import graphlib
import re

from conftest import SOURCE

LIB = SOURCE / "lib"
# A folder may include headers of the folders listed for it, and transitively of the
# folders listed for those.
USES = {
    "common/format": [],
    "common/clock": ["common/format"],
    "common/os": ["common/clock"],
    "common/identity": ["common/os"],
    "common/options": ["common/identity"],
    "common/trace_files": ["common/options"],
    "common/telemetry": ["common/trace_files"],
    "record/preload": [],
    "record/encoder": ["common/clock"],
    "record/journal": ["record/encoder", "common/identity"],
    "record/recorder": ["record/journal", "common/trace_files", "record/preload"],
    "record/sources": ["record/recorder", "common/telemetry"],
    "record/session": ["record/sources"],
    "reader": ["common/format"],
    "analysis": ["reader"],
    "output": ["analysis"],
    "tools/run": ["common/trace_files"],
    "tools/recover": ["record/journal", "reader", "common/trace_files"],
    "tools/ctl": ["analysis", "common/trace_files"],
    "tools/doctor": ["analysis", "common/telemetry"],
    "tools/monitor": ["output", "tools/ctl", "tools/recover", "common/telemetry"],
    "tools/view": ["output"],
    "tools/cli": [f"tools/{tool}" for tool in ("doctor", "monitor", "run", "view")],
}
# `gpuprof doctor` must find CUPTI, and plan counters, exactly as a recording would. So
# it may also include these headers.
SHARED_WITH_DOCTOR = {
    "record/sources/cupti/libraries.h",
    "record/sources/cupti/counters/counter_api.h",
    "record/sources/cupti/counters/metric_plan.h",
}


def layer_of(file):
    (layer,) = (folder for folder in USES if file.startswith(f"{folder}/"))
    return layer


def allowed(folder):
    """Returns the folders whose headers `folder` may include, itself among them."""
    return {folder}.union(*map(allowed, USES[folder]))


def includes():
    """Returns {file: set of the files of lib/ that it includes}, relative to lib/."""
    return {
        str(path.relative_to(LIB)): {
            name
            for name in re.findall(r'^#include "(.*)"', path.read_text(), re.MULTILINE)
            if (LIB / name).exists()
        }
        for path in LIB.rglob("*")
        if path.suffix in (".c", ".cc", ".h", ".inc")
    }


def test_each_folder_includes_only_what_lies_below_it():
    found = includes()
    assert set(map(layer_of, found)) == USES.keys()
    assert [
        (file, name)
        for file, names in found.items()
        for name in names
        - (SHARED_WITH_DOCTOR if layer_of(file) == "tools/doctor" else set())
        if layer_of(name) not in allowed(layer_of(file))
    ] == []


def test_no_header_includes_itself_and_each_is_used():
    found = includes()
    graphlib.TopologicalSorter(found).prepare()
    # A header that only its own .cc file includes counts as unused.
    used = {
        name
        for file, names in found.items()
        for name in names
        if file != name.replace(".h", ".cc")
    }
    assert {file for file in found if file.endswith(".h")} - used == set()


def test_the_public_headers_and_the_bindings_include_nothing_of_lib():
    files = [*SOURCE.glob("include/**/*.h*"), *SOURCE.glob("bindings/python/*.[ch]*")]
    assert {"gpuprof.h", "core.cc"} < {path.name for path in files}
    for path in files:
        for name in re.findall(r'^#include ["<](.*?)/', path.read_text(), re.MULTILINE):
            assert name not in ("absl", *(folder.name for folder in LIB.iterdir())), path

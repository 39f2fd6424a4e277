"""The folders of lib/ depend on each other in one direction."""

import graphlib
import re

from conftest import SOURCE

LIB = SOURCE / "lib"
# A folder may include these, and all that they may.
USES = {
    "format": [],
    "preload": [],
    "base": ["format"],
    "telemetry": ["base"],
    "recorder": ["base", "preload"],
    "sources": ["recorder", "telemetry"],
    "sdk": ["sources"],
    "reader": ["format"],
    "analysis": ["reader"],
    "output": ["analysis"],
    "run": ["base"],
    "remote": ["analysis", "base"],
    "doctor": ["analysis", "telemetry"],
    "monitor": ["output", "remote", "telemetry"],
    "cli": ["doctor", "monitor", "run"],
}
# The doctor must find CUPTI, and plan counters, exactly as a recording would.
SHARED_WITH_DOCTOR = {
    "sources/cupti/libraries.h",
    "sources/cupti/counters/counter_api.h",
    "sources/cupti/counters/metric_plan.h",
}


def allowed(folder):
    return {folder}.union(*map(allowed, USES[folder]))


def includes():
    """From each file to the files of lib/ that it includes."""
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
    assert {file.split("/")[0] for file in found} == USES.keys()
    assert [
        (file, name)
        for file, names in found.items()
        for name in names - (SHARED_WITH_DOCTOR if file.startswith("doctor/") else set())
        if name.split("/")[0] not in allowed(file.split("/")[0])
    ] == []


def test_no_header_includes_itself_and_each_is_used():
    found = includes()
    graphlib.TopologicalSorter(found).prepare()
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
            assert name not in (*USES, "absl"), path

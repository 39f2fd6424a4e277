"""Builds programs against an installed gpuprof, in each way that the docs describe.

The expected counts follow from tests/programs/whole_api.*.
"""

import shutil
from pathlib import Path

import pytest
from conftest import SOURCE, by_name, report, run, unsanitized
from installed import (
    build_with_cmake,
    check_program,
    compiler_flags,
    install,
    pkg_config_path,
)
from launchers import launch

pytestmark = [pytest.mark.tools, unsanitized]

STRICT = "-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Werror".split()
COMPILERS = [
    ["gcc", "-std=c99", "whole_api.c"],
    ["g++", "-std=c++17", "whole_api.cc", "-Wold-style-cast"],
    ["g++", "-std=c++20", "whole_api.cc", "-fno-exceptions", "-fno-rtti", "-O2"],
    ["clang-14", "-std=c99", "whole_api.c"],
    ["clang++-14", "-std=c++17", "whole_api.cc"],
    ["clang++-22", "-std=c++17", "whole_api.cc"],
]


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    return install(tmp_path_factory.mktemp("install"))


@pytest.fixture(autouse=True)
def sources(empty_folder):
    for name in ["whole_api.c", "whole_api.cc"]:
        shutil.copy(SOURCE / "tests" / "programs" / name, name)


@pytest.fixture(params=COMPILERS, ids=" ".join)
def compiler(request):
    if request.param[0] == "clang++-22" and not shutil.which("clang++-22"):
        pytest.skip("./dev check installs clang++-22, and ./dev test does not")
    return request.param + STRICT


def test_fortran_program_builds_and_records(prefix):
    shutil.copy(SOURCE / "tests/programs/whole_api.f90", ".")
    Path("CMakeLists.txt").write_text("""
        cmake_minimum_required(VERSION 3.24)
        project(user Fortran)
        find_package(gpuprof REQUIRED)
        add_executable(user whole_api.f90)
        target_compile_options(user PRIVATE -std=f2008 -Wall -Werror -fcheck=all)
        target_link_libraries(user PRIVATE gpuprof::fortran)
    """)
    run("cmake", "-GNinja", "-Bbuild", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", "build")
    check_program("build/user")
    rows = report("scopes", "arguments.gpuprof", "--by=n,x,s,value,requests")
    assert [tuple(row.values())[:7] for row in rows] == [
        ("gpuprof", "solve", 3, 0.5, "cg", None, None),
        ("library", "batch", 3, 0.5, "cg", 2.5, "7 8"),
    ]
    assert rows[0]["source"] == "solver.f90:12"
    assert report("work", "arguments.gpuprof")[0]["amount"] == 8
    assert report("metadata", "arguments.gpuprof")[0]["value"] == "sedov.in"
    assert report("requests", "arguments.gpuprof")[0]["count"] == 2


@pytest.mark.parametrize(
    ("language", "source"), [("C", "whole_api.c"), ("CXX", "whole_api.cc")]
)
def test_program_builds_with_find_package(prefix, language, source):
    build_with_cmake(
        language,
        source,
        "set(CMAKE_CXX_STANDARD 11)\nfind_package(gpuprof 0.1 REQUIRED)",
        f"-DCMAKE_PREFIX_PATH={prefix}",
    )
    check_program("build/user")
    assert "forward" in run(prefix / "bin" / "gpuprof", "stats", "run.gpuprof").stdout


@pytest.mark.mpi
def test_mpi_is_recorded_even_if_mpi_is_linked_before_gpuprof(prefix):
    Path("CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.24)
        project(user CXX)
        find_package(gpuprof REQUIRED)
        find_package(MPI REQUIRED)
        add_executable(user {SOURCE}/tests/mpi/cases.cc)
        target_link_libraries(user PRIVATE MPI::MPI_CXX gpuprof::mpi)
    """)
    run("cmake", "-GNinja", "-Bbuild", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", "build")
    launch("openmpi", 2, "build/user", "ring", env={"GPUPROF_OUTPUT": "job"})
    assert by_name("mpi", "job")["MPI_Sendrecv"]["count"] == 20
    stdout = launch("openmpi", 2, prefix / "bin/gpuprof-mpi", "stats", "job").stdout
    assert "MPI_Sendrecv" in stdout


def test_program_builds_with_pkg_config(prefix, compiler):
    run(*compiler, *compiler_flags(pkg_config_path(prefix)))
    check_program("./a.out")


def test_module_file_sets_up_the_command_and_the_compiler(prefix):
    script = f"""
        source /usr/share/modules/init/bash
        module use {prefix}/share/modulefiles
        module load gpuprof
        gcc whole_api.c -lgpuprof && ./a.out
        type -P gpuprof; man -w gpuprof; pkg-config --modversion gpuprof
        module unload gpuprof
        ! type -P gpuprof
    """
    assert run("bash", "-ec", script).stdout.splitlines() == [
        "ran to the end, with a trace",
        f"{prefix}/bin/gpuprof",
        f"{prefix}/share/man/man1/gpuprof.1",
        run(prefix / "bin/gpuprof", "--version").stdout.split()[1],
    ]


def test_gpuprof_disable_needs_no_library(prefix, compiler):
    run(*compiler, f"-I{prefix}/include", "-DGPUPROF_DISABLE")
    assert run("./a.out").stdout == "ran to the end, with no trace\n"
    assert b"checkpoint" not in Path("a.out").read_bytes()
    assert not any(Path().glob("*.gpuprof"))


def test_scope_macro_rejects_a_non_constant_name(prefix):
    Path("bad.cc").write_text(
        "#include <gpuprof/gpuprof.hpp>\nvoid f(const char* n) { GPUPROF_SCOPE(n); }"
    )
    result = run("g++", "-std=c++17", f"-I{prefix}/include", "-c", "bad.cc", status=1)
    assert "constant expression" in result.stderr


def test_simulator_libraries_are_not_installed(prefix):
    assert {path.name.split(".")[0] for path in prefix.rglob("lib*.so*")} == {
        "libgpuprof",
        "libgpuprof_mpi",
        "libgpuprof_os",
        "libgpuprof_preload",
    }

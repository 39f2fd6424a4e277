"""Builds programs against an installed gpuprof, in each way that the docs describe.

The expected counts follow from tests/programs/whole_api.*.
"""

import shutil
from pathlib import Path

import pytest
from conftest import BUILD, SOURCE, by_name, column, run, unsanitized
from installed import compiler_flags, pkg_config_path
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
    """Installs gpuprof and then moves it, to check that it is relocatable."""
    folder = tmp_path_factory.mktemp("install")
    run("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


@pytest.fixture(autouse=True)
def sources(empty_folder):
    for name in ["whole_api.c", "whole_api.cc"]:
        shutil.copy(SOURCE / "tests" / "programs" / name, name)


@pytest.fixture(params=COMPILERS, ids=" ".join)
def compiler(request):
    if request.param[0] == "clang++-22" and not shutil.which("clang++-22"):
        pytest.skip("./dev check installs clang++-22, and ./dev test does not")
    return request.param + STRICT


def check_program(program):
    """Runs a build of whole_api.*, and checks its trace."""
    assert run(program).stdout == "ran to the end, with a trace\n"
    scopes = by_name("scopes", "run.gpuprof")
    thrice = dict.fromkeys(["forward", "dynamic", "Layer", "layer", "scaled"], 3)
    assert column(scopes, "count") == {**thrice, "range": 1}
    assert (scopes["layer"]["max_value"], scopes["scaled"]["max_value"]) == (2, 1.0)
    assert by_name("counters", "run.gpuprof")["loss"]["last"] == 0.25
    assert by_name("marks", "run.gpuprof")["checkpoint"]["count"] == 3


def build_with_cmake(language, source, import_commands, *options):
    """Builds `source` in a new CMake project, and returns CMake's configure output.

    `import_commands` is the CMake code that provides the target gpuprof::gpuprof.
    """
    Path("CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.24)
        project(user {language})
        {import_commands}
        add_executable(user {source})
        target_link_libraries(user PRIVATE gpuprof::gpuprof)
    """)
    stdout = run("cmake", "-GNinja", "-Bbuild", *options).stdout
    run("cmake", "--build", "build")
    return stdout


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


@pytest.mark.soak
def test_program_builds_with_add_subdirectory_without_cupti_or_protobuf():
    result = build_with_cmake(
        "CXX",
        "whole_api.cc",
        f'add_subdirectory("{SOURCE}" gpuprof)',
        "-DGPUPROF_WITH_CUPTI=OFF",
        "-DGPUPROF_BUILD_CLI=OFF",
    )
    assert "off  GPU recording" in result
    check_program("build/user")
    assert "built without CUPTI" in run("build/user", env={"GPUPROF_GPU": "on"}).stderr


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

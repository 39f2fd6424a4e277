# Builds all tests and registers them with CTest. docs/testing.md describes the folders,
# the labels and the simulator.
find_package(GTest REQUIRED)
include(GoogleTest)
include(Labels.cmake)

add_library(synthetic_job STATIC support/synthetic_job.cc)
target_include_directories(synthetic_job PUBLIC .)
target_link_libraries(synthetic_job PUBLIC gpuprof_format)
add_library(test_support STATIC support/process.cc support/read_back.cc)
gpuprof_compile_by_folder(test_support)
target_include_directories(test_support PUBLIC .)
target_link_libraries(test_support PUBLIC gpuprof_analysis GTest::gmock GTest::gtest_main)

# CTest runs each GoogleTest test in its own process. The sdk tests rely on that.
file(GLOB sources CONFIGURE_DEPENDS unit/*.cc)
add_executable(unit_test ${sources})
target_link_libraries(unit_test PRIVATE
  test_support synthetic_job gpuprof_output gpuprof_telemetry gpuprof_cupti_support)
target_include_directories(unit_test SYSTEM PRIVATE ${gpuprof_cupti_includes})
target_compile_definitions(unit_test PRIVATE GPUPROF_TESTS_DIR="${CMAKE_CURRENT_SOURCE_DIR}")
gpuprof_compile_by_folder(unit_test)
gpuprof_add_gtests(unit_test unit)

file(GLOB sources CONFIGURE_DEPENDS sdk/*.cc)
add_executable(sdk_test ${sources})
target_link_libraries(sdk_test PRIVATE gpuprof test_support ${CMAKE_DL_LIBS})
target_include_directories(sdk_test SYSTEM PRIVATE ${GPUPROF_NVTX_INCLUDE_DIR})
gpuprof_compile_by_folder(sdk_test)
gpuprof_add_gtests(sdk_test sdk
  SLOW Queues.BlockingLosesNothing Queues.KeptPlusDroppedEqualsEmitted
       Events.TooManyDynamicNames* Rotation.ThePartsAddUp* RandomPrograms.LoseOnly*
  TIMED *AScopeAgreesWithTheSystemClock*)

# The target that the presets tsan and arm build.
add_custom_target(recorder_tests)
add_dependencies(recorder_tests sdk_test gpuprof_mpi_front gpuprof_os gpuprof_preload)
# A cross build stops here. The remaining tests start other programs, or need NVIDIA's
# x86-64 libraries.
if(CMAKE_CROSSCOMPILING)
  add_dependencies(recorder_tests unit_test)
  # Like a sanitizer, QEMU keeps freed memory and slows everything down.
  target_compile_definitions(test_support PUBLIC GPUPROF_SANITIZED)
  return()
endif()

# Programs for the tests in e2e/. Those tests also compile whole_api.* again, as a user
# would.
add_executable(whole_api_c programs/whole_api.c)
add_executable(whole_api_cc programs/whole_api.cc)
set_target_properties(whole_api_c PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
set_target_properties(whole_api_cc PROPERTIES CXX_STANDARD 17)
add_executable(misbehave programs/misbehave.cc)
add_executable(server programs/server.cc)
add_executable(malloc_hook programs/malloc_hook.cc)
add_library(plugin MODULE programs/plugin.cc)
add_executable(plugin_host programs/plugin_host.cc)
target_link_libraries(plugin_host PRIVATE ${CMAKE_DL_LIBS})
add_executable(many_scopes programs/many_scopes.cc)
add_executable(built_cube programs/built_cube.cc)
target_link_libraries(built_cube PRIVATE synthetic_job)
add_executable(built_solver programs/built_solver.cc)
target_link_libraries(built_solver PRIVATE synthetic_job)
add_executable(live_job programs/live_job.cc)
target_link_libraries(live_job PRIVATE gpuprof_format)
add_executable(killed programs/killed.cc)
add_executable(annotated programs/annotated.cc)
foreach(program annotated whole_api_c whole_api_cc killed many_scopes misbehave server malloc_hook plugin)
  target_link_libraries(${program} PRIVATE gpuprof)
endforeach()
if(NOT GPUPROF_SANITIZE)
  target_compile_definitions(annotated PRIVATE MANUAL_CLOCK)
  add_executable(scripted_clock programs/scripted_clock.cc)
  target_link_libraries(scripted_clock PRIVATE gpuprof)
  add_executable(stepped_time programs/stepped_time.cc)
  target_link_libraries(stepped_time PRIVATE gpuprof)
  add_executable(stack_use programs/stack_use.cc)
  target_link_libraries(stack_use PRIVATE gpuprof)
  target_link_options(stack_use PRIVATE LINKER:-z,now)
  add_executable(count_instructions programs/count_instructions.cc)
  target_link_libraries(count_instructions PRIVATE gpuprof gpuprof_common)
endif()

add_subdirectory(unchanged)
if(gpuprof_mpi_abis MATCHES "openmpi;mpich")
  add_subdirectory(mpi)
endif()

set(cupti_versions 12.1 12.8 13.0 13.5)
set(sim_dir ${PROJECT_BINARY_DIR}/sim)
foreach(version IN LISTS cupti_versions)
  if(NOT EXISTS ${GPUPROF_DEPS_DIR}/cupti-${version} OR NOT gpuprof_cupti_includes)
    message(FATAL_ERROR "The tests need GPU recording, and the CUPTI ${version} that ./dev setup fetches")
  endif()
endforeach()
add_subdirectory(sim)
add_subdirectory(gpu/bundle)

foreach(program annotated_gpu captured_graph counted_kernels cut_workload gpu_mix in_windows
                long_run phases replay_raw_buffers stuck_kernel)
  add_executable(${program} programs/${program}.cc)
  target_link_libraries(${program} PRIVATE gpuprof nvsim)
endforeach()
target_compile_options(counted_kernels PRIVATE -g)
if(TARGET gpuprof_static)
  add_executable(phases_static programs/phases.cc)
  target_link_libraries(phases_static PRIVATE gpuprof::static nvsim)
  add_library(plugin_static MODULE programs/plugin.cc)
  target_link_libraries(plugin_static PRIVATE gpuprof::static)
endif()

# The fuzz target is compiled in every build, so that API changes cannot break it
# unnoticed.
add_library(reader_fuzz_target OBJECT fuzz/reader_fuzzer.cc)
target_link_libraries(reader_fuzz_target PUBLIC gpuprof_documents)
if(gpuprof_fuzzing)
  add_executable(reader_fuzzer)
  target_link_libraries(reader_fuzzer PRIVATE reader_fuzz_target)
  target_link_options(reader_fuzzer PRIVATE -fsanitize=fuzzer)
endif()

# on_simulator(TARGET PREFIX VERSION [LIBRARY FOLDER] [SLOW PATTERNS...]) registers the
# tests of TARGET to run against the simulated driver and CUPTI of that CUDA version.
# With LIBRARY, they load the libgpuprof.so in FOLDER.
function(on_simulator target prefix version)
  cmake_parse_arguments(PARSE_ARGV 3 given "" LIBRARY SLOW)
  set(folders driver cupti-${version} ${given_LIBRARY})
  list(TRANSFORM folders PREPEND ${sim_dir}/)
  list(JOIN folders : path)
  string(REPLACE . 0 driver_version ${version}0)
  gpuprof_add_gtests(${target} ${prefix} SLOW ${given_SLOW} PROPERTIES
    ENVIRONMENT LD_LIBRARY_PATH=${path}
    ENVIRONMENT_MODIFICATION NVSIM_DRIVER_VERSION=set:${driver_version})
endfunction()

file(GLOB sources CONFIGURE_DEPENDS cupti/*.cc)
add_executable(cupti_test ${sources})
gpuprof_compile_by_folder(cupti_test)
target_link_libraries(cupti_test PRIVATE gpuprof nvsim test_support ${CMAKE_DL_LIBS})
on_simulator(cupti_test cupti-12.1 12.1 SLOW *)
on_simulator(cupti_test cupti-12.8 12.8 SLOW *)
on_simulator(cupti_test cupti-13.0 13.0)
on_simulator(cupti_test cupti-13.5 13.5 SLOW *)

# Builds libgpuprof.so again from the oldest and the newest CUPTI headers. The
# build with the oldest headers is tested against the newest CUPTI, and vice
# versa. ./dev check, which sets GPUPROF_PRECOMPILE_HEADERS, skips this.
if(NOT GPUPROF_PRECOMPILE_HEADERS)
  foreach(version 12.1 13.5)
    gpuprof_fetched_cupti_includes(${version} includes)
    gpuprof_library(gpuprof_from_${version} ${includes})
    set_target_properties(gpuprof_from_${version} PROPERTIES
                          LIBRARY_OUTPUT_DIRECTORY ${sim_dir}/gpuprof-${version})
  endforeach()
  on_simulator(cupti_test cupti-13.5.headers-12.1 13.5 LIBRARY gpuprof-12.1 SLOW *)
  on_simulator(cupti_test cupti-12.1.headers-13.5 12.1 LIBRARY gpuprof-13.5 SLOW *)
endif()

if(gpuprof_have_nvcc)
  add_executable(gpu_test gpu/counters_test.cc gpu/gpu_test.cc gpu/kernels.cu)
  target_link_libraries(gpu_test PRIVATE gpuprof test_support CUDA::cudart)
  gpuprof_add_gtests(gpu_test gpu)
  on_simulator(gpu_test simulated-gpu.cupti-12.1 12.1 SLOW *)
  on_simulator(gpu_test simulated-gpu.cupti-13.0 13.0)
endif()

list(TRANSFORM cupti_versions PREPEND nvsim_cupti_ OUTPUT_VARIABLE simulators)
add_dependencies(recorder_tests unchanged_programs whole_api_cc
                 cupti_test server gpuprof_cli phases nvsim_nvml ${simulators})
if(gpuprof_have_nvcc)
  add_dependencies(recorder_tests gpu_test nvsim_runtime)
endif()

find_program(GPUPROF_PYTEST pytest HINTS ${GPUPROF_DEPS_DIR}/venv/bin REQUIRED)
file(GLOB sources CONFIGURE_DEPENDS e2e/test_*.py)
foreach(source IN LISTS sources)
  if(NOT source MATCHES "/test_python_[^/]*$")
    gpuprof_add_pytests(${source} ${GPUPROF_PYTEST})
  elseif(GPUPROF_BUILD_PYTHON)
    # These tests import the gpuprof module and PyTorch. Cache the bytecode, because
    # PyTorch is slow to compile.
    gpuprof_add_pytests(${source} ${CMAKE_COMMAND} -E env --unset=PYTHONDONTWRITEBYTECODE
      PYTHONPATH=${PROJECT_BINARY_DIR}/python PYTHONPYCACHEPREFIX=${PROJECT_BINARY_DIR}/pycache
      ${Python_EXECUTABLE} -m pytest)
  endif()
endforeach()
# Start the longest tests first, so that none of them runs alone at the end.
if(GPUPROF_BUILD_PYTHON)
  set_tests_properties(e2e.python_bundle e2e.python_torch PROPERTIES COST 3)
endif()
set_tests_properties(e2e.export_tools e2e.jobs e2e.mpi e2e.report PROPERTIES COST 2)

# The simulator: fake libcuda, libcudart, libcupti and libnvidia-ml with the real
# sonames, which tests load through LD_LIBRARY_PATH. docs/testing.md describes them.
# They are never installed.
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${sim_dir}/driver)

gpuprof_fetched_cupti_includes(13.0 includes)
add_library(nvsim SHARED driver_api.cc gpus.cc host.cc)
target_include_directories(nvsim PUBLIC ..)
target_include_directories(nvsim SYSTEM PRIVATE ${includes})
set_target_properties(nvsim PROPERTIES OUTPUT_NAME cuda SOVERSION 1)

if(gpuprof_have_nvcc)
  set(major ${CUDAToolkit_VERSION_MAJOR})
  set(versions ${CMAKE_CURRENT_BINARY_DIR}/runtime.map)
  file(CONFIGURE OUTPUT ${versions} CONTENT "libcudart.so.${major} { global: *cuda*; };\n")
  add_library(nvsim_runtime SHARED runtime_api.cc)
  target_include_directories(nvsim_runtime SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  target_link_libraries(nvsim_runtime PRIVATE nvsim)
  target_link_options(nvsim_runtime PRIVATE LINKER:--version-script=${versions})
  set_target_properties(nvsim_runtime PROPERTIES OUTPUT_NAME cudart SOVERSION ${major})
endif()

# Writes to `out` a {"name", id} initializer for each runtime and driver callback id in
# the headers of this CUPTI version. cupti_layout.cc includes the result.
function(write_call_table version out)
  file(GLOB headers ${GPUPROF_DEPS_DIR}/cupti-${version}/nvidia/*/include/cupti_[dr]*_cbid.h)
  set(table "")
  foreach(header IN LISTS headers)
    file(STRINGS ${header} lines REGEX "^ *CUPTI_[A-Z]+_TRACE_CBID_(__)?cu(da)?[A-Z]")
    list(TRANSFORM lines REPLACE "^ *(CUPTI_[A-Z]+_TRACE_CBID_([A-Za-z0-9_]+)).*" "{\"\\2\", \\1},\n")
    string(APPEND table ${lines})
  endforeach()
  file(CONFIGURE OUTPUT ${out} CONTENT "${table}")
endfunction()

foreach(version IN LISTS cupti_versions)
  set(target nvsim_cupti_${version})
  string(REGEX MATCH "^[0-9]+" major ${version})
  gpuprof_fetched_cupti_includes(${version} includes)
  write_call_table(${version} ${CMAKE_CURRENT_BINARY_DIR}/${target}/calls.inc)
  add_library(${target} SHARED
              cupti_api.cc cupti_buffers.cc cupti_layout.cc cupti_state.cc raw_buffers.cc)
  target_include_directories(${target} SYSTEM PRIVATE
                             ${includes} ${CMAKE_CURRENT_BINARY_DIR}/${target})
  target_link_libraries(${target} PRIVATE nvsim ${CMAKE_DL_LIBS})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME cupti SOVERSION ${major}
                        LIBRARY_OUTPUT_DIRECTORY ${sim_dir}/cupti-${version})
  # Only 13.0 simulates hardware counters. It forwards the calls that need no GPU to the
  # real library.
  if(version STREQUAL 13.0)
    target_sources(${target} PRIVATE cupti_counters.cc)
    target_compile_definitions(${target} PRIVATE NVSIM_COUNTERS)
  endif()
  # The real library checks each simulated buffer, except for 13.5, whose
  # cuptiActivityGetNextRecord fails without a driver.
  if(NOT version STREQUAL 13.5)
    file(GLOB real ${GPUPROF_DEPS_DIR}/cupti-${version}/nvidia/*/lib/libcupti.so.${major})
    target_compile_definitions(${target} PRIVATE NVSIM_REAL_CUPTI="${real}")
  endif()
endforeach()

add_library(nvsim_nvml SHARED nvml_api.cc)
target_include_directories(nvsim_nvml SYSTEM PRIVATE ${GPUPROF_NVML_INCLUDE_DIR})
set_target_properties(nvsim_nvml PROPERTIES OUTPUT_NAME nvidia-ml SOVERSION 1
                      LIBRARY_OUTPUT_DIRECTORY ${sim_dir}/nvml)

find_package(SQLite3 REQUIRED)
add_executable(replay replay.cc)
target_link_libraries(replay PRIVATE gpuprof nvsim SQLite::SQLite3)

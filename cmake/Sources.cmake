# Chooses which sources of records (lib/record/sources) to build, by finding the headers
# of NVTX, OMPT, OpenACC, OpenCL and NVML. None of their libraries is linked. Sets
# gpuprof_source_files, gpuprof_source_includes and gpuprof_source_definitions.
set(gpuprof_source_files absent.cc itt/hooks.cc kokkos/hooks.cc
    mpi/mpi_source.cc openmp/gnu_runtime.cc
    os/os_source.cc python/code_table.cc python/interpreter.cc python/python_source.cc
    python/thread_watcher.cc stacks/code_map.cc stacks/call_frame_info.cc stacks/memory.cc
    stacks/perf_event.cc stacks/python_frames.cc stacks/sample_source.cc stacks/snapshots.cc
    stacks/thread_timers.cc stacks/unwinder.cc telemetry/sampler.cc telemetry/telemetry_source.cc)
set(gpuprof_source_includes "")
set(gpuprof_source_definitions "")

# gpuprof_source(NAME WHAT FOLDER WHY_OFF FILES...) adds FILES and defines
# GPUPROF_HAVE_<NAME> if the variable named by FOLDER holds an include folder. WHAT and
# WHY_OFF are for the list of features.
macro(gpuprof_source name what folder why_off)
  if(${folder})
    list(APPEND gpuprof_source_files ${ARGN})
    list(APPEND gpuprof_source_includes ${${folder}})
    list(APPEND gpuprof_source_definitions GPUPROF_HAVE_${name})
  endif()
  gpuprof_feature("${what}" ${folder} "${why_off}")
endmacro()

# gpuprof_copy_headers(FOLDER OUT HEADERS...) copies headers into the build tree, and sets
# OUT to their new folder. The originals are among one compiler's built-in headers, and
# putting that folder on the include path would break another compiler.
function(gpuprof_copy_headers folder out)
  set(copies "")
  if(folder)
    set(copies ${PROJECT_BINARY_DIR}/borrowed)
    foreach(header IN LISTS ARGN)
      configure_file(${folder}/${header} ${copies}/${header} COPYONLY)
    endforeach()
  endif()
  set(${out} ${copies} PARENT_SCOPE)
endfunction()

file(GLOB fetched ${GPUPROF_DEPS_DIR}/nvtx/nvidia/*/include)
find_path(GPUPROF_NVTX_INCLUDE_DIR nvtx3/nvToolsExt.h
          HINTS ${fetched} ${gpuprof_includes_from_pip} ${CUDAToolkit_INCLUDE_DIRS})
gpuprof_source(NVTX NVTX GPUPROF_NVTX_INCLUDE_DIR
  "found no nvtx3/nvToolsExt.h, which ./dev setup fetches"
  nvtx/events.cc nvtx/injection.cc nvtx/mirror.cc nvtx/nvtx_source.cc
  nvtx/payload_module.cc nvtx/pytorch.cc)
set(payloads "")
set(header ${GPUPROF_NVTX_INCLUDE_DIR}/nvtx3/nvToolsExtPayload.h)
if(EXISTS ${header})
  file(STRINGS ${header} compatible REGEX "define NVTX_EXT_PAYLOAD_COMPATID +0x010[34]")
  if(compatible)
    set(payloads ${GPUPROF_NVTX_INCLUDE_DIR})
  endif()
endif()
gpuprof_source(NVTX_PAYLOADS "NCCL, and other NVTX payloads" payloads
  "found no nvtx3/nvToolsExtPayload.h of layout 1.3 or 1.4, which ./dev setup fetches"
  nvtx/nccl.cc nvtx/payloads.cc)

file(GLOB clang_includes /usr/lib/llvm-*/lib/clang/*/include)
list(TRANSFORM gpuprof_cupti_includes APPEND /Openmp OUTPUT_VARIABLE cupti_openmp_includes)
find_path(GPUPROF_OMPT_INCLUDE_DIR omp-tools.h HINTS ${cupti_openmp_includes}
          PATHS ${clang_includes})
gpuprof_copy_headers("${GPUPROF_OMPT_INCLUDE_DIR}" copies omp-tools.h)
gpuprof_source(OPENMP OpenMP copies
  "found no omp-tools.h, which comes with CUPTI and with LLVM's libomp"
  openmp/regions.cc openmp/tool.cc)

file(GLOB gcc_includes /usr/lib/gcc/*/*/include)
find_path(GPUPROF_OPENACC_INCLUDE_DIR acc_prof.h
          HINTS ${CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES} PATHS ${gcc_includes})
gpuprof_copy_headers("${GPUPROF_OPENACC_INCLUDE_DIR}" copies acc_prof.h openacc.h)
gpuprof_source(OPENACC OpenACC copies
  "found no acc_prof.h, which comes with GCC" openacc/tool.cc)

find_path(GPUPROF_OPENCL_INCLUDE_DIR CL/cl_layer.h)
gpuprof_source(OPENCL OpenCL GPUPROF_OPENCL_INCLUDE_DIR "found no CL/cl_layer.h"
  opencl/commands.cc opencl/contexts.cc opencl/layer.cc opencl/log.cc opencl/memory.cc
  opencl/registry.cc opencl/opencl_source.cc opencl/queues.cc)

file(GLOB fetched ${GPUPROF_DEPS_DIR}/nvml/nvidia/*/include)
find_path(GPUPROF_NVML_INCLUDE_DIR nvml.h
          HINTS ${fetched} ${gpuprof_includes_from_pip} ${CUDAToolkit_INCLUDE_DIRS})
set(gpuprof_have_nvml "")
if(GPUPROF_NVML_INCLUDE_DIR)
  file(STRINGS ${GPUPROF_NVML_INCLUDE_DIR}/nvml.h gpuprof_have_nvml
       REGEX "define nvmlTemperature_v1")
endif()
gpuprof_feature("Telemetry of GPUs" gpuprof_have_nvml
  "found no nvml.h of CUDA 12.8 or later, which ./dev setup fetches")

list(APPEND gpuprof_source_definitions CL_TARGET_OPENCL_VERSION=300)
list(TRANSFORM gpuprof_source_files PREPEND ${PROJECT_SOURCE_DIR}/lib/record/sources/)

# Enables the CUDA language if nvcc is found, and sets gpuprof_have_nvcc. Only the
# samples, tests and benchmarks need it.
set(gpuprof_have_nvcc OFF)
set(why_off "GPUPROF_WITH_NVCC is off")
if(GPUPROF_WITH_NVCC)
  set(why_off "found no nvcc of CUDA 12 or later")
  find_package(CUDAToolkit 12 QUIET)
  if(CUDAToolkit_FOUND AND CUDAToolkit_NVCC_EXECUTABLE AND NOT CMAKE_CUDA_COMPILER)
    set(ENV{PATH} "${CUDAToolkit_BIN_DIR}:$ENV{PATH}")
    include(CheckLanguage)
    check_language(CUDA)
  endif()
  if(CUDAToolkit_FOUND AND CMAKE_CUDA_COMPILER)
    set(gpuprof_have_nvcc ON)
  endif()
endif()

if(gpuprof_have_nvcc)
  if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
    set(CMAKE_CUDA_ARCHITECTURES all-major)
  endif()
  set(CMAKE_CUDA_STANDARD 17)
  # A shared runtime lets the tests substitute the simulated one.
  set(CMAKE_CUDA_RUNTIME_LIBRARY Shared)
  enable_language(CUDA)
  if(GPUPROF_SANITIZE)
    # Link with the C++ compiler, because nvcc does not know the sanitizer's runtime.
    set(CMAKE_CUDA_HOST_LINK_LAUNCHER ${CMAKE_CXX_COMPILER})
    string(REGEX REPLACE "^[^ ]+" ${CMAKE_CXX_COMPILER} CMAKE_CUDA_LINK_EXECUTABLE
           "${CMAKE_CUDA_LINK_EXECUTABLE}")
  endif()
endif()
gpuprof_feature("CUDA samples and tests" gpuprof_have_nvcc "${why_off}")

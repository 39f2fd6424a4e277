# Programs that the tests in tests/e2e profile with `gpuprof run`. Only `linked` links
# gpuprof. The tests compile the OpenMP and OpenACC programs themselves, each with the
# compiler under test.
if(NOT GPUPROF_NVTX_INCLUDE_DIR OR NOT GPUPROF_OPENCL_INCLUDE_DIR)
  message(FATAL_ERROR "The tests need the NVTX and OpenCL headers that ./dev setup installs")
endif()
find_package(Threads REQUIRED)
find_library(GPUPROF_OPENCL_LIBRARY OpenCL REQUIRED)
include_directories(SYSTEM ${GPUPROF_NVTX_INCLUDE_DIR})
link_libraries(${CMAKE_DL_LIBS} Threads::Threads)
add_compile_options($<$<COMPILE_LANGUAGE:C>:-D_GNU_SOURCE>)

add_executable(nvtx_from_c nvtx_from_c.c)
add_executable(lifetimes lifetimes.c)
add_executable(tight_limits tight_limits.c)
# Bind symbols at load time, so that the stack used by lazy binding is not measured.
target_link_options(tight_limits PRIVATE LINKER:-z,now)
add_executable(busy busy.c)
target_compile_options(busy PRIVATE -g -O2 -fomit-frame-pointer)
add_library(nvtx_library SHARED nvtx_library.cc)
add_executable(library_host library_host.c)
add_library(other_tool MODULE other_tool.cc)
add_executable(linked linked.cc)
target_link_libraries(linked PRIVATE gpuprof nvtx_library)
add_executable(opencl opencl.c)
target_link_libraries(opencl PRIVATE ${GPUPROF_OPENCL_LIBRARY})
add_executable(offloading_runtime offloading_runtime.cc)
target_include_directories(offloading_runtime SYSTEM PRIVATE ${PROJECT_BINARY_DIR}/borrowed)
target_link_libraries(offloading_runtime PRIVATE nvsim)

add_custom_target(unchanged_programs)
add_dependencies(unchanged_programs busy nvtx_from_c lifetimes library_host linked opencl plugin other_tool)
if(gpuprof_have_nvcc)
  add_executable(cuda_program cuda_program.cu)
  add_executable(nccl_program nccl_program.cu)
  add_dependencies(unchanged_programs cuda_program nccl_program)
endif()

# e2e/test_kokkos.py compiles this program itself. The target gives clang-tidy its flags.
add_library(kokkos_program OBJECT EXCLUDE_FROM_ALL kokkos.cc)
target_include_directories(kokkos_program SYSTEM PRIVATE /usr/include/trilinos)

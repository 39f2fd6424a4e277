# Builds the small C libraries that `gpuprof run` preloads, and that MPI programs link.

# gpuprof_plain_c(TARGET) sets the options of a C library that is preloaded.
# Such a library may be loaded into any process, so it must not depend on a
# sanitizer's runtime.
function(gpuprof_plain_c name)
  target_include_directories(${name} PRIVATE ../..)
  target_compile_definitions(${name} PRIVATE _GNU_SOURCE)
  target_compile_options(${name} PRIVATE -fno-sanitize=all)
  target_link_options(${name} PRIVATE -fno-sanitize=all LINKER:-z,now)
  # Before glibc 2.34, some of the functions to forward to are in libpthread. It must be
  # loaded even if this library imports nothing from it.
  target_link_libraries(${name} PRIVATE ${CMAKE_DL_LIBS}
                        -Wl,--push-state,--no-as-needed,-lpthread,--pop-state)
  set_target_properties(${name} PROPERTIES C_STANDARD 11 C_VISIBILITY_PRESET hidden)
endfunction()

# libgpuprof_mpi.so, which intercepts MPI calls and forwards them to the
# wrappers in libgpuprof.so.
add_library(gpuprof_mpi_front SHARED libraries.c mpi.c
  exit_hooks.c hooks.c signals.c)
gpuprof_plain_c(gpuprof_mpi_front)
# A tail call would write to arguments that the caller may not have passed.
target_compile_options(gpuprof_mpi_front PRIVATE -fno-optimize-sibling-calls)
set_target_properties(gpuprof_mpi_front PROPERTIES
  OUTPUT_NAME gpuprof_mpi EXPORT_NAME mpi_front VERSION ${PROJECT_VERSION} SOVERSION 0)

# gpuprof::mpi, the target that MPI programs link. It passes libgpuprof_mpi.so
# as a link option, so that the library precedes MPI's own whatever the link
# order. --no-as-needed keeps the library in a Fortran program, which refers to
# none of its functions directly.
add_library(gpuprof_mpi INTERFACE)
target_link_libraries(gpuprof_mpi INTERFACE gpuprof_mpi_front gpuprof)
set(front "$<TARGET_FILE:$<TARGET_NAME:gpuprof_mpi_front>>")
string(JOIN $<COMMA> keep --push-state --no-as-needed ${front} --pop-state)
target_link_options(gpuprof_mpi INTERFACE "$<HOST_LINK:LINKER:${keep}>")
set_target_properties(gpuprof_mpi PROPERTIES EXPORT_NAME mpi)
add_library(gpuprof::mpi ALIAS gpuprof_mpi)

if(NOT GPUPROF_BUILD_CLI)
  return()
endif()

add_library(gpuprof_preload MODULE
  exit_hooks.c hooks.c signal_masks.c nvtx_init.c old_kokkos.c
  own_stack.c signals.c)
gpuprof_plain_c(gpuprof_preload)

add_library(gpuprof_os MODULE os.c)
gpuprof_plain_c(gpuprof_os)
target_compile_options(gpuprof_os PRIVATE -fno-builtin -fasynchronous-unwind-tables)

# `gpuprof run --torch` looks for this beside the libraries.
configure_file(${PROJECT_SOURCE_DIR}/lib/tools/run/startup/sitecustomize.py
               ${PROJECT_BINARY_DIR}/lib/gpuprof/startup/sitecustomize.py COPYONLY)

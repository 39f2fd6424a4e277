# The MPI programs and preloaded libraries that the tests in tests/e2e run. Each program
# is built for both MPIs, as NAME_openmpi and NAME_mpich.
find_library(GPUPROF_OPENMPI_LIBRARY mpi HINTS ${GPUPROF_OPENMPI_INCLUDE_DIR}/../lib REQUIRED)
find_library(GPUPROF_MPICH_LIBRARY mpich REQUIRED)
find_package(Threads REQUIRED)

foreach(abi openmpi mpich)
  string(TOUPPER GPUPROF_${abi} prefix)
  add_executable(every_call_${abi} every_call.c)
  add_executable(rare_calls_${abi} rare_calls.c)
  target_compile_definitions(rare_calls_${abi} PRIVATE _GNU_SOURCE)
  add_executable(cases_${abi} cases.cc)
  target_link_libraries(cases_${abi} PRIVATE gpuprof::mpi Threads::Threads)
  add_executable(endings_${abi} endings.cc)
  target_link_libraries(endings_${abi} PRIVATE gpuprof::mpi)
  add_library(other_pmpi_tool_${abi} MODULE other_pmpi_tool.c)
  target_compile_options(other_pmpi_tool_${abi} PRIVATE -fno-sanitize=all)
  target_link_options(other_pmpi_tool_${abi} PRIVATE -fno-sanitize=all)
  foreach(target every_call rare_calls cases endings other_pmpi_tool)
    target_include_directories(${target}_${abi} SYSTEM PRIVATE ${${prefix}_INCLUDE_DIR})
    target_compile_definitions(${target}_${abi} PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
    target_link_libraries(${target}_${abi} PRIVATE ${${prefix}_LIBRARY})
  endforeach()
  # GCC mistakes MPICH's MPI_STATUSES_IGNORE for an array of size zero.
  foreach(target every_call rare_calls cases endings)
    target_compile_options(${target}_${abi} PRIVATE
      $<$<OR:$<COMPILE_LANG_AND_ID:C,GNU>,$<COMPILE_LANG_AND_ID:CXX,GNU>>:-Wno-stringop-overflow>)
  endforeach()
endforeach()

# These are built only for Open MPI, whose ranks can yield the CPU while they wait.
foreach(program scripted watched)
  add_executable(${program} ${program}.cc)
  target_include_directories(${program} SYSTEM PRIVATE ${GPUPROF_OPENMPI_INCLUDE_DIR})
  target_compile_definitions(${program} PRIVATE OMPI_SKIP_MPICXX)
  target_link_libraries(${program} PRIVATE gpuprof::mpi ${GPUPROF_OPENMPI_LIBRARY})
endforeach()

# Compiled here only as a check. The tests build it again with a compiler whose OpenMP
# runtime supports OMPT.
add_library(hybrid OBJECT hybrid.c)
target_include_directories(hybrid SYSTEM PRIVATE ${GPUPROF_OPENMPI_INCLUDE_DIR})
target_compile_options(hybrid PRIVATE -Wno-unknown-pragmas)

# Compiled here only as a check. The tests build it again for Open MPI 5, MPICH 5 and
# the standard MPI ABI.
add_library(newer_calls OBJECT newer_calls.c)
target_include_directories(newer_calls SYSTEM PRIVATE ${GPUPROF_MPICH_INCLUDE_DIR})

add_library(other_node MODULE other_node.c)
target_compile_definitions(other_node PRIVATE _GNU_SOURCE)
target_compile_options(other_node PRIVATE -fno-sanitize=all)
target_link_options(other_node PRIVATE -fno-sanitize=all)

# Builds libgpuprof, which records inside the user's process, as a shared and as a static
# library.

# The library's own Abseil must come first on the include path. Another dependency's folder
# may hold the headers of an installed Abseil.
include_directories(BEFORE ${gpuprof_abseil_is_system} ${gpuprof_embedded_abseil_includes})
add_library(gpuprof_embedded_base INTERFACE)
target_include_directories(gpuprof_embedded_base INTERFACE .. ../../include)
target_link_libraries(gpuprof_embedded_base INTERFACE gpuprof_embedded_abseil)
# The static library is made by editing machine code, which a parent project's link-time
# optimization would not generate. Without a PLT, it never binds a function at the first
# call, which takes several KiB of the caller's stack.
target_compile_options(gpuprof_embedded_base INTERFACE -fno-lto -fno-plt)
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)
set(base_of_parts gpuprof_embedded_base)

gpuprof_add_shared_parts(embedded_)
list(TRANSFORM gpuprof_shared_parts PREPEND gpuprof_embedded_ OUTPUT_VARIABLE parts)
# clang-tidy checks the command's copies of these parts.
set_target_properties(${parts} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
gpuprof_part(recorder record/recorder/*.cc USES gpuprof_embedded_journal gpuprof_own_stack)
add_library(gpuprof_own_stack STATIC preload/own_stack.c)
target_include_directories(gpuprof_own_stack PRIVATE ..)
target_compile_options(gpuprof_own_stack PRIVATE -fno-lto)
set_target_properties(gpuprof_own_stack PROPERTIES C_STANDARD 11 C_VISIBILITY_PRESET hidden)
# Compiler options for the code that runs at every event. With this alignment,
# the functions that begin and end a scope each fit in one cache line.
set(fast_path -falign-functions=64)
# TLS descriptors are nearly as fast as initial-exec, and cannot make dlopen
# fail. Before glibc 2.40 they may clobber vector registers, so only the files
# below use them.
include(CheckCXXCompilerFlag)
check_cxx_compiler_flag(-mtls-dialect=gnu2 GPUPROF_HAVE_TLS_DESCRIPTORS)
if(GPUPROF_HAVE_TLS_DESCRIPTORS)
  list(APPEND fast_path -mtls-dialect=gnu2 -fno-tree-vectorize -fno-tree-slp-vectorize
       -DGPUPROF_HAVE_TLS_DESCRIPTORS)
endif()
set_source_files_properties(
  recorder/comm_events.cc recorder/producer.cc recorder/pushed_scopes.cc
  recorder/site_events.cc recorder/slow_path.cc
  PROPERTIES COMPILE_OPTIONS "${fast_path}" SKIP_PRECOMPILE_HEADERS ON)
# Optimize the recorder even in a program's debug build, because its background
# thread must still keep up with the program's events.
if(NOT CMAKE_BUILD_TYPE STREQUAL Release OR NOT CMAKE_CXX_FLAGS_RELEASE MATCHES -O)
  foreach(part embedded_encoder embedded_journal recorder)
    target_compile_options(gpuprof_${part} PRIVATE -O2)
  endforeach()
endif()

# All of libgpuprof.so that does not depend on the version of CUPTI's headers.
gpuprof_glob(sources session/*.cc)
add_library(gpuprof_session OBJECT ${sources} ${gpuprof_source_files}
  sources/cupti/cupti_thread.cc sources/cupti/open_work.cc sources/cupti/start_source.cc)
target_include_directories(gpuprof_session SYSTEM PRIVATE ${gpuprof_source_includes})
target_compile_definitions(gpuprof_session PRIVATE ${gpuprof_source_definitions})
target_link_libraries(gpuprof_session PUBLIC
  gpuprof_recorder gpuprof_embedded_cupti_support gpuprof_embedded_telemetry)
gpuprof_compile_by_folder(gpuprof_session)

# Compile the MPI wrappers once for each MPI ABI that cmake/Mpi.cmake found.
foreach(abi IN LISTS gpuprof_mpi_abis)
  set(sources collectives communicator communicator_calls completions init_finalize library
              point_to_point requests window_calls wrappers)
  list(TRANSFORM sources REPLACE .+ record/sources/mpi/\\0.cc)
  gpuprof_part(${abi} ${sources} USES gpuprof_recorder)
  string(TOUPPER GPUPROF_${abi}_INCLUDE_DIR folder)
  target_include_directories(gpuprof_${abi} SYSTEM PRIVATE ${${folder}})
  target_compile_definitions(gpuprof_${abi} PRIVATE
    GPUPROF_MPI_ABI=${abi} OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
  target_link_libraries(gpuprof_session PUBLIC gpuprof_${abi})
  list(APPEND parts gpuprof_${abi})
endforeach()

# gpuprof_library(NAME CUPTI_INCLUDE_FOLDERS...) makes libgpuprof.so. The tests
# make it again, with another CUDA's headers.
function(gpuprof_library name)
  set(record ${CMAKE_CURRENT_FUNCTION_LIST_DIR})
  set(cupti no_cupti.cc)
  if(ARGN)
    set(cupti activity_source.cc api.cc attach.cc buffer_reader.cc call_stacks.cc callbacks.cc
              cupti_clock.cc record_decoder.cc record_layout.cc error_messages.cc shared_state.cc
              subscriber.cc subscription.cc unified_memory.cc)
    gpuprof_has_counters(has_counters ${ARGN})
    file(GLOB counters CONFIGURE_DEPENDS RELATIVE ${record}/sources/cupti
         ${record}/sources/cupti/counters/*.cc)
    if(NOT has_counters)
      set(counters no_counters.cc)
    endif()
    list(APPEND cupti ${counters})
  endif()
  list(TRANSFORM cupti PREPEND ${record}/sources/cupti/)
  add_library(${name} SHARED ${cupti})
  target_include_directories(${name} SYSTEM PRIVATE ${ARGN})
  target_link_libraries(${name} PRIVATE gpuprof_session)
  gpuprof_compile_by_folder(${name})
  file(STRINGS ${record}/session/static_guards.flags wrap_guards)
  list(TRANSFORM wrap_guards PREPEND LINKER:)
  target_link_options(${name} PRIVATE
    LINKER:--version-script=${record}/session/exports.map LINKER:-z,nodelete
    # Binding a function at its first call takes several KiB of the caller's stack.
    LINKER:-z,now
    ${wrap_guards}
    # Only the macros call the functions in recorder/site_events.cc.
    LINKER:--undefined=gpuprof_detail_scope
    LINKER:--as-needed LINKER:--gc-sections)
  set_target_properties(${name} PROPERTIES
    OUTPUT_NAME gpuprof VERSION ${PROJECT_VERSION} SOVERSION 0
    CXX_VISIBILITY_PRESET hidden LINK_DEPENDS ${record}/session/exports.map)
endfunction()

gpuprof_library(gpuprof ${gpuprof_cupti_includes})
target_include_directories(gpuprof PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
# Only where C++ is enabled, so that a C project can use the package too.
target_compile_features(gpuprof INTERFACE $<$<BOOL:$<CXX_COMPILER_ID>>:cxx_std_17>)
add_library(gpuprof::gpuprof ALIAS gpuprof)

# A wheel's module and the user's extensions must share one copy of the library, and a
# sanitizer's metadata does not survive the merging.
if(NOT SKBUILD AND NOT GPUPROF_SANITIZE)
  list(APPEND parts gpuprof_recorder gpuprof_own_stack)
  include(StaticLibrary.cmake)
endif()

add_subdirectory(preload)

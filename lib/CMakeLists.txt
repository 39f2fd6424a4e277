set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

add_library(gpuprof_internal INTERFACE)
target_include_directories(gpuprof_internal INTERFACE . ../include)
target_link_libraries(gpuprof_internal INTERFACE
  absl::btree absl::cleanup absl::flat_hash_map absl::function_ref absl::hash
  absl::inlined_vector absl::status absl::statusor absl::str_format absl::strings)

# gpuprof_part(NAME SOURCES... [USES TARGETS...]) makes gpuprof_NAME.
function(gpuprof_part name)
  cmake_parse_arguments(PARSE_ARGV 1 part "" "" USES)
  add_library(gpuprof_${name} STATIC ${part_UNPARSED_ARGUMENTS})
  target_link_libraries(gpuprof_${name} PUBLIC gpuprof_internal ${part_USES})
  gpuprof_compile_by_folder(gpuprof_${name})
endfunction()

gpuprof_part(format
  format/chunk.cc format/control.cc format/exchange.cc format/frame.cc
  format/gpu_chunk.cc format/host_chunk.cc format/probe_tables.cc format/rank_list.cc
  format/telemetry.cc format/telemetry_table.cc format/totals.cc
  USES ${GPUPROF_ZSTD_LIBRARY} Threads::Threads)
target_include_directories(gpuprof_format SYSTEM PRIVATE ${GPUPROF_ZSTD_INCLUDE_DIR})

# The recording side.

file(GLOB sources CONFIGURE_DEPENDS base/*.cc)
gpuprof_part(base ${sources} USES gpuprof_format)
gpuprof_part(recorder
  recorder/backlog.cc recorder/controller.cc recorder/exchanges.cc recorder/file_sink.cc
  recorder/host_collector.cc recorder/names.cc recorder/notice.cc
  recorder/own_thread.cc recorder/producer.cc recorder/pushed_scopes.cc
  recorder/range_table.cc recorder/recording.cc recorder/ring_sink.cc
  recorder/scope_history.cc
  recorder/slow_path.cc recorder/slow_scopes.cc recorder/snapshot.cc recorder/styles.cc
  recorder/thread_queue.cc recorder/thread_totals.cc recorder/thread_track.cc
  recorder/trace_files.cc recorder/trace_writer.cc recorder/watchers.cc
  USES gpuprof_base gpuprof_own_stack)
add_library(gpuprof_own_stack STATIC preload/own_stack.c)
target_include_directories(gpuprof_own_stack PRIVATE .)
set_target_properties(gpuprof_own_stack PROPERTIES C_STANDARD 11 C_VISIBILITY_PRESET hidden)
# Each side of a scope then lies within one cache line.
set(fast_path -falign-functions=64)
# TLS descriptors are nearly as fast as initial-exec, and cannot make dlopen fail.
# Before glibc 2.40 they may clobber vector registers, so only these files have them.
include(CheckCXXCompilerFlag)
check_cxx_compiler_flag(-mtls-dialect=gnu2 GPUPROF_HAVE_TLS_DESCRIPTORS)
if(GPUPROF_HAVE_TLS_DESCRIPTORS)
  list(APPEND fast_path -mtls-dialect=gnu2 -fno-tree-vectorize -fno-tree-slp-vectorize
       -DGPUPROF_HAVE_TLS_DESCRIPTORS)
endif()
set_source_files_properties(
  recorder/exchanges.cc recorder/producer.cc recorder/pushed_scopes.cc recorder/slow_path.cc
  PROPERTIES COMPILE_OPTIONS "${fast_path}" SKIP_PRECOMPILE_HEADERS ON)
# Also in a program's debug build, where the drain thread must still keep up.
if(NOT CMAKE_BUILD_TYPE STREQUAL Release OR NOT CMAKE_CXX_FLAGS_RELEASE MATCHES -O)
  target_compile_options(gpuprof_recorder PRIVATE -O2)
endif()

gpuprof_part(cupti_support
  sources/cupti/buffer_pool.cc sources/cupti/clock_map.cc sources/cupti/libraries.cc
  sources/cupti/call_roles.cc sources/cupti/launch_counts.cc sources/cupti/search_path.cc
  USES gpuprof_base ${CMAKE_DL_LIBS})

set(sources telemetry/no_nvml.cc)
if(gpuprof_have_nvml)
  file(GLOB sources CONFIGURE_DEPENDS telemetry/nvml/*.cc)
endif()
gpuprof_part(telemetry telemetry/host.cc ${sources} USES gpuprof_base ${CMAKE_DL_LIBS})
if(gpuprof_have_nvml)
  target_include_directories(gpuprof_telemetry SYSTEM PRIVATE ${GPUPROF_NVML_INCLUDE_DIR})
endif()

# All of libgpuprof.so that does not depend on the version of CUPTI's headers.
file(GLOB sources CONFIGURE_DEPENDS sdk/*.cc)
add_library(gpuprof_sdk OBJECT ${sources} ${gpuprof_source_files}
  sources/cupti/cupti_thread.cc sources/cupti/open_work.cc sources/cupti/start_source.cc)
target_include_directories(gpuprof_sdk SYSTEM PRIVATE ${gpuprof_source_includes})
target_compile_definitions(gpuprof_sdk PRIVATE ${gpuprof_source_definitions})
target_link_libraries(gpuprof_sdk PUBLIC gpuprof_recorder gpuprof_cupti_support gpuprof_telemetry)
gpuprof_compile_by_folder(gpuprof_sdk)

# The same wrappers, once for each MPI.
foreach(abi IN LISTS gpuprof_mpi_abis)
  set(sources collectives communicator communicator_calls completions library lifetime
              messages requests window_calls wrappers)
  list(TRANSFORM sources REPLACE .+ sources/mpi/\\0.cc)
  gpuprof_part(${abi} ${sources} USES gpuprof_recorder)
  string(TOUPPER GPUPROF_${abi}_INCLUDE_DIR folder)
  target_include_directories(gpuprof_${abi} SYSTEM PRIVATE ${${folder}})
  target_compile_definitions(gpuprof_${abi} PRIVATE
    GPUPROF_MPI_ABI=${abi} OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
  target_link_libraries(gpuprof_sdk PUBLIC gpuprof_${abi})
endforeach()

# gpuprof_library(NAME CUPTI_INCLUDE_FOLDERS...) makes libgpuprof.so. The tests
# make it again, with another CUDA's headers.
function(gpuprof_library name)
  set(lib ${CMAKE_CURRENT_FUNCTION_LIST_DIR})
  set(cupti no_cupti.cc)
  if(ARGN)
    set(cupti activity_source.cc api.cc attach.cc buffer_reader.cc call_stacks.cc callbacks.cc
              cupti_clock.cc record_decoder.cc record_layout.cc results.cc shared.cc
              subscriber.cc subscription.cc unified_memory.cc)
    gpuprof_has_counters(has_counters ${ARGN})
    file(GLOB counters CONFIGURE_DEPENDS RELATIVE ${lib}/sources/cupti
         ${lib}/sources/cupti/counters/*.cc)
    if(NOT has_counters)
      set(counters no_counters.cc)
    endif()
    list(APPEND cupti ${counters})
  endif()
  list(TRANSFORM cupti PREPEND ${lib}/sources/cupti/)
  add_library(${name} SHARED ${cupti})
  target_include_directories(${name} SYSTEM PRIVATE ${ARGN})
  target_link_libraries(${name} PRIVATE gpuprof_sdk)
  gpuprof_compile_by_folder(${name})
  target_link_options(${name} PRIVATE
    LINKER:--version-script=${lib}/sdk/exports.map LINKER:-z,nodelete
    # Binding a function at its first call takes several KiB of the caller's stack.
    LINKER:-z,now
    # See sdk/static_guards.cc.
    LINKER:--wrap=__cxa_guard_acquire,--wrap=__cxa_guard_release,--wrap=__cxa_guard_abort
    LINKER:--as-needed LINKER:--gc-sections)
  set_target_properties(${name} PROPERTIES
    OUTPUT_NAME gpuprof VERSION ${PROJECT_VERSION} SOVERSION 0
    CXX_VISIBILITY_PRESET hidden LINK_DEPENDS ${lib}/sdk/exports.map)
endfunction()

gpuprof_library(gpuprof ${gpuprof_cupti_includes})
target_include_directories(gpuprof PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
# Only where C++ is enabled, so that a C project can use the package too.
target_compile_features(gpuprof INTERFACE $<$<BOOL:$<CXX_COMPILER_ID>>:cxx_std_17>)
add_library(gpuprof::gpuprof ALIAS gpuprof)

# These go into any process, so they must not need a sanitizer's runtime either.
function(gpuprof_plain_c name)
  target_include_directories(${name} PRIVATE .)
  target_compile_definitions(${name} PRIVATE _GNU_SOURCE)
  target_compile_options(${name} PRIVATE -fno-sanitize=all)
  target_link_options(${name} PRIVATE -fno-sanitize=all LINKER:-z,now)
  target_link_libraries(${name} PRIVATE ${CMAKE_DL_LIBS})
  set_target_properties(${name} PROPERTIES C_STANDARD 11 C_VISIBILITY_PRESET hidden)
endfunction()

add_library(gpuprof_mpi_front SHARED preload/libraries.c preload/mpi.c)
gpuprof_plain_c(gpuprof_mpi_front)
# A tail call would write to arguments that the caller may not have passed.
target_compile_options(gpuprof_mpi_front PRIVATE -fno-optimize-sibling-calls)
target_link_libraries(gpuprof_mpi_front PRIVATE Threads::Threads)
set_target_properties(gpuprof_mpi_front PROPERTIES
  OUTPUT_NAME gpuprof_mpi EXPORT_NAME mpi_front VERSION ${PROJECT_VERSION} SOVERSION 0)

# As an option it stands before MPI's library in any order of linking, and stays
# although a Fortran program names none of its functions.
add_library(gpuprof_mpi INTERFACE)
target_link_libraries(gpuprof_mpi INTERFACE gpuprof_mpi_front gpuprof)
set(front "$<TARGET_FILE:$<TARGET_NAME:gpuprof_mpi_front>>")
string(JOIN $<COMMA> keep --push-state --no-as-needed ${front} --pop-state)
target_link_options(gpuprof_mpi INTERFACE "$<HOST_LINK:LINKER:${keep}>")
set_target_properties(gpuprof_mpi PROPERTIES EXPORT_NAME mpi)
add_library(gpuprof::mpi ALIAS gpuprof_mpi)

# The reading side.

if(NOT GPUPROF_BUILD_CLI)
  return()
endif()

set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})
set(schemas ../proto/trace.proto ../proto/control.proto reader/xplane/xplane.proto)
foreach(schema IN LISTS schemas)
  cmake_path(GET schema STEM name)
  cmake_path(GET schema PARENT_PATH folder)
  add_custom_command(
    OUTPUT ${generated}/${name}.pb.cc ${generated}/${name}.pb.h
    COMMAND protobuf::protoc -I${CMAKE_CURRENT_SOURCE_DIR}/${folder}
            --cpp_out=${generated} ${name}.proto
    DEPENDS ${schema})
endforeach()
gpuprof_write_call_names(${generated}/cupti_call_names.inc)
gpuprof_part(proto
  ${generated}/trace.pb.cc ${generated}/control.pb.cc ${generated}/xplane.pb.cc
  USES protobuf::libprotobuf)
target_include_directories(gpuprof_proto SYSTEM PUBLIC ${generated})
target_compile_options(gpuprof_proto PRIVATE -w)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS reader/*.cc)
list(FILTER sources EXCLUDE REGEX "/(no_)?binary\\.cc$")
gpuprof_part(reader ${sources}
  USES gpuprof_format gpuprof_proto SQLite::SQLite3 ZLIB::ZLIB)
target_include_directories(gpuprof_reader SYSTEM PRIVATE ${GPUPROF_ZSTD_INCLUDE_DIR})
find_path(GPUPROF_IBERTY_INCLUDE_DIR libiberty/demangle.h)
find_library(GPUPROF_IBERTY_LIBRARY iberty)
if(GPUPROF_IBERTY_INCLUDE_DIR AND GPUPROF_IBERTY_LIBRARY)
  set(have_iberty ON)
  target_compile_definitions(gpuprof_reader PUBLIC GPUPROF_HAVE_LIBIBERTY)
  target_include_directories(gpuprof_reader SYSTEM PRIVATE ${GPUPROF_IBERTY_INCLUDE_DIR})
  target_link_libraries(gpuprof_reader PUBLIC ${GPUPROF_IBERTY_LIBRARY})
endif()
gpuprof_feature("Demangling names of over 1024 characters" have_iberty "found no libiberty")

find_path(GPUPROF_DW_INCLUDE_DIR elfutils/libdwelf.h)
find_library(GPUPROF_DW_LIBRARY dw)
find_library(GPUPROF_ELF_LIBRARY elf)
if(GPUPROF_DW_INCLUDE_DIR AND GPUPROF_DW_LIBRARY AND GPUPROF_ELF_LIBRARY)
  set(have_dw ON)
  target_sources(gpuprof_reader PRIVATE reader/binary.cc)
  target_include_directories(gpuprof_reader SYSTEM PRIVATE ${GPUPROF_DW_INCLUDE_DIR})
  target_link_libraries(gpuprof_reader PUBLIC ${GPUPROF_DW_LIBRARY} ${GPUPROF_ELF_LIBRARY})
else()
  target_sources(gpuprof_reader PRIVATE reader/no_binary.cc)
endif()
gpuprof_feature("Names and source lines of the host's code" have_dw "found no libdw")

file(GLOB_RECURSE sources CONFIGURE_DEPENDS analysis/*.cc)
gpuprof_part(analysis ${sources} USES gpuprof_reader)
# Sums over threads and processes have 128 bits. Those of one thread have 64, which only
# a forged file exceeds, and that must not be undefined.
target_compile_options(gpuprof_analysis PRIVATE -fwrapv)
file(GLOB sources CONFIGURE_DEPENDS output/*.cc)
gpuprof_part(output ${sources} USES gpuprof_analysis)

# The page and the exports.
file(GLOB embedded CONFIGURE_DEPENDS output/html/page/* output/export/schema.sql)
add_custom_command(
  OUTPUT ${generated}/embedded.cc
  COMMAND ${CMAKE_COMMAND} -DOUTPUT=${generated}/embedded.cc
          -DFOLDER=${CMAKE_CURRENT_SOURCE_DIR}/output -P ${PROJECT_SOURCE_DIR}/cmake/Embed.cmake
  DEPENDS ${embedded} ${PROJECT_SOURCE_DIR}/cmake/Embed.cmake)
set_property(SOURCE ${generated}/embedded.cc PROPERTY COMPILE_OPTIONS -w)
file(GLOB sources CONFIGURE_DEPENDS output/html/*.cc output/export/*.cc)
find_path(GPUPROF_OTF2_INCLUDE_DIR otf2/OTF2_GeneralDefinitions.h)
find_library(GPUPROF_OTF2_LIBRARY NAMES otf2 open-trace-format2)
if(GPUPROF_OTF2_INCLUDE_DIR AND GPUPROF_OTF2_LIBRARY)
  file(STRINGS ${GPUPROF_OTF2_INCLUDE_DIR}/otf2/OTF2_GeneralDefinitions.h have_otf2
       REGEX "define OTF2_VERSION_MAJOR +3")
endif()
if(have_otf2)
  list(FILTER sources EXCLUDE REGEX "no_otf2\\.cc$")
  list(APPEND sources output/export/otf2/archive.cc output/export/otf2/events.cc)
endif()
gpuprof_part(documents ${sources} ${generated}/embedded.cc USES gpuprof_output)
target_compile_options(gpuprof_documents PRIVATE -fwrapv)
if(have_otf2)
  target_include_directories(gpuprof_documents SYSTEM PRIVATE ${GPUPROF_OTF2_INCLUDE_DIR})
  target_link_libraries(gpuprof_documents PUBLIC ${GPUPROF_OTF2_LIBRARY})
endif()
gpuprof_feature("Export to OTF2" have_otf2 "found no OTF2 3")

if(gpuprof_fuzzing)
  foreach(part reader analysis output documents)
    target_compile_options(gpuprof_${part} PRIVATE -fsanitize=fuzzer-no-link)
  endforeach()
endif()
set(sources doctor/no_chip_metrics.cc)
if(gpuprof_have_counters)
  set(sources doctor/chip_metrics.cc sources/cupti/counters/counter_api.cc
              sources/cupti/counters/metric_plan.cc sources/cupti/results.cc)
endif()
gpuprof_part(doctor ${sources}
  doctor/bandwidth.cc doctor/doctor.cc doctor/driver.cc doctor/health.cc doctor/kernel_log.cc
  doctor/trial.cc
  USES gpuprof gpuprof_analysis gpuprof_cupti_support gpuprof_telemetry)
target_include_directories(gpuprof_doctor SYSTEM PRIVATE ${gpuprof_cupti_includes})

gpuprof_part(remote
  remote/client.cc remote/status.cc
  USES gpuprof_analysis gpuprof_base)

find_package(prometheus-cpp CONFIG QUIET)
file(GLOB sources CONFIGURE_DEPENDS monitor/*.cc)
if(TARGET prometheus-cpp::pull)
  set(prometheus prometheus-cpp::pull)
  list(FILTER sources EXCLUDE REGEX "/no_exporter\\.cc$")
else()
  list(FILTER sources EXCLUDE REGEX "/exporter\\.cc$")
endif()
gpuprof_part(monitor ${sources} USES gpuprof_output gpuprof_remote gpuprof_telemetry ${prometheus})
gpuprof_feature("Metrics for Prometheus" prometheus "found no prometheus-cpp")

add_library(gpuprof_preload MODULE
  preload/endings.c preload/hooks.c preload/masks.c preload/nvtx_start.c
  preload/own_stack.c preload/signals.c)
gpuprof_plain_c(gpuprof_preload)

add_library(gpuprof_os MODULE preload/os.c)
gpuprof_plain_c(gpuprof_os)
target_compile_options(gpuprof_os PRIVATE -fno-builtin -fasynchronous-unwind-tables)
target_link_libraries(gpuprof_os PRIVATE Threads::Threads)

file(GLOB sources CONFIGURE_DEPENDS run/*.cc)
gpuprof_part(run ${sources} USES gpuprof gpuprof_base ${CMAKE_DL_LIBS})

gpuprof_part(stats_command
  cli/choices.cc cli/commands.cc cli/common.cc cli/completion.cc cli/job_options.cc cli/stats.cc
  USES gpuprof_output CLI11::CLI11 absl::time)
add_executable(gpuprof_cli
  cli/advise.cc cli/ctl.cc cli/diff.cc cli/doctor.cc cli/export.cc cli/main.cc cli/man.cc
  cli/metrics.cc cli/monitor.cc cli/output_file.cc cli/report.cc cli/run.cc cli/run_flags.cc
  cli/run_summary.cc cli/scaling.cc)
target_link_libraries(gpuprof_cli PRIVATE
  gpuprof_stats_command gpuprof_doctor gpuprof_documents gpuprof_monitor gpuprof_run)
gpuprof_compile_by_folder(gpuprof_cli)
add_dependencies(gpuprof_cli gpuprof_os gpuprof_preload gpuprof_mpi_front)
set_target_properties(gpuprof_cli PROPERTIES OUTPUT_NAME gpuprof)

# A wheel could not carry the MPI that it links.
if(MPI_CXX_FOUND AND NOT SKBUILD)
  add_executable(gpuprof_mpi_cli cli/mpi/main.cc)
  target_link_libraries(gpuprof_mpi_cli PRIVATE gpuprof_stats_command MPI::MPI_CXX)
  set_target_properties(gpuprof_mpi_cli PROPERTIES OUTPUT_NAME gpuprof-mpi)
endif()
if(NOT SKBUILD)
  gpuprof_feature("The gpuprof-mpi command" MPI_CXX_FOUND "found no MPI")
endif()

# Builds everything under lib/: libgpuprof.so, which records inside the user's
# process, the small libraries that `gpuprof run` preloads, and the commands
# gpuprof and gpuprof-mpi.
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

add_library(gpuprof_internal INTERFACE)
target_include_directories(gpuprof_internal INTERFACE . ../include)
target_link_libraries(gpuprof_internal INTERFACE
  absl::btree absl::cleanup absl::flat_hash_map absl::function_ref absl::hash
  absl::inlined_vector absl::status absl::statusor absl::str_format absl::strings)

# gpuprof_glob(OUT PATTERNS...) sets OUT to the matching files, in subfolders too.
macro(gpuprof_glob out)
  file(GLOB_RECURSE ${out} CONFIGURE_DEPENDS ${ARGN})
endmacro()

# gpuprof_part(NAME PATTERNS... [EXCEPT REGEX] [USES TARGETS...]) builds the static
# library gpuprof_NAME from the files that match.
function(gpuprof_part name)
  cmake_parse_arguments(PARSE_ARGV 1 part "" EXCEPT "GENERATED;USES")
  set(sources "")
  if(part_UNPARSED_ARGUMENTS)
    gpuprof_glob(sources ${part_UNPARSED_ARGUMENTS})
  endif()
  if(part_EXCEPT)
    list(FILTER sources EXCLUDE REGEX "/(${part_EXCEPT})\\.cc$")
  endif()
  add_library(gpuprof_${name} STATIC ${sources} ${part_GENERATED})
  target_link_libraries(gpuprof_${name} PUBLIC gpuprof_internal ${part_USES})
  gpuprof_compile_by_folder(gpuprof_${name})
endfunction()

# common/ is linked into both the library and the command.

gpuprof_part(format common/format/*.cc USES ${GPUPROF_ZSTD_LIBRARY} Threads::Threads)
target_include_directories(gpuprof_format SYSTEM PRIVATE ${GPUPROF_ZSTD_INCLUDE_DIR})
gpuprof_part(common common/clock/*.cc common/identity/*.cc common/options/*.cc
  common/os/*.cc common/trace_files/*.cc USES gpuprof_format absl::time)
if(gpuprof_have_nvml)
  gpuprof_part(telemetry common/telemetry/*.cc EXCEPT no_nvml)
  target_include_directories(gpuprof_telemetry SYSTEM PRIVATE ${GPUPROF_NVML_INCLUDE_DIR})
else()
  gpuprof_part(telemetry common/telemetry/*.cc EXCEPT nvml/.*)
endif()
target_link_libraries(gpuprof_telemetry PUBLIC gpuprof_common ${CMAKE_DL_LIBS})

# record/ runs inside the user's process.

# The command links these two as well, to recover the events of a killed process.
gpuprof_part(encoder record/encoder/*.cc USES gpuprof_common)
gpuprof_part(journal record/journal/*.cc USES gpuprof_encoder)
gpuprof_part(recorder record/recorder/*.cc USES gpuprof_journal gpuprof_own_stack)
add_library(gpuprof_own_stack STATIC record/preload/own_stack.c)
target_include_directories(gpuprof_own_stack PRIVATE .)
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
  record/recorder/comm_events.cc record/recorder/producer.cc
  record/recorder/pushed_scopes.cc record/recorder/slow_path.cc
  PROPERTIES COMPILE_OPTIONS "${fast_path}" SKIP_PRECOMPILE_HEADERS ON)
# Optimize the recorder even in a program's debug build, because its background
# thread must still keep up with the program's events.
if(NOT CMAKE_BUILD_TYPE STREQUAL Release OR NOT CMAKE_CXX_FLAGS_RELEASE MATCHES -O)
  foreach(part encoder journal recorder)
    target_compile_options(gpuprof_${part} PRIVATE -O2)
  endforeach()
endif()

set(sources buffer_pool call_roles clock_map launch_counts libraries search_path)
list(TRANSFORM sources REPLACE .+ record/sources/cupti/\\0.cc)
gpuprof_part(cupti_support ${sources} USES gpuprof_common ${CMAKE_DL_LIBS})

# All of libgpuprof.so that does not depend on the version of CUPTI's headers.
gpuprof_glob(sources record/session/*.cc)
add_library(gpuprof_session OBJECT ${sources} ${gpuprof_source_files}
  record/sources/cupti/cupti_thread.cc record/sources/cupti/open_work.cc record/sources/cupti/start_source.cc)
target_include_directories(gpuprof_session SYSTEM PRIVATE ${gpuprof_source_includes})
target_compile_definitions(gpuprof_session PRIVATE ${gpuprof_source_definitions})
target_link_libraries(gpuprof_session PUBLIC gpuprof_recorder gpuprof_cupti_support gpuprof_telemetry)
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
endforeach()

# gpuprof_library(NAME CUPTI_INCLUDE_FOLDERS...) makes libgpuprof.so. The tests
# make it again, with another CUDA's headers.
function(gpuprof_library name)
  set(lib ${CMAKE_CURRENT_FUNCTION_LIST_DIR})
  set(cupti no_cupti.cc)
  if(ARGN)
    set(cupti activity_source.cc api.cc attach.cc buffer_reader.cc call_stacks.cc callbacks.cc
              cupti_clock.cc record_decoder.cc record_layout.cc error_messages.cc shared_state.cc
              subscriber.cc subscription.cc unified_memory.cc)
    gpuprof_has_counters(has_counters ${ARGN})
    file(GLOB counters CONFIGURE_DEPENDS RELATIVE ${lib}/record/sources/cupti
         ${lib}/record/sources/cupti/counters/*.cc)
    if(NOT has_counters)
      set(counters no_counters.cc)
    endif()
    list(APPEND cupti ${counters})
  endif()
  list(TRANSFORM cupti PREPEND ${lib}/record/sources/cupti/)
  add_library(${name} SHARED ${cupti})
  target_include_directories(${name} SYSTEM PRIVATE ${ARGN})
  target_link_libraries(${name} PRIVATE gpuprof_session)
  gpuprof_compile_by_folder(${name})
  target_link_options(${name} PRIVATE
    LINKER:--version-script=${lib}/record/session/exports.map LINKER:-z,nodelete
    # Binding a function at its first call takes several KiB of the caller's stack.
    LINKER:-z,now
    # See record/session/static_guards.cc.
    LINKER:--wrap=__cxa_guard_acquire,--wrap=__cxa_guard_release,--wrap=__cxa_guard_abort
    LINKER:--as-needed LINKER:--gc-sections)
  set_target_properties(${name} PROPERTIES
    OUTPUT_NAME gpuprof VERSION ${PROJECT_VERSION} SOVERSION 0
    CXX_VISIBILITY_PRESET hidden LINK_DEPENDS ${lib}/record/session/exports.map)
endfunction()

gpuprof_library(gpuprof ${gpuprof_cupti_includes})
target_include_directories(gpuprof PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
# Only where C++ is enabled, so that a C project can use the package too.
target_compile_features(gpuprof INTERFACE $<$<BOOL:$<CXX_COMPILER_ID>>:cxx_std_17>)
add_library(gpuprof::gpuprof ALIAS gpuprof)

# gpuprof_plain_c(TARGET) sets the options of a C library that is preloaded.
# Such a library may be loaded into any process, so it must not depend on a
# sanitizer's runtime.
function(gpuprof_plain_c name)
  target_include_directories(${name} PRIVATE .)
  target_compile_definitions(${name} PRIVATE _GNU_SOURCE)
  target_compile_options(${name} PRIVATE -fno-sanitize=all)
  target_link_options(${name} PRIVATE -fno-sanitize=all LINKER:-z,now)
  target_link_libraries(${name} PRIVATE ${CMAKE_DL_LIBS})
  set_target_properties(${name} PROPERTIES C_STANDARD 11 C_VISIBILITY_PRESET hidden)
endfunction()

# libgpuprof_mpi.so, which intercepts MPI calls and forwards them to the
# wrappers in libgpuprof.so.
add_library(gpuprof_mpi_front SHARED record/preload/libraries.c record/preload/mpi.c
  record/preload/exit_hooks.c record/preload/hooks.c record/preload/signals.c)
gpuprof_plain_c(gpuprof_mpi_front)
# A tail call would write to arguments that the caller may not have passed.
target_compile_options(gpuprof_mpi_front PRIVATE -fno-optimize-sibling-calls)
target_link_libraries(gpuprof_mpi_front PRIVATE Threads::Threads)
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

# reader/, analysis/, output/ and tools/ make up the gpuprof command.

if(NOT GPUPROF_BUILD_CLI)
  return()
endif()

set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})
set(schemas ../proto/trace.proto ../proto/control.proto reader/import/xplane/xplane.proto)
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
gpuprof_part(proto USES protobuf::libprotobuf
  GENERATED ${generated}/trace.pb.cc ${generated}/control.pb.cc ${generated}/xplane.pb.cc)
target_include_directories(gpuprof_proto SYSTEM PUBLIC ${generated})
target_compile_options(gpuprof_proto PRIVATE -w)

gpuprof_part(reader reader/*.cc USES gpuprof_format gpuprof_proto SQLite::SQLite3 ZLIB::ZLIB
  absl::time ${GPUPROF_IBERTY_LIBRARY} ${GPUPROF_DW_LIBRARY} ${GPUPROF_ELF_LIBRARY})
target_include_directories(gpuprof_reader SYSTEM PRIVATE
  ${GPUPROF_ZSTD_INCLUDE_DIR} ${GPUPROF_IBERTY_INCLUDE_DIR} ${GPUPROF_DW_INCLUDE_DIR})

gpuprof_part(analysis analysis/*.cc USES gpuprof_reader)
# Sums over threads and processes have 128 bits, but the sums of one thread have
# 64. Only a forged trace overflows 64 bits, and -fwrapv keeps that overflow
# from being undefined behavior.
target_compile_options(gpuprof_analysis PRIVATE -fwrapv)
gpuprof_part(output output/*.cc EXCEPT "(html|export)/.*" USES gpuprof_analysis)
target_include_directories(gpuprof_output SYSTEM PUBLIC ${GPUPROF_RAPIDJSON_INCLUDE_DIR})
# RapidJSON 1.1.0 adds an offset to a null pointer when it tests an empty buffer for room.
set_source_files_properties(output/text/json.cc PROPERTIES
  COMPILE_OPTIONS -fno-sanitize=pointer-overflow SKIP_PRECOMPILE_HEADERS ON)

# The HTML report (the "page") and the export formats.
file(GLOB embedded CONFIGURE_DEPENDS output/html/page/* output/export/schema.sql)
# A page is a single file and cannot import modules, so esbuild bundles them. It also
# escapes any "</script", and adds no eval, which the page's security policy forbids.
add_custom_command(
  OUTPUT ${generated}/embedded.cc ${generated}/page.js
  COMMAND ${GPUPROF_ESBUILD} main.js --bundle --format=esm --log-level=warning
          --outfile=${generated}/page.js
  COMMAND ${CMAKE_COMMAND} -DOUTPUT=${generated}/embedded.cc -DSCRIPT=${generated}/page.js
          -DFOLDER=${CMAKE_CURRENT_SOURCE_DIR}/output -P ${PROJECT_SOURCE_DIR}/cmake/Embed.cmake
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/output/html/page
  DEPENDS ${embedded} ${PROJECT_SOURCE_DIR}/cmake/Embed.cmake)
set_property(SOURCE ${generated}/embedded.cc PROPERTY COMPILE_OPTIONS -w)
find_path(GPUPROF_OTF2_INCLUDE_DIR otf2/OTF2_GeneralDefinitions.h)
find_library(GPUPROF_OTF2_LIBRARY NAMES otf2 open-trace-format2)
if(GPUPROF_OTF2_INCLUDE_DIR AND GPUPROF_OTF2_LIBRARY)
  file(STRINGS ${GPUPROF_OTF2_INCLUDE_DIR}/otf2/OTF2_GeneralDefinitions.h have_otf2
       REGEX "define OTF2_VERSION_MAJOR +3")
endif()
set(unused otf2/.*)
if(have_otf2)
  set(unused no_otf2)
endif()
gpuprof_part(documents output/html/*.cc output/export/*.cc EXCEPT ${unused}
  GENERATED ${generated}/embedded.cc USES gpuprof_output)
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
if(gpuprof_have_counters)
  set(sources record/sources/cupti/counters/counter_api.cc
      record/sources/cupti/counters/metric_plan.cc record/sources/cupti/error_messages.cc
      EXCEPT no_chip_metrics)
else()
  set(sources EXCEPT chip_metrics)
endif()
gpuprof_part(doctor tools/doctor/*.cc ${sources}
  USES gpuprof gpuprof_analysis gpuprof_cupti_support gpuprof_telemetry)
target_include_directories(gpuprof_doctor SYSTEM PRIVATE ${gpuprof_cupti_includes})

gpuprof_part(recover tools/recover/*.cc USES gpuprof_journal gpuprof_reader)
gpuprof_part(ctl tools/ctl/*.cc USES gpuprof_analysis gpuprof_common)

find_package(prometheus-cpp CONFIG QUIET)
set(unused exporter)
if(TARGET prometheus-cpp::pull)
  set(prometheus prometheus-cpp::pull)
  set(unused no_exporter)
endif()
gpuprof_part(monitor tools/monitor/*.cc EXCEPT ${unused}
  USES gpuprof_output gpuprof_ctl gpuprof_recover gpuprof_telemetry ${prometheus})
gpuprof_feature("Metrics for Prometheus" prometheus "found no prometheus-cpp")

add_library(gpuprof_preload MODULE
  record/preload/exit_hooks.c record/preload/hooks.c record/preload/signal_masks.c record/preload/nvtx_init.c
  record/preload/own_stack.c record/preload/signals.c)
gpuprof_plain_c(gpuprof_preload)

add_library(gpuprof_os MODULE record/preload/os.c)
gpuprof_plain_c(gpuprof_os)
target_compile_options(gpuprof_os PRIVATE -fno-builtin -fasynchronous-unwind-tables)
target_link_libraries(gpuprof_os PRIVATE Threads::Threads)

gpuprof_part(run tools/run/*.cc USES gpuprof gpuprof_common ${CMAKE_DL_LIBS})

# The files that gpuprof and gpuprof-mpi share.
set(shared commands completion flags job_options print recover stats)
list(TRANSFORM shared REPLACE .+ ${CMAKE_CURRENT_SOURCE_DIR}/tools/cli/\\0.cc)
gpuprof_part(stats_command ${shared} USES gpuprof_output gpuprof_recover CLI11::CLI11)
file(GLOB sources CONFIGURE_DEPENDS tools/cli/*.cc)
list(REMOVE_ITEM sources ${shared})
add_executable(gpuprof_cli ${sources})
target_link_libraries(gpuprof_cli PRIVATE
  gpuprof_stats_command gpuprof_doctor gpuprof_documents gpuprof_monitor gpuprof_run)
gpuprof_compile_by_folder(gpuprof_cli)
add_dependencies(gpuprof_cli gpuprof_os gpuprof_preload gpuprof_mpi_front)
set_target_properties(gpuprof_cli PROPERTIES OUTPUT_NAME gpuprof)

# gpuprof-mpi links an MPI library, which a wheel cannot bundle.
if(MPI_CXX_FOUND AND NOT SKBUILD)
  add_executable(gpuprof_mpi_cli tools/cli/mpi/main.cc)
  target_link_libraries(gpuprof_mpi_cli PRIVATE gpuprof_stats_command MPI::MPI_CXX)
  set_target_properties(gpuprof_mpi_cli PROPERTIES OUTPUT_NAME gpuprof-mpi)
endif()
if(NOT SKBUILD)
  gpuprof_feature("The gpuprof-mpi command" MPI_CXX_FOUND "found no MPI")
endif()

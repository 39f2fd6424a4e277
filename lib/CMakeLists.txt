# Builds the commands gpuprof and gpuprof-mpi from reader/, analysis/, output/ and tools/.
# record/ has the libraries that run in the user's process.
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
if(GPUPROF_STATIC_LIBSTDCXX)
  add_link_options($<$<LINK_LANGUAGE:CXX>:-static-libstdc++>)
endif()

include(Parts.cmake)
add_subdirectory(record)

if(NOT GPUPROF_BUILD_CLI)
  return()
endif()

add_library(gpuprof_command_base INTERFACE)
target_include_directories(gpuprof_command_base INTERFACE . ../include)
target_link_libraries(gpuprof_command_base INTERFACE gpuprof_command_abseil)
set(base_of_parts gpuprof_command_base)
gpuprof_add_shared_parts("")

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

gpuprof_part(reader reader/*.cc USES gpuprof_format gpuprof_proto ${gpuprof_sqlite} ZLIB::ZLIB
  ${GPUPROF_IBERTY_LIBRARY} ${GPUPROF_DW_LIBRARY} ${GPUPROF_ELF_LIBRARY})
target_include_directories(gpuprof_reader SYSTEM PRIVATE
  ${GPUPROF_ZSTD_INCLUDE_DIR} ${GPUPROF_DW_INCLUDE_DIR})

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

find_path(GPUPROF_CIVETWEB_INCLUDE_DIR civetweb.h)
find_library(GPUPROF_CIVETWEB_LIBRARY civetweb)
set(unused http_server)
if(GPUPROF_CIVETWEB_INCLUDE_DIR AND GPUPROF_CIVETWEB_LIBRARY)
  set(civetweb ${GPUPROF_CIVETWEB_LIBRARY})
  set(unused no_http_server)
endif()
gpuprof_part(view tools/view/*.cc EXCEPT ${unused} USES gpuprof_documents ${civetweb})
if(civetweb)
  target_include_directories(gpuprof_view SYSTEM PRIVATE ${GPUPROF_CIVETWEB_INCLUDE_DIR})
endif()
gpuprof_feature("The command gpuprof view" civetweb "found no CivetWeb")

gpuprof_part(run tools/run/*.cc USES gpuprof gpuprof_common ${CMAKE_DL_LIBS})

# The files that gpuprof and gpuprof-mpi share.
set(shared commands completion flags job_options print recover stats)
list(TRANSFORM shared REPLACE .+ ${CMAKE_CURRENT_SOURCE_DIR}/tools/cli/\\0.cc)
gpuprof_part(stats_command ${shared} USES gpuprof_output gpuprof_recover CLI11::CLI11)
file(GLOB sources CONFIGURE_DEPENDS tools/cli/*.cc)
list(REMOVE_ITEM sources ${shared})
add_executable(gpuprof_cli ${sources})
target_link_libraries(gpuprof_cli PRIVATE
  gpuprof_stats_command gpuprof_doctor gpuprof_documents gpuprof_monitor gpuprof_run
  gpuprof_view)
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

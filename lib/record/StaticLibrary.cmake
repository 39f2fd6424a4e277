# Builds libgpuprof.a, the target gpuprof::static.
#
# The archive has a single object file, in which only gpuprof's C API is global. A program
# can therefore link any Abseil or zstd of its own. `parts` lists the library's parts.
add_library(gpuprof_static_note OBJECT session/static_note.c)
target_compile_options(gpuprof_static_note PRIVATE -fno-lto)
set(objects $<TARGET_OBJECTS:gpuprof> $<TARGET_OBJECTS:gpuprof_session>
    $<TARGET_OBJECTS:gpuprof_static_note>)
list(TRANSFORM parts REPLACE .+ $<TARGET_FILE:\\0> OUTPUT_VARIABLE archives)
list(APPEND archives ${gpuprof_embedded_abseil_archives} ${gpuprof_zstd_archive})
set(system_libraries pthread dl rt m)
if(GPUPROF_STATIC_LIBSTDCXX)
  execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libstdc++.a
                  OUTPUT_VARIABLE runtime OUTPUT_STRIP_TRAILING_WHITESPACE)
  list(APPEND archives ${runtime})
else()
  set(runtime ${CMAKE_CXX_IMPLICIT_LINK_LIBRARIES})
  list(FILTER runtime INCLUDE REGEX "c\\+\\+")
  list(REMOVE_DUPLICATES runtime)
  list(PREPEND system_libraries ${runtime})
endif()

# With Clang, CMAKE_LINKER may be LLD, whose partial link makes _TLS_MODULE_BASE_ an
# absolute symbol. No program could link the result.
execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-prog-name=ld
                OUTPUT_VARIABLE gnu_linker OUTPUT_STRIP_TRAILING_WHITESPACE)
set(merged ${CMAKE_CURRENT_BINARY_DIR}/$<CONFIG>/gpuprof.o)
set(script ${PROJECT_SOURCE_DIR}/cmake/HideSymbols.cmake)
add_custom_command(OUTPUT ${merged}
  COMMAND ${CMAKE_COMMAND} -E make_directory ${CMAKE_CURRENT_BINARY_DIR}/$<CONFIG>
  COMMAND ${gnu_linker} -r -o ${merged}.all @${CMAKE_CURRENT_SOURCE_DIR}/session/static_guards.flags
          --undefined=gpuprof_detail_scope ${objects} --start-group ${archives} --end-group
  COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} -DOBJCOPY=${CMAKE_OBJCOPY} -DINPUT=${merged}.all
          -DOUTPUT=${merged} -P ${script}
  DEPENDS gpuprof gpuprof_static_note ${objects} ${script} COMMAND_EXPAND_LISTS VERBATIM)

add_library(gpuprof_static STATIC ${merged})
set_target_properties(gpuprof_static PROPERTIES
  OUTPUT_NAME gpuprof EXPORT_NAME static LINKER_LANGUAGE C
  ARCHIVE_OUTPUT_DIRECTORY "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}")
target_include_directories(gpuprof_static INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_features(gpuprof_static INTERFACE $<$<BOOL:$<CXX_COMPILER_ID>>:cxx_std_17>)
target_link_libraries(gpuprof_static INTERFACE ${system_libraries})
list(JOIN system_libraries " -l" flags)
set_property(GLOBAL PROPERTY gpuprof_static_link_flags -l${flags})

# A program exports the API, so that its plugins record into the same trace. A shared
# library exports it anyway, and must stay loaded because gpuprof's threads run its code.
string(CONCAT api_list "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/session>"
  "$<INSTALL_INTERFACE:$<INSTALL_PREFIX>/${CMAKE_INSTALL_DATADIR}/gpuprof>/static_exports.list")
set(is_program $<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>)
target_link_options(gpuprof_static INTERFACE
  "$<HOST_LINK:LINKER:$<IF:${is_program},--dynamic-list=${api_list},-znodelete>>")
add_library(gpuprof::static ALIAS gpuprof_static)

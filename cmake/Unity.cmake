# Most of a small file's compile time goes to the headers that its neighbours use
# too. The files of a folder must therefore not give two things one name.
option(GPUPROF_UNITY "Compile a target's files folder by folder, which is faster" ON)

function(gpuprof_compile_by_folder target)
  if(NOT GPUPROF_UNITY)
    return()
  endif()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  # GCC takes every included file for a header.
  target_compile_options(${target} PRIVATE
                         $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-subobject-linkage>)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME folder)
    if(NOT folder STREQUAL "generated")
      # Clang's analyzer looks into included files only where it finds this word.
      set_property(SOURCE ${source} PROPERTY UNITY_GROUP UnifiedSource_${folder})
    endif()
  endforeach()
endfunction()

# Unity builds and precompiled headers.
#
# Most of a small file's compile time goes to headers that its neighbours include too, so
# the files of each folder are compiled as one translation unit. Two files of a folder
# must therefore not define the same name, even in an anonymous namespace.
option(GPUPROF_UNITY "Compile a target's files folder by folder, which is faster" ON)

option(GPUPROF_PRECOMPILE_HEADERS "Precompile other libraries' headers, for faster rebuilds" OFF)
set(gpuprof_common_headers
  algorithm chrono deque filesystem functional map memory optional set string variant vector
  absl/algorithm/container.h absl/container/btree_map.h absl/container/flat_hash_map.h
  absl/container/flat_hash_set.h absl/container/inlined_vector.h absl/status/statusor.h
  absl/strings/str_format.h absl/strings/str_join.h absl/strings/str_split.h)
list(TRANSFORM gpuprof_common_headers REPLACE .+ "<\\0>")
set(gpuprof_common_headers ${gpuprof_common_headers} CACHE INTERNAL "")

# Applies GPUPROF_UNITY and GPUPROF_PRECOMPILE_HEADERS to a target.
function(gpuprof_compile_by_folder target)
  if(GPUPROF_PRECOMPILE_HEADERS)
    target_precompile_headers(${target} PRIVATE ${gpuprof_common_headers})
  endif()
  if(NOT GPUPROF_UNITY)
    return()
  endif()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  # GCC treats the included .cc files as headers, and so warns about their use of types
  # from anonymous namespaces.
  target_compile_options(${target} PRIVATE
                         $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-subobject-linkage>)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME folder)
    if(NOT folder STREQUAL "generated")
      # Clang's static analyzer checks included .cc files only if the including file's
      # name contains "UnifiedSource".
      set_property(SOURCE ${source} PROPERTY UNITY_GROUP UnifiedSource_${folder})
    endif()
  endforeach()
endfunction()

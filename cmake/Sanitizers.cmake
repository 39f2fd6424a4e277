# Applies GPUPROF_SANITIZE to all C and C++ targets. With Clang and AddressSanitizer it
# also sets gpuprof_fuzzing, which enables the fuzz target.
if(NOT GPUPROF_SANITIZE)
  return()
endif()
add_compile_options(
  "$<$<COMPILE_LANGUAGE:C,CXX>:-fsanitize=${GPUPROF_SANITIZE};-fno-sanitize-recover=all>")
if(CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  # Code that must build without NVIDIA's headers declares their result enums as int,
  # which -fsanitize=function would report as a call through the wrong type.
  add_compile_options($<$<COMPILE_LANGUAGE:C,CXX>:-fno-sanitize=function>)
endif()
add_compile_definitions(GPUPROF_SANITIZED)
add_link_options(-fsanitize=${GPUPROF_SANITIZE})

if(GPUPROF_SANITIZE MATCHES address AND CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  set(gpuprof_fuzzing ON)
endif()

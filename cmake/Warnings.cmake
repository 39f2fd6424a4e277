# Compiler warnings for all targets. Missing field initializers are allowed, because
# designated initializers omit fields on purpose.
set(warnings -Wall -Wextra -Wpedantic -Wshadow -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # GCC 12 gives false positives for these inside std::variant, std::string and Abseil.
  list(APPEND warnings -Wno-maybe-uninitialized -Wno-restrict)
endif()
set(fortran_warnings -std=f2008 -Wall -Wextra)
if(GPUPROF_WERROR)
  list(APPEND warnings -Werror)
  list(APPEND fortran_warnings -Werror)
  add_compile_options("$<$<COMPILE_LANG_AND_ID:CUDA,NVIDIA>:--Werror=all-warnings>")
endif()
add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:${warnings}>"
                    "$<$<COMPILE_LANG_AND_ID:Fortran,GNU>:${fortran_warnings}>")

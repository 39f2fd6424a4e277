# Designated initialisers leave fields out on purpose.
set(warnings -Wall -Wextra -Wpedantic -Wshadow -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # GCC 12 raises these falsely inside std::variant, std::string and Abseil.
  list(APPEND warnings -Wno-maybe-uninitialized -Wno-restrict)
endif()
set(of_fortran -std=f2008 -Wall -Wextra)
if(GPUPROF_WERROR)
  list(APPEND warnings -Werror)
  list(APPEND of_fortran -Werror)
  add_compile_options("$<$<COMPILE_LANG_AND_ID:CUDA,NVIDIA>:--Werror=all-warnings>")
endif()
add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:${warnings}>"
                    "$<$<COMPILE_LANG_AND_ID:Fortran,GNU>:${of_fortran}>")

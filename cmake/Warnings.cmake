# Designated initialisers leave fields out on purpose.
set(warnings -Wall -Wextra -Wpedantic -Wshadow -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # GCC 12 raises these falsely inside std::variant, std::string and Abseil.
  list(APPEND warnings -Wno-maybe-uninitialized -Wno-restrict)
endif()
if(GPUPROF_WERROR)
  list(APPEND warnings -Werror)
  add_compile_options("$<$<COMPILE_LANG_AND_ID:CUDA,NVIDIA>:--Werror=all-warnings>")
endif()
add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:${warnings}>")

# Finds the required libraries. If any are missing, one error lists them all, with the
# Debian packages that provide them.
set(missing "")

# gpuprof_require(FOUND WHAT PACKAGES) adds WHAT to `missing` unless the variable named by
# FOUND is true.
macro(gpuprof_require found what packages)
  if(NOT ${found})
    string(APPEND missing "\n  ${what} (apt install ${packages})")
  endif()
endmacro()

find_package(Threads REQUIRED)
find_package(absl QUIET)
gpuprof_require(absl_FOUND Abseil libabsl-dev)
# Prefer the static zstd, because the profiled program may export another version of it.
find_path(GPUPROF_ZSTD_INCLUDE_DIR zstd.h)
find_library(GPUPROF_ZSTD_LIBRARY NAMES libzstd.a zstd)
gpuprof_require(GPUPROF_ZSTD_INCLUDE_DIR "zstd's header" libzstd-dev)
gpuprof_require(GPUPROF_ZSTD_LIBRARY "zstd's library" libzstd-dev)

if(GPUPROF_BUILD_CLI)
  find_package(Protobuf CONFIG QUIET)
  if(NOT Protobuf_FOUND)
    find_package(Protobuf 3.15 QUIET)
  endif()
  gpuprof_require(Protobuf_FOUND "Protocol Buffers 3.15 or later" "libprotobuf-dev protobuf-compiler")
  if(Protobuf_FOUND AND NOT TARGET protobuf::protoc)
    gpuprof_require(OFF protoc protobuf-compiler)
  endif()
  find_package(CLI11 QUIET)
  gpuprof_require(CLI11_FOUND CLI11 libcli11-dev)
  find_package(SQLite3 QUIET)
  gpuprof_require(SQLite3_FOUND SQLite libsqlite3-dev)
  find_package(ZLIB QUIET)
  gpuprof_require(ZLIB_FOUND zlib zlib1g-dev)
endif()

if(GPUPROF_BUILD_PYTHON)
  find_package(Python 3.9 QUIET COMPONENTS Interpreter Development.Module)
  gpuprof_require(Python_FOUND "Python 3.9 or later, with its headers" python3-dev)
endif()

if(missing)
  message(FATAL_ERROR "These required dependencies were not found:${missing}")
endif()

// Compile-time checks of the C ABI: the values and struct layouts that programs
// built against earlier releases rely on. tests/e2e/library_interface.txt lists
// the exported functions.
#include <cstddef>

#include "gpuprof/gpuprof.h"

static_assert(GPUPROF_OK == 0 && GPUPROF_BAD_OPTION == 1 &&
              GPUPROF_WRONG_STATE == 2 && GPUPROF_SYSTEM_ERROR == 3);
static_assert(sizeof(gpuprof_status) == 1024 &&
              offsetof(gpuprof_status, message) == 4);
static_assert(sizeof(gpuprof_option) == 16 &&
              offsetof(gpuprof_option, value) == 8);
static_assert(sizeof(gpuprof_site) == 16 && offsetof(gpuprof_site, id) == 8);
static_assert(sizeof(gpuprof_number) == 24 &&
              offsetof(gpuprof_number, integer) == 8 &&
              offsetof(gpuprof_number, real) == 16);

// The ranges that PyTorch names like
// "aten::mm, seq = 7, op_id = 9, sizes = [[2, 3], [3, 4]]".
#ifndef GPUPROF_LIB_RECORD_SOURCES_NVTX_PYTORCH_H_
#define GPUPROF_LIB_RECORD_SOURCES_NVTX_PYTORCH_H_

#include <cstdint>

#include "absl/strings/string_view.h"

namespace gpuprof::nvtx {

// The id for `name`, which `rest` followed. It is zero unless that is an
// operator, and not the program's own annotation.
uint32_t NameOfOperator(absl::string_view name, absl::string_view rest);

}  // namespace gpuprof::nvtx

#endif  // GPUPROF_LIB_RECORD_SOURCES_NVTX_PYTORCH_H_

// Names the NVTX ranges that PyTorch emits for its operators, which look like
//   "aten::mm, seq = 7, op_id = 9, sizes = [[2, 3], [3, 4]]"
#ifndef GPUPROF_LIB_RECORD_SOURCES_NVTX_PYTORCH_H_
#define GPUPROF_LIB_RECORD_SOURCES_NVTX_PYTORCH_H_

#include <cstdint>

#include "absl/strings/string_view.h"

namespace gpuprof::nvtx {

// `name` is the text before the numbers that PyTorch appends ("aten::mm"
// above), and `rest` is the remainder (", seq = 7, ..."). Returns the id, in
// the name table (record/recorder/names.h), of the operator's name with its
// input shapes, as in "aten::mm [[2, 3], [3, 4]]". Returns zero if the range is
// the program's own annotation and not an operator.
uint32_t InternOperator(absl::string_view name, absl::string_view rest);

}  // namespace gpuprof::nvtx

#endif  // GPUPROF_LIB_RECORD_SOURCES_NVTX_PYTORCH_H_

// How PyTorch's operators are named in a trace.
#ifndef GPUPROF_LIB_FORMAT_OPERATORS_H_
#define GPUPROF_LIB_FORMAT_OPERATORS_H_

#include "absl/strings/string_view.h"

namespace gpuprof::format {

// As in PyTorch's own traces.
inline constexpr char kOperatorDomain[] = "cpu_op";

// "aten::mm [[2, 3], [3, 4]]" becomes "aten::mm".
inline absl::string_view WithoutShapes(absl::string_view name) {
  return name.substr(0, name.find(" [["));
}

}  // namespace gpuprof::format

#endif  // GPUPROF_LIB_FORMAT_OPERATORS_H_

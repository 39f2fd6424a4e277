// How PyTorch's operators are named in a trace.
#ifndef GPUPROF_LIB_COMMON_FORMAT_PYTORCH_OPERATORS_H_
#define GPUPROF_LIB_COMMON_FORMAT_PYTORCH_OPERATORS_H_

#include "absl/strings/match.h"
#include "absl/strings/string_view.h"

namespace gpuprof::format {

// As in PyTorch's own traces.
inline constexpr char kOperatorDomain[] = "cpu_op";

// "aten::mm [[2, 3], [3, 4]]" becomes "aten::mm".
inline absl::string_view WithoutShapes(absl::string_view name) {
  return name.substr(0, name.find(" [["));
}

// PyTorch names its NVTX ranges like
// "aten::mm, seq = 7, op_id = 9, sizes = [[2, 3], [3, 4]]". Below, `name` is
// the part before the numbers, and `rest` all that follows it.
inline constexpr absl::string_view kSequence = ", seq = ";
inline constexpr absl::string_view kSizes = ", sizes = ";

inline absl::string_view WithoutSerialNumbers(absl::string_view text) {
  for (size_t comma = text.find(','); comma != absl::string_view::npos;
       comma = text.find(',', comma + 1)) {
    if (absl::StartsWith(text.substr(comma), kSequence) ||
        absl::StartsWith(text.substr(comma), ", op_id = ")) {
      return text.substr(0, comma);
    }
  }
  return text;
}

// The text does not tell operators from record_function(), and these two have
// neither a namespace nor a place in autograd's sequence.
inline bool IsOperator(absl::string_view name, absl::string_view rest) {
  return absl::StartsWith(rest, kSequence) || absl::StrContains(name, "::") ||
         name == "detach" || name == "record_param_comms";
}

// Empty unless an input has a shape.
inline absl::string_view ShapesIn(absl::string_view rest) {
  const size_t at = rest.find(kSizes);
  if (at == absl::string_view::npos) return "";
  rest.remove_prefix(at + kSizes.size());
  rest = rest.substr(0, rest.find_first_not_of("[], 0123456789"));
  return absl::StartsWith(rest, "[[") &&
                 rest.find_first_of("0123456789") != absl::string_view::npos
             ? rest.substr(0, rest.rfind(']') + 1)
             : "";
}

}  // namespace gpuprof::format

#endif  // GPUPROF_LIB_COMMON_FORMAT_PYTORCH_OPERATORS_H_

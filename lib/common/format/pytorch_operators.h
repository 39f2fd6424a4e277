// Parses the NVTX range names that PyTorch gives its operators, such as
//   "aten::mm, seq = 7, op_id = 9, sizes = [[2, 3], [3, 4]]"
// In a trace, that operator is named "aten::mm [[2, 3], [3, 4]]".
#ifndef GPUPROF_LIB_COMMON_FORMAT_PYTORCH_OPERATORS_H_
#define GPUPROF_LIB_COMMON_FORMAT_PYTORCH_OPERATORS_H_

#include "absl/strings/match.h"
#include "absl/strings/string_view.h"

namespace gpuprof::format {

// The domain (the namespace of a name) in which a trace puts operators.
// PyTorch's own traces use the same word as their category.
inline constexpr char kOperatorDomain[] = "cpu_op";

// The arguments that describe an operator's inputs; see docs/pytorch.md.
inline constexpr absl::string_view kShapesKey = "shapes";
inline constexpr absl::string_view kDtypesKey = "dtypes";
inline constexpr absl::string_view kScalarsKey = "scalars";

// Whether an operator has the argument "scalars", because its FLOPs depend on
// inputs that are not tensors. bindings/python/torch_inputs.h has the same
// test.
inline bool HasScalars(absl::string_view name) {
  return absl::StartsWith(name, "aten::convolution") ||
         absl::StartsWith(name, "aten::_scaled_dot_product");
}

// "aten::mm [[2, 3], [3, 4]]" becomes "aten::mm".
inline absl::string_view WithoutShapes(absl::string_view name) {
  return name.substr(0, name.find(" [["));
}

inline constexpr absl::string_view kSeqKey = ", seq = ";
inline constexpr absl::string_view kSizesKey = ", sizes = ";

// Returns the part of an NVTX range's name before ", seq = " or ", op_id = ".
// The functions below call that part `name`, and the remainder `rest`.
inline absl::string_view WithoutSerialNumbers(absl::string_view text) {
  for (size_t comma = text.find(','); comma != absl::string_view::npos;
       comma = text.find(',', comma + 1)) {
    if (absl::StartsWith(text.substr(comma), kSeqKey) ||
        absl::StartsWith(text.substr(comma), ", op_id = ")) {
      return text.substr(0, comma);
    }
  }
  return text;
}

// Whether the range is an operator and not a record_function() scope. PyTorch
// names both in the same way, so a range counts as an operator if it has an
// autograd sequence number ("seq = ") or a namespace ("aten::"). The operators
// "detach" and "record_param_comms" have neither, and are recognized by name.
inline bool IsOperator(absl::string_view name, absl::string_view rest) {
  return absl::StartsWith(rest, kSeqKey) || absl::StrContains(name, "::") ||
         name == "detach" || name == "record_param_comms";
}

// Returns the input shapes, such as "[[2, 3], [3, 4]]", or "" if no input has a
// shape.
inline absl::string_view ParseShapes(absl::string_view rest) {
  const size_t at = rest.find(kSizesKey);
  if (at == absl::string_view::npos) return "";
  rest.remove_prefix(at + kSizesKey.size());
  rest = rest.substr(0, rest.find_first_not_of("[], 0123456789"));
  return absl::StartsWith(rest, "[[") &&
                 rest.find_first_of("0123456789") != absl::string_view::npos
             ? rest.substr(0, rest.rfind(']') + 1)
             : "";
}

}  // namespace gpuprof::format

#endif  // GPUPROF_LIB_COMMON_FORMAT_PYTORCH_OPERATORS_H_

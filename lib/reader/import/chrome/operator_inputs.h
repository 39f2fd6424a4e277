// Parses the arguments that torch.profiler records with record_shapes=True.
#ifndef GPUPROF_LIB_READER_IMPORT_CHROME_OPERATOR_INPUTS_H_
#define GPUPROF_LIB_READER_IMPORT_CHROME_OPERATOR_INPUTS_H_

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "common/format/pytorch_operators.h"
#include "reader/import/chrome/json_scanner.h"

namespace gpuprof::reader::chrome {

// Whether `name` is that of an operator of torch.distributed, such as
// "c10d::allreduce_", or of the event in which the Gloo backend executes one,
// such as "gloo:all_reduce".
inline bool IsC10dName(absl::string_view name) {
  return absl::StartsWith(name, "c10d::") || absl::StartsWith(name, "gloo:");
}

// Part of an Event (event.h), which offers each key in "args" to Read().
struct OperatorInputs {
  // The arguments as gpuprof.torch records them. An empty text stands for one
  // that the operator lacks.
  static constexpr std::array kKeys = {format::kShapesKey, format::kDtypesKey,
                                       format::kScalarsKey};
  using Texts = std::array<std::string, kKeys.size()>;

  void Clear();
  // If `key` is one of these arguments, consumes its value and returns true.
  // `name` is the event's.
  bool Read(JsonScanner& json, absl::string_view key, absl::string_view name);

  [[nodiscard]] bool has_shapes() const { return !texts[0].empty(); }
  // Returns `texts`, completed from `types` and `values`.
  [[nodiscard]] Texts ToTexts(absl::string_view name) const;
  // Returns the total size of the inputs, if all are tensors of a known type.
  [[nodiscard]] std::optional<uint64_t> Bytes() const;
  // Returns the input at `index` if it is a non-negative integer, such as a
  // rank or a tag.
  [[nodiscard]] std::optional<uint32_t> NumberAt(size_t index) const;

  // Each vector has one entry for each input of the operator, or is empty if
  // the trace lacks that argument.
  std::vector<std::string> values;  // As text. "" for a tensor.
  std::vector<std::string> types;
  // The number of elements in the input tensor. NaN for a list of tensors.
  std::vector<double> elements;
  Texts texts;
};

}  // namespace gpuprof::reader::chrome

#endif  // GPUPROF_LIB_READER_IMPORT_CHROME_OPERATOR_INPUTS_H_

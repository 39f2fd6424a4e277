// Parses the arguments that torch.profiler records with record_shapes=True, for
// the events of torch.distributed. Its C++ library is called c10d.
#ifndef GPUPROF_LIB_READER_IMPORT_CHROME_C10D_ARGUMENTS_H_
#define GPUPROF_LIB_READER_IMPORT_CHROME_C10D_ARGUMENTS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "reader/import/chrome/json_scanner.h"

namespace gpuprof::reader::chrome {

// Whether `name` is that of an operator that issues a communication operation,
// such as "c10d::allreduce_", or of the event in which the Gloo backend
// executes one, such as "gloo:all_reduce".
inline bool IsC10dName(absl::string_view name) {
  return absl::StartsWith(name, "c10d::") || absl::StartsWith(name, "gloo:");
}

// Part of an Event (event.h), which offers each key in "args" to Read().
struct C10dArguments {
  // If `key` is one of these arguments, consumes its value and returns true.
  bool Read(JsonScanner& json, absl::string_view key);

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
};

}  // namespace gpuprof::reader::chrome

#endif  // GPUPROF_LIB_READER_IMPORT_CHROME_C10D_ARGUMENTS_H_

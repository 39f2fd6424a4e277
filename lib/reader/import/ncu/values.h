// Nsight Compute's labels, units and numbers.
#ifndef GPUPROF_LIB_READER_IMPORT_NCU_VALUES_H_
#define GPUPROF_LIB_READER_IMPORT_NCU_VALUES_H_

#include <optional>
#include <string>

#include "absl/strings/string_view.h"

namespace gpuprof::reader::ncu {

// The metric behind a label that reports need. Any other label stays, with its
// unit.
std::string MetricOf(absl::string_view label, absl::string_view unit);

// What turns a value into nanoseconds, bytes, or either for each second.
double ScaleOf(absl::string_view unit);

// "1,024" is ambiguous alone, so a file's numbers vote on its decimal sign.
class Numbers {
 public:
  void Note(absl::string_view cell);
  // Nothing for a text.
  [[nodiscard]] std::optional<double> In(absl::string_view cell) const;

 private:
  int votes_for_comma_ = 0;
};

}  // namespace gpuprof::reader::ncu

#endif  // GPUPROF_LIB_READER_IMPORT_NCU_VALUES_H_

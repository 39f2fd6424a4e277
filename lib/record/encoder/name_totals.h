// The running count and time of each scope name, which the encoder keeps at
// every level of detail. They serve gpuprof_totals and LastStep.
#ifndef GPUPROF_LIB_RECORD_ENCODER_NAME_TOTALS_H_
#define GPUPROF_LIB_RECORD_ENCODER_NAME_TOTALS_H_

#include <algorithm>
#include <cstdint>
#include <vector>

#include "absl/types/span.h"

namespace gpuprof::recorder {

// The scopes and ranges of one name that have ended, in all threads.
struct NameTotal {
  void Add(int64_t duration_ns, int64_t end_ns) {
    ++count;
    total_ns += duration_ns;
    last_end_ns = end_ns;
  }

  uint64_t count = 0;
  int64_t total_ns = 0;
  int64_t last_end_ns = 0;
};

// Indexed by name id.
class NameTotals {
 public:
  // The highest id of the process's name table. Only a damaged journal has
  // higher ones.
  static constexpr uint32_t kMaxName = 1U << 18;

  NameTotal& operator[](uint32_t name) {
    name = std::min(name, kMaxName);
    if (name >= totals_.size()) totals_.resize(name + 1);
    return totals_[name];
  }
  // Covers each name that has been passed to operator[].
  absl::Span<NameTotal> all() { return absl::MakeSpan(totals_); }

 private:
  std::vector<NameTotal> totals_;
};

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORD_ENCODER_NAME_TOTALS_H_

// The duration statistics and the bytes of a group of memory copies.
#ifndef GPUPROF_LIB_ANALYSIS_TOTALS_COPY_TOTALS_H_
#define GPUPROF_LIB_ANALYSIS_TOTALS_COPY_TOTALS_H_

#include <vector>

#include "analysis/util/duration_histogram.h"
#include "common/format/records.h"

namespace gpuprof::analysis {

struct CopyTotals {
  void Add(const format::Copy& copy) {
    durations.Add(copy.span.duration_ns);
    bytes += copy.bytes;
    bytes_known &= copy.bytes_known();
  }
  CopyTotals& operator+=(const CopyTotals& other) {
    durations += other.durations;
    bytes += other.bytes;
    bytes_known &= other.bytes_known;
    return *this;
  }

  void Serialize(auto& archive) { archive(durations, bytes, bytes_known); }

  // The columns for size and rate. They do not include those of `durations`.
  static std::vector<Column> Columns() {
    return {{"bytes", Unit::kBytes, "Bytes"},
            {"bytes_per_s", Unit::kBytesPerSecond, "Rate"}};
  }
  [[nodiscard]] Row Cells() const {
    if (!bytes_known) return Row(Columns().size());
    return {Number(bytes),
            Ratio(static_cast<double>(bytes) * 1e9, durations.total())};
  }

  DurationHistogram durations;
  WideInt bytes = 0;
  // False if any copy's size is unknown, as in some other tools' traces.
  bool bytes_known = true;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_TOTALS_COPY_TOTALS_H_

// Parses the timestamps of an nvidia-smi or dcgmi log, in the formats that
// those tools and spreadsheets write. One timestamp can be ambiguous, so they
// are resolved together.
#ifndef GPUPROF_LIB_READER_IMPORT_SMI_TIMESTAMPS_H_
#define GPUPROF_LIB_READER_IMPORT_SMI_TIMESTAMPS_H_

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "absl/strings/string_view.h"

namespace gpuprof::reader::smi {

// One parsed timestamp, with its ambiguities unresolved.
struct Timestamp {
  // Returns nullopt if `text` is in no known format.
  static std::optional<Timestamp> Parse(absl::string_view text);

  // Nanoseconds since 1970 if a date such as 03/04 has the month first ([0])
  // and if it has the day first ([1]); nullopt where that is no valid date.
  // Without a date, the time since the clock last wrapped around.
  std::array<std::optional<int64_t>, 2> ns;
  // The period at which a time without a date wraps around: a day, or an hour
  // if it has only minutes and seconds. Zero if there is a date.
  int64_t wrap_ns = 0;
  bool is_local = true;  // The text named no time zone.
};

// Returns the time of each timestamp, in nanoseconds. These are Unix times if
// the dates are unambiguous. Otherwise only their differences are meaningful.
std::vector<int64_t> ResolveTimes(const std::vector<Timestamp>& timestamps);

}  // namespace gpuprof::reader::smi

#endif  // GPUPROF_LIB_READER_IMPORT_SMI_TIMESTAMPS_H_

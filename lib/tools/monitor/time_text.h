// A length of time, as flags and alert rules spell it.
#ifndef GPUPROF_LIB_TOOLS_MONITOR_TIME_TEXT_H_
#define GPUPROF_LIB_TOOLS_MONITOR_TIME_TEXT_H_

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>

#include "absl/strings/match.h"
#include "absl/time/time.h"

namespace gpuprof::monitor {

// In nanoseconds. It takes the units that the recording options take.
inline std::optional<int64_t> ParseTime(absl::string_view text) {
  // So that "inf" can still be added to a clock's reading.
  constexpr absl::Duration kForever = absl::Hours(1'000'000);
  absl::Duration time;
  if (absl::EndsWith(text, "min")) text.remove_suffix(2);  // Abseil's is "m".
  if (!absl::ParseDuration(std::string(text), &time) ||
      time < absl::ZeroDuration()) {
    return std::nullopt;
  }
  return absl::ToInt64Nanoseconds(std::min(time, kForever));
}

}  // namespace gpuprof::monitor

#endif  // GPUPROF_LIB_TOOLS_MONITOR_TIME_TEXT_H_

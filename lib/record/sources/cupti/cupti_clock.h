// Keeps a ClockMap up to date by sampling CUPTI's clock, and detects when that
// clock does not count nanoseconds.
#ifndef GPUPROF_LIB_RECORD_SOURCES_CUPTI_CUPTI_CLOCK_H_
#define GPUPROF_LIB_RECORD_SOURCES_CUPTI_CUPTI_CLOCK_H_

#include <optional>

#include "absl/functional/function_ref.h"
#include "record/sources/cupti/clock_map.h"
#include "record/sources/cupti/shared_state.h"

namespace gpuprof::cupti {

// ActivitySource owns one, and calls Update before it decodes records, so that
// the map covers their timestamps.
class CuptiClock {
 public:
  explicit CuptiClock(SharedState& shared) : shared_(shared) {}

  // Takes one sample. This calls CUPTI, and so can block.
  static std::optional<ClockMap::Sample> Read(const SharedState& shared);

  // Adds a sample to the map. `read` must run Read on a CuptiThread. Returns
  // whether the clock was stepped (jumped forward or back) since the previous
  // sample.
  bool Update(absl::FunctionRef<std::optional<ClockMap::Sample>()> read);

  [[nodiscard]] const ClockMap& map() const { return map_; }
  // True if the clock does not count nanoseconds. torch.profiler switches it to
  // CPU cycles for the rest of the process. The map then covers only the time
  // before the switch.
  [[nodiscard]] bool has_wrong_rate() const { return has_wrong_rate_; }

 private:
  SharedState& shared_;
  ClockMap map_;
  bool has_wrong_rate_ = false;
};

}  // namespace gpuprof::cupti

#endif  // GPUPROF_LIB_RECORD_SOURCES_CUPTI_CUPTI_CLOCK_H_

// Follows CUPTI's clock, and notices when it does not count nanoseconds.
#ifndef GPUPROF_LIB_RECORD_SOURCES_CUPTI_CUPTI_CLOCK_H_
#define GPUPROF_LIB_RECORD_SOURCES_CUPTI_CUPTI_CLOCK_H_

#include <optional>

#include "absl/functional/function_ref.h"
#include "record/sources/cupti/clock_map.h"
#include "record/sources/cupti/shared_state.h"

namespace gpuprof::cupti {

class CuptiClock {
 public:
  explicit CuptiClock(SharedState& shared) : shared_(shared) {}

  // It calls CUPTI.
  static std::optional<ClockMap::Sample> Read(const SharedState& shared);

  // `read` has Read run on a CuptiThread. Returns whether the clock was stepped
  // since the last time.
  bool Sample(absl::FunctionRef<std::optional<ClockMap::Sample>()> read);

  [[nodiscard]] const ClockMap& map() const { return map_; }
  // torch.profiler has CUPTI count CPU cycles, for the rest of the process. The
  // map then keeps to the times before that.
  [[nodiscard]] bool has_wrong_rate() const { return has_wrong_rate_; }

 private:
  SharedState& shared_;
  ClockMap map_;
  bool has_wrong_rate_ = false;
};

}  // namespace gpuprof::cupti

#endif  // GPUPROF_LIB_RECORD_SOURCES_CUPTI_CUPTI_CLOCK_H_

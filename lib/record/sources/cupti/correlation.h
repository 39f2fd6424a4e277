// Widens CUPTI's correlation ids.
#ifndef GPUPROF_LIB_RECORD_SOURCES_CUPTI_CORRELATION_H_
#define GPUPROF_LIB_RECORD_SOURCES_CUPTI_CORRELATION_H_

#include <algorithm>
#include <cstdint>

namespace gpuprof::cupti {

// CUPTI's ids have 32 bits, which last half a day in a busy program, and start
// again with each subscription. These never repeat within a process.
class CorrelationIds {
 public:
  void BeginSubscription() {
    newest_ = ((newest_ >> 32) + 2) << 32;
    seen_any_ = false;
  }

  // Picks the value nearest to the newest, since records come out of order.
  int64_t Widen(uint32_t id) {
    if (id == 0) return 0;
    if (!seen_any_) newest_ += id;
    seen_any_ = true;
    const int64_t wide =
        newest_ + static_cast<int32_t>(id - static_cast<uint32_t>(newest_));
    newest_ = std::max(newest_, wide);
    return wide;
  }

 private:
  int64_t newest_ = 0;
  bool seen_any_ = false;
};

}  // namespace gpuprof::cupti

#endif  // GPUPROF_LIB_RECORD_SOURCES_CUPTI_CORRELATION_H_

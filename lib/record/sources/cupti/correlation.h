// Widens CUPTI's 32-bit correlation ids, which link GPU work to the API call
// that launched it, to 64 bits.
#ifndef GPUPROF_LIB_RECORD_SOURCES_CUPTI_CORRELATION_H_
#define GPUPROF_LIB_RECORD_SOURCES_CUPTI_CORRELATION_H_

#include <algorithm>
#include <cstdint>

namespace gpuprof::cupti {

// CUPTI's ids wrap after about half a day in a busy program, and restart with
// each subscription. The widened ids never repeat within a process. The only
// instance is SharedState::correlation_ids, which RecordDecoder uses. Not
// thread-safe.
class CorrelationIds {
 public:
  // Skips to a range of ids that no earlier subscription can have used. It
  // skips two blocks of 2^32, because Widen can return a value up to 2^31 below
  // the newest id.
  void BeginSubscription() {
    newest_ = ((newest_ >> 32) + 2) << 32;
    seen_any_ = false;
  }

  // Returns the 64-bit value that has `id` as its low bits and is nearest to
  // the newest id, because records arrive out of order. Zero means "none" and
  // stays zero.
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

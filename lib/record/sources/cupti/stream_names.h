// Stores the names that the program gives its CUDA streams through NVTX. They
// are kept across recording windows (start() to stop()), so that each trace
// gets all of them.
#ifndef GPUPROF_LIB_RECORD_SOURCES_CUPTI_STREAM_NAMES_H_
#define GPUPROF_LIB_RECORD_SOURCES_CUPTI_STREAM_NAMES_H_

#include <cstdint>
#include <mutex>
#include <vector>

#include "common/format/record_chunk.h"
#include "record/recorder/names.h"
#include "record/sources/cupti/api.h"

namespace gpuprof::cupti {

// The only instance is SharedState::stream_names: NameStream adds to it, and
// ActivitySource writes it. Thread-safe.
class StreamNames {
 public:
  // Says whether gpuprof is subscribed to CUPTI. The method Add calls CUPTI,
  // and so does nothing at other times.
  void SetSubscribed(bool subscribed) {
    const std::scoped_lock lock(mutex_);
    is_subscribed_ = subscribed;
  }

  // `name` is an id from record/recorder/names.h.
  void Add(const Api& api, CUstream stream, uint32_t name) {
    const std::scoped_lock lock(mutex_);
    uint32_t id = 0;
    if (is_subscribed_ && names_.size() < kMaxNames &&
        api.stream_id(nullptr, stream, 0, &id) == CUPTI_SUCCESS) {
      names_.push_back({id, name});
    }
  }

  // Writes the names after the first `written` to `chunk`, the block of the
  // trace that is being filled, and updates `written`.
  void Write(size_t& written, format::RecordChunk& chunk) {
    // Add holds the lock during a CUPTI call, which this caller, the thread
    // that writes the trace, must not wait for. The names are then written by a
    // later call.
    const std::unique_lock lock(mutex_, std::try_to_lock);
    if (!lock) return;
    for (; written < names_.size(); ++written) {
      const auto [stream, name] = names_[written];
      chunk.Add(format::StreamName{
          stream, chunk.Intern(recorder::NameText(name.index()))});
    }
  }

 private:
  static constexpr size_t kMaxNames = size_t{1} << 16;

  std::mutex mutex_;
  bool is_subscribed_ = false;
  std::vector<format::StreamName> names_;
};

}  // namespace gpuprof::cupti

#endif  // GPUPROF_LIB_RECORD_SOURCES_CUPTI_STREAM_NAMES_H_

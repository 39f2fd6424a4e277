// The names that the program gave its streams. They outlast a window.
#ifndef GPUPROF_LIB_RECORD_SOURCES_CUPTI_STREAM_NAMES_H_
#define GPUPROF_LIB_RECORD_SOURCES_CUPTI_STREAM_NAMES_H_

#include <cstdint>
#include <mutex>
#include <vector>

#include "common/format/record_chunk.h"
#include "record/recorder/names.h"
#include "record/sources/cupti/api.h"

namespace gpuprof::cupti {

class StreamNames {
 public:
  // Whether CUPTI may be called.
  void SetClaimed(bool claimed) {
    const std::scoped_lock lock(mutex_);
    claimed_ = claimed;
  }

  void Add(const Api& api, CUstream stream, uint32_t name) {
    const std::scoped_lock lock(mutex_);
    uint32_t id = 0;
    if (claimed_ && names_.size() < kMax &&
        api.stream_id(nullptr, stream, 0, &id) == CUPTI_SUCCESS) {
      names_.push_back({id, name});
    }
  }

  // Adds those after the first `written`, and counts them in.
  void Write(size_t& written, format::RecordChunk& chunk) {
    // Add holds the lock while it is in CUPTI, which is not to be waited for.
    const std::unique_lock lock(mutex_, std::try_to_lock);
    if (!lock) return;
    for (; written < names_.size(); ++written) {
      const auto [stream, name] = names_[written];
      chunk.Add(
          format::StreamName{stream, chunk.Intern(recorder::NameText(name))});
    }
  }

 private:
  static constexpr size_t kMax = size_t{1} << 16;

  std::mutex mutex_;
  bool claimed_ = false;
  std::vector<format::StreamName> names_;
};

}  // namespace gpuprof::cupti

#endif  // GPUPROF_LIB_RECORD_SOURCES_CUPTI_STREAM_NAMES_H_

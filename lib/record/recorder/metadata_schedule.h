// Decides which chunks of a trace get the run's metadata. Repeating it in each
// chunk would double the size of a quiet trace, and writing it only once would
// lose it when a ring buffer or rotation drops the oldest chunks.
#ifndef GPUPROF_LIB_RECORD_RECORDER_METADATA_SCHEDULE_H_
#define GPUPROF_LIB_RECORD_RECORDER_METADATA_SCHEDULE_H_

#include <algorithm>
#include <cstdint>
#include <vector>

#include "common/identity/run_metadata.h"

namespace gpuprof::recorder {

class MetadataSchedule {
 public:
  [[nodiscard]] bool has_changes() const {
    return revision_ != common::MetadataRevision();
  }

  // Returns the metadata for the next chunk, which is usually none. `bytes` is
  // the size of the trace so far, and `interval_bytes` the most between two
  // copies.
  std::vector<format::Metadata> ForNextChunk(int64_t recorded_ns, bool is_last,
                                             uint64_t bytes,
                                             uint64_t interval_bytes) {
    // Programs load most libraries early, so the search becomes rarer. It does
    // not delay the first chunk, for which start() waits.
    if (recorded_ns >= search_at_ns_ || (is_last && !has_searched_)) {
      common::FindLibraryVersions();
      has_searched_ = true;
      search_at_ns_ = recorded_ns + std::clamp(recorded_ns, kMinNs, kMaxNs);
    }
    if (!has_changes() && !is_last && bytes - written_at_ < interval_bytes) {
      return {};
    }
    revision_ = common::MetadataRevision();
    written_at_ = bytes;
    return common::ReadMetadata();
  }

 private:
  static constexpr int64_t kMinNs = 100'000'000;
  static constexpr int64_t kMaxNs = 600'000'000'000;

  uint64_t revision_ = 0;
  uint64_t written_at_ = 0;
  int64_t search_at_ns_ = kMinNs;
  bool has_searched_ = false;
};

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORD_RECORDER_METADATA_SCHEDULE_H_

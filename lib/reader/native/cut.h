// Chooses the chunks that must be read for a cut, a time range that --from and
// --to select. It looks only at the chunks' headers (format::Bounds). The
// result of an analysis is the same as if all chunks were read.
#ifndef GPUPROF_LIB_READER_NATIVE_CUT_H_
#define GPUPROF_LIB_READER_NATIVE_CUT_H_

#include <cstdint>
#include <vector>

#include "reader/model/model.h"
#include "reader/native/catalog.h"

namespace gpuprof::reader::native {

// The chunks before the cut are chosen in advance. How many are needed after it
// depends on when its scopes end, which ProcessReader finds out as it reads.
class Cut {
 public:
  // Allows for clock error between the host's events and the GPU's records.
  static constexpr int64_t kMarginNs = 10'000'000;

  // `trace` must outlive the Cut.
  Cut(const Trace& trace, const Needs& needs);

  [[nodiscard]] int64_t from_ns() const { return from_ns_; }
  [[nodiscard]] int64_t to_ns() const { return to_ns_; }
  // Which of Trace::chunks are before the cut, and not needed.
  [[nodiscard]] const std::vector<bool>& skipped_before() const {
    return skipped_before_;
  }
  // No chunk after the cut may be skipped before this time.
  [[nodiscard]] int64_t read_until_ns() const { return read_until_ns_; }
  // Whether the chunk is needed whatever the time range.
  [[nodiscard]] bool IsAlwaysRead(size_t index) const {
    return is_always_read_[index];
  }

 private:
  [[nodiscard]] const format::Bounds& BoundsOf(size_t index) const {
    return chunks_[index].header.bounds;
  }
  void FindAlwaysRead();
  // Returns the time ranges of the record chunks that the host's events are
  // needed for.
  std::vector<format::Span> SkipRecordChunks();
  void SkipHostChunks(std::vector<format::Span> needed);
  // Keeps the chunks from which the open ranges of each kept chunk are known.
  void KeepListsOfRanges();
  [[nodiscard]] int64_t FindReadUntil() const;

  const std::vector<ChunkRef>& chunks_;
  int64_t from_ns_;
  int64_t to_ns_;
  int64_t read_until_ns_ = INT64_MAX;
  // Indices into `chunks_`, by content.
  std::vector<uint32_t> hosts_;
  std::vector<uint32_t> records_;
  std::vector<bool> skipped_before_;
  std::vector<bool> is_always_read_;
};

}  // namespace gpuprof::reader::native

#endif  // GPUPROF_LIB_READER_NATIVE_CUT_H_

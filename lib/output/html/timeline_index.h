// All events of a timeline in a temporary file, arranged so that any time range
// can be read at any level of detail. `gpuprof view` answers zooming from it.
//
// Each row is a tree. A block holds 32 entries. An entry of the lowest level is
// one event, and any other entry is the merged item of a block one level down.
// A query reads a block only if its merged item is too long to draw as one.
#ifndef GPUPROF_LIB_OUTPUT_HTML_TIMELINE_INDEX_H_
#define GPUPROF_LIB_OUTPUT_HTML_TIMELINE_INDEX_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "output/html/timeline_item.h"

namespace gpuprof::output {

// Appends `item` to `items`, or merges it into the last of them. Returns
// whether it was appended.
bool AppendOrMerge(TimelineItem item, int64_t bucket_ns,
                   std::vector<TimelineItem>& items);

class TimelineIndex {
 public:
  struct Query {
    int64_t from_ns = 0;
    int64_t to_ns = 0;
    int64_t bucket_ns = 0;  // Shorter items may be merged.
  };

  // Rows are numbered from zero. Items need not be in time order, but queries
  // are fastest if they roughly are.
  void Add(size_t row, const TimelineItem& item);
  // The first error in writing the file, after which events are missing.
  [[nodiscard]] const absl::Status& status() const { return status_; }
  [[nodiscard]] size_t row_count() const { return rows_.size(); }

  // Returns the items of the row that overlap the range. If they are more than
  // a screen can show, as with many long ranges, longer ones are merged too.
  [[nodiscard]] absl::StatusOr<std::vector<TimelineItem>> Find(
      size_t row, Query query) const;

 private:
  // A position counts the bytes of all finished blocks before it.
  struct Entry {
    TimelineItem item;
    uint64_t block_position = 0;
    uint64_t block_bytes = 0;  // Zero at the lowest level.
  };
  // The block that is being filled at one level.
  struct Level {
    std::string block;
    uint32_t entries = 0;
    TimelineItem merged;
    int64_t previous_ns = 0;  // Start times are stored as differences.
  };
  // Blocks that were written to the file together.
  struct Segment {
    uint64_t position;
    uint64_t file_offset;
  };

  void Encode(const Entry& entry, Level& level);
  Entry Decode(absl::string_view& block, int64_t& previous_ns) const;
  // Stores a finished block, and returns its position.
  uint64_t Store(const std::string& block);
  [[nodiscard]] absl::StatusOr<std::string> Load(const Entry& entry) const;
  // Appends the block's matching items. Returns false if there are too many.
  absl::StatusOr<bool> Collect(absl::string_view block, const Query& query,
                               std::vector<TimelineItem>& items) const;

  std::vector<std::vector<Level>> rows_;
  std::vector<Segment> segments_;
  std::string unwritten_;  // The blocks from the position `written_` on.
  uint64_t written_ = 0;
  // Kernels repeat a few details many times, so those are stored as numbers.
  absl::flat_hash_map<std::string, uint32_t> detail_numbers_;
  std::vector<std::string> details_;
  absl::Status status_;
};

}  // namespace gpuprof::output

#endif  // GPUPROF_LIB_OUTPUT_HTML_TIMELINE_INDEX_H_

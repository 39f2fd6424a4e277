// Collects a job's slices for the timeline of the HTML page, and reduces their
// number to what a page can hold. job_page.cc feeds it one process after
// another, and page/timeline_model.js decodes the result.
//
// A slice is one event of the timeline, with its start and duration. A track is
// a lane of a thread or a GPU stream, and has one row per nesting depth.
//
// Time is divided into buckets of equal length. Slices of one row that start in
// the same bucket, and are shorter than a bucket, are merged into one item. The
// bucket length doubles until there are few enough items.
#ifndef GPUPROF_LIB_OUTPUT_HTML_TIMELINE_H_
#define GPUPROF_LIB_OUTPUT_HTML_TIMELINE_H_

#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "analysis/timeline/slice.h"
#include "output/text/json.h"

namespace gpuprof::output {

class Timeline {
 public:
  // `first_ns` is the time of the job's first slice. Items are relative to it.
  explicit Timeline(int64_t first_ns) : first_ns_(first_ns) {}

  void Add(const analysis::SlicedProcess& process, const analysis::Slice& slice,
           analysis::CommEvents comm_events);
  // Call this after a process's last slice. Copies the titles and names that
  // its items need.
  void EndProcess(const analysis::SlicedProcess& process);

  // Merges items until at most `max_items` remain, or no more can be merged.
  void ReduceTo(size_t max_items);
  [[nodiscard]] size_t item_count() const { return item_count_; }
  [[nodiscard]] json::Encoded Encode() const;

 private:
  static constexpr size_t kMaxItems = 400'000;
  // Slices that would need a further row are omitted.
  static constexpr size_t kMaxRows = 8'000;
  static constexpr int64_t kNoBytes = -1;

  // One slice, or several that have been merged.
  struct Item {
    int64_t start_ns;
    int64_t end_ns;
    uint64_t count;      // The number of slices.
    int64_t busy_ns;     // The sum of their durations.
    int64_t longest_ns;  // The longest of their durations.
    // The remaining fields describe the longest slice.
    format::NameId name;
    analysis::Slice::Kind kind;
    bool open;            // The slice never ended.
    int64_t correlation;  // Links a launch call and its GPU work; else zero.
    int64_t bytes = kNoBytes;
    std::string detail = {};    // A line of the tooltip.
    std::string requests = {};  // Their ids, separated by spaces.
  };
  using Row = std::vector<Item>;
  struct Process {
    std::string title;
    // By track and nesting depth. Slices without a duration get a row of their
    // own, with the depth format::kNoId.
    std::map<std::pair<analysis::Track, uint32_t>, Row> rows;
    std::map<analysis::Track, std::string> track_titles;
  };
  // Three strings: the full name; the shortened name of a kernel, or else "";
  // and "communication" for an MPI or NCCL call or a communication kernel, or
  // else "".
  using Name = std::array<std::string, 3>;

  // Appends `item` to `row`, or merges it into the last item of the row.
  void Append(Item item, Row& row);
  // Appends the names that `row` is the first to use to `names`. `name_indexes`
  // has the position of each name in `names`.
  [[nodiscard]] json::Encoded EncodeRow(
      const Row& row, absl::flat_hash_map<format::NameId, size_t>& name_indexes,
      std::vector<Name>& names) const;

  int64_t first_ns_;
  int64_t bucket_ns_ = 0;  // The bucket length. Zero until merging is needed.
  std::map<size_t, Process> processes_;  // By SlicedProcess::index.
  absl::flat_hash_map<format::NameId, Name> names_;
  absl::flat_hash_set<format::NameId> communication_kernels_;
  size_t row_count_ = 0;
  size_t item_count_ = 0;
  uint64_t slice_count_ = 0;
  uint64_t omitted_slices_ = 0;
};

}  // namespace gpuprof::output

#endif  // GPUPROF_LIB_OUTPUT_HTML_TIMELINE_H_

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

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "analysis/timeline/slice.h"
#include "analysis/trackers/site.h"
#include "output/html/timeline_index.h"
#include "output/text/json.h"

namespace gpuprof::output {

class Timeline {
 public:
  // `first_ns` is the time of the job's first slice. Items are relative to it.
  // With `keeps_all`, every slice is also stored for EncodeRange().
  Timeline(int64_t first_ns, bool keeps_all) : first_ns_(first_ns) {
    if (keeps_all) index_.emplace();
  }

  // `launch_site` is empty unless the slice is GPU work.
  void Add(const analysis::SlicedProcess& process, const analysis::Slice& slice,
           analysis::CommEvents comm_events, const analysis::Site& launch_site);
  // Call this after a process's last slice. Copies the titles of its tracks.
  void EndProcess(const analysis::SlicedProcess& process);

  // Merges items until at most `max_items` remain, or no more can be merged.
  void ReduceTo(size_t max_items);
  [[nodiscard]] size_t item_count() const { return item_count_; }
  [[nodiscard]] json::Encoded Encode() const;

  // If the status is an error, EncodeRange() would lack slices.
  [[nodiscard]] absl::Status status() const {
    return index_ ? index_->status() : absl::OkStatus();
  }
  // Encodes a time range of the rows with these ids, in more detail.
  [[nodiscard]] absl::StatusOr<json::Encoded> EncodeRange(
      absl::Span<const size_t> row_ids,
      const TimelineIndex::Query& query) const;

 private:
  static constexpr size_t kMaxItems = 400'000;
  // Slices that would need a further row are omitted.
  static constexpr size_t kMaxRows = 8'000;

  using Items = std::vector<TimelineItem>;
  struct Row {
    size_t id;  // Unique in the job.
    Items items = {};
  };
  // A track and a nesting depth. Slices without a duration get a row of their
  // own, with the depth format::kNoId.
  using RowKey = std::pair<analysis::Track, uint32_t>;
  struct RecentRow {
    RowKey key;
    Row* row = nullptr;
  };
  struct Process {
    std::string title;
    std::map<RowKey, Row> rows;
    std::map<analysis::Track, std::string> track_titles;
  };
  // Three strings: the full name; the shortened name of a kernel, or else "";
  // and "communication" for an MPI or NCCL call or a communication kernel, or
  // else "".
  using Name = std::array<std::string, 3>;

  // The names that some encoded rows use, and the position of each.
  struct UsedNames {
    std::vector<Name> names;
    absl::flat_hash_map<format::NameId, size_t> indexes;
  };

  // Returns null if the slice would need a further row, and there is no room.
  Row* RowOf(const analysis::SlicedProcess& process,
             const analysis::Slice& slice);
  void AddName(const reader::NameTable& names, const analysis::Slice& slice);
  const std::string& DescribeSite(const analysis::Site& site,
                                  const reader::NameTable& names);
  [[nodiscard]] json::Encoded EncodeRow(size_t id, const Items& row,
                                        UsedNames& used) const;

  int64_t first_ns_;
  int64_t bucket_ns_ = 0;  // The bucket length. Zero until merging is needed.
  std::map<size_t, Process> processes_;  // By SlicedProcess::index.
  // A cache in front of the current process's rows.
  std::array<RecentRow, 256> recent_rows_ = {};
  std::vector<std::unique_ptr<Name>> names_;  // By NameId.
  absl::flat_hash_map<analysis::Site, std::string> sites_;
  std::optional<TimelineIndex> index_;
  size_t row_count_ = 0;
  size_t item_count_ = 0;
  uint64_t slice_count_ = 0;
  uint64_t omitted_slices_ = 0;
};

}  // namespace gpuprof::output

#endif  // GPUPROF_LIB_OUTPUT_HTML_TIMELINE_H_

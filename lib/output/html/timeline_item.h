// TimelineItem, one box on the timeline of the HTML page. It is one slice (an
// event of the timeline), or several short ones that have been merged.
#ifndef GPUPROF_LIB_OUTPUT_HTML_TIMELINE_ITEM_H_
#define GPUPROF_LIB_OUTPUT_HTML_TIMELINE_ITEM_H_

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>

#include "analysis/timeline/slice.h"

namespace gpuprof::output {

struct TimelineItem {
  static constexpr int64_t kNoBytes = -1;
  struct Texts {
    std::string detail;    // A line of the tooltip.
    std::string requests;  // Their ids, separated by spaces.
    // The ids of MPI messages, separated by spaces. Each begins with "s" if the
    // slice sends the message, and with "r" if it receives it.
    std::string messages;
  };

  // Returns the item without what AddDetails() adds. Its times count from
  // `first_ns`.
  static TimelineItem Of(const analysis::Slice& slice, int64_t first_ns) {
    return {slice.start_ns - first_ns,
            slice.end_ns() - first_ns,
            1,
            slice.duration_ns,
            slice.duration_ns,
            slice.name,
            slice.kind,
            slice.open,
            slice.launches || slice.is_gpu_work() ? slice.correlation : 0};
  }
  // Sets `bytes` and `texts`. `site` says where GPU work was launched.
  void AddDetails(const analysis::SlicedProcess& process,
                  const analysis::Slice& slice,
                  analysis::CommEvents comm_events, const std::string& site);

  // Whether both items are shorter than `bucket_ns`, and start in the same
  // bucket of that length. A `bucket_ns` of zero merges nothing.
  [[nodiscard]] bool CanMerge(const TimelineItem& next,
                              int64_t bucket_ns) const {
    return next.longest_ns < bucket_ns && longest_ns < bucket_ns &&
           next.start_ns / bucket_ns == start_ns / bucket_ns;
  }
  void Merge(const TimelineItem& other) {
    if (other.longest_ns > longest_ns) {
      longest_ns = other.longest_ns;
      name = other.name;
      kind = other.kind;
    }
    start_ns = std::min(start_ns, other.start_ns);
    end_ns = std::max(end_ns, other.end_ns);
    count += other.count;
    busy_ns += other.busy_ns;
    open = false;
    correlation = 0;
    bytes = kNoBytes;
    texts = nullptr;
  }

  int64_t start_ns = 0;
  int64_t end_ns = 0;
  uint64_t count = 0;      // The number of slices.
  int64_t busy_ns = 0;     // The sum of their durations.
  int64_t longest_ns = 0;  // The longest of their durations.
  // These two describe the longest slice.
  format::NameId name = 0;
  analysis::Slice::Kind kind = analysis::Slice::kScope;
  // A merged item has none of the remaining fields.
  bool open = false;        // The slice never ended.
  int64_t correlation = 0;  // Links a launch call and its GPU work.
  int64_t bytes = kNoBytes;
  std::shared_ptr<const Texts> texts = nullptr;
};

}  // namespace gpuprof::output

#endif  // GPUPROF_LIB_OUTPUT_HTML_TIMELINE_ITEM_H_

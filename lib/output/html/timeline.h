// A job's slices, reduced to as many as a page can hold.
//
// Time is cut into grains. Those of one row that begin in the same grain and
// are shorter than it become one block, and the grain doubles until all fit.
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

namespace gpuprof::output {

class Timeline {
 public:
  explicit Timeline(int64_t first_ns) : first_ns_(first_ns) {}

  void Add(const analysis::SlicedProcess& process, const analysis::Slice& slice,
           analysis::Exchanges exchanges);
  void EndProcess(const analysis::SlicedProcess& process);

  void ReduceTo(size_t most_items);
  [[nodiscard]] size_t items() const { return items_; }
  [[nodiscard]] std::string Json() const;

 private:
  static constexpr size_t kMaxItems = 400'000;
  static constexpr size_t kMaxRows = 8'000;
  static constexpr int64_t kNoBytes = -1;

  struct Item {
    int64_t start_ns;
    int64_t end_ns;
    uint64_t count;
    int64_t busy_ns;
    int64_t longest_ns;
    // The rest is of the longest.
    format::NameId name;
    analysis::Slice::Kind kind;
    bool open;
    int64_t link;  // Shared by a launch and its work.
    int64_t bytes;
    std::string detail;
  };
  struct Process {
    std::string title;
    std::map<std::pair<analysis::Track, uint32_t>, std::vector<Item>>
        rows;  // By depth.
    std::map<analysis::Track, std::string> titles;
  };

  void Append(Item item, std::vector<Item>& row);
  [[nodiscard]] std::string JsonOf(
      const std::vector<Item>& row,
      absl::flat_hash_map<format::NameId, size_t>& numbers,
      std::vector<std::string>& names) const;

  int64_t first_ns_;
  int64_t grain_ns_ = 0;  // Zero until anything has to be merged.
  std::map<size_t, Process> processes_;
  absl::flat_hash_map<format::NameId, std::string> names_;  // As JSON.
  absl::flat_hash_set<format::NameId> communication_kernels_;
  size_t rows_ = 0;
  size_t items_ = 0;
  uint64_t slices_ = 0;
  uint64_t left_out_ = 0;
};

}  // namespace gpuprof::output

#endif  // GPUPROF_LIB_OUTPUT_HTML_TIMELINE_H_

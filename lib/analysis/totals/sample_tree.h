// A call tree of CPU samples, and the flat and top-down tables made from it.
#ifndef GPUPROF_LIB_ANALYSIS_TOTALS_SAMPLE_TREE_H_
#define GPUPROF_LIB_ANALYSIS_TOTALS_SAMPLE_TREE_H_

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "analysis/framework/table.h"
#include "analysis/util/wide_int.h"
#include "common/format/probes.h"
#include "reader/job/archive.h"

namespace gpuprof::analysis {

// The note that is shown below an empty table of samples.
inline constexpr char kHowToSample[] =
    "Use gpuprof run --sample-cpu to record CPU samples.";

// A number of samples, and the CPU time that they represent.
struct SampleCount {
  void Serialize(auto& archive) { archive(samples, cpu_ns); }

  static SampleCount Of(const format::StackSample& sample) {
    return {sample.count, sample.cpu_ns};
  }
  SampleCount& operator+=(const SampleCount& other) {
    samples += other.samples;
    cpu_ns += other.cpu_ns;
    return *this;
  }
  // Returns the CPU time. It is missing for other tools' files, which do not
  // say how much time a sample represents.
  [[nodiscard]] Cell time() const {
    return NumberIf(cpu_ns != 0 || samples == 0, cpu_ns);
  }

  int64_t samples = 0;
  WideInt cpu_ns = 0;
};

// Each node is a call path, and counts the samples whose stack is exactly that
// path. That is its self count; its total count includes its descendants. The
// reports on CPU samples call Add(NodeOf(sample), SampleCount::Of(sample)) for
// each sample, and merge the processes' trees with +=.
class SampleTree {
 public:
  // Returns the node of the sample's stack, and creates it if necessary.
  // Truncated stacks go below a separate root, "(callers missing)".
  uint32_t NodeOf(const format::StackSample& sample);
  void Add(uint32_t node, const SampleCount& count) {
    nodes_[node].self += count;
  }
  SampleTree& operator+=(const SampleTree& other);
  void Serialize(reader::Archive& archive);

  // Returns a table with the self and total counts of each function.
  [[nodiscard]] Table Flat(const reader::NameTable& names) const;
  // Returns a table with a row for each node, in depth-first order.
  [[nodiscard]] Table TopDown(const reader::NameTable& names) const;
  // Returns the bottom-up tree: its roots are the functions that were running,
  // and a node's children are its callers.
  [[nodiscard]] SampleTree Inverted() const;

 private:
  struct Node {
    void Serialize(auto& archive) { archive(parent, self, function); }

    uint32_t parent;          // kNoId for a root.
    format::NameId function;  // kNoId for "(callers missing)".
    SampleCount self;
  };

  // Finds or creates a node. A child's id is greater than its parent's.
  uint32_t ChildOf(uint32_t parent, format::NameId function);
  // Returns each node's count including its descendants, followed by one extra
  // element with the count of the whole tree.
  [[nodiscard]] std::vector<SampleCount> SubtreeTotals() const;
  // Returns the notes for a table: that there are no samples, or that stacks
  // are truncated.
  [[nodiscard]] std::vector<std::string> Notes() const;

  std::vector<Node> nodes_;
  // Maps a parent and a function to the index in `nodes_`.
  absl::flat_hash_map<std::pair<uint32_t, format::NameId>, uint32_t> ids_;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_TOTALS_SAMPLE_TREE_H_

// Counts samples of the CPU by the path of functions that led there.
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

inline constexpr char kHowToSample[] = "gpuprof run --sample-cpu records them.";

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
  // Other tools' files do not say what a sample stands for.
  [[nodiscard]] Cell time() const {
    return NumberIf(cpu_ns != 0 || samples == 0, cpu_ns);
  }

  int64_t samples = 0;
  WideInt cpu_ns = 0;
};

class SampleTree {
 public:
  // A stack that is cut stands under a root of its own.
  uint32_t NodeOf(const format::StackSample& sample);
  void Add(uint32_t node, const SampleCount& count) {
    nodes_[node].self += count;
  }
  SampleTree& operator+=(const SampleTree& other);
  void Serialize(reader::Archive& archive);

  // A row for each function.
  [[nodiscard]] Table Flat(const reader::NameTable& names) const;
  [[nodiscard]] Table TopDown(const reader::NameTable& names) const;
  // From the functions that were running, to their callers.
  [[nodiscard]] SampleTree Inverted() const;

 private:
  struct Node {
    void Serialize(reader::Archive& archive) {
      archive(parent, self, function);
    }

    uint32_t parent;
    format::NameId function;  // None for the root of what is cut.
    SampleCount self;
  };

  // A child is numbered after its parent.
  uint32_t ChildOf(uint32_t parent, format::NameId function);
  [[nodiscard]] std::vector<SampleCount> Totals() const;
  [[nodiscard]] std::vector<std::string> Notes() const;

  std::vector<Node> nodes_;
  absl::flat_hash_map<std::pair<uint32_t, format::NameId>, uint32_t> ids_;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_TOTALS_SAMPLE_TREE_H_

// What every rule is: a listener to the event model that ends in findings.
#ifndef GPUPROF_LIB_ANALYSIS_FRAMEWORK_RULE_H_
#define GPUPROF_LIB_ANALYSIS_FRAMEWORK_RULE_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "analysis/framework/analyzer.h"
#include "analysis/trackers/site.h"
#include "analysis/util/wide_int.h"

namespace gpuprof::analysis {

// The cases that a rule has found.
struct Tally {
  void Add(const Site& site, WideInt ns, uint64_t cases = 1) {
    count += cases;
    cost_ns += ns;
    by_site[site] += ns;
  }
  Tally& operator+=(const Tally& other) {
    count += other.count;
    cost_ns += other.cost_ns;
    bytes += other.bytes;
    AddByKey(by_site, other.by_site);
    return *this;
  }

  uint64_t count = 0;
  WideInt cost_ns = 0;
  WideInt bytes = 0;
  absl::flat_hash_map<Site, WideInt> by_site;
};

struct Finding {
  absl::string_view rule;
  Tally tally;
  std::string evidence;
  absl::string_view remedy;
  // Otherwise it is given only if enough time is at stake.
  bool whatever_it_costs = false;
  std::string place;  // For one that has no sites.
  std::string kernel;
  std::optional<uint32_t> rank;  // The one that is most to blame.
  // What its cost is a share of, if not the GPUs' time.
  std::optional<WideInt> whole_ns;
  bool comes_first = false;
};

class Rule : public Analyzer {
 public:
  using Analyzer::Analyzer;

  // Call it once, after the merging. A finding without cases is dropped.
  virtual std::vector<Finding> Finish() = 0;
  virtual std::vector<std::string> Warnings() { return {}; }
};

struct RuleKind {
  AnalyzerFactory<Rule> factory;
  // Whether the rule takes each gap between GPU work for idle time, and looks
  // for its cause in the CUDA calls. It is skipped if either kind of record is
  // missing.
  bool explains_idle_time = false;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_FRAMEWORK_RULE_H_

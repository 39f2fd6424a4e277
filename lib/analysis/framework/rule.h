// The base class of the rules, the checks behind `gpuprof advise`. A rule is an
// Analyzer whose result is a list of findings. To add one, derive from Rule,
// define a RuleKind for it, and list that in rules/all.h.
#ifndef GPUPROF_LIB_ANALYSIS_FRAMEWORK_RULE_H_
#define GPUPROF_LIB_ANALYSIS_FRAMEWORK_RULE_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "analysis/framework/analyzer.h"
#include "analysis/trackers/python_times.h"
#include "analysis/trackers/site.h"
#include "analysis/util/wide_int.h"

namespace gpuprof::analysis {

// How often a problem occurred, and how much time it cost at each site. A site
// is the scope, PyTorch operator and API call that a thread is in.
struct Tally {
  // Records `cases` occurrences at `site`, which together cost `ns`.
  void Add(const Site& site, WideInt ns, uint64_t cases = 1) {
    count += cases;
    cost_ns += ns;
    by_site[site] += ns;
  }
  // Adds that fraction of the cost of `other`, and leaves the count unchanged.
  void AddFraction(const Tally& other, double fraction) {
    for (const auto& [site, ns] : other.by_site) {
      Add(site, NearestInt(fraction * static_cast<double>(ns)), 0);
    }
  }
  Tally& operator+=(const Tally& other) {
    count += other.count;
    cost_ns += other.cost_ns;
    bytes += other.bytes;
    AddByKey(by_site, other.by_site);
    python.Add(other.python);
    return *this;
  }

  uint64_t count = 0;
  WideInt cost_ns = 0;  // The potential saving.
  WideInt bytes = 0;    // Bytes copied or migrated. Add() does not change it.
  absl::flat_hash_map<Site, WideInt> by_site;  // The cost in ns.
  PythonTimes python;  // The Python samples that fell into the problem.
};

// One problem that a rule has found, which becomes one row of the advice.
struct Finding {
  absl::string_view rule;  // The name that users see, such as "straggler".
  Tally tally;
  std::string evidence;      // What was measured, in whole sentences.
  absl::string_view remedy;  // What to do about it. It is not copied.
  // If false, the finding is shown only if its cost is a large enough share of
  // `whole_ns`.
  bool always_shown = false;
  // Where the problem is, for a finding whose tally names no site.
  std::string place;
  std::string kernel;            // The kernel concerned, if there is one.
  std::optional<uint32_t> rank;  // The rank that is most to blame.
  // The denominator of the finding's share. The default is the job's total
  // time: that of its GPUs, if it uses any.
  std::optional<WideInt> whole_ns;
  // Whether to list the finding before the others, which are sorted by cost.
  bool shown_first = false;
  // The wall-clock time that the fix would save, if the rule knows it. It then
  // decides whether and where the finding is shown. The default is the cost per
  // GPU, rank or thread. `run_ns` is the run time that it is a share of.
  std::optional<int64_t> saving_ns;
  std::optional<int64_t> run_ns;
  // Whether the saving is only an upper bound that no real fix can reach, such
  // as the time that a pipeline needs to fill. The finding is then listed after
  // the first finding that names a rank.
  bool is_loose_bound = false;
  // Whether to drop the finding if an earlier rule has given one of that name.
  bool yields_to_same_rule = false;
  // The Python line to name. The default is the heaviest of `tally.python`.
  std::string python_line;
};

// A subclass defines Merge (see Analyzer) and Finish. Rules do not run under
// gpuprof-mpi, the tool that reads a job on several ranks, and so need no
// Serialize to send their state between ranks.
class Rule : public Analyzer {
 public:
  using Analyzer::Analyzer;

  // Returns the findings. Called once, on the instance into which all others
  // have been merged. A finding whose tally has a count of zero is dropped.
  virtual std::vector<Finding> Finish() = 0;
  // Returns warnings for the user, such as why the rule could not be checked.
  // Called before Finish().
  virtual std::vector<std::string> Warnings() { return {}; }
};

// Describes a rule to `gpuprof advise`.
struct RuleKind {
  AnalyzerFactory<Rule> factory;  // FactoryOf<TheRule>().
  // Whether the rule treats each gap between GPU work as idle time, and looks
  // for its cause in the CUDA calls. Such a rule is skipped if GPU records or
  // call records are missing.
  bool explains_idle_time = false;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_FRAMEWORK_RULE_H_

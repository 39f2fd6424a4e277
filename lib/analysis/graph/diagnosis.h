// Decides why a job's ranks wait, and what each fix would save. The delay
// analysis (delays.h) proposes ranks and scopes as causes. Each proposal is
// tested by replaying the job without that delay (replay.h), and a rank is
// blamed only if the replayed job is clearly shorter.
#ifndef GPUPROF_LIB_ANALYSIS_GRAPH_DIAGNOSIS_H_
#define GPUPROF_LIB_ANALYSIS_GRAPH_DIAGNOSIS_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "analysis/graph/balance.h"
#include "analysis/graph/delays.h"
#include "analysis/graph/shared_cores.h"

namespace gpuprof::analysis {

// Work that takes longer on some ranks than on others, so that the others wait.
struct UnevenWork {
  // The names of the scopes, operators or kernels (Place::label), each with its
  // weight, largest first.
  std::vector<std::pair<format::NameId, double>> labels;
  // The processes that are to blame, worst first. It is empty if the evidence
  // singles out none, as when a different rank is late in each step.
  std::vector<uint32_t> culprits;
  Excess excess;  // How much longer the first culprit took than its peers.
  // The waits that this work caused, whether most of their time was in NCCL
  // kernels, and the call at which lateness cost the most time.
  Delay::Cost cost;
  bool is_in_nccl = false;
  format::NameId late_for = format::kNoId;
  // The time saved if the culprits took no longer than their peers, and if all
  // ranks took the mean time.
  int64_t levelled_saving_ns = 0;
  int64_t balanced_saving_ns = 0;
};

struct JobDiagnosis {
  std::vector<UnevenWork> uneven;
  // The time saved if transfers took no time. Empty unless the graph is
  // complete.
  std::optional<int64_t> network_saving_ns;
  // The time saved if no receive waited for its sender, and no send for its
  // receiver, beyond what speeding up the slow ranks to match their peers
  // saves.
  int64_t late_sender_saving_ns = 0;
  int64_t late_receiver_saving_ns = 0;
  std::vector<SharedCores> shared_cores;
  int64_t own_cores_saving_ns = 0;  // If each of those ranks had its own core.
};

// Shares a job's dependency graph, delays and diagnosis among the reports and
// rules, and computes each on first use. Get it with
// context.Use<JobAnalysis>(), and call its methods once all processes have been
// merged. It handles no events, and is a Visitor only because Use() requires
// one.
class JobAnalysis final : public reader::Visitor {
 public:
  explicit JobAnalysis(ProcessContext& context)
      : graph_(context.Use<JobGraph>()) {}

  JobGraph& graph() {
    graph_.Connect();
    return graph_;
  }
  // Both are empty if the graph has no links, or if it has an error.
  const JobDelays& delays();
  const JobDiagnosis& diagnosis();

  // Notes() says how the waits were found, and Warnings() why some or all of
  // them are unknown.
  std::vector<std::string> Notes();
  std::vector<std::string> Warnings();

 private:
  JobGraph& graph_;
  std::optional<JobDelays> delays_;
  std::optional<JobDiagnosis> diagnosis_;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_GRAPH_DIAGNOSIS_H_

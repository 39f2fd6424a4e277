// The entry point of `gpuprof whatif`, which predicts a job's run time after
// changes that the user names. replay.h does the prediction.
#ifndef GPUPROF_LIB_ANALYSIS_GRAPH_WHATIF_H_
#define GPUPROF_LIB_ANALYSIS_GRAPH_WHATIF_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "analysis/framework/stats.h"
#include "common/format/rank_list.h"

namespace gpuprof::analysis {

// All changes apply together. A name is that of a scope, an operator, a kernel
// or a communication call, and stands for everything inside it too.
struct WhatIfChanges {
  struct Scale {
    // Parses NAME=FACTOR or NAME@RANKS=FACTOR.
    static absl::StatusOr<Scale> Parse(const std::string& text);

    std::string text;  // As the user wrote it.
    std::string name;
    std::optional<format::RankList> ranks;  // Empty for all ranks.
    double factor = 1;
  };

  std::vector<Scale> scales;
  // The names whose time is to be divided evenly among the ranks.
  std::vector<std::string> balanced;
  // Whether transfers take no time, so that calls only wait for other ranks.
  bool has_ideal_network = false;
};

// Returns one table, "whatif", with one row. Fails if the trace has no such
// name, or lacks what the replay needs.
absl::StatusOr<Stats> ComputeWhatIf(const reader::JobRequest& job,
                                    const Filter& filter,
                                    const WhatIfChanges& changes);

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_GRAPH_WHATIF_H_

// What limits a job, in a sentence, and the split of time behind it.
#ifndef GPUPROF_LIB_ANALYSIS_ADVICE_BOTTLENECK_H_
#define GPUPROF_LIB_ANALYSIS_ADVICE_BOTTLENECK_H_

#include <cstdint>
#include <string>
#include <vector>

#include "analysis/framework/stats.h"

namespace gpuprof::analysis {

struct Bottleneck {
  struct Part {
    // compute, communication, copy or host; or else scope.
    std::string kind;
    std::string label;
    WideInt ns = 0;
  };

  // From the reports overview, devices, gpus, idle-scopes, efficiency,
  // telemetry, limits, samples and scopes.
  static Bottleneck Of(const Stats& stats);

  std::string kind;  // That of the largest part, or empty if none can be told.
  std::string sentence;
  std::string whole;  // What the parts add up to.
  std::vector<Part> parts;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_ADVICE_BOTTLENECK_H_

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

  // Adds what it needs to `pass`. Call the result after the pass has run, with
  // the reports limits, samples and scopes. Their first rows describe a job
  // that has neither GPU work nor MPI.
  static std::function<Bottleneck(const Stats&)> AddTo(AnalysisPass& pass);

  std::string kind;  // That of the largest part, or empty if none can be told.
  std::string sentence;
  std::string whole;  // What the parts add up to.
  std::vector<Part> parts;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_ADVICE_BOTTLENECK_H_

// Finds what limits a job (compute, communication, copies or the host), for the
// summary of the HTML report: one sentence, and a breakdown of the time. The
// sentence is the page's headline unless the advice has a major finding.
#ifndef GPUPROF_LIB_ANALYSIS_ADVICE_BOTTLENECK_H_
#define GPUPROF_LIB_ANALYSIS_ADVICE_BOTTLENECK_H_

#include <string>
#include <vector>

#include "analysis/framework/stats.h"

namespace gpuprof::analysis {

struct Bottleneck {
  // One part of the time breakdown.
  struct Part {
    // "compute", "communication", "copy" or "host". In a job with neither GPU
    // work nor MPI, "scope" for a part that is one named scope.
    std::string kind;
    std::string label;
    WideInt ns = 0;
  };

  // Adds an analyzer to `pass`. Call the returned function after the pass has
  // run, with stats that include the reports `limits`, `samples` and `scopes`.
  // Those reports describe a job that has neither GPU work nor MPI.
  static std::function<Bottleneck(const Stats&)> AddTo(AnalysisPass& pass);

  // The Part::kind with the most time. Empty without GPU work or MPI.
  std::string kind;
  std::string sentence;  // The headline, such as "Host-bound: ...".
  std::string whole;     // Describes the total time that the parts add up to.
  std::vector<Part> parts;
  // The kernels' summed time by class, in parts of the kind "scope". It is
  // empty if the classes say nothing.
  std::vector<Part> classes;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_ADVICE_BOTTLENECK_H_

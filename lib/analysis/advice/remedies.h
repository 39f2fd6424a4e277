// Fits a finding's remedy to what the trace shows the program to use.
#ifndef GPUPROF_LIB_ANALYSIS_ADVICE_REMEDIES_H_
#define GPUPROF_LIB_ANALYSIS_ADVICE_REMEDIES_H_

#include <cstdint>

#include "analysis/framework/rule.h"
#include "analysis/util/name_cache.h"

namespace gpuprof::analysis {

class Remedies final : public Analyzer {
 public:
  explicit Remedies(ProcessContext& context);

  // Call it after the merging.
  [[nodiscard]] absl::string_view For(const Finding& finding) const;

  void OnGpuWork(const reader::GpuWork& work) override;
  void EndProcess(const reader::ProcessSummary& summary) override;
  void Merge(Remedies& later);

 private:
  NameCache<bool> is_compiled_;
  NameCache<bool> launches_graph_;
  bool opencl_ = false;
  bool torch_compile_ = false;
  uint64_t kernels_ = 0;
  uint64_t kernels_in_graphs_ = 0;
  uint64_t pinned_bytes_ = 0;  // Copied from the host.
  uint64_t other_bytes_ = 0;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_ADVICE_REMEDIES_H_

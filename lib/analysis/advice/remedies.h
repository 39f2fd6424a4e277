// Adapts a finding's remedy to the program, so that the advice neither suggests
// what the program already does (CUDA graphs, torch.compile, pinned memory) nor
// names CUDA functions to a program that uses OpenCL or an AMD GPU.
#ifndef GPUPROF_LIB_ANALYSIS_ADVICE_REMEDIES_H_
#define GPUPROF_LIB_ANALYSIS_ADVICE_REMEDIES_H_

#include <cstdint>
#include <string>

#include "analysis/framework/rule.h"
#include "analysis/util/name_cache.h"

namespace gpuprof::analysis {

// Detects CUDA graphs, torch.compile, pinned memory and OpenCL in the trace,
// and chooses the remedies accordingly. advice.cc adds it to the same
// AnalysisPass as the rules, and calls For() on each of their findings.
class Remedies final : public Analyzer {
 public:
  explicit Remedies(ProcessContext& context);

  // Returns the remedy to show, which is the rule's own unless a more specific
  // one applies. Call it after all processes have been merged.
  [[nodiscard]] std::string For(const Finding& finding) const;
  // Returns a finding's evidence in the terms of the GPU's vendor.
  [[nodiscard]] std::string Translate(absl::string_view text) const;

  void OnGpuWork(const reader::GpuWork& work) override;
  void EndProcess(const reader::ProcessSummary& summary) override;
  void Merge(Remedies& later);

 private:
  [[nodiscard]] absl::string_view ForNvidia(const Finding& finding) const;

  NameCache<bool> is_hip_call_;
  NameCache<bool> is_inductor_kernel_;
  NameCache<bool> is_graph_launch_;
  bool uses_opencl_ = false;
  bool uses_amd_ = false;
  bool has_inductor_kernels_ = false;
  uint64_t kernels_ = 0;
  uint64_t kernels_in_graphs_ = 0;
  // Bytes copied from host to device, by whether the source was pinned.
  uint64_t pinned_bytes_ = 0;
  uint64_t unpinned_bytes_ = 0;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_ADVICE_REMEDIES_H_

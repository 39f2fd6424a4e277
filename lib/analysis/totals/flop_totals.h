// Sums of products (trackers/products.h), from which the model FLOP utilization
// (MFU) of a scope or step is computed.
#ifndef GPUPROF_LIB_ANALYSIS_TOTALS_FLOP_TOTALS_H_
#define GPUPROF_LIB_ANALYSIS_TOTALS_FLOP_TOTALS_H_

#include <cstdint>

#include "analysis/framework/table.h"
#include "analysis/trackers/products.h"

namespace gpuprof::analysis {

struct FlopTotals {
  void Add(const ProductCall& call) {
    ++calls;
    flops += NearestInt(call.product->flops);
    if (call.peaks == nullptr) return;
    gpu_flops += call.product->needed_flops();
    gpu_ns += call.gpu_ns;
    ideal_ns += call.IdealNs().value_or(0);
    if (!call.IdealNs()) unrated_ns += call.gpu_ns;
  }
  FlopTotals& operator+=(const FlopTotals& other) {
    calls += other.calls;
    flops += other.flops;
    gpu_flops += other.gpu_flops;
    gpu_ns += other.gpu_ns;
    ideal_ns += other.ideal_ns;
    unrated_ns += other.unrated_ns;
    uncounted_ns += other.uncounted_ns;
    return *this;
  }
  void Serialize(auto& archive) {
    archive(calls, flops, gpu_flops, gpu_ns, ideal_ns, unrated_ns,
            uncounted_ns);
  }

  // Each of these is missing if over 5% of the products' GPU time would be left
  // out of it, because the result would then be too low.
  [[nodiscard]] Cell Rate(WideInt ns) const {
    return gpu_ns > 0 && IsNegligible(uncounted_ns) ? Ratio(1e9 * gpu_flops, ns)
                                                    : Cell();
  }
  [[nodiscard]] Cell Utilization(WideInt ns) const {
    return ideal_ns > 0 && IsNegligible(uncounted_ns + unrated_ns)
               ? Ratio(ideal_ns, ns)
               : Cell();
  }
  [[nodiscard]] bool IsNegligible(WideInt ns) const {
    return 20 * ns <= gpu_ns + uncounted_ns;
  }

  uint64_t calls = 0;
  WideInt flops = 0;
  // Of the calls that ran on a GPU: their unmasked FLOPs, their time, and the
  // time that they would take at the peak.
  double gpu_flops = 0;
  WideInt gpu_ns = 0;
  double ideal_ns = 0;
  WideInt unrated_ns = 0;    // The part of `gpu_ns` whose peak is unknown.
  WideInt uncounted_ns = 0;  // See Products::IsUncounted.
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_TOTALS_FLOP_TOTALS_H_

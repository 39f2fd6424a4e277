// Finds the calls of the PyTorch operators whose FLOPs are known, with their
// GPU time. They are called products: matrix products, convolutions and
// attention. An operator inside another product is the same work, and is not
// counted again.
#ifndef GPUPROF_LIB_ANALYSIS_TRACKERS_PRODUCTS_H_
#define GPUPROF_LIB_ANALYSIS_TRACKERS_PRODUCTS_H_

#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/node_hash_map.h"
#include "analysis/framework/process_context.h"
#include "analysis/totals/product.h"
#include "analysis/trackers/kernel_classes.h"
#include "analysis/util/name_cache.h"

namespace gpuprof::analysis {

// An operator with one set of inputs.
struct ShapedProduct : Product {
  format::NameId op = 0;
  format::NameId shapes = 0;
  format::NameId scalars = 0;
};

// One execution of a product, or one replay of it by a CUDA graph.
struct ProductCall {
  // The time that the call would take at the GPU's peak FLOP/s.
  [[nodiscard]] std::optional<double> IdealNs() const;

  const ShapedProduct* product = nullptr;
  int64_t time_ns = 0;  // When the host made the call or launched the graph.
  Precision precision = Precision::kUnknown;
  // These three are unset if the call launched no GPU work.
  int64_t gpu_ns = 0;
  uint32_t device = format::kNoId;
  const PeakRates* peaks = nullptr;
  // The scopes around the call, outermost first.
  absl::Span<const format::NameId> scopes = {};
};

// Whether a kernel that is given float32 operands computes in TF32.
bool UsesTf32(absl::string_view kernel);

// Get the process's instance with context.Use<Products>().
class Products final : public reader::Visitor {
 public:
  explicit Products(ProcessContext& context);

  // The subscriber receives the calls that --from, --to and --device select.
  void Subscribe(std::function<void(const ProductCall&)> subscriber) {
    subscribers_.push_back(std::move(subscriber));
  }

  // Returns the product that launched `work`, or null.
  const ShapedProduct* Of(const reader::GpuWork& work);
  // Whether `work` is a kernel of a product whose FLOPs are unknown.
  bool IsUncounted(const reader::GpuWork& work);
  // The GPU's rates in gpuprof's table, and those of --peak.
  const PeakRates& PeaksOf(uint32_t device);
  // The GPU's properties, or null. A trace of AMD GPUs can number them
  // differently in their properties, which then count if all are alike.
  [[nodiscard]] const format::Device* DeviceOf(uint32_t id) const;

  void OnThreadEvents(uint32_t tid,
                      absl::Span<const reader::ThreadEvent> events) override;
  void OnApiCall(const format::ApiCall& call,
                 absl::Span<const reader::LaunchedWork> launched) override;

 private:
  struct Thread {
    std::vector<format::NameId> scopes;
    ProductCall call;  // Its `product` is null outside a product.
    size_t depth = 0;  // The number of scopes around `call`.
    // A launch without GPU work was captured into a graph, or ran too late.
    bool has_empty_launch = false;
  };

  const ShapedProduct* Find(format::NameId name,
                            absl::Span<const format::Argument> arguments);
  // Returns the outermost product among `innermost` and its parents.
  std::pair<const reader::LaunchScope*, const ShapedProduct*> FindAround(
      const reader::LaunchScope* innermost);
  void AddWork(const reader::LaunchedWork& work, ProductCall& call);
  void PublishReplay(const format::ApiCall& launch,
                     absl::Span<const reader::LaunchedWork> launched);
  void Publish(const ProductCall& call) const;

  ProcessContext& context_;
  reader::NameTable& names_;
  KernelClasses& classes_;
  NameCache<bool> has_formula_;
  NameCache<bool> uses_tf32_;
  NameCache<bool> is_launch_;
  // By the operator's name and the texts of its arguments.
  absl::node_hash_map<std::string, std::optional<ShapedProduct>> products_;
  std::string key_;
  absl::node_hash_map<uint32_t, PeakRates> peaks_;  // By device.
  absl::flat_hash_map<uint32_t, Thread> threads_;
  std::vector<std::function<void(const ProductCall&)>> subscribers_;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_TRACKERS_PRODUCTS_H_

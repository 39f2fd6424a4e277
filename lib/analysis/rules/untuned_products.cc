// The finding untuned-products: large matrix products that run much slower than
// the fastest one of their precision in the same process. That one shows what
// the GPU can do, also where its peak is unknown. The saving is
//   exclusive time x (1 - rate / best rate).
#include <algorithm>
#include <map>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "analysis/rules/all.h"
#include "analysis/rules/exclusive_time.h"
#include "analysis/trackers/host_tracker.h"
#include "analysis/trackers/products.h"
#include "analysis/util/format_units.h"

namespace gpuprof::analysis {
namespace {

// With smaller sizes, the shape itself limits the rate.
bool IsLarge(const Product& product) {
  constexpr double kMinSize = 2048;
  return std::min({product.m, product.n, product.k}) >= kMinSize;
}

class UntunedProductsRule final : public Rule {
 public:
  explicit UntunedProductsRule(ProcessContext& context)
      : Rule(context),
        host_(context.Use<HostTracker>()),
        products_(context.Use<Products>()) {
    products_.Subscribe([this](const ProductCall& call) {
      if (call.gpu_ns == 0 || !IsLarge(*call.product)) return;
      Shape& shape = shapes_[call.product];
      shape.group = {call.precision, call.device};
      shape.flops += call.product->flops;
      shape.ns += static_cast<double>(call.gpu_ns);
      ++shape.exclusive.count;
    });
  }

  void OnGpuWork(const reader::GpuWork& work) override {
    if (work.copy != nullptr || !Wants(work)) return;
    const ShapedProduct* product = products_.Of(work);
    if (product == nullptr || !IsLarge(*product)) {
      return exclusive_.Add(work, nullptr);
    }
    exclusive_.Add(
        work, [tally = &shapes_[product].exclusive, site = host_.launch_site()](
                  int64_t ns) { tally->Add(site, ns, 0); });
  }

  void EndProcess(const reader::ProcessSummary& /*summary*/) override {
    exclusive_.Finish();
    std::map<Group, double> best;
    for (const auto& [product, shape] : shapes_) {
      best[shape.group] = std::max(best[shape.group], shape.rate());
    }
    for (const auto& [product, shape] : shapes_) {
      AddIfSlow(*product, shape, best[shape.group]);
    }
  }

  void Merge(UntunedProductsRule& later) {
    slow_ += later.slow_;
    worst_ = std::max(worst_, later.worst_);
  }

  std::vector<Finding> Finish() override {
    return {
        {"untuned-products", slow_, worst_.second,
         "Let PyTorch search for a faster kernel for that shape, with "
         "PYTORCH_TUNABLEOP_ENABLED=1 or torch.compile(mode=\"max-autotune\"). "
         "A power limit also slows the longest products most."}};
  }

 private:
  using Group = std::pair<Precision, uint32_t>;  // With the GPU.
  struct Shape {
    [[nodiscard]] double rate() const { return ns > 0 ? 1e9 * flops / ns : 0; }

    Group group;
    double flops = 0;
    double ns = 0;
    Tally exclusive;
  };

  void AddIfSlow(const ShapedProduct& product, const Shape& shape,
                 double best) {
    // A product that shares the GPU with other kernels is slower for that
    // reason.
    if (shape.ns == 0 || shape.rate() > 0.8 * best ||
        static_cast<double>(shape.exclusive.cost_ns) < 0.9 * shape.ns) {
      return;
    }
    Tally saving = {.count = shape.exclusive.count};
    saving.AddFraction(shape.exclusive, 1 - shape.rate() / best);
    slow_ += saving;
    worst_ = std::max(
        worst_,
        {saving.cost_ns,
         absl::StrCat(names()[product.op], " of ", names()[product.shapes],
                      " ran at ", Readable(shape.rate(), Unit::kFlopsPerSecond),
                      ", where another large product reached ",
                      Readable(best, Unit::kFlopsPerSecond), ".")});
  }

  const HostTracker& host_;
  Products& products_;
  ExclusiveTime exclusive_;
  std::map<const ShapedProduct*, Shape> shapes_;
  Tally slow_;
  std::pair<WideInt, std::string>
      worst_;  // A shape's saving, and its evidence.
};

}  // namespace

const RuleKind kUntunedProductsRule = {FactoryOf<UntunedProductsRule>()};

}  // namespace gpuprof::analysis

// The findings on matrix products and convolutions that run far below what
// their shapes allow: fp32-products, unaligned-products and partial-wave. A
// kernel gets the first that applies. Its saving is a fraction of its exclusive
// time, in which no other kernel ran on the GPU.
#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "analysis/rules/all.h"
#include "analysis/rules/exclusive_time.h"
#include "analysis/trackers/host_tracker.h"
#include "analysis/trackers/products.h"
#include "analysis/util/format_units.h"

namespace gpuprof::analysis {
namespace {

using absl::StrCat;

// A shorter kernel is dominated by its start and end.
constexpr int64_t kMinProductKernelNs = 20'000;
// Tuned kernels reach about these shares of the peak FLOP/s and bandwidth.
constexpr double kGoodFlopShare = 0.5;
constexpr double kGoodBandwidthShare = 0.7;
// No fix is assumed to make a kernel more than twice as fast.
constexpr double kMaxSaving = 0.5;

bool ContainsAny(absl::string_view name,
                 std::initializer_list<absl::string_view> parts) {
  const std::string lower = absl::AsciiStrToLower(name);
  return absl::c_any_of(parts, [&](absl::string_view part) {
    return absl::StrContains(lower, part);
  });
}

// For a trace without types: cuBLAS and cuDNN name such kernels as these.
bool IsNamedAsFp32(absl::string_view kernel) {
  return ContainsAny(kernel, {"_sgemm", "_scudnn", "f32f32_f32f32_f32"}) &&
         !ContainsAny(kernel, {"fp16", "bf16", "half"}) && !UsesTf32(kernel);
}

// CUTLASS names a kernel after the number of elements that it loads at once.
bool IsNamedAsUnaligned(absl::string_view kernel) {
  return absl::EndsWith(kernel, "_align1") ||
         ContainsAny(kernel, {"_align1>", "_align2"});
}

class SlowProductsRule final : public Rule {
 public:
  explicit SlowProductsRule(ProcessContext& context)
      : Rule(context),
        host_(context.Use<HostTracker>()),
        classes_(context.Use<KernelClasses>()),
        products_(context.Use<Products>()),
        is_named_fp32_(context.names(), IsNamedAsFp32),
        is_named_unaligned_(context.names(), IsNamedAsUnaligned),
        uses_tf32_(context.names(), UsesTf32) {}

  void OnGpuWork(const reader::GpuWork& work) override {
    if (work.copy != nullptr || !Wants(work)) return;
    exclusive_.Add(work, CountIfSlow(work));
  }
  void EndProcess(const reader::ProcessSummary& /*summary*/) override {
    exclusive_.Finish();
  }

  void Merge(SlowProductsRule& later) {
    for (size_t cause = 0; cause < kCauses; ++cause) {
      AddByKey(slow_[cause], later.slow_[cause]);
    }
    has_tf32_ |= later.has_tf32_;
  }

  std::vector<Finding> Finish() override {
    return {
        Describe(
            kFp32, "fp32-products", "computed in float32, without tensor cores",
            has_tf32_
                ? "Run the model under torch.autocast with bfloat16. To stay "
                  "in float32, allow TF32: "
                  "torch.set_float32_matmul_precision(\"high\"). Check the "
                  "accuracy afterwards."
                : "Run the model under torch.autocast; with float16, "
                  "training also needs a GradScaler. Check the accuracy "
                  "afterwards."),
        Describe(
            kUnaligned, "unaligned-products",
            "multiplied matrices whose rows are not a multiple of 16 bytes",
            "Pad that size (often the vocabulary or the number of features) "
            "to a multiple of 8, or better of 64."),
        Describe(
            kPartialWave, "partial-wave",
            "left over half of the SMs empty in their last wave of blocks",
            "Change the batch size or the layer's width, so that the blocks "
            "fill the SMs. Or let torch.compile choose the tile size, with "
            "mode=\"max-autotune\".")};
  }

 private:
  enum Cause : uint8_t { kFp32, kUnaligned, kPartialWave, kCauses };
  // The kernel, and its product's operator and shapes or else kNoId.
  using Key = std::array<format::NameId, 3>;

  struct Slow {
    Slow& operator+=(const Slow& other) {
      tally += other.tally;
      kernel_ns += other.kernel_ns;
      return *this;
    }

    Tally tally;
    WideInt kernel_ns = 0;
  };

  // Returns the fraction of `ns` that is saved if the product reaches a good
  // share of its roofline, for operands of that precision and relative size.
  static std::optional<double> SavingAt(const Product& product,
                                        const PeakRates& peaks,
                                        Precision precision, double size_factor,
                                        int64_t ns) {
    const std::optional<double> flops_per_s = peaks.flops_per_s(precision);
    const std::optional<double> bytes_per_s = peaks.bytes_per_s();
    if (!flops_per_s || !bytes_per_s || !product.bytes) {
      return std::nullopt;
    }
    const double seconds = std::max(
        product.needed_flops() / (kGoodFlopShare * *flops_per_s),
        size_factor * *product.bytes / (kGoodBandwidthShare * *bytes_per_s));
    return std::clamp(1 - 1e9 * seconds / static_cast<double>(ns), 0.0,
                      kMaxSaving);
  }

  double Fp32Saving(const reader::GpuWork& work, const Product* product,
                    const PeakRates& peaks) {
    // Only a PyTorch model is assumed to tolerate a lower precision.
    if (work.op == format::kNoId || !peaks.flops_per_s(Precision::kFp16)) {
      return 0;
    }
    if (product == nullptr || product->precision == Precision::kUnknown) {
      return is_named_fp32_[work.kernel->name] ? kMaxSaving : 0;
    }
    if (product->precision != Precision::kFp32 ||
        uses_tf32_[work.kernel->name]) {
      return 0;
    }
    return SavingAt(*product, peaks, Precision::kFp16, 0.5,
                    work.span.duration_ns)
        .value_or(0);
  }

  double UnalignedSaving(const reader::GpuWork& work, const Product& product,
                         const PeakRates& peaks) {
    // Padding would add too much to a smaller size.
    constexpr double kMinSize = 64;
    const bool is_half = product.precision == Precision::kFp16 ||
                         product.precision == Precision::kBf16;
    // Whether m and k are lengths of rows depends on the strides, which only
    // the kernel's name gives away. n is always that of the result's rows.
    if (!is_half || std::min({product.m, product.n, product.k}) < kMinSize ||
        (std::fmod(product.n, 8) == 0 &&
         !is_named_unaligned_[work.kernel->name])) {
      return 0;
    }
    return SavingAt(product, peaks, product.precision, 1, work.span.duration_ns)
        .value_or(0);
  }

  double PartialWaveSaving(const reader::GpuWork& work, const Product& product,
                           const PeakRates& peaks) {
    const format::Device* device = products_.DeviceOf(work.stream_id.device);
    const auto& grid = work.kernel->grid;
    const double blocks = 1.0 * grid[0] * grid[1] * grid[2];
    // PyTorch's traces of AMD GPUs give some grids in threads, not in blocks.
    if (product.m == 0 || device == nullptr || device->multiprocessors == 0 ||
        device->vendor != format::Vendor::kNvidia || blocks == 0) {
      return 0;
    }
    const double waves = blocks / device->multiprocessors;
    const double empty = std::ceil(waves) - waves;
    const Precision precision =
        product.precision == Precision::kFp32 && uses_tf32_[work.kernel->name]
            ? Precision::kTf32
            : product.precision;
    if (empty <= 0.5) return 0;
    return std::min(
        empty / std::ceil(waves),
        SavingAt(product, peaks, precision, 1, work.span.duration_ns)
            .value_or(0));
  }

  // Counts `work` if it is slow, and returns the callback that adds its saving.
  ExclusiveTime::Callback CountIfSlow(const reader::GpuWork& work) {
    if (work.kernel == nullptr || work.span.duration_ns < kMinProductKernelNs) {
      return nullptr;
    }
    // By its name, because a convolution also launches transpositions.
    const KernelClass kernel_class = classes_.OfName(work.kernel->name);
    if (kernel_class != KernelClass::kGemm &&
        kernel_class != KernelClass::kConvolution) {
      return nullptr;
    }
    const ShapedProduct* product = products_.Of(work);
    const PeakRates& peaks = products_.PeaksOf(work.stream_id.device);
    std::array<double, kCauses> savings = {Fp32Saving(work, product, peaks)};
    if (product != nullptr) {
      savings[kUnaligned] = UnalignedSaving(work, *product, peaks);
      savings[kPartialWave] = PartialWaveSaving(work, *product, peaks);
    }
    constexpr double kMinSaving = 0.15;
    const auto* const saving = absl::c_find_if(
        savings, [](double value) { return value >= kMinSaving; });
    if (saving == savings.end()) return nullptr;
    has_tf32_ |= peaks.flops_per_s(Precision::kTf32).has_value();
    Key key = {work.kernel->name, format::kNoId, format::kNoId};
    if (product != nullptr) {
      key = {work.kernel->name, product->op, product->shapes};
    }
    Slow* slow = &slow_[saving - savings.begin()][key];
    ++slow->tally.count;
    slow->kernel_ns += work.span.duration_ns;
    return [slow, fraction = *saving, site = host_.launch_site()](int64_t ns) {
      slow->tally.Add(site, NearestInt(fraction * static_cast<double>(ns)), 0);
    };
  }

  [[nodiscard]] Finding Describe(Cause cause, absl::string_view rule,
                                 absl::string_view problem,
                                 absl::string_view remedy) const {
    if (slow_[cause].empty()) return {rule};
    Slow all;
    for (const auto& [key, slow] : slow_[cause]) all += slow;
    const auto rank = [this](const auto& entry) {
      const format::NameId shapes = entry.first[2];
      return std::tuple(entry.second.tally.cost_ns, names()[entry.first[0]],
                        shapes == format::kNoId ? "" : names()[shapes]);
    };
    const auto [kernel, op, shapes] =
        absl::c_max_element(slow_[cause], [&](const auto& a, const auto& b) {
          return rank(a) < rank(b);
        })->first;
    return {.rule = rule,
            .tally = all.tally,
            .evidence =
                StrCat(Counted(all.tally.count, "kernel", "kernels"),
                       " that took ", Time(all.kernel_ns), " ", problem, ".",
                       op == format::kNoId
                           ? ""
                           : StrCat(" The most expensive is ", names()[op],
                                    " of ", names()[shapes], ".")),
            .remedy = remedy,
            .kernel = names()[kernel]};
  }

  const HostTracker& host_;
  KernelClasses& classes_;
  Products& products_;
  NameCache<bool> is_named_fp32_;
  NameCache<bool> is_named_unaligned_;
  NameCache<bool> uses_tf32_;
  ExclusiveTime exclusive_;
  std::array<std::map<Key, Slow>, kCauses> slow_;
  bool has_tf32_ = false;
};

}  // namespace

const RuleKind kSlowProductsRule = {FactoryOf<SlowProductsRule>()};

}  // namespace gpuprof::analysis

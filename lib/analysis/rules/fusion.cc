// The findings on PyTorch's memory-bound kernels, which write a result to DRAM
// only for the next kernel to read it: unfused-kernels, unfused-attention and
// unfused-optimizer. A chain is a run of such kernels on one stream. Savings
// are fractions of the exclusive time, in which no other kernel ran on the GPU.
#include <algorithm>
#include <map>
#include <memory>
#include <set>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "analysis/rules/all.h"
#include "analysis/rules/exclusive_time.h"
#include "analysis/trackers/host_tracker.h"
#include "analysis/trackers/kernel_classes.h"
#include "analysis/util/format_units.h"
#include "common/format/pytorch_operators.h"

namespace gpuprof::analysis {
namespace {

using absl::StrCat;
using format::kNoId;

// Shorter kernels belong to the finding tiny-kernels, in small_work.cc.
constexpr int64_t kMinChainKernelNs = 10'000;
// A chain's kernels may work on different tensors, and so become several
// kernels.
constexpr double kMaxChainSaving = 2.0 / 3;
// Fused Adam moves 7 values for each parameter, and the foreach form about 18.
constexpr double kOptimizerSaving = 0.5;

// What an operator means to this rule.
enum class Role : uint8_t {
  kCustom,
  kBuiltIn,
  kBatchedProduct,
  kSoftmax,
  kUpdate
};

Role RoleOf(absl::string_view name) {
  name = format::WithoutShapes(name);
  if (!absl::ConsumePrefix(&name, "aten::")) return Role::kCustom;
  if (name == "bmm" || name == "baddbmm") return Role::kBatchedProduct;
  if (absl::StartsWith(name, "_softmax")) return Role::kSoftmax;
  constexpr absl::string_view kUpdates[] = {
      "add_", "mul_", "addcmul_", "addcdiv_", "lerp_", "sqrt", "div", "add"};
  return absl::StartsWith(name, "_foreach_") ||
                 absl::c_linear_search(kUpdates, name)
             ? Role::kUpdate
             : Role::kBuiltIn;
}

// torch.profiler has "Optimizer.step#SGD.step", and gpuprof.torch "SGD.step".
bool IsOptimizerStep(absl::string_view scope) {
  return absl::EndsWith(scope, ".step");
}

bool IsPyTorchKernel(absl::string_view kernel) {
  return absl::StrContains(kernel, "at::native::");
}

class FusionRule final : public Rule {
 public:
  explicit FusionRule(ProcessContext& context)
      : Rule(context),
        host_(context.Use<HostTracker>()),
        classes_(context.Use<KernelClasses>()),
        roles_(context.names(), RoleOf),
        is_optimizer_step_(context.names(), IsOptimizerStep),
        is_pytorch_kernel_(context.names(), IsPyTorchKernel) {}

  void OnGpuWork(const reader::GpuWork& work) override {
    if (work.copy != nullptr || !Wants(work)) return;
    const Site site = host_.launch_site();
    const Role role = work.op == kNoId ? Role::kCustom : roles_[work.op];
    std::shared_ptr<Chain>& chain =
        chains_[{work.stream_id.device, work.stream_id.stream}];
    if (chain == nullptr) chain = std::make_shared<Chain>();
    const bool is_update = role == Role::kUpdate && site.scope != kNoId &&
                           is_optimizer_step_[site.scope];
    if (!is_update && IsMemoryBound(work, role)) {
      return Extend(chain, work, role);
    }
    ExclusiveTime::Callback callback;
    if (is_update) {
      update_operators_.insert(names()[work.op]);
      ++updates_.count;
      callback = [this, site](int64_t ns) { updates_.Add(site, ns, 0); };
    }
    // This also reports the rest of the chain's exclusive time.
    exclusive_.Add(work, std::move(callback));
    End(*chain, role == Role::kBatchedProduct);
    *chain = {.follows_batched_product = role == Role::kBatchedProduct};
  }

  void EndProcess(const reader::ProcessSummary& /*summary*/) override {
    exclusive_.Finish();
    for (const auto& [stream, chain] : chains_) End(*chain, false);
  }

  void Merge(FusionRule& later) {
    unfused_ += later.unfused_;
    chain_kernels_ += later.chain_kernels_;
    chain_ns_ += later.chain_ns_;
    attention_ += later.attention_;
    updates_ += later.updates_;
    update_operators_.merge(later.update_operators_);
  }

  std::vector<Finding> Finish() override {
    // Plain SGD makes one pass, which cannot be fused further.
    Tally optimizer = {.count =
                           update_operators_.size() > 1 ? updates_.count : 0};
    optimizer.AddFraction(updates_, kOptimizerSaving);
    return {
        {"unfused-kernels", unfused_,
         StrCat(Counted(chain_kernels_, "", "memory-bound kernels ran in "),
                Counted(unfused_.count, "chain", "chains"), ", for ",
                Time(chain_ns_),
                ". Each writes its result to memory for the next to read."),
         "Fuse them: compile the model, or that module, with torch.compile. Or "
         "use "
         "fused operators, such as F.rms_norm."},
        {"unfused-attention", attention_,
         StrCat("Attention ran as separate kernels ",
                Counted(attention_.count, "time", "times"),
                ". The softmax and the other passes over its scores took ",
                Time(attention_.cost_ns), "."),
         "Call F.scaled_dot_product_attention. If the model already does, its "
         "mask, "
         "type or head size rules out the fused kernels: "
         "sdpa_kernel(SDPBackend.FLASH_ATTENTION) prints the reason."},
        {"unfused-optimizer", optimizer,
         StrCat("The optimizer made several passes over the parameters, in ",
                Counted(updates_.count, "kernel", "kernels"), " that took ",
                Time(updates_.cost_ns), "."),
         "Create the optimizer with fused=True, or compile its step."}};
  }

 private:
  struct Chain {
    bool follows_batched_product = false;
    bool has_softmax = false;
    // The rest covers the kernels of at least kMinChainKernelNs.
    Tally exclusive = {};
    int64_t total_ns = 0;
    int64_t longest_ns = 0;
  };

  // Other libraries' kernels, and compiled ones, are taken as fused already.
  bool IsMemoryBound(const reader::GpuWork& work, Role role) {
    if (work.kernel == nullptr ||
        (role == Role::kCustom && !is_pytorch_kernel_[work.kernel->name])) {
      return false;
    }
    const KernelClass kernel_class = classes_.Of(work);
    return kernel_class == KernelClass::kElementwise ||
           kernel_class == KernelClass::kDataMovement ||
           kernel_class == KernelClass::kReduction ||
           kernel_class == KernelClass::kNormalization;
  }

  void Extend(const std::shared_ptr<Chain>& chain, const reader::GpuWork& work,
              Role role) {
    chain->has_softmax |= role == Role::kSoftmax;
    if (work.span.duration_ns < kMinChainKernelNs) {
      return exclusive_.Add(work, nullptr);
    }
    ++chain->exclusive.count;
    chain->total_ns += work.span.duration_ns;
    chain->longest_ns = std::max(chain->longest_ns, work.span.duration_ns);
    exclusive_.Add(work, [chain, site = host_.launch_site()](int64_t ns) {
      chain->exclusive.Add(site, ns, 0);
    });
  }

  void End(const Chain& chain, bool precedes_batched_product) {
    if (chain.exclusive.count == 0) return;
    if (chain.follows_batched_product && chain.has_softmax &&
        precedes_batched_product) {
      ++attention_.count;
      return attention_.AddFraction(chain.exclusive, 1);
    }
    if (chain.exclusive.count < 2) return;
    ++unfused_.count;
    chain_kernels_ += chain.exclusive.count;
    chain_ns_ += chain.total_ns;
    // The fused kernel takes at least as long as the longest one.
    const double removable = 1 - static_cast<double>(chain.longest_ns) /
                                     static_cast<double>(chain.total_ns);
    unfused_.AddFraction(chain.exclusive, std::min(removable, kMaxChainSaving));
  }

  const HostTracker& host_;
  KernelClasses& classes_;
  NameCache<Role> roles_;
  NameCache<bool> is_optimizer_step_;
  NameCache<bool> is_pytorch_kernel_;
  ExclusiveTime exclusive_;
  // By device and stream. The callbacks of `exclusive_` share them.
  std::map<std::pair<uint32_t, uint32_t>, std::shared_ptr<Chain>> chains_;
  Tally unfused_;
  uint64_t chain_kernels_ = 0;
  WideInt chain_ns_ = 0;
  Tally attention_;
  Tally updates_;
  std::set<absl::string_view> update_operators_;
};

}  // namespace

const RuleKind kFusionRule = {FactoryOf<FusionRule>()};

}  // namespace gpuprof::analysis

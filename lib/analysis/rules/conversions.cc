// The findings casts and layout-copies: kernels that only change a tensor's
// type or its order in memory. The saving is their exclusive time, in which no
// other kernel ran on the GPU.
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "analysis/rules/all.h"
#include "analysis/rules/exclusive_time.h"
#include "analysis/trackers/host_tracker.h"
#include "analysis/util/format_units.h"
#include "common/format/pytorch_operators.h"

namespace gpuprof::analysis {
namespace {

using absl::StrCat;

enum class Operator : uint8_t { kOther, kCopy, kConvert, kClone };

Operator KindOfOperator(absl::string_view name) {
  name = format::WithoutShapes(name);
  if (name == "aten::copy_") return Operator::kCopy;
  if (name == "aten::_to_copy" || name == "aten::to") return Operator::kConvert;
  return name == "aten::clone" || name == "aten::contiguous" ? Operator::kClone
                                                             : Operator::kOther;
}

// The kernels with which cuDNN and MIOpen convert between NCHW and NHWC.
bool TransposesChannels(absl::string_view kernel) {
  const std::string lower = absl::AsciiStrToLower(kernel);
  return absl::StrContains(lower, "nchwtonhwc") ||
         absl::StrContains(lower, "nhwctonchw") ||
         absl::StartsWith(lower, "batched_transpose_");
}

class ConversionsRule final : public Rule {
 public:
  explicit ConversionsRule(ProcessContext& context)
      : Rule(context),
        host_(context.Use<HostTracker>()),
        operators_(context.names(), KindOfOperator),
        transposes_channels_(context.names(), TransposesChannels) {}

  void OnGpuWork(const reader::GpuWork& work) override {
    if (work.copy != nullptr || !Wants(work)) return;
    Tally* tally = work.kernel == nullptr ? nullptr : TallyOf(work);
    if (tally == nullptr) return exclusive_.Add(work, nullptr);
    ++tally->count;
    exclusive_.Add(work, [tally, site = host_.launch_site()](int64_t ns) {
      tally->Add(site, ns, 0);
    });
  }
  void EndProcess(const reader::ProcessSummary& /*summary*/) override {
    exclusive_.Finish();
  }

  void Merge(ConversionsRule& later) {
    casts_ += later.casts_;
    clones_ += later.clones_;
    transpositions_ += later.transpositions_;
  }

  std::vector<Finding> Finish() override {
    const auto describe = [](const Tally& tally, absl::string_view what) {
      return StrCat(Counted(tally.count, "kernel", "kernels"), " that took ",
                    Time(tally.cost_ns), " only ", what, ".");
    };
    return {
        {"casts", casts_, describe(casts_, "converted tensors to another type"),
         "Keep those tensors in one type; for inference, convert the weights "
         "once. torch.compile fuses the remaining casts into other kernels."},
        {"layout-copies", clones_,
         describe(clones_, "copied tensors into a contiguous layout"),
         "Remove the contiguous(), or the transposition before a reshape() or "
         "matmul, or store the tensor in the order in which it is used."},
        {"layout-copies", transpositions_,
         describe(transpositions_, "converted between NCHW and NHWC"),
         "Convert the model and its input once, with "
         "to(memory_format=torch.channels_last)."}};
  }

 private:
  Tally* TallyOf(const reader::GpuWork& work) {
    if (transposes_channels_[work.kernel->name]) return &transpositions_;
    const reader::LaunchScope* scope =
        work.captured != nullptr ? work.captured : work.scope;
    if (scope == nullptr || operators_[scope->name] != Operator::kCopy) {
      return nullptr;
    }
    const Operator caller = scope->parent == nullptr
                                ? Operator::kOther
                                : operators_[scope->parent->name];
    if (caller == Operator::kClone) return &clones_;
    // The types of the target and the source, as in "float32, bfloat16".
    const absl::string_view dtypes =
        format::TextOf(scope->arguments, format::kDtypesKey, names());
    const size_t comma = dtypes.find(", ");
    const bool is_cast =
        comma == absl::string_view::npos
            ? caller == Operator::kConvert
            : dtypes.substr(0, comma) != dtypes.substr(comma + 2);
    if (is_cast) return &casts_;
    return caller == Operator::kConvert ? &clones_ : nullptr;
  }

  const HostTracker& host_;
  NameCache<Operator> operators_;
  NameCache<bool> transposes_channels_;
  ExclusiveTime exclusive_;
  Tally casts_;
  Tally clones_;
  Tally transpositions_;
};

}  // namespace

const RuleKind kConversionsRule = {FactoryOf<ConversionsRule>()};

}  // namespace gpuprof::analysis

// The finding low-occupancy: kernels whose launch configuration lets them keep
// at most 25% of the GPU's warps resident. The estimated saving is
//   exclusive time x (1 - occupancy / 50%),
// where exclusive time is the time in which no other kernel ran on the GPU.
#include <cmath>
#include <map>
#include <string>
#include <tuple>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "analysis/rules/all.h"
#include "analysis/rules/exclusive_time.h"
#include "analysis/totals/occupancy.h"
#include "analysis/trackers/host_tracker.h"
#include "analysis/util/format_units.h"

namespace gpuprof::analysis {
namespace {

constexpr double kLowOccupancy = 0.25;
// Higher occupancy seldom makes a kernel faster.
constexpr double kTargetOccupancy = 0.5;
// Shorter kernels belong to the finding tiny-kernels, in small_work.cc.
constexpr int64_t kMinKernelNs = 10'000;

// Recognizes tuned library kernels, which deliberately trade occupancy for
// registers and shared memory.
bool IsTunedKernel(absl::string_view name) {
  constexpr absl::string_view kSubstrings[] = {
      "gemm",     "gemv",  "cutlass",    "cublas", "cudnn",
      "xmma",     "nvjet", "flash",      "fmha",   "winograd",
      "convolve", "fft",   "triton_tem", "matmul", "bmm_"};
  const std::string lower = absl::AsciiStrToLower(name);
  return absl::c_any_of(kSubstrings, [&](absl::string_view part) {
    return absl::StrContains(lower, part);
  });
}

class LowOccupancyRule final : public Rule {
 public:
  explicit LowOccupancyRule(ProcessContext& context)
      : Rule(context),
        host_(context.Use<HostTracker>()),
        is_tuned_(context.names(), IsTunedKernel) {}

  // ExclusiveTime gets all kernels, because any of them can overlap one with
  // low occupancy. It calls the callback once it knows the exclusive time.
  void OnGpuWork(const reader::GpuWork& work) override {
    if (work.copy != nullptr || !Wants(work)) return;
    exclusive_.Add(work, CountIfLow(work));
  }

  void EndProcess(const reader::ProcessSummary& /*summary*/) override {
    exclusive_.Finish();
  }

  void Merge(LowOccupancyRule& later) {
    AddByKey(by_config_, later.by_config_);
  }

  std::vector<Finding> Finish() override {
    if (by_config_.empty()) return {};
    // The most expensive launch configuration. The name breaks ties.
    const auto& [config, worst] =
        *absl::c_max_element(by_config_, [this](const auto& a, const auto& b) {
          return std::tie(a.second.cost_ns, names()[std::get<0>(a.first)]) <
                 std::tie(b.second.cost_ns, names()[std::get<0>(b.first)]);
        });
    const auto& [name, occupancy, limiter] = config;
    Tally low;
    for (const auto& entry : by_config_) low += entry.second;
    // The finding names the most expensive kernel, so show only the sites
    // (scope and PyTorch operator) that launched that kernel.
    low.by_site = worst.by_site;
    // Indexed by Occupancy::Limiter. kNone means that the grid is too small.
    constexpr absl::string_view kRemedies[] = {
        "Launch more blocks, or run other kernels concurrently on a second "
        "stream.",
        "Use fewer registers, with __launch_bounds__ or by splitting the "
        "kernel.",
        "Use less shared memory per thread.",
        "Use blocks of 128 to 512 threads."};
    return {
        {.rule = "low-occupancy",
         .tally = low,
         .evidence = absl::StrCat(
             Counted(low.count, "kernel launch", "kernel launches"),
             " could keep at most a quarter of the GPU's warps resident. The "
             "most expensive kernel's occupancy is ",
             occupancy < 0.001 ? "under 0.1%"
                               : Readable(occupancy, Unit::kShare),
             ", limited by its ",
             limiter == Occupancy::kNone ? "grid"
                                         : Occupancy::kLimiterNames[limiter],
             "."),
         .remedy = kRemedies[limiter],
         .kernel = names()[name]}};
  }

 private:
  // Counts `work` if it is a kernel with low occupancy, and returns the
  // callback that adds its cost. Returns null for any other work.
  ExclusiveTime::Callback CountIfLow(const reader::GpuWork& work) {
    if (work.kind != format::kCompute || work.span.duration_ns < kMinKernelNs ||
        is_tuned_[work.kernel->name]) {
      return nullptr;
    }
    const Occupancy occupancy =
        Occupancy::Of(*work.kernel, context().DeviceOf(work.stream_id.device))
            .value_or(Occupancy());
    // `achievable` is the theoretical occupancy, capped by the number of warps
    // in the grid, or zero if unknown. If the cap lowered it, the grid is the
    // limit, which the key records as Occupancy::kNone.
    const double achievable = occupancy.grid_limited;
    if (achievable == 0 || achievable > kLowOccupancy) return nullptr;
    Tally* tally =
        &by_config_[{work.kernel->name, achievable,
                     achievable < occupancy.theoretical ? Occupancy::kNone
                                                        : occupancy.limiter}];
    ++tally->count;
    return [achievable, tally, site = host_.launch_site()](int64_t ns) {
      const int64_t cost_ns = std::llround(static_cast<double>(ns) *
                                           (1 - achievable / kTargetOccupancy));
      // The launch was counted above, so the 0 leaves the count unchanged.
      tally->Add(site, cost_ns, 0);
    };
  }

  const HostTracker& host_;
  ExclusiveTime exclusive_;
  NameCache<bool> is_tuned_;
  // Keyed by kernel name, occupancy, and the resource that limits it.
  std::map<std::tuple<format::NameId, double, Occupancy::Limiter>, Tally>
      by_config_;
};

}  // namespace

const RuleKind kLowOccupancyRule = {FactoryOf<LowOccupancyRule>()};

}  // namespace gpuprof::analysis

// Kernels that can keep only few of a GPU's warps resident.
#include <cmath>
#include <map>
#include <string>
#include <tuple>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "analysis/rules/all.h"
#include "analysis/rules/time_alone.h"
#include "analysis/totals/occupancy.h"
#include "analysis/trackers/host_tracker.h"
#include "analysis/util/format_units.h"

namespace gpuprof::analysis {
namespace {

constexpr double kLow = 0.25;
constexpr double kEnough = 0.5;  // More seldom makes a kernel faster.
constexpr int64_t kMinKernelNs = 10'000;

// Such kernels give warps up for registers and shared memory on purpose.
bool IsTuned(absl::string_view name) {
  constexpr absl::string_view kParts[] = {
      "gemm",  "gemv", "cutlass",  "cublas",   "cudnn", "xmma",       "nvjet",
      "flash", "fmha", "winograd", "convolve", "fft",   "triton_tem", "matmul"};
  const std::string lower = absl::AsciiStrToLower(name);
  return absl::c_any_of(kParts, [&](absl::string_view part) {
    return absl::StrContains(lower, part);
  });
}

class LowOccupancyRule final : public Rule {
 public:
  explicit LowOccupancyRule(ProcessContext& context)
      : Rule(context),
        host_(context.Use<HostTracker>()),
        tuned_(context.names(), IsTuned) {}

  void OnGpuWork(const reader::GpuWork& work) override {
    if (work.copy == nullptr && Wants(work)) alone_.Add(work, CountIfLow(work));
  }

  void EndProcess(const reader::ProcessSummary& /*summary*/) override {
    alone_.Finish();
  }

  void Merge(LowOccupancyRule& later) { AddByKey(by_shape_, later.by_shape_); }

  std::vector<Finding> Finish() override {
    if (by_shape_.empty()) return {};
    const auto& [shape, dearest] =
        *absl::c_max_element(by_shape_, [this](const auto& a, const auto& b) {
          return std::tie(a.second.cost_ns, names()[std::get<0>(a.first)]) <
                 std::tie(b.second.cost_ns, names()[std::get<0>(b.first)]);
        });
    const auto& [name, occupancy, limiter] = shape;
    Tally low;
    for (const auto& entry : by_shape_) low += entry.second;
    // The reader looks for the kernel in the place that is named.
    low.by_site = dearest.by_site;
    // In the order of the limiters. With none, it is the grid.
    constexpr absl::string_view kRemedies[] = {
        "Launch more blocks, or run other kernels beside it on a second "
        "stream.",
        "Use fewer registers, with __launch_bounds__ or by splitting the "
        "kernel.",
        "Use less shared memory for each thread.",
        "Use blocks of 128 to 512 threads."};
    return {
        {.rule = "low-occupancy",
         .tally = low,
         .evidence = absl::StrCat(
             Counted(low.count, "kernel launch", "kernel launches"),
             " could keep no more than a quarter of the GPU's warps resident. "
             "The dearest reaches ",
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
  TimeAlone::Count CountIfLow(const reader::GpuWork& work) {
    if (work.kind != reader::GpuWork::kCompute ||
        work.span.duration_ns < kMinKernelNs || tuned_[work.kernel->name]) {
      return nullptr;
    }
    const Occupancy occupancy =
        Occupancy::Of(*work.kernel, context().DeviceOf(work.place.device))
            .value_or(Occupancy());
    const double reached = occupancy.with_its_grid;
    if (reached == 0 || reached > kLow) return nullptr;
    Tally* tally =
        &by_shape_[{work.kernel->name, reached,
                    reached < occupancy.theoretical ? Occupancy::kNone
                                                    : occupancy.limiter}];
    ++tally->count;
    return [reached, tally, site = host_.launch_site()](int64_t ns) {
      const int64_t cost_ns =
          std::llround(static_cast<double>(ns) * (1 - reached / kEnough));
      tally->Add(site, cost_ns, 0);
    };
  }

  const HostTracker& host_;
  TimeAlone alone_;
  NameCache<bool> tuned_;
  std::map<std::tuple<format::NameId, double, Occupancy::Limiter>, Tally>
      by_shape_;
};

}  // namespace

const RuleKind kLowOccupancyRule = {FactoryOf<LowOccupancyRule>()};

}  // namespace gpuprof::analysis

#include "analysis/trackers/rank_loads.h"

#include <algorithm>
#include <numeric>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "analysis/framework/report.h"
#include "analysis/trackers/step_cutter.h"
#include "analysis/util/format_units.h"

namespace gpuprof::analysis {
namespace {

// A lead of less than this part of the span is noise.
constexpr int64_t kSpanParts = 20;

// One way to tell who is late. A load without the measure takes no part.
struct Sign {
  std::optional<int64_t> (*measure)(const RankLoad& load);
  bool least_is_late;
  const char* verb;
};

// A collective ends for all at once, so the last to arrive is in it the least.
constexpr Sign kInCollectives = {
    [](const RankLoad& load) -> std::optional<int64_t> {
      if (!load.times || load.times->comm_ns + load.times->compute_ns == 0) {
        return std::nullopt;
      }
      return load.times->comm_ns;
    },
    true, " arrives last at the collectives: it communicates for "};
constexpr Sign kComputing = {
    [](const RankLoad& load) -> std::optional<int64_t> {
      if (!load.times || load.times->compute_ns == 0) return std::nullopt;
      return load.times->compute_ns;
    },
    false, " has the most to do: it computes for "};
constexpr Sign kStepping = {[](const RankLoad& load) -> std::optional<int64_t> {
                              if (load.times || load.steps == 0) {
                                return std::nullopt;
                              }
                              return load.steps_ns;
                            },
                            false, " is the slowest: in all, its steps take "};

absl::StatusOr<std::optional<Straggler>> Find(
    const std::vector<RankLoad>& loads, const Sign& sign) {
  std::vector<std::pair<int64_t, size_t>> order;  // The latest first.
  for (size_t i = 0; i < loads.size(); ++i) {
    if (const std::optional<int64_t> ns = sign.measure(loads[i])) {
      order.emplace_back(*ns, i);
    }
  }
  if (order.size() < 2) return std::nullopt;
  absl::c_sort(order);
  if (!sign.least_is_late) absl::c_reverse(order);
  const auto [late_ns, index] = order.front();
  const RankLoad& late = loads[index];
  // Traces of different lengths say nothing about who is late.
  if (absl::c_any_of(order, [&](const auto& entry) {
        const RankLoad& load = loads[entry.second];
        return load.steps != late.steps ||
               load.comm_kernels != late.comm_kernels;
      })) {
    return absl::FailedPreconditionError(
        "Who is late cannot be told, because the counts of steps or of "
        "communication kernels differ.");
  }
  const int64_t usual_ns = std::midpoint(order[order.size() / 2].first,
                                         order[(order.size() + 1) / 2].first);
  const int64_t span_ns = late.times ? late.times->span_ns : late.steps_ns;
  if (std::abs(usual_ns - late_ns) <= span_ns / kSpanParts) return std::nullopt;

  Straggler straggler = {
      .index = index,
      .by_communication = sign.least_is_late,
      .evidence = absl::StrCat(NameOfGpu(late.process, late.device), sign.verb,
                               Time(late_ns), ", against a median of ",
                               Time(usual_ns), " for the others.")};
  straggler.evidence[0] = absl::ascii_toupper(straggler.evidence[0]);
  straggler.waits_ns.resize(loads.size());
  for (const auto& [ns, i] : order) {
    straggler.waits_ns[i] = std::abs(ns - late_ns);
  }
  return straggler;
}

}  // namespace

RankLoads::RankLoads(ProcessContext& context)
    : context_(context), use_(context.Use<GpuUse>()) {
  context.Use<StepCutter>().Subscribe([this](const Step& step) {
    if (!step.end_ns) return;
    ++steps_;
    steps_ns_ += *step.end_ns - step.begin_ns;
  });
}

void RankLoads::OnGpuWork(const reader::GpuWork& work) {
  if (work.kind == reader::GpuWork::kCommunication &&
      context_.selection().Wants(work)) {
    ++comm_kernels_[work.place.device];
  }
}

std::vector<RankLoad> RankLoads::Get() const {
  // Its GPUs would seem to have done nothing.
  if (context_.process().totals_only) return {};
  const RankLoad host = {
      .process = context_.process(), .steps = steps_, .steps_ns = steps_ns_};
  std::vector<RankLoad> loads;
  for (const auto& [id, device] : use_.devices()) {
    RankLoad& load = loads.emplace_back(host);
    load.device = id;
    load.times = device.times;
    if (comm_kernels_.contains(id)) load.comm_kernels = comm_kernels_.at(id);
  }
  if (loads.empty()) loads.push_back(host);
  return loads;
}

absl::StatusOr<std::optional<Straggler>> Straggler::Among(
    const std::vector<RankLoad>& loads) {
  if (absl::c_any_of(loads, [&](const RankLoad& load) {
        const format::Process& one = load.process;
        const format::Process& first = loads.front().process;
        return !one.rank && one.pid != first.pid &&
               (one.run == 0 || one.run != first.run);
      })) {
    return absl::FailedPreconditionError(
        "Who is late cannot be told, because the traces have no ranks, and may "
        "be of different runs.");
  }
  if (absl::c_any_of(
          loads, [](const RankLoad& load) { return load.comm_kernels > 0; })) {
    return Find(loads, kInCollectives);
  }
  return Find(loads, absl::c_any_of(loads, kComputing.measure) ? kComputing
                                                               : kStepping);
}

}  // namespace gpuprof::analysis

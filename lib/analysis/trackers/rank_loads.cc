// Collects each rank's load (its compute, communication and step times on one
// GPU), and finds the straggler that the other ranks wait for. The straggler is
// the rank with the least communication time or, without communication kernels,
// the most compute time or step time.
#include "analysis/trackers/rank_loads.h"

#include <numeric>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "analysis/framework/report.h"
#include "analysis/trackers/step_tracker.h"
#include "analysis/util/format_units.h"

namespace gpuprof::analysis {
namespace {

// A difference between loads is treated as noise if it is at most 1/20 of the
// suspected straggler's time: its GPU's busy plus idle time or, without a GPU,
// the time of its steps.
constexpr int64_t kNoiseDivisor = 20;

// One way to identify the straggler. A load for which `measure` returns nullopt
// is not compared.
struct Criterion {
  std::optional<int64_t> (*measure)(const RankLoad& load);
  bool min_is_late;    // Otherwise the largest value marks the straggler.
  const char* phrase;  // Follows the straggler's name in the evidence.
};

// A collective ends on all ranks at once, so the last rank to arrive spends the
// least time in it.
constexpr Criterion kByCommunication = {
    [](const RankLoad& load) -> std::optional<int64_t> {
      if (!load.times || load.times->comm_ns + load.times->compute_ns == 0) {
        return std::nullopt;
      }
      return load.times->comm_ns;
    },
    true, " arrives last at the collectives: it communicates for "};
constexpr Criterion kByCompute = {
    [](const RankLoad& load) -> std::optional<int64_t> {
      if (!load.times || load.times->compute_ns == 0) return std::nullopt;
      return load.times->compute_ns;
    },
    false, " has the most work: it computes for "};
constexpr Criterion kByStepTime = {
    [](const RankLoad& load) -> std::optional<int64_t> {
      if (load.times || load.steps == 0) return std::nullopt;
      return load.steps_ns;
    },
    false, " is the slowest: its steps take a total of "};

// Takes the load with the extreme measure as the straggler, provided that it
// differs from the median of the others by more than the noise.
absl::StatusOr<std::optional<Straggler>> FindBy(
    const std::vector<RankLoad>& loads, const Criterion& criterion) {
  // The measure and index of each load, sorted with the straggler first.
  std::vector<std::pair<int64_t, size_t>> order;
  for (size_t i = 0; i < loads.size(); ++i) {
    if (const std::optional<int64_t> ns = criterion.measure(loads[i])) {
      order.emplace_back(*ns, i);
    }
  }
  if (order.size() < 2) return std::nullopt;
  absl::c_sort(order);
  if (!criterion.min_is_late) absl::c_reverse(order);
  const auto [late_ns, index] = order.front();
  const RankLoad& late = loads[index];
  // Traces that cover different amounts of work cannot be compared.
  if (absl::c_any_of(order, [&](const auto& entry) {
        const RankLoad& load = loads[entry.second];
        return load.steps != late.steps ||
               load.comm_kernels != late.comm_kernels;
      })) {
    return absl::FailedPreconditionError(
        "The straggler cannot be determined, because the counts of steps or of "
        "communication kernels differ.");
  }
  // The median of all loads but the first.
  const int64_t median_ns = std::midpoint(order[order.size() / 2].first,
                                          order[(order.size() + 1) / 2].first);
  const int64_t span_ns = late.times ? late.times->span_ns : late.steps_ns;
  if (std::abs(median_ns - late_ns) <= span_ns / kNoiseDivisor) {
    return std::nullopt;
  }

  Straggler straggler = {
      .index = index,
      .by_communication = criterion.min_is_late,
      .evidence = absl::StrCat(
          NameOfGpu(late.process, late.device), criterion.phrase, Time(late_ns),
          ", against a median of ", Time(median_ns), " for the others.")};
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
  context.Use<StepTracker>().Subscribe([this](const Step& step) {
    if (!step.end_ns) return;
    ++steps_;
    steps_ns_ += *step.end_ns - step.begin_ns;
  });
}

void RankLoads::OnGpuWork(const reader::GpuWork& work) {
  if (work.kind == format::kCommunication && context_.selection().Wants(work)) {
    ++comm_kernels_[work.stream_id.device];
  }
}

std::vector<RankLoad> RankLoads::Get() const {
  // A process that recorded only sums instead of individual events would appear
  // to have idle GPUs.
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

absl::StatusOr<std::optional<Straggler>> Straggler::Find(
    const std::vector<RankLoad>& loads) {
  // A process without a rank is known to belong with the first process in
  // `loads` only if it is the same process, or has the same run id, which
  // `gpuprof run` gives to all the processes that it starts.
  if (absl::c_any_of(loads, [&](const RankLoad& load) {
        const format::Process& process = load.process;
        const format::Process& first = loads.front().process;
        return !process.rank && process.pid != first.pid &&
               (process.run == 0 || process.run != first.run);
      })) {
    return absl::FailedPreconditionError(
        "The straggler cannot be determined, because the traces have no ranks "
        "and may come from different runs.");
  }
  if (absl::c_any_of(
          loads, [](const RankLoad& load) { return load.comm_kernels > 0; })) {
    return FindBy(loads, kByCommunication);
  }
  return FindBy(loads, absl::c_any_of(loads, kByCompute.measure) ? kByCompute
                                                                 : kByStepTime);
}

}  // namespace gpuprof::analysis

// Aggregates the telemetry samples (power, clocks, utilization and so on) of
// each physical GPU and host. Each aggregate keeps the time intervals that its
// samples cover. When two processes sampled the same GPU, the second one's sums
// are scaled by the fraction of its time that the first did not cover.
#include "analysis/telemetry/physical_gpus.h"

#include <algorithm>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "analysis/util/format_units.h"

namespace gpuprof::analysis {
namespace {

using format::Metric;
using Interval = PhysicalGpuTotals::Interval;

// Limits that bound the memory for each GPU. An Xid is an error code from
// NVIDIA's driver.
constexpr size_t kMaxIntervals = 128;
constexpr size_t kMaxXids = 1000;
// A sample with at least this utilization counts toward `busy_clock`.
constexpr double kMinBusyUtilization = 0.5;

// Bounds memory: once there are more than kMaxIntervals, merges neighbors into
// intervals of up to 1/32 of the whole span, which leaves at most about
// kMaxIntervals / 2 of them.
void Coalesce(std::vector<Interval>& intervals) {
  if (intervals.size() <= kMaxIntervals) return;
  const int64_t max_length_ns =
      (intervals.back().to_ns - intervals.front().from_ns) /
      static_cast<int64_t>(kMaxIntervals / 4);
  std::vector<Interval> merged;
  for (const Interval& next : intervals) {
    if (merged.empty() || next.to_ns - merged.back().from_ns > max_length_ns) {
      merged.push_back(next);
      continue;
    }
    Interval& last = merged.back();
    last = {last.from_ns, next.to_ns, last.sampled_ns + next.sampled_ns,
            last.metered_ns + next.metered_ns, last.joules + next.joules};
  }
  intervals = std::move(merged);
}

// Returns the part of `whole` from `from_ns` to `to_ns`, with its sums scaled
// in proportion.
Interval Prorate(const Interval& whole, int64_t from_ns, int64_t to_ns) {
  const double fraction = static_cast<double>(to_ns - from_ns) /
                          static_cast<double>(whole.to_ns - whole.from_ns);
  return {from_ns, to_ns, whole.sampled_ns * fraction,
          whole.metered_ns * fraction, whole.joules * fraction};
}

// Returns the parts of `others` that no interval of `existing` covers.
std::vector<Interval> Uncovered(const std::vector<Interval>& existing,
                                const std::vector<Interval>& others) {
  std::vector<Interval> parts;
  for (const Interval& other : others) {
    int64_t from_ns = other.from_ns;
    for (const Interval& covered : existing) {
      if (covered.to_ns <= from_ns || covered.from_ns >= other.to_ns) continue;
      if (covered.from_ns > from_ns) {
        parts.push_back(Prorate(other, from_ns, covered.from_ns));
      }
      from_ns = covered.to_ns;
    }
    if (from_ns < other.to_ns) {
      parts.push_back(Prorate(other, from_ns, other.to_ns));
    }
  }
  return parts;
}

}  // namespace

bool WantsPhysicalGpu(const Filter& filter, const format::PhysicalGpu& gpu) {
  const auto wanted = [&](uint32_t id) {
    return absl::c_linear_search(filter.devices, id);
  };
  return filter.devices.empty() ||
         (gpu.devices.empty() ? wanted(gpu.index)
                              : absl::c_any_of(gpu.devices, wanted));
}

Unit UnitOf(Metric metric) {
  // In the order of format::MetricUnit.
  constexpr Unit kUnits[] = {
      Unit::kShare,  Unit::kBytes,   Unit::kBytesPerSecond, Unit::kWatts,
      Unit::kJoules, Unit::kCelsius, Unit::kMegahertz,      Unit::kReal,
      Unit::kReal,   Unit::kReal};
  return kUnits[static_cast<size_t>(format::InfoOf(metric).unit)];
}

void RunningStats::Add(double value) { Add({1, value, value, value}, 1); }

void RunningStats::Add(const RunningStats& other, double fraction) {
  // If only the other process measured this metric, none of its samples is a
  // duplicate, so all of them count.
  if (count == 0) fraction = 1;
  count += other.count * fraction;
  sum += other.sum * fraction;
  min = std::min(min, other.min);
  max = std::max(max, other.max);
}

void PhysicalGpuTotals::Serialize(reader::Archive& archive) {
  archive(host, info.index, info.uuid, info.name, info.bus_id, info.devices,
          info.neighbours, ranks, processes, samples, metrics, intervals, xids,
          busy_clock, throttling_cost_ns);
  size_t links = info.links.size();
  archive(links);
  info.links.resize(links);
  for (format::Link& link : info.links) {
    archive(link.kind, link.number, link.up, link.peer, link.peak_bytes_per_s,
            link.generation, link.width, link.max_generation, link.max_width);
  }
}

void PhysicalGpuTotals::Add(const format::Sample& sample, int64_t from_ns) {
  const int64_t ns = sample.span.duration_ns;
  // A sample that only says that the GPU is lost (the driver cannot reach it)
  // is not counted in `samples`.
  const bool has_metrics = absl::c_any_of(sample.values, [](const auto& value) {
    return value.metric != Metric::kLost;
  });
  if (has_metrics || sample.values.empty()) ++samples;
  for (const auto& [metric, link, number] : sample.values) {
    metrics[{metric, link}].Add(number);
    if (metric == Metric::kXid && number > 0 && xids.size() < kMaxXids) {
      xids.emplace(from_ns + ns, std::llround(number));
    }
  }
  const std::optional<double> utilization = sample[Metric::kUtilization];
  if (const std::optional<double> clock = sample[Metric::kSmClock]) {
    if (utilization >= kMinBusyUtilization) busy_clock.Add(*clock);
    const double max_clock =
        Max(Metric::kMaxSmClock).value_or(Max(Metric::kSmClock).value_or(0));
    if (sample[Metric::kThrottled] > 0 && *clock < max_clock && *clock >= 0) {
      throttling_cost_ns += static_cast<double>(ns) *
                            std::clamp(utilization.value_or(1), 0.0, 1.0) *
                            (1 - *clock / max_clock);
    }
  }
  // A sample without a duration covers no time, and one that overlaps the
  // previous sample would count time twice.
  if (ns <= 0 || (!intervals.empty() && from_ns < intervals.back().to_ns)) {
    return;
  }
  const std::optional<double> joules = sample.Joules();
  const auto length = static_cast<double>(ns);
  intervals.push_back(
      {from_ns, from_ns + ns, length, joules ? length : 0, joules.value_or(0)});
  Coalesce(intervals);
}

void PhysicalGpuTotals::Add(const PhysicalGpuTotals& other) {
  const Interval covered = Coverage();
  // Both processes see the same Xid error, at slightly different times. Skip an
  // error whose code is already listed, if it came while this process was
  // sampling or up to a second later.
  for (const auto& xid : other.xids) {
    const bool is_duplicate = xid.first >= covered.from_ns &&
                              xid.first <= covered.to_ns + 1'000'000'000 &&
                              absl::c_any_of(xids, [&](const auto& entry) {
                                return entry.second == xid.second;
                              });
    if (!is_duplicate) xids.insert(xid);
  }
  absl::c_copy(Uncovered(intervals, other.intervals),
               std::back_inserter(intervals));
  absl::c_sort(intervals, [](const Interval& a, const Interval& b) {
    return a.from_ns < b.from_ns;
  });
  Coalesce(intervals);
  // Scale the other process's sums by
  //   fraction = its time that was not covered yet / all its sampled time.
  const double other_ns = other.Coverage().sampled_ns;
  const double fraction =
      other_ns > 0 ? (Coverage().sampled_ns - covered.sampled_ns) / other_ns
                   : 0;
  for (const auto& [key, stats] : other.metrics) {
    metrics[key].Add(stats, fraction);
  }
  busy_clock.Add(other.busy_clock, fraction);
  samples += other.samples * fraction;
  throttling_cost_ns += other.throttling_cost_ns * fraction;
  ranks.insert(other.ranks.begin(), other.ranks.end());
  processes += other.processes;
}

const RunningStats* PhysicalGpuTotals::StatsOf(Metric metric,
                                               uint32_t link) const {
  const auto found = metrics.find({metric, link});
  return found == metrics.end() ? nullptr : &found->second;
}

std::optional<double> PhysicalGpuTotals::Mean(Metric metric,
                                              uint32_t link) const {
  const RunningStats* stats = StatsOf(metric, link);
  if (stats == nullptr) return std::nullopt;
  // Rounding errors must not put the mean outside [min, max].
  return std::clamp(stats->sum / stats->count, stats->min, stats->max);
}

std::optional<double> PhysicalGpuTotals::Max(Metric metric,
                                             uint32_t link) const {
  const RunningStats* stats = StatsOf(metric, link);
  return stats == nullptr ? std::nullopt : std::optional(stats->max);
}

Interval PhysicalGpuTotals::Coverage() const {
  if (intervals.empty()) return {};
  Interval whole = {intervals.front().from_ns, intervals.back().to_ns};
  for (const Interval& interval : intervals) {
    whole.sampled_ns += interval.sampled_ns;
    whole.metered_ns += interval.metered_ns;
    whole.joules += interval.joules;
  }
  return whole;
}

std::string PhysicalGpuTotals::Title() const {
  return absl::StrCat("GPU ", info.index, " of ", host);
}

void PhysicalGpus::OnPhysicalGpu(const format::PhysicalGpu& gpu) {
  by_index_[gpu.index].info = gpu;
}

std::string PhysicalGpuTotals::LostGpuWarning() const {
  return absl::StrCat("the driver lost ", Title(), " after ",
                      Counted(std::llround(samples), "sample", "samples"),
                      "; its statistics cover only the time before that");
}

void PhysicalGpus::OnSample(const format::Sample& sample) {
  if (!context_.selection().WantsTime(sample.span.start_ns)) return;
  PhysicalGpuTotals& totals = by_index_[sample.gpu_index];
  totals.info.index = sample.gpu_index;
  totals.Add(sample, context_.UnixTime(sample.span.start_ns));
}

void PhysicalGpus::EndProcess(const reader::ProcessSummary& summary) {
  const format::Process& process = context_.process();
  for (auto& [index, totals] : std::exchange(by_index_, {})) {
    const bool is_host = index == format::kHostIndex;
    if ((totals.samples == 0 && totals.StatsOf(Metric::kLost) == nullptr) ||
        !(is_host ||
          WantsPhysicalGpu(context_.selection().filter, totals.info))) {
      continue;
    }
    // An imported log, such as nvidia-smi's, has no host name. Two logs may
    // come from different hosts, so the file name stands in for it.
    totals.host = process.host.empty() ? summary.file : process.host;
    if (process.rank) totals.ranks = {*process.rank};
    const std::string& uuid = totals.info.uuid;
    // A UUID identifies the GPU in any file, so the file name enters the key
    // only if there is no UUID.
    GpuKey& key =
        keys_[index] = {uuid.empty() ? totals.host : process.host, uuid};
    if (uuid.empty() && !is_host) key.second = absl::StrCat(index);
    totals_.try_emplace(key, std::move(totals));
  }
}

void PhysicalGpus::Merge(PhysicalGpus& later) {
  for (auto& [key, other] : later.totals_) {
    if (const auto found = totals_.find(key); found != totals_.end()) {
      found->second.Add(other);
    } else {
      totals_[key] = std::move(other);
    }
  }
}

std::vector<const PhysicalGpuTotals*> PhysicalGpus::Gpus() const {
  std::vector<const PhysicalGpuTotals*> gpus;
  for (const auto& [key, totals] : totals_) {
    if (!key.second.empty()) gpus.push_back(&totals);
  }
  absl::c_stable_sort(gpus, [](const auto* a, const auto* b) {
    return std::tie(a->host, a->info.index) < std::tie(b->host, b->info.index);
  });
  return gpus;
}

const GpuKey* PhysicalGpus::KeyOf(uint32_t index) const {
  const auto found = keys_.find(index);
  return found == keys_.end() ? nullptr : &found->second;
}

std::vector<Column> GpuColumns(
    const std::vector<const PhysicalGpuTotals*>& gpus) {
  const bool one_host = gpus.empty() || gpus.front()->host == gpus.back()->host;
  return {{"host", Unit::kText, one_host ? "" : "Host"},
          {"gpu", Unit::kId, "GPU"},
          {"uuid", Unit::kText}};
}

Row GpuCells(const PhysicalGpuTotals& gpu) {
  return {gpu.host, Number(gpu.info.index), TextIfAny(gpu.info.uuid)};
}

}  // namespace gpuprof::analysis

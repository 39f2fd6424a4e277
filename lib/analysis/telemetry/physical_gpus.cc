#include "analysis/telemetry/physical_gpus.h"

#include <tuple>

#include "absl/strings/str_cat.h"
#include "analysis/util/format_units.h"

namespace gpuprof::analysis {
namespace {

using format::Metric;
using Interval = PhysicalGpuTotals::Interval;

constexpr size_t kMaxStretches = 128;
constexpr size_t kMaxXids = 1000;
constexpr double kMostlyInUse = 0.5;

// Joins those that make the shortest, until half are left.
void Shorten(std::vector<Interval>& stretches) {
  if (stretches.size() <= kMaxStretches) return;
  const int64_t longest_ns =
      (stretches.back().to_ns - stretches.front().from_ns) /
      static_cast<int64_t>(kMaxStretches / 4);
  std::vector<Interval> joined;
  for (const Interval& next : stretches) {
    if (joined.empty() || next.to_ns - joined.back().from_ns > longest_ns) {
      joined.push_back(next);
      continue;
    }
    Interval& last = joined.back();
    last = {last.from_ns, next.to_ns, last.sampled_ns + next.sampled_ns,
            last.metered_ns + next.metered_ns, last.joules + next.joules};
  }
  stretches = std::move(joined);
}

Interval PartOf(const Interval& whole, int64_t from_ns, int64_t to_ns) {
  const double part = static_cast<double>(to_ns - from_ns) /
                      static_cast<double>(whole.to_ns - whole.from_ns);
  return {from_ns, to_ns, whole.sampled_ns * part, whole.metered_ns * part,
          whole.joules * part};
}

// Those parts of `others` that lie in none of `own`.
std::vector<Interval> Outside(const std::vector<Interval>& own,
                              const std::vector<Interval>& others) {
  std::vector<Interval> parts;
  for (const Interval& other : others) {
    int64_t from_ns = other.from_ns;
    for (const Interval& known : own) {
      if (known.to_ns <= from_ns || known.from_ns >= other.to_ns) continue;
      if (known.from_ns > from_ns) {
        parts.push_back(PartOf(other, from_ns, known.from_ns));
      }
      from_ns = known.to_ns;
    }
    if (from_ns < other.to_ns) {
      parts.push_back(PartOf(other, from_ns, other.to_ns));
    }
  }
  return parts;
}

}  // namespace

bool WantsBoard(const Filter& filter, const format::PhysicalGpu& board) {
  const auto wanted = [&](uint32_t id) {
    return absl::c_linear_search(filter.devices, id);
  };
  return filter.devices.empty() ||
         (board.devices.empty() ? wanted(board.index)
                                : absl::c_any_of(board.devices, wanted));
}

Unit UnitOf(Metric metric) {
  constexpr Unit kUnits[] = {
      Unit::kShare,  Unit::kBytes,   Unit::kBytesPerSecond, Unit::kWatts,
      Unit::kJoules, Unit::kCelsius, Unit::kMegahertz,      Unit::kReal,
      Unit::kReal,   Unit::kReal};
  return kUnits[static_cast<size_t>(format::InfoOf(metric).unit)];
}

void RunningStats::Add(double value) { Add({1, value, value, value}, 1); }

void RunningStats::Add(const RunningStats& other, double part) {
  // What only the other has measured is not measured twice.
  if (count == 0) part = 1;
  count += other.count * part;
  sum += other.sum * part;
  min = std::min(min, other.min);
  max = std::max(max, other.max);
}

void PhysicalGpuTotals::Serialize(reader::Archive& archive) {
  archive(host, board.index, board.uuid, board.name, board.bus_id,
          board.devices, board.neighbours, ranks, processes, samples, figures,
          stretches, xids, busy_clock, throttling_cost_ns);
  size_t links = board.links.size();
  archive(links);
  board.links.resize(links);
  for (format::Link& link : board.links) {
    archive(link.kind, link.number, link.up, link.peer, link.peak_bytes_per_s,
            link.generation, link.width, link.max_generation, link.max_width);
  }
}

void PhysicalGpuTotals::Add(const format::Sample& sample, int64_t from_ns) {
  const int64_t ns = sample.span.duration_ns;
  const bool has_figures = absl::c_any_of(sample.values, [](const auto& value) {
    return value.metric != Metric::kLost;
  });
  if (has_figures || sample.values.empty()) ++samples;
  for (const auto& [metric, link, number] : sample.values) {
    figures[{metric, link}].Add(number);
    if (metric == Metric::kXid && number > 0 && xids.size() < kMaxXids) {
      xids.emplace(from_ns + ns, std::llround(number));
    }
  }
  const std::optional<double> use = sample[Metric::kUtilization];
  if (const std::optional<double> clock = sample[Metric::kSmClock]) {
    if (use >= kMostlyInUse) busy_clock.Add(*clock);
    const double highest =
        Max(Metric::kMaxSmClock).value_or(Max(Metric::kSmClock).value_or(0));
    if (sample[Metric::kThrottled] > 0 && *clock < highest && *clock >= 0) {
      throttling_cost_ns += static_cast<double>(ns) *
                            std::clamp(use.value_or(1), 0.0, 1.0) *
                            (1 - *clock / highest);
    }
  }
  if (ns <= 0 || (!stretches.empty() && from_ns < stretches.back().to_ns)) {
    return;
  }
  const std::optional<double> joules = sample.Joules();
  const auto length = static_cast<double>(ns);
  stretches.push_back(
      {from_ns, from_ns + ns, length, joules ? length : 0, joules.value_or(0)});
  Shorten(stretches);
}

void PhysicalGpuTotals::Add(const PhysicalGpuTotals& other) {
  const Interval known = Whole();
  for (const auto& xid : other.xids) {
    const bool seen = xid.first >= known.from_ns &&
                      xid.first <= known.to_ns + 1'000'000'000 &&
                      absl::c_any_of(xids, [&](const auto& own) {
                        return own.second == xid.second;
                      });
    if (!seen) xids.insert(xid);
  }
  absl::c_copy(Outside(stretches, other.stretches),
               std::back_inserter(stretches));
  absl::c_sort(stretches, [](const Interval& a, const Interval& b) {
    return a.from_ns < b.from_ns;
  });
  Shorten(stretches);
  const double all_ns = other.Whole().sampled_ns;
  const double part =
      all_ns > 0 ? (Whole().sampled_ns - known.sampled_ns) / all_ns : 0;
  for (const auto& [key, others] : other.figures) {
    figures[key].Add(others, part);
  }
  busy_clock.Add(other.busy_clock, part);
  samples += other.samples * part;
  throttling_cost_ns += other.throttling_cost_ns * part;
  ranks.insert(other.ranks.begin(), other.ranks.end());
  processes += other.processes;
}

const RunningStats* PhysicalGpuTotals::Of(Metric metric, uint32_t link) const {
  const auto found = figures.find({metric, link});
  return found == figures.end() ? nullptr : &found->second;
}

std::optional<double> PhysicalGpuTotals::Mean(Metric metric,
                                              uint32_t link) const {
  const RunningStats* own = Of(metric, link);
  if (own == nullptr) return std::nullopt;
  // Rounding must not take it outside the values.
  return std::clamp(own->sum / own->count, own->min, own->max);
}

std::optional<double> PhysicalGpuTotals::Max(Metric metric,
                                             uint32_t link) const {
  const RunningStats* own = Of(metric, link);
  return own == nullptr ? std::nullopt : std::optional(own->max);
}

Interval PhysicalGpuTotals::Whole() const {
  if (stretches.empty()) return {};
  Interval whole = {stretches.front().from_ns, stretches.back().to_ns};
  for (const Interval& stretch : stretches) {
    whole.sampled_ns += stretch.sampled_ns;
    whole.metered_ns += stretch.metered_ns;
    whole.joules += stretch.joules;
  }
  return whole;
}

std::string PhysicalGpuTotals::Title() const {
  return absl::StrCat("GPU ", board.index, " of ", host);
}

void PhysicalGpus::OnPhysicalGpu(const format::PhysicalGpu& board) {
  own_[board.index].board = board;
}

std::string PhysicalGpuTotals::WarningOfLoss() const {
  return absl::StrCat("the driver lost ", Title(), " after ",
                      Counted(std::llround(samples), "sample", "samples"),
                      "; its figures are of the time before");
}

void PhysicalGpus::OnSample(const format::Sample& sample) {
  if (!context_.selection().WantsTime(sample.span.start_ns)) return;
  PhysicalGpuTotals& own = own_[sample.board];
  own.board.index = sample.board;
  own.Add(sample, context_.UnixTime(sample.span.start_ns));
}

void PhysicalGpus::EndProcess(const reader::ProcessSummary& summary) {
  const format::Process& process = context_.process();
  for (auto& [index, own] : std::exchange(own_, {})) {
    const bool is_host = index == format::kHostIndex;
    if ((own.samples == 0 && own.Of(Metric::kLost) == nullptr) ||
        !(is_host || WantsBoard(context_.selection().filter, own.board))) {
      continue;
    }
    // A log does not name its host, and two may well be of two.
    own.host = process.host.empty() ? summary.file : process.host;
    if (process.rank) own.ranks = {*process.rank};
    const std::string& uuid = own.board.uuid;
    BoardKey& key =
        keys_[index] = {uuid.empty() ? own.host : process.host, uuid};
    if (uuid.empty() && !is_host) key.second = absl::StrCat(index);
    totals_.try_emplace(key, std::move(own));
  }
}

void PhysicalGpus::Merge(PhysicalGpus& later) {
  for (auto& [key, other] : later.totals_) {
    if (const auto own = totals_.find(key); own != totals_.end()) {
      own->second.Add(other);
    } else {
      totals_[key] = std::move(other);
    }
  }
}

std::vector<const PhysicalGpuTotals*> PhysicalGpus::Gpus() const {
  std::vector<const PhysicalGpuTotals*> gpus;
  for (const auto& [key, own] : totals_) {
    if (!key.second.empty()) gpus.push_back(&own);
  }
  absl::c_stable_sort(
      gpus, [](const PhysicalGpuTotals* a, const PhysicalGpuTotals* b) {
        return std::tie(a->host, a->board.index) <
               std::tie(b->host, b->board.index);
      });
  return gpus;
}

const BoardKey* PhysicalGpus::KeyOf(uint32_t index) const {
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
  return {gpu.host, Number(gpu.board.index), TextIfAny(gpu.board.uuid)};
}

}  // namespace gpuprof::analysis

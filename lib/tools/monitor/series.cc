// Converts one sample of `gpuprof monitor` into Prometheus time series: the
// telemetry of the GPUs and the host, optionally under dcgm-exporter's names
// too, and the statistics of each recording process. Series are added in order
// of importance, so that --max-series cuts off the least important.
#include "tools/monitor/series.h"

#include <cmath>
#include <map>
#include <set>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "output/text/escape.h"

namespace gpuprof::monitor {
namespace {

using format::Metric;
using format::MetricUnit;

// The most scopes (named, timed blocks), kernels or counters (values that the
// program samples) that are exported for one process.
constexpr size_t kMaxNamesPerKind = 50;
constexpr size_t kMaxLabelWidth = 200;
constexpr double kMib = 1 << 20;

// dcgm-exporter's name for a metric, without the prefix DCGM_FI_. Its value is
// gpuprof's value x `scale`.
struct DcgmName {
  format::Metric metric;
  const char* name;
  double scale = 1;
  bool is_counter = false;
};

constexpr DcgmName kDcgmNames[] = {
    {Metric::kSmClock, "DEV_SM_CLOCK"},
    {Metric::kMemoryClock, "DEV_MEM_CLOCK"},
    {Metric::kTemperature, "DEV_GPU_TEMP"},
    {Metric::kMemoryTemperature, "DEV_MEMORY_TEMP"},
    {Metric::kPower, "DEV_POWER_USAGE"},
    {Metric::kEnergy, "DEV_TOTAL_ENERGY_CONSUMPTION", 1000, true},
    {Metric::kUtilization, "DEV_GPU_UTIL", 100},
    {Metric::kMemoryUtilization, "DEV_MEM_COPY_UTIL", 100},
    {Metric::kEncoder, "DEV_ENC_UTIL", 100},
    {Metric::kDecoder, "DEV_DEC_UTIL", 100},
    {Metric::kMemoryFree, "DEV_FB_FREE", 1 / kMib},
    {Metric::kMemoryUsed, "DEV_FB_USED", 1 / kMib},
    {Metric::kMemoryReserved, "DEV_FB_RESERVED", 1 / kMib},
    {Metric::kXid, "DEV_XID_ERRORS"},
    {Metric::kPcieReplays, "DEV_PCIE_REPLAY_COUNTER", 1, true},
    {Metric::kRowsCorrectable, "DEV_CORRECTABLE_REMAPPED_ROWS", 1, true},
    {Metric::kRowsUncorrectable, "DEV_UNCORRECTABLE_REMAPPED_ROWS", 1, true},
    {Metric::kRowsFailed, "DEV_ROW_REMAP_FAILURE"},
    {Metric::kGraphicsActive, "PROF_GR_ENGINE_ACTIVE"},
    {Metric::kSmActive, "PROF_SM_ACTIVE"},
    {Metric::kSmOccupancy, "PROF_SM_OCCUPANCY"},
    {Metric::kTensorActive, "PROF_PIPE_TENSOR_ACTIVE"},
    {Metric::kDramActive, "PROF_DRAM_ACTIVE"},
    {Metric::kPcieSent, "PROF_PCIE_TX_BYTES"},
    {Metric::kPcieReceived, "PROF_PCIE_RX_BYTES"}};

// Groups series into families, and counts those that exceed the limit.
class FamilyBuilder {
 public:
  explicit FamilyBuilder(size_t max_series) : remaining_(max_series) {}

  // Adds one series. Its Prometheus type is counter if `is_counter` is set or
  // the name ends in _total, and otherwise a gauge.
  void Add(const std::string& name, absl::string_view help, Labels labels,
           double value, bool is_counter = false) {
    for (auto& [key, text] : labels) {
      text = output::TruncateMiddle(output::Printable(text), kMaxLabelWidth);
    }
    // One series is reserved for gpuprof_series_left_out. Duplicates are
    // dropped: two long labels may be equal after truncation.
    if (remaining_ <= 1 || !seen_.emplace(name, labels).second) {
      ++left_out_;
      return;
    }
    --remaining_;
    Family& family = by_name_[name];
    if (family.name.empty()) {
      family = {name, std::string(help),
                is_counter || absl::EndsWith(name, "_total")};
    }
    family.series.emplace_back(std::move(labels), value);
  }
  void LeaveOut(size_t count) { left_out_ += count; }

  std::vector<Family> Finish() && {
    std::vector<Family> all = {{"gpuprof_series_left_out",
                                "Series omitted because of a limit",
                                false,
                                {{{}, static_cast<double>(left_out_)}}}};
    for (auto& [name, family] : by_name_) all.push_back(std::move(family));
    return all;
  }

 private:
  size_t remaining_;
  size_t left_out_ = 0;
  std::map<std::string, Family> by_name_;
  std::set<std::pair<std::string, Labels>> seen_;
};

// The latest sample, except that energy is cumulative and Metric::kXid is the
// last Xid (the driver's code for a GPU error) that was seen.
std::optional<double> ExportedValue(const Device& device,
                                    format::Metric metric) {
  if (metric == Metric::kEnergy) return device.joules;
  if (metric != Metric::kXid) return device.now()[metric];
  return device.xids ? std::optional(static_cast<double>(device.last_xid))
                     : std::nullopt;
}

// Adds a series for each metric of a GPU or the host. As Prometheus recommends,
// values are in base units, and the name ends in the unit.
void AddDevice(const Device& device, FamilyBuilder& out) {
  // Indexed by MetricUnit.
  constexpr const char* kUnitSuffixes[] = {
      "_ratio", "_bytes",        "_bytes_per_second",
      "_watts", "_joules_total", "_celsius",
      "_hertz", "_total",        "",
      ""};
  const format::PhysicalGpu& gpu = device.info;
  Labels labels;
  if (!device.is_host()) {
    labels = {{"gpu", absl::StrCat(gpu.index)},
              {"uuid", gpu.uuid},
              {"model", gpu.name}};
    if (!device.host.empty()) labels.emplace_back("host", device.host);
  }
  for (const format::MetricInfo& info : format::AllMetrics()) {
    const std::optional<double> value = ExportedValue(device, info.metric);
    if (!value) continue;
    const absl::string_view key = info.metric == Metric::kXid
                                      ? "last_xid"
                                      : absl::StripPrefix(info.key, "host_");
    // Prometheus reserves the suffix _total for values that only increase, so
    // memory_total is exported as memory_size.
    out.Add(absl::StrCat(device.is_host() ? "gpuprof_host_" : "gpuprof_gpu_",
                         absl::EndsWith(key, "_total") ? "memory_size" : key,
                         kUnitSuffixes[static_cast<size_t>(info.unit)]),
            info.meaning, labels,
            *value * (info.unit == MetricUnit::kMegahertz ? 1e6 : 1));
  }
  if (device.xids) {
    out.Add("gpuprof_gpu_xids_total", "Xid errors that the driver reported",
            labels, static_cast<double>(*device.xids));
  }
}

// Repeats a GPU's metrics with the names, labels and units of NVIDIA's
// dcgm-exporter, so that dashboards made for it work.
void AddDcgmSeries(const Device& gpu, const std::string& host,
                   FamilyBuilder& out) {
  const format::PhysicalGpu& info = gpu.info;
  for (const auto& [metric, name, scale, is_counter] : kDcgmNames) {
    const std::optional<double> value = ExportedValue(gpu, metric);
    if (!value) continue;
    out.Add(absl::StrCat("DCGM_FI_", name), format::InfoOf(metric).meaning,
            {{"gpu", absl::StrCat(info.index)},
             {"UUID", info.uuid},
             {"pci_bus_id", info.bus_id},
             {"device", absl::StrCat("nvidia", info.index)},
             {"modelName", info.name},
             // Versions of dcgm-exporter differ in the spelling of this label.
             {"Hostname", host},
             {"hostname", host},
             {"DCGM_FI_DRIVER_VERSION", info.driver}},
            scale == 100 ? std::round(*value * scale) : *value * scale,
            is_counter);
  }
}

Labels ProcessLabels(const format::Process& process, const char* key,
                     const std::string& value) {
  Labels labels = {{"pid", absl::StrCat(process.pid)},
                   {"program", process.program},
                   {key, value}};
  if (process.rank) labels.emplace_back("rank", absl::StrCat(*process.rank));
  return labels;
}

void AddLossesAndCounters(const Activity& total, FamilyBuilder& out) {
  for (const auto& [kind, count] : total.DroppedByKind()) {
    out.Add("gpuprof_dropped_events_total", "Events that a recording dropped",
            ProcessLabels(total.process, "kind", kind),
            static_cast<double>(count));
  }
  size_t added = 0;
  for (const auto& [name, value] : total.counters) {
    if (++added > kMaxNamesPerKind) {
      return out.LeaveOut(total.counters.size() - kMaxNamesPerKind);
    }
    out.Add("gpuprof_program_value", "The latest sample of a program's counter",
            ProcessLabels(total.process, "name", name), value);
  }
}

// Adds the scopes and kernels of all processes in descending order of time, so
// that the series limit cuts off the least important. Each name takes two
// series, its time and its count.
void AddBusiest(const std::vector<Recording>& recordings, FamilyBuilder& out) {
  struct Entry {
    const format::Process* process;
    const char* kind;
    std::pair<std::string, TimeTotal> named;
  };
  std::vector<Entry> entries;
  for (const Recording& recording : recordings) {
    const Activity& total = recording.total;
    for (const auto& [kind, all] : {std::pair("scope", &total.scopes),
                                    std::pair("kernel", &total.kernels)}) {
      out.LeaveOut(2 * (all->size() - std::min(all->size(), kMaxNamesPerKind)));
      for (auto& named : Busiest(*all, kMaxNamesPerKind)) {
        entries.push_back({&total.process, kind, std::move(named)});
      }
    }
  }
  absl::c_stable_sort(entries, [](const Entry& a, const Entry& b) {
    return a.named.second.ns > b.named.second.ns;
  });
  for (const auto& [process, kind, named] : entries) {
    const Labels labels = ProcessLabels(*process, "name", named.first);
    out.Add(absl::StrCat("gpuprof_", kind, "_seconds_total"),
            absl::StrCat("Total time in a ", kind), labels,
            static_cast<double>(named.second.ns) / 1e9);
    out.Add(absl::StrCat("gpuprof_", kind, "_runs_total"),
            absl::StrCat("How often a ", kind, " has ended"), labels,
            static_cast<double>(named.second.count));
  }
}

void AddJob(const Frame& frame, FamilyBuilder& out) {
  const Job& job = *frame.job;
  const Speed speed = Speed::Of(job);
  if (speed.step_ns) {
    out.Add("gpuprof_job_step_seconds",
            "The median over the ranks of the latest step time", {},
            *speed.step_ns / 1e9);
  }
  if (speed.efficiency) {
    out.Add("gpuprof_job_efficiency_ratio",
            "The ranks' share of time outside communication", {},
            *speed.efficiency);
  }
  using enum Rank::State;
  for (const Rank::State state :
       {kRunning, kWaiting, kSilent, kDied, kFinished}) {
    out.Add("gpuprof_job_ranks", "The number of ranks in a state",
            {{"state", NameOf(state)}},
            static_cast<double>(
                std::ranges::count(job.ranks(), state, &Rank::state)));
  }
  for (const Alert& alert : frame.job_alerts) {
    out.Add("gpuprof_job_alert", "An alert that is firing",
            {{"alert", alert.name},
             {"rank", alert.rank ? absl::StrCat(*alert.rank) : ""},
             {"host", alert.host},
             {"scope", alert.scope}},
            1);
  }
}

void AddRanks(const Job& job, FamilyBuilder& out) {
  for (const Rank* rank : job.ranks()) {
    if (const std::optional<double> efficiency = Speed::Of(*rank).efficiency) {
      out.Add("gpuprof_rank_efficiency_ratio",
              "A rank's share of time outside communication",
              {{"rank", absl::StrCat(rank->number())},
               {"host", rank->tail.process().host}},
              *efficiency);
    }
  }
}

}  // namespace

std::vector<Family> BuildFamilies(const Frame& frame,
                                  const SeriesOptions& options) {
  FamilyBuilder out(options.max_series);
  // If the driver hangs, sampling stops but the server keeps serving the old
  // values. This timestamp lets a Prometheus alert detect that.
  out.Add("gpuprof_sampled_timestamp_seconds", "When these values were taken",
          {}, absl::ToDoubleSeconds(frame.time - absl::UnixEpoch()));
  if (frame.job != nullptr) AddJob(frame, out);
  for (const Device& device : frame.devices) {
    AddDevice(device, out);
    if (options.dcgm_names && !device.is_host()) {
      AddDcgmSeries(device, device.host.empty() ? frame.subject : device.host,
                    out);
    }
  }
  for (const Recording& recording : frame.recordings) {
    AddLossesAndCounters(recording.total, out);
  }
  if (frame.job != nullptr) AddRanks(*frame.job, out);
  AddBusiest(frame.recordings, out);
  return std::move(out).Finish();
}

}  // namespace gpuprof::monitor

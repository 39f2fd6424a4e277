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

constexpr size_t kMaxNamesOfKind = 50;
constexpr size_t kMaxLabelWidth = 200;
constexpr double kMib = 1 << 20;

struct DcgmName {
  format::Metric metric;
  const char* name;
  double times = 1;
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

class Families {
 public:
  explicit Families(size_t most) : room_(most) {}

  // A name that ends in _total is a counter's.
  void Add(const std::string& name, absl::string_view help, Labels labels,
           double value, bool is_counter = false) {
    for (auto& [key, text] : labels) {
      text = output::FitEnds(output::Printable(text), kMaxLabelWidth);
    }
    // Two long names may have been cut to one.
    if (room_ <= 1 || !seen_.emplace(name, labels).second) {
      ++left_out_;
      return;
    }
    --room_;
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
                                "Series beyond the bounds",
                                false,
                                {{{}, static_cast<double>(left_out_)}}}};
    for (auto& [name, family] : by_name_) all.push_back(std::move(family));
    return all;
  }

 private:
  size_t room_;
  size_t left_out_ = 0;
  std::map<std::string, Family> by_name_;
  std::set<std::pair<std::string, Labels>> seen_;
};

std::optional<double> ValueOf(const Watched& watched, format::Metric metric) {
  if (metric == Metric::kEnergy) return watched.joules;
  if (metric != Metric::kXid) return watched.now()[metric];
  return watched.xids ? std::optional(static_cast<double>(watched.last_xid))
                      : std::nullopt;
}

void AddWatched(const Watched& watched, Families& out) {
  constexpr const char* kEndings[] = {
      "_ratio", "_bytes",        "_bytes_per_second",
      "_watts", "_joules_total", "_celsius",
      "_hertz", "_total",        "",
      ""};
  const format::PhysicalGpu& board = watched.board;
  Labels labels;
  if (!watched.is_host()) {
    labels = {{"gpu", absl::StrCat(board.index)},
              {"uuid", board.uuid},
              {"model", board.name}};
  }
  for (const format::MetricInfo& info : format::AllMetrics()) {
    const std::optional<double> value = ValueOf(watched, info.metric);
    if (!value) continue;
    const absl::string_view key = info.metric == Metric::kXid
                                      ? "last_xid"
                                      : absl::StripPrefix(info.key, "host_");
    out.Add(absl::StrCat(watched.is_host() ? "gpuprof_host_" : "gpuprof_gpu_",
                         absl::EndsWith(key, "_total") ? "memory_size" : key,
                         kEndings[static_cast<size_t>(info.unit)]),
            info.meaning, labels,
            *value * (info.unit == MetricUnit::kMegahertz ? 1e6 : 1));
  }
  if (watched.xids) {
    out.Add("gpuprof_gpu_xids_total", "Errors that the driver has reported",
            labels, static_cast<double>(*watched.xids));
  }
}

void AddAsDcgm(const Watched& gpu, const std::string& host, Families& out) {
  const format::PhysicalGpu& board = gpu.board;
  for (const auto& [metric, name, times, is_counter] : kDcgmNames) {
    const std::optional<double> value = ValueOf(gpu, metric);
    if (!value) continue;
    out.Add(absl::StrCat("DCGM_FI_", name), format::InfoOf(metric).meaning,
            {{"gpu", absl::StrCat(board.index)},
             {"UUID", board.uuid},
             {"pci_bus_id", board.bus_id},
             {"device", absl::StrCat("nvidia", board.index)},
             {"modelName", board.name},
             // dcgm-exporter has had both spellings.
             {"Hostname", host},
             {"hostname", host},
             {"DCGM_FI_DRIVER_VERSION", board.driver}},
            times == 100 ? std::round(*value * times) : *value * times,
            is_counter);
  }
}

Labels LabelsOf(const format::Process& process, const char* key,
                const std::string& value) {
  Labels labels = {{"pid", absl::StrCat(process.pid)},
                   {"program", process.program},
                   {key, value}};
  if (process.rank) labels.emplace_back("rank", absl::StrCat(*process.rank));
  return labels;
}

void AddLossesAndCounters(const Activity& total, Families& out) {
  for (const auto& [kind, count] : total.DroppedByKind()) {
    out.Add("gpuprof_dropped_events_total", "What a recording has lost",
            LabelsOf(total.process, "kind", kind), static_cast<double>(count));
  }
  size_t added = 0;
  for (const auto& [name, value] : total.counters) {
    if (++added > kMaxNamesOfKind) {
      return out.LeaveOut(total.counters.size() - kMaxNamesOfKind);
    }
    out.Add("gpuprof_program_value", "The latest sample of a program's counter",
            LabelsOf(total.process, "name", name), value);
  }
}

void AddBusiest(const std::vector<Recording>& recordings, Families& out) {
  struct Entry {
    const format::Process* process;
    const char* kind;
    std::pair<std::string, Busy> named;
  };
  std::vector<Entry> entries;
  for (const Recording& recording : recordings) {
    const Activity& total = recording.total;
    for (const auto& [kind, all] : {std::pair("scope", &total.scopes),
                                    std::pair("kernel", &total.kernels)}) {
      out.LeaveOut(2 * (all->size() - std::min(all->size(), kMaxNamesOfKind)));
      for (auto& named : Busiest(*all, kMaxNamesOfKind)) {
        entries.push_back({&total.process, kind, std::move(named)});
      }
    }
  }
  absl::c_stable_sort(entries, [](const Entry& a, const Entry& b) {
    return a.named.second.ns > b.named.second.ns;
  });
  for (const auto& [process, kind, named] : entries) {
    const Labels labels = LabelsOf(*process, "name", named.first);
    out.Add(absl::StrCat("gpuprof_", kind, "_seconds_total"),
            absl::StrCat("Time in a ", kind), labels,
            static_cast<double>(named.second.ns) / 1e9);
    out.Add(absl::StrCat("gpuprof_", kind, "_runs_total"),
            absl::StrCat("How often a ", kind, " has ended"), labels,
            static_cast<double>(named.second.count));
  }
}

}  // namespace

std::vector<Family> FamiliesOf(const Moment& moment,
                               const SeriesOptions& options) {
  Families out(options.most);
  // A driver that hangs stops the sampling, and not the serving.
  out.Add("gpuprof_sampled_timestamp_seconds", "When these values were taken",
          {}, absl::ToDoubleSeconds(moment.time - absl::UnixEpoch()));
  for (const Watched& watched : moment.machine.all()) {
    AddWatched(watched, out);
    if (options.dcgm_names && !watched.is_host()) {
      AddAsDcgm(watched, moment.machine.name(), out);
    }
  }
  for (const Recording& recording : moment.recordings) {
    AddLossesAndCounters(recording.total, out);
  }
  AddBusiest(moment.recordings, out);
  return std::move(out).Finish();
}

}  // namespace gpuprof::monitor

// Sorts GPU utilization, memory use, telemetry and counter samples into equal
// time bins, and encodes the bins as JSON for the charts in the section "Over
// time" of the HTML report.
#include "output/html/time_series.h"

#include <algorithm>
#include <cmath>

#include "analysis/timeline/telemetry_tracks.h"
#include "output/html/page.h"

namespace gpuprof::output {
namespace {

using analysis::BusyTimes;

constexpr int64_t kMaxBins = 500;
constexpr size_t kMaxSeries = 256;

}  // namespace

TimeSeries::TimeSeries(int64_t first_ns, int64_t last_ns)
    : first_ns_(first_ns),
      bin_ns_((last_ns - first_ns) / kMaxBins + 1),
      bin_count_((last_ns - first_ns) / bin_ns_ + 1) {}

size_t TimeSeries::BinOf(int64_t time_ns) const {
  return std::min<size_t>(std::max<int64_t>(time_ns - first_ns_, 0) / bin_ns_,
                          bin_count_ - 1);
}

void TimeSeries::AddUtilization(size_t process, uint32_t device,
                                int64_t from_ns, int64_t to_ns,
                                analysis::WorkKinds running) {
  std::vector<BusyTimes>& bins = gpus_[{process, device}];
  bins.resize(bin_count_);
  for (size_t bin = BinOf(from_ns); bin <= BinOf(to_ns); ++bin) {
    const int64_t start_ns = first_ns_ + static_cast<int64_t>(bin) * bin_ns_;
    bins[bin].Add(running,
                  std::max<int64_t>(std::min(to_ns, start_ns + bin_ns_) -
                                        std::max(from_ns, start_ns),
                                    0));
  }
}

void TimeSeries::AddValue(const analysis::SlicedProcess& process,
                          const analysis::Slice& slice) {
  const auto* bytes = std::get_if<int64_t>(&slice.detail);
  const double value = bytes != nullptr ? static_cast<double>(*bytes)
                                        : std::get<double>(slice.detail);
  const std::pair key(process.index, slice.track);
  if (!std::isfinite(value)) {
    // Telemetry marks the end of its samples with NaN. Other values that are
    // not finite are ignored.
    const auto found = series_.find(key);
    if (found == series_.end() || !found->second.is_telemetry) return;
    std::optional<Bin>& bin = found->second.bins[BinOf(slice.start_ns)];
    if (bin) bin->last = value;
    return;
  }
  if (series_.size() == kMaxSeries && !series_.contains(key)) {
    has_omitted_series_ = true;
    return;
  }
  Series& series = series_[key];
  if (series.bins.empty()) {
    series = {process.names[slice.name], decltype(series.bins)(bin_count_),
              process.names.DomainOf(slice.name) == analysis::kTelemetryDomain};
  }
  std::optional<Bin>& bin = series.bins[BinOf(slice.start_ns)];
  if (!bin) bin = {value, value, slice.start_ns, value};
  bin->min = std::min(bin->min, value);
  bin->max = std::max(bin->max, value);
  if (slice.start_ns >= bin->last_ns) {
    bin = {bin->min, bin->max, slice.start_ns, value};
  }
}

json::Encoded TimeSeries::Encode() const {
  // The charts are ordered by process, and within a process as they are added.
  std::multimap<size_t, json::Encoded> charts;
  const auto add_chart = [&](size_t process, std::string title,
                             absl::string_view kind,
                             const json::Encoded& bins) {
    if (titles_.size() > 1) title = titles_.at(process) + ", " + title;
    json::Object chart;
    chart.Add("title", PageText(title)).Add("kind", kind).Add("bins", bins);
    charts.emplace(process, chart.Finish());
  };
  const auto per_mille = [this](int64_t ns) {
    return std::llround(1000.0 * static_cast<double>(ns) /
                        static_cast<double>(bin_ns_));
  };
  // A utilization bin is [observed, compute, communication only, copies only],
  // each in thousandths of the bin's length. "Observed" is the busy plus the
  // idle time. The last two are the "exposed" times of BusyTimes, in which no
  // computation ran.
  const auto encode_utilization = [&](const BusyTimes& bin) {
    const int64_t compute_ns =
        bin.busy_ns - bin.exposed_comm_ns - bin.exposed_transfer_ns;
    return std::array{per_mille(bin.span_ns), per_mille(compute_ns),
                      per_mille(bin.exposed_comm_ns),
                      per_mille(bin.exposed_transfer_ns)};
  };
  for (const auto& [key, bins] : gpus_) {
    const auto [process, device] = key;
    add_chart(process,
              device == format::kNoId ? "GPU" : absl::StrCat("GPU ", device),
              "utilization", json::Array(bins, encode_utilization));
  }
  // A bin of values is [min, max, last], or null if it has no samples.
  const auto encode_values = [](const std::optional<Bin>& bin) {
    if (!bin) return json::Encoded();
    return json::Writer()
        .Write(std::array{bin->min, bin->max, bin->last})
        .Take();
  };
  for (const auto& [key, series] : series_) {
    const auto& [process, track] = key;
    const char* kind = series.is_telemetry ? "telemetry" : "counter";
    if (track.kind == analysis::Track::kMemory) kind = "memory";
    add_chart(process, series.name, kind,
              json::Array(series.bins, encode_values));
  }
  const auto chart_of = [](const auto& entry) { return entry.second; };
  return json::Object()
      .Add("binNs", bin_ns_)
      .Add("hasOmitted", has_omitted_series_)
      .Add("strips", json::Array(charts, chart_of))
      .Finish();
}

}  // namespace gpuprof::output

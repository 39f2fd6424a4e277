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
      bins_((last_ns - first_ns) / bin_ns_ + 1) {}

size_t TimeSeries::BinOf(int64_t time_ns) const {
  return std::min<size_t>(std::max<int64_t>(time_ns - first_ns_, 0) / bin_ns_,
                          bins_ - 1);
}

void TimeSeries::AddUse(size_t process, uint32_t device, int64_t from_ns,
                     int64_t to_ns, analysis::Running running) {
  std::vector<BusyTimes>& bins = gpus_[{process, device}];
  bins.resize(bins_);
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
  const std::pair key(process.index, slice.lane);
  if (!std::isfinite(value)) {
    const auto found = series_.find(key);
    if (found == series_.end() || !found->second.sampled) return;
    std::optional<Extremes>& bin = found->second.bins[BinOf(slice.start_ns)];
    if (bin) bin->last = value;
    return;
  }
  if (series_.size() == kMaxSeries && !series_.contains(key)) {
    series_left_out_ = true;
    return;
  }
  Series& series = series_[key];
  if (series.bins.empty()) {
    series = {process.names[slice.name], decltype(series.bins)(bins_),
              process.names.DomainOf(slice.name) == analysis::kTelemetryDomain};
  }
  std::optional<Extremes>& bin = series.bins[BinOf(slice.start_ns)];
  if (!bin) bin = {value, value, slice.start_ns, value};
  bin->least = std::min(bin->least, value);
  bin->most = std::max(bin->most, value);
  if (slice.start_ns >= bin->last_ns) {
    bin = {bin->least, bin->most, slice.start_ns, value};
  }
}

std::string TimeSeries::Json() const {
  std::multimap<size_t, std::string> by_process;
  const auto title_of = [this](size_t process, const std::string& what) {
    return PageText(titles_.size() > 1
                        ? absl::StrCat(titles_.at(process), ", ", what)
                        : what);
  };
  for (const auto& [key, bins] : gpus_) {
    // In thousandths of the bin: its known time, and the three kinds of use.
    const std::string shares = json::Array(bins, [this](const BusyTimes& bin) {
      const int64_t compute_ns =
          bin.busy_ns - bin.exposed_comm_ns - bin.exposed_transfer_ns;
      return json::Array(
          std::array{bin.span_ns, compute_ns, bin.exposed_comm_ns,
                     bin.exposed_transfer_ns},
          [this](int64_t ns) {
            return std::llround(1000.0 * static_cast<double>(ns) /
                                static_cast<double>(bin_ns_));
          });
    });
    const std::string gpu =
        key.second == format::kNoId ? "GPU" : absl::StrCat("GPU ", key.second);
    by_process.emplace(key.first, json::Object()
                                      .Add("title", title_of(key.first, gpu))
                                      .AddText("kind", "use")
                                      .Add("bins", shares)
                                      .str());
  }
  for (const auto& [key, series] : series_) {
    const char* kind = series.sampled ? "sampled" : "counter";
    const std::string values =
        json::Array(series.bins, [](const std::optional<Extremes>& bin) {
          return bin ? json::Array(std::array{bin->least, bin->most, bin->last},
                                   json::Of)
                     : "null";
        });
    by_process.emplace(
        key.first,
        json::Object()
            .Add("title", title_of(key.first, series.name))
            .AddText("kind", key.second.kind == analysis::Track::kMemory
                                 ? "memory"
                                 : kind)
            .Add("bins", values)
            .str());
  }
  return json::Object()
      .Add("bin", bin_ns_)
      .Add("leftOut", json::Of(series_left_out_))
      .Add("strips",
           json::Array(by_process,
                       [](const auto& strip) { return strip.second; }))
      .str();
}

}  // namespace gpuprof::output

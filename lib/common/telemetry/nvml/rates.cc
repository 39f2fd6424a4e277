#include "common/telemetry/nvml/rates.h"

#include <cmath>
#include <memory>
#include <utility>

#include "common/clock/ticks.h"

namespace gpuprof::telemetry {
namespace {

using format::Link;
using format::Metric;

// NVML wants over 100 ms between two readings of activity.
constexpr int64_t kMinFullNs = 120'000'000;
constexpr int64_t kMinPcieNs = 20'000'000;
constexpr double kFastestLink = 1e12;
constexpr Metric kPcie[] = {Metric::kPcieSent, Metric::kPcieReceived};
constexpr Metric kNvlink[] = {Metric::kNvlinkSent, Metric::kNvlinkReceived};

double PeakOf(const Link& link) {
  return link.peak_bytes_per_s == 0
             ? kFastestLink
             : static_cast<double>(link.peak_bytes_per_s);
}

}  // namespace

Rates::~Rates() {
  for (nvmlGpmSample_t reading : readings_) {
    if (reading != nullptr) device_.nvml().GpmSampleFree(reading);
  }
}

void Rates::AddActivity(format::Sample& sample) {
  constexpr std::pair<unsigned, Metric> kWanted[] = {
      {NVML_GPM_METRIC_GRAPHICS_UTIL, Metric::kGraphicsActive},
      {NVML_GPM_METRIC_SM_UTIL, Metric::kSmActive},
      {NVML_GPM_METRIC_SM_OCCUPANCY, Metric::kSmOccupancy},
      {NVML_GPM_METRIC_ANY_TENSOR_UTIL, Metric::kTensorActive},
      {NVML_GPM_METRIC_DRAM_BW_UTIL, Metric::kDramActive},
      {NVML_GPM_METRIC_PCIE_TX_PER_SEC, Metric::kPcieSent},
      {NVML_GPM_METRIC_PCIE_RX_PER_SEC, Metric::kPcieReceived}};
  const Nvml& nvml = device_.nvml();
  if (readings_[0] == nullptr) {
    nvmlGpmSupport_t support = {.version = NVML_GPM_SUPPORT_VERSION};
    if (!device_.Ask(nvml.GpmQueryDeviceSupport, &support) ||
        support.isSupportedDevice == 0) {
      return;
    }
    for (nvmlGpmSample_t& reading : readings_) nvml.GpmSampleAlloc(&reading);
  }
  if (readings_[0] == nullptr || readings_[1] == nullptr) return;
  std::swap(readings_[0], readings_[1]);
  const bool had_one =
      std::exchange(has_reading_, device_.Ask(nvml.GpmSampleGet, readings_[1]));
  if (!had_one || !has_reading_) return;

  const auto request = std::make_unique<nvmlGpmMetricsGet_t>();
  request->version = NVML_GPM_METRICS_GET_VERSION;
  request->sample1 = readings_[0];
  request->sample2 = readings_[1];
  for (const auto& [id, metric] : kWanted) {
    request->metrics[request->numMetrics++].metricId = id;
  }
  if (nvml.GpmMetricsGet(request.get()) != NVML_SUCCESS) return;
  for (size_t i = 0; i < std::size(kWanted); ++i) {
    const nvmlGpmMetric_t& got = request->metrics[i];
    const Metric metric = kWanted[i].second;
    if (got.nvmlReturn != NVML_SUCCESS || !std::isfinite(got.value) ||
        got.value < 0) {
      continue;
    }
    const bool is_pcie = metric >= Metric::kPcieSent;
    activity_has_pcie_ |= is_pcie;
    sample.Set(metric, is_pcie ? got.value * (1 << 20) : got.value / 100);
  }
}

void Rates::AddNvlinks(format::Sample& sample, const format::PhysicalGpu& board) {
  constexpr double kKib = 1024;
  std::vector<Device::Field> fields;
  std::vector<const Link*> links;
  for (const Link& link : board.links) {
    if (link.kind != Link::kNvlink || !link.up) continue;
    fields.push_back({NVML_FI_DEV_NVLINK_THROUGHPUT_DATA_TX, link.number});
    fields.push_back({NVML_FI_DEV_NVLINK_THROUGHPUT_DATA_RX, link.number});
    links.push_back(&link);
  }
  device_.Read(absl::MakeSpan(fields));
  const int64_t now_ns = common::NowNs();
  for (size_t way = 0; way < 2 && !links.empty(); ++way) {
    double sum = 0;
    bool whole = true;
    for (size_t i = 0; i < links.size(); ++i) {
      const auto grown = nvlinks_[links[i]->number][way].Read(
          fields[2 * i + way].value, now_ns, 2 * PeakOf(*links[i]) / kKib);
      whole &= grown.has_value();
      if (!grown) continue;
      sample.Set(kNvlink[way], grown->per_second() * kKib, links[i]->number);
      sum += grown->per_second() * kKib;
    }
    if (whole) sample.Set(kNvlink[way], sum);
  }
}

void Rates::AddPcie(format::Sample& sample, const format::PhysicalGpu& board,
                    Depth depth) {
  const bool known = !board.links.empty() && board.links[0].kind == Link::kPcie;
  Device::Field counts[] = {{NVML_FI_DEV_PCIE_COUNT_TX_BYTES},
                            {NVML_FI_DEV_PCIE_COUNT_RX_BYTES}};
  device_.Read(absl::MakeSpan(counts));
  const int64_t now_ns = common::NowNs();
  const bool first = std::exchange(pcie_ns_, now_ns) == 0;
  for (size_t way = 0; way < 2; ++way) {
    if (const auto grown =
            pcie_[way].Read(counts[way].value, now_ns,
                            known ? PeakOf(board.links[0]) : kFastestLink)) {
      sample.Set(kPcie[way], grown->per_second());
    } else if (depth == Depth::kThorough && !first) {
      // It watches for 20 ms.
      const auto kilobytes = device_.Get<unsigned>(
          device_.nvml().DeviceGetPcieThroughput,
          way == 0 ? NVML_PCIE_UTIL_TX_BYTES : NVML_PCIE_UTIL_RX_BYTES);
      if (kilobytes) sample.Set(kPcie[way], *kilobytes * 1024.0);
    }
  }
}

void Rates::AddTo(format::Sample& sample, const format::PhysicalGpu& board,
                  Depth depth) {
  if (depth != Depth::kQuick && common::NowNs() - full_ns_ >= kMinFullNs) {
    AddActivity(sample);
    AddNvlinks(sample, board);
    full_ns_ = common::NowNs();
  }
  if (!activity_has_pcie_ && common::NowNs() - pcie_ns_ >= kMinPcieNs) {
    AddPcie(sample, board, depth);
  }
}

}  // namespace gpuprof::telemetry

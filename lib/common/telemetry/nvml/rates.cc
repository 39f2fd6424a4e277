// Computes the GPU metrics that need two NVML readings: PCIe and NVLink
// throughput from byte counters, and the activity of SMs, tensor cores and DRAM
// from NVML's GPU Performance Monitoring (GPM).
#include "common/telemetry/nvml/rates.h"

#include <cmath>
#include <memory>
#include <utility>

#include "common/clock/ticks.h"

namespace gpuprof::telemetry {
namespace {

using format::Link;
using format::Metric;

// NVML requires more than 100 ms between two GPM samples.
constexpr int64_t kMinGpmIntervalNs = 120'000'000;
constexpr int64_t kMinPcieIntervalNs = 20'000'000;
// In bytes per second. Used when a link's peak rate is unknown.
constexpr double kMaxLinkRate = 1e12;
constexpr Metric kPcie[] = {Metric::kPcieSent, Metric::kPcieReceived};
constexpr Metric kNvlink[] = {Metric::kNvlinkSent, Metric::kNvlinkReceived};

double PeakOf(const Link& link) {
  return link.peak_bytes_per_s == 0
             ? kMaxLinkRate
             : static_cast<double>(link.peak_bytes_per_s);
}

}  // namespace

Rates::~Rates() {
  for (nvmlGpmSample_t gpm : gpm_samples_) {
    if (gpm != nullptr) device_.nvml().GpmSampleFree(gpm);
  }
}

void Rates::AddGpmMetrics(format::Sample& sample) {
  constexpr std::pair<unsigned, Metric> kGpmMetrics[] = {
      {NVML_GPM_METRIC_GRAPHICS_UTIL, Metric::kGraphicsActive},
      {NVML_GPM_METRIC_SM_UTIL, Metric::kSmActive},
      {NVML_GPM_METRIC_SM_OCCUPANCY, Metric::kSmOccupancy},
      {NVML_GPM_METRIC_ANY_TENSOR_UTIL, Metric::kTensorActive},
      {NVML_GPM_METRIC_DRAM_BW_UTIL, Metric::kDramActive},
      {NVML_GPM_METRIC_PCIE_TX_PER_SEC, Metric::kPcieSent},
      {NVML_GPM_METRIC_PCIE_RX_PER_SEC, Metric::kPcieReceived}};
  const Nvml& nvml = device_.nvml();
  if (gpm_samples_[0] == nullptr) {
    nvmlGpmSupport_t support = {.version = NVML_GPM_SUPPORT_VERSION};
    if (!device_.Query(nvml.GpmQueryDeviceSupport, &support) ||
        support.isSupportedDevice == 0) {
      return;
    }
    for (nvmlGpmSample_t& gpm : gpm_samples_) nvml.GpmSampleAlloc(&gpm);
  }
  if (gpm_samples_[0] == nullptr || gpm_samples_[1] == nullptr) return;
  std::swap(gpm_samples_[0], gpm_samples_[1]);
  const bool had_sample = std::exchange(
      has_gpm_sample_, device_.Query(nvml.GpmSampleGet, gpm_samples_[1]));
  if (!had_sample || !has_gpm_sample_) return;

  const auto request = std::make_unique<nvmlGpmMetricsGet_t>();
  request->version = NVML_GPM_METRICS_GET_VERSION;
  request->sample1 = gpm_samples_[0];
  request->sample2 = gpm_samples_[1];
  for (const auto& [id, metric] : kGpmMetrics) {
    request->metrics[request->numMetrics++].metricId = id;
  }
  if (nvml.GpmMetricsGet(request.get()) != NVML_SUCCESS) return;
  for (size_t i = 0; i < std::size(kGpmMetrics); ++i) {
    const nvmlGpmMetric_t& result = request->metrics[i];
    const Metric metric = kGpmMetrics[i].second;
    if (result.nvmlReturn != NVML_SUCCESS || !std::isfinite(result.value) ||
        result.value < 0) {
      continue;
    }
    // Of the metrics above, the two for PCIe come last in format::Metric.
    const bool is_pcie = metric >= Metric::kPcieSent;
    gpm_has_pcie_ |= is_pcie;
    // GPM reports PCIe rates in MiB/s, and the other metrics in percent.
    sample.Set(metric, is_pcie ? result.value * (1 << 20) : result.value / 100);
  }
}

// Adds the rate of each active link and, if every link has one, their sum.
// NVML's counters are in KiB. An increase at more than twice the link's peak
// rate is taken for a reset of the counter.
void Rates::AddNvlinks(format::Sample& sample, const format::PhysicalGpu& gpu) {
  constexpr double kKib = 1024;
  std::vector<Device::Field> fields;
  std::vector<const Link*> links;
  for (const Link& link : gpu.links) {
    if (link.kind != Link::kNvlink || !link.up) continue;
    fields.push_back({NVML_FI_DEV_NVLINK_THROUGHPUT_DATA_TX, link.number});
    fields.push_back({NVML_FI_DEV_NVLINK_THROUGHPUT_DATA_RX, link.number});
    links.push_back(&link);
  }
  device_.Read(absl::MakeSpan(fields));
  const int64_t now_ns = common::NowNs();
  for (size_t dir = 0; dir < 2 && !links.empty(); ++dir) {
    double sum = 0;
    bool has_all_links = true;
    for (size_t i = 0; i < links.size(); ++i) {
      const auto increase = nvlinks_[links[i]->number][dir].Read(
          fields[2 * i + dir].value, now_ns, 2 * PeakOf(*links[i]) / kKib);
      has_all_links &= increase.has_value();
      if (!increase) continue;
      sample.Set(kNvlink[dir], increase->per_second() * kKib, links[i]->number);
      sum += increase->per_second() * kKib;
    }
    if (has_all_links) sample.Set(kNvlink[dir], sum);
  }
}

// Adds the PCIe rates from the GPU's byte counters. If those give no rate,
// Depth::kThorough has NVML measure it instead, except in the first sample,
// which has no rates. DescribeGpu lists the PCIe link first.
void Rates::AddPcie(format::Sample& sample, const format::PhysicalGpu& gpu,
                    Depth depth) {
  const bool has_link = !gpu.links.empty() && gpu.links[0].kind == Link::kPcie;
  Device::Field counts[] = {{NVML_FI_DEV_PCIE_COUNT_TX_BYTES},
                            {NVML_FI_DEV_PCIE_COUNT_RX_BYTES}};
  device_.Read(absl::MakeSpan(counts));
  const int64_t now_ns = common::NowNs();
  const bool is_first = std::exchange(pcie_ns_, now_ns) == 0;
  for (size_t dir = 0; dir < 2; ++dir) {
    if (const auto increase =
            pcie_[dir].Read(counts[dir].value, now_ns,
                            has_link ? PeakOf(gpu.links[0]) : kMaxLinkRate)) {
      sample.Set(kPcie[dir], increase->per_second());
    } else if (depth == Depth::kThorough && !is_first) {
      // The fallback when the byte counters give no rate. Each call blocks for
      // 20 ms.
      const auto kilobytes = device_.Get<unsigned>(
          device_.nvml().DeviceGetPcieThroughput,
          dir == 0 ? NVML_PCIE_UTIL_TX_BYTES : NVML_PCIE_UTIL_RX_BYTES);
      if (kilobytes) sample.Set(kPcie[dir], *kilobytes * 1024.0);
    }
  }
}

void Rates::AddTo(format::Sample& sample, const format::PhysicalGpu& gpu,
                  Depth depth) {
  if (depth != Depth::kQuick &&
      common::NowNs() - gpm_ns_ >= kMinGpmIntervalNs) {
    AddGpmMetrics(sample);
    AddNvlinks(sample, gpu);
    gpm_ns_ = common::NowNs();
  }
  if (!gpm_has_pcie_ && common::NowNs() - pcie_ns_ >= kMinPcieIntervalNs) {
    AddPcie(sample, gpu, depth);
  }
}

}  // namespace gpuprof::telemetry

// Samples this machine's GPUs (through NVML) and its host for `gpuprof
// monitor`. For each device it keeps the latest samples, and running totals of
// energy and Xid errors.
#include "tools/monitor/machine.h"

#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "analysis/telemetry/physical_gpus.h"
#include "analysis/util/format_units.h"
#include "common/clock/ticks.h"
#include "common/identity/process_info.h"

namespace gpuprof::monitor {
namespace {

using format::Metric;

constexpr size_t kMaxHistory = 256;

}  // namespace

void Device::Add(format::Sample sample, size_t max_history) {
  if (const std::optional<double> used = sample.Joules()) {
    joules = joules.value_or(0) + *used;
  }
  // An Xid is the driver's code for a GPU error. A sample has one kXid value
  // per error, which is that code. A value of zero is no error, and only shows
  // that the device can report Xids.
  for (const auto& [metric, link, code] : sample.values) {
    if (metric != Metric::kXid) continue;
    xids = xids.value_or(0) + (code > 0 ? 1 : 0);
    if (code > 0) last_xid = static_cast<uint64_t>(code);
  }
  if (history.size() == max_history) history.pop_front();
  history.push_back(std::move(sample));
}

std::string Device::Title() const {
  return is_host() ? "host"
                   : absl::StrCat("GPU ", info.index,
                                  host.empty() ? "" : " of ", host);
}

std::string Device::Readable(Metric metric) const {
  return analysis::Readable(analysis::Real(now()[metric]),
                            analysis::UnitOf(metric));
}

Machine::Machine(const std::vector<uint32_t>& only)
    : name_(common::DescribeThisProcess().host) {
  auto opened = telemetry::Gpus::Open();
  gpu_status_ = opened.status();
  if (opened.ok()) {
    gpus_ = *std::move(opened);
    for (const uint32_t index : gpus_->indices()) {
      if (only.empty() || absl::c_linear_search(only, index)) {
        all_.push_back({gpus_->Describe(index)});
      }
    }
  }
  all_.push_back({{.index = format::kHostIndex}});
  for (const Device& device : all_) TakeSample(device, telemetry::Depth::kFull);
}

format::Sample Machine::TakeSample(const Device& device,
                                   telemetry::Depth depth) {
  return device.is_host() ? host_.TakeSample(common::NowNs())
                          : gpus_->TakeSample(device.info.index, depth);
}

void Machine::Refresh() {
  for (Device& device : all_) {
    device.Add(TakeSample(device, telemetry::Depth::kThorough), kMaxHistory);
  }
}

}  // namespace gpuprof::monitor

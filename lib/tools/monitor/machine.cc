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

std::string Device::Title() const {
  return is_host() ? "host" : absl::StrCat("GPU ", info.index);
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
    if (device.history.size() == kMaxHistory) device.history.pop_front();
    const format::Sample& sample = device.history.emplace_back(
        TakeSample(device, telemetry::Depth::kThorough));
    if (const std::optional<double> joules = sample.Joules()) {
      device.joules = device.joules.value_or(0) + *joules;
    }
    // An Xid is the driver's code for a GPU error. A sample has one kXid value
    // per error, which is that code. A value of zero is no error, and only
    // shows that the device can report Xids.
    for (const auto& [metric, link, code] : sample.values) {
      if (metric != Metric::kXid) continue;
      device.xids = device.xids.value_or(0) + (code > 0 ? 1 : 0);
      if (code > 0) device.last_xid = static_cast<uint64_t>(code);
    }
  }
}

}  // namespace gpuprof::monitor

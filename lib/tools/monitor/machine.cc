#include "tools/monitor/machine.h"

#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "analysis/util/format_units.h"
#include "analysis/telemetry/physical_gpus.h"
#include "common/identity/process_info.h"
#include "common/clock/ticks.h"

namespace gpuprof::monitor {
namespace {

using format::Metric;

constexpr size_t kHistory = 256;

}  // namespace

std::string Watched::Title() const {
  return is_host() ? "host" : absl::StrCat("GPU ", board.index);
}

std::string Watched::Readable(Metric metric) const {
  return analysis::Readable(analysis::Real(now()[metric]),
                            analysis::UnitOf(metric));
}

Machine::Machine(const std::vector<uint32_t>& only)
    : name_(common::DescribeThisProcess().host) {
  auto opened = telemetry::Gpus::Open();
  why_no_gpus_ = opened.status();
  if (opened.ok()) {
    gpus_ = *std::move(opened);
    for (const uint32_t index : gpus_->indices()) {
      if (only.empty() || absl::c_linear_search(only, index)) {
        all_.push_back({gpus_->Describe(index)});
      }
    }
  }
  all_.push_back({{.index = format::kHostIndex}});
  for (const Watched& watched : all_) Take(watched, telemetry::Depth::kFull);
}

format::Sample Machine::Take(const Watched& watched, telemetry::Depth depth) {
  return watched.is_host() ? host_.Take(common::NowNs())
                           : gpus_->Take(watched.board.index, depth);
}

void Machine::Refresh() {
  for (Watched& watched : all_) {
    if (watched.history.size() == kHistory) watched.history.pop_front();
    const format::Sample& sample = watched.history.emplace_back(
        Take(watched, telemetry::Depth::kThorough));
    if (const std::optional<double> joules = sample.Joules()) {
      watched.joules = watched.joules.value_or(0) + *joules;
    }
    for (const auto& [metric, link, code] : sample.values) {
      if (metric != Metric::kXid) continue;
      watched.xids = watched.xids.value_or(0) + (code > 0 ? 1 : 0);
      if (code > 0) watched.last_xid = static_cast<uint64_t>(code);
    }
  }
}

}  // namespace gpuprof::monitor

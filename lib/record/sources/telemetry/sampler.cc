// Takes one round of telemetry samples, such as power and utilization, from the
// GPUs (through NVML) and the host. By default only the GPUs that the process
// uses are sampled. CUPTI reports GPU work late, so sampling starts when a GPU
// gets a CUDA context, and the samples are held back until work on that GPU is
// seen.
#include "record/sources/telemetry/sampler.h"

#include <utility>

#include "absl/algorithm/container.h"
#include "common/clock/ticks.h"

namespace gpuprof::sources {
namespace {

using telemetry::Depth;

// How long a GPU that has a CUDA context but no work is sampled.
constexpr int64_t kHoldNs = 5'000'000'000;
// The interval of full GPU samples, which include the slower metrics, and of
// host samples. It is slightly under one second, so that with a sampling
// interval of 1 s every sample is a full one.
constexpr int64_t kFullIntervalNs = 950'000'000;

// Returns whether `due_ns` has passed, and if so sets the next due time.
bool AdvanceIfDue(int64_t& due_ns, int64_t now_ns) {
  if (now_ns < due_ns) return false;
  due_ns = now_ns + kFullIntervalNs;
  return true;
}

void ReleaseHeld(std::vector<format::Sample>& held, TelemetryBatch& out) {
  absl::c_move(held, std::back_inserter(out.samples));
  held.clear();
}

}  // namespace

Sampler::Sampler(std::unique_ptr<telemetry::Gpus> gpus, bool all)
    : gpus_(std::move(gpus)), all_(all) {
  if (gpus_ == nullptr) return;
  for (const uint32_t index : gpus_->indices()) states_[index];
}

Sampler::Usage Sampler::UsageOf(uint32_t index,
                                const std::vector<CudaDevice>& devices) {
  Usage usage = {.has_had_work = all_};
  for (const CudaDevice& device : devices) {
    const auto [entry, added] = indices_.try_emplace(device.uuid);
    if (added) entry->second = gpus_->IndexOf(device.uuid);
    if (entry->second != index) continue;
    usage.ids.push_back(device.id);
    usage.has_context |= device.has_context;
    usage.has_had_work |= device.has_had_work;
  }
  return usage;
}

void Sampler::DescribeIfChanged(uint32_t index, std::vector<uint32_t> ids,
                                TelemetryBatch& out) {
  auto& description = states_.at(index).description;
  if (description && description->devices == ids) return;
  if (!description) description = gpus_->Describe(index);
  description->devices = std::move(ids);
  out.gpus.push_back(*description);
}

void Sampler::SampleOnce(const std::vector<CudaDevice>& devices, bool last,
                         TelemetryBatch& out) {
  const int64_t now_ns = common::NowNs();
  // A GPU is "used" once it has had work, and "holding" for kHoldNs after the
  // process's first CUDA context on it is seen. A GPU that is only holding is
  // sampled, but its samples stay in `held`, and are discarded if no work
  // comes.
  bool any_used = all_;
  bool any_holding = false;
  for (auto& [index, gpu] : states_) {
    auto [ids, has_context, used] = UsageOf(index, devices);
    if (has_context && !gpu.hold_until_ns) gpu.hold_until_ns = now_ns + kHoldNs;
    const bool is_holding = now_ns < gpu.hold_until_ns.value_or(0) && !last;
    any_holding |= is_holding;
    if (!used && !is_holding) {
      gpu.held = {};
      gpus_->Pause(index);
      continue;
    }
    // Most samples are kQuick, with only the cheap metrics. About once a
    // second, and in the last round, a sample is full, and adds limits, error
    // counts and the like. kThorough adds PCIe throughput, which can block for
    // 40 ms. So a full sample is kThorough only on a used GPU, and never in the
    // last round, which stop() waits for.
    const bool full = AdvanceIfDue(gpu.next_full_ns, now_ns) || last;
    const Depth depth = used && !last ? Depth::kThorough : Depth::kFull;
    gpu.held.push_back(gpus_->TakeSample(index, full ? depth : Depth::kQuick));
    if (!used) continue;
    any_used = true;
    DescribeIfChanged(index, std::move(ids), out);
    ReleaseHeld(gpu.held, out);
  }
  // The host is sampled only while some GPU is.
  if (!any_used && !any_holding) {
    held_host_ = {};
    host_ = telemetry::Host();
    return;
  }
  if (AdvanceIfDue(next_host_ns_, now_ns) || last) {
    held_host_.push_back(host_.TakeSample(common::NowNs()));
  }
  if (any_used) ReleaseHeld(held_host_, out);
}

}  // namespace gpuprof::sources

// Splits each GPU's time into intervals in which the same kinds of work run,
// and sums them into busy, idle, compute and communication times. Work arrives
// in order of start time, so the latest end of each kind of work is enough to
// tell what is running.
#include "analysis/trackers/gpu_use.h"

#include <algorithm>

namespace gpuprof::analysis {

using reader::GpuWork;

void GpuUse::Advance(uint32_t id, Device& device, int64_t time_ns) {
  while (device.now_ns < time_ns) {
    // Find the kinds of work that are running now, and when that set next
    // changes.
    WorkKinds running = 0;
    int64_t change_ns = time_ns;
    for (size_t kind = 0; kind < device.until_ns.size(); ++kind) {
      if (device.until_ns[kind] <= device.now_ns) continue;
      running |= 1U << kind;
      change_ns = std::min(change_ns, device.until_ns[kind]);
    }
    if (running == 0 && device.in_span &&
        unknown_.UnknownSince(device.now_ns, id)) {
      device.times.unknown_ns += change_ns - device.now_ns;
      for (const OnInterval& subscriber : unknown_subscribers_) {
        subscriber(id, device.now_ns, change_ns, running);
      }
    } else if (running != 0 || device.in_span) {
      device.times.Add(running, change_ns - device.now_ns);
      for (const OnInterval& subscriber : subscribers_) {
        subscriber(id, device.now_ns, change_ns, running);
      }
    }
    device.now_ns = change_ns;
  }
}

void GpuUse::AdvanceTo(int64_t time_ns) {
  for (auto& [id, device] : devices_) {
    // The time after the last work counts as idle only if more work follows.
    Advance(id, device, std::min(time_ns, device.busy_until_ns));
  }
}

BusyTimes GpuUse::Total() const {
  BusyTimes total;
  for (const auto& [id, device] : devices_) total += device.times;
  return total;
}

void GpuUse::OnGpuWork(const GpuWork& work) {
  const std::optional<format::Span> span = selection_.ClippedSpan(work);
  if (!span) return;
  const auto [entry, added] = devices_.try_emplace(work.stream_id.device);
  Device& device = entry->second;
  if (added) device.until_ns.fill(INT64_MIN);
  Advance(entry->first, device, span->start_ns);
  device.in_span = true;
  int64_t& until_ns = device.until_ns[work.kind];
  until_ns = std::max(until_ns, span->end_ns());
  device.busy_until_ns = std::max(device.busy_until_ns, until_ns);
}

void GpuUse::OnTotals(absl::Span<const format::Total> totals, int64_t time_ns) {
  if (!selection_.WantsTime(time_ns)) return;
  for (const format::Total& total : totals) {
    if (total.kind == format::Total::Kind::kGpuTime &&
        selection_.WantsDevice(total.device)) {
      devices_[total.device].times.Add(total);
    }
  }
}

void GpuUse::OnBreak() {
  for (auto& [id, device] : devices_) device.in_span = false;
}

}  // namespace gpuprof::analysis

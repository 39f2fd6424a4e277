// Finds imported traces that are consecutive recording periods (windows) of the
// same process, and concatenates them so that reports see one process.
#include "reader/import/in_memory/windows.h"

#include <algorithm>
#include <optional>
#include <tuple>
#include <utility>

#include "absl/algorithm/container.h"

namespace gpuprof::reader::in_memory {
namespace {

// Returns the lowest and highest step number, or nullopt if there are no steps.
std::optional<std::pair<uint32_t, uint32_t>> StepRange(const Trace& trace) {
  uint32_t lowest = format::kNoId;
  uint32_t highest = 0;
  for (const Trace::HostEvent& event : trace.host) {
    if (event.kind == Trace::HostEvent::kScope &&
        event.detail != format::kNoId) {
      lowest = std::min(lowest, event.detail);
      highest = std::max(highest, event.detail);
    }
  }
  if (lowest == format::kNoId) return std::nullopt;
  return std::pair(lowest, highest);
}

auto ProcessKey(const Trace& trace) {
  const format::Process& process = trace.summary.process;
  return std::tie(process.rank, process.pid, process.host, trace.base_ns);
}

bool IsNextWindow(const Trace& earlier, const Trace& later) {
  if (ProcessKey(earlier) != ProcessKey(later) || earlier.empty() ||
      later.empty() || later.first_ns <= earlier.last_ns) {
    return false;
  }
  const auto steps_before = StepRange(earlier);
  const auto steps_after = StepRange(later);
  return !steps_before || !steps_after ||
         steps_before->second < steps_after->first;
}

void AddWindow(const ProcessSummary& window, ProcessSummary& total) {
  total.intervals.push_back({window.process.start_ns, window.recorded_ns});
  ++total.windows;
  total.recorded_ns += window.recorded_ns;
  total.finished &= window.finished;
  total.losses += window.losses;
  total.invalid_host_records += window.invalid_host_records;
  total.unread_events += window.unread_events;
  total.damage.Update(window.damage);
  total.gpu_recorded |= window.gpu_recorded;
  absl::c_copy(window.sources, std::back_inserter(total.sources));
  absl::c_copy(window.warnings, std::back_inserter(total.warnings));
}

// Returns a source that reads the windows in order. Visitor::OnBreak between
// them keeps reports from counting the unrecorded time as idle.
ProcessSource Concatenate(std::vector<ProcessSource> windows) {
  if (windows.size() == 1) return std::move(windows.front());
  ProcessSource joined = {windows.front().process, windows.front().clock};
  for (const ProcessSource& window : windows) {
    joined.process.communicates |= window.process.communicates;
  }
  joined.read = [windows = std::move(windows)](const VisitorList& visitors) {
    ProcessSummary total = windows.front().read(visitors);
    total.intervals = {{total.process.start_ns, total.recorded_ns}};
    for (size_t i = 1; i < windows.size(); ++i) {
      visitors.Dispatch(&Visitor::OnBreak);
      AddWindow(windows[i].read(visitors), total);
    }
    return total;
  };
  return joined;
}

}  // namespace

std::vector<ProcessSource> JoinWindows(
    std::vector<std::unique_ptr<Trace>> traces, const OpenContext& context) {
  absl::c_stable_sort(traces, [](const auto& a, const auto& b) {
    return std::pair(ProcessKey(*a), a->first_ns) <
           std::pair(ProcessKey(*b), b->first_ns);
  });
  std::vector<ProcessSource> sources;
  std::vector<ProcessSource> windows;
  for (size_t i = 0; i < traces.size(); ++i) {
    const bool has_next =
        i + 1 < traces.size() && IsNextWindow(*traces[i], *traces[i + 1]);
    windows.push_back(MakeSource(std::move(traces[i]), context));
    if (!has_next) sources.push_back(Concatenate(std::exchange(windows, {})));
  }
  return sources;
}

}  // namespace gpuprof::reader::in_memory

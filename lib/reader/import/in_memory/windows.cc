#include "reader/import/in_memory/windows.h"

#include <algorithm>
#include <optional>
#include <tuple>
#include <utility>

#include "absl/algorithm/container.h"

namespace gpuprof::reader::loaded {
namespace {

// The lowest and the highest number of a step.
std::optional<std::pair<uint32_t, uint32_t>> StepsOf(const Trace& trace) {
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

auto IdentityOf(const Trace& trace) {
  const format::Process& process = trace.summary.process;
  return std::tie(process.rank, process.pid, process.host, trace.base_ns);
}

bool IsNextWindow(const Trace& earlier, const Trace& later) {
  if (IdentityOf(earlier) != IdentityOf(later) || earlier.empty() ||
      later.empty() || later.first_ns <= earlier.last_ns) {
    return false;
  }
  const auto steps_before = StepsOf(earlier);
  const auto steps_after = StepsOf(later);
  return !steps_before || !steps_after ||
         steps_before->second < steps_after->first;
}

void AddWindow(const ProcessSummary& window, ProcessSummary& whole) {
  whole.stretches.push_back({window.process.start_ns, window.recorded_ns});
  ++whole.windows;
  whole.recorded_ns += window.recorded_ns;
  whole.finished &= window.finished;
  whole.losses += window.losses;
  whole.invalid_host_records += window.invalid_host_records;
  whole.unread_events += window.unread_events;
  whole.damage.Update(window.damage);
  whole.gpu_recorded |= window.gpu_recorded;
  absl::c_copy(window.sources, std::back_inserter(whole.sources));
  absl::c_copy(window.caveats, std::back_inserter(whole.caveats));
}

ProcessSource Joined(std::vector<ProcessSource> windows) {
  if (windows.size() == 1) return std::move(windows.front());
  ProcessSource joined = {windows.front().process, windows.front().clock};
  for (const ProcessSource& window : windows) {
    joined.process.communicates |= window.process.communicates;
  }
  joined.read = [windows = std::move(windows)](const VisitorList& visitors) {
    ProcessSummary whole = windows.front().read(visitors);
    whole.stretches = {{whole.process.start_ns, whole.recorded_ns}};
    for (size_t i = 1; i < windows.size(); ++i) {
      visitors.Dispatch(&Visitor::OnBreak);
      AddWindow(windows[i].read(visitors), whole);
    }
    return whole;
  };
  return joined;
}

}  // namespace

std::vector<ProcessSource> SourcesOf(std::vector<std::unique_ptr<Trace>> traces,
                                     const Opening& opening) {
  absl::c_stable_sort(traces, [](const auto& a, const auto& b) {
    return std::pair(IdentityOf(*a), a->first_ns) <
           std::pair(IdentityOf(*b), b->first_ns);
  });
  std::vector<ProcessSource> sources;
  std::vector<ProcessSource> windows;
  for (size_t i = 0; i < traces.size(); ++i) {
    const bool goes_on =
        i + 1 < traces.size() && IsNextWindow(*traces[i], *traces[i + 1]);
    windows.push_back(SourceOf(std::move(traces[i]), opening));
    if (!goes_on) sources.push_back(Joined(std::exchange(windows, {})));
  }
  return sources;
}

}  // namespace gpuprof::reader::loaded

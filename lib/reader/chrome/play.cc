// Tells a parsed trace in the order that the model promises.
#include <algorithm>
#include <tuple>

#include "reader/chrome/contents.h"
#include "reader/launch_table.h"

namespace gpuprof::reader::chrome {
namespace {

using HostEvent = Contents::HostEvent;

format::Call CallOf(const HostEvent& event) {
  return {{event.begin_ns, event.end_ns - event.begin_ns, event.correlation},
          event.name,
          event.tid};
}

// Gives the host's events the job's ids for their names.
void RenameHostEvents(Contents& contents, NameTable& names) {
  absl::flat_hash_map<std::pair<NameId, bool>, NameId> ids;
  for (HostEvent& event : contents.host) {
    const bool is_scope = event.kind == HostEvent::kScope;
    const std::string& name = contents.names[event.name];
    if (event.kind == HostEvent::kCall) {
      event.name = names.InternCall(name);
      continue;
    }
    const auto [entry, added] = ids.try_emplace({event.name, is_scope});
    if (added) {
      entry->second = is_scope ? names.InternInDomain(
                                     contents.names.DomainOf(event.name), name)
                               : names.Intern(name);
    }
    event.name = entry->second;
  }
}

}  // namespace

ProcessSummary Play(Contents& contents, NameTable& names,
                    const Audience& audience) {
  for (const format::Device& device : contents.devices) {
    audience.Tell(&Visitor::OnDevice, device);
  }
  for (const auto& [tid, name] : contents.thread_names) {
    audience.Tell(&Visitor::OnThreadName, tid, name);
  }
  LaunchTable launches;
  // Each record is let go once told, since the reports take memory for it too.
  for (; !contents.kernels.empty(); contents.kernels.pop_front()) {
    format::Kernel& kernel = contents.kernels.front();
    kernel.name = names.InternKernel(contents.names[kernel.name]);
    TellWork(kernel, &Visitor::OnKernel, names, launches, audience);
  }
  for (; !contents.copies.empty(); contents.copies.pop_front()) {
    TellWork(contents.copies.front(), &Visitor::OnCopy, names, launches,
             audience);
  }

  RenameHostEvents(contents, names);
  std::stable_sort(contents.host.begin(), contents.host.end(),
                   [](const HostEvent& a, const HostEvent& b) {
                     return std::tie(a.begin_ns, a.kind, b.end_ns) <
                            std::tie(b.begin_ns, b.kind, a.end_ns);
                   });
  for (const HostEvent& event : contents.host) {
    if (event.kind == HostEvent::kCall) launches.AddCall(CallOf(event));
  }
  const ProcessSummary& summary = contents.summary;
  IntervalPlayer player(audience, summary.gpu_recorded);
  for (const HostEvent& event : contents.host) {
    if (event.kind == HostEvent::kScope) {
      player.Begin({event.name, event.tid, event.tid, event.begin_ns,
                    event.end_ns == HostEvent::kNever
                        ? std::nullopt
                        : std::optional(event.end_ns)});
    } else if (event.kind != HostEvent::kCall) {
      player.Instant(event.kind == HostEvent::kMark ? ThreadEvent::Kind::kMark
                                                    : ThreadEvent::Kind::kStep,
                     event.name, event.tid, event.begin_ns);
    } else if (const auto launched = launches.Take(CallOf(event))) {
      player.AdvanceTo(event.begin_ns);
      audience.Tell(&Visitor::OnCall, CallOf(event),
                    absl::MakeConstSpan(*launched));
    }
  }
  player.Finish(summary.process.start_ns + summary.recorded_ns);
  return summary;
}

}  // namespace gpuprof::reader::chrome

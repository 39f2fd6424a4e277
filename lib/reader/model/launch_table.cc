// Joins API calls with the GPU work that they launched, by correlation id. It
// also drops the duplicates of a call that was recorded at several levels, and
// classifies the work as compute, communication or a kind of copy.
#include "reader/model/launch_table.h"

#include "absl/algorithm/container.h"
#include "reader/model/open_scopes.h"

namespace gpuprof::reader {
namespace {

// Calls share a correlation id when one call was recorded at several levels,
// such as runtime and driver. More calls than this cannot be such duplicates,
// so the extra ones are not stored.
constexpr size_t kMaxCallsPerId = 8;

bool Encloses(const format::ApiCall& outer, const format::ApiCall& inner) {
  return outer.tid == inner.tid && outer.span.start_ns <= inner.span.start_ns &&
         inner.span.end_ns() <= outer.span.end_ns();
}

// Both arguments may be null.
NameId InnermostOperator(const LaunchScope* scope,
                         const LaunchScope* captured) {
  if (captured != nullptr && captured->op != format::kNoId) return captured->op;
  return scope == nullptr ? NameId(format::kNoId) : scope->op;
}

}  // namespace

void LaunchTable::AddCall(const format::ApiCall& call) {
  if (call.span.correlation == 0) return;
  auto& calls = entries_[call.span.correlation].calls;
  if (calls.size() < kMaxCallsPerId) calls.push_back({call});
}

void LaunchTable::AddWork(int64_t correlation, const LaunchedWork& work) {
  if (correlation == 0) return;
  Entry& entry = entries_[correlation];
  entry.work.push_back(work);
  ++entry.pending_work;
}

LaunchTable::Entries::iterator LaunchTable::Find(int64_t correlation) {
  if (correlation == 0) return entries_.end();
  load_(correlation);
  return entries_.find(correlation);
}

void LaunchTable::EraseIfDone(Entries::iterator entry) {
  if (entry->second.pending_work == 0 &&
      absl::c_all_of(entry->second.calls,
                     [](const CallRecord& call) { return call.taken; })) {
    entries_.erase(entry);
  }
}

std::optional<LaunchTable::Work> LaunchTable::Take(
    const format::ApiCall& call) {
  const auto found = Find(call.span.correlation);
  if (found == entries_.end()) return Work();
  Entry& entry = found->second;
  // Find the record that AddCall() stored for `call`. `is_inner` is set if a
  // longer call encloses `call`, or if a call with the same times has been
  // taken already. That other call then gets the work.
  CallRecord* match = nullptr;
  bool is_inner = false;
  for (CallRecord& other : entry.calls) {
    if (!Encloses(other.call, call)) continue;
    if (other.taken || !Encloses(call, other.call)) {
      is_inner = true;
    } else if (match == nullptr) {
      match = &other;
    }
  }
  if (match != nullptr) match->taken = true;
  std::optional<Work> work;
  if (!is_inner) {
    work = std::exchange(entry.work, {});
    entry.scope = work->empty() ? nullptr : ScopeOf(call.tid);
    for (LaunchedWork& item : *work) {
      item.captured = CaptureOf(item.graph_node);
      item.op = InnermostOperator(entry.scope->get(), item.captured);
    }
  }
  EraseIfDone(found);
  return work;
}

std::shared_ptr<const LaunchScope> LaunchTable::ScopeOf(uint32_t tid) const {
  OpenScopes* const open = visitors_.open_scopes();
  return open == nullptr ? nullptr : open->Innermost(tid);
}

const LaunchScope* LaunchTable::CaptureOf(uint64_t graph_node) const {
  const OpenScopes* const open = visitors_.open_scopes();
  return graph_node == 0 || open == nullptr ? nullptr
                                            : open->OfNode(graph_node).get();
}

void LaunchTable::DispatchWork(GpuWork work) {
  format::ApiCall launch;
  std::shared_ptr<const LaunchScope> scope;
  if (const auto found = Find(work.span.correlation); found != entries_.end()) {
    Entry& entry = found->second;
    // The launch is the call that starts first, and of those the longest.
    auto* const outermost = absl::c_min_element(
        entry.calls, [](const CallRecord& a, const CallRecord& b) {
          return std::pair(a.call.span.start_ns, b.call.span.duration_ns) <
                 std::pair(b.call.span.start_ns, a.call.span.duration_ns);
        });
    if (outermost != entry.calls.end()) {
      launch = outermost->call;
      work.launch = &launch;
      // Clock error can put work before its launch. The call has then not been
      // dispatched, so look at the scope that is open now.
      scope = entry.scope ? *entry.scope : ScopeOf(launch.tid);
    }
    if (entry.pending_work > 0) --entry.pending_work;
    EraseIfDone(found);
  }
  work.scope = scope.get();
  work.op = InnermostOperator(work.scope, work.captured);
  if (work.kernel != nullptr && work.op != format::kNoId &&
      names_.IsCommunication(work.op)) {
    work.kind = format::kCommunication;
  }
  visitors_.DispatchWork(work);
}

void LaunchTable::Dispatch(const format::ApiCall& call) {
  if (const std::optional<Work> work = Take(call)) {
    visitors_.DispatchCall(call, absl::MakeConstSpan(*work));
  }
}

void LaunchTable::Dispatch(const format::Kernel& kernel) {
  DispatchWork({.span = kernel.span,
                .stream_id = kernel.stream_id,
                .kind = names_.IsCommunication(kernel.name)
                            ? format::kCommunication
                            : format::kCompute,
                .kernel = &kernel,
                .captured = CaptureOf(kernel.graph_node)});
}

void LaunchTable::Dispatch(const format::Copy& copy) {
  DispatchWork({.span = copy.span,
                .stream_id = copy.stream_id,
                .kind = format::WorkKindOf(copy.kind),
                .copy = &copy,
                .captured = CaptureOf(copy.graph_node)});
}

void LaunchTable::Dispatch(const format::GraphLaunch& graph) {
  DispatchWork({.span = graph.span,
                .stream_id = graph.stream_id,
                .kind = format::kGraph,
                .graph = &graph});
}

}  // namespace gpuprof::reader

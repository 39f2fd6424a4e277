// Extracts the MPI, NCCL and torch.distributed calls of one process, and passes
// them to subscribers. A trace stores each call as a scope (a named, timed
// block) with communication events inside, so CommCalls follows each thread's
// stack of open scopes. A totals-only rank stores sums instead of individual
// calls, which OnTotals() handles.
#include "analysis/communication/calls.h"

#include <algorithm>

#include "absl/algorithm/container.h"
#include "analysis/names/pytorch_names.h"
#include "common/format/pytorch_operators.h"

namespace gpuprof::analysis {
namespace {

using format::CommEvent;
using format::kNoId;
using format::NameId;
using format::Total;
using reader::ThreadEvent;

}  // namespace

std::optional<CommLibrary> LibraryOf(const reader::NameTable& names,
                                     NameId name) {
  const std::string domain = names.DomainOf(name);
  if (domain == format::kMpiDomain && names[name].starts_with("MPI_")) {
    return CommLibrary::kMpi;
  }
  if (domain == format::kNcclDomain) return CommLibrary::kNccl;
  if (domain == format::kTorchDomain) return CommLibrary::kTorch;
  return std::nullopt;
}

CommCalls::CommCalls(ProcessContext& context)
    : context_(context), roles_([this](NameId name) { return RoleOf(name); }) {}

CommCalls::Role CommCalls::RoleOf(NameId name) const {
  const std::string domain = context_.names().DomainOf(name);
  const std::string& text = context_.names()[name];
  if (const auto library = LibraryOf(context_.names(), name)) {
    return library == CommLibrary::kMpi    ? Role::kMpiCall
           : library == CommLibrary::kNccl ? Role::kNcclCall
                                           : Role::kTorchCall;
  }
  // PyTorch's own scopes are the same around every collective, so they do not
  // identify a call site.
  return domain == format::kOperatorDomain || domain == kPythonDomain ||
                 text.starts_with("nccl:") || IsProfilerStep(text)
             ? Role::kIgnored
             : Role::kScope;
}

const CommCall* CommCalls::CurrentCall(uint32_t tid) const {
  const auto found = threads_.find(tid);
  return found != threads_.end() && found->second.depth_in_call != 0
             ? &found->second.call
             : nullptr;
}

NameId CommCalls::CurrentScope(uint32_t tid) const {
  const auto found = threads_.find(tid);
  return found == threads_.end() ? kNoId : found->second.scope();
}

std::map<uint32_t, CommCalls::FinalState> CommCalls::FinalStates() const {
  std::map<uint32_t, FinalState> states;
  for (const auto& [tid, thread] : threads_) states[tid] = thread.state;
  return states;
}

void CommCalls::OnScopeBegin(uint32_t tid, Thread& thread,
                             const ThreadEvent& event) {
  if (thread.depth_in_call != 0) {
    ++thread.depth_in_call;
    return;
  }
  thread.is_unwinding = false;
  thread.state.call.reset();
  thread.state.scope = kNoId;
  const Role role = roles_[event.name];
  if (role == Role::kScope || role == Role::kIgnored) {
    thread.scopes.Push(role == Role::kScope ? event.name : thread.scope());
    return;
  }
  thread.depth_in_call = 1;
  CommCall& call = thread.call;
  call.tid = tid;
  call.site = {event.name, thread.scope()};
  call.library = role == Role::kMpiCall    ? CommLibrary::kMpi
                 : role == Role::kNcclCall ? CommLibrary::kNccl
                                           : CommLibrary::kTorch;
  call.begin_ns = event.time_ns;
  call.polled_ns = std::exchange(thread.polled_ns, 0);
  call.events.clear();
}

void CommCalls::OnScopeEnd(Thread& thread, const ThreadEvent& event) {
  const bool left_open = event.kind == ThreadEvent::Kind::kScopeLeftOpen;
  // When the trace ends, the scopes still open are popped innermost first. Save
  // the thread's scope before the first of them goes.
  if (left_open && !std::exchange(thread.is_unwinding, true)) {
    thread.state.scope = thread.scope();
  }
  if (thread.depth_in_call == 0) {
    thread.scopes.Pop();
    return;
  }
  if (--thread.depth_in_call != 0) return;
  if (event.kind == ThreadEvent::Kind::kScopeLost) return;
  CommCall& call = thread.call;
  call.has_ended = !left_open;
  call.end_ns = event.time_ns;
  thread.state.poll_call = kNoId;
  thread.state.has_communicated = true;
  thread.state.since_ns = left_open ? call.begin_ns : call.end_ns;
  if (left_open) thread.state.call = call;
  Dispatch(call);
  for (const CommEvent& comm : call.events) {
    if (comm.completes_irecv() || comm.kind == CommEvent::Kind::kCompleted) {
      receive_scopes_.erase(comm.request);
    }
  }
}

void CommCalls::OnCommEvent(uint32_t tid, Thread& thread,
                            const CommEvent& event, int64_t time_ns) {
  // A kReached event only repeats an earlier collective, to show the hang
  // analysis (EndStates) how far the rank got.
  if (event.kind == CommEvent::Kind::kReached) return;
  if (event.kind != CommEvent::Kind::kPolls) {
    if (thread.depth_in_call == 0) return;
    if (event.kind == CommEvent::Kind::kReceivePosted && event.request != 0) {
      receive_scopes_[event.request] = thread.call.site.scope;
    }
    // A totals-only rank repeats the events of an open call in each chunk
    // (block of the trace) that it writes. Keep only the latest.
    auto& events = thread.call.events;
    if (context_.process().totals_only && !events.empty() &&
        events[0].kind == event.kind) {
      events.clear();
    }
    events.push_back(event);
    return;
  }
  // Unsuccessful polls are recorded as one sum. Treat them as one interval that
  // ends at `time_ns`.
  const Total polls = Total::FromPolls(event);
  const int64_t begin_ns = time_ns - polls.total_ns;
  thread.polled_ns += polls.total_ns;
  thread.state.polled_until_ns = time_ns;
  thread.state.has_communicated = true;
  if (std::exchange(thread.state.poll_call, event.name) == kNoId) {
    thread.state.since_ns = begin_ns;
  }
  for (const auto& subscriber : on_time_) {
    subscriber({tid, {event.name, thread.scope()}, begin_ns, polls});
  }
}

void CommCalls::OnThreadEvents(uint32_t tid,
                               absl::Span<const ThreadEvent> events) {
  if (!context_.process().communicates) return;
  Thread& thread = threads_[tid];
  for (const ThreadEvent& event : events) {
    if (event.begins_scope()) {
      OnScopeBegin(tid, thread, event);
    } else if (event.ends_scope()) {
      OnScopeEnd(thread, event);
    } else if (event.kind == ThreadEvent::Kind::kCommEvent) {
      OnCommEvent(tid, thread, *event.comm_event, event.time_ns);
    }
  }
}

void CommCalls::OnBreak() {
  for (auto& [tid, thread] : threads_) thread.polled_ns = 0;
}

void CommCalls::Dispatch(const CommCall& call) const {
  for (const auto& subscriber : on_call_) subscriber(call);
  const int64_t ns = call.end_ns - call.begin_ns;
  if (call.has_ended && call.is_mpi()) {
    const Total total = {.count = 1, .total_ns = ns};
    for (const auto& subscriber : on_time_) {
      subscriber({call.tid, call.site, call.begin_ns, total});
    }
  }
  if (!call.has_ended || !context_.selection().WantsTime(call.begin_ns)) return;
  const bool is_only_transfer =
      absl::c_count_if(call.events, std::mem_fn(&CommEvent::is_transfer)) == 1;
  for (const CommEvent& event : call.events) {
    if (!event.is_transfer() && event.kind != CommEvent::Kind::kShare) {
      continue;
    }
    // A nonblocking receive is attributed to the scope that posted it.
    CallSite site = call.site;
    if (const auto posted = receive_scopes_.find(event.request);
        event.completes_irecv() && posted != receive_scopes_.end()) {
      site.scope = posted->second;
    }
    DispatchTransfer({event, site, 1, event.bytes,
                      is_only_transfer && !event.completes_irecv()
                          ? std::optional(ns)
                          : std::nullopt});
  }
}

void CommCalls::DispatchTransfer(Transfer transfer) const {
  // Received bytes count under the receive function that the event names, such
  // as MPI_Irecv, not under the call that completed it, such as MPI_Wait.
  if (transfer.event.kind == CommEvent::Kind::kReceived) {
    transfer.site.call = transfer.event.name;
  }
  for (const auto& subscriber : on_transfer_) subscriber(transfer);
}

void CommCalls::OnCommTotal(const Total& total, const CallSite& site) {
  if (total.kind == Total::Kind::kCommEvent && site.call != kNoId &&
      (total.comm_event.is_transfer() ||
       total.comm_event.kind == CommEvent::Kind::kShare)) {
    DispatchTransfer(
        {total.comm_event, site, total.count, total.bytes,
         total.total_ns != 0 ? std::optional(total.total_ns) : std::nullopt});
  }
}

void CommCalls::OnTotals(absl::Span<const Total> totals, int64_t time_ns) {
  // The totals form a tree in which a parent precedes its children, so each
  // inherits its parent's site. MPI calls and polls go to the subscribers of
  // times, and the communication events below a call to those of transfers.
  std::vector<CallSite> sites;
  for (const Total& total : totals) {
    const CallSite parent =
        total.parent == kNoId ? CallSite() : sites[total.parent];
    CallSite& site = sites.emplace_back(parent);
    if (total.kind == Total::Kind::kScope && site.call == kNoId) {
      const Role role = roles_[total.name];
      if (role == Role::kScope) site.scope = total.name;
      if (role != Role::kScope && role != Role::kIgnored) {
        site.call = total.name;
      }
      if (role != Role::kMpiCall) continue;
    } else if (total.is_polls()) {
      site.call = total.comm_event.name;
    } else {
      if (context_.selection().WantsTime(time_ns)) OnCommTotal(total, site);
      continue;
    }
    for (const auto& subscriber : on_time_) {
      subscriber({std::nullopt, site, time_ns, total});
    }
  }
}

}  // namespace gpuprof::analysis

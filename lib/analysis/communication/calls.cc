#include "analysis/communication/calls.h"

#include <algorithm>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "analysis/names/pytorch_names.h"
#include "common/format/pytorch_operators.h"

namespace gpuprof::analysis {
namespace {

using format::CommEvent;
using format::kNoId;
using format::Total;
using reader::ThreadEvent;

// Beyond so many scopes between two calls, a new one takes the least's place.
constexpr size_t kMaxStays = 16;

}  // namespace

format::NameId Interval::ExcessOver(const Interval& other,
                                    format::NameId otherwise) const {
  // Then the delay is older than this stretch.
  if (scopes[0] != otherwise) return otherwise;
  format::NameId found = otherwise;
  float most_ns = 0;
  for (size_t i = 0; i < scopes.size(); ++i) {
    const size_t place =
        absl::c_find(other.scopes, scopes[i]) - other.scopes.begin();
    // One that is not listed took no longer than the last that is.
    const float excess_ns =
        ns[i] - other.ns[std::min(place, scopes.size() - 1)];
    if (excess_ns <= most_ns) continue;
    most_ns = excess_ns;
    found = scopes[i];
  }
  return found;
}

CommCalls::CommCalls(ProcessContext& context)
    : context_(context),
      roles_([this](format::NameId name) { return RoleOf(name); }) {}

CommCalls::Role CommCalls::RoleOf(format::NameId name) const {
  const std::string domain = context_.names().DomainOf(name);
  const std::string& text = context_.names()[name];
  if (domain == format::kMpiDomain && absl::StartsWith(text, "MPI_")) {
    return Role::kMpiCall;
  }
  if (domain == format::kNcclDomain) return Role::kNcclCall;
  // These are PyTorch's own, and the same around each of its collectives.
  return domain == format::kOperatorDomain || domain == kPythonDomain ||
                 absl::StartsWith(text, "nccl:") || IsProfilerStep(text)
             ? Role::kSaysNothing
             : Role::kScope;
}

const CommCall* CommCalls::CallOf(uint32_t tid) const {
  const auto found = threads_.find(tid);
  return found != threads_.end() && found->second.depth_in_call != 0
             ? &found->second.call
             : nullptr;
}

format::NameId CommCalls::ScopeOf(uint32_t tid) const {
  const auto found = threads_.find(tid);
  return found == threads_.end() ? kNoId : found->second.scope();
}

std::vector<std::pair<uint32_t, CommCalls::Position>> CommCalls::Positions()
    const {
  std::vector<std::pair<uint32_t, Position>> positions;
  positions.reserve(threads_.size());
  for (const auto& [tid, thread] : threads_) {
    positions.emplace_back(tid, thread.position);
  }
  absl::c_sort(positions,
               [](const auto& a, const auto& b) { return a.first < b.first; });
  return positions;
}

void CommCalls::PassTime(Thread& thread, int64_t time_ns) {
  const int64_t ns =
      time_ns - std::exchange(thread.now_ns, time_ns).value_or(time_ns);
  if (ns <= 0) return;
  auto& stays = thread.stays;
  HostInterval* stay = absl::c_find_if(stays, [&](const HostInterval& one) {
    return one.scope == thread.scope();
  });
  if (stay == stays.end()) {
    stay = stays.size() < kMaxStays
               ? &stays.emplace_back()
               : absl::c_min_element(
                     stays, [](const HostInterval& a, const HostInterval& b) {
                       return a.ns < b.ns;
                     });
    *stay = {thread.scope()};
  }
  stay->ns += ns;
}

Interval CommCalls::StretchOf(const Thread& thread) {
  Interval stretch;
  std::array<HostInterval, stretch.scopes.size()> longest;
  absl::c_partial_sort_copy(
      thread.stays, longest,
      [](const HostInterval& a, const HostInterval& b) { return a.ns > b.ns; });
  for (size_t i = 0; i < longest.size(); ++i) {
    stretch.scopes[i] = longest[i].scope;
    stretch.ns[i] = static_cast<float>(longest[i].ns);
  }
  return stretch;
}

// A delay outlasts the next few calls, but not for longer than it was itself.
format::NameId CommCalls::TakeBusyScope(Thread& thread, int64_t time_ns) {
  int64_t to_beat = thread.busiest.ns - (time_ns - thread.busiest_until_ns);
  for (const HostInterval& stay : thread.stays) {
    if (stay.ns < to_beat) continue;
    to_beat = stay.ns;
    thread.busiest = stay;
    thread.busiest_until_ns = time_ns;
  }
  thread.stays.clear();
  return thread.busiest.scope;
}

void CommCalls::Begin(uint32_t tid, Thread& thread, const ThreadEvent& event) {
  if (thread.depth_in_call != 0) {
    ++thread.depth_in_call;
    return;
  }
  PassTime(thread, event.time_ns);
  thread.unwinding = false;
  thread.position.call.reset();
  thread.position.scope = kNoId;
  const Role role = roles_[event.name];
  if (role == Role::kScope || role == Role::kSaysNothing) {
    thread.scopes.push_back(role == Role::kScope ? event.name : thread.scope());
    return;
  }
  thread.depth_in_call = 1;
  CommCall& call = thread.call;
  call.tid = tid;
  call.before = StretchOf(thread);
  call.site = {event.name, thread.scope(),
               TakeBusyScope(thread, event.time_ns)};
  call.nccl = role == Role::kNcclCall;
  call.begin_ns = event.time_ns;
  call.polled_ns = std::exchange(thread.polled_ns, 0);
  call.exchanges.clear();
}

void CommCalls::End(Thread& thread, const ThreadEvent& event) {
  const bool left_open = event.kind == ThreadEvent::Kind::kScopeLeftOpen;
  if (left_open && !std::exchange(thread.unwinding, true)) {
    thread.position.scope = thread.scope();
  }
  if (thread.depth_in_call == 0) {
    PassTime(thread, event.time_ns);
    if (!thread.scopes.empty()) thread.scopes.pop_back();
    return;
  }
  if (--thread.depth_in_call != 0) return;
  thread.now_ns = event.time_ns;
  if (event.kind == ThreadEvent::Kind::kScopeLost) return;
  CommCall& call = thread.call;
  call.ended = !left_open;
  call.end_ns = event.time_ns;
  thread.position.polling = kNoId;
  thread.position.communicated = true;
  thread.position.since_ns = left_open ? call.begin_ns : call.end_ns;
  if (left_open) thread.position.call = call;
  // No delay outlasts it.
  if (absl::c_any_of(call.exchanges, [](const CommEvent& one) {
        return one.request == 0 && one.is_synchronizing();
      })) {
    thread.busiest = {};
  }
  Dispatch(call);
  for (const CommEvent& one : call.exchanges) {
    if (one.is_late() || one.kind == CommEvent::Kind::kCompleted) {
      posted_in_.erase(one.request);
    }
  }
}

void CommCalls::Take(uint32_t tid, Thread& thread, const CommEvent& exchange,
                     int64_t time_ns) {
  if (exchange.kind == CommEvent::Kind::kReached) return;
  if (exchange.kind != CommEvent::Kind::kPolls) {
    if (thread.depth_in_call == 0) return;
    if (exchange.kind == CommEvent::Kind::kReceivePosted &&
        exchange.request != 0) {
      posted_in_[exchange.request] = thread.call.site.scope;
    }
    // A rank that keeps only totals repeats them in each chunk.
    auto& known = thread.call.exchanges;
    if (context_.process().totals_only && !known.empty() &&
        known[0].kind == exchange.kind) {
      known.clear();
    }
    known.push_back(exchange);
    return;
  }
  const Total polls = Total::OfPolls(exchange);
  const int64_t begin_ns = time_ns - polls.total_ns;
  PassTime(thread, std::max(begin_ns, thread.now_ns.value_or(begin_ns)));
  thread.now_ns = time_ns;
  thread.polled_ns += polls.total_ns;
  thread.position.polled_until_ns = time_ns;
  thread.position.communicated = true;
  if (std::exchange(thread.position.polling, exchange.name) == kNoId) {
    thread.position.since_ns = begin_ns;
  }
  for (const auto& tell : on_time_) {
    tell({tid, {exchange.name, thread.scope()}, begin_ns, polls});
  }
}

void CommCalls::OnThreadEvents(uint32_t tid,
                               absl::Span<const ThreadEvent> events) {
  if (!context_.process().communicates) return;
  Thread& thread = threads_[tid];
  for (const ThreadEvent& event : events) {
    if (event.begins_scope()) {
      Begin(tid, thread, event);
    } else if (event.ends_scope()) {
      End(thread, event);
    } else if (event.kind == ThreadEvent::Kind::kCommEvent) {
      Take(tid, thread, *event.exchange, event.time_ns);
    }
  }
}

void CommCalls::OnBreak() {
  for (auto& [tid, thread] : threads_) {
    thread.now_ns.reset();
    thread.stays.clear();
    thread.busiest = {};
    thread.polled_ns = 0;
  }
}

void CommCalls::Dispatch(const CommCall& call) const {
  for (const auto& tell : on_call_) tell(call);
  const int64_t ns = call.end_ns - call.begin_ns;
  if (call.ended && !call.nccl) {
    const Total one = {.count = 1, .total_ns = ns};
    for (const auto& tell : on_time_) {
      tell({call.tid, call.site, call.begin_ns, one});
    }
  }
  if (!call.ended || !context_.selection().WantsTime(call.begin_ns)) return;
  const bool alone =
      absl::c_count_if(call.exchanges, std::mem_fn(&CommEvent::is_transfer)) ==
      1;
  for (const CommEvent& exchange : call.exchanges) {
    if (!exchange.is_transfer() && exchange.kind != CommEvent::Kind::kShare) {
      continue;
    }
    CallSite site = call.site;
    if (const auto posted = posted_in_.find(exchange.request);
        exchange.is_late() && posted != posted_in_.end()) {
      site.scope = posted->second;
    }
    TellTransfer(
        {exchange, site, 1, exchange.bytes,
         alone && !exchange.is_late() ? std::optional(ns) : std::nullopt});
  }
}

void CommCalls::TellTransfer(Transfer transfer) const {
  if (transfer.exchange.kind == CommEvent::Kind::kReceived) {
    transfer.site.call = transfer.exchange.name;
  }
  for (const auto& tell : on_transfer_) tell(transfer);
}

void CommCalls::OnSummedExchange(const Total& total, const CallSite& site) {
  if (total.kind == Total::Kind::kCommEvent && site.call != kNoId &&
      (total.exchange.is_transfer() ||
       total.exchange.kind == CommEvent::Kind::kShare)) {
    TellTransfer(
        {total.exchange, site, total.count, total.bytes,
         total.total_ns != 0 ? std::optional(total.total_ns) : std::nullopt});
  }
}

void CommCalls::OnTotals(absl::Span<const Total> totals, int64_t time_ns) {
  std::vector<CallSite> sites;
  for (const Total& total : totals) {
    const CallSite around =
        total.parent == kNoId ? CallSite() : sites[total.parent];
    CallSite& site = sites.emplace_back(around);
    if (total.kind == Total::Kind::kScope && site.call == kNoId) {
      const Role role = roles_[total.name];
      if (role == Role::kScope) site.scope = total.name;
      if (role == Role::kMpiCall || role == Role::kNcclCall) {
        site.call = total.name;
      }
      if (role != Role::kMpiCall) continue;
    } else if (total.is_polls()) {
      site.call = total.exchange.name;
    } else {
      if (context_.selection().WantsTime(time_ns)) {
        OnSummedExchange(total, site);
      }
      continue;
    }
    for (const auto& tell : on_time_) {
      tell({std::nullopt, site, time_ns, total});
    }
  }
}

}  // namespace gpuprof::analysis

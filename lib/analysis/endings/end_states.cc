// Collects the state of each process at the end of its trace, for the diagnosis
// of hangs and crashes. While a trace is read, EndStates follows the pending
// requests, the latest collectives of each communicator and the longest waits.
// EndProcess() then notes how the process ended, and what each thread was
// waiting for.
#include "analysis/endings/end_states.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/algorithm/container.h"
#include "analysis/endings/failed_waits.h"
#include "analysis/endings/liveness.h"

namespace gpuprof::analysis {
namespace {

using format::Collective;
using format::CommEvent;
using format::kNoId;
using reader::ThreadEvent;

constexpr size_t kMaxAwaited = 64;  // Operations listed per thread.
// A thread that is still polling records its polls more often than this.
constexpr int64_t kMaxPollGapNs = 500'000'000;
// A hang is recognized by comparison with the longest earlier wait at the same
// call site, the "usual" wait. Waits shorter than this are not remembered.
constexpr int64_t kMinUsualWaitNs = 100'000'000;

// A wait of torch.distributed that completed nothing can have timed out only if
// it lasted at least this long.
constexpr int64_t kMinTimedOutNs = 1'000'000'000;

bool CompletesRequest(const CommEvent& event) {
  return event.kind == CommEvent::Kind::kReceived ||
         event.kind == CommEvent::Kind::kCompleted;
}

}  // namespace

EndStates::EndStates(ProcessContext& context)
    : context_(context),
      calls_(context.Use<CommCalls>()),
      membership_(context.names()) {
  calls_.SubscribeToCalls([this](const CommCall& call) { OnCall(call); });
  if (!context.process().totals_only) return;
  calls_.SubscribeToTimes([this](const MpiTime& time) {
    state_.uses_mpi = true;
    RecordWait(time.site, time.total.max_ns);
  });
}

int64_t EndStates::WallTime(int64_t time_ns) const {
  // Unsigned arithmetic keeps a damaged clock from overflowing.
  const format::ClockPair& clock = context_.clock();
  const auto unix_ns = static_cast<int64_t>(static_cast<uint64_t>(time_ns) -
                                            clock.trace_ns + clock.unix_ns);
  return std::clamp<int64_t>(unix_ns, 0, INT64_MAX / 2);
}

void EndStates::RecordWait(const CallSite& site, int64_t ns) {
  if (ns < kMinUsualWaitNs) return;
  int64_t& longest_ns = longest_waits_[{site.call, site.scope}];
  longest_ns = std::max(longest_ns, ns);
}

int64_t EndStates::UsualWait(const CallSite& site) const {
  const auto found = longest_waits_.find({site.call, site.scope});
  return found == longest_waits_.end() ? 0 : found->second;
}

void EndStates::RecordProgress(const CommEvent& collective,
                               const CallSite& site, int64_t time_ns,
                               bool has_returned) {
  state_.finalized |=
      has_returned && collective.collective == Collective::kFinalize;
  if (collective.sequence == 0) return;
  CollectiveProgress& progress = state_.progress[collective.communicator];
  if (progress.recent.empty()) {
    membership_.AddMember(collective, context_.process().rank.value_or(0));
  }
  if (collective.sequence > progress.sequence()) {
    const int64_t wall_ns = WallTime(time_ns);
    // The wait for a collective that does not block the host is not recorded.
    // It was at most the time until the next collective.
    if (!progress.recent.empty() &&
        (collective.nccl || collective.request != 0)) {
      RecordWait({progress.latest().call, progress.latest().scope},
                 wall_ns - progress.latest_ns);
    }
    if (progress.next == progress.recent.size()) progress.recent.emplace_back();
    progress.recent[progress.next] = {collective, site.call, site.scope};
    progress.next = (progress.next + 1) % CollectiveProgress::kKept;
    progress.latest_ns = wall_ns;
  }
  if (has_returned && collective.request == 0 &&
      collective.is_synchronizing()) {
    progress.completed = std::max(progress.completed, collective.sequence);
  }
}

void EndStates::TrackRequest(const CommEvent& event, const CommCall& call) {
  if (CompletesRequest(event)) {
    const auto request = pending_.extract(event.request);
    // The request may have been started by a thread whose events come later.
    if (!request) {
      early_completions_[event.request] = call.end_ns;
      return;
    }
    // A thread has recovered once an operation that it began later succeeds.
    const auto failed = failed_waits_.find(call.tid);
    if (failed != failed_waits_.end() &&
        request.mapped().begin_ns >= failed->second.end_ns) {
      failed_waits_.erase(failed);
    }
  } else if (const auto early = early_completions_.extract(event.request);
             !early || early.mapped() < call.begin_ns) {
    // The request starts here. A completion from before this call belongs to
    // an earlier use of the same id.
    pending_[event.request] = {event, call.site, call.begin_ns,
                               call.library == CommLibrary::kTorch};
  }
}

void EndStates::OnTorchWait(const CommCall& call) {
  if (!call.events.empty()) {
    const auto failed = failed_waits_.find(call.tid);
    if (failed != failed_waits_.end()) failed->second.is_last = false;
    return;
  }
  const auto [entry, is_first] = failed_waits_.try_emplace(call.tid);
  entry->second.is_last = true;
  // After a timeout, the thread's further operations fail at once. Keep the
  // wait that timed out instead of these shorter waits.
  const int64_t earlier_ns = entry->second.state.for_ns();
  if (!is_first && earlier_ns >= kMinTimedOutNs &&
      earlier_ns > call.end_ns - call.begin_ns) {
    return;
  }
  entry->second.end_ns = call.end_ns;
  entry->second.state = {.tid = call.tid,
                         .state = ThreadEnd::State::kWaitFailed,
                         .call = call.site.call,
                         .scope = call.site.scope,
                         .since_ns = WallTime(call.begin_ns),
                         .until_ns = WallTime(call.end_ns),
                         .usual_ns = UsualWait(call.site),
                         .awaits = Pending(/*of_torch=*/true)};
}

void EndStates::OnCall(const CommCall& call) {
  state_.uses_mpi |= call.is_mpi();
  last_call_ns_ = std::max(last_call_ns_.value_or(INT64_MIN), call.end_ns);
  if (call.has_ended) {
    if (call.library == CommLibrary::kTorch &&
        context_.names()[call.site.call] == "wait") {
      OnTorchWait(call);
    }
    RecordWait(call.site, call.end_ns - call.begin_ns + call.polled_ns);
  }
  for (const CommEvent& event : call.events) {
    if (event.kind == CommEvent::Kind::kCollective) {
      RecordProgress(event, call.site, call.begin_ns, call.has_ended);
    }
    if (event.request != 0) TrackRequest(event, call);
  }
}

void EndStates::TrackScopes(uint32_t tid,
                            absl::Span<const ThreadEvent> events) {
  OpenScopes& open = open_scopes_[tid];
  for (const ThreadEvent& event : events) {
    if (event.begins_scope()) {
      open.names.push_back(event.name);
      open.left_open = kNoId;
    } else if (event.ends_scope() && !open.names.empty()) {
      if (event.kind == ThreadEvent::Kind::kScopeLeftOpen &&
          open.left_open == kNoId &&
          !context_.names().IsOperator(open.names.back())) {
        open.left_open = open.names.back();
      }
      open.names.pop_back();
    }
  }
}

void EndStates::OnThreadEvents(uint32_t tid,
                               absl::Span<const ThreadEvent> events) {
  const format::Process& process = context_.process();
  // CommCalls knows the scopes of a process that communicates.
  if (!process.communicates) return TrackScopes(tid, events);
  if (!process.totals_only && process.recorded_by_gpuprof) return;
  // A totals-only rank records sums instead of individual calls, and a dump of
  // PyTorch's flight recorder may lack the finished calls. Both report their
  // progress in kReached events.
  for (const ThreadEvent& event : events) {
    if (event.kind == ThreadEvent::Kind::kCommEvent &&
        event.comm_event->kind == CommEvent::Kind::kReached) {
      RecordProgress(*event.comm_event, {}, event.time_ns,
                     /*has_returned=*/true);
    }
  }
}

void EndStates::OnBreak() {
  pending_.clear();
  failed_waits_.clear();
}

std::vector<CommEvent> EndStates::Pending(bool of_torch) const {
  std::vector<CommEvent> events;
  for (const auto& [id, request] : pending_) {
    if (events.size() == kMaxAwaited) break;
    if (request.of_torch == of_torch) events.push_back(request.event);
  }
  return events;
}

ThreadEnd EndStates::MakeThread(uint32_t tid,
                                const CommCalls::FinalState& state,
                                int64_t end_ns) const {
  ThreadEnd thread = {.tid = tid, .scope = state.scope};
  // The samples of a thread that stays at one line double in length. A thread
  // that has been silent for longer than that has gone on, or ended.
  if (const auto found = python_.find(tid); found != python_.end()) {
    const auto [line, time_ns, stay_ns] = found->second;
    constexpr int64_t kSecondNs = format::PythonSample::kMinNsWithTotals;
    if (stay_ns >= kSecondNs &&
        (end_ns - time_ns - 2 * kSecondNs) / 2 <= stay_ns) {
      thread.python_line = line;
    }
  }
  int64_t since_ns = state.since_ns;
  if (state.call) {
    thread.state = ThreadEnd::State::kInCall;
    thread.call = state.call->site.call;
    absl::c_copy_if(state.call->events, std::back_inserter(thread.awaits),
                    [](const CommEvent& event) {
                      return event.kind != CommEvent::Kind::kShare;
                    });
  } else if (state.poll_call != kNoId &&
             end_ns - state.polled_until_ns <= kMaxPollGapNs) {
    thread.state = ThreadEnd::State::kPolling;
    thread.call = state.poll_call;
  } else {
    since_ns = std::max(since_ns, state.polled_until_ns);
  }
  thread.until_ns = WallTime(end_ns);
  thread.since_ns = WallTime(state.has_communicated ? since_ns : end_ns);
  if (thread.call == kNoId) return thread;
  thread.usual_ns = UsualWait({thread.call, thread.scope});
  // The trace does not say which requests the call was given, so list all that
  // are pending.
  const std::string& name = context_.names()[thread.call];
  if (name.starts_with("MPI_Wait") || name.starts_with("MPI_Test") ||
      name == "wait") {
    absl::c_copy(Pending(/*of_torch=*/name == "wait"),
                 std::back_inserter(thread.awaits));
  }
  return thread;
}

void EndStates::AddBegunCollectives() {
  // If the host is blocked on a collective, that wait began no earlier than the
  // end of its last recorded call.
  const int64_t since_ns =
      last_call_ns_ ? WallTime(*last_call_ns_) : state_.end_ns;
  const auto add = [&](const CommEvent& event, const CallSite& site) {
    state_.begun.push_back({.state = ThreadEnd::State::kHasBegun,
                            .call = site.call,
                            .scope = site.scope,
                            .since_ns = since_ns,
                            .until_ns = state_.end_ns,
                            .usual_ns = UsualWait(site),
                            .awaits = {event}});
  };
  // NCCL calls return at once, so the latest collective of any communicator
  // may be unfinished.
  for (const auto& [id, progress] : state_.progress) {
    const EnteredCollective& latest = progress.latest();
    if (latest.event.nccl) add(latest.event, {latest.call, latest.scope});
  }
  // PyTorch also waits in C++, where waits are not recorded. So unless a thread
  // is in a recorded wait, any pending collective may be blocking the process.
  const bool is_blocked = absl::c_any_of(
      state_.threads,
      [](const ThreadEnd& thread) { return !thread.awaits.empty(); });
  for (const auto& [id, request] : pending_) {
    if (!is_blocked && request.of_torch && state_.begun.size() < kMaxAwaited &&
        request.event.kind == CommEvent::Kind::kCollective) {
      add(request.event, request.site);
    }
  }
}

void EndStates::SetFate(
    const reader::ProcessSummary& summary,
    const std::map<uint32_t, CommCalls::FinalState>& threads) {
  using Fate = EndState::Fate;
  state_.ending = summary.ending;
  // Trace format 1.0 does not record how a process ended, but does show an open
  // call of MPI_Abort.
  for (const auto& [id, thread] : threads) {
    if (!state_.ending && thread.call &&
        context_.names()[thread.call->site.call] == "MPI_Abort") {
      state_.ending = {.kind = format::Ending::Kind::kAbort,
                       .tid = id,
                       .time_ns = thread.call->begin_ns};
      state_.has_code = false;
    }
  }
  if (!state_.ending && summary.cut_short) {
    state_.ending = {.time_ns = summary.intervals.back().end_ns()};
  }
  const uint32_t tid = state_.ending ? state_.ending->tid : summary.process.pid;
  const auto last = threads.find(tid);
  state_.ending_scope =
      last != threads.end() ? last->second.scope : open_scopes_[tid].left_open;
  if (state_.ending) {
    state_.fate = Fate::kEnded;
    state_.ending->time_ns = WallTime(state_.ending->time_ns);
  } else if (!summary.snapshot_reason.empty()) {
    state_.fate =
        summary.process.recorded_by_gpuprof ? Fate::kSnapshot : Fate::kDump;
  } else if (summary.recovered) {
    state_.fate = Fate::kSilent;
  } else if (!summary.finished) {
    state_.fate = FateOfUnfinishedTrace(
        summary.process, WallTime(summary.process.start_ns), state_.end_ns);
  }
}

void EndStates::EndProcess(const reader::ProcessSummary& summary) {
  // A trace that does not list the intervals in which recording was on comes
  // from another profiler. It ends wherever its user chose, so its end is no
  // sign of a hang.
  if (summary.intervals.empty()) return;
  const int64_t end_ns = summary.intervals.back().end_ns();
  const auto threads = calls_.FinalStates();
  state_.process = summary.process;
  state_.end_ns = WallTime(end_ns);
  state_.recorded_ns = summary.recorded_ns;
  SetFate(summary, threads);
  const bool has_calls = absl::c_any_of(
      threads, [](const auto& entry) { return entry.second.has_communicated; });
  if (!summary.process.rank || (!has_calls && state_.progress.empty() &&
                                state_.fate != EndState::Fate::kDump)) {
    state_.progress.clear();
    others_.push_back(std::move(state_));
    return;
  }
  // List the threads that communicated or ended the process. A totals-only rank
  // may show no calls, and then all its threads are listed.
  for (const auto& [tid, thread] : threads) {
    if (thread.has_communicated || !has_calls ||
        (state_.ending && state_.ending->tid == tid)) {
      state_.threads.push_back(MakeThread(tid, thread, end_ns));
    }
    if (const auto failed = failed_waits_.find(tid);
        failed != failed_waits_.end() && failed->second.is_last &&
        !failed->second.state.awaits.empty() && !thread.call &&
        !pending_.empty()) {
      state_.possibly_failed_waits.push_back(failed->second.state);
    }
  }
  if (state_.threads.empty()) state_.threads.emplace_back();
  // A flight recorder dump lists its unfinished operations explicitly.
  if (state_.fate != EndState::Fate::kDump) AddBegunCollectives();
  ranks_.push_back(std::move(state_));
}

void EndStates::AddRanksWithoutCalls() {
  std::set<uint32_t> known;
  for (const EndState& rank : ranks_) known.insert(rank.rank());
  // A rank's helper processes inherit its rank number, but start later.
  absl::c_stable_sort(others_, [](const EndState& a, const EndState& b) {
    return a.process.start_ns < b.process.start_ns;
  });
  for (EndState& state : std::exchange(others_, {})) {
    if (!state.process.rank || !known.insert(state.rank()).second) {
      others_.push_back(std::move(state));
      continue;
    }
    state.threads = {
        {.tid = state.ending ? state.ending->tid : state.process.pid,
         .scope = state.ending_scope,
         .since_ns = state.end_ns,
         .until_ns = state.end_ns}};
    ranks_.push_back(std::move(state));
  }
  absl::c_stable_sort(ranks_, [](const EndState& a, const EndState& b) {
    return a.rank() < b.rank();
  });
}

void EndStates::Complete() {
  if (absl::c_any_of(ranks_, [](const EndState& rank) {
        return !rank.finalized && (rank.fate != EndState::Fate::kClosed ||
                                   !rank.possibly_failed_waits.empty());
      })) {
    AddRanksWithoutCalls();
  }
  ConfirmFailedWaits(membership_, ranks_);
}

void EndStates::Merge(EndStates& later) {
  absl::c_move(later.ranks_, std::back_inserter(ranks_));
  absl::c_move(later.others_, std::back_inserter(others_));
  membership_.Merge(later.membership_);
}

}  // namespace gpuprof::analysis

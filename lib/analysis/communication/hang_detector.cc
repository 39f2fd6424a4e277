#include "analysis/communication/hang_detector.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"

namespace gpuprof::analysis {
namespace {

using format::Collective;
using format::CommEvent;
using format::kNoId;

constexpr size_t kMaxAwaited = 64;  // Operations listed per thread.
constexpr size_t kMaxSentences = 8;
// The limit on the communicator members that Explain() visits, over all
// collectives. A forged trace can claim a communicator of any size.
constexpr uint64_t kMaxMembers = 1 << 22;
// A thread that is still polling records its polls more often than this.
constexpr int64_t kMaxPollGapNs = 500'000'000;

// Returns text such as "Rank 3" or "Ranks 0-2,4".
std::string FormatRanks(const std::set<uint32_t>& ranks,
                        const char* word = "Rank") {
  return absl::StrCat(
      word, ranks.size() == 1 ? " " : "s ",
      format::RankList::Format(std::vector(ranks.begin(), ranks.end())));
}

}  // namespace

// Builds a Diagnosis from the final states of all ranks.
class HangDetector::Diagnoser {
 public:
  explicit Diagnoser(const HangDetector& job) : job_(job) {
    std::map<uint64_t, uint64_t> completed;
    for (const Rank& rank : job.ranks_) {
      by_number_[rank.process.rank.value_or(0)] = &rank;
      for (const auto& [id, progress] : rank.progress) {
        completed[id] = std::max(completed[id], progress.completed);
      }
    }
    // If another rank completed a synchronizing collective that this rank's
    // trace never enters, the trace is stale and does not show the final state.
    for (const auto& [number, rank] : by_number_) {
      if (absl::c_any_of(rank->progress, [&](const auto& entry) {
            return entry.second.latest.sequence < completed[entry.first];
          })) {
        result_.stale.insert(number);
      } else {
        AddRank(number, *rank);
      }
    }
  }

  Diagnosis Finish() && {
    for (const auto& [key, match] : matches_) Explain(match);
    for (const auto& [peer, waiting] : waiters_) {
      if (result_.stale.contains(peer)) continue;
      result_.awaited.insert(peer);
      result_.sentences.push_back(absl::StrCat(
          FormatRanks(waiting), waiting.size() == 1 ? " waits" : " wait",
          " for a message from or to rank ", peer, "."));
    }
    if (result_.sentences.size() > kMaxSentences) {
      result_.sentences.resize(kMaxSentences);
    }
    if (!result_.stale.empty()) {
      result_.sentences.push_back(FormatRanks(result_.stale) +
                                  " kept running after the last saved record, "
                                  "as other ranks' collectives show.");
    }
    return std::move(result_);
  }

 private:
  // A collective, and the ranks that are waiting in it.
  struct Match {
    CommEvent collective;
    format::NameId call = kNoId;
    std::set<uint32_t> waiting;
  };

  // Enters what the rank's threads wait for in `matches_` and `waiters_`.
  void AddRank(uint32_t number, const Rank& rank) {
    for (const Thread& thread : rank.threads) {
      if (!thread.awaits.empty()) result_.waited_ns += thread.for_ns;
      for (const CommEvent& awaited : thread.awaits) {
        if (awaited.kind != CommEvent::Kind::kCollective) {
          if (const auto peer = job_.membership_.PeerOf(awaited)) {
            waiters_[*peer].insert(number);
          }
        } else if (!awaited.nccl && awaited.sequence != 0) {
          Match& match = matches_[{awaited.communicator, awaited.sequence,
                                   job_.context_.names()[thread.site.call]}];
          match.collective = awaited;
          match.call = thread.site.call;
          match.waiting.insert(number);
        }
      }
    }
    // NCCL calls return at once, so the latest collective of any communicator
    // may be unfinished. Keep the highest sequence number that any rank has
    // begun.
    for (const auto& [id, progress] : rank.progress) {
      if (!progress.latest.nccl) continue;
      Match& match = matches_[{id, 0, ""}];
      if (progress.latest.sequence > match.collective.sequence) {
        match = {progress.latest};
      }
      if (progress.latest.sequence == match.collective.sequence) {
        match.waiting.insert(number);
      }
    }
  }

  // Reports who waits in `match`, and which members never entered it.
  void Explain(const Match& match) {
    const CommEvent& collective = match.collective;
    // `behind` holds the members whose traces end before this collective, and
    // `unknown` those without a trace.
    std::set<uint32_t> behind;
    std::set<uint32_t> unknown;
    const bool within_limit = members_seen_ + collective.members <= kMaxMembers;
    if (within_limit) members_seen_ += collective.members;
    for (uint32_t member = 0; within_limit && member < collective.members;
         ++member) {
      const std::optional<uint32_t> number =
          job_.membership_.RankOf(collective, member);
      if (!number || result_.stale.contains(*number)) continue;
      const auto rank = by_number_.find(*number);
      if (rank == by_number_.end()) {
        unknown.insert(*number);
        continue;
      }
      const auto progress =
          rank->second->progress.find(collective.communicator);
      if (progress == rank->second->progress.end() ||
          progress->second.latest.sequence < collective.sequence) {
        behind.insert(*number);
      }
    }
    // Unless a member is behind, nothing shows that an NCCL collective hangs.
    if (collective.nccl && behind.empty()) return;
    const bool is_one = match.waiting.size() == 1;
    std::string text = absl::StrCat(
        FormatRanks(match.waiting),
        collective.nccl
            ? absl::StrCat(is_one ? " has" : " have", " begun NCCL's ")
            : absl::StrCat(is_one ? " waits in " : " wait in ",
                           job_.context_.names()[match.call], ", "),
        job_.Describe(collective), ".");
    if (!behind.empty()) {
      absl::StrAppend(&text, " ", FormatRanks(behind), " never reached it.");
    }
    if (!unknown.empty()) {
      absl::StrAppend(&text, " There is no trace of ",
                      FormatRanks(unknown, "rank"), ".");
    }
    result_.sentences.push_back(std::move(text));
    result_.awaited.merge(behind);
  }

  const HangDetector& job_;
  Diagnosis result_;
  uint64_t members_seen_ = 0;
  std::map<uint32_t, const Rank*> by_number_;
  // The key is (communicator, sequence number, function name). The name
  // separates ranks that called different functions for the same collective.
  std::map<std::tuple<uint64_t, uint64_t, std::string>, Match> matches_;
  // For each rank, the ranks that wait for a message from it or to it.
  std::map<uint32_t, std::set<uint32_t>> waiters_;
};

HangDetector::HangDetector(ProcessContext& context)
    : context_(context),
      calls_(context.Use<CommCalls>()),
      membership_(context.names()) {
  calls_.SubscribeToCalls([this](const CommCall& call) { OnCall(call); });
}

void HangDetector::RecordProgress(const CommEvent& collective,
                                  bool has_returned) {
  this_rank_.finalized |=
      has_returned && collective.collective == Collective::kFinalize;
  if (collective.sequence == 0) return;
  Progress& progress = this_rank_.progress[collective.communicator];
  if (progress.latest.sequence == 0) {
    membership_.AddMember(collective, context_.process().rank.value_or(0));
  }
  if (collective.sequence > progress.latest.sequence) {
    progress.latest = collective;
  }
  if (has_returned && collective.request == 0 &&
      collective.is_synchronizing()) {
    progress.completed = std::max(progress.completed, collective.sequence);
  }
}

void HangDetector::OnCall(const CommCall& call) {
  for (const CommEvent& event : call.events) {
    if (event.kind == CommEvent::Kind::kCollective) {
      RecordProgress(event, call.has_ended);
    }
    if (event.request == 0) continue;
    if (event.kind == CommEvent::Kind::kReceived ||
        event.kind == CommEvent::Kind::kCompleted) {
      // The request may have been started by a thread whose events come later.
      if (pending_.erase(event.request) == 0) {
        early_completions_[event.request] = call.end_ns;
      }
    } else if (const auto early = early_completions_.extract(event.request);
               !early || early.mapped() < call.begin_ns) {
      // The request starts here. A completion from before this call belongs to
      // an earlier use of the same id.
      pending_[event.request] = event;
    }
  }
}

// A totals-only rank records sums instead of single calls. It reports its
// progress in kReached events, which repeat each communicator's latest
// collective.
void HangDetector::OnThreadEvents(
    uint32_t /*tid*/, absl::Span<const reader::ThreadEvent> events) {
  if (!context_.process().totals_only) return;
  for (const reader::ThreadEvent& event : events) {
    if (event.kind == reader::ThreadEvent::Kind::kCommEvent &&
        event.comm_event->kind == CommEvent::Kind::kReached) {
      RecordProgress(*event.comm_event, /*has_returned=*/true);
    }
  }
}

HangDetector::Thread HangDetector::MakeThread(
    uint32_t tid, const CommCalls::FinalState& state, int64_t end_ns) const {
  const bool polling = !state.call && state.poll_call != kNoId &&
                       end_ns - state.polled_until_ns <= kMaxPollGapNs;
  Thread thread = {
      .tid = tid,
      .site = {state.call ? state.call->site.call
               : polling  ? state.poll_call
                          : kNoId,
               state.scope},
      .polling = polling,
      .for_ns = !state.has_communicated
                    ? 0
                    : end_ns - (state.call || polling
                                    ? state.since_ns
                                    : std::max(state.since_ns,
                                               state.polled_until_ns))};
  if (state.call) {
    absl::c_copy_if(state.call->events, std::back_inserter(thread.awaits),
                    [](const CommEvent& event) {
                      return event.kind != CommEvent::Kind::kShare;
                    });
  }
  if (thread.site.call == kNoId) return thread;
  const std::string& name = context_.names()[thread.site.call];
  // The trace does not say which requests the call was given, so list all that
  // are pending.
  if (name.starts_with("MPI_Wait") || name.starts_with("MPI_Test")) {
    for (const auto& [request, event] : pending_) {
      if (thread.awaits.size() < kMaxAwaited) {
        thread.awaits.push_back(event);
      }
    }
  }
  return thread;
}

void HangDetector::EndProcess(const reader::ProcessSummary& summary) {
  const auto states = calls_.FinalStates();
  const bool uses_comm = absl::c_any_of(
      states, [](const auto& entry) { return entry.second.has_communicated; });
  // A trace that does not list the intervals in which recording was on comes
  // from another tool. It ends wherever its user chose, so its end is no sign
  // of a hang.
  if (summary.intervals.empty() || !summary.process.rank ||
      (!uses_comm && this_rank_.progress.empty())) {
    return;
  }
  const int64_t end_ns = summary.intervals.back().end_ns();
  // List the threads that communicated. A totals-only rank may show none, and
  // then all its threads are listed.
  for (const auto& [tid, state] : states) {
    if (state.has_communicated || !uses_comm) {
      this_rank_.threads.push_back(MakeThread(tid, state, end_ns));
    }
  }
  if (this_rank_.threads.empty()) this_rank_.threads.emplace_back();
  this_rank_.process = summary.process;
  interrupted_ =
      !this_rank_.finalized && (!summary.finished || summary.cut_short ||
                                !summary.snapshot_reason.empty());
  ranks_.push_back(std::move(this_rank_));
}

void HangDetector::Merge(HangDetector& later) {
  absl::c_move(later.ranks_, std::back_inserter(ranks_));
  interrupted_ |= later.interrupted_;
  membership_.Merge(later.membership_);
}

std::string HangDetector::Describe(const CommEvent& awaited) const {
  if (awaited.kind == CommEvent::Kind::kCollective ||
      awaited.kind == CommEvent::Kind::kReached) {
    return absl::StrCat(
        "collective ", awaited.sequence, " of ",
        membership_.RankListOf(awaited) != nullptr
            ? absl::StrCat("ranks ", context_.names()[awaited.name])
            : "its communicator");
  }
  const std::optional<uint32_t> peer = membership_.PeerOf(awaited);
  return absl::StrCat(
      awaited.kind == CommEvent::Kind::kSend ? "a send to " : "a message from ",
      peer ? absl::StrCat("rank ", *peer) : "any rank",
      awaited.tag == kNoId ? "" : absl::StrCat(", tag ", awaited.tag));
}

HangDetector::Diagnosis HangDetector::Diagnose() const {
  return interrupted_ ? Diagnoser(*this).Finish() : Diagnosis();
}

}  // namespace gpuprof::analysis

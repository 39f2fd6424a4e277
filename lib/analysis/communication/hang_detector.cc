#include "analysis/communication/hang_detector.h"

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace gpuprof::analysis {
namespace {

using format::Collective;
using format::CommEvent;
using format::kNoId;

constexpr size_t kMaxAwaited = 64;
constexpr size_t kMaxSentences = 8;
// Of all meetings together, since a forged communicator may claim any number.
constexpr uint64_t kMaxMembers = 1 << 22;
// A thread that goes on polling has its sums recorded more often.
constexpr int64_t kBetweenPollsNs = 500'000'000;

// As in "Rank 3" or "Ranks 0-2,4".
std::string Ranks(const std::set<uint32_t>& ranks, const char* word = "Rank") {
  return absl::StrCat(
      word, ranks.size() == 1 ? " " : "s ",
      format::RankList::TextOf(std::vector(ranks.begin(), ranks.end())));
}

}  // namespace

class HangDetector::Judgement {
 public:
  explicit Judgement(const HangDetector& job) : job_(job) {
    std::map<uint64_t, uint64_t> passed;
    for (const Rank& rank : job.ranks_) {
      by_number_[rank.process.rank.value_or(0)] = &rank;
      for (const auto& [id, progress] : rank.progress) {
        passed[id] = std::max(passed[id], progress.passed);
      }
    }
    for (const auto& [number, rank] : by_number_) {
      if (absl::c_any_of(rank->progress, [&](const auto& entry) {
            return entry.second.latest.sequence < passed[entry.first];
          })) {
        verdict_.stale.insert(number);
      } else {
        Hear(number, *rank);
      }
    }
  }

  Verdict Finish() && {
    for (const auto& [key, meeting] : meetings_) Judge(meeting);
    for (const auto& [peer, waiting] : wanted_) {
      if (verdict_.stale.contains(peer)) continue;
      verdict_.awaited.insert(peer);
      verdict_.sentences.push_back(
          absl::StrCat(Ranks(waiting), waiting.size() == 1 ? " waits" : " wait",
                       " for a message from or to rank ", peer, "."));
    }
    if (verdict_.sentences.size() > kMaxSentences) {
      verdict_.sentences.resize(kMaxSentences);
    }
    if (!verdict_.stale.empty()) {
      verdict_.sentences.push_back(Ranks(verdict_.stale) +
                                   " went on after the last that was saved, as "
                                   "others' collectives show.");
    }
    return std::move(verdict_);
  }

 private:
  struct Match {
    CommEvent collective;
    format::NameId call = kNoId;
    std::set<uint32_t> waiting;
  };

  void Hear(uint32_t number, const Rank& rank) {
    for (const Thread& thread : rank.threads) {
      if (!thread.awaits.empty()) verdict_.waited_ns += thread.for_ns;
      for (const CommEvent& awaited : thread.awaits) {
        if (awaited.kind != CommEvent::Kind::kCollective) {
          if (const auto peer = job_.PeerOf(awaited)) {
            wanted_[*peer].insert(number);
          }
        } else if (!awaited.nccl && awaited.sequence != 0) {
          Match& meeting = meetings_[{awaited.communicator, awaited.sequence,
                                      job_.context_.names()[thread.site.call]}];
          meeting.collective = awaited;
          meeting.call = thread.site.call;
          meeting.waiting.insert(number);
        }
      }
    }
    // NCCL's calls return at once, so its latest may all be unfinished.
    for (const auto& [id, progress] : rank.progress) {
      if (!progress.latest.nccl) continue;
      Match& meeting = meetings_[{id, 0, ""}];
      if (progress.latest.sequence > meeting.collective.sequence) {
        meeting = {progress.latest};
      }
      if (progress.latest.sequence == meeting.collective.sequence) {
        meeting.waiting.insert(number);
      }
    }
  }

  void Judge(const Match& meeting) {
    const CommEvent& collective = meeting.collective;
    std::set<uint32_t> behind;
    std::set<uint32_t> unknown;
    const bool affordable = members_seen_ + collective.members <= kMaxMembers;
    if (affordable) members_seen_ += collective.members;
    for (uint32_t member = 0; affordable && member < collective.members;
         ++member) {
      const std::optional<uint32_t> number =
          job_.membership_.RankOf(collective, member);
      if (!number || verdict_.stale.contains(*number)) continue;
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
    if (collective.nccl && behind.empty()) return;
    const bool one = meeting.waiting.size() == 1;
    std::string text = absl::StrCat(
        Ranks(meeting.waiting),
        collective.nccl
            ? absl::StrCat(one ? " has" : " have", " begun NCCL's ")
            : absl::StrCat(one ? " waits in " : " wait in ",
                           job_.context_.names()[meeting.call], ", "),
        job_.Describe(collective), ".");
    if (!behind.empty()) {
      absl::StrAppend(&text, " ", Ranks(behind), " never reached it.");
    }
    if (!unknown.empty()) {
      absl::StrAppend(&text, " There is no trace of ", Ranks(unknown, "rank"),
                      ".");
    }
    verdict_.sentences.push_back(std::move(text));
    verdict_.awaited.merge(behind);
  }

  const HangDetector& job_;
  Verdict verdict_;
  uint64_t members_seen_ = 0;
  std::map<uint32_t, const Rank*> by_number_;
  // Ranks that are in different calls for one collective are told apart.
  std::map<std::tuple<uint64_t, uint64_t, std::string>, Match> meetings_;
  std::map<uint32_t, std::set<uint32_t>> wanted_;  // Who waits for each rank.
};

HangDetector::HangDetector(ProcessContext& context)
    : context_(context),
      calls_(context.Use<CommCalls>()),
      membership_(context.names()) {
  calls_.SubscribeToCalls([this](const CommCall& call) { Note(call); });
}

void HangDetector::Reach(const CommEvent& collective, bool left) {
  own_.finalized |= left && collective.collective == Collective::kFinalize;
  if (collective.sequence == 0) return;
  Progress& progress = own_.progress[collective.communicator];
  if (progress.latest.sequence == 0) {
    membership_.Note(collective, context_.process().rank.value_or(0));
  }
  if (collective.sequence > progress.latest.sequence) {
    progress.latest = collective;
  }
  if (left && collective.request == 0 && collective.is_synchronizing()) {
    progress.passed = std::max(progress.passed, collective.sequence);
  }
}

void HangDetector::Note(const CommCall& call) {
  for (const CommEvent& exchange : call.exchanges) {
    if (exchange.kind == CommEvent::Kind::kCollective) {
      Reach(exchange, call.ended);
    }
    if (exchange.request == 0) continue;
    if (exchange.kind == CommEvent::Kind::kReceived ||
        exchange.kind == CommEvent::Kind::kCompleted) {
      // It may have been posted on a thread that is told later.
      if (pending_.erase(exchange.request) == 0) {
        ended_early_[exchange.request] = call.end_ns;
      }
    } else if (const auto early = ended_early_.extract(exchange.request);
               !early || early.mapped() < call.begin_ns) {
      pending_[exchange.request] = exchange;
    }
  }
}

void HangDetector::OnThreadEvents(
    uint32_t /*tid*/, absl::Span<const reader::ThreadEvent> events) {
  if (!context_.process().totals_only) return;
  for (const reader::ThreadEvent& event : events) {
    if (event.kind == reader::ThreadEvent::Kind::kCommEvent &&
        event.exchange->kind == CommEvent::Kind::kReached) {
      Reach(*event.exchange, /*left=*/true);
    }
  }
}

HangDetector::Thread HangDetector::ThreadAt(uint32_t tid,
                                            const CommCalls::Position& position,
                                            int64_t end_ns) const {
  const bool polling = !position.call && position.polling != kNoId &&
                       end_ns - position.polled_until_ns <= kBetweenPollsNs;
  Thread thread = {
      .tid = tid,
      .site = {position.call ? position.call->site.call
               : polling     ? position.polling
                             : kNoId,
               position.scope},
      .polling = polling,
      .for_ns = !position.communicated
                    ? 0
                    : end_ns - (position.call || polling
                                    ? position.since_ns
                                    : std::max(position.since_ns,
                                               position.polled_until_ns))};
  if (position.call) {
    absl::c_copy_if(position.call->exchanges, std::back_inserter(thread.awaits),
                    [](const CommEvent& exchange) {
                      return exchange.kind != CommEvent::Kind::kShare;
                    });
  }
  // Which of the requests it was given is not on record.
  if (thread.site.call != kNoId &&
      (absl::StartsWith(context_.names()[thread.site.call], "MPI_Wait") ||
       absl::StartsWith(context_.names()[thread.site.call], "MPI_Test"))) {
    for (const auto& [request, exchange] : pending_) {
      if (thread.awaits.size() < kMaxAwaited) {
        thread.awaits.push_back(exchange);
      }
    }
  }
  return thread;
}

void HangDetector::EndProcess(const reader::ProcessSummary& summary) {
  const auto positions = calls_.Positions();
  const bool any = absl::c_any_of(
      positions, [](const auto& one) { return one.second.communicated; });
  // Other tools' traces end wherever their user chose.
  if (summary.stretches.empty() || !summary.process.rank ||
      (!any && own_.progress.empty())) {
    return;
  }
  const int64_t end_ns = summary.stretches.back().end_ns();
  for (const auto& [tid, position] : positions) {
    if (position.communicated || !any) {
      own_.threads.push_back(ThreadAt(tid, position, end_ns));
    }
  }
  if (own_.threads.empty()) own_.threads.emplace_back();
  own_.process = summary.process;
  interrupted_ = !own_.finalized && (!summary.finished || summary.cut_short ||
                                     !summary.snapshot_reason.empty());
  ranks_.push_back(std::move(own_));
}

void HangDetector::Merge(HangDetector& later) {
  absl::c_move(later.ranks_, std::back_inserter(ranks_));
  interrupted_ |= later.interrupted_;
  membership_.Merge(later.membership_);
}

std::optional<uint32_t> HangDetector::PeerOf(const CommEvent& message) const {
  if (message.peer == kNoId) return std::nullopt;
  return message.member == kNoId && !message.nccl
             ? message.peer
             : membership_.RankOf(message, message.peer);
}

std::string HangDetector::Describe(const CommEvent& awaited) const {
  if (awaited.kind == CommEvent::Kind::kCollective ||
      awaited.kind == CommEvent::Kind::kReached) {
    return absl::StrCat(
        "collective ", awaited.sequence, " of ",
        membership_.ListOf(awaited) != nullptr
            ? absl::StrCat("ranks ", context_.names()[awaited.name])
            : "its communicator");
  }
  const std::optional<uint32_t> peer = PeerOf(awaited);
  return absl::StrCat(
      awaited.kind == CommEvent::Kind::kSend ? "a send to " : "a message from ",
      peer ? absl::StrCat("rank ", *peer) : "any rank",
      awaited.tag == kNoId ? "" : absl::StrCat(", tag ", awaited.tag));
}

HangDetector::Verdict HangDetector::Judge() const {
  return interrupted_ ? Judgement(*this).Finish() : Verdict();
}

}  // namespace gpuprof::analysis

#include "analysis/communication/message_matcher.h"

#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"

namespace gpuprof::analysis {

using format::Collective;
using format::CommEvent;
using format::kNoId;
using Kind = CommEvent::Kind;

MessageMatcher::MessageMatcher(ProcessContext& context)
    : context_(context),
      rank_(context.process().rank.value_or(0)),
      // Other tools count from the start of each trace.
      shift_ns_(context.process().recorded_by_gpuprof ? 0
                                                      : context.UnixTime(0)) {
  // The trackers must be the same for all processes.
  auto& calls = context.Use<CommCalls>();
  auto& operations = context.Use<NcclOperations>();
  if (!context.process().rank || context.process().totals_only ||
      !context.selection().filter.pairs_messages) {
    return;
  }
  calls.SubscribeToCalls([this](const CommCall& call) { Note(call); });
  operations.Subscribe([this](const NcclOperation& one) { Note(one); });
}

Endpoint MessageMatcher::SideOf(const CommEvent& exchange,
                                const CommCall& call) const {
  Endpoint side = {.communicator = exchange.communicator,
                   .sequence = exchange.sequence,
                   .posted_ns = call.begin_ns + shift_ns_,
                   .rank = rank_,
                   .site = call.site,
                   .before = call.before};
  if (exchange.kind == Kind::kCollective) {
    side.role = Endpoint::kCollective;
    side.collective = exchange.collective;
    side.member = exchange.member;
    side.members = exchange.members;
    side.is_root = exchange.peer == exchange.member;
    side.is_synchronizing = exchange.is_synchronizing();
    return side;
  }
  const uint32_t own = exchange.member != kNoId ? exchange.member : rank_;
  const bool sends = exchange.kind == Kind::kSend;
  side.role = sends                            ? Endpoint::kSend
              : exchange.kind == Kind::kProbed ? Endpoint::kProbe
                                               : Endpoint::kReceive;
  side.sender = sends ? own : exchange.peer;
  side.receiver = sends ? exchange.peer : own;
  side.tag = exchange.tag;
  return side;
}

// It leaves zero where the order of arrival is not known.
void MessageMatcher::Number(Endpoint& side) {
  if (side.sequence != 0) return;
  const bool receives =
      side.role == Endpoint::kReceive || side.role == Endpoint::kProbe;
  if (receives && (side.sender == kNoId || side.tag == kNoId)) {
    with_wildcards_.insert(side.communicator);
  }
  if (receives && with_wildcards_.contains(side.communicator)) return;
  uint64_t& count = counts_[{side.key(), receives}];
  side.sequence = side.role == Endpoint::kProbe ? count + 1 : ++count;
  side.numbered_here = true;
}

void MessageMatcher::NoteWait(const CommCall& call, Endpoint& side) const {
  side.from_ns = call.begin_ns - call.polled_ns + shift_ns_;
  side.to_ns = call.end_ns + shift_ns_;
  side.ended = call.ended;
  side.in_chosen_time = context_.selection().WantsTime(call.begin_ns);
  side.shares_its_call = call.exchanges.size() > 1;
}

void MessageMatcher::Post(uint32_t request, Endpoint side) {
  const auto early = ended_early_.extract(request);
  if (!early || early.mapped().to_ns < side.posted_ns) {
    pending_[request] = side;
    return;
  }
  if (side.role == Endpoint::kReceive) return;
  const Endpoint& wait = early.mapped();
  side.from_ns = wait.from_ns;
  side.to_ns = wait.to_ns;
  side.ended = wait.ended;
  side.in_chosen_time = wait.in_chosen_time;
  side.shares_its_call = wait.shares_its_call;
  sides_.Add(side);
}

bool MessageMatcher::Resolve(const CommEvent& exchange, const CommCall& call,
                             Endpoint& side) {
  switch (exchange.kind) {
    case Kind::kSend:
    case Kind::kCollective:
      side = SideOf(exchange, call);
      Number(side);
      if (exchange.request == 0) return true;
      [[fallthrough]];
    case Kind::kReceivePosted:
      if (exchange.request == 0) return false;
      if (exchange.kind == Kind::kReceivePosted) side = SideOf(exchange, call);
      Post(exchange.request, side);
      return false;
    case Kind::kReceived:
    case Kind::kProbed:
      side = SideOf(exchange, call);
      Number(side);
      if (exchange.request != 0) {
        const auto posted = pending_.extract(exchange.request);
        side.posted_ns =
            posted ? posted.mapped().posted_ns : Endpoint::kUnknown;
        if (posted) side.site = posted.mapped().site;
        if (!posted) NoteWait(call, ended_early_[exchange.request]);
      }
      return true;
    case Kind::kCompleted: {
      const auto posted = pending_.extract(exchange.request);
      if (posted) side = posted.mapped();
      if (!posted) NoteWait(call, ended_early_[exchange.request]);
      return posted && side.role != Endpoint::kReceive;
    }
    default:
      return false;
  }
}

void MessageMatcher::Note(const CommCall& call) {
  absl::InlinedVector<Endpoint, 4> awaited;
  for (const CommEvent& exchange : call.exchanges) {
    saw_init_ |= exchange.collective == Collective::kInit;
    if (Endpoint side; !exchange.nccl && Resolve(exchange, call, side)) {
      awaited.push_back(side);
    }
  }
  for (Endpoint& side : awaited) {
    NoteWait(call, side);
    sides_.Add(side);
  }
}

void MessageMatcher::Note(const NcclOperation& operation) {
  const CommEvent& exchange = operation.exchange;
  // Where nothing describes them, sends may be those of an all-to-all.
  if (!operation.on_gpu || operation.mixed ||
      (operation.described &&
       (exchange.kind != Kind::kCollective || exchange.communicator == 0))) {
    return;
  }
  several_devices_ |= std::exchange(nccl_device_, operation.device)
                          .value_or(operation.device) != operation.device;
  const int64_t start_ns = operation.on_gpu->start_ns + shift_ns_;
  Endpoint side = {
      .communicator = operation.described ? exchange.communicator : 0,
      .sequence = exchange.sequence,
      .posted_ns = start_ns,
      .from_ns = start_ns,
      .to_ns = start_ns + operation.on_gpu->duration_ns,
      .rank = rank_,
      .members = exchange.members,
      .site = {context_.names().Intern(absl::StrCat("nccl", operation.name())),
               operation.scope, operation.scope},
      .role = Endpoint::kNccl,
      .collective = exchange.collective,
      .ended = true,
      .in_chosen_time = context_.selection().WantsTime(operation.time_ns) &&
                        context_.selection().WantsDevice(operation.device)};
  Number(side);
  sides_.Add(side);
}

void MessageMatcher::OnBreak() {
  for (const auto& [request, side] : std::exchange(pending_, {})) {
    if (side.role != Endpoint::kReceive) sides_.Add(side);
  }
}

void MessageMatcher::EndProcess(const reader::ProcessSummary& summary) {
  OnBreak();
  if (sides_.size() == 0) return;
  Rank& own = ranks_[rank_];
  own = {summary.process.host, summary.process.pid,
         context_.UnixTime(0) - shift_ns_,
         saw_init_ && summary.windows == 1 && summary.losses.exchanges == 0 &&
             summary.missing_chunks == 0 && summary.evicted_chunks == 0};
  for (const auto& [channel, count] : std::exchange(counts_, {})) {
    const auto& key = channel.first;
    if (std::get<Endpoint::Role>(key) == Endpoint::kNccl && !several_devices_) {
      own.nccl_counts[std::get<0>(key)] = count;
    }
  }
}

void MessageMatcher::Merge(MessageMatcher& later) {
  sides_.Take(later.sides_);
  for (auto& [number, rank] : later.ranks_) {
    const auto [known, added] = ranks_.try_emplace(number, rank);
    if (added) continue;
    known->second.whole = false;
    if (known->second.pid != rank.pid || known->second.host != rank.host) {
      repeated_rank_ = number;
    }
  }
}

void MessageMatcher::Serialize(reader::Archive& archive) {
  // Each side comes after a true.
  const auto carry = [&archive](bool more, Endpoint& side) {
    archive(more);
    if (!more) return false;
    archive(side);
    return true;
  };
  Endpoint side;
  if (archive.is_reading()) {
    while (carry(false, side)) sides_.Add(side);
  } else {
    sides_.ForEach([&](Endpoint copy) { carry(true, copy); });
    carry(false, side);
  }
  absl::Status status = sides_.status();
  archive(ranks_, status);
  sides_.NoteFailure(status);
}

absl::Status MessageMatcher::status() const {
  if (!repeated_rank_) return sides_.status();
  return absl::FailedPreconditionError(
      absl::StrCat("two processes were rank ", *repeated_rank_,
                   ", so the traces are not of one job"));
}

void MessageMatcher::ForEachMeeting(
    absl::FunctionRef<void(absl::Span<const Endpoint>)> visit) {
  std::vector<Endpoint> meeting;
  sides_.ForEach([&](const Endpoint& side) {
    // Each of these stands alone, and so counts as without a partner.
    const bool doubtful = side.sequence == 0 ||
                          (side.numbered_here && side.role != Endpoint::kNccl &&
                           !ranks_[side.rank].whole);
    if (doubtful) return visit(absl::MakeConstSpan(&side, 1));
    if (!meeting.empty() && meeting.front().key() != side.key()) {
      visit(meeting);
      meeting.clear();
    }
    meeting.push_back(side);
  });
  if (!meeting.empty()) visit(meeting);
}

}  // namespace gpuprof::analysis

// Matches sends with receives, and the ranks' calls of each collective, for
// MPI, NCCL and torch.distributed. Each operation of a rank becomes an
// Endpoint, keyed by communicator, sequence number, sender, receiver and tag.
// An external sort by that key then makes the endpoints of one operation
// adjacent.
#include "analysis/communication/message_matcher.h"

#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "analysis/graph/lanes.h"

namespace gpuprof::analysis {

using format::Collective;
using format::CommEvent;
using format::kNoId;
using Kind = CommEvent::Kind;

// Open MPI's shared-memory transport completes a larger send only when the
// receiver is in MPI. Other transports have higher limits.
constexpr uint64_t kMaxInlineBytes = 200;

// Spreads the bits of a small id over 64 bits, the same way in every process.
constexpr uint64_t kOddMultiplier = 0x9E37'79B9'7F4A'7C15;

MessageMatcher::MessageMatcher(ProcessContext& context)
    : context_(context),
      rank_(context.process().rank.value_or(0)),
      shift_ns_(EndpointShift(context)),
      membership_(context.names()) {
  // Request the trackers before returning early, because every process must
  // have the same trackers.
  auto& calls = context.Use<CommCalls>();
  auto& operations = context.Use<NcclOperations>();
  if (!context.process().rank || context.process().totals_only ||
      !context.selection().filter.match_messages) {
    return;
  }
  calls.SubscribeToCalls([this](const CommCall& call) { OnCall(call); });
  operations.Subscribe([this](const NcclOperation& op) { OnNccl(op); });
}

Endpoint MessageMatcher::MakeEndpoint(const CommEvent& event,
                                      const CommCall& call) const {
  Endpoint endpoint = {.communicator = event.communicator,
                       .sequence = event.sequence,
                       .posted_ns = call.begin_ns + shift_ns_,
                       .rank = rank_,
                       .site = call.site,
                       .post_lane = call.tid,
                       .is_large = event.kind != Kind::kCollective &&
                                   event.bytes > kMaxInlineBytes};
  if (event.kind == Kind::kCollective) {
    endpoint.role = Endpoint::kCollective;
    endpoint.collective = event.collective;
    endpoint.member = event.member;
    endpoint.members = event.members;
    endpoint.is_root = event.peer == event.member;
    endpoint.is_synchronizing = event.is_synchronizing();
    return endpoint;
  }
  const uint32_t self = event.member != kNoId ? event.member : rank_;
  const bool sends = event.kind == Kind::kSend;
  endpoint.role = sends                         ? Endpoint::kSend
                  : event.kind == Kind::kProbed ? Endpoint::kProbe
                                                : Endpoint::kReceive;
  endpoint.sender = sends ? self : event.peer;
  endpoint.receiver = sends ? event.peer : self;
  endpoint.tag = event.tag;
  return endpoint;
}

void MessageMatcher::InferSequence(Endpoint& endpoint) {
  if (endpoint.sequence != 0) return;
  const bool receives =
      endpoint.role == Endpoint::kReceive || endpoint.role == Endpoint::kProbe;
  if (receives && (endpoint.sender == kNoId || endpoint.tag == kNoId)) {
    wildcard_comms_.insert(endpoint.communicator);
  }
  if (receives && wildcard_comms_.contains(endpoint.communicator)) return;
  uint64_t& count = counts_[{endpoint.key(), receives}];
  // A probe sees the next message without consuming it.
  endpoint.sequence = endpoint.role == Endpoint::kProbe ? count + 1 : ++count;
  endpoint.is_inferred = true;
}

void MessageMatcher::SetWaitingCall(const CommCall& call,
                                    Endpoint& endpoint) const {
  endpoint.from_ns = call.begin_ns - call.polled_ns + shift_ns_;
  endpoint.to_ns = call.end_ns + shift_ns_;
  endpoint.has_ended = call.has_ended;
  endpoint.is_selected = context_.selection().WantsTime(call.begin_ns);
  endpoint.wait_lane = call.tid;
}

void MessageMatcher::Post(uint32_t request, Endpoint endpoint) {
  // A completion from before the posting belongs to an earlier use of the id.
  const auto early = early_completions_.extract(request);
  if (!early || early.mapped().to_ns < endpoint.posted_ns) {
    pending_[request] = endpoint;
    return;
  }
  // The completion was seen first. For a receive, it has added the endpoint.
  if (endpoint.role == Endpoint::kReceive) return;
  const Endpoint& wait = early.mapped();
  endpoint.from_ns = wait.from_ns;
  endpoint.to_ns = wait.to_ns;
  endpoint.has_ended = wait.has_ended;
  endpoint.is_selected = wait.is_selected;
  endpoint.wait_lane = wait.wait_lane;
  endpoints_.Add(endpoint);
}

bool MessageMatcher::Resolve(const CommEvent& event, const CommCall& call,
                             Endpoint& endpoint) {
  switch (event.kind) {
    case Kind::kSend:
    case Kind::kCollective:
      endpoint = MakeEndpoint(event, call);
      InferSequence(endpoint);
      if (event.request == 0) return true;
      Post(event.request, endpoint);
      return false;
    case Kind::kReceivePosted:
      if (event.request != 0) Post(event.request, MakeEndpoint(event, call));
      return false;
    case Kind::kReceived:
    case Kind::kProbed:
      endpoint = MakeEndpoint(event, call);
      InferSequence(endpoint);
      if (event.request != 0) {
        const auto posted = pending_.extract(event.request);
        endpoint.posted_ns =
            posted ? posted.mapped().posted_ns : Endpoint::kUnknown;
        if (posted) {
          endpoint.site = posted.mapped().site;
          endpoint.post_lane = posted.mapped().post_lane;
        } else {
          SetWaitingCall(call, early_completions_[event.request]);
        }
      }
      return true;
    case Kind::kCompleted: {
      const auto posted = pending_.extract(event.request);
      if (posted) endpoint = posted.mapped();
      if (!posted) SetWaitingCall(call, early_completions_[event.request]);
      // A receive that ends with kCompleted instead of kReceived got no
      // message, as when it is cancelled.
      return posted && endpoint.role != Endpoint::kReceive;
    }
    default:
      return false;
  }
}

void MessageMatcher::OnCall(const CommCall& call) {
  for (const CommEvent& event : call.events) {
    saw_init_ |= event.collective == Collective::kInit;
    if (Endpoint endpoint; !event.nccl && Resolve(event, call, endpoint)) {
      SetWaitingCall(call, endpoint);
      endpoints_.Add(endpoint);
    }
  }
}

Endpoint MessageMatcher::MakeKernelEndpoint(const NcclOperation& operation) {
  is_multi_gpu_ |= std::exchange(nccl_device_, operation.device)
                       .value_or(operation.device) != operation.device;
  const format::Span& kernel = operation.on_gpu.value();
  const int64_t start_ns = kernel.start_ns + shift_ns_;
  return {
      .posted_ns = start_ns,
      .from_ns = start_ns,
      .to_ns = start_ns + kernel.duration_ns,
      .rank = rank_,
      .site = {context_.names().Intern(absl::StrCat("nccl", operation.name())),
               operation.scope},
      .post_lane = StreamKey(operation.device, operation.stream),
      .wait_lane = StreamKey(operation.device, operation.stream),
      .role = Endpoint::kNccl,
      .has_ended = true,
      .is_selected = context_.selection().WantsTime(operation.time_ns) &&
                     context_.selection().WantsDevice(operation.device)};
}

// NCCL's messages have no tags, and arrive in order between two ranks.
void MessageMatcher::AddNcclMessage(const CommEvent& event,
                                    const NcclOperation& operation) {
  std::optional<uint32_t> self;
  if (event.member != kNoId) {
    self = event.member;
  } else if (const auto* members = membership_.RankListOf(event)) {
    self = members->IndexOf(rank_);
  }
  if (!self || event.communicator == 0 || event.peer == kNoId ||
      event.peer == *self) {
    return;
  }
  // A message without a recorded kernel still takes a sequence number.
  Endpoint endpoint = operation.on_gpu ? MakeKernelEndpoint(operation)
                                       : Endpoint{.role = Endpoint::kNccl};
  const bool sends = event.kind == Kind::kSend;
  endpoint.sender = sends ? *self : event.peer;
  endpoint.receiver = sends ? event.peer : *self;
  endpoint.communicator = (event.communicator * kOddMultiplier) ^
                          (uint64_t{endpoint.sender} << 32 | endpoint.receiver);
  endpoint.member = sends ? 0 : 1;
  endpoint.members = 2;
  InferSequence(endpoint);
  if (operation.on_gpu) endpoints_.Add(endpoint);
}

void MessageMatcher::OnNccl(const NcclOperation& operation) {
  for (const CommEvent& event : operation.call_events) {
    if (event.kind == Kind::kSend || event.kind == Kind::kReceivePosted) {
      AddNcclMessage(event, operation);
    }
  }
  // A SendRecv kernel of which only the name is known is matched as a
  // collective, because it may belong to an all-to-all.
  const CommEvent& event = operation.event;
  if (!operation.on_gpu || operation.is_mixed ||
      (operation.has_details &&
       (event.kind != Kind::kCollective || event.communicator == 0))) {
    return;
  }
  Endpoint endpoint = MakeKernelEndpoint(operation);
  endpoint.communicator = operation.has_details ? event.communicator : 0;
  endpoint.sequence = event.sequence;
  endpoint.members = event.members;
  endpoint.collective = event.collective;
  // All replays of a captured call have its sequence number, so each captured
  // call becomes a channel of its own, whose replays are counted.
  if (operation.is_replay) {
    endpoint.is_replay = true;
    endpoint.communicator ^=
        std::exchange(endpoint.sequence, 0) * kOddMultiplier;
  }
  InferSequence(endpoint);
  endpoints_.Add(endpoint);
}

// Recording was stopped or part of the trace is missing, so the completion of a
// pending request will never be seen. Keep the sends and collectives anyway,
// because their partners need the time of posting.
void MessageMatcher::OnBreak() {
  for (const auto& [request, endpoint] : std::exchange(pending_, {})) {
    if (endpoint.role != Endpoint::kReceive) endpoints_.Add(endpoint);
  }
}

void MessageMatcher::EndProcess(const reader::ProcessSummary& summary) {
  OnBreak();
  if (endpoints_.size() == 0) return;
  Rank& rank = ranks_[rank_];
  // The rank is complete if it was recorded without a pause from MPI_Init on,
  // and lost neither communication events (`exchanges`) nor blocks of its
  // trace.
  rank = {summary.process.host, summary.process.pid,
          context_.UnixTime(0) - shift_ns_,
          saw_init_ && summary.windows == 1 && summary.losses.exchanges == 0 &&
              summary.missing_chunks == 0 && summary.evicted_chunks == 0};
  rank.has_no_gaps = summary.windows == 1 && summary.missing_chunks == 0 &&
                     summary.losses == format::Losses();
  for (const auto& [channel, count] : std::exchange(counts_, {})) {
    const auto& key = channel.first;
    if (std::get<Endpoint::Role>(key) == Endpoint::kNccl && !is_multi_gpu_) {
      rank.nccl_counts[std::get<0>(key)] = count;
    }
  }
}

void MessageMatcher::Merge(MessageMatcher& later) {
  endpoints_.MergeFrom(later.endpoints_);
  for (auto& [number, rank] : later.ranks_) {
    const auto [known, added] = ranks_.try_emplace(number, rank);
    if (added) continue;
    // A second trace of a rank starts its inferred sequence numbers again.
    known->second.is_complete = known->second.has_no_gaps = false;
    if (known->second.pid != rank.pid || known->second.host != rank.host) {
      repeated_rank_ = number;
    }
  }
}

void MessageMatcher::Serialize(reader::Archive& archive) {
  // The endpoints may not fit in memory, so they are streamed: `true` precedes
  // each of them, and `false` ends the list.
  bool has_next = true;
  if (archive.is_reading()) {
    Endpoint endpoint;
    for (archive(has_next); has_next; archive(has_next)) {
      archive(endpoint);
      endpoints_.Add(endpoint);
    }
  } else {
    endpoints_.ForEach([&](Endpoint copy) { archive(has_next, copy); });
    has_next = false;
    archive(has_next);
  }
  absl::Status status = endpoints_.status();
  archive(ranks_, status);
  endpoints_.UpdateStatus(status);
}

absl::Status MessageMatcher::status() const {
  if (!repeated_rank_) return endpoints_.status();
  return absl::FailedPreconditionError(
      absl::StrCat("two processes have rank ", *repeated_rank_,
                   ", so the traces come from different jobs"));
}

void MessageMatcher::ForEachMatch(
    absl::FunctionRef<void(absl::Span<const Endpoint>)> visit) {
  std::vector<Endpoint> match;
  endpoints_.ForEach([&](const Endpoint& endpoint) {
    // An endpoint without a reliable sequence number counts as unmatched.
    const bool is_unmatchable =
        endpoint.sequence == 0 ||
        (endpoint.is_inferred && endpoint.role != Endpoint::kNccl &&
         !ranks_[endpoint.rank].is_complete);
    if (is_unmatchable) return visit(absl::MakeConstSpan(&endpoint, 1));
    if (!match.empty() && match.front().key() != endpoint.key()) {
      visit(match);
      match.clear();
    }
    match.push_back(endpoint);
  });
  if (!match.empty()) visit(match);
}

}  // namespace gpuprof::analysis

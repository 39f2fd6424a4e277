// Matches sends with receives, and the ranks' calls of each collective with
// each other. An endpoint is one rank's part in such an operation. Every rank's
// endpoints go into one external sort, which makes the endpoints of an
// operation adjacent once the whole job has been read.
#ifndef GPUPROF_LIB_ANALYSIS_COMMUNICATION_MESSAGE_MATCHER_H_
#define GPUPROF_LIB_ANALYSIS_COMMUNICATION_MESSAGE_MATCHER_H_

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <tuple>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "analysis/communication/calls.h"
#include "analysis/communication/membership.h"
#include "analysis/communication/nccl_operations.h"
#include "analysis/util/external_sorter.h"

namespace gpuprof::analysis {

// One rank's part in a message or collective. Times are on that rank's clock.
struct Endpoint {
  void Serialize(auto& archive) {
    archive(communicator, sequence, posted_ns, from_ns, to_ns, sender, receiver,
            tag, rank, member, members, post_lane, wait_lane, site, role,
            collective, is_root, is_synchronizing, is_inferred, has_ended,
            is_selected, is_large, is_replay);
  }

  enum Role : uint8_t { kSend, kReceive, kProbe, kCollective, kNccl };
  static constexpr int64_t kUnknown = INT64_MIN;

  // The key is equal for all endpoints of one message or collective. The max()
  // gives kSend, kReceive and kProbe the same value.
  [[nodiscard]] auto key() const {
    return std::tuple(communicator, sequence, sender, receiver, tag,
                      std::max(role, kProbe));
  }
  // Whether this is an NCCL send, with `member` 0, or receive, with 1.
  [[nodiscard]] bool is_nccl_message() const {
    return role == kNccl && sender != receiver;
  }
  // The duration of the call that waited for the operation.
  [[nodiscard]] int64_t call_ns() const { return to_ns - from_ns; }
  // Orders by key(), then by role and member.
  bool operator<(const Endpoint& other) const {
    if (communicator != other.communicator) {
      return communicator < other.communicator;
    }
    if (sequence != other.sequence) return sequence < other.sequence;
    if (sender != other.sender) return sender < other.sender;
    if (receiver != other.receiver) return receiver < other.receiver;
    return std::tuple(key(), role, member, rank, from_ns) <
           std::tuple(other.key(), other.role, other.member, other.rank,
                      other.from_ns);
  }

  // For an NCCL message, a hash of the communicator, sender and receiver.
  uint64_t communicator = 0;
  // Counts from 1 among the messages with the same communicator, sender,
  // receiver and tag, or among a communicator's collectives. Zero if unknown.
  uint64_t sequence = 0;
  int64_t posted_ns = kUnknown;  // When the operation was started.
  // The call that waited for the operation (such as MPI_Recv or MPI_Wait),
  // including the unsuccessful polls before it. kUnknown if no call waited.
  int64_t from_ns = kUnknown;
  int64_t to_ns = kUnknown;
  uint32_t sender = 0;
  uint32_t receiver = 0;
  uint32_t tag = 0;
  uint32_t rank = 0;     // World rank.
  uint32_t member = 0;   // For a collective: the rank in the communicator.
  uint32_t members = 0;  // For a collective: the communicator's size.
  CallSite site;         // Where the operation was posted.
  // The threads that posted the operation and that waited for it. For kNccl,
  // both are the kernel's StreamKey() (graph/lanes.h).
  uint32_t post_lane = 0;
  uint32_t wait_lane = 0;
  Role role = kSend;
  format::Collective collective = format::Collective::kUnknown;
  bool is_root = false;
  bool is_synchronizing = false;
  // `sequence` was not recorded but counted from the trace, so it is right only
  // if the trace is complete.
  bool is_inferred = false;
  bool has_ended = false;  // The waiting call returned.
  // The waiting call began between --from and --to. An NCCL kernel must also be
  // on a GPU that --device selects.
  bool is_selected = false;
  // The message may be too large to move without both ranks being in MPI.
  bool is_large = false;
  // A CUDA graph ran the collective. `communicator` also identifies the
  // captured call, and `sequence` counts its replays.
  bool is_replay = false;
};

// Returns what is added to a process's timestamps in its endpoints. Other tools
// count from the start of each trace, so their times become Unix times.
inline int64_t EndpointShift(const ProcessContext& context) {
  return context.process().recorded_by_gpuprof ? 0 : context.UnixTime(0);
}

// Collects the endpoints of all ranks. Get it with
// context.Use<MessageMatcher>(), as JobGraph does. It collects none for a
// process that has no rank or that recorded sums instead of individual calls,
// or if Filter::match_messages is off.
class MessageMatcher final : public JobTracker {
 public:
  struct Rank {
    void Serialize(auto& archive) {
      archive(host, pid, to_unix_ns, is_complete, has_no_gaps, nccl_counts);
    }

    std::string host;
    uint32_t pid = 0;
    int64_t to_unix_ns = 0;    // Add it to an endpoint's time to get Unix time.
    bool is_complete = false;  // Nothing is missing from MPI_Init on.
    bool has_no_gaps = false;  // It has one window, and lost nothing.
    // The number of NCCL operations with an inferred sequence number, by
    // Endpoint::communicator. Empty if the rank used several GPUs.
    std::map<uint64_t, uint64_t> nccl_counts;
  };

  explicit MessageMatcher(ProcessContext& context);

  // Call the next three functions only after all processes have been merged.
  [[nodiscard]] const std::map<uint32_t, Rank>& ranks() const { return ranks_; }
  // Returns an error if the endpoints cannot be matched.
  [[nodiscard]] absl::Status status() const;
  // Calls `visit` with the endpoints of each message or collective. A message's
  // send comes first, if it was recorded. A collective's endpoints are in
  // member order. An endpoint that cannot be matched is passed alone.
  void ForEachMatch(absl::FunctionRef<void(absl::Span<const Endpoint>)> visit);

  void EndProcess(const reader::ProcessSummary& summary) override;
  void OnBreak() override;
  void Merge(MessageMatcher& later);
  void Serialize(reader::Archive& archive) override;

 private:
  void OnCall(const CommCall& call);
  void OnNccl(const NcclOperation& operation);
  // Returns an endpoint with the times, stream and scope of the operation's
  // kernel. The caller fills in the fields that identify the operation.
  [[nodiscard]] Endpoint MakeKernelEndpoint(const NcclOperation& operation);
  void AddNcclMessage(const format::CommEvent& event,
                      const NcclOperation& operation);
  [[nodiscard]] Endpoint MakeEndpoint(const format::CommEvent& event,
                                      const CommCall& call) const;
  // Assigns a sequence number if the trace has none. Leaves it zero for the
  // receives of a communicator once one of them has an unresolved wildcard,
  // that is, an unknown sender or tag. It is then unknown which message that
  // receive consumed.
  void InferSequence(Endpoint& endpoint);
  // Registers a nonblocking operation until its request completes.
  void Post(uint32_t request, Endpoint endpoint);
  void SetWaitingCall(const CommCall& call, Endpoint& endpoint) const;
  // Handles one event of `call`. Returns true, and fills `endpoint`, if the
  // call waited for the operation.
  bool Resolve(const format::CommEvent& event, const CommCall& call,
               Endpoint& endpoint);

  const ProcessContext& context_;
  ExternalSorter<Endpoint> endpoints_;
  std::map<uint32_t, Rank> ranks_;
  std::optional<uint32_t> repeated_rank_;  // A rank that two processes have.

  // The state of the process that is being read.
  uint32_t rank_;
  int64_t shift_ns_;       // Added to every timestamp.
  bool saw_init_ = false;  // The trace includes MPI_Init.
  // The GPU of the latest NCCL kernel, and whether another GPU has run one too.
  std::optional<uint32_t> nccl_device_;
  bool is_multi_gpu_ = false;
  Membership membership_;
  absl::flat_hash_map<uint32_t, Endpoint> pending_;  // By request id.
  // The waiting calls of requests whose completion was seen before their start,
  // which happens if another thread started them. By request id.
  absl::flat_hash_map<uint32_t, Endpoint> early_completions_;
  // The last inferred sequence number for each (key, is a receive).
  absl::flat_hash_map<std::pair<decltype(Endpoint().key()), bool>, uint64_t>
      counts_;
  // The communicators that have had a receive with an unresolved wildcard.
  absl::flat_hash_set<uint64_t> wildcard_comms_;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_COMMUNICATION_MESSAGE_MATCHER_H_

// Keeps each rank's side of each message and collective, and pairs them up once
// the job is read.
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
#include "analysis/communication/nccl_operations.h"
#include "analysis/util/external_sorter.h"

namespace gpuprof::analysis {

struct Endpoint {
  void Serialize(auto& archive) {
    archive(communicator, sequence, posted_ns, from_ns, to_ns, sender, receiver,
            tag, rank, member, members, site, before, role, collective, is_root,
            is_synchronizing, numbered_here, ended, in_chosen_time,
            shares_its_call);
  }

  enum Role : uint8_t { kSend, kReceive, kProbe, kCollective, kNccl };
  static constexpr int64_t kUnknown = INT64_MIN;

  // What the sides of one message or collective have in common.
  [[nodiscard]] auto key() const {
    return std::tuple(communicator, sequence, sender, receiver, tag,
                      std::max(role, kProbe));
  }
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

  uint64_t communicator = 0;
  uint64_t sequence = 0;
  int64_t posted_ns = kUnknown;
  // The call that waited for it, with the polls before. Both kUnknown if none
  // did.
  int64_t from_ns = kUnknown;
  int64_t to_ns = kUnknown;
  uint32_t sender = 0;
  uint32_t receiver = 0;
  uint32_t tag = 0;
  uint32_t rank = 0;
  uint32_t member = 0;
  uint32_t members = 0;
  CallSite site;  // Where it was posted.
  Interval before;
  Role role = kSend;
  format::Collective collective = format::Collective::kUnknown;
  bool is_root = false;
  bool is_synchronizing = false;
  // By its place in the trace, which is right only if nothing is missing there.
  bool numbered_here = false;
  bool ended = false;
  bool in_chosen_time = false;
  bool shares_its_call = false;
};

class MessageMatcher final : public JobTracker {
 public:
  struct Rank {
    void Serialize(auto& archive) {
      archive(host, pid, wall_ns, whole, nccl_counts);
    }

    std::string host;
    uint32_t pid = 0;
    int64_t wall_ns = 0;  // What to add to its times to count from 1970.
    bool whole = false;   // From MPI_Init on.
    std::map<uint64_t, uint64_t> nccl_counts;  // Of those numbered here.
  };

  explicit MessageMatcher(ProcessContext& context);

  // These are for after the merging.
  [[nodiscard]] const std::map<uint32_t, Rank>& ranks() const { return ranks_; }
  // Why the sides cannot be paired, if so.
  [[nodiscard]] absl::Status status() const;
  // A message's sides begin with its send, if that is on record, and those of a
  // collective are in the order of its members.
  void ForEachMeeting(
      absl::FunctionRef<void(absl::Span<const Endpoint>)> visit);

  void EndProcess(const reader::ProcessSummary& summary) override;
  void OnBreak() override;
  void Merge(MessageMatcher& later);
  void Serialize(reader::Archive& archive) override;

 private:
  void Note(const CommCall& call);
  void Note(const NcclOperation& operation);
  [[nodiscard]] Endpoint SideOf(const format::CommEvent& exchange,
                                const CommCall& call) const;
  void Number(Endpoint& side);
  void Post(uint32_t request, Endpoint side);
  void NoteWait(const CommCall& call, Endpoint& side) const;
  // Returns whether the call waited for it.
  bool Resolve(const format::CommEvent& exchange, const CommCall& call,
               Endpoint& side);

  const ProcessContext& context_;
  ExternalSorter<Endpoint> sides_;
  std::map<uint32_t, Rank> ranks_;
  std::optional<uint32_t> repeated_rank_;

  // Of this process.
  uint32_t rank_;
  int64_t shift_ns_;
  bool saw_init_ = false;
  std::optional<uint32_t> nccl_device_;
  bool several_devices_ = false;
  absl::flat_hash_map<uint32_t, Endpoint> pending_;  // By request.
  // The waits for those whose thread is told later than that of their end.
  absl::flat_hash_map<uint32_t, Endpoint> ended_early_;
  absl::flat_hash_map<std::pair<decltype(Endpoint().key()), bool>, uint64_t>
      counts_;
  absl::flat_hash_set<uint64_t> with_wildcards_;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_COMMUNICATION_MESSAGE_MATCHER_H_

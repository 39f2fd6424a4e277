// Decides whether a wait of torch.distributed that completed no operation
// really failed, as after a timeout or a peer's death. The wait failed if it
// was only for messages, if another member never entered the collective or
// entered a different one, or if it lasted as long as a timeout.
#include "analysis/endings/failed_waits.h"

#include <functional>
#include <map>
#include <utility>

#include "absl/algorithm/container.h"

namespace gpuprof::analysis {
namespace {

using format::CommEvent;

// A wait that completed nothing and lasted this long is taken to have timed
// out.
constexpr int64_t kMinTimeoutNs = 10'000'000'000;

// Whether `rank` keeps the collective from completing: the rank is a member,
// and either has not entered the collective or has entered a different one with
// the same sequence number.
bool Prevents(const Membership& membership, const EndState& rank,
              const CommEvent& collective) {
  const auto progress = rank.progress.find(collective.communicator);
  if (progress == rank.progress.end()) {
    const format::RankList* members = membership.RankListOf(collective);
    return members != nullptr && members->IndexOf(rank.rank());
  }
  return progress->second.sequence() < collective.sequence ||
         absl::c_any_of(progress->second.recent, [&](const auto& other) {
           const CommEvent& event = other.event;
           return event.sequence == collective.sequence &&
                  (event.collective != collective.collective ||
                   (event.collective == format::Collective::kAllReduce &&
                    event.bytes != collective.bytes));
         });
}

}  // namespace

void ConfirmFailedWaits(const Membership& membership,
                        std::vector<EndState>& ranks) {
  // Caches cannot_succeed(), by communicator and sequence number.
  std::map<std::pair<uint64_t, uint64_t>, bool> is_prevented;
  const auto cannot_succeed = [&](const CommEvent& event) {
    if (event.kind != CommEvent::Kind::kCollective) return false;
    const auto [entry, is_new] =
        is_prevented.try_emplace({event.communicator, event.sequence});
    if (is_new) {
      entry->second = absl::c_any_of(ranks, [&](const EndState& rank) {
        return Prevents(membership, rank, event);
      });
    }
    return entry->second;
  };
  for (EndState& rank : ranks) {
    for (ThreadEnd& wait : std::exchange(rank.possibly_failed_waits, {})) {
      // A successful wait for a message always records the completion, so a
      // wait for messages that completed nothing has failed.
      const bool has_only_messages =
          absl::c_none_of(wait.awaits, [](const CommEvent& event) {
            return event.kind == CommEvent::Kind::kCollective;
          });
      if (absl::c_any_of(wait.awaits, cannot_succeed)) {
        // The other requests may have finished without a record.
        std::erase_if(wait.awaits, std::not_fn(cannot_succeed));
      } else if (!has_only_messages && wait.for_ns() < kMinTimeoutNs) {
        continue;
      }
      for (ThreadEnd& thread : rank.threads) {
        if (thread.tid == wait.tid) thread = wait;
      }
      std::erase_if(rank.begun, [](const ThreadEnd& begun) {
        return !begun.awaits.front().nccl;
      });
    }
  }
}

}  // namespace gpuprof::analysis

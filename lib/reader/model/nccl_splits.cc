// Computes each process's rank in the communicators that ncclCommSplit created,
// and their sizes, by applying NCCL's rules for color and key to the recorded
// calls of all processes.
#include "reader/model/nccl_splits.h"

#include <set>
#include <tuple>
#include <utility>

#include "absl/algorithm/container.h"

namespace gpuprof::reader {
namespace {

struct SplitCall {
  format::NcclSplit split;
  size_t process;
};

// Adds the memberships from one split to `resolved`, which is indexed by
// process. `calls` has each rank's call for that split.
void ResolveOneSplit(std::vector<SplitCall>& calls,
                     std::vector<SplitCommunicators>& resolved) {
  std::set<uint32_t> ranks;
  std::map<int32_t, uint32_t> sizes;  // By color.
  for (const SplitCall& call : calls) {
    ranks.insert(call.split.parent_rank);
    ++sizes[call.split.color];
  }
  // Give up unless each rank of the parent occurs exactly once.
  if (ranks.size() != calls.size() ||
      ranks.size() != calls.front().split.parent_size) {
    return;
  }
  // NCCL orders the ranks of a color by key, and then by rank in the parent.
  absl::c_sort(calls, [](const SplitCall& a, const SplitCall& b) {
    return std::tie(a.split.key, a.split.parent_rank) <
           std::tie(b.split.key, b.split.parent_rank);
  });
  std::map<int32_t, uint32_t> next_member;
  for (const auto& [split, process] : calls) {
    const uint32_t member = next_member[split.color]++;
    // A negative color (NCCL_SPLIT_NOCOLOR) gives the rank no communicator.
    if (split.color < 0 || split.communicator == 0) continue;
    const auto [entry, added] = resolved[process].try_emplace(
        split.communicator, Membership{member, sizes[split.color]});
    if (!added) entry->second.member = format::kNoId;
  }
}

}  // namespace

std::vector<SplitCommunicators> ResolveSplits(
    const std::vector<std::vector<format::NcclSplit>>& by_process) {
  // Groups the calls by (parent, number of earlier splits). This works because
  // all ranks of a parent split it in the same order.
  std::map<std::pair<uint64_t, size_t>, std::vector<SplitCall>> by_split;
  for (size_t process = 0; process < by_process.size(); ++process) {
    std::map<std::pair<uint64_t, uint32_t>, size_t> splits_so_far;
    for (const format::NcclSplit& split : by_process[process]) {
      const size_t number = splits_so_far[{split.parent, split.parent_rank}]++;
      by_split[{split.parent, number}].push_back({split, process});
    }
  }
  std::vector<SplitCommunicators> resolved(by_process.size());
  for (auto& [key, calls] : by_split) ResolveOneSplit(calls, resolved);
  return resolved;
}

void FillInMembers(const SplitCommunicators& splits, format::CommEvent& event) {
  if (!event.nccl || event.members != format::kNoId) return;
  const auto found = splits.find(event.communicator);
  if (found == splits.end()) return;
  event.member = found->second.member;
  event.members = found->second.members;
}

}  // namespace gpuprof::reader

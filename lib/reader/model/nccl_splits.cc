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

// `calls` are those of all ranks for one split.
void ResolveOneSplit(std::vector<SplitCall>& calls,
                     std::vector<SplitCommunicators>& places) {
  std::set<uint32_t> ranks;
  std::map<int32_t, uint32_t> sizes;  // By color.
  for (const SplitCall& call : calls) {
    ranks.insert(call.split.parent_rank);
    ++sizes[call.split.color];
  }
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
    if (split.color < 0 || split.communicator == 0) continue;
    const auto [place, added] = places[process].try_emplace(
        split.communicator, PlaceInCommunicator{member, sizes[split.color]});
    if (!added) place->second.member = format::kNoId;
  }
}

}  // namespace

std::vector<SplitCommunicators> ResolveSplits(
    const std::vector<std::vector<format::NcclSplit>>& by_process) {
  // All ranks of a parent split it in the same order.
  std::map<std::pair<uint64_t, size_t>, std::vector<SplitCall>> by_split;
  for (size_t process = 0; process < by_process.size(); ++process) {
    std::map<std::pair<uint64_t, uint32_t>, size_t> splits_so_far;
    for (const format::NcclSplit& split : by_process[process]) {
      const size_t number = splits_so_far[{split.parent, split.parent_rank}]++;
      by_split[{split.parent, number}].push_back({split, process});
    }
  }
  std::vector<SplitCommunicators> places(by_process.size());
  for (auto& [key, calls] : by_split) ResolveOneSplit(calls, places);
  return places;
}

void FillInPlace(const SplitCommunicators& splits, format::CommEvent& exchange) {
  if (!exchange.nccl || exchange.members != format::kNoId) return;
  const auto found = splits.find(exchange.communicator);
  if (found == splits.end()) return;
  exchange.member = found->second.member;
  exchange.members = found->second.members;
}

}  // namespace gpuprof::reader

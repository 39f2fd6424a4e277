// Translates a rank within a communicator (a "member") to its world rank.
#ifndef GPUPROF_LIB_ANALYSIS_COMMUNICATION_MEMBERSHIP_H_
#define GPUPROF_LIB_ANALYSIS_COMMUNICATION_MEMBERSHIP_H_

#include <cstdint>
#include <map>
#include <optional>
#include <utility>

#include "absl/container/node_hash_map.h"
#include "common/format/comm_event.h"
#include "common/format/rank_list.h"
#include "reader/model/name_table.h"

namespace gpuprof::analysis {

// A collective's event usually names a list of the members' world ranks. For a
// communicator without a list, each process contributes its own rank, and the
// table is complete only after all processes have been merged. EndStates and
// Traffic each own one, and merge it along with their own state.
class Membership {
 public:
  explicit Membership(const reader::NameTable& names) : names_(names) {}

  // Records that this process has world rank `rank`, if `event` has no list.
  void AddMember(const format::CommEvent& event, uint32_t rank) {
    if (event.member != format::kNoId && RankListOf(event) == nullptr) {
      ranks_[{event.communicator, event.member}] = rank;
    }
  }
  void Merge(Membership& later) { ranks_.merge(later.ranks_); }
  void Serialize(auto& archive) { archive(ranks_); }

  // Returns the members' world ranks, or null if `event` has no valid list. The
  // list is the text of `event.name`, except in a kReceived event, which uses
  // that field for the name of a call.
  [[nodiscard]] const format::RankList* RankListOf(
      const format::CommEvent& event) const {
    if (event.name == format::kNoId ||
        event.kind == format::CommEvent::Kind::kReceived) {
      return nullptr;
    }
    const auto [entry, added] = lists_.try_emplace(event.name);
    std::optional<format::RankList>& list = entry->second;
    if (added) list = format::RankList::Parse(names_[event.name]);
    return list && list->size() == event.members ? &*list : nullptr;
  }

  // Returns the world rank of `member` in the event's communicator, if known.
  [[nodiscard]] std::optional<uint32_t> RankOf(const format::CommEvent& event,
                                               uint32_t member) const {
    if (member >= event.members) return std::nullopt;
    if (const auto* list = RankListOf(event)) return (*list)[member];
    const auto found = ranks_.find({event.communicator, member});
    return found == ranks_.end() ? std::nullopt : std::optional(found->second);
  }

  // Returns the world rank of the event's peer, if known. The peer of an MPI
  // event without `member` is already a world rank.
  [[nodiscard]] std::optional<uint32_t> PeerOf(
      const format::CommEvent& event) const {
    if (event.peer == format::kNoId) return std::nullopt;
    if (event.member == format::kNoId && !event.nccl) return event.peer;
    return RankOf(event, event.peer);
  }

 private:
  const reader::NameTable& names_;
  // Maps (communicator, member) to the world rank.
  std::map<std::pair<uint64_t, uint32_t>, uint32_t> ranks_;
  // A cache of the parsed lists.
  mutable absl::node_hash_map<format::NameId, std::optional<format::RankList>>
      lists_;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_COMMUNICATION_MEMBERSHIP_H_

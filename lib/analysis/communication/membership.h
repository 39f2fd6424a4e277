// Which world rank each member of a communicator is.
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

class Membership {
 public:
  explicit Membership(const reader::NameTable& names) : names_(names) {}

  // Where no list names the members, each tells of itself.
  void Note(const format::CommEvent& exchange, uint32_t rank) {
    if (exchange.member != format::kNoId && ListOf(exchange) == nullptr) {
      ranks_[{exchange.communicator, exchange.member}] = rank;
    }
  }
  void Merge(Membership& later) { ranks_.merge(later.ranks_); }
  void Serialize(auto& archive) { archive(ranks_); }

  // Null if the exchange has none.
  [[nodiscard]] const format::RankList* ListOf(
      const format::CommEvent& exchange) const {
    if (exchange.name == format::kNoId ||
        exchange.kind == format::CommEvent::Kind::kReceived) {
      return nullptr;
    }
    const auto [entry, added] = lists_.try_emplace(exchange.name);
    std::optional<format::RankList>& list = entry->second;
    if (added) list = format::RankList::Parse(names_[exchange.name]);
    return list && list->size() == exchange.members ? &*list : nullptr;
  }

  [[nodiscard]] std::optional<uint32_t> RankOf(const format::CommEvent& exchange,
                                               uint32_t member) const {
    if (member >= exchange.members) return std::nullopt;
    if (const format::RankList* list = ListOf(exchange)) return (*list)[member];
    const auto found = ranks_.find({exchange.communicator, member});
    return found == ranks_.end() ? std::nullopt : std::optional(found->second);
  }

 private:
  const reader::NameTable& names_;
  std::map<std::pair<uint64_t, uint32_t>, uint32_t> ranks_;
  mutable absl::node_hash_map<format::NameId, std::optional<format::RankList>>
      lists_;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_COMMUNICATION_MEMBERSHIP_H_

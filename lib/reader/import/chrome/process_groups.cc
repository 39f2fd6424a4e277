// Finds the world ranks of each PyTorch process group in a Chrome trace. They
// come from the list in an NCCL kernel's arguments, or else from the metadata
// "pg_config", or else from the world size.
#include "reader/import/chrome/process_groups.h"

#include <functional>
#include <numeric>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "common/format/comm_event.h"
#include "common/format/rank_list.h"

namespace gpuprof::reader::chrome {
namespace {

// The largest group for which a list of ranks is generated.
constexpr uint32_t kMaxMembers = 1 << 20;

// Parses a list of ranks. PyTorch abbreviates a long list to the first 29 ranks
// and the last; the others can be restored if the stride is constant. Returns
// an empty list on failure.
std::vector<uint32_t> ParseRanks(const std::string& list, uint32_t members) {
  std::vector<uint32_t> ranks;
  bool is_shortened = false;
  for (const absl::string_view word :
       absl::StrSplit(list, absl::ByAnyChar("[], "), absl::SkipEmpty())) {
    if (word == "...") {
      is_shortened = true;
    } else if (!absl::SimpleAtoi(word, &ranks.emplace_back())) {
      return {};
    }
  }
  if (!is_shortened) return ranks;
  if (ranks.size() < 3 || ranks.size() > members || members > kMaxMembers) {
    return {};
  }
  std::vector<uint32_t> all(members);
  for (uint32_t i = 0; i < members; ++i) {
    all[i] = ranks[0] + i * (ranks[1] - ranks[0]);
  }
  const bool fits = all.back() == ranks.back() &&
                    std::equal(ranks.begin(), ranks.end() - 1, all.begin());
  return fits ? all : std::vector<uint32_t>();
}

}  // namespace

uint64_t ProcessGroups::Add(const std::string& name, const std::string& ranks,
                            uint32_t members) {
  const uint64_t id = std::hash<std::string>()(name + ranks);
  if (!groups_.contains(id)) groups_[id] = {name, ranks, members};
  return id;
}

void ProcessGroups::ReadConfiguration(JsonScanner& json) {
  json.ReadArray([&] {
    std::string name;
    std::string backends;  // Such as "cpu:gloo,cuda:nccl".
    std::vector<uint32_t> ranks;
    json.ReadObject([&](absl::string_view key) {
      if (key == "pg_name") return json.ReadText(name);
      if (key == "backend_config") return json.ReadText(backends);
      if (key != "ranks") return json.Skip();
      json.ReadArray([&] { ranks.push_back(json.ReadInt().value_or(0)); });
    });
    if (backends.empty() || absl::StrContains(backends, "gloo")) {
      gloo_groups_.push_back(ranks);
    }
    configured_[name] = std::move(ranks);
  });
}

std::vector<uint32_t> ProcessGroups::RanksOf(
    const Group& group, std::optional<uint32_t> world_size) const {
  std::vector<uint32_t> ranks = ParseRanks(group.ranks, group.members);
  if (ranks.size() == group.members) return ranks;
  if (const auto found = configured_.find(group.name);
      found != configured_.end() && found->second.size() == group.members) {
    return found->second;
  }
  // A group as large as the world contains every rank.
  if (group.members != world_size || group.members > kMaxMembers) return {};
  ranks.resize(group.members);
  std::iota(ranks.begin(), ranks.end(), 0);
  return ranks;
}

void ProcessGroups::Resolve(std::optional<uint32_t> world_size,
                            NameTable& names,
                            std::deque<NcclKernel>& kernels) const {
  absl::flat_hash_map<uint64_t, std::pair<NameId, format::RankList>> lists;
  for (const auto& [id, group] : groups_) {
    const std::string text =
        format::RankList::Format(RanksOf(group, world_size));
    const auto list = format::RankList::Parse(text);
    if (list && !text.empty()) lists[id] = {names.Intern(text), *list};
  }
  for (NcclKernel& kernel : kernels) {
    format::CommEvent& event = kernel.comm_event;
    const auto found = lists.find(event.communicator);
    if (found == lists.end()) continue;
    const auto& [name, list] = found->second;
    event.name = name;
    if (event.kind != format::CommEvent::Kind::kCollective) {
      event.peer = list.IndexOf(event.peer).value_or(format::kNoId);
    }
  }
}

}  // namespace gpuprof::reader::chrome

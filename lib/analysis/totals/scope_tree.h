// Numbers the paths of nested scopes, and holds the sums of each.
#ifndef GPUPROF_LIB_ANALYSIS_TOTALS_SCOPE_TREE_H_
#define GPUPROF_LIB_ANALYSIS_TOTALS_SCOPE_TREE_H_

#include <cstdint>
#include <functional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "analysis/totals/scope_totals.h"
#include "common/format/records.h"

namespace gpuprof::analysis {

class ScopeTree {
 public:
  static constexpr uint32_t kNoParent = UINT32_MAX;
  struct Node {
    void Serialize(auto& archive) { archive(totals, parent, name); }

    ScopeTotals totals;
    uint32_t parent;
    format::NameId name;
  };

  // Adds the node if it is new. A child is numbered after its parent.
  uint32_t NodeOf(uint32_t parent, format::NameId name) {
    const uint64_t key = uint64_t{parent} << 32 | name.index();
    Recent& recent = recent_[(parent * 61 + name.index()) % kRecent];
    if (recent.key != key) recent = {key, Find(key)};
    return recent.node;
  }

  // Siblings to which `rename` gives one name become one node.
  void Add(const ScopeTree& other, const auto& rename) {
    std::vector<uint32_t> places;
    places.reserve(other.nodes.size());
    for (const Node& node : other.nodes) {
      places.push_back(
          NodeOf(node.parent == kNoParent ? kNoParent : places[node.parent],
                 rename(node.name)));
      nodes[places.back()].totals += node.totals;
    }
  }

  ScopeTree& operator+=(const ScopeTree& other) {
    Add(other, std::identity());
    return *this;
  }

  void Serialize(auto& archive) {
    archive(nodes);
    for (uint32_t i = 0; i < nodes.size(); ++i) {
      ids_[uint64_t{nodes[i].parent} << 32 | nodes[i].name.index()] = i;
    }
  }

  std::vector<Node> nodes;

 private:
  static constexpr size_t kRecent = 2048;
  struct Recent {
    uint64_t key = UINT64_MAX;
    uint32_t node = 0;
  };

  [[gnu::noinline]] uint32_t Find(uint64_t key) {
    const auto [entry, added] = ids_.try_emplace(key, nodes.size());
    if (added) {
      nodes.push_back(
          {{}, static_cast<uint32_t>(key >> 32), static_cast<uint32_t>(key)});
    }
    return entry->second;
  }

  // Several times faster than the map, which every scope would otherwise ask.
  std::vector<Recent> recent_ = std::vector<Recent>(kRecent);
  absl::flat_hash_map<uint64_t, uint32_t> ids_;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_TOTALS_SCOPE_TREE_H_

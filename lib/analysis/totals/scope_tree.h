// A tree with one node for each path of nested scopes, which holds the totals
// of that path's instances. ScopeWalker fills it.
#ifndef GPUPROF_LIB_ANALYSIS_TOTALS_SCOPE_TREE_H_
#define GPUPROF_LIB_ANALYSIS_TOTALS_SCOPE_TREE_H_

#include <cstdint>
#include <functional>
#include <tuple>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "analysis/totals/scope_totals.h"
#include "common/format/records.h"

namespace gpuprof::analysis {

class ScopeTree {
 public:
  static constexpr uint32_t kNoParent = UINT32_MAX;
  // Once the tree has kMaxPaths nodes, the scopes on further paths get one node
  // for each name, with the parent kFolded.
  static constexpr uint32_t kFolded = UINT32_MAX - 1;
  static constexpr size_t kMaxPaths = 50'000;
  struct Node {
    void Serialize(auto& archive) { archive(totals, parent, name, group); }

    ScopeTotals totals;
    uint32_t parent;
    format::NameId name;
    format::NameId group = format::kNoId;  // With --by; see Group::id.
  };

  // Returns the index of a node in `nodes`, and adds the node if it is new. A
  // child's index is greater than its parent's.
  uint32_t NodeOf(uint32_t parent, format::NameId name) {
    const uint64_t key = uint64_t{parent} << 32 | name.index();
    CacheEntry& cached = cache_[(parent * 61 + name.index()) % kCacheSize];
    if (cached.key != key) cached = {key, FindOrAdd(key)};
    return cached.node;
  }

  uint32_t NodeOf(uint32_t parent, format::NameId name, format::NameId group) {
    if (group == format::kNoId) return NodeOf(parent, name);
    if (nodes.size() >= kMaxPaths && parent != kNoParent &&
        !grouped_ids_.contains({parent, name, group})) {
      parent = kFolded;
    }
    const auto [entry, added] =
        grouped_ids_.try_emplace({parent, name, group}, nodes.size());
    if (added) nodes.push_back({{}, parent, name, group});
    return entry->second;
  }

  // Merges `other` into this tree, mapping each NameId through `rename`.
  // Siblings that get the same name become one node.
  void Add(const ScopeTree& other, const auto& rename) {
    // Maps the node indices of `other` to those of this tree.
    std::vector<uint32_t> new_ids;
    new_ids.reserve(other.nodes.size());
    for (const Node& node : other.nodes) {
      new_ids.push_back(
          NodeOf(node.parent >= kFolded ? node.parent : new_ids[node.parent],
                 rename(node.name), node.group));
      nodes[new_ids.back()].totals += node.totals;
    }
  }

  ScopeTree& operator+=(const ScopeTree& other) {
    Add(other, std::identity());
    return *this;
  }

  void Serialize(auto& archive) {
    archive(nodes);
    // Rebuild the index, which is not serialized.
    for (uint32_t i = 0; i < nodes.size(); ++i) {
      const Node& node = nodes[i];
      if (node.group == format::kNoId) {
        ids_[uint64_t{node.parent} << 32 | node.name.index()] = i;
      } else {
        grouped_ids_[{node.parent, node.name, node.group}] = i;
      }
    }
  }

  std::vector<Node> nodes;

 private:
  static constexpr size_t kCacheSize = 2048;
  struct CacheEntry {
    uint64_t key = UINT64_MAX;
    uint32_t node = 0;
  };

  // The slow path of NodeOf.
  [[gnu::noinline]] uint32_t FindOrAdd(uint64_t key) {
    if (nodes.size() >= kMaxPaths && key >> 32 != kNoParent &&
        !ids_.contains(key)) {
      key = uint64_t{kFolded} << 32 | static_cast<uint32_t>(key);
    }
    const auto [entry, added] = ids_.try_emplace(key, nodes.size());
    if (added) {
      nodes.push_back(
          {{}, static_cast<uint32_t>(key >> 32), static_cast<uint32_t>(key)});
    }
    return entry->second;
  }

  // A direct-mapped cache in front of `ids_`. Every scope needs a lookup, and
  // the cache is several times faster than the hash map.
  std::vector<CacheEntry> cache_ = std::vector<CacheEntry>(kCacheSize);
  // Maps (parent << 32 | name) to the index in `nodes`.
  absl::flat_hash_map<uint64_t, uint32_t> ids_;
  // The same for the nodes that have a group.
  absl::flat_hash_map<std::tuple<uint32_t, format::NameId, format::NameId>,
                      uint32_t>
      grouped_ids_;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_TOTALS_SCOPE_TREE_H_

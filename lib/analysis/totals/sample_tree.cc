// Builds a call tree from CPU stack samples, and makes the flat, top-down and
// bottom-up views of it. The nodes are in one vector, parents before children,
// so a single loop can merge two trees or sum all subtrees.
#include "analysis/totals/sample_tree.h"

#include <algorithm>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "analysis/framework/tree_rows.h"
#include "analysis/util/format_units.h"

namespace gpuprof::analysis {

using format::kNoId;

uint32_t SampleTree::ChildOf(uint32_t parent, format::NameId function) {
  const auto [entry, added] =
      ids_.try_emplace({parent, function}, nodes_.size());
  if (added) nodes_.push_back({parent, function, {}});
  return entry->second;
}

uint32_t SampleTree::NodeOf(const format::StackSample& sample) {
  uint32_t node = sample.cut ? ChildOf(kNoId, kNoId) : kNoId;
  for (const format::Frame* frame : sample.CallStack()) {
    node = ChildOf(node, frame->function);
  }
  return node;
}

SampleTree& SampleTree::operator+=(const SampleTree& other) {
  // Maps the node ids of `other` to those of this tree.
  std::vector<uint32_t> new_ids;
  new_ids.reserve(other.nodes_.size());
  for (const Node& node : other.nodes_) {
    new_ids.push_back(ChildOf(
        node.parent == kNoId ? kNoId : new_ids[node.parent], node.function));
    Add(new_ids.back(), node.self);
  }
  return *this;
}

void SampleTree::Serialize(reader::Archive& archive) {
  archive(nodes_);
  // Rebuild the index, which is not serialized.
  for (uint32_t i = 0; i < nodes_.size(); ++i) {
    ids_[{nodes_[i].parent, nodes_[i].function}] = i;
  }
}

std::vector<SampleCount> SampleTree::SubtreeTotals() const {
  std::vector<SampleCount> totals(nodes_.size() + 1);
  // Going backwards visits children before parents. A root's parent is kNoId,
  // which std::min maps to the extra element.
  for (size_t i = nodes_.size(); i-- > 0;) {
    totals[i] += nodes_[i].self;
    totals[std::min<size_t>(nodes_[i].parent, nodes_.size())] += totals[i];
  }
  return totals;
}

std::vector<std::string> SampleTree::Notes() const {
  if (nodes_.empty()) return {kHowToSample};
  const auto truncated = ids_.find({kNoId, kNoId});
  if (truncated == ids_.end()) return {};
  const std::vector<SampleCount> totals = SubtreeTotals();
  const int64_t samples = totals[truncated->second].samples;
  if (samples == 0) return {};
  return {absl::StrCat("The outer callers are missing in ",
                       Counted(samples, "sample", "samples"), " (",
                       Percent(samples, totals.back().samples),
                       "), so their totals are too low.")};
}

Table SampleTree::Flat(const reader::NameTable& names) const {
  // For each function, its self count and its total count.
  absl::flat_hash_map<format::NameId, std::pair<SampleCount, SampleCount>> sums;
  SampleCount all;
  absl::flat_hash_set<format::NameId> on_path;
  for (uint32_t leaf = 0; leaf < nodes_.size(); ++leaf) {
    const SampleCount& count = nodes_[leaf].self;
    if (count.samples == 0) continue;
    all += count;
    sums[nodes_[leaf].function].first += count;
    on_path.clear();
    // A recursive function counts once per sample.
    for (uint32_t node = leaf; node != kNoId; node = nodes_[node].parent) {
      const format::NameId function = nodes_[node].function;
      if (function != kNoId && on_path.insert(function).second) {
        sums[function].second += count;
      }
    }
  }
  Table table = {.columns = {{"share", Unit::kShare, "Self%"},
                             {"self_samples", Unit::kCount, "Self"},
                             {"self_ns", Unit::kNs, "CPU time"},
                             {"total_share", Unit::kShare, "Total%"},
                             {"total_samples", Unit::kCount, "Total"},
                             {"total_ns", Unit::kNs},
                             {"name", Unit::kKernelName, "Function"}},
                 .notes = Notes()};
  for (const auto& [function, counts] : sums) {
    const auto& [self, total] = counts;
    table.rows.push_back({Ratio(self.samples, all.samples), self.samples,
                          NumberIf(all.cpu_ns != 0, self.cpu_ns),
                          Ratio(total.samples, all.samples), total.samples,
                          total.time(), names[function]});
  }
  // Sort by self samples (cell 1), then by total samples.
  table.SortBy("total_samples");
  absl::c_stable_sort(table.rows,
                      [](const Row& a, const Row& b) { return b[1] < a[1]; });
  return table;
}

Table SampleTree::TopDown(const reader::NameTable& names) const {
  const std::vector<SampleCount> totals = SubtreeTotals();
  const auto name_of = [&](uint32_t node) -> absl::string_view {
    const format::NameId function = nodes_[node].function;
    if (function == kNoId) return "(callers missing)";
    return names[function];
  };
  std::vector<std::vector<uint32_t>> children(nodes_.size() + 1);
  for (uint32_t i = 0; i < nodes_.size(); ++i) {
    children[std::min<size_t>(nodes_[i].parent, nodes_.size())].push_back(i);
  }
  // TreeRows shows the last sibling first, so sort in ascending order.
  for (std::vector<uint32_t>& siblings : children) {
    absl::c_sort(siblings, [&](uint32_t a, uint32_t b) {
      return std::pair(totals[a].samples, name_of(b)) <
             std::pair(totals[b].samples, name_of(a));
    });
  }
  const auto cells_of = [&](uint32_t node) -> Row {
    const SampleCount& total = totals[node];
    return {Ratio(total.samples, totals.back().samples), total.samples,
            total.time(), nodes_[node].self.samples,
            std::string(name_of(node))};
  };
  return {.columns = TreeColumns({{"total_share", Unit::kShare, "Total%"},
                                  {"total_samples", Unit::kCount, "Total"},
                                  {"total_ns", Unit::kNs, "CPU time"},
                                  {"self_samples", Unit::kCount, "Self"},
                                  {"name", Unit::kKernelName, "Function"}}),
          .rows = TreeRows(children, cells_of),
          .notes = Notes(),
          .is_tree = true,
          .top_rows_by = "total_samples"};
}

SampleTree SampleTree::Inverted() const {
  // Inverted stacks share few prefixes, so without a depth limit the tree would
  // be about as large as all stacks together.
  constexpr int kMaxCallers = 16;
  SampleTree inverted;
  for (uint32_t leaf = 0; leaf < nodes_.size(); ++leaf) {
    if (nodes_[leaf].self.samples == 0) continue;
    uint32_t node = kNoId;
    int depth = 0;
    for (uint32_t ancestor = leaf; ancestor != kNoId && depth++ <= kMaxCallers;
         ancestor = nodes_[ancestor].parent) {
      node = inverted.ChildOf(node, nodes_[ancestor].function);
    }
    inverted.Add(node, nodes_[leaf].self);
  }
  return inverted;
}

}  // namespace gpuprof::analysis

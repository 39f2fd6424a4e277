#include "analysis/totals/sample_tree.h"

#include <algorithm>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "analysis/util/format_units.h"
#include "analysis/framework/tree_rows.h"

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
  for (const format::Frame* frame : sample.Inwards()) {
    node = ChildOf(node, frame->function);
  }
  return node;
}

SampleTree& SampleTree::operator+=(const SampleTree& other) {
  std::vector<uint32_t> places;
  places.reserve(other.nodes_.size());
  for (const Node& node : other.nodes_) {
    places.push_back(ChildOf(node.parent == kNoId ? kNoId : places[node.parent],
                             node.function));
    Add(places.back(), node.self);
  }
  return *this;
}

void SampleTree::Serialize(reader::Archive& archive) {
  archive(nodes_);
  for (uint32_t i = 0; i < nodes_.size(); ++i) {
    ids_[{nodes_[i].parent, nodes_[i].function}] = i;
  }
}

std::vector<SampleCount> SampleTree::Totals() const {
  // The last is that of all.
  std::vector<SampleCount> totals(nodes_.size() + 1);
  for (size_t i = nodes_.size(); i-- > 0;) {
    totals[i] += nodes_[i].self;
    totals[std::min<size_t>(nodes_[i].parent, nodes_.size())] += totals[i];
  }
  return totals;
}

std::vector<std::string> SampleTree::Notes() const {
  if (nodes_.empty()) return {kHowToSample};
  const auto cut = ids_.find({kNoId, kNoId});
  if (cut == ids_.end()) return {};
  const std::vector<SampleCount> totals = Totals();
  const int64_t samples = totals[cut->second].samples;
  if (samples == 0) return {};
  return {absl::StrCat("The outer callers are missing in ",
                       Counted(samples, "sample", "samples"), " (",
                       Percent(samples, totals.back().samples),
                       "), which their totals lack.")};
}

Table SampleTree::Flat(const reader::NameTable& names) const {
  absl::flat_hash_map<format::NameId, std::pair<SampleCount, SampleCount>> sums;
  SampleCount all;
  absl::flat_hash_set<format::NameId> on_path;
  for (uint32_t leaf = 0; leaf < nodes_.size(); ++leaf) {
    const SampleCount& count = nodes_[leaf].self;
    if (count.samples == 0) continue;
    all += count;
    sums[nodes_[leaf].function].first += count;
    on_path.clear();
    // A recursive function counts once.
    for (uint32_t at = leaf; at != kNoId; at = nodes_[at].parent) {
      const format::NameId function = nodes_[at].function;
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
  table.SortBy("total_samples");
  absl::c_stable_sort(table.rows,
                      [](const Row& a, const Row& b) { return b[1] < a[1]; });
  return table;
}

Table SampleTree::TopDown(const reader::NameTable& names) const {
  const std::vector<SampleCount> totals = Totals();
  const auto name_of = [&](uint32_t node) -> absl::string_view {
    const format::NameId function = nodes_[node].function;
    if (function == kNoId) return "(callers missing)";
    return names[function];
  };
  std::vector<std::vector<uint32_t>> children(nodes_.size() + 1);
  for (uint32_t i = 0; i < nodes_.size(); ++i) {
    children[std::min<size_t>(nodes_[i].parent, nodes_.size())].push_back(i);
  }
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
          .first_by = "total_samples"};
}

SampleTree SampleTree::Inverted() const {
  // Whole stacks would make it as large as all of them side by side.
  constexpr int kMaxCallers = 16;
  SampleTree inverted;
  for (uint32_t leaf = 0; leaf < nodes_.size(); ++leaf) {
    if (nodes_[leaf].self.samples == 0) continue;
    uint32_t node = kNoId;
    int depth = 0;
    for (uint32_t at = leaf; at != kNoId && depth++ <= kMaxCallers;
         at = nodes_[at].parent) {
      node = inverted.ChildOf(node, nodes_[at].function);
    }
    inverted.Add(node, nodes_[leaf].self);
  }
  return inverted;
}

}  // namespace gpuprof::analysis

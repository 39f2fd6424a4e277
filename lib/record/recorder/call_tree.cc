// Builds a process's call tree from its sums, merges the trees of several ranks
// by the scopes' names, and formats the result.
#include "record/recorder/call_tree.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/format/records.h"
#include "record/recorder/styles.h"

namespace gpuprof::recorder {
namespace {

using format::kNoId;
using format::Total;

// One path, over all ranks.
struct MergedNode {
  std::map<std::string, size_t> children;  // By name.
  uint64_t count = 0;
  int64_t total_ns = 0;
  int64_t gpu_ns = 0;
  // The time of each tree that has this path, by the tree's index.
  std::map<size_t, int64_t> ns_by_tree;
};

// The first node of the result stands for the process itself.
std::vector<MergedNode> MergeTrees(absl::Span<const CallTree> trees) {
  std::vector<MergedNode> merged(1);
  for (size_t tree = 0; tree < trees.size(); ++tree) {
    std::vector<size_t> merged_index;
    for (const CallTree::Node& node : trees[tree].nodes) {
      const size_t parent =
          node.parent == kNoId ? 0 : merged_index[node.parent];
      const size_t index = merged[parent]
                               .children.try_emplace(node.name, merged.size())
                               .first->second;
      if (index == merged.size()) merged.emplace_back();
      merged_index.push_back(index);
      merged[index].count += node.count;
      merged[index].total_ns += node.total_ns;
      merged[index].gpu_ns += node.gpu_ns;
      merged[index].ns_by_tree[tree] += node.total_ns;
    }
  }
  return merged;
}

std::string SecondsCell(int64_t ns, size_t divisor = 1) {
  return absl::StrFormat(
      "%12.6f", static_cast<double>(ns) / 1e9 / static_cast<double>(divisor));
}

// Formats the columns of times. A rank without the path took no time in it.
std::string TimeCells(const MergedNode& node,
                      absl::Span<const CallTree> trees) {
  if (trees.size() == 1) return SecondsCell(node.total_ns);
  const auto [least, most] = absl::c_minmax_element(
      node.ns_by_tree,
      [](const auto& a, const auto& b) { return a.second < b.second; });
  return absl::StrCat(
      SecondsCell(node.ns_by_tree.size() == trees.size() ? least->second : 0),
      SecondsCell(node.total_ns, trees.size()), SecondsCell(most->second),
      absl::StrFormat("%10d", trees[most->first].rank));
}

// Names with the same text in two domains are different scopes.
std::string TitleOf(uint32_t name) {
  const absl::string_view domain = DomainOf(name);
  return domain.empty() || domain == "gpuprof" || domain == format::kMpiDomain
             ? std::string(NameText(name))
             : absl::StrCat(NameText(name), " (", domain, ")");
}

std::string TitleOf(absl::Span<const CallTree> trees, uint32_t world_size) {
  if (world_size <= 1) return "call tree, in seconds";
  return absl::StrCat(
      "call tree of ",
      trees.size() == world_size ? "" : absl::StrCat(trees.size(), " of "),
      world_size, " ranks, in seconds; Count is their sum",
      trees.size() == world_size
          ? ""
          : "; the other ranks' traces could not be read");
}

void AppendCaveats(absl::Span<const CallTree> trees, std::string& text) {
  if (absl::c_any_of(trees, [&](const CallTree& tree) {
        return tree.windows < trees[0].windows;
      })) {
    absl::StrAppend(&text,
                    "\n  Some ranks had started and stopped recording less "
                    "often than rank 0.");
  }
  uint64_t dropped = 0;
  for (const CallTree& tree : trees) dropped += tree.dropped_scopes;
  if (dropped != 0) {
    absl::StrAppend(
        &text, "\n  ", dropped,
        " scopes were dropped, and are missing; see GPUPROF_BUFFER.");
  }
}

}  // namespace

CallTree CallTree::Of(const format::TotalsTable& sums, uint32_t rank,
                      uint32_t windows, uint64_t dropped_scopes) {
  CallTree tree = {rank, windows, dropped_scopes};
  std::vector<uint32_t> node_of_row;
  for (const Total& row : sums.rows()) {
    node_of_row.push_back(tree.nodes.size());
    const uint32_t name =
        (row.is_polls() ? row.comm_event.name : row.name).index();
    // An OpenMP construct is recorded as a range, but does not count as a
    // scope.
    const bool is_range =
        row.kind == Total::Kind::kRange && DomainOf(name) != "openmp";
    if (row.kind != Total::Kind::kScope && !is_range && !row.is_polls()) {
      continue;
    }
    tree.nodes.push_back({row.parent == kNoId ? kNoId : node_of_row[row.parent],
                          TitleOf(name), row.count, row.total_ns, row.gpu_ns});
  }
  return tree;
}

std::string CallTree::Encode() {
  std::string bytes;
  ByteArchive::Saving(bytes)(rank, windows, dropped_scopes, nodes);
  return bytes;
}

std::optional<CallTree> CallTree::Decode(absl::string_view bytes) {
  CallTree tree;
  ByteArchive archive = ByteArchive::Loading(bytes);
  archive(tree.rank, tree.windows, tree.dropped_scopes, tree.nodes);
  for (size_t i = 0; i < tree.nodes.size(); ++i) {
    const uint32_t parent = tree.nodes[i].parent;
    if (parent != kNoId && parent >= i) return std::nullopt;
  }
  return archive.ok() ? std::optional(std::move(tree)) : std::nullopt;
}

std::string FormatCallTrees(absl::Span<const CallTree> trees,
                            uint32_t world_size) {
  constexpr size_t kMaxRows = 200;
  const std::vector<MergedNode> nodes = MergeTrees(trees);
  if (nodes.size() == 1) {
    return "the call tree is empty, because no scope has ended";
  }
  const bool has_gpu = absl::c_any_of(
      nodes, [](const MergedNode& node) { return node.gpu_ns != 0; });
  const bool is_job = trees.size() > 1;
  std::string text =
      absl::StrFormat("%s\n%12s%s%s  Name", TitleOf(trees, world_size), "Count",
                      is_job ? "         Min        Mean         Max  Max rank"
                             : "       Total",
                      !has_gpu ? ""
                      : is_job ? "    Mean GPU"
                               : "         GPU");

  // A tree that is too large keeps its longest paths.
  std::vector<int64_t> times;
  times.reserve(nodes.size());
  for (const MergedNode& node : nodes) times.push_back(node.total_ns);
  absl::c_sort(times, std::greater<>());
  const int64_t min_ns = times.size() > kMaxRows ? times[kMaxRows] + 1 : 0;

  struct Row {
    const std::string* name;
    const MergedNode* node;
    size_t depth;
  };
  size_t shown = 0;
  for (std::vector<Row> stack = {{nullptr, nodes.data(), 0}}; !stack.empty();) {
    const auto [name, node, depth] = stack.back();
    stack.pop_back();
    if (name != nullptr) {
      std::string printable = *name;
      std::ranges::replace_if(printable, absl::ascii_iscntrl, '?');
      absl::StrAppendFormat(
          &text, "\n%12d%s%s%*s%s", node->count, TimeCells(*node, trees),
          has_gpu ? SecondsCell(node->gpu_ns, trees.size()) : "",
          static_cast<int>(2 * depth), "", printable);
      if (node->count == 0) absl::StrAppend(&text, " (did not end)");
      ++shown;
    }
    const auto first_child = std::ssize(stack);
    for (const auto& [child_name, index] : node->children) {
      if (nodes[index].total_ns < min_ns && nodes[index].count != 0) continue;
      stack.push_back({&child_name, &nodes[index], depth + 1});
    }
    std::stable_sort(stack.begin() + first_child, stack.end(),
                     [](const Row& a, const Row& b) {
                       return a.node->total_ns < b.node->total_ns;
                     });
  }
  if (const size_t hidden = nodes.size() - 1 - shown) {
    absl::StrAppend(&text, "\n  ... and ", hidden,
                    " shorter paths; gpuprof stats --report tree shows all.");
  }
  AppendCaveats(trees, text);
  return text;
}

}  // namespace gpuprof::recorder

// The report `tree`: the scopes as a call tree. A row is one path of nested
// scopes, over all threads and processes, with the columns of the report
// `scopes`. The rows are in depth-first order, with the most expensive sibling
// first.
#include <map>
#include <string>
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "analysis/framework/tree_rows.h"
#include "analysis/names/pytorch_names.h"
#include "analysis/reports/all.h"
#include "analysis/trackers/scope_walker.h"
#include "analysis/util/format_units.h"

namespace gpuprof::analysis {
namespace {

class Tree final : public Report {
 public:
  // `tree_` is ScopeWalker's own tree, into which the other processes are
  // merged. KeepPaths() asks for one node per path instead of one per name.
  explicit Tree(ProcessContext& context)
      : Report(context),
        tree_(context.Use<ScopeWalker>().tree()),
        nodes_(tree_.nodes),
        groups_(context.Use<ArgumentGroups>()) {
    context.Use<ScopeWalker>().KeepPaths();
  }

  void Merge(Tree& later) { tree_ += later.tree_; }

  void Serialize(reader::Archive& archive) override { archive(tree_); }

  Table Finish() override {
    MergeProfilerSteps();
    const auto cells_of = [this](uint32_t node) {
      const format::NameId name = nodes_[node].name;
      return Join<Cell>({{names().DomainOf(name),
                          std::string(WithoutStepNumber(names()[name]))},
                         groups_.Cells(nodes_[node].group),
                         nodes_[node].totals.Cells()});
    };
    Table table = {
        .title = "Call tree",
        .columns = TreeColumns(Join<Column>(
            {{{"domain", Unit::kText}, {"name", Unit::kName, "Name"}},
             groups_.Columns(),
             ScopeTotals::Columns()})),
        .rows = TreeRows(SortedChildren(), cells_of),
        .is_tree = true};
    groups_.Complete(table);
    AddFoldedRow(table);
    // Without any nesting, the report `scopes` has the same rows.
    table.is_redundant = table.SumOf("depth") == 0;
    return table;
  }

 private:
  // Adds one row for the scopes on the paths that the tree had no room for.
  // Their children are among them, so their time is the sum of their self
  // times.
  void AddFoldedRow(Table& table) const {
    uint64_t count = 0;
    WideInt self_ns = 0;
    for (const ScopeTree::Node& node : nodes_) {
      if (node.parent != ScopeTree::kFolded) continue;
      count += node.totals.durations.count();
      self_ns += node.totals.self_ns;
    }
    if (count == 0) return;
    Row row(table.columns.size());
    const std::pair<const char*, Cell> cells[] = {
        {"id", Number(table.rows.size())},
        {"depth", Number(0)},
        {"domain", std::string(reader::kDefaultDomain)},
        {"name", std::string(kOtherCallPaths)},
        {"count", Number(count)},
        {"total_ns", self_ns},
        {"self_ns", self_ns}};
    for (const auto& [key, cell] : cells) row[table.Find(key).value()] = cell;
    table.rows.push_back(std::move(row));
    table.warnings.push_back(absl::StrCat(
        "the call tree keeps the first 50,000 paths, so ",
        Counted(count, "scope is", "scopes are"),
        " in its row \"(other call paths)\"; the report scopes is exact"));
  }

  // Merges the ProfilerStep#N scopes, which torch.profiler puts around each
  // training iteration, into one node. Each has a different name, so the whole
  // tree would otherwise repeat for each iteration.
  void MergeProfilerSteps() {
    if (absl::c_none_of(nodes_, [this](const ScopeTree::Node& node) {
          return IsProfilerStep(names()[node.name]);
        })) {
      return;
    }
    // Copy the tree, giving every ProfilerStep#N the name of the first such
    // scope in its domain (its namespace). Siblings with equal names become one
    // node.
    std::map<std::string, format::NameId> first_of_domain;
    ScopeTree merged;
    merged.Add(tree_, [&](format::NameId name) {
      if (!IsProfilerStep(names()[name])) return name;
      return first_of_domain.try_emplace(names().DomainOf(name), name)
          .first->second;
    });
    tree_ = std::move(merged);
  }

  // Returns the children of each node and then the roots, as TreeRows() takes
  // them: by increasing total time. Omits branches that have no scope between
  // --from and --to.
  [[nodiscard]] std::vector<std::vector<uint32_t>> SortedChildren() const {
    std::vector<std::vector<uint32_t>> children(nodes_.size() + 1);
    // A child has a higher number than its parent, so this visits it first.
    for (size_t node = nodes_.size(); node-- > 0;) {
      if (nodes_[node].parent == ScopeTree::kFolded ||
          (nodes_[node].totals.empty() && children[node].empty())) {
        continue;
      }
      // A root's parent is kNoId, which min() turns into the last list.
      children[std::min<size_t>(nodes_[node].parent, nodes_.size())].push_back(
          node);
    }
    for (std::vector<uint32_t>& siblings : children) {
      absl::c_sort(siblings, [&](uint32_t a, uint32_t b) {
        return std::forward_as_tuple(nodes_[a].totals.durations.total(),
                                     names()[nodes_[b].name]) <
               std::forward_as_tuple(nodes_[b].totals.durations.total(),
                                     names()[nodes_[a].name]);
      });
    }
    return children;
  }

  ScopeTree& tree_;
  const std::vector<ScopeTree::Node>& nodes_;
  const ArgumentGroups& groups_;
};

}  // namespace

const ReportKind kTree = {.name = "tree",
                          .summary = "the scopes as a call tree",
                          .factory = FactoryOf<Tree>(),
                          .uses_arguments = true};

}  // namespace gpuprof::analysis

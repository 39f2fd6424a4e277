// The report `scopes`. A row is one domain and name of a scope or range, over
// all threads and processes: its wall-clock and self time on the host, and the
// GPU work that was launched inside it. ScopeWalker computes the totals. A
// range is like a scope but need not nest, a domain is a namespace of names as
// in NVTX, and self time excludes child scopes.
#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "analysis/reports/all.h"
#include "analysis/trackers/scope_walker.h"
#include "analysis/util/name_pair.h"

namespace gpuprof::analysis {
namespace {

class Scopes final : public Report {
 public:
  explicit Scopes(ProcessContext& context)
      : Report(context),
        walker_(context.Use<ScopeWalker>()),
        groups_(context.Use<ArgumentGroups>()) {}

  void EndProcess(const reader::ProcessSummary& /*summary*/) override {
    for (const ScopeTree::Node& node : walker_.tree().nodes) {
      if (!node.totals.empty()) {
        by_name_[{node.name, node.group}] += node.totals;
      }
    }
    ops_ = walker_.ops();
  }

  void Merge(Scopes& later) {
    AddByKey(by_name_, later.by_name_);
    ops_.all += later.ops_.all;
    ops_.with_call += later.ops_.with_call;
    ops_.outside_scopes += later.ops_.outside_scopes;
  }

  void Serialize(reader::Archive& archive) override { archive(by_name_, ops_); }

  Table Finish() override {
    Table table = {
        .title = "Scopes",
        .columns = Join<Column>(
            {{{"domain", Unit::kText}, {"name", Unit::kName, "Name"}},
             groups_.Columns(),
             ScopeTotals::Columns(),
             {{"category", Unit::kText, "Category"},
              {"color", Unit::kText},
              {"source", Unit::kText, "Source"},
              {"source_path", Unit::kText}}}),
        .notes = Notes()};
    for (const auto& [key, totals] : by_name_) {
      const auto [name, group] = key;
      table.rows.push_back(Join<Cell>({{names().DomainOf(name), names()[name]},
                                       groups_.Cells(group),
                                       totals.Cells(),
                                       AttributeCells(name)}));
    }
    groups_.Complete(table);
    // The terminal shows the domain, cell 0, only if the rows have several.
    if (absl::c_any_of(table.rows, [&](const Row& row) {
          return row[0] != table.rows[0][0];
        })) {
      table.SetHeading("domain", "Domain");
    }
    // If all scopes are MPI calls, the report `mpi` has the same rows.
    table.is_redundant = absl::c_all_of(table.rows, [](const Row& row) {
      return row[0] == Cell(format::kMpiDomain);
    });
    table.SortBy("total_ns");
    return table;
  }

 private:
  // Returns the NVTX categories and colors that the name was used with, and its
  // places in the source code.
  [[nodiscard]] Row AttributeCells(format::NameId name) const {
    const auto [categories, colors, sources] = names().AttributesOf(name);
    std::vector<std::string> files;
    std::vector<std::string> paths;
    for (const auto& [path, line] : sources) {
      paths.push_back(absl::StrCat(path, ":", line));
      files.push_back(paths.back().substr(path.rfind('/') + 1));
    }
    const auto add_color = [](std::string* out, uint32_t argb) {
      absl::StrAppend(out, "#", absl::Hex(argb & 0xFFFFFF, absl::kZeroPad6));
    };
    return {TextIfAny(absl::StrJoin(categories, ", ")),
            TextIfAny(absl::StrJoin(colors, ", ", add_color)),
            TextIfAny(absl::StrJoin(files, ", ")),
            TextIfAny(absl::StrJoin(paths, ", "))};
  }

  // Returns notes on the GPU work that is attributed to no scope.
  [[nodiscard]] std::vector<std::string> Notes() const {
    std::vector<std::string> notes;
    if (ops_.outside_scopes > 0) {
      notes.push_back(
          absl::StrCat("Launched outside any scope: ", ops_.outside_scopes,
                       " of ", ops_.all, " GPU operations."));
    }
    if (ops_.all > ops_.with_call) {
      notes.push_back(absl::StrCat(
          "Without a launch call (such as migrations), and so in no scope: ",
          ops_.all - ops_.with_call, " of ", ops_.all, " GPU operations."));
    }
    return notes;
  }

  ScopeWalker& walker_;
  const ArgumentGroups& groups_;
  absl::flat_hash_map<NamePair, ScopeTotals> by_name_;  // By name and group.
  // Counts of GPU operations: all, those with a recorded launch call, and those
  // launched outside any scope.
  ScopeWalker::Ops ops_;
};

}  // namespace

const ReportKind kScopes = {.name = "scopes",
                            .summary = "CPU and GPU time by scope name",
                            .factory = FactoryOf<Scopes>(),
                            .uses_arguments = true};

}  // namespace gpuprof::analysis

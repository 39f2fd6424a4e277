// Runs the reports of `gpuprof stats`. Looks the reports up by name, computes
// them in one pass over the traces, and then filters their tables and adds
// notes about records that the traces lack.
#include "analysis/framework/stats.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "analysis/warnings/warnings.h"

namespace gpuprof::analysis {
namespace {

// Resolves the requested names to report kinds, without duplicates.
absl::StatusOr<std::vector<const ReportKind*>> SelectReports(
    const StatsRequest& request) {
  std::vector<std::string> names = request.reports;
  const absl::Span<const ReportKind* const> all = AllReports();
  std::vector<const ReportKind*> kinds;
  const bool needs_arguments =
      !request.filter.by.empty() || !request.filter.where.empty();
  const auto can_run = [&](const ReportKind* kind) {
    return kind->uses_arguments || !needs_arguments;
  };
  if (names.empty()) {
    absl::c_copy_if(all, std::back_inserter(kinds),
                    [&](const ReportKind* kind) {
                      return kind->by_default && can_run(kind);
                    });
  }
  // A report's companions, the related reports shown after it, are inserted
  // into `names` while the loop runs.
  for (size_t i = 0; i < names.size(); ++i) {
    const std::string name = names[i];
    const auto* found = absl::c_find_if(
        all, [&](const ReportKind* kind) { return kind->name == name; });
    if (found == all.end()) {
      return absl::InvalidArgumentError(
          absl::StrCat("there is no report \"", name, "\""));
    }
    if (!can_run(*found)) {
      return absl::InvalidArgumentError(
          absl::StrCat("--by and --where apply to the reports scopes, tree, "
                       "work, kernels and marks, and not to ",
                       name));
    }
    if (!absl::c_linear_search(kinds, *found)) kinds.push_back(*found);
    auto position = names.begin() + static_cast<ptrdiff_t>(i);
    for (const absl::string_view companion : (*found)->companions) {
      if (request.with_companions && !companion.empty()) {
        position = names.emplace(position + 1, companion);
      }
    }
  }
  return Join({kinds, request.unlisted});
}

// Sorts numbers from the largest, and text from the first in the alphabet.
absl::Status SortTables(const std::string& key, std::vector<Table>& tables) {
  bool is_known = false;
  for (Table& table : tables) {
    const std::optional<size_t> column = table.Find(key);
    if (!column || table.is_tree) continue;
    is_known = true;
    table.SortBy(key);
    if (table.columns[*column].unit <= Unit::kKernelName) {
      absl::c_reverse(table.rows);
    }
    table.top_rows_by.clear();
  }
  if (is_known) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("--sort: no table, other than a tree, has the column \"",
                   key, "\"; --format csv shows the columns' names"));
}

}  // namespace

std::function<Stats()> AddReports(AnalysisPass& pass,
                                  absl::Span<const ReportKind* const> kinds,
                                  size_t named_count) {
  std::vector<std::pair<absl::string_view, AnalysisPass::Result<Report>>>
      reports;
  for (const ReportKind* kind : kinds) {
    reports.emplace_back(kind->name, pass.Add(kind->factory));
  }
  return [&pass, reports, named_count] {
    Stats stats = {.warnings = pass.warnings()};
    for (const auto& [name, report] : reports) {
      Table table = report->Finish();
      AddNewWarnings(table.warnings, stats.warnings);
      table.report = std::string(name);
      // Empty the table if records that the traces lack, such as dropped GPU
      // records, would make it wrong. The note says what is missing.
      if (pass.missing().Invalidates(name)) {
        table.rows.clear();
        table.notes.clear();
      }
      if (std::string note = pass.missing().NoteFor(name); !note.empty()) {
        table.notes.insert(table.notes.begin(), note);
        // CSV and JSON have no notes, so a script would get no rows and no
        // reason. Turn the note into a warning.
        if (table.rows.empty() && named_count == 1) {
          AddNewWarnings({note}, stats.warnings);
          table.notes.clear();
        }
      }
      table.FilterByName(pass.filter().name_part);
      if (named_count == 0 && (table.rows.empty() || table.is_redundant)) {
        continue;
      }
      stats.tables.push_back(std::move(table));
    }
    return stats;
  };
}

absl::StatusOr<Stats> ComputeStats(const StatsRequest& request) {
  const auto kinds = SelectReports(request);
  if (!kinds.ok()) return kinds.status();
  AnalysisPass pass(request.job, request.filter);
  const auto finish = AddReports(pass, *kinds, request.reports.size());
  if (absl::Status status = pass.Run(); !status.ok()) return status;
  Stats stats = finish();
  // Other tools' traces have no metadata to show after the overview.
  std::erase_if(stats.tables, [&](const Table& table) {
    return table.report == "metadata" && table.rows.empty() &&
           !absl::c_linear_search(request.reports, table.report);
  });
  if (!request.sort_by.empty()) {
    absl::Status status = SortTables(request.sort_by, stats.tables);
    if (!status.ok()) return status;
  }
  return stats;
}

}  // namespace gpuprof::analysis

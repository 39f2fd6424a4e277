#include "analysis/framework/stats.h"

#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
#include "analysis/warnings/warnings.h"

namespace gpuprof::analysis {
namespace {

absl::StatusOr<std::vector<const ReportKind*>> Choose(
    const StatsRequest& request) {
  std::vector<std::string> names = request.reports;
  const absl::Span<const ReportKind* const> all = AllReports();
  std::vector<const ReportKind*> kinds;
  if (names.empty()) {
    absl::c_copy_if(all, std::back_inserter(kinds),
                    [](const ReportKind* kind) { return kind->by_default; });
  }
  for (size_t i = 0; i < names.size(); ++i) {
    const std::string name = names[i];
    const auto* found = absl::c_find_if(
        all, [&](const ReportKind* kind) { return kind->name == name; });
    if (found == all.end()) {
      return absl::InvalidArgumentError(
          absl::StrCat("there is no report \"", name, "\""));
    }
    if (!absl::c_linear_search(kinds, *found)) kinds.push_back(*found);
    auto place = names.begin() + static_cast<ptrdiff_t>(i);
    for (const absl::string_view companion : (*found)->companions) {
      if (request.with_companions && !companion.empty()) {
        place = names.emplace(place + 1, companion);
      }
    }
  }
  return Join({kinds, request.unlisted});
}

}  // namespace

absl::StatusOr<Stats> ComputeStats(const StatsRequest& request) {
  const absl::StatusOr<std::vector<const ReportKind*>> kinds = Choose(request);
  if (!kinds.ok()) return kinds.status();
  absl::StatusOr<AnalysisPass> heard =
      AnalysisPass::Of(request.job, request.filter, [&](ProcessContext& reading) {
        AnalysisPass::Listeners reports;
        for (const ReportKind* kind : *kinds) {
          reports.push_back(kind->make(reading));
        }
        return reports;
      });
  if (!heard.ok()) return heard.status();

  Stats stats = {.warnings = std::move(heard->warnings)};
  for (size_t i = 0; i < kinds->size(); ++i) {
    Table table = static_cast<Report&>(*heard->listeners[i]).Finish();
    AddNewWarnings(table.warnings, stats.warnings);
    table.report = std::string((*kinds)[i]->name);
    if (heard->lacking.Spoils(table.report)) {
      table.rows.clear();
      table.notes.clear();
    }
    if (std::string note = heard->lacking.NoteOn(table.report); !note.empty()) {
      table.notes.insert(table.notes.begin(), note);
      // A script that gets no rows sees no notes either.
      if (table.rows.empty() && request.reports.size() == 1) {
        AddNewWarnings({note}, stats.warnings);
        table.notes.clear();
      }
    }
    table.KeepNamesWith(request.filter.name_part);
    if (request.reports.empty() && (table.rows.empty() || table.redundant)) {
      continue;
    }
    stats.tables.push_back(std::move(table));
  }
  return stats;
}

}  // namespace gpuprof::analysis

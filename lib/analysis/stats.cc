#include "analysis/stats.h"

#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
#include "analysis/warnings.h"

namespace gpuprof::analysis {
namespace {

absl::StatusOr<std::vector<const ReportKind*>> Choose(
    const std::vector<std::string>& names) {
  const absl::Span<const ReportKind* const> all = AllReports();
  std::vector<const ReportKind*> kinds;
  if (names.empty()) {
    absl::c_copy_if(all, std::back_inserter(kinds),
                    [](const ReportKind* kind) { return kind->by_default; });
  }
  for (const std::string& name : names) {
    const auto* found = absl::c_find_if(
        all, [&](const ReportKind* kind) { return kind->name == name; });
    if (found == all.end()) {
      return absl::InvalidArgumentError(
          absl::StrCat("there is no report \"", name, "\""));
    }
    if (!absl::c_linear_search(kinds, *found)) kinds.push_back(*found);
  }
  return kinds;
}

}  // namespace

absl::StatusOr<Stats> ComputeStats(const StatsRequest& request) {
  const absl::StatusOr<std::vector<const ReportKind*>> kinds =
      Choose(request.reports);
  if (!kinds.ok()) return kinds.status();
  std::vector<std::unique_ptr<Report>> reports;
  std::vector<reader::Visitor*> visitors;
  for (const ReportKind* kind : *kinds) {
    visitors.push_back(reports.emplace_back(kind->make(request.filter)).get());
  }

  reader::NameTable names;
  const absl::StatusOr<reader::JobSummary> job =
      reader::ReadJob(request.job, names, reader::Audience(visitors));
  if (!job.ok()) return job.status();

  Stats stats = {.warnings = WarningsFor(*job, request.job.ranks.empty())};
  for (size_t i = 0; i < reports.size(); ++i) {
    Table table = reports[i]->Finish(names);
    table.report = std::string((*kinds)[i]->name);
    table.KeepNamesWith(request.filter.name_part);
    if (request.reports.empty() && (table.rows.empty() || table.redundant)) {
      continue;
    }
    stats.tables.push_back(std::move(table));
  }
  return stats;
}

}  // namespace gpuprof::analysis

// Support code for the reports of `gpuprof stats`. ProcessReport collects the
// rows of each process, and merges them into one table sorted by rank.
#include "analysis/framework/report.h"

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "analysis/reports/all.h"

namespace gpuprof::analysis {

void ProcessReport::Merge(ProcessReport& later) {
  absl::c_move(later.rows_, std::back_inserter(rows_));
  absl::c_move(later.charts_, std::back_inserter(charts_));
  notes_.merge(later.notes_);
  warnings_.merge(later.warnings_);
}

void ProcessReport::AddRowOf(const format::Process& owner, const Row& cells) {
  rows_.push_back(Join<Cell>(
      {{Number(owner.rank), NumberIf(owner.pid != 0, owner.pid)}, cells}));
}

void ProcessReport::WarnIfWidened(int64_t bin_ns) {
  if (filter().bin_ns.value_or(bin_ns) == bin_ns) return;
  AddWarning("the bins are wider than --bin, to limit them to 100,000");
}

Table ProcessReport::TakeTable(std::string title,
                               const std::vector<Column>& columns) {
  // Cell 0 is the rank, and cell 1 is the process id.
  absl::c_stable_sort(rows_,
                      [](const Row& a, const Row& b) { return a[0] < b[0]; });
  // The terminal shows the process id only if two processes have the same rank,
  // or both have none.
  const bool needs_pid =
      absl::c_adjacent_find(rows_, [](const Row& a, const Row& b) {
        return a[0] == b[0] && a[1] != b[1];
      }) != rows_.end();
  Table table = {
      .title = std::move(title),
      .columns = Join<Column>({{{"rank", Unit::kId, "Rank"},
                                {"pid", Unit::kId, needs_pid ? "PID" : ""}},
                               columns}),
      .rows = std::move(rows_),
      .notes = {notes_.begin(), notes_.end()},
      .warnings = {warnings_.begin(), warnings_.end()}};
  absl::c_stable_sort(
      charts_, [](const auto& a, const auto& b) { return a.first < b.first; });
  for (auto& [rank, chart] : charts_) table.charts.push_back(std::move(chart));
  return table;
}

absl::Span<const ReportKind* const> AllReports() { return kAllReports; }

std::string NameOfGpu(const format::Process& process, uint32_t device) {
  std::vector<std::string> parts;
  if (process.rank) {
    parts.push_back(absl::StrCat("rank ", *process.rank));
  } else if (process.pid != 0) {
    parts.push_back(absl::StrCat("process ", process.pid));
  }
  if (device != format::kNoId) parts.push_back(absl::StrCat("GPU ", device));
  return absl::StrJoin(parts, ", ");
}

}  // namespace gpuprof::analysis

// Prints the one-screen summary at the end of `gpuprof run`: the top rows of
// the most relevant tables of `gpuprof stats`, the top findings of `gpuprof
// advise`, and the warnings.
#include "tools/cli/run_summary.h"

#include <filesystem>
#include <iostream>
#include <sstream>

#include "absl/algorithm/container.h"
#include "analysis/advice/advice.h"
#include "analysis/framework/stats.h"
#include "analysis/warnings/warnings.h"
#include "output/terminal/findings.h"
#include "tools/cli/job_options.h"

namespace gpuprof::cli {
namespace {

using analysis::Table;

// If the traces total more than kMaxSummaryBytes, there is no summary. Above
// kMaxBytesToMatch, the summary does not match MPI sends with receives. Without
// these limits, large traces would keep the job's nodes allocated for minutes.
constexpr uint64_t kMaxSummaryBytes = uint64_t{1} << 30;
constexpr uint64_t kMaxBytesToMatch = uint64_t{64} << 20;
// With these limits the summary fills about one screen.
constexpr size_t kMaxTables = 3;
constexpr size_t kTotalRows = 10;
constexpr size_t kMaxFindings = 2;

// The first kMaxTables of these reports that have rows are shown. A report is
// one table of `gpuprof stats`. The reports listed before "kernels" have rows
// only after a hang, or if a flag such as --metrics or --sample-cpu enabled
// their data.
constexpr absl::string_view kReportsByPriority[] = {
    "hang",   "limits",  "roofline", "stalls", "activity", "samples",
    "os",     "kernels", "scopes",   "mpi",    "nccl",     "openmp",
    "copies", "api",     "counters", "marks"};

std::vector<Table> ChooseTables(const std::vector<Table>& all) {
  std::vector<Table> chosen;
  for (const absl::string_view report : kReportsByPriority) {
    const auto found = absl::c_find_if(
        all, [report](const Table& table) { return table.report == report; });
    if (found == all.end() || chosen.size() == kMaxTables) continue;
    // A roofline of declared work alone comes from no flag.
    const auto is_declared = [&](const analysis::Row& row) {
      return found->CellIn(row, "declared") == analysis::Cell(true);
    };
    if (!absl::c_all_of(found->rows, is_declared)) chosen.push_back(*found);
  }
  return chosen;
}

}  // namespace

void PrintSummary(const std::vector<std::string>& traces,
                  bool first_rank_only) {
  uint64_t bytes = 0;
  for (const std::string& trace : traces) {
    std::error_code error;
    const uint64_t size = std::filesystem::file_size(trace, error);
    bytes += error ? 0 : size;
  }
  if (bytes > kMaxSummaryBytes) {
    return PrintMessage("the traces are over 1 GiB, so there is no summary");
  }
  PrepareToRead();
  reader::JobRequest job = {.paths = traces, .threads = DefaultThreads()};
  if (first_rank_only) job.ranks = {0};
  const analysis::Filter filter = {.match_messages = bytes <= kMaxBytesToMatch};
  const absl::StatusOr<analysis::Stats> stats =
      [request = analysis::StatsRequest{job, filter}]() mutable {
        const ProgressLine progress(request.job);
        return analysis::ComputeStats(request);
      }();
  if (!stats.ok()) {
    Fail(stats.status());
    return;
  }
  const size_t width = output::TerminalWidth(STDERR_FILENO);
  // Collect the text for one write, so that other ranks' lines cannot
  // interleave with it.
  std::ostringstream out;
  if (const std::vector<Table> tables = ChooseTables(stats->tables);
      !tables.empty()) {
    out << '\n';
    // The tables share kTotalRows. The string is the command that is suggested
    // for seeing the omitted rows.
    output::WriteForTerminal(
        tables, {kTotalRows / tables.size(), width, "gpuprof stats --top 0"},
        out);
  }
  // The advice comes after the tables, so that it stays on the screen.
  const absl::StatusOr<analysis::Advice> advice =
      analysis::ComputeAdvice(job, filter);
  // Without findings, the advice is only its title. That is worth printing if
  // it sums up the job's GPU or MPI time (has_assessment), but not if it only
  // says that there is little to advise on.
  if (advice.ok() &&
      (advice->has_assessment || !advice->findings.rows.empty())) {
    out << '\n';
    output::WriteFindings(advice->findings,
                          {kMaxFindings, width, "gpuprof advise"}, out);
  }
  out << '\n';
  std::cerr << out.str();
  std::vector<std::string> warnings = stats->warnings;
  if (advice.ok()) {
    analysis::AddNewWarnings(advice->warnings, warnings);
  } else {
    Fail(advice.status());
  }
  PrintWarnings(warnings);
}

}  // namespace gpuprof::cli

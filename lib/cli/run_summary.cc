#include "cli/run_summary.h"

#include <filesystem>
#include <iostream>
#include <sstream>

#include "analysis/advice.h"
#include "analysis/stats.h"
#include "cli/job_options.h"
#include "output/findings.h"

namespace gpuprof::cli {
namespace {

// Reading more would keep a job's nodes for minutes.
constexpr uint64_t kMostBytes = uint64_t{1} << 30;
constexpr uint64_t kMostBytesToPair = uint64_t{64} << 20;
constexpr size_t kTopRows = 10;
constexpr size_t kTopFindings = 3;

}  // namespace

void PrintSummary(const std::vector<std::string>& traces,
                  bool first_rank_only) {
  uint64_t bytes = 0;
  for (const std::string& trace : traces) {
    std::error_code error;
    const uint64_t size = std::filesystem::file_size(trace, error);
    bytes += error ? 0 : size;
  }
  if (bytes > kMostBytes) {
    std::cerr << "gpuprof: the traces are over 1 GiB, so there is no summary\n";
    return;
  }
  PrepareToRead();
  reader::JobRequest job = {.paths = traces, .threads = DefaultThreads()};
  if (first_rank_only) job.ranks = {0};
  const analysis::Filter filter = {.pairs_messages = bytes <= kMostBytesToPair};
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
  // In one piece, or other ranks' lines would fall into it.
  std::ostringstream out;
  out << '\n';
  output::WriteForTerminal(stats->tables, {kTopRows, width}, out);
  const absl::StatusOr<analysis::Advice> advice =
      analysis::ComputeAdvice(job, filter);
  if (advice.ok() && (advice->has_verdict || !advice->findings.rows.empty())) {
    out << '\n';
    output::WriteFindings(advice->findings, {kTopFindings, width}, out);
  }
  out << '\n';
  std::cerr << out.str();
  PrintWarnings(stats->warnings);
}

}  // namespace gpuprof::cli

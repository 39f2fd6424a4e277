// Records a benchmark into a temporary trace file, and reads that file back
// with gpuprof's own reports to check that no event was dropped. Also reads the
// CPU time of gpuprof's background threads from /proc.
#include "recording.h"

#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "analysis/framework/stats.h"

namespace gpuprof::bench {

namespace fs = std::filesystem;

Recording::Recording(benchmark::State& state) : state_(state) {
  options.output = fs::temp_directory_path() /
                   ("gpuprof-bench." + std::to_string(getpid()) + ".gpuprof");
  options.gpu = false;
}

Recording::~Recording() {
  stop();
  // Once MPI is initialized, the file's name has the rank in it.
  fs::remove(output_path());
}

void Recording::Start() {
  if (!start(options).ok()) state_.SkipWithError("recording did not start");
}

int64_t Recording::Sum(const std::string& report,
                       const std::string& column) const {
  const absl::StatusOr<analysis::Stats> stats = analysis::ComputeStats(
      {.job = {.paths = {options.output}}, .reports = {report}});
  if (!stats.ok()) return -1;
  const analysis::Table& table = stats->tables[0];
  int64_t sum = 0;
  for (const analysis::Row& row : table.rows) {
    sum += static_cast<int64_t>(table.IntegerIn(row, column).value());
  }
  return sum;
}

void Recording::ExpectCount(const std::string& report, int64_t count) {
  stop();
  if (Sum(report, "count") != count) {
    state_.SkipWithError("events are missing from the trace");
  }
}

double Recording::file_bytes() const {
  return static_cast<double>(fs::file_size(options.output));
}

double ProfilerThreadsCpuNs() {
  double total = 0;
  for (const fs::path& task : fs::directory_iterator("/proc/self/task")) {
    std::string name;
    double ns = 0;
    std::ifstream(task / "comm") >> name;
    std::ifstream(task / "schedstat") >> ns;
    if (name.starts_with("gpuprof/")) total += ns;
  }
  return total;
}

}  // namespace gpuprof::bench

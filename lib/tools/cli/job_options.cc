#include "tools/cli/job_options.h"

#include <malloc.h>
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <iostream>

#include "tools/cli/choices.h"

namespace gpuprof::cli {
namespace {

// Each may hold a file in memory.
constexpr int kMaxThreadsByDefault = 8;
constexpr std::chrono::milliseconds kQuietFor(500);

}  // namespace

size_t DefaultThreads() {
  cpu_set_t allowed;
  const bool known = sched_getaffinity(0, sizeof allowed, &allowed) == 0;
  return known ? std::min(CPU_COUNT(&allowed), kMaxThreadsByDefault)
               : kMaxThreadsByDefault;
}

void PrepareToRead() {
  // Each gzipped trace of our own stays open, unpacked.
  if (rlimit files = {}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
#ifdef M_MMAP_THRESHOLD
  // Or each chunk's events would get new pages from the system.
  mallopt(M_MMAP_THRESHOLD, 16 << 20);
  mallopt(M_TRIM_THRESHOLD, 64 << 20);
#endif
}

void AddJobOptions(CLI::App& command, JobOptions& options) {
  AddTraces(command, options);
  AddTableOptions(command, options.tables);
  AddFilters(command, options);
}

void AddTraces(CLI::App& command, JobOptions& options) {
  command.add_option("TRACE", options.job.paths, "Files or folders of one job")
      ->required()
      ->type_name("");
}

void AddTableOptions(CLI::App& command, TableOptions& options) {
  AddFormat(command, options);
  command
      .add_option("--top", options.style.top_rows,
                  "Rows to show, or 0 for all (20)")
      ->transform(WholeNumber())
      ->type_name("N");
  command
      .add_option("--width", options.style.width,
                  "Columns to fit into, or 0 for whole names")
      ->transform(WholeNumber())
      ->type_name("N");
}

void AddFilters(CLI::App& command, JobOptions& options) {
  analysis::Filter& filter = options.filter;
  options.job.threads = DefaultThreads();
  AddList(command, "--rank", options.job.ranks, "Only these ranks")
      ->transform(WholeNumber())
      ->type_name("N,M");
  AddList(command, "--device", filter.devices, "Only work on these GPUs")
      ->transform(WholeNumber())
      ->type_name("N,M");
  AddTime(command, "--from", filter.from_ns,
          "Only what begins this long after start(), or later");
  AddTime(command, "--to", filter.to_ns, "Only what begins before this");
  AddList(command, "--communication", options.job.communication_patterns,
          "More kernels or operators that communicate, by a part of the name")
      ->check([](const std::string& part) {
        return part.empty() ? "give a part of a name" : "";
      })
      ->type_name("A,B");
  command
      .add_option(
          "--columns", options.job.hints.columns,
          "Of a log of nvidia-smi without a header, as --query-gpu had them")
      ->type_name("A,B");
  AddTime(command, "--interval", options.job.hints.interval_ns,
          "Between the samples of such a log, if it has no times");
  command
      .add_option("-j,--jobs", options.job.threads,
                  "Files to read at once (one a core, up to 8)")
      ->transform(WholeNumber(1, 1024))
      ->type_name("N");
  command.parse_complete_callback([&filter] {
    PrepareToRead();
    if (filter.to_ns && filter.from_ns.value_or(0) >= *filter.to_ns) {
      throw CLI::ValidationError("--to", "it must be later than --from");
    }
  });
}

ProgressLine::ProgressLine(reader::JobRequest& job) {
  if (isatty(STDERR_FILENO) == 0) return;
  const auto from = std::chrono::steady_clock::now() + kQuietFor;
  job.on_progress = [this, from](double done) {
    const auto percent = static_cast<int>(done * 100);
    if (percent <= percent_ || std::chrono::steady_clock::now() < from) return;
    percent_ = percent;
    std::cerr << "\rgpuprof: reading, " << percent << '%';
  };
}

ProgressLine::~ProgressLine() {
  if (percent_ >= 0) std::cerr << "\r\x1b[K";
}

}  // namespace gpuprof::cli

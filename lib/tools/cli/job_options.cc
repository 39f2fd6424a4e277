// Defines the flags that all trace-reading subcommands share, such as --rank,
// --from and --jobs, and the progress line that they show while reading. A job
// is the set of traces of one run, from all its processes.
#include "tools/cli/job_options.h"

#include <malloc.h>
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <iostream>

#include "tools/cli/flags.h"

namespace gpuprof::cli {
namespace {

// Limits memory use, since each thread may hold a whole file in memory.
constexpr int kMaxThreadsByDefault = 8;
constexpr std::chrono::milliseconds kProgressDelay(500);

}  // namespace

size_t DefaultThreads() {
  cpu_set_t allowed;
  const bool known = sched_getaffinity(0, sizeof allowed, &allowed) == 0;
  return known ? std::min(CPU_COUNT(&allowed), kMaxThreadsByDefault)
               : kMaxThreadsByDefault;
}

void PrepareToRead() {
  // Each gzipped gpuprof trace is decompressed into a file that stays open.
  if (rlimit files = {}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
#ifdef M_MMAP_THRESHOLD
  // Keep freed buffers in the heap. Otherwise malloc would map and fault in new
  // pages for the events of each chunk, the block in which a trace is decoded.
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
  AddOption(command, "TRACE", "", options.job.paths,
            "The trace files or folders of one job")
      ->required();
}

void AddTableOptions(CLI::App& command, TableOptions& options) {
  AddFormat(command, options);
  AddNumber(command, "--top", options.style.top_rows,
            "Rows to show in each table, or 0 for all (default: 20)");
  AddNumber(
      command, "--width", options.style.width,
      "Table width in characters, or 0 for no limit (default: the terminal's)");
}

void AddFilters(CLI::App& command, JobOptions& options) {
  analysis::Filter& filter = options.filter;
  options.job.threads = DefaultThreads();
  AddNumbers(command, "--rank", options.job.ranks,
             "Read only these ranks (default: all)");
  AddNumbers(command, "--device", filter.devices,
             "Count only work on these GPUs (default: all)");
  AddTime(command, "--from", filter.from_ns,
          "Skip events that begin before this time, such as 30s, counted from "
          "each process's start of recording");
  AddTime(command, "--to", filter.to_ns,
          "Skip events that begin at or after this time");
  AddList(command, "--communication", options.job.communication_patterns,
          "Also count kernels and operators as communication if their name "
          "contains one of these")
      ->check([](const std::string& part) {
        return part.empty() ? "give a part of a name" : "";
      });
  AddRepeated(
      command, "--kernel-class", "CLASS=PATTERN",
      [&filter](const std::string& text) {
        const auto parsed = analysis::KernelClassPattern::Parse(text);
        if (parsed.ok()) filter.kernel_classes.push_back(*parsed);
        return parsed.status();
      },
      "Give this class to kernels whose name or operator contains the "
      "pattern, as in gemm=my_product; may be repeated");
  AddRepeated(
      command, "--peak", "KIND=RATE",
      [&filter](const std::string& text) { return filter.peaks.Set(text); },
      "A GPU's peak per second, as in bf16=989T,bytes=3.35T (default: from a "
      "table of GPUs)")
      ->delimiter(',');
  AddOption(command, "--graph-capture", "FILE", options.job.graph_captures,
            "A PyTorch trace in which the job's CUDA graphs were captured; may "
            "be repeated")
      ->allow_extra_args(false);
  AddOption(command, "--columns", "A,B", options.job.hints.columns,
            "The --query-gpu fields of an nvidia-smi log without a header");
  AddTime(command, "--interval", options.job.hints.interval_ns,
          "The sampling interval of such a log if it has no timestamps");
  AddNumber(command, "-j,--jobs", options.job.threads,
            "Files to read in parallel (default: one per core, up to 8)", 1,
            1024);
  command.parse_complete_callback([&filter] {
    PrepareToRead();
    if (filter.to_ns && filter.from_ns.value_or(0) >= *filter.to_ns) {
      throw CLI::ValidationError("--to", "must be later than --from");
    }
  });
}

ProgressLine::ProgressLine(reader::JobRequest& job) {
  if (isatty(STDERR_FILENO) == 0) return;
  const auto show_at = std::chrono::steady_clock::now() + kProgressDelay;
  job.on_progress = [this, show_at](double fraction) {
    const auto percent = static_cast<int>(fraction * 100);
    if (percent <= percent_ || std::chrono::steady_clock::now() < show_at) {
      return;
    }
    percent_ = percent;
    std::cerr << "\rgpuprof: reading, " << percent << '%';
  };
}

ProgressLine::~ProgressLine() {
  if (percent_ >= 0) std::cerr << "\r\x1b[K";
}

}  // namespace gpuprof::cli

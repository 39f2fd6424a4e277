// The table of the recording flags of `gpuprof run`, with their help texts.
// Each flag validates its value and sets a GPUPROF_* environment variable,
// which the profiled program inherits.
#include "tools/cli/run_flags.h"

#include <cstdlib>

#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "common/options/options.h"
#include "tools/cli/flags.h"

namespace gpuprof::cli {
namespace {

struct RecordingFlag {
  absl::string_view option;  // The field of Options: on_full gives --on-full.
  const char* type;  // The placeholder for the value, or empty for a switch.
  const char* help;
  const char* short_name = "";  // With the comma that CLI11 needs: "-o,".
  const char* choices = "";     // For shell completion, separated by spaces.
};

constexpr RecordingFlag kRecordingFlags[] = {
    {"output", "PATH",
     "A .gpuprof file or a folder; may contain placeholders (default: "
     "PROGRAM.HOST.PID.gpuprof)",
     "-o,"},
    {"overwrite", "",
     "Delete an earlier run of that name instead of renaming it", "-f,"},
    {"trace", "A,B",
     "APIs to record: cuda, nvtx, mpi, openmp, openacc, opencl, kokkos, "
     "python, itt, os (default: all but itt and os)",
     "-t,", "default cuda nvtx mpi openmp openacc opencl kokkos python itt os"},
    {"domains", "RULES",
     "The level of each library's scopes, as in solver=3,io=off (default: 1)"},
    {"metadata", "K=V,K=V", "Keys and values that describe the run"},
    {"summary", "", "Make the program print its call tree when it exits"},
    {"delay", "TIME", "Start recording after this time (default: 0)", "-y,"},
    {"duration", "TIME",
     "Stop recording after this time; the program continues (default: no "
     "limit)",
     "-d,"},
    {"steps", "FIRST:END",
     "Record only steps (or --capture instances) FIRST to END-1 (default: "
     "all)"},
    {"capture", "WHEN",
     "Record only inside cuda-profiler (cudaProfilerStart/Stop), api "
     "(gpuprof::start/stop) or range:NAME[@DOMAIN]",
     "-c,", "cuda-profiler api range:"},
    {"process_name", "NAME",
     "The name of each process in reports; may contain placeholders"},
    {"detail", "LEVEL",
     "Keep every event (full, the default), or only a summary for long runs",
     "", "full summary"},
    {"summary_interval", "TIME",
     "The time that each part of a summary covers (default: 2min)"},
    {"detail_ranks", "RANKS",
     "Ranks that keep every event, such as 0-7; the others keep a summary "
     "(default: all)"},
    {"quiet", "", "Print nothing, not even the summary", "-q,"},
    {"buffer", "SIZE", "Memory limit for unwritten events (default: 64M)"},
    {"on_full", "WHAT",
     "When --buffer is full: drop events (default) or block the program", "",
     "drop block"},
    {"flush_interval", "TIME", "How often to write events (default: 1s)"},
    {"journal", "",
     "Keep unwritten events in /dev/shm, to recover them after a kill "
     "(default: on)"},
    {"disk_wait", "TIME", "Timeout for a write that hangs (default: 10s)"},
    {"rotate", "SIZE", "Start a new trace file at this size (default: off)"},
    {"keep", "SIZE",
     "Delete the oldest files beyond this total size (default: off)"},
    {"ring", "SIZE",
     "Record into a ring buffer of this size, saved at exit (default: off)"},
    {"snapshot_on", "RULES",
     "Save the ring buffer when a scope is slow, as in 'step>2s'"},
    {"snapshot_interval", "TIME",
     "Minimum time between such snapshots (default: 1min)"},
    {"control", "", "Let gpuprof ctl connect to the processes"},
    {"clock", "WHICH",
     "Timestamps: auto (default; the cycle counter if reliable) or system", "",
     "auto system"},
    {"gpu", "", "Record GPU activity (default: on; --gpu=off turns it off)"},
    {"gpu_detail", "LEVEL",
     "How much of CUDA to record: kernels, standard (default) or full", "",
     "kernels standard full"},
    {"gpu_buffer", "SIZE",
     "Memory limit for GPU record buffers (default: 64M)"},
    {"gpu_wait", "TIME",
     "How long to wait at the end for running GPU work (default: 1s)"},
    {"graphs", "HOW",
     "Record a CUDA graph by its nodes (default) or as a whole", "",
     "nodes whole"},
    {"unified_memory", "",
     "Record unified memory migrations and page faults (default: on)"},
    {"cupti_library", "PATH", "The libcupti to load (default: search for one)"},
    {"cupti_wait", "TIME", "Timeout for a CUPTI call (default: 20s)"},
    {"telemetry", "WHICH",
     "Sample power, clocks and more of: auto (default; the GPUs in use), all "
     "or off",
     "", "auto all off"},
    {"telemetry_interval", "TIME", "Interval of --telemetry (default: 100ms)"},
    {"sample_cpu", "", "Sample the call stacks of running CPU threads"},
    {"sample_gpu", "",
     "Sample SM, tensor core and DRAM activity (experimental)"},
    {"sample_pc", "", "Sample where and why warps stall (experimental)"},
    {"sample_interval", "TIME",
     "Interval of --sample-cpu and --sample-gpu (default: 1ms)"},
    {"os_threshold", "TIME",
     "The shortest call that --trace os records (default: 10us)"},
    {"source_lines", "", "Record the source lines of CUDA calls, for advise"},
    {"metrics", "A,B",
     "Hardware counters to read per kernel (experimental); see gpuprof "
     "metrics"},
    {"kernels", "WHICH",
     "Limit --metrics to the regex NAME or CONTEXT:STREAM:NAME:INVOCATION "
     "(default: all)"},
    {"replay", "", "Replay kernels if --metrics needs several passes"}};

}  // namespace

void AddRecordingFlags(CLI::App& command) {
  for (const auto& [option, type, help, short_name, choices] :
       kRecordingFlags) {
    const std::string flag = "--" + absl::StrReplaceAll(option, {{"_", "-"}});
    const auto set = [flag,
                      name = std::string(option)](const std::string& text) {
      const absl::Status status = common::CheckOption(name, text);
      if (!status.ok()) {
        throw CLI::ValidationError(flag, std::string(status.message()));
      }
      setenv(common::OptionVariable(name).c_str(), text.c_str(), 1);
    };
    if (*type == '\0') {
      command.add_flag(short_name + flag, help)->each(set);
    } else {
      command.add_option_function<std::string>(short_name + flag, set, help)
          ->check(CompletionHints(absl::StrSplit(choices, ' ')))
          ->type_name(type);
    }
  }
}

}  // namespace gpuprof::cli

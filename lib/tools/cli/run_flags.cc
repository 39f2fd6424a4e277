#include "tools/cli/run_flags.h"

#include <cstdlib>

#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "common/options/options.h"
#include "tools/cli/choices.h"

namespace gpuprof::cli {
namespace {

struct Help {
  absl::string_view option;
  const char* value;
  const char* text;
  const char* letter = "";
  const char* choices = "";
};

constexpr Help kHelp[] = {
    {"output", "PATH",
     "A file ending in .gpuprof, or a folder; may hold %h %p %r %q{VAR}",
     "-o,"},
    {"overwrite", "", "Replace an earlier run's file", "-f,"},
    {"trace", "A,B",
     "Of cuda, nvtx, mpi, openmp, openacc, opencl and os; default is all but "
     "os",
     "-t,", "default cuda nvtx mpi openmp openacc opencl os"},
    {"delay", "TIME", "Begin so long after the start", "-y,"},
    {"duration", "TIME", "Record for so long; the program runs on", "-d,"},
    {"steps", "FIRST:END", "Only these steps, or these instances of --capture"},
    {"capture", "WHEN", "Only within cuda-profiler, api or range:NAME[@DOMAIN]",
     "-c,", "cuda-profiler api range:"},
    {"process_name", "NAME",
     "What reports call each process; may hold %h %p %r %q{VAR}"},
    {"detail_ranks", "RANKS",
     "Keep every event on these, such as 0-7, and only totals elsewhere (all)"},
    {"quiet", "", "Print nothing, not even the summary", "-q,"},
    {"buffer", "SIZE", "Ceiling for events that are not yet written (64M)"},
    {"on_full", "WHAT", "At that ceiling, drop or block (drop)", "",
     "drop block"},
    {"flush_interval", "TIME", "The most that SIGKILL loses (1s)"},
    {"disk_wait", "TIME", "How long to wait for a disk that hangs (10s)"},
    {"rotate", "SIZE", "Begin a new file after so many bytes"},
    {"keep", "SIZE", "Delete the oldest files beyond this total"},
    {"ring", "SIZE",
     "Keep only so many of the newest bytes, and save them at the end"},
    {"snapshot_on", "RULES", "Save the ring when a scope is slow: 'step>2s'"},
    {"snapshot_interval", "TIME",
     "The least time between two such snapshots (1min)"},
    {"control", "", "Let gpuprof ctl reach the processes"},
    {"clock", "WHICH", "auto or system (auto)", "", "auto system"},
    {"gpu", "", "Record GPU activity (on); --gpu=off does not"},
    {"gpu_detail", "LEVEL",
     "What to record of CUDA: kernels, standard or full (standard)", "",
     "kernels standard full"},
    {"gpu_buffer", "SIZE",
     "Ceiling for GPU records that are not yet read (64M)"},
    {"gpu_wait", "TIME",
     "How long to wait at the end for running GPU work (1s)"},
    {"graphs", "HOW", "Record CUDA graphs as nodes or whole (nodes)", "",
     "nodes whole"},
    {"unified_memory", "", "Record migrations and page faults (on)"},
    {"cupti_library", "PATH", "The libcupti to load"},
    {"cupti_wait", "TIME",
     "How long to wait for a CUPTI call that does not return (20s)"},
    {"telemetry", "WHICH", "Sample power and more: auto, all or off (auto)", "",
     "auto all off"},
    {"telemetry_interval", "TIME", "The time between two samples (100ms)"},
    {"sample_cpu", "", "Sample the stacks of the running threads"},
    {"sample_gpu", "",
     "Sample how busy the SMs, tensor cores and memory are (experimental)"},
    {"sample_pc", "",
     "Sample where in the kernels the warps stall (experimental)"},
    {"sample_interval", "TIME", "Of --sample-cpu and --sample-gpu (1ms)"},
    {"os_threshold", "TIME", "The shortest call that --trace os keeps (10us)"},
    {"source_lines", "", "Let advise name the lines of CUDA calls"},
    {"metrics", "A,B",
     "Hardware counters for each kernel (experimental); see gpuprof metrics"},
    {"kernels", "WHICH", "Only for NAME, or CONTEXT:STREAM:NAME:INVOCATION"},
    {"replay", "", "Let a kernel run several times, where --metrics needs it"}};

}  // namespace

void AddRecordingFlags(CLI::App& command) {
  for (const Help& help : kHelp) {
    const std::string flag =
        "--" + absl::StrReplaceAll(help.option, {{"_", "-"}});
    const auto set =
        [flag, name = std::string(help.option)](const std::string& text) {
          const absl::Status status = common::CheckOption(name, text);
          if (!status.ok()) {
            throw CLI::ValidationError(flag, std::string(status.message()));
          }
          setenv(common::VariableOf(name).c_str(), text.c_str(), 1);
        };
    if (*help.value == '\0') {
      command.add_flag(help.letter + flag, help.text)->each(set);
    } else {
      command
          .add_option_function<std::string>(help.letter + flag, set, help.text)
          ->check(Suggesting(absl::StrSplit(help.choices, ' ')))
          ->type_name(help.value);
    }
  }
}

}  // namespace gpuprof::cli

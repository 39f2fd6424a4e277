// Writes the output file of a subcommand safely. The output goes to temporary
// files (an output::Staging), which are moved into place on success and removed
// on failure or interruption. Without --overwrite, an output that would replace
// a trace is refused.
#include "tools/cli/output_file.h"

#include <pthread.h>

#include <csignal>
#include <thread>

#include "absl/strings/str_cat.h"
#include "analysis/util/format_units.h"
#include "common/format/file_names.h"
#include "reader/import/formats.h"
#include "reader/job/job_files.h"
#include "tools/cli/flags.h"
#include "tools/cli/print.h"

namespace gpuprof::cli {
namespace {

namespace fs = std::filesystem;

// While this object exists, SIGHUP, SIGINT and SIGTERM first remove the
// temporary files of `staging` and then end the process. A helper thread waits
// for those signals in sigwait.
class SignalGuard {
 public:
  explicit SignalGuard(const output::Staging& staging) {
    sigemptyset(&signals_);
    for (const int signo : {SIGHUP, SIGINT, SIGTERM, kStopSignal}) {
      struct sigaction action = {};
      sigaction(signo, nullptr, &action);
      if (signo == kStopSignal || action.sa_handler != SIG_IGN) {
        sigaddset(&signals_, signo);
      }
    }
    pthread_sigmask(SIG_BLOCK, &signals_, &old_mask_);
    waiter_ = std::thread([this, &staging] {
      int signo = kStopSignal;
      sigwait(&signals_, &signo);
      if (signo == kStopSignal) return;
      staging.Discard();
      pthread_sigmask(SIG_UNBLOCK, &signals_, nullptr);
      raise(signo);
    });
  }
  SignalGuard(const SignalGuard&) = delete;
  SignalGuard& operator=(const SignalGuard&) = delete;
  ~SignalGuard() {
    pthread_kill(waiter_.native_handle(), kStopSignal);
    waiter_.join();
    pthread_sigmask(SIG_SETMASK, &old_mask_, nullptr);
  }

 private:
  // The destructor sends this signal to end the helper thread.
  static constexpr int kStopSignal = SIGURG;

  sigset_t signals_ = {};
  sigset_t old_mask_ = {};
  std::thread waiter_;
};

// Fails if an existing file among `outputs` is one of the input `traces` or a
// .gpuprof file. With `is_page` (the output is HTML), it also fails if the file
// is another tool's trace.
absl::Status CheckNoTraceIsReplaced(const std::vector<fs::path>& outputs,
                                    const std::vector<std::string>& traces,
                                    bool is_page) {
  reader::JobFiles found;
  if (absl::Status status = found.Find(traces); !status.ok()) return status;
  for (const fs::path& output : outputs) {
    std::error_code ignored;
    if (!fs::is_regular_file(output, ignored)) continue;
    if (found.Has(output) ||
        output.extension() == std::string(format::kFileEnding) ||
        (is_page && output.extension() != ".html" &&
         reader::DetectForeignFormat(output) != nullptr)) {
      return absl::AlreadyExistsError(absl::StrCat(
          output.string(), " is a trace; give another name, or --overwrite"));
    }
  }
  return absl::OkStatus();
}

// Refuses a name such as run.gpuprof if run.rank0.gpuprof exists. The commands
// take such a name to include the files of all ranks. They would read both
// files, and count their events twice.
absl::Status CheckNoSiblingTraces(const fs::path& output) {
  const std::string name = output.filename();
  const std::vector<std::string> siblings =
      format::SiblingFiles(output, [&name](const std::string& file) {
        return file != name && format::IsFileOfTrace(name, file);
      });
  if (siblings.empty()) return absl::OkStatus();
  return absl::AlreadyExistsError(absl::StrCat(
      name, " would be read together with ", *absl::c_min_element(siblings),
      ", which would count twice; give another name"));
}

void PrintWritten(const std::vector<std::string>& written) {
  if (written.empty()) return;
  std::error_code error;
  const uint64_t bytes = fs::file_size(written[0], error);
  PrintMessage(
      "wrote " + written[0] +
      (written.size() == 1
           ? " (" + analysis::Size(bytes) + ")"
           : (written.size() == 2 ? " and " : " ... ") + written.back()));
}

}  // namespace

CLI::Option* AddOutput(CLI::App& command, OutputOptions& options,
                       const std::string& help) {
  CLI::Option* output =
      AddOption(command, "-o,--output", "FILE", options.path, help);
  command.add_flag("--overwrite", options.overwrite,
                   "Replace the output file even if it is a trace");
  return output->check(NotEmpty());
}

absl::Status WriteOutput(
    const OutputOptions& options, const std::vector<std::string>& traces,
    absl::FunctionRef<absl::Status(const output::Staging&)> write) {
  const auto check = [&](const std::vector<fs::path>& outputs) {
    std::error_code ignored;
    const bool replaces = absl::c_any_of(outputs, [&](const fs::path& path) {
      return fs::exists(path, ignored);
    });
    return replaces && !options.overwrite
               ? CheckNoTraceIsReplaced(outputs, traces, options.is_page)
               : absl::OkStatus();
  };
  absl::Status status = check({options.path});
  status.Update(CheckNoSiblingTraces(options.path));
  if (!status.ok()) return status;
  const auto staging = output::Staging::For(options.path);
  if (!staging.ok()) return staging.status();
  // Past the file size limit, let write() fail with EFBIG and a message,
  // instead of being killed by SIGXFSZ.
  std::signal(SIGXFSZ, SIG_IGN);
  {
    const SignalGuard guard(**staging);
    status = write(**staging);
  }
  // Check again: some formats write several files, whose names are known only
  // now.
  if (status.ok()) status = check((*staging)->Targets());
  if (!status.ok()) return status;
  const absl::StatusOr<std::vector<std::string>> written = (*staging)->Commit();
  if (written.ok()) PrintWritten(*written);
  return written.status();
}

}  // namespace gpuprof::cli

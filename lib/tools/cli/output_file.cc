#include "tools/cli/output_file.h"

#include <pthread.h>

#include <csignal>
#include <thread>

#include "absl/strings/str_cat.h"
#include "analysis/util/format_units.h"
#include "tools/cli/choices.h"
#include "tools/cli/common.h"
#include "common/format/file_names.h"
#include "reader/import/formats.h"
#include "reader/job/job_files.h"

namespace gpuprof::cli {
namespace {

namespace fs = std::filesystem;

// While it exists, a signal that ends the command first removes what is staged.
class SignalGuard {
 public:
  explicit SignalGuard(const output::Staging& staging) {
    sigemptyset(&signals_);
    for (const int number : {SIGHUP, SIGINT, SIGTERM, kDone}) {
      struct sigaction action = {};
      sigaction(number, nullptr, &action);
      if (number == kDone || action.sa_handler != SIG_IGN) {
        sigaddset(&signals_, number);
      }
    }
    pthread_sigmask(SIG_BLOCK, &signals_, &before_);
    waiter_ = std::thread([this, &staging] {
      int number = kDone;
      sigwait(&signals_, &number);
      if (number == kDone) return;
      staging.Discard();
      pthread_sigmask(SIG_UNBLOCK, &signals_, nullptr);
      raise(number);
    });
  }
  SignalGuard(const SignalGuard&) = delete;
  SignalGuard& operator=(const SignalGuard&) = delete;
  ~SignalGuard() {
    pthread_kill(waiter_.native_handle(), kDone);
    waiter_.join();
    pthread_sigmask(SIG_SETMASK, &before_, nullptr);
  }

 private:
  static constexpr int kDone = SIGURG;

  sigset_t signals_ = {};
  sigset_t before_ = {};
  std::thread waiter_;
};

absl::Status CheckThatNoTraceIsLost(const std::vector<fs::path>& outputs,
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
         reader::ForeignFormatOf(output) != nullptr)) {
      return absl::AlreadyExistsError(absl::StrCat(
          output.string(), " is a trace; give another name, or --overwrite"));
    }
  }
  return absl::OkStatus();
}

// Reading run.gpuprof would add run.rank0.gpuprof to it.
absl::Status CheckThatItStandsAlone(const fs::path& output) {
  const std::string name = output.filename();
  const std::vector<std::string> pieces =
      format::FilesBeside(output, [&name](const std::string& file) {
        return file != name && format::StandsFor(name, file);
      });
  if (pieces.empty()) return absl::OkStatus();
  return absl::AlreadyExistsError(
      absl::StrCat(name, " also stands for ", *absl::c_min_element(pieces),
                   ", which would count twice; give another name"));
}

void Announce(const std::vector<std::string>& made) {
  if (made.empty()) return;
  std::error_code error;
  const uint64_t bytes = fs::file_size(made[0], error);
  Say("wrote " + made[0] +
      (made.size() == 1
           ? " (" + analysis::Size(bytes) + ")"
           : (made.size() == 2 ? " and " : " ... ") + made.back()));
}

}  // namespace

CLI::Option* AddOutput(CLI::App& command, OutputOptions& options,
                       const std::string& help) {
  CLI::Option* output = command.add_option("-o,--output", options.path, help)
                            ->check(NotEmpty())
                            ->type_name("FILE");
  command.add_flag("--overwrite", options.overwrite,
                   "Replace it even if it is a trace");
  return output;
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
               ? CheckThatNoTraceIsLost(outputs, traces, options.is_page)
               : absl::OkStatus();
  };
  absl::Status status = check({options.path});
  status.Update(CheckThatItStandsAlone(options.path));
  if (!status.ok()) return status;
  const auto staging = output::Staging::For(options.path);
  if (!staging.ok()) return staging.status();
  // Writing then fails, and says why.
  std::signal(SIGXFSZ, SIG_IGN);
  {
    const SignalGuard guard(**staging);
    status = write(**staging);
  }
  if (status.ok()) status = check((*staging)->Targets());
  if (!status.ok()) return status;
  const absl::StatusOr<std::vector<std::string>> made = (*staging)->Commit();
  if (made.ok()) Announce(*made);
  return made.status();
}

}  // namespace gpuprof::cli

// Runs a trial for `gpuprof doctor`: records a small workload into a temporary
// folder through gpuprof's public API, reads the trace back, and counts the
// scopes, kernels and copies in it.
#include "tools/doctor/trial.h"

#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <system_error>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "gpuprof/gpuprof.hpp"
#include "reader/job/job.h"
#include "tools/doctor/driver.h"

namespace gpuprof::doctor {
namespace {

// Fills a TrialResult from the events of the trial's trace.
class TrialCounter final : public reader::Visitor {
 public:
  TrialCounter(TrialResult& result, const reader::NameTable& names)
      : result_(result), names_(names) {}

  void OnThreadEvents(uint32_t /*tid*/,
                      absl::Span<const reader::ThreadEvent> events) override {
    for (const reader::ThreadEvent& event : events) {
      // The trial's only thread events are the begin and end of its one scope.
      // The reader dispatches CUDA calls in time order with those two, so
      // in_scope_ tells OnApiCall whether a call was inside the scope.
      in_scope_ = event.begins_scope();
      if (event.kind == reader::ThreadEvent::Kind::kScopeEnd) ++result_.scopes;
    }
  }
  void OnApiCall(const format::ApiCall& call,
                 absl::Span<const reader::LaunchedWork> launched) override {
    // The trial runs on the main thread, whose thread id equals the pid.
    if (in_scope_ && call.tid == pid_) {
      result_.gpu_ops_in_scope += launched.size();
    }
  }
  void OnGpuWork(const reader::GpuWork& work) override {
    if (work.kernel != nullptr && names_[work.kernel->name] == kTestKernel) {
      ++result_.test_kernels;
    }
    if (work.copy != nullptr && work.copy->kind == format::CopyKind::kHtoD &&
        work.copy->bytes == kTestBytes) {
      ++result_.test_copies;
    }
  }
  void EndProcess(const reader::ProcessSummary& summary) override {
    result_.summary = summary;
  }

 private:
  TrialResult& result_;
  const reader::NameTable& names_;
  uint32_t pid_ = getpid();
  bool in_scope_ = false;
};

absl::Status Record(const Options& options,
                    absl::FunctionRef<absl::Status()> work) {
  const auto to_absl = [](const Status& status) {
    return status.ok() ? absl::OkStatus()
                       : absl::InternalError(status.message());
  };
  absl::Status status = to_absl(start(options));
  if (!status.ok()) return status;
  {
    GPUPROF_SCOPE("doctor");
    status = work();
  }
  status.Update(to_absl(stop()));
  return status;
}

}  // namespace

absl::StatusOr<TrialResult> RecordTrial(
    bool gpu, absl::FunctionRef<absl::Status()> work) {
  const char* tmpdir = std::getenv("TMPDIR");
  std::string folder =
      absl::StrCat(tmpdir == nullptr || *tmpdir == '\0' ? "/tmp" : tmpdir,
                   "/gpuprof-doctor-XXXXXX");
  if (mkdtemp(folder.data()) == nullptr) {
    return absl::InternalError(
        absl::StrCat("cannot create ", folder, ": ",
                     std::generic_category().message(errno), "; set TMPDIR"));
  }
  const absl::Cleanup remove = [&folder] {
    std::error_code ignored;
    std::filesystem::remove_all(folder, ignored);
  };

  Options options;
  // In an output name, % starts a placeholder unless it is doubled.
  options.output = absl::StrReplaceAll(folder, {{"%", "%%"}});
  options.quiet = true;
  options.gpu = gpu;
  absl::Status status = Record(options, work);
  if (!status.ok()) return status;

  TrialResult result;
  reader::NameTable names;
  TrialCounter counter(result, names);
  const absl::StatusOr<reader::JobSummary> job = reader::ReadJob(
      {.paths = {folder}}, names, reader::VisitorList({&counter}));
  if (!job.ok()) return job.status();
  return result;
}

}  // namespace gpuprof::doctor

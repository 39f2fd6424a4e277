// The recording checks of `gpuprof doctor`. They validate the options, the
// output folder and the clock, load the driver and CUPTI, and then record a
// test kernel and a copy on each GPU and look for them in the trace.
#include "tools/doctor/doctor.h"

#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <system_error>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/clock/tick_map.h"
#include "common/identity/process_info.h"
#include "common/options/options.h"
#include "common/os/environment.h"
#include "common/trace_files/output_name.h"
#include "record/sources/cupti/libraries.h"
#include "tools/doctor/driver.h"
#include "tools/doctor/trial.h"

namespace gpuprof::doctor {
namespace {

using enum Severity;
using format::SourceState;

// A trial is a short test recording that is read back (trial.h). Whether these
// options work depends on the machine, so trials keep the user's values for
// them.
constexpr absl::string_view kVariablesKeptInTrials[] = {
    "GPUPROF_CLOCK",          "GPUPROF_CUPTI_LIBRARY", "GPUPROF_GPU_BUFFER",
    "GPUPROF_UNIFIED_MEMORY", "GPUPROF_METRICS",       "GPUPROF_REPLAY",
    "GPUPROF_SAMPLE_GPU",     "GPUPROF_SAMPLE_PC"};

Finding Failed(std::string subject, const absl::Status& status,
               std::string remedy = "") {
  return {kFailed, std::move(subject), std::string(status.message()),
          std::move(remedy)};
}

// Returns whether recording can start at all.
bool CheckOptions(Options& options, const FindingCallback& report) {
  const absl::Status status = common::ReadOptions({}, options);
  if (!status.ok()) {
    report(Failed("options", status,
                  "Correct or unset it; until then start() records nothing."));
    return false;
  }
  for (const std::string& variable : common::UnknownVariables()) {
    report({kWarning, "options", variable + " is not an option",
            "Check its spelling."});
  }
  if (!options.gpu) {
    report({kWarning, "options", "GPUPROF_GPU is off",
            "Unset it to record GPU activity."});
  }
  return true;
}

// Checks that the output folder is writable. If recording would create the
// folder, checks its nearest existing ancestor instead.
Finding CheckOutput(const Options& options) {
  const absl::StatusOr<common::OutputName> name =
      common::ResolveOutput(options.output, common::DescribeThisProcess());
  if (!name.ok()) {
    return Failed("output", name.status(), "Correct GPUPROF_OUTPUT.");
  }
  std::error_code ignored;
  const std::filesystem::path folder =
      std::filesystem::absolute(name->path, ignored).parent_path();
  std::filesystem::path ancestor = folder;
  while (name->make_folder && ancestor.has_relative_path() &&
         !std::filesystem::exists(ancestor, ignored)) {
    ancestor = ancestor.parent_path();
  }
  // Appending "." makes the check fail if the path is a file and not a folder.
  if (access((ancestor / ".").c_str(), W_OK) == 0) {
    return {kOk, "output", "traces go to " + folder.string()};
  }
  // The default output is the working directory, and the program may run in a
  // different one. So that case is only a warning.
  return {options.output.empty() ? kWarning : kFailed, "output",
          absl::StrCat("cannot write to ", ancestor.string(), ": ",
                       std::generic_category().message(errno)),
          "Set GPUPROF_OUTPUT to a folder that you may write to."};
}

Finding CheckClock(const Options& options) {
  if (options.clock == Clock::kAuto && common::CycleCounterIsReliable()) {
    return {kOk, "clock", "scopes are timed with the CPU's cycle counter"};
  }
  return {kWarning, "clock",
          "scopes are timed with clock_gettime, which adds overhead",
          options.clock == Clock::kAuto
              ? "Linux does not trust the cycle counter; `dmesg | grep -i tsc` "
                "says why."
              : "Unset GPUPROF_CLOCK."};
}

// Records one empty scope without CUPTI, and looks for it in the trace.
Finding CheckScopes() {
  const absl::StatusOr<TrialResult> trial =
      RecordTrial(/*gpu=*/false, [] { return absl::OkStatus(); });
  if (!trial.ok()) return Failed("scopes", trial.status());
  if (trial->scopes != 1) {
    return {kFailed, "scopes", "the test scope is not in the trace"};
  }
  return {kOk, "scopes", "a scope was recorded and read back"};
}

// Judges a trial in which one kernel and one copy ran inside one scope. CUPTI
// must have been recording, the kernel and the copy must be in the trace, and
// both must be attributed to the scope. The first of these conditions that
// fails is reported.
Finding EvaluateGpuTrial(const std::string& subject, const std::string& model,
                         const TrialResult& trial) {
  for (const auto& [name, state, detail] : trial.summary.sources) {
    if (name != format::kCuptiSource || state == SourceState::kRecording) {
      continue;
    }
    return {kFailed, subject, absl::StrCat(model, ": ", detail),
            absl::StrContains(detail, "another tool")
                ? "Run without the other tool; scopes are recorded either way."
            : absl::StrContains(detail, "built without")
                ? "Rebuild gpuprof after `./dev setup`, or with a CUDA toolkit."
                : "Point GPUPROF_CUPTI_LIBRARY at a CUPTI no newer than the "
                  "driver, or update the driver."};
  }
  if (trial.test_kernels != 1 || trial.test_copies != 1) {
    return {
        kFailed, subject,
        absl::StrCat(model, ": one kernel and one copy ran, and the trace has ",
                     trial.test_kernels, " and ", trial.test_copies),
        "This CUPTI may not support this GPU. Point GPUPROF_CUPTI_LIBRARY at "
        "the CUPTI of the CUDA version that your program uses."};
  }
  if (trial.gpu_ops_in_scope < 2) {
    return {
        kFailed, subject,
        model +
            ": the kernel and the copy were recorded, but not in their scope",
        "CUPTI's clock or thread ids are not as expected. GPU time by scope is "
        "wrong here; the other reports are correct."};
  }
  return {kOk, subject,
          model + ": a kernel and a copy were recorded in their scope"};
}

// Makes a trial on each GPU. `models` has their names, by CUDA ordinal.
// `sources` keeps the state of each event source, such as CUPTI, in the last
// trial that ran.
void CheckDevices(const Driver& driver, const std::vector<std::string>& models,
                  const FindingCallback& report) {
  std::vector<format::SourceStatus> sources;
  for (int ordinal = 0; ordinal < std::ssize(models); ++ordinal) {
    const std::string subject = absl::StrCat("GPU ", ordinal);
    const absl::StatusOr<TrialResult> trial =
        RecordTrial(/*gpu=*/true, [&] { return driver.RunTest(ordinal); });
    if (!trial.ok()) {
      report(
          Failed(subject, trial.status(),
                 "Check in nvidia-smi whether the GPU is busy, full or lost."));
      continue;
    }
    report(EvaluateGpuTrial(subject, models[ordinal], *trial));
    sources = trial->summary.sources;
  }
  // Warn once about features that were unavailable while the rest worked. A
  // source that is recording explains such a feature in `detail`. Unified
  // memory has a status of its own, which is reported in any state but off.
  for (const auto& [name, state, detail] : sources) {
    if (detail.empty() || state == SourceState::kOff) continue;
    if (name == format::kUnifiedMemorySource ||
        state == SourceState::kRecording) {
      report({kWarning, name, detail, "The rest is recorded."});
    }
  }
}

// Checks the driver, the visible GPUs, CUPTI and then each GPU. Each check
// needs the previous one, so the first that fails ends the sequence.
void CheckGpus(const Options& options, const FindingCallback& report) {
  const absl::StatusOr<cupti::Library> library = cupti::LoadDriver();
  if (absl::IsNotFound(library.status())) {
    return report({kAbsent, "driver", std::string(library.status().message()),
                   "Only scopes are recorded here. If there is a GPU, install "
                   "NVIDIA's driver, or start the container with --gpus all."});
  }
  if (!library.ok()) {
    return report(
        Failed("driver", library.status(), "Update it to R525 or later."));
  }
  report({kOk, "driver",
          absl::StrCat(library->path, ", for CUDA up to ",
                       cupti::DriverVersionText(library->version))});

  const Driver driver(*library);
  const absl::StatusOr<std::vector<std::string>> models = driver.DeviceNames();
  if (!models.ok() || models->empty()) {
    const bool is_absent = models.ok() || absl::IsNotFound(models.status());
    return report(
        {is_absent ? kAbsent : kFailed, "GPUs",
         is_absent ? "none is visible" : std::string(models.status().message()),
         "Check nvidia-smi and CUDA_VISIBLE_DEVICES."});
  }

  const absl::StatusOr<cupti::Library> cupti_library =
      cupti::LoadCupti(*library, options.cupti_library);
  if (!cupti_library.ok()) {
    const bool cuda12 = library->version < 13000;
    return report(
        Failed("CUPTI", cupti_library.status(),
               absl::StrCat("CUPTI comes with the CUDA toolkit, or from `pip "
                            "install nvidia-cuda-cupti",
                            cuda12 ? "-cu12" : "",
                            "`. Put its path in GPUPROF_CUPTI_LIBRARY.")));
  }
  report({kOk, "CUPTI",
          absl::StrCat(cupti_library->path, ", of CUDA ",
                       cupti::CuptiVersionText(cupti_library->version))});
  CheckDevices(driver, *models, report);
}

}  // namespace

void CheckRecording(const FindingCallback& report) {
  Options options;
  if (!CheckOptions(options, report)) return;
  report(CheckOutput(options));
  report(CheckClock(options));
  // The user's GPUPROF_* variables would override the trials' own options, and
  // change what the trials record.
  for (const std::string& variable : common::GpuprofEnvNames()) {
    if (!absl::c_linear_search(kVariablesKeptInTrials, variable)) {
      unsetenv(variable.c_str());
    }
  }
  report(CheckScopes());
  CheckGpus(options, report);
}

}  // namespace gpuprof::doctor

#include "tools/doctor/doctor.h"

#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <system_error>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/options/options.h"
#include "common/trace_files/output_name.h"
#include "common/identity/process_info.h"
#include "common/clock/tick_map.h"
#include "common/os/environment.h"
#include "tools/doctor/driver.h"
#include "tools/doctor/trial.h"
#include "record/sources/cupti/libraries.h"

namespace gpuprof::doctor {
namespace {

using format::SourceState;

// Whether these work depends on the machine.
constexpr absl::string_view kKeptForTrials[] = {
    "GPUPROF_CLOCK",          "GPUPROF_CUPTI_LIBRARY", "GPUPROF_GPU_BUFFER",
    "GPUPROF_UNIFIED_MEMORY", "GPUPROF_METRICS",       "GPUPROF_REPLAY",
    "GPUPROF_SAMPLE_GPU",     "GPUPROF_SAMPLE_PC"};

Finding Failed(std::string subject, const absl::Status& status,
               std::string remedy = "") {
  return {Verdict::kFailed, std::move(subject), std::string(status.message()),
          std::move(remedy)};
}

// Returns whether recording can start at all.
bool CheckOptions(Options& options, const Listener& tell) {
  const absl::Status status = common::ReadOptions({}, options);
  if (!status.ok()) {
    tell(Failed("options", status,
                "Correct or unset it; until then start() records nothing."));
    return false;
  }
  for (const std::string& variable : common::UnknownVariables()) {
    tell({Verdict::kWarning, "options", variable + " is not an option",
          "Check its spelling."});
  }
  if (!options.gpu) {
    tell({Verdict::kWarning, "options", "GPUPROF_GPU is off",
          "Unset it to record GPU activity."});
  }
  return true;
}

Finding CheckOutput(const Options& options) {
  const absl::StatusOr<common::OutputName> name =
      common::ResolveOutput(options.output, common::DescribeThisProcess());
  if (!name.ok()) {
    return Failed("output", name.status(), "Correct GPUPROF_OUTPUT.");
  }
  std::error_code ignored;
  const std::filesystem::path folder =
      std::filesystem::absolute(name->path, ignored).parent_path();
  std::filesystem::path nearest = folder;
  while (name->make_folder && nearest.has_relative_path() &&
         !std::filesystem::exists(nearest, ignored)) {
    nearest = nearest.parent_path();
  }
  // The final dot makes it fail for a file.
  if (access((nearest / ".").c_str(), W_OK) == 0) {
    return {Verdict::kOk, "output", "traces go to " + folder.string()};
  }
  // The program may well run in another folder than this command.
  return {options.output.empty() ? Verdict::kWarning : Verdict::kFailed,
          "output",
          absl::StrCat("cannot write to ", nearest.string(), ": ",
                       std::generic_category().message(errno)),
          "Set GPUPROF_OUTPUT to a folder that you may write to."};
}

Finding CheckClock(const Options& options) {
  if (options.clock == Clock::kAuto && common::CycleCounterIsTrustworthy()) {
    return {Verdict::kOk, "clock", "scopes are stamped by the cycle counter"};
  }
  return {Verdict::kWarning, "clock",
          "scopes are stamped by clock_gettime, which makes them dearer",
          options.clock == Clock::kAuto
              ? "The kernel distrusts the cycle counter; `dmesg | grep -i tsc` "
                "says why."
              : "Unset GPUPROF_CLOCK."};
}

Finding CheckScopes() {
  const absl::StatusOr<TrialResult> trial =
      RunTrial(/*gpu=*/false, [] { return absl::OkStatus(); });
  if (!trial.ok()) return Failed("scopes", trial.status());
  if (trial->scopes != 1) {
    return {Verdict::kFailed, "scopes", "a scope is missing from its trace"};
  }
  return {Verdict::kOk, "scopes", "a scope was recorded and read back"};
}

Finding JudgeGpuTrial(const std::string& subject, const std::string& model,
                      const TrialResult& trial) {
  for (const auto& [name, state, detail] : trial.summary.sources) {
    if (name != format::kCuptiSource || state == SourceState::kRecording) {
      continue;
    }
    return {Verdict::kFailed, subject, absl::StrCat(model, ": ", detail),
            absl::StrContains(detail, "another tool")
                ? "Run without the other tool; scopes are recorded either way."
            : absl::StrContains(detail, "built without")
                ? "Rebuild gpuprof after `./dev setup`, or with a CUDA toolkit."
                : "Point GPUPROF_CUPTI_LIBRARY at a CUPTI no newer than the "
                  "driver, or update the driver."};
  }
  if (trial.test_kernels != 1 || trial.test_copies != 1) {
    return {
        Verdict::kFailed, subject,
        absl::StrCat(model, ": one kernel and one copy ran, and the trace has ",
                     trial.test_kernels, " and ", trial.test_copies),
        "This CUPTI may not know this GPU. Point GPUPROF_CUPTI_LIBRARY at "
        "that of the CUDA version that your program uses."};
  }
  if (trial.gpu_ops_in_scope < 2) {
    return {
        Verdict::kFailed, subject,
        model + ": the kernel and the copy came back, but not in their scope",
        "CUPTI's clock or thread ids are not as expected. GPU time by scope "
        "is wrong here; the other reports hold."};
  }
  return {Verdict::kOk, subject,
          model + ": a kernel and a copy came back in their scope"};
}

void CheckDevices(const Driver& driver, const std::vector<std::string>& models,
                  const Listener& tell) {
  std::vector<format::SourceStatus> sources;
  for (int ordinal = 0; ordinal < std::ssize(models); ++ordinal) {
    const std::string subject = absl::StrCat("GPU ", ordinal);
    const absl::StatusOr<TrialResult> trial =
        RunTrial(/*gpu=*/true, [&] { return driver.RunTest(ordinal); });
    if (!trial.ok()) {
      tell(Failed(subject, trial.status(),
                  "See whether nvidia-smi shows it busy, full or lost."));
      continue;
    }
    tell(JudgeGpuTrial(subject, models[ordinal], *trial));
    sources = trial->summary.sources;
  }
  for (const auto& [name, state, detail] : sources) {
    if (detail.empty() || state == SourceState::kOff) continue;
    if (name == format::kUnifiedMemorySource ||
        state == SourceState::kRecording) {
      tell({Verdict::kWarning, name, detail, "All else is recorded."});
    }
  }
}

void CheckGpus(const Options& options, const Listener& tell) {
  const absl::StatusOr<cupti::Library> library = cupti::LoadDriver();
  if (absl::IsNotFound(library.status())) {
    return tell({Verdict::kAbsent, "driver",
                 std::string(library.status().message()),
                 "Only scopes are recorded here. If there is a GPU, install "
                 "NVIDIA's driver, or start the container with --gpus all."});
  }
  if (!library.ok()) {
    return tell(
        Failed("driver", library.status(), "Update it to R525 or later."));
  }
  tell({Verdict::kOk, "driver",
        absl::StrCat(library->path, ", for CUDA up to ",
                     cupti::DriverVersionText(library->version))});

  const Driver driver(*library);
  const absl::StatusOr<std::vector<std::string>> models = driver.DeviceNames();
  if (!models.ok() || models->empty()) {
    const bool none = models.ok() || absl::IsNotFound(models.status());
    return tell(
        {none ? Verdict::kAbsent : Verdict::kFailed, "GPUs",
         none ? "none is visible" : std::string(models.status().message()),
         "Check nvidia-smi and CUDA_VISIBLE_DEVICES."});
  }

  const absl::StatusOr<cupti::Library> found =
      cupti::LoadCupti(*library, options.cupti_library);
  if (!found.ok()) {
    const bool cuda12 = library->version < 13000;
    return tell(Failed(
        "CUPTI", found.status(),
        absl::StrCat("It comes with the CUDA toolkit, and by `pip install "
                     "nvidia-cuda-cupti",
                     cuda12 ? "-cu12" : "",
                     "`. Put its path in GPUPROF_CUPTI_LIBRARY.")));
  }
  tell({Verdict::kOk, "CUPTI",
        absl::StrCat(found->path, ", of CUDA ",
                     cupti::CuptiVersionText(found->version))});
  CheckDevices(driver, *models, tell);
}

}  // namespace

void CheckRecording(const Listener& tell) {
  Options options;
  if (!CheckOptions(options, tell)) return;
  tell(CheckOutput(options));
  tell(CheckClock(options));
  // They would win over the trials' own, and choose other things to record.
  for (const std::string& variable : common::NamesOfOwnVariables()) {
    if (!absl::c_linear_search(kKeptForTrials, variable)) {
      unsetenv(variable.c_str());
    }
  }
  tell(CheckScopes());
  CheckGpus(options, tell);
}

}  // namespace gpuprof::doctor

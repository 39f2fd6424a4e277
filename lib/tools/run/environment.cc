// Injects gpuprof into the program of `gpuprof run` through environment
// variables. LD_PRELOAD loads the libraries that intercept calls, and "tool
// variables" such as NVTX_INJECTION64_PATH and OMP_TOOL_LIBRARIES make each
// runtime load libgpuprof.so.
#include "tools/run/environment.h"

#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "common/options/recording_options.h"
#include "common/os/environment.h"
#include "common/os/gpuprof_copies.h"
#include "common/os/injection_variables.h"
#include "common/os/loaded_objects.h"

namespace gpuprof::run {
namespace {

namespace fs = std::filesystem;
using common::GetEnvOrEmpty;

// The libraries for LD_PRELOAD: the hooks that every run needs, and the
// wrappers of MPI and of OS calls.
constexpr char kPreload[] = "libgpuprof_preload.so";
constexpr char kMpiPreload[] = "libgpuprof_mpi.so.0";
constexpr char kOsPreload[] = "libgpuprof_os.so";

constexpr char kIttGroups[] = "INTEL_ITTNOTIFY_GROUPS";

// An environment variable that makes a runtime load a tool library.
struct ToolVariable {
  const char* variable;
  const char* separator;  // Null if the variable holds only one library.
  uint32_t needed_for;    // A mask of common::Traced.
};

constexpr ToolVariable kToolVariables[] = {
    {common::kCudaVariable, nullptr, common::kCuda},
    {common::kNvtxVariable, nullptr, common::kNvtx},
    {"OMP_TOOL_LIBRARIES", ":", common::kOpenMp},
    // libgomp loads ACC_PROFLIB, which is also how gpuprof detects that a
    // program uses GNU's OpenMP runtime.
    {"ACC_PROFLIB", ";", common::kOpenAcc | common::kOpenMp},
    {"OPENCL_LAYERS", ":", common::kOpenCl},
    // For Kokkos before 3.7, see record/preload/old_kokkos.c.
    {"KOKKOS_TOOLS_LIBS", nullptr, common::kKokkos},
    {"INTEL_LIBITTNOTIFY64", nullptr, common::kItt}};

// The path of the libgpuprof.so that this command is linked with.
fs::path OwnLibraryPath() {
  common::LoadedObject::PathBuffer buffer;
  const auto library = common::FirstCopyOfGpuprof();
  return library ? std::string(library->AbsolutePath(buffer)) : "";
}

// Appends `item` to the list in `variable`, unless it is already there. The
// user's own entries stay first.
void Append(const char* variable, const char* separator,
            const std::string& item) {
  std::vector<std::string> items =
      absl::StrSplit(GetEnvOrEmpty(variable), separator, absl::SkipEmpty());
  if (!absl::c_linear_search(items, item)) items.push_back(item);
  setenv(variable, absl::StrJoin(items, separator).c_str(), 1);
}

void Preload(const fs::path& library) {
  // The dynamic loader splits LD_PRELOAD at spaces too, so a folder with a
  // space in its path must go in LD_LIBRARY_PATH.
  if (absl::StrContains(library.string(), ' ')) {
    Append("LD_LIBRARY_PATH", ":", library.parent_path());
    Append("LD_PRELOAD", ":", library.filename());
  } else {
    Append("LD_PRELOAD", ":", library);
  }
  // By default AddressSanitizer refuses to run after a preloaded library.
  Append("ASAN_OPTIONS", ":", "verify_asan_link_order=0");
  // LeakSanitizer can misread the size of the thread-local storage of a library
  // that was loaded by dlopen.
  Append("ASAN_OPTIONS", ":", "intercept_tls_get_addr=0");
  // gpuprof's threads make the process multi-threaded. By default
  // ThreadSanitizer kills a child that is forked from such a process and then
  // starts a thread.
  Append("TSAN_OPTIONS", ":", "die_after_fork=0");
}

}  // namespace

absl::StatusOr<std::vector<std::string>> SetInjectionVariables(
    const Options& options) {
  const fs::path library = OwnLibraryPath();
  std::vector<fs::path> preloads = {library.parent_path() / kPreload};
  if (common::IsTraced(options, common::kMpi)) {
    preloads.push_back(library.parent_path() / kMpiPreload);
  }
  if (common::IsTraced(options, common::kOs)) {
    preloads.push_back(library.parent_path() / kOsPreload);
  }
  // Normally a runtime loads libgpuprof.so through a tool variable. CPU
  // sampling and OS tracing must also work in a program that uses no such
  // runtime.
  if (common::SamplesCpuOrTracesOs(options)) preloads.push_back(library);
  for (const fs::path& preload : preloads) {
    if (access(preload.c_str(), R_OK) == 0) continue;
    return absl::NotFoundError(absl::StrCat(
        "this installation of gpuprof is missing ", preload.string()));
  }
  if (library.string().find_first_of(":;") != std::string::npos) {
    return absl::FailedPreconditionError(absl::StrCat(
        "the dynamic loader cannot preload a path that contains ':' or ';': ",
        library.string()));
  }
  for (const fs::path& preload : preloads) Preload(preload);
  // The APIs to inject into: those of --trace, and CUDA if recording waits for
  // cudaProfilerStart.
  uint32_t wanted = common::TracedSources(options);
  if (common::Capture::Parse(options.capture).value().kind ==
      common::Capture::kCudaProfiler) {
    wanted |= common::kCuda;
  }
  // Kokkos refuses to start if its old and its new variable differ.
  if (!GetEnvOrEmpty("KOKKOS_PROFILE_LIBRARY").empty()) {
    wanted &= ~uint32_t{common::kKokkos};
  }
  // ITT passes on only the groups of calls that this variable lists.
  if ((wanted & common::kItt) != 0) setenv(kIttGroups, "structure", 0);
  std::vector<std::string> warnings;
  for (const auto& [variable, separator, needed_for] : kToolVariables) {
    // If the API is not wanted, unset a single-library variable that names
    // gpuprof, as it may after an enclosing `gpuprof run`. If the API is
    // wanted, append libgpuprof.so to a variable that is a list, and set a
    // single-library variable unless it already names another tool.
    if ((wanted & needed_for) == 0) {
      if (separator == nullptr && common::PointsToGpuprof(variable)) {
        unsetenv(variable);
      }
    } else if (separator != nullptr) {
      Append(variable, separator, library);
    } else if (common::PointsToOtherTool(variable)) {
      warnings.push_back(absl::StrCat(variable, " names another tool, ",
                                      GetEnvOrEmpty(variable),
                                      ", so gpuprof does not change it"));
    } else {
      setenv(variable, library.c_str(), 1);
    }
  }
  return warnings;
}

absl::Status InjectIntoPyTorch(const std::string& level) {
  const fs::path folder = OwnLibraryPath().parent_path() / "gpuprof/startup";
  if (access((folder / "sitecustomize.py").c_str(), R_OK) != 0) {
    return absl::NotFoundError(absl::StrCat(
        "this installation of gpuprof is missing ", folder.string()));
  }
  const absl::string_view others = GetEnvOrEmpty("PYTHONPATH");
  const std::string path =
      absl::StrCat(folder.string(), others.empty() ? "" : ":", others);
  setenv("PYTHONPATH", path.c_str(), 1);
  setenv(common::kTorchVariable, level.c_str(), 1);
  return absl::OkStatus();
}

std::vector<std::string> VariablesToForward() {
  std::vector<std::string> names = common::GpuprofEnvNames();
  names.insert(names.end(), {"LD_PRELOAD", "ASAN_OPTIONS", "TSAN_OPTIONS"});
  // If gpuprof's folder has a space in its path, Preload() above puts only the
  // file name in LD_PRELOAD, and the folder in LD_LIBRARY_PATH.
  if (GetEnvOrEmpty("LD_PRELOAD").find(absl::StrCat("/", kPreload)) ==
      std::string::npos) {
    names.emplace_back("LD_LIBRARY_PATH");
  }
  if (!GetEnvOrEmpty(common::kTorchVariable).empty()) {
    names.emplace_back("PYTHONPATH");
  }
  if (!GetEnvOrEmpty(kIttGroups).empty()) names.emplace_back(kIttGroups);
  for (const ToolVariable& tool : kToolVariables) {
    if (!GetEnvOrEmpty(tool.variable).empty()) {
      names.emplace_back(tool.variable);
    }
  }
  return names;
}

}  // namespace gpuprof::run

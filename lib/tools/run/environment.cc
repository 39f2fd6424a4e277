#include "tools/run/environment.h"

#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "common/options/recording_options.h"
#include "common/os/loaded_objects.h"
#include "common/os/injection_variables.h"
#include "common/os/environment.h"

namespace gpuprof::run {
namespace {

namespace fs = std::filesystem;
using common::TextOfVariable;

constexpr char kPreload[] = "libgpuprof_preload.so";
constexpr char kMpiPreload[] = "libgpuprof_mpi.so.0";
constexpr char kOsPreload[] = "libgpuprof_os.so";

struct ToolList {
  const char* variable;
  const char* separator;  // Null where it names only one.
  uint32_t needed_for;
};

constexpr ToolList kLists[] = {
    {common::kCudaVariable, nullptr, common::kCuda},
    {common::kNvtxVariable, nullptr, common::kNvtx},
    {"OMP_TOOL_LIBRARIES", ":", common::kOpenMp},
    // It is also how GNU's OpenMP runtime is noticed.
    {"ACC_PROFLIB", ";", common::kOpenAcc | common::kOpenMp},
    {"OPENCL_LAYERS", ":", common::kOpenCl}};

// The one that this command is linked with.
fs::path OwnLibrary() {
  common::LoadedObject::PathBuffer buffer;
  const auto library = common::FirstCopyOfGpuprof();
  return library ? std::string(library->AbsolutePath(buffer)) : "";
}

// The user's own come first, and so prevail.
void Append(const char* variable, const char* separator,
            const std::string& item) {
  std::vector<std::string> items =
      absl::StrSplit(TextOfVariable(variable), separator, absl::SkipEmpty());
  if (!absl::c_linear_search(items, item)) items.push_back(item);
  setenv(variable, absl::StrJoin(items, separator).c_str(), 1);
}

void Preload(const fs::path& library) {
  // The loader splits LD_PRELOAD at spaces too.
  if (absl::StrContains(library.string(), ' ')) {
    Append("LD_LIBRARY_PATH", ":", library.parent_path());
    Append("LD_PRELOAD", ":", library.filename());
  } else {
    Append("LD_PRELOAD", ":", library);
  }
  // AddressSanitizer otherwise refuses to run behind any preloaded library.
  Append("ASAN_OPTIONS", ":", "verify_asan_link_order=0");
  // Its leak check can misread the size of a late library's thread-locals.
  Append("ASAN_OPTIONS", ":", "intercept_tls_get_addr=0");
  // gpuprof's threads make each fork one of a threaded process, after which
  // ThreadSanitizer would end a child that starts a thread.
  Append("TSAN_OPTIONS", ":", "die_after_fork=0");
}

}  // namespace

absl::StatusOr<std::vector<std::string>> SetToolVariables(
    const Options& options) {
  const fs::path library = OwnLibrary();
  std::vector<fs::path> preloads = {library.parent_path() / kPreload};
  if (common::Traces(options, common::kMpi)) {
    preloads.push_back(library.parent_path() / kMpiPreload);
  }
  if (common::Traces(options, common::kOs)) {
    preloads.push_back(library.parent_path() / kOsPreload);
  }
  if (common::WatchesThreads(options)) preloads.push_back(library);
  for (const fs::path& preload : preloads) {
    if (access(preload.c_str(), R_OK) == 0) continue;
    return absl::NotFoundError(
        absl::StrCat("this installation lacks ", preload.string()));
  }
  if (library.string().find_first_of(":;") != std::string::npos) {
    return absl::FailedPreconditionError(
        absl::StrCat("the loader cannot take a path with : or ; such as ",
                     library.string()));
  }
  for (const fs::path& preload : preloads) Preload(preload);
  uint32_t wanted = common::AllTraced(options);
  if (common::Capture::Parse(options.capture).value().kind ==
      common::Capture::kCudaProfiler) {
    wanted |= common::kCuda;
  }
  std::vector<std::string> warnings;
  for (const auto& [variable, separator, needed_for] : kLists) {
    if ((wanted & needed_for) == 0) {
      if (separator == nullptr && common::NamesGpuprof(variable)) {
        unsetenv(variable);
      }
    } else if (separator != nullptr) {
      Append(variable, separator, library);
    } else if (common::NamesOtherTool(variable)) {
      warnings.push_back(absl::StrCat(variable, " names another tool, ",
                                      TextOfVariable(variable),
                                      ", and is left to it"));
    } else {
      setenv(variable, library.c_str(), 1);
    }
  }
  return warnings;
}

std::vector<std::string> VariablesThatRanksNeed() {
  std::vector<std::string> names = common::NamesOfOwnVariables();
  names.insert(names.end(), {"LD_PRELOAD", "ASAN_OPTIONS", "TSAN_OPTIONS"});
  if (TextOfVariable("LD_PRELOAD").find(absl::StrCat("/", kPreload)) ==
      std::string::npos) {
    names.emplace_back("LD_LIBRARY_PATH");
  }
  for (const ToolList& list : kLists) {
    if (!TextOfVariable(list.variable).empty()) {
      names.emplace_back(list.variable);
    }
  }
  return names;
}

}  // namespace gpuprof::run

// Lists the places in which to look for libcupti: NVIDIA's Python wheels,
// LD_LIBRARY_PATH, the directories near the loaded libcudart, and the installed
// CUDA toolkits.
#include "record/sources/cupti/search_path.h"

#include <dlfcn.h>
#include <glob.h>
#include <sys/auxv.h>

#include <cstring>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "common/os/environment.h"
#include "common/os/loaded_objects.h"

namespace gpuprof::cupti {
namespace {

using Path = std::filesystem::path;

// Splits an environment variable at its colons.
std::vector<Path> DirsInVariable(const char* variable) {
  std::vector<Path> dirs;
  for (const absl::string_view dir :
       absl::StrSplit(absl::NullSafeStringView(common::GetEnv(variable)), ':',
                      absl::SkipEmpty())) {
    dirs.emplace_back(std::string(dir));
  }
  return dirs;
}

// Returns a name such as "python3.12", or "" if the process has no Python.
std::string PythonDirName() {
  const auto get_version =
      reinterpret_cast<const char* (*)()>(dlsym(RTLD_DEFAULT, "Py_GetVersion"));
  if (get_version == nullptr) return "";
  const std::vector<absl::string_view> parts =
      absl::StrSplit(get_version(), '.');
  return parts.size() < 2 ? ""
                          : absl::StrCat("python", parts[0], ".", parts[1]);
}

// Returns the directories that sys.path has in the usual installations.
// sys.path itself cannot be read without the GIL, which cuInit's caller may not
// hold.
std::vector<Path> SitePackages(const std::string& python) {
  std::vector<Path> sites = DirsInVariable("PYTHONPATH");
  // AT_EXECFN is the interpreter or script as it was started, which lies inside
  // its virtual environment. /proc/self/exe, below, is the real interpreter.
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  const Path executed = reinterpret_cast<const char*>(getauxval(AT_EXECFN));
  std::error_code ignored;
  std::vector<Path> prefixes = {executed.parent_path().parent_path()};
  absl::c_copy(DirsInVariable("VIRTUAL_ENV"), std::back_inserter(prefixes));
  for (const Path& home : DirsInVariable("HOME")) {
    prefixes.push_back(home / ".local");
  }
  const Path installed =
      std::filesystem::read_symlink("/proc/self/exe", ignored)
          .parent_path()
          .parent_path();
  prefixes.insert(prefixes.end(), {installed / "local", installed});
  const auto add_sites = [&](const Path& prefix) {
    sites.push_back(prefix / "lib" / python / "site-packages");
    sites.push_back(prefix / "lib" / python / "dist-packages");
  };
  // After PYTHONPATH, the order is: the environment of the started program, the
  // package directories of the loaded extension modules, and then the other
  // prefixes.
  add_sites(prefixes.front());
  // Adds each package directory from which an extension module has been loaded.
  common::ForEachLoadedObject([&sites](const common::LoadedObject& object) {
    const absl::string_view path = object.path();
    constexpr absl::string_view kSuffix = "-packages/";
    if (const size_t at = path.find(kSuffix); at != absl::string_view::npos) {
      const Path site = std::string(path.substr(0, at + kSuffix.size()));
      if (!absl::c_linear_search(sites, site)) sites.push_back(site);
    }
  });
  std::for_each(prefixes.begin() + 1, prefixes.end(), add_sites);
  return sites;
}

std::vector<Path> ToolkitRoots() {
  std::vector<Path> roots;
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"}) {
    absl::c_copy(DirsInVariable(variable), std::back_inserter(roots));
  }
  glob_t found = {};
  const absl::Cleanup release = [&found] { globfree(&found); };
  if (glob("/{usr/local,opt}/cuda*", GLOB_BRACE, nullptr, &found) == 0) {
    roots.insert(roots.end(), found.gl_pathv, found.gl_pathv + found.gl_pathc);
  }
  return roots;
}

// Appends each existing dir/soname to `paths`, newest release first. The
// release is taken from the symlink's target, such as libcupti.so.2025.1.1.
void AppendNewestFirst(const std::vector<Path>& dirs, const std::string& soname,
                       std::vector<std::string>& paths) {
  std::vector<std::pair<std::string, std::string>> named;
  for (const Path& dir : dirs) {
    std::error_code missing;
    const Path file = std::filesystem::canonical(dir / soname, missing);
    if (!missing) named.emplace_back(file.filename(), dir / soname);
  }
  absl::c_stable_sort(named, [](const auto& a, const auto& b) {
    return strverscmp(a.first.c_str(), b.first.c_str()) > 0;
  });
  for (const auto& [name, path] : named) paths.push_back(path);
}

}  // namespace

std::vector<Path> WheelDirectories() {
  std::vector<Path> dirs;
  const std::string python = PythonDirName();
  if (python.empty()) return dirs;
  for (const Path& site : SitePackages(python)) {
    // The layouts of the CUDA 13 and the CUDA 12 wheels.
    dirs.push_back(site / "nvidia/cu13/lib");
    dirs.push_back(site / "nvidia/cuda_cupti/lib");
  }
  return dirs;
}

std::vector<std::string> ToolkitCandidates(const std::string& soname,
                                           const Path& runtime) {
  std::vector<Path> dirs;
  if (!runtime.empty()) {
    const Path lib_dir = runtime.parent_path();
    // Relative to libcudart: the same directory, the CUDA toolkit's two
    // layouts, and the layout of the CUDA 12 wheels.
    dirs = {lib_dir, lib_dir / "../extras/CUPTI/lib64",
            lib_dir / "../../../extras/CUPTI/lib64",
            lib_dir / "../../cuda_cupti/lib"};
  }
  for (const Path& root : ToolkitRoots()) {
    for (const char* subdir : {"lib64", "extras/CUPTI/lib64", "lib"}) {
      dirs.push_back(root / subdir);
    }
  }
  std::vector<std::string> paths;
  // The user's LD_LIBRARY_PATH takes priority over installed toolkits.
  AppendNewestFirst(DirsInVariable("LD_LIBRARY_PATH"), soname, paths);
  AppendNewestFirst(dirs, soname, paths);
  paths.push_back(soname);
  return paths;
}

}  // namespace gpuprof::cupti

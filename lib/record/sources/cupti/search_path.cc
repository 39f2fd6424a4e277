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
#include "common/os/loaded_objects.h"
#include "common/os/environment.h"

namespace gpuprof::cupti {
namespace {

using Path = std::filesystem::path;

std::vector<Path> FoldersInVariable(const char* variable) {
  std::vector<Path> folders;
  for (const absl::string_view folder :
       absl::StrSplit(absl::NullSafeStringView(common::FindVariable(variable)),
                      ':', absl::SkipEmpty())) {
    folders.emplace_back(std::string(folder));
  }
  return folders;
}

// As in "python3.12". Empty if the process has no Python.
std::string PythonFolderName() {
  const auto get_version =
      reinterpret_cast<const char* (*)()>(dlsym(RTLD_DEFAULT, "Py_GetVersion"));
  if (get_version == nullptr) return "";
  const std::vector<absl::string_view> parts =
      absl::StrSplit(get_version(), '.');
  return parts.size() < 2 ? ""
                          : absl::StrCat("python", parts[0], ".", parts[1]);
}

// sys.path cannot be read without the GIL, which cuInit's caller may not hold.
// These are the folders that it has in the usual installations.
std::vector<Path> SitePackages(const std::string& python) {
  std::vector<Path> sites = FoldersInVariable("PYTHONPATH");
  // The interpreter or the script as it was started, which is inside its
  // virtual environment; then the interpreter that this leads to.
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  const Path started = reinterpret_cast<const char*>(getauxval(AT_EXECFN));
  std::error_code ignored;
  std::vector<Path> prefixes = {started.parent_path().parent_path()};
  absl::c_copy(FoldersInVariable("VIRTUAL_ENV"), std::back_inserter(prefixes));
  for (const Path& home : FoldersInVariable("HOME")) {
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
  add_sites(prefixes.front());
  // Wherever an extension module has come from.
  common::ForEachLoadedObject([&sites](const common::LoadedObject& object) {
    const absl::string_view path = object.path();
    constexpr absl::string_view kEnding = "-packages/";
    if (const size_t at = path.find(kEnding); at != absl::string_view::npos) {
      const Path site = std::string(path.substr(0, at + kEnding.size()));
      if (!absl::c_linear_search(sites, site)) sites.push_back(site);
    }
  });
  std::for_each(prefixes.begin() + 1, prefixes.end(), add_sites);
  return sites;
}

std::vector<Path> ToolkitRoots() {
  std::vector<Path> roots;
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"}) {
    absl::c_copy(FoldersInVariable(variable), std::back_inserter(roots));
  }
  glob_t found = {};
  const absl::Cleanup release = [&found] { globfree(&found); };
  if (glob("/{usr/local,opt}/cuda*", GLOB_BRACE, nullptr, &found) == 0) {
    roots.insert(roots.end(), found.gl_pathv, found.gl_pathv + found.gl_pathc);
  }
  return roots;
}

// A toolkit's soname is a link to a file such as libcupti.so.2025.1.1.
void AppendNewestFirst(const std::vector<Path>& folders,
                       const std::string& soname,
                       std::vector<std::string>& copies) {
  std::vector<std::pair<std::string, std::string>> named;
  for (const Path& folder : folders) {
    std::error_code missing;
    const Path file = std::filesystem::canonical(folder / soname, missing);
    if (!missing) named.emplace_back(file.filename(), folder / soname);
  }
  absl::c_stable_sort(named, [](const auto& a, const auto& b) {
    return strverscmp(a.first.c_str(), b.first.c_str()) > 0;
  });
  for (const auto& [name, path] : named) copies.push_back(path);
}

}  // namespace

std::vector<Path> WheelFolders() {
  std::vector<Path> folders;
  const std::string python = PythonFolderName();
  if (python.empty()) return folders;
  for (const Path& site : SitePackages(python)) {
    folders.push_back(site / "nvidia/cu13/lib");
    folders.push_back(site / "nvidia/cuda_cupti/lib");
  }
  return folders;
}

std::vector<std::string> ToolkitCopies(const std::string& soname,
                                       const Path& runtime) {
  std::vector<Path> folders;
  if (!runtime.empty()) {
    const Path beside = runtime.parent_path();
    // A toolkit's two layouts, and that of the CUDA 12 wheels.
    folders = {beside, beside / "../extras/CUPTI/lib64",
               beside / "../../../extras/CUPTI/lib64",
               beside / "../../cuda_cupti/lib"};
  }
  for (const Path& root : ToolkitRoots()) {
    for (const char* below : {"lib64", "extras/CUPTI/lib64", "lib"}) {
      folders.push_back(root / below);
    }
  }
  std::vector<std::string> copies;
  // What the user has put on the path comes before what happens to be
  // installed.
  AppendNewestFirst(FoldersInVariable("LD_LIBRARY_PATH"), soname, copies);
  AppendNewestFirst(folders, soname, copies);
  copies.push_back(soname);
  return copies;
}

}  // namespace gpuprof::cupti

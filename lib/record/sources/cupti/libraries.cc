// Loads the NVIDIA driver and CUPTI with dlopen, and checks that their versions
// are supported and compatible. CUPTI is the copy that the process has already
// loaded, or else the path that the user gave, or else the first found in
// NVIDIA's Python wheels and the CUDA toolkits.
#include "record/sources/cupti/libraries.h"

#include <link.h>

#include <algorithm>
#include <filesystem>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "record/sources/cupti/search_path.h"

namespace gpuprof::cupti {
namespace {

// The supported major versions of CUDA.
constexpr uint32_t kMinMajor = 12;
constexpr uint32_t kMaxMajor = 13;
// The oldest supported result of cuptiGetVersion; see Library::version.
constexpr uint32_t kMinCuptiVersion = 18;

Library Open(const std::string& name, int flags = 0) {
  Library library;
  library.handle = dlopen(name.c_str(), RTLD_LAZY | RTLD_LOCAL | flags);
  link_map* map = nullptr;
  if (library.handle != nullptr &&
      dlinfo(library.handle, RTLD_DI_LINKMAP, static_cast<void*>(&map)) == 0) {
    library.path = map->l_name;
  }
  return library;
}

std::string LoadError() {
  return std::string(absl::NullSafeStringView(dlerror()));
}

std::string Soname(absl::string_view stem, uint32_t major) {
  return absl::StrCat(stem, ".so.", major);
}

// Returns the library if it is already loaded, with `version` set to the major
// version in its soname. Otherwise the handle is null.
Library FindLoaded(absl::string_view stem) {
  for (uint32_t major = kMaxMajor; major >= kMinMajor; --major) {
    Library library = Open(Soname(stem, major), RTLD_NOLOAD);
    library.version = major;
    if (library.handle != nullptr) return library;
  }
  return {};
}

// A library that is loaded later binds to the CUPTI chosen here, and fails if
// that CUPTI is older than the version that the library was built for. So the
// search tries NVIDIA's Python wheels first, because PyTorch's copy is there,
// and then the newest of the other copies.
absl::StatusOr<Library> SearchForCupti(const Library& driver) {
  const uint32_t newest = std::min(driver.version / 1000, kMaxMajor);
  const Library runtime = FindLoaded("libcudart");
  std::vector<std::string> sonames;
  // The major version of the program's CUDA runtime comes first, because CUPTI
  // 13 does not support Volta.
  if (runtime.handle != nullptr && runtime.version <= newest) {
    sonames.push_back(Soname("libcupti", runtime.version));
  }
  for (uint32_t major = newest; major >= kMinMajor; --major) {
    sonames.push_back(Soname("libcupti", major));
  }
  std::vector<std::string> candidates;
  for (const std::filesystem::path& directory : WheelDirectories()) {
    for (const std::string& soname : sonames) {
      candidates.push_back(directory / soname);
    }
  }
  for (const std::string& soname : sonames) {
    absl::c_move(ToolkitCandidates(soname, runtime.path),
                 std::back_inserter(candidates));
  }
  for (const std::string& candidate : candidates) {
    Library library = Open(candidate);
    if (library.handle != nullptr) return library;
  }
  return absl::NotFoundError(
      absl::StrCat("found no ", Soname("libcupti", newest),
                   newest > kMinMajor ? " or libcupti.so.12" : "",
                   "; set GPUPROF_CUPTI_LIBRARY or CUDA_HOME"));
}

absl::StatusOr<Library> OpenCupti(const Library& driver,
                                  const std::string& path) {
  Library cupti = FindLoaded("libcupti");
  if (cupti.handle != nullptr) return cupti;
  if (path.empty()) return SearchForCupti(driver);
  cupti = Open(path);
  if (cupti.handle != nullptr) return cupti;
  return absl::NotFoundError(absl::StrCat("cannot load CUPTI: ", LoadError()));
}

}  // namespace

absl::StatusOr<Library> LoadCuptiAlone(const std::string& path) {
  // Pretend that there is a driver for the newest supported CUDA.
  return OpenCupti({.version = kMaxMajor * 1000}, path);
}

std::string DriverVersionText(uint32_t version) {
  return absl::StrCat(version / 1000, ".", version % 1000 / 10);
}

std::string CuptiVersionText(uint32_t version) {
  if (version >= kCupti13) {
    return absl::StrCat(version / 10000, ".", version % 10000 / 100);
  }
  // The CUDA 12 minor version for each CUPTI version from 18 to 28.
  constexpr absl::string_view kMinors = "11234568899";
  const size_t index = version - kMinCuptiVersion;
  return index < kMinors.size() ? absl::StrCat("12.", kMinors.substr(index, 1))
                                : absl::StrCat("version ", version);
}

absl::StatusOr<Library> LoadDriver() {
  Library driver = Open("libcuda.so.1");
  if (driver.handle == nullptr) {
    const std::string error = LoadError();
    return absl::NotFoundError(
        absl::StartsWith(error, "libcuda.so.1: cannot open")
            ? kNoDriver
            : absl::StrCat("cannot load the NVIDIA driver: ", error));
  }
  int (*get_version)(int*) = nullptr;
  int version = 0;
  if (!driver.Find("cuDriverGetVersion", get_version) ||
      get_version(&version) != 0) {
    return absl::NotFoundError(
        absl::StrCat(driver.path, " is a stub, not a working NVIDIA driver"));
  }
  driver.version = version;
  if (driver.version / 1000 < kMinMajor) {
    return absl::FailedPreconditionError(absl::StrCat(
        "the NVIDIA driver is too old: it runs CUDA ",
        DriverVersionText(driver.version), ", and gpuprof needs 12.0"));
  }
  return driver;
}

absl::StatusOr<Library> LoadCupti(const Library& driver,
                                  const std::string& path) {
  absl::StatusOr<Library> cupti = OpenCupti(driver, path);
  if (!cupti.ok()) return cupti;
  int (*get_version)(uint32_t*) = nullptr;
  if (!cupti->Find("cuptiGetVersion", get_version) ||
      get_version(&cupti->version) != 0) {
    return absl::NotFoundError(
        absl::StrCat(cupti->path, " is not a working CUPTI"));
  }
  const uint32_t major =
      cupti->version >= kCupti13 ? cupti->version / 10000 : kMinMajor;
  if (cupti->version < kMinCuptiVersion || major > kMaxMajor) {
    return absl::FailedPreconditionError(absl::StrCat(
        cupti->path, " is CUPTI ", CuptiVersionText(cupti->version),
        ", but gpuprof supports only CUDA 12 and 13"));
  }
  if (major > driver.version / 1000) {
    return absl::FailedPreconditionError(absl::StrCat(
        "the NVIDIA driver is too old for ", cupti->path, ": it runs CUDA ",
        DriverVersionText(driver.version), ", but the library is CUPTI ",
        CuptiVersionText(cupti->version)));
  }
  return cupti;
}

}  // namespace gpuprof::cupti

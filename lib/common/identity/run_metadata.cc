// Stores the run's metadata, and recognizes libraries in /proc/self/maps. That
// file has each library's real name, which includes its full version. Reading
// it takes no lock of the dynamic loader.
#include "common/identity/run_metadata.h"

#include <gnu/libc-version.h>

#include <atomic>
#include <mutex>
#include <string>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/format/file_names.h"
#include "common/identity/cpu_binding.h"
#include "common/os/fork_guard.h"
#include "common/os/proc_file.h"
#include "gpuprof/gpuprof.h"

namespace gpuprof::common {
namespace {

using format::Metadata;

constexpr size_t kMaxKeys = 256;
constexpr size_t kMaxKeyBytes = 128;
constexpr size_t kMaxValueBytes = 4096;

// The start of a library's file name, which its version follows, and its key.
constexpr std::pair<absl::string_view, absl::string_view> kLibraries[] = {
    {"libcuda.so.", "NVIDIA driver"}, {"libcudart.so.", "CUDA runtime"},
    {"libcublas.so.", "cuBLAS"},      {"libcudnn.so.", "cuDNN"},
    {"libcufft.so.", "cuFFT"},        {"libcusolver.so.", "cuSOLVER"},
    {"libcusparse.so.", "cuSPARSE"},  {"libnccl.so.", "NCCL"},
    {"libstdc++.so.", "libstdc++"}};

constinit std::atomic<uint64_t> revision = 1;
constinit std::mutex entries_mutex;
constinit std::vector<Metadata>* all_entries = nullptr;  // Never freed.

// Calls action(entries) with the lock held, which a forked child never
// inherits.
auto WithEntries(auto action) {
  BlockForks();
  const absl::Cleanup unblock = [] { UnblockForks(); };
  const std::scoped_lock lock(entries_mutex);
  if (all_entries == nullptr) all_entries = new std::vector<Metadata>;
  return action(*all_entries);
}

auto Find(std::vector<Metadata>& entries, Metadata::Kind kind,
          absl::string_view key) {
  return absl::c_find_if(entries, [&](const Metadata& entry) {
    return entry.kind == kind && entry.key == key;
  });
}

void AddVersion(absl::string_view key, absl::string_view version) {
  WithEntries([&](std::vector<Metadata>& entries) {
    if (Find(entries, Metadata::Kind::kVersion, key) != entries.end()) return;
    entries.push_back(
        {std::string(key), std::string(version), Metadata::Kind::kVersion});
    ++revision;
  });
}

}  // namespace

absl::Status SetMetadata(Metadata::Kind kind, absl::string_view key,
                         std::optional<absl::string_view> value) {
  if (key.empty() || key.size() > kMaxKeyBytes) {
    return absl::InvalidArgumentError(
        "a metadata key must have 1 to 128 bytes");
  }
  if (value && value->size() > kMaxValueBytes) {
    return absl::InvalidArgumentError(absl::StrCat(
        "the value of the metadata key \"", key, "\" has over 4,096 bytes"));
  }
  return WithEntries([&](std::vector<Metadata>& entries) {
    const auto found = Find(entries, kind, key);
    if (found == entries.end() ? !value : value && found->value == *value) {
      return absl::OkStatus();
    }
    if (!value) {
      entries.erase(found);
    } else if (found != entries.end()) {
      found->value = std::string(*value);
    } else if (std::cmp_less(absl::c_count_if(entries,
                                              [kind](const Metadata& entry) {
                                                return entry.kind == kind;
                                              }),
                             kMaxKeys)) {
      entries.push_back({std::string(key), std::string(*value), kind});
    } else {
      return absl::InvalidArgumentError("there are over 256 metadata keys");
    }
    ++revision;
    return absl::OkStatus();
  });
}

void FindLibraryVersions() {
  AddVersion("gpuprof",
             absl::StrCat(GPUPROF_VERSION_MAJOR, ".", GPUPROF_VERSION_MINOR,
                          ".", GPUPROF_VERSION_PATCH));
  AddVersion("glibc", gnu_get_libc_version());
  const std::string maps = ReadProcFile("/proc/self/maps");
  for (const absl::string_view line : absl::StrSplit(maps, '\n')) {
    for (const auto& [prefix, key] : kLibraries) {
      absl::string_view name = format::FileName(line);
      if (absl::ConsumePrefix(&name, prefix)) {
        AddVersion(key, name.substr(0, name.find(' ')));
      }
    }
  }
}

uint64_t MetadataRevision() { return revision; }

std::vector<Metadata> ReadMetadata() {
  std::vector<Metadata> all =
      WithEntries([](const std::vector<Metadata>& entries) { return entries; });
  all.push_back({"CPUs", ReadCpuBinding().cpus, Metadata::Kind::kBinding});
  return all;
}

}  // namespace gpuprof::common

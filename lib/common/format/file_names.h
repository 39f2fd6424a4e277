// The naming scheme of trace files. The trace "run.gpuprof" can consist of one
// file per rank ("run.rank3.gpuprof") and of rotated parts
// ("run.part000001.gpuprof"). A suffix such as ".rank3" is called a tag.
//
// Rotation is the splitting of a long trace into several files, so that the
// oldest can be deleted.
#ifndef GPUPROF_LIB_COMMON_FORMAT_FILE_NAMES_H_
#define GPUPROF_LIB_COMMON_FORMAT_FILE_NAMES_H_

#include <cstdint>
#include <filesystem>
#include <string>
#include <system_error>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "absl/strings/strip.h"

namespace gpuprof::format {

inline constexpr absl::string_view kFileEnding = ".gpuprof";

// Returns the last component of `path`, like basename.
inline absl::string_view FileName(absl::string_view path) {
  return path.substr(path.rfind('/') + 1);
}

// WithTag("run.gpuprof", ".2") returns "run.2.gpuprof".
inline std::string WithTag(absl::string_view path, absl::string_view tag) {
  return absl::StrCat(absl::StripSuffix(path, kFileEnding), tag, kFileEnding);
}

// Removes the last tag if it consists of `prefix` and a number. Otherwise
// returns `path` unchanged.
inline std::string WithoutTag(absl::string_view path,
                              absl::string_view prefix) {
  absl::string_view stem = path;
  if (!absl::ConsumeSuffix(&stem, kFileEnding)) return std::string(path);
  absl::string_view rest =
      stem.substr(0, stem.find_last_not_of("0123456789") + 1);
  return rest.size() < stem.size() && absl::ConsumeSuffix(&rest, prefix)
             ? absl::StrCat(rest, kFileEnding)
             : std::string(path);
}

inline std::string RankPath(absl::string_view path, uint32_t rank) {
  return WithTag(path, absl::StrCat(".rank", rank));
}
inline std::string WithoutRank(absl::string_view path) {
  return WithoutTag(path, ".rank");
}

inline std::string PartPath(absl::string_view path, uint64_t number) {
  return WithTag(path,
                 absl::StrCat(".part", absl::Dec(number, absl::kZeroPad6)));
}
inline std::string WithoutPart(absl::string_view path) {
  return WithoutTag(path, ".part");
}

// Whether `file` belongs to the trace `name`. The files of "run.gpuprof" are
// that file itself and those with a rank tag, a part tag, or both.
inline bool IsFileOfTrace(absl::string_view name, absl::string_view file) {
  const std::string trace = WithoutPart(file);
  return trace == name || WithoutRank(trace) == name;
}

// Returns the alternative that is used when `path` is taken, such as
// "run.2.gpuprof" for "run.gpuprof". Number 1 is `path` itself.
inline std::string NumberedPath(absl::string_view path, int number) {
  return number == 1 ? std::string(path)
                     : WithTag(path, absl::StrCat(".", number));
}
inline std::string WithoutNumber(absl::string_view path) {
  return WithoutTag(path, ".");
}

// A summary gets its totals once per summary interval. Until then, they are in
// its "recent file", whose path this returns. `path` is any file of the trace.
inline constexpr absl::string_view kRecentEnding = ".recent";
inline std::string RecentPath(absl::string_view path) {
  return absl::StrCat(WithoutPart(path), kRecentEnding);
}

// A process that has both a summary and a ring buffer saves the buffer when a
// file of this name, in the summary's folder, is created or touched.
inline constexpr char kSnapshotRequestName[] = "save-rings";

// Returns the paths of the files in the same folder as `path` for which
// matches(file name) is true.
template <typename Predicate>
std::vector<std::string> SiblingFiles(const std::filesystem::path& path,
                                      Predicate matches) {
  std::vector<std::string> files;
  std::error_code error;
  std::filesystem::directory_iterator entry(
      path.has_parent_path() ? path.parent_path() : ".", error);
  for (; !error && entry != end(entry); entry.increment(error)) {
    if (matches(entry->path().filename().string())) {
      files.push_back(entry->path());
    }
  }
  return files;
}

}  // namespace gpuprof::format

#endif  // GPUPROF_LIB_COMMON_FORMAT_FILE_NAMES_H_

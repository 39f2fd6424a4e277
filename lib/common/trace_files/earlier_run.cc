// Renames or deletes the trace files that an earlier run left under the output
// name that this run is about to use. The ranks of a job divide the files among
// themselves by name, without communicating.
#include "common/trace_files/earlier_run.h"

#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <set>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "common/format/file_names.h"
#include "common/format/frame.h"
#include "common/trace_files/output_file.h"

namespace gpuprof::common {
namespace {

using format::kFileEnding;

bool Exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

// Returns the name that the user gave: `path` without this process's ".rankN".
std::string SharedName(const std::string& path,
                       const format::Process& process) {
  const std::string shared = format::WithoutRank(path);
  return process.rank && format::RankPath(shared, *process.rank) == path
             ? shared
             : path;
}

// Whether this process is responsible for moving the file named `trace`. `own`
// is the file name of this process's trace, and `shared` its SharedName.
bool ShouldMove(const std::string& trace, const std::string& own,
                const std::string& shared, const format::Process& process) {
  if (trace == own) return true;
  if (process.rank.value_or(0) != 0 || format::WithoutRank(trace) != shared) {
    return false;
  }
  // Rank 0 also moves the file without a rank, and the files of ranks that this
  // run does not have. If this process's own name has no rank, that means the
  // files of all ranks.
  if (trace == shared || own == shared) return true;
  absl::string_view digits = absl::StripSuffix(trace, kFileEnding);
  digits.remove_prefix(digits.rfind(".rank") + sizeof(".rank") - 1);
  uint32_t rank = 0;
  return absl::SimpleAtoi(digits, &rank) &&
         rank >= process.world_size.value_or(UINT32_MAX);
}

// Returns the earlier run's files that this process must move. Returns no files
// if any of them is protected, that is, still being written or part of the
// current run.
std::vector<std::string> EarlierRunFiles(const std::string& path,
                                         const format::Process& process) {
  // A fast path, so that thousands of ranks do not each list the directory. A
  // rank other than 0 moves only its own name, which is a single file unless
  // the trace is rotated into parts or has numbered files such as
  // "run.2.gpuprof".
  if (process.rank.value_or(0) != 0 && !process.rotated &&
      !Exists(format::NumberedPath(path, 2))) {
    const bool should_move =
        format::TraceIdOfFile(path) != 0 && !OutputFile::IsProtected(path);
    return should_move ? std::vector{path} : std::vector<std::string>();
  }
  if (Exists(path) && OutputFile::IsProtected(path)) return {};
  const std::string own(format::FileName(path));
  const std::string shared = SharedName(own, process);
  std::vector<std::string> files;
  std::vector<std::string> numbered;  // Such as "run.2.gpuprof".
  format::SiblingFiles(path, [&](const std::string& file) {
    const std::string trace = format::WithoutPart(file);
    const std::string full_path =
        std::filesystem::path(path).replace_filename(file);
    if (ShouldMove(trace, own, shared, process)) {
      files.push_back(full_path);
    } else if (ShouldMove(format::WithoutNumber(trace), own, shared, process)) {
      numbered.push_back(full_path);
    }
    return false;
  });
  // Leave files that are not traces alone.
  std::erase_if(files, [](const std::string& file) {
    return format::TraceIdOfFile(file) == 0;
  });
  if (absl::c_any_of(files, OutputFile::IsProtected)) return {};
  std::set<uint64_t> runs;
  for (const std::string& file : files) runs.insert(format::RunIdOfFile(file));
  runs.erase(0);
  // Numbered files of the same run were written by its other processes.
  absl::c_copy_if(numbered, std::back_inserter(files),
                  [&](const std::string& file) {
                    return runs.contains(format::RunIdOfFile(file)) &&
                           !OutputFile::IsInUse(file);
                  });
  absl::c_sort(files);
  return files;
}

// Unlike rename(), this does not replace an existing file.
void Move(const std::string& from, const std::string& to) {
  if (link(from.c_str(), to.c_str()) == 0) {
    unlink(from.c_str());
  } else if (errno != EEXIST && errno != ENOENT) {
    // The file system has no hard links.
    std::rename(from.c_str(), to.c_str());
  }
}

}  // namespace

std::string MoveEarlierRunAside(const std::string& path,
                                const format::Process& process) {
  const std::vector<std::string> files = EarlierRunFiles(path, process);
  if (files.empty()) return "";
  const std::string shared = SharedName(path, process);
  const size_t stem_size =
      absl::StripSuffix(format::FileName(shared), kFileEnding).size();
  const auto renamed = [stem_size](std::string file, const std::string& tag) {
    return file.insert(file.rfind('/') + 1 + stem_size, tag);
  };
  // The tag is derived from the earlier run's id, so that all ranks choose the
  // same tag without communicating. It is ".old-" and the first six hex digits
  // of the id, followed by "-2", "-3" and so on if that name is taken. Without
  // an id it is ".old-1", ".old-2" and so on.
  const uint64_t run = format::RunIdOfFile(files.front());
  const std::string id =
      run == 0 ? "" : absl::StrCat("-", absl::Hex(run >> 40, absl::kZeroPad6));
  std::string tag;
  const auto is_taken = [&](const std::string& file) {
    return Exists(renamed(file, tag));
  };
  for (int number = 1; tag.empty() || absl::c_any_of(files, is_taken) ||
                       (run == 0 && is_taken(shared));
       ++number) {
    tag = absl::StrCat(
        ".old", id, run != 0 && number == 1 ? "" : absl::StrCat("-", number));
  }
  for (const std::string& file : files) {
    Move(file, renamed(file, tag));
    Move(format::RecentPath(file), format::RecentPath(renamed(file, tag)));
  }
  return renamed(shared, tag);
}

void RemoveEarlierRun(const std::string& path, const format::Process& process) {
  for (const std::string& file : EarlierRunFiles(path, process)) {
    unlink(file.c_str());
    unlink(format::RecentPath(file).c_str());
  }
}

}  // namespace gpuprof::common

// Finds where the last chunks of each dead process belong, and writes them
// there. A recovery can be killed too, and two can start at once, yet each
// event is written once: the journal is locked, and it notes the size of the
// file beforehand.
#include "tools/recover/recover.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <optional>
#include <system_error>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "common/format/file_names.h"
#include "common/os/safe_write.h"
#include "common/trace_files/earlier_run.h"
#include "common/trace_files/output_name.h"
#include "reader/native/scan.h"
#include "record/journal/leftovers.h"
#include "tools/recover/last_chunks.h"

namespace gpuprof::recover {
namespace {

namespace fs = std::filesystem;
using recorder::Checkpoint;

// The part of a file's name that renaming an earlier run leaves unchanged, such
// as "run." for "run.rank3.gpuprof".
std::string StemOf(absl::string_view path) {
  const absl::string_view name = format::FileName(path);
  return absl::StrCat(name.substr(0, name.find('.')), ".");
}

// Returns the newest file of the trace, or "" if it has been deleted or moved.
// A later run may have renamed it.
std::string FindLastFile(const Checkpoint& checkpoint) {
  std::error_code error;
  if (format::TraceIdOfFile(checkpoint.path) == checkpoint.trace_id ||
      fs::file_size(checkpoint.path, error) == 0) {
    return checkpoint.path;
  }
  const std::string stem = StemOf(checkpoint.path);
  std::vector<std::string> files =
      format::SiblingFiles(checkpoint.path, [&](const std::string& name) {
        return absl::StartsWith(name, stem) &&
               absl::EndsWith(name, format::kFileEnding) &&
               !absl::StrContains(name, ".snapshot.");
      });
  std::erase_if(files, [&](const std::string& file) {
    return format::TraceIdOfFile(file) != checkpoint.trace_id;
  });
  // The parts of a rotated trace sort in their order.
  return files.empty() ? "" : std::ranges::max(files);
}

absl::Status FileError(const std::string& path, int error) {
  return absl::UnavailableError(absl::StrCat(
      "cannot write ", path, ": ", std::generic_category().message(error)));
}

// Appends to `path` those of `chunks` that it lacks.
absl::Status AppendToFile(const std::string& path,
                          const std::vector<PackedChunk>& chunks,
                          DeadJournal& journal) {
  const common::FileDescriptor file(
      open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NONBLOCK,
           0666));
  if (file.number() < 0) return FileError(path, errno);
  const auto truncate = [&file](uint64_t size) {
    return std::cmp_less_equal(lseek(file.number(), 0, SEEK_END), size) ||
           ftruncate(file.number(), static_cast<off_t>(size)) == 0;
  };
  recorder::TraceState state = journal.header().traces[recorder::kFileTrace];
  if (state.recovery_start_plus_one != 0 &&
      !truncate(state.recovery_start_plus_one - 1)) {
    return FileError(path, errno);
  }
  uint64_t size = lseek(file.number(), 0, SEEK_END);
  uint64_t next_sequence = 0;
  const auto scan = reader::native::ScanFile({path, path});
  if (scan.ok()) {
    const reader::native::ChunkRef& last = scan->chunks.back();
    next_sequence = last.header.sequence + 1;
    // The process may have died while it wrote a chunk, which the journal has.
    if (scan->truncated) size = last.offset + last.header.compressed_bytes;
  }
  state.recovery_start_plus_one = size + 1;
  if (!journal.SetState(recorder::kFileTrace, state) || !truncate(size)) {
    return FileError(path, errno);
  }
  for (const PackedChunk& chunk : chunks) {
    if (chunk.header.sequence < next_sequence) continue;
    if (const int error =
            common::WriteWithoutSignals(file.number(), chunk.frames)) {
      truncate(size);
      return FileError(path, error);
    }
  }
  return absl::OkStatus();
}

// Saves a ring buffer as a new file, and returns its path. If a recovery is
// killed after this, the next writes a second copy, whose chunks a reader
// counts once.
absl::StatusOr<std::string> SaveRing(const Checkpoint& checkpoint,
                                     const LastChunks& last) {
  const common::OutputName name =
      common::WithDate({.path = checkpoint.path,
                        .make_folder = checkpoint.makes_folder != 0,
                        .is_dated = checkpoint.is_dated != 0},
                       last.clock.unix_ns);
  // As for a file trace, the name must lead to the newest run. A file that is
  // newer than the process may be its own snapshot, or belong to the same job.
  struct stat info = {};
  const int64_t start_unix_ns =
      last.clock.unix_ns - last.clock.trace_ns + last.process.start_ns;
  if (checkpoint.is_forked_child == 0 && stat(name.path.c_str(), &info) == 0 &&
      format::TraceIdOfFile(name.path) != checkpoint.trace_id &&
      info.st_mtim.tv_sec * 1'000'000'000 + info.st_mtim.tv_nsec <
          start_unix_ns) {
    common::MoveEarlierRunAside(name.path, last.process);
  }
  int number = 1;
  absl::StatusOr<common::OutputFile> file =
      common::CreateOutput(name, number, [](const std::string& path) {
        return common::OutputFile::Create(path, /*overwrite=*/false);
      });
  if (!file.ok()) return file.status();
  for (const PackedChunk& chunk : last.chunks) {
    if (absl::Status status = file->Append(chunk.frames); !status.ok()) {
      file->extent().Remove();
      return status;
    }
  }
  // Date the file to its process, for the comparison above when a later run is
  // recovered.
  const timespec time =
      absl::ToTimespec(absl::FromUnixNanos(last.clock.unix_ns));
  const timespec times[] = {time, time};
  utimensat(AT_FDCWD, file->extent().path.c_str(), times, 0);
  return file->extent().path;
}

// Returns an empty `file` if the trace no longer exists.
absl::StatusOr<Recovered> RecoverTrace(DeadJournal& journal,
                                       recorder::TraceSlot slot,
                                       const Checkpoint& checkpoint) {
  const absl::StatusOr<LastChunks> last =
      ReadLastChunks(journal, slot, checkpoint);
  if (!last.ok()) return last.status();
  Recovered result = {.pid = last->process.pid,
                      .is_ring = slot == recorder::kRingTrace};
  if (result.is_ring) {
    absl::StatusOr<std::string> file = SaveRing(checkpoint, *last);
    if (!file.ok()) return file.status();
    result.file = *std::move(file);
    return result;
  }
  result.file = FindLastFile(checkpoint);
  if (result.file.empty()) return result;
  absl::Status status = AppendToFile(checkpoint.has_recent_file != 0
                                         ? format::RecentPath(result.file)
                                         : result.file,
                                     last->chunks, journal);
  if (!status.ok()) return status;
  return result;
}

}  // namespace

std::vector<absl::StatusOr<Recovered>> Recover(
    absl::FunctionRef<bool(const DeadTrace&)> is_wanted) {
  std::vector<absl::StatusOr<Recovered>> results;
  // Oldest first, so that a name goes to a parent before its children, and in
  // the end to the newest of several runs.
  std::vector<std::string> paths = recorder::ListJournals();
  std::ranges::sort(paths, {}, recorder::CreationTimeOf);
  for (const std::string& path : paths) {
    std::optional<DeadJournal> journal = DeadJournal::Open(path);
    if (!journal) continue;
    for (const recorder::TraceSlot slot :
         {recorder::kFileTrace, recorder::kRingTrace}) {
      const std::optional<Checkpoint> checkpoint =
          journal->ReadCheckpoint(slot);
      if (!checkpoint || !is_wanted({checkpoint->path, checkpoint->run})) {
        continue;
      }
      absl::StatusOr<Recovered> result =
          RecoverTrace(*journal, slot, *checkpoint);
      if (!result.ok()) {
        results.emplace_back(absl::Status(
            result.status().code(),
            absl::StrCat("the last events of ", checkpoint->path, " stay in ",
                         path, ": ", result.status().message())));
        continue;
      }
      journal->SetState(slot, {});
      if (!result->file.empty()) results.push_back(std::move(result));
    }
    journal->RemoveIfEmpty();
  }
  return results;
}

bool IsCoveredBy(const DeadTrace& trace, const std::string& path) {
  // Only `path` is resolved, because the trace may be on a file system that
  // hangs.
  std::error_code error;
  const fs::path wanted =
      fs::weakly_canonical(fs::absolute(path, error), error);
  const fs::path folder = fs::path(trace.path).parent_path();
  if (wanted.parent_path() == folder &&
      StemOf(wanted.native()) == StemOf(trace.path)) {
    return true;
  }
  const fs::path inside = folder.lexically_relative(wanted);
  return !inside.empty() && *inside.begin() != "..";
}

}  // namespace gpuprof::recover

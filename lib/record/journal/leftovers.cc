// Names, lists, locks and deletes the journal files in /dev/shm. A file is
// called gpuprof.UID.PID.RANDOM.TIME. Its process holds an flock on it for as
// long as it lives, and a process that recovers it also holds an fcntl lock.
#include "record/journal/leftovers.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "common/clock/ticks.h"
#include "common/format/file_names.h"
#include "common/identity/launch_id.h"
#include "record/journal/layout.h"

namespace gpuprof::recorder {
namespace {

constexpr int64_t kMaxAgeNs = int64_t{7} * 24 * 3600 * 1'000'000'000;
constexpr int kMaxWaitMs = 10'000;
constexpr size_t kMaxLeftovers = 1024;
// Leftovers may also take at most 1/16 of the file system.
constexpr uint64_t kMaxLeftoverBytes = uint64_t{1} << 30;

std::string NamePrefix() { return absl::StrCat("gpuprof.", geteuid(), "."); }

// Whether a process has the id in the journal's name. That is cheaper to test
// than the lock, and also covers a journal that is still being created.
bool PidExists(absl::string_view path) {
  absl::string_view name = format::FileName(path).substr(NamePrefix().size());
  pid_t pid = 0;
  return absl::SimpleAtoi(name.substr(0, name.find('.')), &pid) && pid > 0 &&
         pid != getpid() && kill(pid, 0) == 0;
}

// Whether the journal has no trace to recover. That is unknown for a journal of
// another version of gpuprof.
bool IsEmpty(const JournalHeader& header) {
  return header.magic == 0 ||
         (header.magic == kJournalMagic && header.is_empty());
}

// The time since the journal's process died. Stores through a mapping do not
// update a file's times, so those serve only for a journal of another version.
int64_t AgeOf(const JournalHeader& header, const struct stat& file) {
  return header.magic == kJournalMagic
             ? common::NowNs() - header.alive[header.alive_index % 2].ns
             : common::NowNs(CLOCK_REALTIME) - file.st_mtime * 1'000'000'000;
}

}  // namespace

std::string NewJournalPath() {
  return absl::StrCat(kJournalFolder, "/", NamePrefix(), getpid(), ".",
                      absl::Hex(common::RandomId()), ".", common::NowNs());
}

uint64_t CreationTimeOf(const std::string& path) {
  uint64_t time_ns = 0;
  return absl::SimpleAtoi(path.substr(path.rfind('.') + 1), &time_ns) ? time_ns
                                                                      : 0;
}

std::vector<std::string> ListJournals() {
  const std::string prefix = NamePrefix();
  return format::SiblingFiles(
      absl::StrCat(kJournalFolder, "/", prefix),
      [&](const std::string& name) { return absl::StartsWith(name, prefix); });
}

std::optional<common::FileDescriptor> ClaimJournal(const std::string& path,
                                                   bool wait) {
  common::FileDescriptor file(
      open(path.c_str(), O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  struct stat info = {};
  // The wait is limited, because the other process may be stuck on a disk.
  const auto lock_out_other_commands = [&] {
    struct flock lock = {.l_type = F_WRLCK};
    for (int tries = wait ? kMaxWaitMs : 0;
         fcntl(file.number(), F_OFD_SETLK, &lock) != 0; --tries) {
      if (tries == 0) return false;
      usleep(1000);
    }
    return true;
  };
  // Anyone can create a file in /dev/shm, so its name proves nothing.
  const bool is_claimed =
      fstat(file.number(), &info) == 0 && S_ISREG(info.st_mode) &&
      info.st_uid == geteuid() && (info.st_mode & 077) == 0 &&
      lock_out_other_commands() &&
      flock(file.number(), LOCK_EX | LOCK_NB) == 0 && !file.is_deleted();
  return is_claimed ? std::optional(std::move(file)) : std::nullopt;
}

void PruneLeftoverJournals() {
  struct Leftover {
    int64_t age_ns;
    uint64_t bytes;
    std::string path;
  };
  std::vector<Leftover> leftovers;
  for (std::string& path : ListJournals()) {
    if (PidExists(path)) continue;
    const std::optional<common::FileDescriptor> file =
        ClaimJournal(path, /*wait=*/false);
    JournalHeader header = {.magic = 0};
    struct stat info = {};
    if (!file || fstat(file->number(), &info) != 0 ||
        pread(file->number(), &header, sizeof(header), 0) < 0) {
      continue;
    }
    if (IsEmpty(header)) {
      unlink(path.c_str());
    } else {
      leftovers.push_back({AgeOf(header, info),
                           static_cast<uint64_t>(info.st_blocks) * 512,
                           std::move(path)});
    }
  }
  struct statvfs space = {};
  uint64_t max_bytes = kMaxLeftoverBytes;
  if (statvfs(kJournalFolder, &space) == 0 && space.f_blocks != 0) {
    max_bytes =
        std::min<uint64_t>(max_bytes, space.f_blocks / 16 * space.f_frsize);
  }
  std::ranges::sort(leftovers, {}, &Leftover::age_ns);
  uint64_t bytes = 0;
  for (size_t i = 0; i < leftovers.size(); ++i) {
    bytes += leftovers[i].bytes;
    // The newest is kept whatever its size, so that a restart does not delete
    // the evidence of the crash before it.
    if (leftovers[i].age_ns > kMaxAgeNs || i >= kMaxLeftovers ||
        (i > 0 && bytes > max_bytes)) {
      unlink(leftovers[i].path.c_str());
    }
  }
}

}  // namespace gpuprof::recorder

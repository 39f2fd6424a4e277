// Finds the current user's processes that are recording, for `gpuprof monitor`.
// A process that writes a trace file is found through /proc/PID/fd, and its
// file is read as it grows. A process that records into an in-memory ring
// buffer is queried over its control socket instead.
#include "tools/monitor/recordings.h"

#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <set>
#include <string>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "common/clock/ticks.h"
#include "common/format/control.h"
#include "common/format/file_names.h"
#include "reader/native/chunk_loader.h"
#include "tools/ctl/client.h"

namespace gpuprof::monitor {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kStatusTimeoutNs = 200'000'000;

// Ignores errors, since entries of /proc can vanish during the listing.
std::vector<fs::path> ListFolder(const fs::path& folder) {
  std::vector<fs::path> entries;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    entries.push_back(entry->path());
  }
  return entries;
}

// The trace file that the process has open for writing, or an empty string. The
// mode of a link in /proc/PID/fd shows how the file was opened.
std::string FindOpenTrace(pid_t pid) {
  for (const fs::path& link : ListFolder(absl::StrCat("/proc/", pid, "/fd"))) {
    std::error_code error;
    const fs::path file = fs::read_symlink(link, error);
    struct stat info = {};
    if (absl::EndsWith(file.native(), format::kFileEnding) &&
        lstat(link.c_str(), &info) == 0 && (info.st_mode & S_IWUSR) != 0 &&
        fs::is_regular_file(file, error)) {
      return file;
    }
  }
  return "";
}

// The names of the abstract Unix sockets of all gpuprof processes.
std::set<std::string> ControlSocketNames() {
  std::set<std::string> names;
  std::ifstream table("/proc/net/unix");
  for (std::string line; std::getline(table, line);) {
    const size_t at = line.find(" @gpuprof.");
    if (at != std::string::npos) names.insert(line.substr(at + 2));
  }
  return names;
}

// A process that records into a ring buffer has no file to read, so its status
// is requested over the control socket. Returns nullopt for any other process.
std::optional<Recording> QueryRingRecording(pid_t pid) {
  const auto reply = ctl::SendRequest({pid, kStatusTimeoutNs}, "status");
  if (!reply.ok() || !reply->recording() || reply->ring_bytes() == 0) {
    return std::nullopt;
  }
  Activity activity = {
      {.pid = static_cast<uint32_t>(pid),
       .program = reply->process().program()},
      reader::native::DecodeMessage<format::Losses>(reply->losses())};
  if (reply->process().has_rank()) {
    activity.process.rank = reply->process().rank();
  }
  return Recording{activity, activity, /*in_ring=*/true, /*has_control=*/true};
}

}  // namespace

std::vector<pid_t> RecordingScanner::CandidatePids() const {
  std::vector<pid_t> pids;
  for (const fs::path& entry : ListFolder("/proc")) {
    pid_t pid = 0;
    struct stat info = {};
    if (absl::SimpleAtoi(entry.filename().native(), &pid) && pid != getpid() &&
        (!only_ || absl::c_linear_search(*only_, static_cast<uint32_t>(pid))) &&
        stat(entry.c_str(), &info) == 0 && info.st_uid == geteuid()) {
      pids.push_back(pid);
    }
  }
  absl::c_sort(pids);
  return pids;
}

TraceTail& RecordingScanner::ReadTrace(const std::string& path, pid_t pid,
                                       std::map<pid_t, TraceTail>& tails) {
  constexpr int64_t kHistoryNs = 10'000'000'000;
  constexpr uint64_t kMaxBytes = uint64_t{64} << 20;
  TraceTail& tail =
      tails.try_emplace(pid, path, decoder_, common::NowNs() - kHistoryNs)
          .first->second;
  tail.Read(kMaxBytes);
  // The tail moves on to the next part of a rotated trace by itself, unless
  // that has been deleted. It may even be ahead of `path`.
  if (format::WithoutPart(tail.path()) != format::WithoutPart(path) ||
      tail.path() < path) {
    tail.SwitchTo(path);
    tail.Read(kMaxBytes);
  }
  return tail;
}

void RecordingScanner::Refresh() {
  all_.clear();
  if (only_ && only_->empty()) return;
  const std::set<std::string> sockets = ControlSocketNames();
  std::map<pid_t, TraceTail> kept;
  for (const pid_t pid : CandidatePids()) {
    // The name of an abstract socket follows a NUL byte in sun_path.
    const bool has_control =
        !sockets.empty() &&
        sockets.contains(format::ControlAddress(pid).address.sun_path + 1);
    const std::string trace = FindOpenTrace(pid);
    // Keep the totals while the process has no trace open, as between a stop()
    // and the next start(), or during file rotation. `kept` thus drops only the
    // processes that have exited.
    kept.insert(tails_.extract(pid));
    TraceTail* tail = trace.empty() ? nullptr : &ReadTrace(trace, pid, kept);
    // A forked child may have inherited the descriptor of its parent's trace.
    if (tail != nullptr && std::cmp_equal(tail->process().pid, pid)) {
      all_.push_back(
          {tail->SinceStart(), tail->Recent(), /*in_ring=*/false, has_control});
    } else if (std::optional<Recording> ring =
                   has_control ? QueryRingRecording(pid) : std::nullopt) {
      all_.push_back(*std::move(ring));
    }
  }
  tails_ = std::move(kept);
}

}  // namespace gpuprof::monitor

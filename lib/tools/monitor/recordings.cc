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
#include "common/format/control.h"
#include "common/format/file_names.h"
#include "reader/native/chunk_loader.h"
#include "tools/ctl/client.h"

namespace gpuprof::monitor {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kAnswerNs = 200'000'000;

// Processes come and go meanwhile.
std::vector<fs::path> EntriesOf(const fs::path& folder) {
  std::vector<fs::path> entries;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    entries.push_back(entry->path());
  }
  return entries;
}

// Empty if it has none open for writing.
std::string TraceOf(pid_t pid) {
  for (const fs::path& link : EntriesOf(absl::StrCat("/proc/", pid, "/fd"))) {
    std::error_code error;
    const fs::path file = fs::read_symlink(link, error);
    struct stat about = {};
    if (absl::EndsWith(file.native(), format::kFileEnding) &&
        lstat(link.c_str(), &about) == 0 && (about.st_mode & S_IWUSR) != 0 &&
        fs::is_regular_file(file, error)) {
      return file;
    }
  }
  return "";
}

std::set<std::string> AbstractSockets() {
  std::set<std::string> names;
  std::ifstream table("/proc/net/unix");
  for (std::string line; std::getline(table, line);) {
    const size_t at = line.find(" @gpuprof.");
    if (at != std::string::npos) names.insert(line.substr(at + 2));
  }
  return names;
}

std::optional<Recording> RingOf(pid_t pid) {
  const absl::StatusOr<proto::Reply> reply =
      ctl::Ask({pid, kAnswerNs}, "status");
  if (!reply.ok() || !reply->recording() || reply->ring_bytes() == 0) {
    return std::nullopt;
  }
  Activity known = {{.pid = static_cast<uint32_t>(pid),
                     .program = reply->process().program()},
                    reader::native::LossesOf(reply->losses())};
  if (reply->process().has_rank()) known.process.rank = reply->process().rank();
  return Recording{known, known, /*in_ring=*/true, /*listens=*/true};
}

}  // namespace

std::vector<pid_t> Recordings::Candidates() const {
  std::vector<pid_t> pids;
  for (const fs::path& entry : EntriesOf("/proc")) {
    pid_t pid = 0;
    struct stat about = {};
    if (absl::SimpleAtoi(entry.filename().native(), &pid) && pid != getpid() &&
        (!only_ || absl::c_linear_search(*only_, static_cast<uint32_t>(pid))) &&
        stat(entry.c_str(), &about) == 0 && about.st_uid == geteuid()) {
      pids.push_back(pid);
    }
  }
  absl::c_sort(pids);
  return pids;
}

void Recordings::Refresh() {
  all_.clear();
  if (only_ && only_->empty()) return;
  const std::set<std::string> sockets = AbstractSockets();
  std::map<pid_t, TraceTail> kept;
  for (const pid_t pid : Candidates()) {
    const bool listens =
        !sockets.empty() &&
        sockets.contains(format::ControlAddress(pid).address.sun_path + 1);
    const std::string trace = TraceOf(pid);
    // Between two windows, or two files, it has none open.
    if (tails_.contains(pid) || !trace.empty()) {
      kept[pid] = std::move(tails_[pid]);
    }
    if (!trace.empty() && kept[pid].Read(trace, pid)) {
      all_.push_back(
          {kept[pid].total(), kept[pid].Lately(), /*in_ring=*/false, listens});
    } else if (std::optional<Recording> ring =
                   listens ? RingOf(pid) : std::nullopt) {
      all_.push_back(*std::move(ring));
    }
  }
  tails_ = std::move(kept);
}

}  // namespace gpuprof::monitor

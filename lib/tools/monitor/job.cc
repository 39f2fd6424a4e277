// Finds the trace files of a running job, polls each, and decides from a
// trace's growth and its file lock whether its process is running, silent or
// dead.
#include "tools/monitor/job.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <set>
#include <system_error>
#include <tuple>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/clock/ticks.h"
#include "common/format/file_names.h"
#include "common/trace_files/output_file.h"
#include "tools/recover/recover.h"

namespace gpuprof::monitor {
namespace {

namespace fs = std::filesystem;
using common::NowNs;
using State = Rank::State;

constexpr int64_t kSecondNs = 1'000'000'000;
// How much of a trace is read when it is found, at most in one poll, and in one
// poll if the previous one took over kMaxPollNs.
constexpr uint64_t kFirstBytes = uint64_t{1} << 20;
constexpr uint64_t kBytesPerPoll = uint64_t{64} << 20;
constexpr uint64_t kBytesWhenBehind = uint64_t{256} << 10;
constexpr int64_t kMaxPollNs = 2 * kSecondNs;

// Adds the trace files in `folder` to `files`. A job may have a folder for each
// host.
void AddTracesIn(const fs::path& folder, int max_depth,
                 std::vector<std::string>& files) {
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    const std::string name = entry->path().filename();
    std::error_code ignored;
    if (absl::EndsWith(name, format::kFileEnding)) {
      files.push_back(entry->path());
    } else if (max_depth > 0 && name != "snapshots" &&
               entry->is_directory(ignored)) {
      AddTracesIn(entry->path(), max_depth - 1, files);
    }
  }
}

State StateOfClosed(const format::Window& window) {
  const bool has_failed =
      window.recovered ||
      (window.ending && window.ending->kind != format::Ending::Kind::kExec &&
       (window.ending->kind != format::Ending::Kind::kExit ||
        window.ending->code != 0));
  return has_failed ? State::kDied : State::kFinished;
}

}  // namespace

const char* NameOf(State state) {
  constexpr const char* kNames[] = {"running", "waiting", "silent", "died",
                                    "finished"};
  return kNames[static_cast<size_t>(state)];
}

void Job::FindTraces() {
  std::vector<std::string> files;
  if (absl::EndsWith(path_, format::kFileEnding)) {
    const absl::string_view name = format::FileName(path_);
    files = format::SiblingFiles(path_, [name](const std::string& file) {
      return format::IsFileOfTrace(
          name, format::WithoutNumber(format::WithoutPart(file)));
    });
  } else {
    AddTracesIn(path_, /*max_depth=*/1, files);
  }
  // In descending order, the newest part of a rotated trace comes first.
  std::ranges::sort(files, std::greater());
  std::string previous;
  for (const std::string& file : files) {
    if (std::exchange(previous, format::WithoutPart(file)) ==
            format::WithoutPart(file) ||
        absl::StrContains(format::FileName(file), ".old-")) {
      continue;
    }
    const uint64_t id = format::TraceIdOfFile(file);
    if (id == 0) continue;
    const auto known = processes_.find(id);
    if (known == processes_.end()) {
      Rank& rank =
          processes_.emplace(id, Rank{TraceTail(file, decoder_, std::nullopt)})
              .first->second;
      rank.was_seen_alive = rank.has_shown_lock =
          common::OutputFile::IsInUse(file);
      rank.tail.Read(kFirstBytes);
      rank.grown_ns = NowNs();
    } else if (TraceTail& tail = known->second.tail;
               format::WithoutPart(tail.path()) == previous &&
               tail.path() < file && !fs::exists(tail.path())) {
      // The part that was being read has been deleted.
      tail.SwitchTo(file);
    }
  }
}

void Job::Update(Rank& rank, uint64_t max_bytes) {
  TraceTail& tail = rank.tail;
  if (tail.Read(max_bytes)) {
    rank.grown_ns = NowNs();
    rank.was_seen_alive = true;
  }
  rank.quiet_ns = NowNs() - rank.grown_ns;
  const int64_t flush_ns = std::max(tail.flush_ns(), kSecondNs);
  const auto is_closed = [&tail] {
    return tail.window().closed || tail.window().cut_short ||
           tail.window().recovered;
  };
  if (!is_closed() && rank.state != State::kDied && rank.has_shown_lock &&
      rank.quiet_ns > flush_ns && !common::OutputFile::IsInUse(tail.path())) {
    // If the process was on this host, its journal tells exactly where it died.
    const std::string trace = format::WithoutPart(tail.path());
    recover::Recover([&](const recover::DeadTrace& dead) {
      std::error_code ignored;
      return dead.path ==
             fs::weakly_canonical(fs::absolute(trace, ignored), ignored);
    });
    // It may also have just closed its trace, or begun a new part.
    if (!tail.Read(max_bytes) && !common::OutputFile::IsInUse(tail.path())) {
      rank.state = State::kDied;
    }
  }
  if (is_closed()) {
    rank.state = StateOfClosed(tail.window());
  } else if (rank.state == State::kDied && rank.quiet_ns > flush_ns) {
    return;
  } else if (const int64_t idle_ns = tail.progress().idle_ns() + rank.quiet_ns;
             tail.process().communicates &&
             rank.quiet_ns > 3 * flush_ns + idle_ns / 32) {
    // An idle rank writes at intervals of max(flush interval, idle time / 64).
    rank.state = State::kSilent;
  } else {
    rank.state = rank.position().call != format::kNoId &&
                         tail.progress().stalled_ns() > 2 * kSecondNs
                     ? State::kWaiting
                     : State::kRunning;
  }
}

void Job::SelectRanks() {
  // Helpers inherit the rank's number, but do not communicate. An earlier run
  // in the same folder was never seen alive.
  const auto priority = [](const Rank& rank) {
    return std::tuple(rank.was_seen_alive, rank.tail.process().communicates,
                      rank.tail.process().communicates
                          ? rank.tail.start_unix_ns()
                          : -rank.tail.start_unix_ns());
  };
  const bool is_any_alive = std::ranges::any_of(
      processes_,
      [](const auto& entry) { return entry.second.was_seen_alive; });
  std::map<uint32_t, Rank*> by_number;
  for (auto& [id, rank] : processes_) {
    if (rank.tail.process().pid == 0 || rank.tail.process().ring) continue;
    // A hung rank of a job whose locks are not visible may not have grown yet.
    if (is_any_alive && !rank.was_seen_alive && rank.has_ended()) continue;
    Rank*& chosen = by_number[rank.number()];
    if (chosen == nullptr || priority(rank) > priority(*chosen)) chosen = &rank;
  }
  ranks_.clear();
  for (const auto& [number, rank] : by_number) ranks_.push_back(rank);
}

void Job::Refresh() {
  const int64_t began_ns = NowNs();
  if (began_ns >= next_search_ns_) FindTraces();
  const int64_t found_ns = NowNs();
  for (auto& [id, rank] : processes_) {
    Update(rank, is_behind_ ? kBytesWhenBehind : kBytesPerPoll);
  }
  is_behind_ = NowNs() - found_ns > kMaxPollNs;
  SelectRanks();
  if (began_ns < next_search_ns_) return;
  const bool has_all =
      !ranks_.empty() &&
      ranks_.size() >= ranks_.front()->tail.process().world_size.value_or(1) &&
      std::ranges::all_of(ranks_, &Rank::was_seen_alive);
  next_search_ns_ = found_ns + (has_all ? 10 * kSecondNs : 0);
}

bool Job::HasEnded() const {
  return std::ranges::any_of(ranks_, &Rank::was_seen_alive) &&
         std::ranges::all_of(ranks_, [](const Rank* rank) {
           // A program may stop recording, and start again later.
           return rank->has_ended() && rank->quiet_ns > 2 * kSecondNs;
         });
}

std::vector<Device> Job::Gpus() const {
  std::vector<Device> gpus;
  std::set<std::string> titles;
  for (const Rank* rank : ranks_) {
    for (const auto& [index, gpu] : rank->tail.gpus()) {
      if (!gpu.is_host() && !gpu.history.empty() &&
          titles.insert(gpu.Title()).second) {
        gpus.push_back(gpu);
      }
    }
  }
  return gpus;
}

std::string Job::RequestSnapshots() const {
  std::set<fs::path> folders;
  for (const Rank* rank : ranks_) {
    if (rank->tail.process().totals_only) {
      folders.insert(fs::path(rank->tail.path()).parent_path());
    }
  }
  if (folders.empty()) {
    return "no snapshot: only a rank with GPUPROF_DETAIL=summary and "
           "GPUPROF_RING saves one";
  }
  // The same time in all folders gives all snapshots the same date.
  timespec times[2] = {};
  clock_gettime(CLOCK_REALTIME, &times[0]);
  times[1] = times[0];
  for (const fs::path& folder : folders) {
    const std::string path = folder / format::kSnapshotRequestName;
    const common::FileDescriptor file(
        open(path.c_str(),
             O_WRONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0666));
    if (file.number() < 0 || futimens(file.number(), times) != 0) {
      return absl::StrCat("no snapshot: cannot write ", path, ": ",
                          std::generic_category().message(errno));
    }
  }
  return absl::StrCat(
      "asked the ranks to save their ring buffers in ",
      (*folders.begin() / "snapshots").native(),
      folders.size() > 1 ? " and the other hosts' folders" : "");
}

}  // namespace gpuprof::monitor

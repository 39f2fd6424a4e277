// Decides whether the process behind an unfinished trace is still running. A
// process of this host is looked up in /proc. A process of another host counts
// as probably running if its trace ends close to the current time.
#include "analysis/endings/liveness.h"

#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <ctime>
#include <fstream>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace gpuprof::analysis {
namespace {

constexpr int64_t kNsPerSecond = 1'000'000'000;

int64_t ReadClock(clockid_t clock) {
  timespec time = {};
  clock_gettime(clock, &time);
  return time.tv_sec * kNsPerSecond + time.tv_nsec;
}

// Returns the wall-clock time at which the process started, if it is alive.
std::optional<int64_t> StartOfLiveProcess(uint32_t pid) {
  // The file has "pid (name) state" and then numbers, of which the 19th is the
  // start in clock ticks since boot.
  constexpr size_t kStartField = 19;
  std::string stat;
  std::getline(std::ifstream(absl::StrCat("/proc/", pid, "/stat")), stat, '\0');
  const size_t name_end = stat.rfind(") ");
  if (name_end == std::string::npos) return std::nullopt;
  const std::vector<absl::string_view> fields =
      absl::StrSplit(absl::string_view(stat).substr(name_end + 2), ' ');
  int64_t ticks = 0;
  if (fields.size() <= kStartField || fields[0] == "Z" || fields[0] == "X" ||
      !absl::SimpleAtoi(fields[kStartField], &ticks)) {
    return std::nullopt;
  }
  return ReadClock(CLOCK_REALTIME) - ReadClock(CLOCK_BOOTTIME) +
         ticks * (kNsPerSecond / sysconf(_SC_CLK_TCK));
}

}  // namespace

EndState::Fate FateOfUnfinishedTrace(const format::Process& process,
                                     int64_t start_ns, int64_t end_ns) {
  if (!process.recorded_by_gpuprof) return EndState::Fate::kSilent;
  utsname system = {};
  if (uname(&system) == 0 && process.host == system.nodename) {
    // A process that started after the trace has only reused the pid.
    const std::optional<int64_t> started_ns = StartOfLiveProcess(process.pid);
    return started_ns && *started_ns <= start_ns + kNsPerSecond
               ? EndState::Fate::kRunning
               : EndState::Fate::kSilent;
  }
  // An idle rank writes to its trace at intervals of (idle time) / 64, and at
  // least once a minute. The trace's length bounds the idle time, and 10 s are
  // added as a margin.
  const int64_t allowed_ns =
      10 * kNsPerSecond +
      std::clamp<int64_t>((end_ns - start_ns) / 64, 0, 60 * kNsPerSecond);
  return std::abs(ReadClock(CLOCK_REALTIME) - end_ns) <= allowed_ns
             ? EndState::Fate::kRecent
             : EndState::Fate::kSilent;
}

}  // namespace gpuprof::analysis

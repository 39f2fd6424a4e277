// Stores how this process is ending if not by exit(): by a signal, _exit, exec
// or MPI_Abort. The state consists of atomics, so that a signal handler can set
// it.
#include "common/identity/ending.h"

#include <unistd.h>

#include <atomic>

#include "common/clock/ticks.h"
#include "common/os/thread_id.h"

namespace gpuprof::common {
namespace {

using EndingKind = format::Ending::Kind;

// A format::Ending that needs no lock. A thread claims it by setting `tid`, and
// publishes it by setting `kind`.
struct SharedEnding {
  std::atomic<pid_t> tid = 0;
  std::atomic<EndingKind> kind = EndingKind::kUnknown;
  std::atomic<int32_t> code = 0;
  std::atomic<int64_t> time_ns = 0;
  std::atomic<bool> from_outside = false;
};
constinit SharedEnding shared_ending;

void ClearEnding() {
  shared_ending.kind = EndingKind::kUnknown;
  shared_ending.tid = 0;
}

}  // namespace

void SetEnding(EndingKind kind, int code, bool from_outside) {
  pid_t unclaimed = 0;
  if (!shared_ending.tid.compare_exchange_strong(unclaimed, ThisThreadId())) {
    return;
  }
  shared_ending.code = code;
  shared_ending.time_ns = NowNs();
  shared_ending.from_outside = from_outside;
  shared_ending.kind = kind;
}

void CancelEnding() {
  if (shared_ending.tid == ThisThreadId() &&
      shared_ending.kind != EndingKind::kAbort) {
    ClearEnding();
  }
}

void ResetEndingAfterFork() { ClearEnding(); }

std::optional<format::Ending> CurrentEnding() {
  const EndingKind kind = shared_ending.kind;
  if (kind == EndingKind::kUnknown) return std::nullopt;
  return format::Ending{.kind = kind,
                        .code = shared_ending.code,
                        .tid = static_cast<uint32_t>(shared_ending.tid),
                        .time_ns = shared_ending.time_ns,
                        .from_outside = shared_ending.from_outside};
}

}  // namespace gpuprof::common

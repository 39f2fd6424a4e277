// Decides when this process records: as the program says, or `gpuprof run`, or
// `gpuprof ctl`, and within that as the schedule says.
#ifndef GPUPROF_LIB_RECORD_SESSION_SESSION_H_
#define GPUPROF_LIB_RECORD_SESSION_SESSION_H_

#include <atomic>
#include <functional>
#include <mutex>
#include <string>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "common/identity/run_info.h"
#include "common/os/environment.h"
#include "record/recorder/controller.h"
#include "record/session/api_boundary.h"
#include "record/session/schedule.h"

namespace gpuprof::session {

// Use it through WithSession.
class Session {
 public:
  // The program's start() and stop().
  absl::Status Start(absl::Span<const gpuprof_option> given);
  absl::Status Stop();
  // Starts CUPTI ahead of the next Start.
  absl::Status WarmUp(absl::Span<const gpuprof_option> given);
  // Those of `gpuprof ctl`, which set the schedule aside.
  absl::Status StartNow();
  absl::Status StopNow();

  // Under `gpuprof run` the first call begins the process's part in it.
  absl::Status JoinRun();
  absl::Status OnCudaInitialising();

  absl::Status TakeOptions(absl::Span<const gpuprof_option> given);

  // Call Follow after a change to either.
  Schedule& schedule() { return schedule_; }
  void set_paused(bool paused) { paused_ = paused; }
  // Starts or stops recording, if it is time to.
  absl::Status Follow();
  absl::Status Exit();

  recorder::Controller& controller() { return controller_; }
  // Those of the latest TakeOptions.
  [[nodiscard]] const Options& options() const { return options_; }
  // As of the same moment, for gpuprof's own threads.
  [[nodiscard]] const common::CopyOfVariables& variables() const {
    return variables_;
  }
  [[nodiscard]] bool in_run() const { return run_.id != 0; }
  [[nodiscard]] bool exiting() const { return exiting_; }

 private:
  absl::Status Begin(int64_t start_ns);
  absl::Status OpenWindow();
  absl::Status WatchCudaProfilerCalls();

  const common::RunInfo run_ = common::RunInfo::OfThisProcess();
  recorder::Controller controller_;
  Options options_;
  common::CopyOfVariables variables_;
  absl::Status bad_option_;
  Schedule schedule_;
  bool joined_ = false;
  bool begun_ = false;
  bool paused_ = false;
  bool exiting_ = false;
  // Until CUDA calls, CUPTI stays out of the process.
  bool waits_for_cuda_ = false;
};

// One a process, made at first use. Never destroyed: other threads may use it
// while the process exits.
struct SharedSession {
  static SharedSession& Get();
  static bool Exists();
  // Its drain thread, locks and file are not the child's to touch.
  static void AbandonAfterFork();

  // A signal handler or a malloc hook may come while its thread is inside.
  static inline constinit thread_local bool inside = false;

  std::mutex mutex;
  Session session;
  std::atomic<int> snapshots_being_saved = 0;
};

template <typename Action>
auto WithSession(Action action) {
  SharedSession::inside = true;
  const absl::Cleanup done = [] { SharedSession::inside = false; };
  SharedSession& shared = SharedSession::Get();
  const std::scoped_lock lock(shared.mutex);
  return std::invoke(action, shared.session);
}

// For what happens in passing, on a thread of the program.
template <typename Action>
void TellSession(Action action) noexcept {
  if (!SharedSession::inside) ForProgram([&] { return WithSession(action); });
}

// A thread of gpuprof's must call it before it uses the session.
inline void UseCopyOfVariables() {
  WithSession([](Session& session) { session.variables().UseOnThisThread(); });
}

// Returns the file's path.
absl::StatusOr<std::string> SaveSnapshot(absl::string_view output,
                                         const std::string& reason);
// Under `gpuprof run`, a ring would otherwise be lost with the process.
absl::Status SaveRingOfRun();

}  // namespace gpuprof::session

#endif  // GPUPROF_LIB_RECORD_SESSION_SESSION_H_

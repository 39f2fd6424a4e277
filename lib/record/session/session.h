// Decides when this process records. Combines the program's start() and stop(),
// `gpuprof run`, `gpuprof ctl` and the Schedule, and opens and closes recording
// windows through recorder::Controller.
//
// A window is one period of recording. The schedule (schedule.h) applies the
// options `delay`, `duration`, `steps` and `capture`. It is advanced by the
// trigger (trigger.h), which watches the program's events, and by the
// supervisor thread (supervisor.h), which wakes at set times.
#ifndef GPUPROF_LIB_RECORD_SESSION_SESSION_H_
#define GPUPROF_LIB_RECORD_SESSION_SESSION_H_

#include <atomic>
#include <functional>
#include <mutex>
#include <string>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "common/clock/ticks.h"
#include "common/identity/run_info.h"
#include "common/os/environment.h"
#include "record/recorder/controller.h"
#include "record/session/api_boundary.h"
#include "record/session/schedule.h"

namespace gpuprof::session {

// Not thread-safe. Access it through WithSession, which holds the mutex.
class Session {
 public:
  // Implement the program's start() and stop(). Under `gpuprof run`, Start
  // ignores its options and Stop only flushes, except that with `--capture api`
  // they turn recording on and off.
  absl::Status Start(absl::Span<const gpuprof_option> pairs);
  absl::Status Stop();
  // Implement gpuprof_session_begin and gpuprof_session_end, whose sessions
  // share one recording.
  absl::StatusOr<gpuprof_session> BeginShared(
      absl::Span<const gpuprof_option> pairs);
  absl::Status EndShared(gpuprof_session handle);
  // For GPUPROF_START. Starts a recording that lasts until the process exits.
  // As under `gpuprof run`, Start then ignores its options, and Stop only
  // flushes.
  absl::Status StartForWholeProcess();
  // Implements `gpuprof ctl domains`. The rules apply after those of the
  // option.
  absl::Status AddDomainRules(absl::string_view rules);
  // Starts CUPTI ahead of the next Start, so that the window does not include
  // CUPTI's start-up, which can take seconds.
  absl::Status WarmUp(absl::Span<const gpuprof_option> pairs);
  // Implement `gpuprof ctl start` and `stop`, which override the schedule.
  absl::Status StartNow();
  absl::Status StopNow();

  // Under `gpuprof run`, the first call reads the run's options and starts the
  // schedule. Later calls, and all calls outside `gpuprof run`, just return
  // whether the options were valid.
  absl::Status JoinRun();
  // Called when CUDA loads libgpuprof.so. Calls JoinRun and starts CUPTI.
  absl::Status OnCudaInitialising();

  // Reads the options from `pairs` and the environment, which takes precedence.
  // Opens the control socket if the options ask for it.
  absl::Status LoadOptions(absl::Span<const gpuprof_option> pairs);

  // Call UpdateRecording after changing the schedule or the paused state. The
  // session is paused when a signal, _exit or exec is about to end the process.
  Schedule& schedule() { return schedule_; }
  void set_paused(bool paused) { paused_ = paused; }
  // Opens or closes a window to match the current state and the schedule.
  absl::Status UpdateRecording();
  // Stops recording because the process is exiting.
  absl::Status Exit();

  recorder::Controller& controller() { return controller_; }
  // The options from the latest successful LoadOptions.
  [[nodiscard]] const Options& options() const { return options_; }
  // A copy of the environment as of the latest LoadOptions, for gpuprof's
  // internal threads.
  [[nodiscard]] const common::EnvSnapshot& variables() const {
    return variables_;
  }
  [[nodiscard]] bool in_run() const { return run_.id != 0; }
  [[nodiscard]] bool is_exiting() const { return exiting_; }

 private:
  // Starts the schedule, whose delay counts from `start_ns`.
  absl::Status Begin(int64_t start_ns);
  absl::Status OpenWindow();
  // A schedule that was started counts even while it has no window open.
  bool IsStarted();
  void ApplyDomainRules() const;
  // Subscribes to cudaProfilerStart and cudaProfilerStop if `capture` needs it.
  absl::Status WatchCudaProfilerCalls();

  const common::RunInfo run_ = common::RunInfo::OfThisProcess();
  recorder::Controller controller_;
  Options options_;
  common::EnvSnapshot variables_;
  absl::Status options_status_;  // From the latest LoadOptions.
  Schedule schedule_;
  bool has_joined_ = false;  // JoinRun has nothing more to do.
  bool started_ = false;     // Started, though the schedule may still wait.
  bool is_for_whole_process_ = false;
  // Whether the program's own stop() is closing the window.
  bool is_in_stop_ = false;
  // The number of shared sessions, the handle that they all have, and whether
  // the first of them started the recording.
  size_t shared_sessions_ = 0;
  gpuprof_session shared_handle_ = 0;
  bool shared_sessions_started_ = false;
  std::string added_domain_rules_;
  bool paused_ = false;
  bool exiting_ = false;
  // True from JoinRun until OnCudaInitialising, if CUDA is set up to load
  // gpuprof (CUDA_INJECTION64_PATH). CUPTI is not loaded meanwhile.
  bool waits_for_cuda_ = false;
};

// The process's one Session and its mutex, created at first use. It is never
// destroyed, because other threads may use it while the process exits.
struct SharedSession {
  static SharedSession& Get();
  static bool Exists();
  // Call in a forked child. Leaks the parent's session, whose background
  // threads, locks and file the child must not touch.
  static void AbandonAfterFork();

  // True while the calling thread is in WithSession. A signal handler or malloc
  // hook that re-entered the session then would deadlock.
  static inline constinit thread_local bool entered = false;

  std::mutex mutex;
  Session session;
  std::atomic<int> snapshots_being_saved = 0;
};

// Calls action(session) with the mutex held, and returns its result.
template <typename Action>
auto WithSession(Action action) {
  SharedSession::entered = true;
  const absl::Cleanup done = [] { SharedSession::entered = false; };
  SharedSession& shared = SharedSession::Get();
  const std::scoped_lock lock(shared.mutex);
  return std::invoke(action, shared.session);
}

// WithSession inside RunApiCall, for a call from one of the program's threads.
// `action` returns an absl::Status.
template <typename Action>
gpuprof_status CallSession(Action action) noexcept {
  return RunApiCall([&] { return WithSession(action); });
}

// Like CallSession, for hooks that cannot return an error. Does nothing if the
// calling thread is already in the session.
template <typename Action>
void NotifySession(Action action) noexcept {
  if (!SharedSession::entered) CallSession(action);
}

// An internal thread must call this before it uses the session. The thread then
// reads a copy of the environment, because getenv races with setenv.
inline void UseEnvironmentCopy() {
  WithSession([](Session& session) { session.variables().UseOnThisThread(); });
}

// Saves a snapshot, a copy of the trace so far, and returns its path. An empty
// `output` means the option `output`. `reason` is a message for the user, which
// is stored in the snapshot. Call it outside WithSession: it holds the mutex
// only to capture the data, not to write it.
// `unix_ns` is the date in the file's name, if that has one.
absl::StatusOr<std::string> SaveSnapshot(
    absl::string_view output, const std::string& reason,
    int64_t unix_ns = common::NowNs(CLOCK_REALTIME));
// Under `gpuprof run` with the option `ring`, saves the ring buffer (the
// in-memory trace), which would otherwise be lost when the process ends.
absl::Status SaveRingIfInRun();
// Deletes the journal, the shared memory from which a killed process's events
// are recovered. Call it when the process ends with nothing to recover.
void RemoveJournal();

}  // namespace gpuprof::session

#endif  // GPUPROF_LIB_RECORD_SESSION_SESSION_H_

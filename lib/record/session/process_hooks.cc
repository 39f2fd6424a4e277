// The hooks that run when libgpuprof.so is loaded, at fork and at exit.
//
// Under `gpuprof run`, a process "joins the run" when it reads the run's
// options and starts recording by them (Session::JoinRun). It normally does so
// at its first event, for which the trigger (trigger.h) watches.
#include <pthread.h>

#include <atomic>
#include <cerrno>
#include <chrono>

#include "absl/strings/match.h"
#include "common/clock/ticks.h"
#include "common/options/options.h"
#include "common/options/recording_options.h"
#include "common/os/environment.h"
#include "common/os/file_descriptor.h"
#include "common/os/fork_guard.h"
#include "common/os/gpuprof_copies.h"
#include "common/os/loaded_objects.h"
#include "record/recorder/exit_order.h"
#include "record/recorder/producer.h"
#include "record/session/control_socket.h"
#include "record/session/library_copies.h"
#include "record/session/session.h"
#include "record/session/snapshot_requests.h"
#include "record/session/supervisor.h"
#include "record/session/trigger.h"
#include "record/sources/sources.h"

namespace gpuprof::session {
namespace {

// Whether the process runs under `gpuprof run`.
constinit bool in_run = false;

// Stops recording and waits for the snapshots (copies of the trace) that other
// threads are writing. As a library destructor it runs after the program's
// static destructors, so their scopes are recorded. A source of records such as
// CUPTI can also register this function as an exit handler, so that recording
// stops before CUDA shuts down. It then runs more than once; see
// recorder/exit_order.h.
[[gnu::destructor]] void StopAtExit() {
  if (!is_first_copy) {
    // The binary with scopes may have been loaded after this copy.
    RunApiCall([] {
      WarnIfScopesMissFirstCopy();
      return absl::OkStatus();
    });
  }
  // Do nothing if exit() was called from inside WithSession, where this thread
  // holds the Session's mutex, or if gpuprof was never used.
  if (SharedSession::entered || (!SharedSession::Exists() && !in_run)) return;
  RunApiCall([] {
    std::chrono::nanoseconds disk_wait = {};
    bool first_time = false;
    absl::Status status = WithSession([&](Session& session) {
      disk_wait = session.options().disk_wait;
      first_time = !session.is_exiting();
      return session.Exit();
    });
    if (first_time) status.Update(SaveRingIfInRun());
    RemoveJournal();
    const int64_t deadline_ns = common::NowNs() + disk_wait.count();
    while (SharedSession::Get().snapshots_being_saved > 0 &&
           common::NowNs() < deadline_ns) {
      common::SleepNs(1'000'000);
    }
    return status;
  });
}

// Runs in the child after fork. The child has none of the parent's other
// threads, so it abandons the parent's recording and starts afresh.
void AbandonParentState() {
  common::ForkGuardChild();
  // An unused second copy of the library must not reset gpuprof_detail_window,
  // which says whether recording is on, because that symbol may resolve to the
  // first copy's variable.
  if (!is_first_copy && !SharedSession::Exists()) return;
  recorder::is_forked_child |= SharedSession::Exists();
  recorder::ResetProducersAfterFork();
  common::FileDescriptor::CloseAllAfterFork();
  ResetListenerAfterFork();
  ResetSupervisorAfterFork();
  ResetSnapshotRequestsAfterFork();
  SharedSession::AbandonAfterFork();
  if (in_run) {
    TriggerOnFirstEvent();
  } else {
    StopTrigger();
  }
}

// Whether the program uses gpuprof's scopes. Such a program is recorded from
// load time, because its first event may be inside an allocator, where starting
// a recording is not safe. gpuprof's own Python module does not count.
bool ProgramHasScopes() {
  const auto has_scopes = [](const common::LoadedObject& object) {
    return !common::IsGpuprof(object.path()) &&
           !absl::StrContains(object.path(), "/gpuprof/_core.") &&
           object.HasSymbol("gpuprof_scope_end");
  };
  return common::FindLoadedObject(has_scopes).has_value();
}

// Whether CPU sampling or the tracing of libc calls is on. Those record a
// process even if it has no events, so recording cannot wait for the first
// event.
bool RunSamplesThreads() {
  Options options;
  return common::ReadOptions({}, options).ok() &&
         common::SamplesCpuOrTracesOs(options);
}

// The gpuprof command links this library too, and must not record itself when
// the user has exported GPUPROF_START.
bool IsGpuprofCommand() {
  const absl::string_view name = program_invocation_short_name;
  return name == "gpuprof" || name == "gpuprof-mpi";
}

// Runs at load. If the process has several copies of gpuprof, only the first
// does anything.
absl::Status SetUp() {
  is_first_copy = !EarlierCopy();
  if (!is_first_copy) {
    SetUpEarlierStaticCopy();
    WarnIfScopesMissFirstCopy();
    return absl::OkStatus();
  }
  sources::SetUpNvtx();
  DetectInterception();
  in_run = common::RunInfo::OfThisProcess().id != 0;
  if (in_run) TriggerOnFirstEvent();
  if (in_run && (common::IsLinkedStatically() || ProgramHasScopes() ||
                 RunSamplesThreads())) {
    return WithSession(&Session::JoinRun);
  }
  const absl::StatusOr<bool> starts = common::StartsAtLoad();
  if (!starts.ok()) return starts.status();
  if (*starts && !in_run && !IsGpuprofCommand()) {
    return WithSession(&Session::StartForWholeProcess);
  }
  // With GPUPROF_CONTROL set, open the control socket now, so that `gpuprof
  // ctl` can reach a program that never calls start().
  if (in_run || common::GetEnvOrEmpty("GPUPROF_CONTROL").empty()) {
    return absl::OkStatus();
  }
  return WithSession([](Session& session) { return session.LoadOptions({}); });
}

}  // namespace

[[gnu::constructor]] void InstallHooksOnce() {
  static constinit std::atomic<bool> has_begun = false;
  if (has_begun.exchange(true)) return;
  recorder::exit_handler = StopAtExit;
  pthread_atfork(nullptr, nullptr, AbandonParentState);
  RunApiCall(SetUp);
  // Register the fork guard (the handlers that make fork wait while gpuprof
  // holds a lock that the child could not reset) only after SetUp. Otherwise a
  // concurrent fork that waits for this library to finish loading would block
  // SetUp in turn.
  pthread_atfork(common::ForkGuardPrepare, common::ForkGuardParent, nullptr);
}

}  // namespace gpuprof::session

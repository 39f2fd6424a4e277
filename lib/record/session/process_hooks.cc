// What happens when the library is loaded, and at fork and exit.
#include <pthread.h>

#include <chrono>

#include "common/options/recording_options.h"
#include "common/os/file_descriptor.h"
#include "common/os/fork_guard.h"
#include "common/os/loaded_objects.h"
#include "common/options/options.h"
#include "common/clock/ticks.h"
#include "common/os/injection_variables.h"
#include "common/os/environment.h"
#include "record/recorder/exit_order.h"
#include "record/recorder/producer.h"
#include "record/session/library_copies.h"
#include "record/session/control_socket.h"
#include "record/session/session.h"
#include "record/session/supervisor.h"
#include "record/session/trigger.h"
#include "record/sources/sources.h"

namespace gpuprof::session {
namespace {

constinit bool in_run = false;

// As a library destructor it runs after the program's own, whose scopes are
// therefore recorded.
[[gnu::destructor]] void StopAtExit() {
  if (SharedSession::inside || (!SharedSession::Exists() && !in_run)) return;
  ForProgram([] {
    std::chrono::nanoseconds disk_wait = {};
    bool first_time = false;
    absl::Status status = WithSession([&](Session& session) {
      disk_wait = session.options().disk_wait;
      first_time = !session.exiting();
      return session.Exit();
    });
    if (first_time) status.Update(SaveRingOfRun());
    const int64_t deadline_ns = common::NowNs() + disk_wait.count();
    while (SharedSession::Get().snapshots_being_saved > 0 &&
           common::NowNs() < deadline_ns) {
      common::SleepNs(1'000'000);
    }
    return status;
  });
}

void AbandonParentState() {
  common::OpenGateInChild();
  // An unused second copy may share the first one's word.
  if (!is_first_copy && !SharedSession::Exists()) return;
  recorder::is_forked_child |= SharedSession::Exists();
  recorder::ResetProducersAfterFork();
  common::FileDescriptor::CloseAllAfterFork();
  ForgetListenerAfterFork();
  ForgetSupervisorAfterFork();
  SharedSession::AbandonAfterFork();
  if (in_run) {
    TriggerOnFirstEvent();
  } else {
    StopTrigger();
  }
}

// Its first event may lie inside an allocator, where nothing can be started.
bool ProgramHasScopes() {
  const auto has_scopes = [](const common::LoadedObject& object) {
    return !common::IsGpuprof(object.path()) &&
           object.Mentions("gpuprof_scope_end");
  };
  return common::FindLoadedObject(has_scopes).has_value();
}

bool RunWatchesThreads() {
  Options options;
  return common::ReadOptions({}, options).ok() && common::WatchesThreads(options);
}

absl::Status SetUp() {
  is_first_copy = PathOfEarlierCopy().empty();
  if (!is_first_copy) return absl::OkStatus();
  sources::SetUpNvtx();
  in_run = common::RunInfo::OfThisProcess().id != 0;
  if (in_run) TriggerOnFirstEvent();
  if (in_run && (ProgramHasScopes() || RunWatchesThreads())) {
    return WithSession(&Session::JoinRun);
  }
  // With the variable, even a program that never calls start() can be reached.
  if (in_run || common::TextOfVariable("GPUPROF_CONTROL").empty()) {
    return absl::OkStatus();
  }
  return WithSession([](Session& session) { return session.TakeOptions({}); });
}

[[gnu::constructor]] void InstallHooks() {
  recorder::SetExitHandler(StopAtExit);
  pthread_atfork(nullptr, nullptr, AbandonParentState);
  ForProgram(SetUp);
  // No earlier: a fork that waits for this library to load must not hold it up.
  pthread_atfork(common::CloseGateBeforeFork, common::OpenGateInParent, nullptr);
}

}  // namespace
}  // namespace gpuprof::session

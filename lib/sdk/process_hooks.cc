// What happens when the library is loaded, and at fork and exit.
#include <pthread.h>

#include <chrono>

#include "base/choices.h"
#include "base/descriptor.h"
#include "base/fork_gate.h"
#include "base/loaded_objects.h"
#include "base/options.h"
#include "base/ticks.h"
#include "base/tool_variables.h"
#include "base/variables.h"
#include "recorder/exit_order.h"
#include "recorder/producer.h"
#include "sdk/first_copy.h"
#include "sdk/listener.h"
#include "sdk/session.h"
#include "sdk/supervisor.h"
#include "sdk/trigger.h"
#include "sources/sources.h"

namespace gpuprof::sdk {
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
    const int64_t deadline_ns = base::NowNs() + disk_wait.count();
    while (SharedSession::Get().snapshots_being_saved > 0 &&
           base::NowNs() < deadline_ns) {
      base::SleepNs(1'000'000);
    }
    return status;
  });
}

void AbandonParentState() {
  base::OpenGateInChild();
  // An unused second copy may share the first one's word.
  if (!is_first_copy && !SharedSession::Exists()) return;
  recorder::is_forked_child |= SharedSession::Exists();
  recorder::ResetProducersAfterFork();
  base::Descriptor::CloseAllAfterFork();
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
  const auto has_scopes = [](const base::LoadedObject& object) {
    return !base::IsGpuprof(object.path()) &&
           object.Mentions("gpuprof_scope_end");
  };
  return base::FindLoadedObject(has_scopes).has_value();
}

bool RunWatchesThreads() {
  Options options;
  return base::ReadOptions({}, options).ok() && base::WatchesThreads(options);
}

absl::Status SetUp() {
  is_first_copy = PathOfEarlierCopy().empty();
  if (!is_first_copy) return absl::OkStatus();
  sources::SetUpNvtx();
  in_run = base::RunInfo::OfThisProcess().id != 0;
  if (in_run) TriggerOnFirstEvent();
  if (in_run && (ProgramHasScopes() || RunWatchesThreads())) {
    return WithSession(&Session::JoinRun);
  }
  // With the variable, even a program that never calls start() can be reached.
  if (in_run || base::TextOfVariable("GPUPROF_CONTROL").empty()) {
    return absl::OkStatus();
  }
  return WithSession([](Session& session) { return session.TakeOptions({}); });
}

[[gnu::constructor]] void InstallHooks() {
  recorder::SetExitHandler(StopAtExit);
  pthread_atfork(nullptr, nullptr, AbandonParentState);
  ForProgram(SetUp);
  // No earlier: a fork that waits for this library to load must not hold it up.
  pthread_atfork(base::CloseGateBeforeFork, base::OpenGateInParent, nullptr);
}

}  // namespace
}  // namespace gpuprof::sdk

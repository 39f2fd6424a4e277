// The C functions that start and stop recording, and what happens at fork and
// exit. No exception passes from here into the program.
#include <pthread.h>

#include <atomic>
#include <cerrno>
#include <chrono>
#include <exception>
#include <mutex>
#include <string>
#include <thread>

#include "absl/cleanup/cleanup.h"
#include "gpuprof/gpuprof.h"
#include "recorder/controller.h"
#include "recorder/exit_order.h"
#include "recorder/notice.h"
#include "recorder/producer.h"
#include "sources/cupti/cupti_source.h"

namespace gpuprof::sdk {
namespace {

constexpr recorder::SourceStarter kSources[] = {
    cupti::StartSource,
};

struct State {
  std::mutex mutex;
  recorder::Controller controller;
};

// Never destroyed: other threads may use it while the process exits.
constinit std::atomic<State*> current_state = nullptr;

State& GetState() {
  State* state = current_state.load();
  if (state != nullptr) return *state;
  auto* made = new State;
  if (current_state.compare_exchange_strong(state, made)) return *made;
  delete made;
  return *state;
}

gpuprof_status MakeStatus(gpuprof_code code, absl::string_view message) {
  gpuprof_status status = {code, ""};
  constexpr size_t kRoom = sizeof(status.message) - 1;
  if (message.size() <= kRoom) {
    message.copy(status.message, kRoom);
    return status;
  }
  // The middle goes, because the cause comes last.
  constexpr absl::string_view kGap = " ... ";
  constexpr size_t kHalf = (kRoom - kGap.size()) / 2;
  message.copy(status.message, kHalf);
  kGap.copy(status.message + kHalf, kGap.size());
  message.copy(status.message + kHalf + kGap.size(), kHalf,
               message.size() - kHalf);
  return status;
}

gpuprof_status ToC(const absl::Status& status) {
  if (status.ok()) return MakeStatus(GPUPROF_OK, "");
  const gpuprof_status result =
      MakeStatus(absl::IsInvalidArgument(status)      ? GPUPROF_BAD_OPTION
                 : absl::IsFailedPrecondition(status) ? GPUPROF_WRONG_STATE
                                                      : GPUPROF_SYSTEM_ERROR,
                 status.message().empty() ? "out of memory" : status.message());
  // Most programs ignore the status, and would never learn why no trace came.
  recorder::NoticeOnce(result.message);
  return result;
}

template <typename Action>
gpuprof_status Control(Action action) noexcept {
  int cancel_state = 0;
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
  const absl::Cleanup restore = [cancel_state, error = errno] {
    pthread_setcancelstate(cancel_state, nullptr);
    errno = error;
  };
  try {
    State& state = GetState();
    const std::scoped_lock lock(state.mutex);
    return ToC(action(state.controller));
  } catch (const std::exception& error) {
    return MakeStatus(GPUPROF_SYSTEM_ERROR, error.what());
  }
}

// As a library destructor it runs after the program's own, whose scopes are
// therefore recorded. The lock's holder may be this very thread, if a signal
// handler called exit() inside stop(), so it waits only for a while.
[[gnu::destructor]] void StopAtExit() {
  State* state = current_state.load();
  if (state == nullptr) return;
  for (int tries = 0; tries < 2000; ++tries) {
    if (state->mutex.try_lock()) {
      state->mutex.unlock();
      gpuprof_stop();
      return;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

// The parent's drain thread, locks and file are not the child's to touch.
void AbandonParentState() {
  recorder::ResetProducersAfterFork();
  current_state = nullptr;
}

[[gnu::constructor]] void InstallHooks() {
  recorder::SetExitHandler(StopAtExit);
  pthread_atfork(nullptr, nullptr, AbandonParentState);
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

[[gnu::nothrow]] gpuprof_status gpuprof_start(const gpuprof_option* options,
                                              size_t count) {
  return Control([&](recorder::Controller& controller) {
    return controller.Start({options, options == nullptr ? 0 : count},
                            kSources);
  });
}

[[gnu::nothrow]] gpuprof_status gpuprof_stop() {
  return Control(
      [](recorder::Controller& controller) { return controller.Stop(); });
}

[[gnu::nothrow]] gpuprof_status gpuprof_flush() {
  return Control(
      [](recorder::Controller& controller) { return controller.Flush(); });
}

[[gnu::nothrow]] gpuprof_status gpuprof_snapshot(const char* path) {
  return Control([&](recorder::Controller& controller) {
    return controller.Snapshot(absl::NullSafeStringView(path));
  });
}

[[gnu::nothrow]] size_t gpuprof_output_path(char* path, size_t size) {
  if (size == 0) return 0;
  size_t length = 0;
  Control([&](recorder::Controller& controller) {
    length = controller.output_path().copy(path, size - 1);
    return absl::OkStatus();
  });
  path[length] = '\0';
  return length;
}

}  // extern "C"
#pragma GCC visibility pop
}  // namespace gpuprof::sdk

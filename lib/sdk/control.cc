// Starts and stops recording: for the program, for `gpuprof ctl`, at fork and
// at exit. No exception passes from here into the program.
#include <pthread.h>

#include <atomic>
#include <cerrno>
#include <chrono>
#include <cstdlib>
#include <exception>
#include <mutex>
#include <string>
#include <thread>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "gpuprof/gpuprof.h"
#include "recorder/controller.h"
#include "recorder/descriptor.h"
#include "recorder/exit_order.h"
#include "recorder/notice.h"
#include "recorder/options.h"
#include "recorder/producer.h"
#include "sdk/listener.h"
#include "sources/cupti/cupti_source.h"

namespace gpuprof::sdk {
namespace {

constexpr recorder::SourceStarter kSources[] = {
    cupti::StartSource,
};

struct State {
  std::mutex mutex;
  recorder::Controller controller;
  // What `gpuprof ctl start` uses: those of the program's latest start().
  Options options;
  absl::Status bad_option;
  bool exiting = false;
  std::atomic<int> snapshots_being_saved = 0;
};

// A signal handler may call exit() while its thread is inside one of our calls.
constinit thread_local bool holds_the_lock = false;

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

absl::string_view MessageOf(const absl::Status& failure) {
  return failure.message().empty() ? "out of memory" : failure.message();
}

gpuprof_status ToC(const absl::Status& status) {
  if (status.ok()) return MakeStatus(GPUPROF_OK, "");
  const gpuprof_status result =
      MakeStatus(absl::IsInvalidArgument(status)      ? GPUPROF_BAD_OPTION
                 : absl::IsFailedPrecondition(status) ? GPUPROF_WRONG_STATE
                                                      : GPUPROF_SYSTEM_ERROR,
                 MessageOf(status));
  // Most programs ignore the status, and would never learn why no trace came.
  recorder::NoticeOnce(result.message);
  return result;
}

template <typename Action>
auto WithState(Action action) {
  State& state = GetState();
  holds_the_lock = true;
  const absl::Cleanup done = [] { holds_the_lock = false; };
  const std::scoped_lock lock(state.mutex);
  return action(state);
}

// Runs what the program asked for, and leaves no mark on its thread.
template <typename Action>
gpuprof_status ForProgram(Action action) noexcept {
  int cancel_state = 0;
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
  const absl::Cleanup restore = [cancel_state, error = errno] {
    pthread_setcancelstate(cancel_state, nullptr);
    errno = error;
  };
  try {
    return ToC(action());
  } catch (const std::exception& error) {
    return MakeStatus(GPUPROF_SYSTEM_ERROR, error.what());
  }
}

absl::Status Stop() {
  return WithState([](State& state) { return state.controller.Stop(); });
}

absl::StatusOr<std::string> Snapshot(absl::string_view output,
                                     const std::string& reason) {
  std::atomic<int>& being_saved = GetState().snapshots_being_saved;
  ++being_saved;
  const absl::Cleanup saved = [&being_saved] { --being_saved; };
  const auto capture = WithState([&](State& state) {
    return state.controller.BeginSnapshot(output, reason);
  });
  if (!capture.ok()) return capture.status();
  int number = 1;
  const auto file =
      recorder::SaveSnapshot(capture->contents, capture->name, number);
  if (!file.ok()) return file.status();
  WithState([&](State& state) { state.controller.EndSnapshot(file->path); });
  return file->path;
}

absl::Status StartAgain(State& state) {
  if (state.exiting) return absl::UnavailableError("the process is exiting");
  if (!state.bad_option.ok()) return state.bad_option;
  return state.controller.IsRecording()
             ? absl::OkStatus()
             : state.controller.Start(state.options, kSources);
}

std::string AnswerRequest(absl::string_view request) {
  absl::StatusOr<std::string> snapshot = std::string();
  absl::Status status;
  if (request == "start") {
    status = WithState(StartAgain);
  } else if (request == "stop") {
    status = Stop();
  } else if (absl::ConsumePrefix(&request, "snapshot ")) {
    snapshot = Snapshot(request, "gpuprof ctl asked for it");
    status = snapshot.status();
  } else if (request != "status") {
    status = absl::UnimplementedError("its gpuprof does not know the request");
  }
  if (!status.ok()) return format::EncodeReply(MessageOf(status), {});
  format::LiveStatus live =
      WithState([](State& state) { return state.controller.Describe(); });
  if (!snapshot->empty()) live.path = *snapshot;
  return format::EncodeReply("", live);
}

absl::Status TakeOptions(absl::Span<const gpuprof_option> given, State& state) {
  Options options;
  state.bad_option = recorder::ReadOptions(given, options);
  recorder::SetUpNotices(options.quiet);
  // A trace is worth having without it.
  if (options.control) ToC(Listen(AnswerRequest));
  if (!state.bad_option.ok()) return state.bad_option;
  for (const std::string& variable : recorder::UnknownVariables()) {
    recorder::NoticeOnce(
        absl::StrCat(variable, " is not an option, and is ignored"));
  }
  state.options = std::move(options);
  return absl::OkStatus();
}

absl::Status Start(absl::Span<const gpuprof_option> given) {
  return WithState([&](State& state) {
    // Controller::Start refuses, and the running window keeps its options.
    absl::Status status = state.controller.IsRecording()
                              ? absl::OkStatus()
                              : TakeOptions(given, state);
    return status.ok() ? state.controller.Start(state.options, kSources)
                       : status;
  });
}

// As a library destructor it runs after the program's own, whose scopes are
// therefore recorded.
[[gnu::destructor]] void StopAtExit() {
  if (current_state == nullptr || holds_the_lock) return;
  ForProgram([] {
    std::chrono::nanoseconds disk_wait = {};
    absl::Status status = WithState([&](State& state) {
      state.exiting = true;
      disk_wait = state.options.disk_wait;
      return state.controller.Stop();
    });
    const auto deadline = std::chrono::steady_clock::now() + disk_wait;
    while (GetState().snapshots_being_saved > 0 &&
           std::chrono::steady_clock::now() < deadline) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    return status;
  });
}

// The parent's drain thread, locks and file are not the child's to touch.
void AbandonParentState() {
  recorder::ResetProducersAfterFork();
  recorder::Descriptor::CloseAllAfterFork();
  ForgetListenerAfterFork();
  current_state = nullptr;
}

[[gnu::constructor]] void InstallHooks() {
  recorder::SetExitHandler(StopAtExit);
  pthread_atfork(nullptr, nullptr, AbandonParentState);
  // With the variable, even a program that never calls start() can be reached.
  const char* control = secure_getenv("GPUPROF_CONTROL");
  if (control == nullptr || *control == '\0') return;
  ForProgram([] {
    return WithState([](State& state) { return TakeOptions({}, state); });
  });
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

[[gnu::nothrow]] gpuprof_status gpuprof_start(const gpuprof_option* options,
                                              size_t count) {
  return ForProgram([&] {
    return Start({options, options == nullptr ? 0 : count});
  });
}

[[gnu::nothrow]] gpuprof_status gpuprof_stop() { return ForProgram(Stop); }

[[gnu::nothrow]] gpuprof_status gpuprof_flush() {
  return ForProgram([] {
    return WithState([](State& state) { return state.controller.Flush(); });
  });
}

[[gnu::nothrow]] gpuprof_status gpuprof_snapshot(const char* path) {
  return ForProgram([&] {
    return Snapshot(absl::NullSafeStringView(path), "the program asked for it")
        .status();
  });
}

[[gnu::nothrow]] size_t gpuprof_output_path(char* path, size_t size) {
  if (size == 0) return 0;
  size_t length = 0;
  ForProgram([&] {
    length = WithState([&](State& state) {
      return state.controller.OutputPath().copy(path, size - 1);
    });
    return absl::OkStatus();
  });
  path[length] = '\0';
  return length;
}

}  // extern "C"
#pragma GCC visibility pop
}  // namespace gpuprof::sdk

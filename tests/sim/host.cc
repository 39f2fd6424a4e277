// The host side of the simulator: its clock, its API calls, and its link to the
// simulated CUPTI. machine.h declares the interface.
#include <dlfcn.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <thread>

#include "sim/machine.h"

namespace nvsim {
namespace {

// The minimum duration of a simulated API call. Few real calls are shorter.
constexpr uint64_t kMinCallNs = 1000;

std::atomic<Tracer*> current_tracer = nullptr;
std::atomic<int64_t> clock_steps = 0;
std::atomic<uint32_t> calls_made = 0;
std::atomic<bool> records_count_cycles = false;
std::atomic<bool> timestamp_counts_cycles = false;

template <typename Clock>
int64_t Read() {
  return std::chrono::nanoseconds(Clock::now().time_since_epoch()).count();
}

// Returns the next correlation id. Skips zero, which means "none", when the ids
// wrap around.
uint32_t NextCorrelation() {
  static const auto kFirst =
      static_cast<uint32_t>(GetEnvInt("NVSIM_FIRST_CORRELATION", 1));
  const uint32_t id = kFirst + calls_made++;
  return id != 0 ? id : NextCorrelation();
}

// Loads the tool that CUDA_INJECTION64_PATH names, once, as the real driver
// does when it initialises.
void Inject() {
  static std::once_flag once;
  std::call_once(once, [] {
    const char* path = std::getenv("CUDA_INJECTION64_PATH");
    void* tool = path == nullptr ? nullptr : dlopen(path, RTLD_NOW);
    if (tool == nullptr) return;
    InsideCallback() = true;
    if (reinterpret_cast<int (*)()>(dlsym(tool, "InitializeInjection"))() !=
        1) {
      Violation("InitializeInjection did not return 1");
    }
    InsideCallback() = false;
  });
}

// Invokes the API callbacks for `call`. Launch() does that itself for
// cuLaunchKernel, because its callbacks need the kernel's name.
void InvokeApiCallbacks(const Record& call, bool entering) {
  Tracer* tracer = GetTracer();
  if (tracer != nullptr && call.name != "cuLaunchKernel") {
    tracer->OnApiCall(call, entering, nullptr);
  }
}

}  // namespace

void Violation(const std::string& rule) {
  std::fprintf(stderr, "nvsim: violation: %s\n", rule.c_str());
  _exit(97);
}

int64_t GetEnvInt(const char* variable, int64_t fallback) {
  const char* text = std::getenv(variable);
  return text == nullptr ? fallback : std::strtoll(text, nullptr, 0);
}

// Returns the wall-clock time of the first call plus the steady time since
// then, so that only StepClock can make the result jump.
uint64_t Now() {
  static const int64_t kEpoch =
      Read<std::chrono::system_clock>() - Read<std::chrono::steady_clock>();
  return Read<std::chrono::steady_clock>() + kEpoch + clock_steps;
}

void StepClock(int64_t ns) { clock_steps += ns; }

void CountCycles(bool also_timestamp) {
  records_count_cycles = true;
  timestamp_counts_cycles = also_timestamp;
}

uint64_t ToolTime(uint64_t time) {
  if (!records_count_cycles || time == 0) return time;
  // Cycles at 2.6 GHz, counted from one day before the first conversion.
  static const uint64_t kBoot = Now() - 86'400'000'000'000;
  return (time - kBoot) * 13 / 5;
}

uint64_t ToolTimestamp() {
  return timestamp_counts_cycles ? ToolTime(Now()) : Now();
}

void SleepUntil(uint64_t time) {
  constexpr uint64_t kMinSleepNs = 100'000;
  for (uint64_t now = Now(); now < time; now = Now()) {
    if (time - now < kMinSleepNs) continue;
    std::this_thread::sleep_for(std::chrono::nanoseconds(time - now));
  }
}

void SetTracer(Tracer* tracer) { current_tracer = tracer; }

Tracer* GetTracer() { return current_tracer; }

void Emit(const Record& record) {
  Tracer* tracer = GetTracer();
  if (tracer != nullptr && tracer->IsEnabled(record.kind)) tracer->Add(record);
}

void RestartCorrelationIds() { calls_made = 0; }

bool& InsideCallback() {
  thread_local bool inside = false;
  return inside;
}

ApiCall::ApiCall(const std::string& name) {
  if (InsideCallback()) Violation(name + " was called from a callback");
  const bool runtime = name.starts_with("cuda");
  if (runtime || name == "cuInit") Inject();
  record_ = {.kind = runtime ? Kind::kRuntime : Kind::kDriver,
             .correlation = NextCorrelation(),
             .name = name};
  InvokeApiCallbacks(record_, /*entering=*/true);
  record_.start = Now();
  if (runtime) Initialise();
}

ApiCall::~ApiCall() {
  // A test that stops the clock needs calls that take no time.
  static const bool kInstant = GetEnvInt("NVSIM_INSTANT_CALLS", 0) != 0;
  if (!kInstant) SleepUntil(record_.start + kMinCallNs);
  record_.end = Now();
  // Whether the real CUPTI records the driver call inside a runtime call is not
  // known, so the tests try both behaviours.
  static const bool kNested = GetEnvInt("NVSIM_NESTED_DRIVER_CALLS", 0) != 0;
  if (kNested && record_.name == "cudaLaunchKernel_v7000") {
    Emit({.kind = Kind::kDriver,
          .start = record_.start + 100,
          .end = record_.start + 200,
          .correlation = record_.correlation,
          .name = "cuLaunchKernel"});
  }
  Emit(record_);
  InvokeApiCallbacks(record_, /*entering=*/false);
}

}  // namespace nvsim

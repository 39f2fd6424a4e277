#include "common/os/fork_guard.h"

#include <pthread.h>

#include <atomic>

#include "common/clock/ticks.h"

namespace gpuprof::common {
namespace {

// The holders, plus kFork for each fork that is under way. A fork that is still
// waiting does not count, so that a holder can always nest.
constexpr int kFork = 1 << 20;
constinit std::atomic<int> gate = 0;
constinit std::atomic<pthread_t> forking_thread = 0;

// Adds `amount` as soon as may_pass(gate) holds, or else after 2 s.
void AddWhen(int amount, bool (*may_pass)(int)) {
  constexpr int kMaxWaits = 20'000;
  int seen = gate;
  for (int waits = 0; waits < kMaxWaits;) {
    if (!may_pass(seen)) {
      SleepNs(100'000);
      ++waits;
      seen = gate;
    } else if (gate.compare_exchange_weak(seen, seen + amount)) {
      return;
    }
  }
  gate += amount;
}

}  // namespace

void HoldOffForks() {
  // The program's own fork handlers may have scopes.
  AddWhen(1, [](int seen) {
    return seen < kFork || forking_thread == pthread_self();
  });
}

void AllowForks() { --gate; }

void CloseGateBeforeFork() {
  AddWhen(kFork, [](int seen) { return seen % kFork <= 0; });
  forking_thread = pthread_self();
}

void OpenGateInParent() {
  forking_thread = 0;
  gate -= kFork;
}

void OpenGateInChild() {
  forking_thread = 0;
  gate = 0;
}

}  // namespace gpuprof::common

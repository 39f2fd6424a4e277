// Delays fork() while any thread is between BlockForks and UnblockForks, so
// that a child does not inherit a held lock. It works like a reader-writer
// lock, with fork() as the writer, built from one atomic counter that waiting
// threads poll.
#include "common/os/fork_guard.h"

#include <pthread.h>

#include <atomic>

#include "common/clock/ticks.h"

namespace gpuprof::common {
namespace {

// state = (open BlockForks calls) + kFork * (forks in progress). A BlockForks
// call is open until its UnblockForks. A fork that is still waiting in
// ForkGuardPrepare is not counted, so a nested BlockForks never waits for that
// fork.
constexpr int kFork = 1 << 20;
constinit std::atomic<int> state = 0;
constinit std::atomic<pthread_t> forking_thread = 0;

// Adds `amount` to the state as soon as is_ready(state) holds, or after a
// timeout of 2 s.
void WaitAndAdd(int amount, bool (*is_ready)(int)) {
  constexpr int kMaxWaits = 20'000;
  int value = state;
  for (int waits = 0; waits < kMaxWaits;) {
    if (!is_ready(value)) {
      SleepNs(100'000);
      ++waits;
      value = state;
    } else if (state.compare_exchange_weak(value, value + amount)) {
      return;
    }
  }
  state += amount;
}

}  // namespace

void BlockForks() {
  // The forking thread must not wait for itself: the program's own atfork
  // handlers may record scopes.
  WaitAndAdd(1, [](int value) {
    return value < kFork || forking_thread == pthread_self();
  });
}

void UnblockForks() { --state; }

// Waits until no BlockForks call is open, and then counts this fork.
void ForkGuardPrepare() {
  WaitAndAdd(kFork, [](int value) { return value % kFork <= 0; });
  forking_thread = pthread_self();
}

void ForkGuardParent() {
  forking_thread = 0;
  state -= kFork;
}

void ForkGuardChild() {
  forking_thread = 0;
  state = 0;
}

}  // namespace gpuprof::common

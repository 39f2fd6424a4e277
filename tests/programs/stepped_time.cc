// Records against a clock that the program advances by hours or days, by
// interposing clock_gettime, so that the tests know the durations in the trace.
//
// Usage: stepped_time fibers ROUNDS, or stepped_time ranges DAYS.
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <ctime>
#include <string>
#include <vector>

#include "gpuprof/gpuprof.hpp"

namespace {

std::atomic<int64_t> added_s = 0;

ucontext_t scheduler;
std::array<ucontext_t, 2> fibers;
std::array<std::array<char, 1 << 16>, 2> stacks;

void Yield(int fiber) { swapcontext(&fibers[fiber], &scheduler); }

// Two fibers interleave their scopes on one thread. In each round "read" lasts
// from hour 0 to hour 3, and "write" from hour 1 to hour 7.
template <int kFiber>
void Fiber() {
  while (true) {
    {
      GPUPROF_SCOPE_DYNAMIC(kFiber == 0 ? "read" : "write");
      added_s += kFiber == 0 ? 3600 : 2 * 3600;
      Yield(kFiber);
      if (kFiber == 1) {
        GPUPROF_SCOPE("compress");
        added_s += int64_t{4} * 3600;
      }
    }
    Yield(kFiber);
  }
}

void RunFibers(int rounds) {
  for (int i = 0; i < 2; ++i) {
    getcontext(&fibers[i]);
    fibers[i].uc_stack = {.ss_sp = stacks[i].data(),
                          .ss_size = stacks[i].size()};
    makecontext(&fibers[i], i == 0 ? Fiber<0> : Fiber<1>, 0);
  }
  for (int turn = 0; turn < 4 * rounds; ++turn) {
    swapcontext(&scheduler, &fibers[turn % 2]);
  }
}

// Keeps 4,000 ranges (named intervals that need not nest) open at once for
// `days` days.
void HoldRanges(int days) {
  std::vector<gpuprof::Range> ranges;
  ranges.reserve(4000);
  while (ranges.size() < 4000) ranges.emplace_back("connection");
  added_s += int64_t{days} * 86'400;
}

}  // namespace

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" int clock_gettime(clockid_t clock, timespec* time) noexcept {
  const auto result = static_cast<int>(syscall(SYS_clock_gettime, clock, time));
  if (clock == CLOCK_MONOTONIC || clock == CLOCK_REALTIME) {
    time->tv_sec += added_s;
  }
  return result;
}

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  gpuprof::Options options;
  options.clock = gpuprof::Clock::kSystem;
  const gpuprof::Session session(options);
  (std::string(argv[1]) == "fibers" ? RunFibers
                                    : HoldRanges)(std::stoi(argv[2]));
}

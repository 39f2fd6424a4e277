// scripted_clock SCOPES: records SCOPES scopes of the workload of
// bench/workload.h against a fake CLOCK_MONOTONIC, so that the size of the
// trace does not depend on the machine.
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <ctime>
#include <random>
#include <string>

#include "../../bench/workload.h"

namespace {

std::atomic<int64_t> now_ns = 0;
// The random source for the cost of a clock read. It is set only on the main
// thread, so that other threads' reads do not advance the clock.
thread_local std::minstd_rand* jitter = nullptr;

}  // namespace

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" int clock_gettime(clockid_t clock, timespec* time) noexcept {
  if (clock != CLOCK_MONOTONIC || now_ns == 0) {
    return static_cast<int>(syscall(SYS_clock_gettime, clock, time));
  }
  // As on a real machine, each read of the clock takes 15 to 46 ns.
  if (jitter != nullptr) now_ns += static_cast<int64_t>(15 + (*jitter)() % 32);
  const int64_t ns = now_ns;
  *time = {ns / 1'000'000'000, ns % 1'000'000'000};
  return 0;
}

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  timespec real = {};
  clock_gettime(CLOCK_MONOTONIC, &real);
  // Start ahead of the real clock, which the kernel uses for timeouts.
  now_ns = (real.tv_sec + 3600) * 1'000'000'000;
  gpuprof::Options options;
  options.clock = gpuprof::Clock::kSystem;
  options.on_full = gpuprof::OnFull::kBlock;
  const gpuprof::Session session(options);
  std::minstd_rand random(1);
  jitter = &random;
  gpuprof::bench::RunWorkload(std::stoll(argv[1]), /*shuffled=*/false,
                              [](int64_t ns) { now_ns += ns; });
  jitter = nullptr;
}

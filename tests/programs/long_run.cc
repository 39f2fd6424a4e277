// Records minutes or days of a program in seconds, for the tests of summaries
// in tests/e2e/test_summary.py. It interposes clock_gettime with a clock that
// moves only when the program says so, so the tests know every duration in the
// trace.
//
// Usage:
//   long_run kernels
//     Launches 10,000 kernels a second on the simulator. The file "names" has a
//     kernel's name on each line, and "kernels" has the index of a name, a
//     duration in ns and a stream. Kernel N is launched in the scope
//     "layer N % 8", and a step has 1,000 kernels.
//   long_run steps DAYS GROWTH
//     Runs steps of "forward" (6 s) and "update" (4 s). By the end, "update"
//     has grown by GROWTH seconds.
//   long_run ranges COUNT
//     Keeps COUNT ranges open during 100 flushes, and then ends half of them.
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <ctime>
#include <fstream>
#include <string>
#include <vector>

#include "gpuprof/gpuprof.hpp"
#include "sim/machine.h"

namespace {

constexpr int64_t kSecond = 1'000'000'000;

// The time since the program began.
std::atomic<int64_t> now_ns = 0;

void ReplayKernels() {
  std::vector<std::string> names;
  std::ifstream name_file("names");
  for (std::string name; std::getline(name_file, name);) names.push_back(name);
  nvsim::Initialise();
  std::ifstream kernels("kernels");
  std::vector<nvsim::Record> running;
  const auto finish_kernels = [&running] {
    std::erase_if(running, [](const nvsim::Record& kernel) {
      if (kernel.end <= nvsim::Now()) nvsim::Emit(kernel);
      return kernel.end <= nvsim::Now();
    });
  };
  size_t name = 0;
  uint64_t duration = 0;
  uint32_t stream = 0;
  for (uint32_t number = 0; kernels >> name >> duration >> stream; ++number) {
    if (number % 1000 == 0) GPUPROF_STEP();
    if (number % 10'000 == 0) gpuprof::flush();
    {
      GPUPROF_SCOPE_DYNAMIC("layer " + std::to_string(number % 8));
      now_ns += 10'000;
      nvsim::Record kernel = {
          .name = names[name], .context = 1, .stream = stream};
      {
        const nvsim::ApiCall launch("cudaLaunchKernel_v7000");
        kernel.correlation = launch.correlation();
        now_ns += 10'000;
      }
      kernel.start = nvsim::Now();
      kernel.end = kernel.start + duration;
      running.push_back(kernel);
      now_ns += 10'000;
    }
    now_ns += 70'000;
    finish_kernels();
  }
  now_ns += kSecond;
  finish_kernels();
}

void RunSteps(double days, double growth_s) {
  const auto end_ns = static_cast<int64_t>(days * 86'400) * kSecond;
  for (int step = 0; now_ns < end_ns; ++step) {
    GPUPROF_STEP();
    if (step % 30 == 0) gpuprof::flush();
    const double done =
        static_cast<double>(now_ns) / static_cast<double>(end_ns);
    {
      GPUPROF_SCOPE("forward");
      now_ns += 6 * kSecond;
    }
    GPUPROF_SCOPE("update");
    now_ns += static_cast<int64_t>((4 + growth_s * done) * kSecond);
  }
  GPUPROF_STEP();
}

void HoldRanges(size_t count) {
  std::vector<gpuprof_range> ranges;
  ranges.reserve(count);
  for (size_t i = 0; i < count; ++i) {
    ranges.push_back(gpuprof_range_begin("connection", 10));
  }
  for (int i = 0; i < 100; ++i) {
    { GPUPROF_SCOPE("tick"); }
    now_ns += 200 * kSecond;
    gpuprof::flush();
  }
  for (size_t i = 0; i < count / 2; ++i) gpuprof_range_end(ranges[i]);
}

}  // namespace

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" int clock_gettime(clockid_t clock, timespec* time) noexcept {
  if (clock != CLOCK_MONOTONIC && clock != CLOCK_REALTIME) {
    return static_cast<int>(syscall(SYS_clock_gettime, clock, time));
  }
  // Both clocks start an hour ahead of the real ones, so that no timed wait,
  // which the kernel measures on the real clock, expires.
  static std::atomic<time_t> starts[2] = {};
  std::atomic<time_t>& start = starts[clock == CLOCK_MONOTONIC ? 0 : 1];
  if (start == 0) {
    syscall(SYS_clock_gettime, clock, time);
    start = time->tv_sec + 3600;
  }
  const int64_t ns = now_ns;
  *time = {start + ns / kSecond, ns % kSecond};
  return 0;
}

int main(int /*argc*/, char** argv) {
  const std::string test_case = argv[1];
  gpuprof::Options options;
  options.clock = gpuprof::Clock::kSystem;
  const gpuprof::Session session(options);
  if (test_case == "kernels") ReplayKernels();
  if (test_case == "steps") RunSteps(std::stod(argv[2]), std::stod(argv[3]));
  if (test_case == "ranges") HoldRanges(std::stoul(argv[2]));
}

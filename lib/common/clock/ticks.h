// Reads the clocks, and sleeps.
#ifndef GPUPROF_LIB_COMMON_CLOCK_TICKS_H_
#define GPUPROF_LIB_COMMON_CLOCK_TICKS_H_

#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>
#include <ctime>

namespace gpuprof::common {

// In halves, because rdtsc delivers them and the queues store them so.
struct Ticks {
  static Ticks From(uint64_t value) {
    return {static_cast<uint32_t>(value), static_cast<uint32_t>(value >> 32)};
  }
  [[nodiscard]] uint64_t value() const { return uint64_t{high} << 32 | low; }

  uint32_t low;
  uint32_t high;
};

inline int64_t NowNs(clockid_t clock = CLOCK_MONOTONIC) {
  timespec now = {};
  clock_gettime(clock, &now);
  return int64_t{now.tv_sec} * 1'000'000'000 + now.tv_nsec;
}

// Under a second. Unlike nanosleep(), it is no cancellation point.
inline void SleepNs(int32_t ns) {
  const timespec pause = {0, ns};
  syscall(SYS_nanosleep, &pause, nullptr);
}

inline Ticks ReadCycleCounter() {
#if defined(__x86_64__)
  Ticks ticks;
  asm volatile("rdtsc" : "=a"(ticks.low), "=d"(ticks.high));
  return ticks;
#elif defined(__aarch64__)
  uint64_t value;
  asm volatile("mrs %0, cntvct_el0" : "=r"(value));
  return Ticks::From(value);
#else
  return Ticks::From(NowNs());
#endif
}

// Within a factor of three.
inline uint64_t CyclesOfATenthOfASecond() {
#if defined(__aarch64__)
  // Its counter runs at anything from 24 MHz to 1 GHz.
  uint64_t hertz;
  asm("mrs %0, cntfrq_el0" : "=r"(hertz));
  return hertz / 10;
#else
  return uint64_t{1} << 28;
#endif
}

}  // namespace gpuprof::common

#endif  // GPUPROF_LIB_COMMON_CLOCK_TICKS_H_

// Low-level access to the system clocks and the CPU's cycle counter, and a
// sleep that is safe on the profiled program's threads.
#ifndef GPUPROF_LIB_COMMON_CLOCK_TICKS_H_
#define GPUPROF_LIB_COMMON_CLOCK_TICKS_H_

#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>
#include <ctime>

namespace gpuprof::common {

// A cycle-counter value. It is split into 32-bit halves because rdtsc returns
// it that way and the event queues store it that way.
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

// `ns` must be less than one second. Unlike nanosleep(), this is not a pthread
// cancellation point.
inline void SleepNs(int32_t ns) {
  const timespec pause = {0, ns};
  syscall(SYS_nanosleep, &pause, nullptr);
}

// Reads the CPU's cycle counter. On architectures other than x86-64 and
// AArch64, returns CLOCK_MONOTONIC nanoseconds instead.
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

// Estimates the cycle counter's ticks in 100 ms, to within a factor of three.
inline uint64_t CyclesPer100Ms() {
#if defined(__aarch64__)
  // The frequency of the AArch64 counter ranges from 24 MHz to 1 GHz.
  uint64_t hertz;
  asm("mrs %0, cntfrq_el0" : "=r"(hertz));
  return hertz / 10;
#else
  // 100 ms at 2.7 GHz.
  return uint64_t{1} << 28;
#endif
}

}  // namespace gpuprof::common

#endif  // GPUPROF_LIB_COMMON_CLOCK_TICKS_H_

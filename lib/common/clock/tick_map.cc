// Converts the CPU's cycle counter (ticks) to CLOCK_MONOTONIC nanoseconds, by
// interpolating between pairs of simultaneous readings of both. Also measures
// those pairs, and checks whether the cycle counter is usable on this machine.
#include "common/clock/tick_map.h"

#if defined(__x86_64__)
#include <cpuid.h>
#endif

#include <algorithm>
#include <fstream>
#include <iterator>
#include <string>

#include "common/clock/ticks.h"

namespace gpuprof::common {
namespace {

// Old pairs are rarely needed: a timestamp predates the newest pair only if its
// thread was descheduled between reading the counter and queueing the event.
constexpr size_t kMaxPairs = 1024;

// Returns the line through two pairs. Its slope, in nanoseconds per tick, is a
// fixed-point number with 48 fractional bits.
TickMap::Segment MakeSegment(TickPair first, TickPair last) {
  const uint64_t length = last.ticks - first.ticks;
  const auto ns = static_cast<__uint128_t>(last.ns - first.ns);
  return {first, length, static_cast<uint64_t>((ns << 48) / length)};
}

// Reads the cycle counter after all earlier instructions have completed.
uint64_t ReadCounterInOrder() {
#if defined(__x86_64__)
  asm volatile("lfence" ::: "memory");
#elif defined(__aarch64__)
  asm volatile("isb" ::: "memory");
#endif
  return ReadCycleCounter().value();
}

}  // namespace

bool CycleCounterIsReliable() {
  // The per-thread event queues reserve the top bit of a timestamp for their
  // own use. Only a hypervisor's offset could make the counter large enough to
  // reach that bit.
  if (ReadCycleCounter().value() >> 62 != 0) return false;
#if defined(__x86_64__)
  // The kernel removes the TSC from this list when it finds the TSC unstable.
  std::ifstream file(
      "/sys/devices/system/clocksource/clocksource0/available_clocksource");
  const std::istream_iterator<std::string> end;
  if (file.is_open() && std::find({file}, end, "tsc") == end) return false;
  constexpr unsigned kPowerLeaf = 0x80000007;
  constexpr unsigned kInvariantTscBit = 1U << 8;
  unsigned unused = 0;
  unsigned features = 0;
  if (__get_cpuid(kPowerLeaf, &unused, &unused, &unused, &features) != 0 &&
      (features & kInvariantTscBit) != 0) {
    return true;
  }
  // Some hypervisors hide the invariant-TSC bit although the kernel uses the
  // TSC as its clock source.
  std::string current;
  std::ifstream(
      "/sys/devices/system/clocksource/clocksource0/current_clocksource") >>
      current;
  return current == "tsc";
#elif defined(__aarch64__)
  return true;
#else
  return false;
#endif
}

TickPair MeasureTickPair(bool cycle_counter) {
  if (!cycle_counter) {
    const int64_t now = NowNs();
    return {static_cast<uint64_t>(now), now};
  }
  // Read the clock between two reads of the counter. Keep the attempt with the
  // smallest gap, which no interrupt or cache miss has disturbed.
  TickPair best;
  uint64_t min_gap = UINT64_MAX;
  for (int attempt = 0; attempt < 4; ++attempt) {
    const uint64_t before = ReadCounterInOrder();
    const int64_t now = NowNs();
    const uint64_t gap = ReadCounterInOrder() - before;
    if (gap < min_gap) {
      min_gap = gap;
      best = {before + gap / 2, now};
    }
  }
  return best;
}

void TickMap::Add(TickPair pair) {
  if (pair.ticks == pairs_.back().ticks) return;
  // The counter restarts when the machine is suspended.
  if (pair.ticks < pairs_.back().ticks) {
    start_ = pair;
    pairs_.clear();
  }
  pairs_.push_back(pair);
  if (pairs_.size() > kMaxPairs) pairs_.pop_front();
}

TickMap::Segment TickMap::Find(uint64_t ticks) const {
  if (ticks >= pairs_.back().ticks) return {{ticks, pairs_.back().ns}, 0, 0};
  if (ticks < start_.ticks) return {{ticks, start_.ns}, 0, 0};
  const auto after = std::upper_bound(
      pairs_.begin(), pairs_.end(), ticks,
      [](uint64_t value, const TickPair& pair) { return value < pair.ticks; });
  return MakeSegment(after == pairs_.begin() ? start_ : *std::prev(after),
                     *after);
}

}  // namespace gpuprof::common

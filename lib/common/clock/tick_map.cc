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

// A stamp is older than the newest pair only if its thread was descheduled
// between taking and queueing it.
constexpr size_t kPairsKept = 1024;

TickMap::Segment Between(TickPair first, TickPair last) {
  const uint64_t length = last.ticks - first.ticks;
  const auto ns = static_cast<__uint128_t>(last.ns - first.ns);
  return {first, length, static_cast<uint64_t>((ns << 48) / length)};
}

uint64_t ReadCounterInOrder() {
#if defined(__x86_64__)
  asm volatile("lfence" ::: "memory");
#elif defined(__aarch64__)
  asm volatile("isb" ::: "memory");
#endif
  return ReadCycleCounter().value();
}

}  // namespace

bool CycleCounterIsTrustworthy() {
  // The queues need the top bit, which only a hypervisor's offset could reach.
  if (ReadCycleCounter().value() >> 62 != 0) return false;
#if defined(__x86_64__)
  // The kernel strikes the counter off this list once it misbehaves.
  std::ifstream file(
      "/sys/devices/system/clocksource/clocksource0/available_clocksource");
  const std::istream_iterator<std::string> end;
  if (file.is_open() && std::find({file}, end, "tsc") == end) return false;
  constexpr unsigned kPowerLeaf = 0x80000007;
  constexpr unsigned kInvariantCounter = 1U << 8;
  unsigned unused = 0;
  unsigned features = 0;
  if (__get_cpuid(kPowerLeaf, &unused, &unused, &unused, &features) != 0 &&
      (features & kInvariantCounter) != 0) {
    return true;
  }
  // Some hypervisors hide that bit, and the kernel relies on the counter
  // anyway.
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
  // The narrowest bracket is the one that no interrupt or cache miss hit.
  TickPair best;
  uint64_t narrowest = UINT64_MAX;
  for (int attempt = 0; attempt < 4; ++attempt) {
    const uint64_t before = ReadCounterInOrder();
    const int64_t now = NowNs();
    const uint64_t width = ReadCounterInOrder() - before;
    if (width < narrowest) {
      narrowest = width;
      best = {before + width / 2, now};
    }
  }
  return best;
}

void TickMap::Add(TickPair pair) {
  if (pair.ticks == pairs_.back().ticks) return;
  // The counter restarts in a suspend.
  if (pair.ticks < pairs_.back().ticks) {
    start_ = pair;
    pairs_.clear();
  }
  pairs_.push_back(pair);
  if (pairs_.size() > kPairsKept) pairs_.pop_front();
}

TickMap::Segment TickMap::Find(uint64_t ticks) const {
  if (ticks >= pairs_.back().ticks) return {{ticks, pairs_.back().ns}, 0, 0};
  if (ticks < start_.ticks) return {{ticks, start_.ns}, 0, 0};
  const auto after = std::upper_bound(
      pairs_.begin(), pairs_.end(), ticks,
      [](uint64_t value, const TickPair& pair) { return value < pair.ticks; });
  return Between(after == pairs_.begin() ? start_ : *std::prev(after), *after);
}

}  // namespace gpuprof::common

// Samples the whole machine's CPU, memory, disk and network usage by parsing
// /proc/stat, /proc/meminfo, /proc/diskstats and /proc/net/dev. CPU usage and
// I/O rates come from the difference between two consecutive readings.
#include "common/telemetry/host.h"

#include <unistd.h>

#include <climits>
#include <cstdlib>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "common/os/proc_file.h"

namespace gpuprof::telemetry {
namespace {

using format::Metric;
using Words = std::vector<absl::string_view>;

// The kernel counts CPU time in units of 10 ms, so shorter intervals are too
// imprecise.
constexpr int64_t kMinIntervalNs = 100'000'000;

Words SplitWords(absl::string_view line) {
  return absl::StrSplit(line, absl::ByAnyChar(" :"), absl::SkipEmpty());
}

uint64_t ToNumber(absl::string_view word) {
  uint64_t number = 0;
  return absl::SimpleAtoi(word, &number) ? number : 0;
}

}  // namespace

std::string Host::Read(const char* path) const {
  return common::ReadProcFile(root_ + path);
}

// Whether a disk or network interface is a physical device. Partitions, bridges
// and other virtual devices would count the bytes of the underlying devices a
// second time. Likewise, a multipath NVMe disk such as nvme0n1 counts the bytes
// of its paths, such as nvme0c0n1, again. That disk has a `device` link in
// sysfs, but the link points to a virtual device.
bool Host::IsHardware(const std::string& sysfs_dir) {
  // Bounds the cache, because containers keep creating interfaces with new
  // names.
  constexpr size_t kMaxCacheSize = 4096;
  if (hardware_.size() > kMaxCacheSize) hardware_.clear();
  const auto [entry, added] = hardware_.try_emplace(sysfs_dir);
  if (added) {
    std::array<char, PATH_MAX> device;
    entry->second = realpath(absl::StrCat(root_, sysfs_dir, "/device").c_str(),
                             device.data()) != nullptr &&
                    !absl::StrContains(device.data(), "/devices/virtual/");
  }
  return entry->second;
}

void Host::AddCpuUsage(format::Sample& sample) {
  const std::string text = Read("/proc/stat");
  const Words words =
      SplitWords(absl::string_view(text).substr(0, text.find('\n')));
  if (words.size() < 9 || words[0] != "cpu") return ticks_.reset();
  // The fields are user, nice, system, idle, iowait, irq, softirq and steal.
  CpuTicks now = {.iowait = ToNumber(words[5])};
  for (size_t i = 1; i < 9; ++i) now.total += ToNumber(words[i]);
  now.busy = now.total - ToNumber(words[4]) - now.iowait;
  const std::optional<CpuTicks> before = std::exchange(ticks_, now);
  if (!before || now.total <= before->total || now.busy < before->busy) return;
  const auto share = [&](uint64_t ticks) {
    return std::min(static_cast<double>(ticks) /
                        static_cast<double>(now.total - before->total),
                    1.0);
  };
  sample.Set(Metric::kCpu, share(now.busy - before->busy));
  if (now.iowait >= before->iowait) {
    sample.Set(Metric::kIoWait, share(now.iowait - before->iowait));
  }
}

void Host::AddMemory(format::Sample& sample) const {
  std::optional<double> total;
  const std::string text = Read("/proc/meminfo");
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    const Words words = SplitWords(line);
    if (words.size() < 2) continue;
    const double bytes = static_cast<double>(ToNumber(words[1])) * 1024;
    if (words[0] == "MemTotal") total = bytes;
    if (words[0] != "MemAvailable" || !total) continue;
    sample.Set(Metric::kHostMemoryUsed, *total - bytes);
    return sample.Set(Metric::kHostMemoryTotal, *total);
  }
}

Host::ByteCounts Host::ReadDiskBytes() {
  constexpr uint64_t kSectorBytes = 512;
  ByteCounts counts;
  const std::string text = Read("/proc/diskstats");
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    const Words words = SplitWords(line);
    // Word 2 is the device name, 5 the sectors read and 9 the sectors written.
    if (words.size() >= 10 &&
        IsHardware(absl::StrCat("/sys/block/", words[2]))) {
      counts[std::string(words[2])] = {ToNumber(words[5]) * kSectorBytes,
                                       ToNumber(words[9]) * kSectorBytes};
    }
  }
  return counts;
}

Host::ByteCounts Host::ReadNetworkBytes() {
  ByteCounts physical;
  ByteCounts others;  // The fallback: a container sees only virtual interfaces.
  const std::string text = Read("/proc/net/dev");
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    const Words words = SplitWords(line);
    // A line has the name, eight receive counters and eight transmit counters.
    // The first counter of each group is the number of bytes.
    if (words.size() != 17 || words[0] == "lo") continue;
    (IsHardware(absl::StrCat("/sys/class/net/", words[0]))
         ? physical
         : others)[std::string(words[0])] = {ToNumber(words[1]),
                                             ToNumber(words[9])};
  }
  return physical.empty() ? others : physical;
}

void Host::AddRates(const ByteCounts& counts, Deltas& deltas,
                    std::array<Metric, 2> metrics, format::Sample& sample) {
  constexpr double kMaxBytesPerSecond = 1e12;
  std::erase_if(
      deltas, [&](const auto& entry) { return !counts.contains(entry.first); });
  for (size_t direction = 0; direction < 2; ++direction) {
    std::optional<double> sum;
    for (const auto& [name, count] : counts) {
      const auto increase = deltas[name][direction].Read(
          count[direction], sample.span.end_ns(), kMaxBytesPerSecond);
      if (increase) sum = sum.value_or(0) + increase->per_second();
    }
    if (sum) sample.Set(metrics[direction], *sum);
  }
}

format::Sample Host::TakeSample(int64_t now_ns) {
  const int64_t before_ns = last_read_ns_.value_or(now_ns);
  format::Sample sample = {{before_ns, now_ns - before_ns}, format::kHostIndex};
  AddMemory(sample);
  if (last_read_ns_ && now_ns - before_ns < kMinIntervalNs) {
    sample.span = {now_ns, 0};
    return sample;
  }
  last_read_ns_ = now_ns;
  AddCpuUsage(sample);
  AddRates(ReadDiskBytes(), disks_, {Metric::kDiskRead, Metric::kDiskWritten},
           sample);
  AddRates(ReadNetworkBytes(), interfaces_,
           {Metric::kNetworkReceived, Metric::kNetworkSent}, sample);
  return sample;
}

}  // namespace gpuprof::telemetry

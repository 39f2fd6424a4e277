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

// The kernel counts processors' time in hundredths of a second.
constexpr int64_t kMinRateNs = 100'000'000;

Words WordsOf(absl::string_view line) {
  return absl::StrSplit(line, absl::ByAnyChar(" :"), absl::SkipEmpty());
}

uint64_t NumberOf(absl::string_view word) {
  uint64_t number = 0;
  return absl::SimpleAtoi(word, &number) ? number : 0;
}

}  // namespace

std::string Host::Read(const char* path) const {
  return common::ReadProcFile(root_ + path);
}

// Partitions, bridges and the like repeat the bytes of what lies under them. So
// does nvme0n1 where it has paths such as nvme0c0n1, and its device is virtual.
bool Host::IsHardware(const std::string& folder) {
  // Containers bring ever new names.
  constexpr size_t kMaxKnown = 4096;
  if (hardware_.size() > kMaxKnown) hardware_.clear();
  const auto [entry, added] = hardware_.try_emplace(folder);
  if (added) {
    std::array<char, PATH_MAX> device;
    entry->second = realpath(absl::StrCat(root_, folder, "/device").c_str(),
                             device.data()) != nullptr &&
                    !absl::StrContains(device.data(), "/devices/virtual/");
  }
  return entry->second;
}

void Host::AddProcessors(format::Sample& sample) {
  const std::string text = Read("/proc/stat");
  const Words words =
      WordsOf(absl::string_view(text).substr(0, text.find('\n')));
  if (words.size() < 9 || words[0] != "cpu") return ticks_.reset();
  Ticks now = {.waiting = NumberOf(words[5])};
  for (size_t i = 1; i < 9; ++i) now.all += NumberOf(words[i]);
  now.busy = now.all - NumberOf(words[4]) - now.waiting;
  const std::optional<Ticks> before = std::exchange(ticks_, now);
  if (!before || now.all <= before->all || now.busy < before->busy) return;
  const auto share = [&](uint64_t ticks) {
    return std::min(
        static_cast<double>(ticks) / static_cast<double>(now.all - before->all),
        1.0);
  };
  sample.Set(Metric::kCpu, share(now.busy - before->busy));
  if (now.waiting >= before->waiting) {
    sample.Set(Metric::kIoWait, share(now.waiting - before->waiting));
  }
}

void Host::AddMemory(format::Sample& sample) const {
  std::optional<double> total;
  const std::string text = Read("/proc/meminfo");
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    const Words words = WordsOf(line);
    if (words.size() < 2) continue;
    const double bytes = static_cast<double>(NumberOf(words[1])) * 1024;
    if (words[0] == "MemTotal") total = bytes;
    if (words[0] != "MemAvailable" || !total) continue;
    sample.Set(Metric::kHostMemoryUsed, *total - bytes);
    return sample.Set(Metric::kHostMemoryTotal, *total);
  }
}

Host::Counts Host::CountDisks() {
  constexpr uint64_t kSectorBytes = 512;
  Counts counts;
  const std::string text = Read("/proc/diskstats");
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    const Words words = WordsOf(line);
    if (words.size() >= 10 &&
        IsHardware(absl::StrCat("/sys/block/", words[2]))) {
      counts[std::string(words[2])] = {NumberOf(words[5]) * kSectorBytes,
                                       NumberOf(words[9]) * kSectorBytes};
    }
  }
  return counts;
}

Host::Counts Host::CountCards() {
  Counts cards;
  Counts others;  // All that a container sees.
  const std::string text = Read("/proc/net/dev");
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    const Words words = WordsOf(line);
    if (words.size() != 17 || words[0] == "lo") continue;
    (IsHardware(absl::StrCat("/sys/class/net/", words[0]))
         ? cards
         : others)[std::string(words[0])] = {NumberOf(words[1]),
                                             NumberOf(words[9])};
  }
  return cards.empty() ? others : cards;
}

void Host::AddRates(const Counts& counts, Odometers& odometers,
                    std::array<Metric, 2> metrics, format::Sample& sample) {
  constexpr double kFastest = 1e12;
  std::erase_if(odometers, [&](const auto& entry) {
    return !counts.contains(entry.first);
  });
  for (size_t way = 0; way < 2; ++way) {
    std::optional<double> sum;
    for (const auto& [name, count] : counts) {
      const auto grown =
          odometers[name][way].Read(count[way], sample.span.end_ns(), kFastest);
      if (grown) sum = sum.value_or(0) + grown->per_second();
    }
    if (sum) sample.Set(metrics[way], *sum);
  }
}

format::Sample Host::Take(int64_t now_ns) {
  const int64_t before_ns = taken_ns_.value_or(now_ns);
  format::Sample sample = {{before_ns, now_ns - before_ns}, format::kHostIndex};
  AddMemory(sample);
  if (taken_ns_ && now_ns - before_ns < kMinRateNs) {
    sample.span = {now_ns, 0};
    return sample;
  }
  taken_ns_ = now_ns;
  AddProcessors(sample);
  AddRates(CountDisks(), disks_, {Metric::kDiskRead, Metric::kDiskWritten},
           sample);
  AddRates(CountCards(), cards_,
           {Metric::kNetworkReceived, Metric::kNetworkSent}, sample);
  return sample;
}

}  // namespace gpuprof::telemetry

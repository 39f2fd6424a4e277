// The whole machine's processors, memory, disks and network, from /proc.
#ifndef GPUPROF_LIB_COMMON_TELEMETRY_HOST_H_
#define GPUPROF_LIB_COMMON_TELEMETRY_HOST_H_

#include <array>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include "common/format/telemetry.h"
#include "common/telemetry/counter_delta.h"

namespace gpuprof::telemetry {

class Host {
 public:
  // The folder that holds proc and sys.
  explicit Host(std::string root = "") : root_(std::move(root)) {}

  // A rate needs two, and so the first has none.
  format::Sample Take(int64_t now_ns);

 private:
  // Two counts of bytes for each disk or card.
  using Counts = std::map<std::string, std::array<uint64_t, 2>>;
  using Odometers = std::map<std::string, std::array<CounterDelta, 2>>;
  struct Ticks {
    uint64_t busy = 0;
    uint64_t waiting = 0;
    uint64_t all = 0;
  };

  [[nodiscard]] std::string Read(const char* path) const;
  bool IsHardware(const std::string& folder);
  void AddProcessors(format::Sample& sample);
  void AddMemory(format::Sample& sample) const;
  Counts CountDisks();
  Counts CountCards();
  static void AddRates(const Counts& counts, Odometers& odometers,
                       std::array<format::Metric, 2> metrics,
                       format::Sample& sample);

  std::string root_;
  std::optional<int64_t> taken_ns_;
  std::optional<Ticks> ticks_;
  std::map<std::string, bool> hardware_;
  Odometers disks_;
  Odometers cards_;
};

}  // namespace gpuprof::telemetry

#endif  // GPUPROF_LIB_COMMON_TELEMETRY_HOST_H_

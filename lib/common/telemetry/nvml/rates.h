// What takes two readings: the traffic on a GPU's links, and its units'
// activity.
#ifndef GPUPROF_LIB_COMMON_TELEMETRY_NVML_RATES_H_
#define GPUPROF_LIB_COMMON_TELEMETRY_NVML_RATES_H_

#include <array>
#include <map>

#include "common/format/telemetry.h"
#include "common/telemetry/counter_delta.h"
#include "common/telemetry/gpus.h"
#include "common/telemetry/nvml/device.h"

namespace gpuprof::telemetry {

class Rates {
 public:
  explicit Rates(Device& device) : device_(device) {}
  Rates(const Rates&) = delete;
  Rates& operator=(const Rates&) = delete;
  ~Rates();

  void AddTo(format::Sample& sample, const format::PhysicalGpu& board,
             Depth depth);

 private:
  using BothWays = std::array<CounterDelta, 2>;

  void AddActivity(format::Sample& sample);
  void AddNvlinks(format::Sample& sample, const format::PhysicalGpu& board);
  void AddPcie(format::Sample& sample, const format::PhysicalGpu& board,
               Depth depth);

  Device& device_;
  int64_t full_ns_ = 0;
  int64_t pcie_ns_ = 0;
  std::array<nvmlGpmSample_t, 2> readings_ = {};  // The older first.
  bool has_reading_ = false;
  bool activity_has_pcie_ = false;
  BothWays pcie_ = {CounterDelta::Narrow(), CounterDelta::Narrow()};
  std::map<uint32_t, BothWays> nvlinks_;
};

}  // namespace gpuprof::telemetry

#endif  // GPUPROF_LIB_COMMON_TELEMETRY_NVML_RATES_H_

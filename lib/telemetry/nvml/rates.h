// What takes two readings: the traffic on a GPU's links, and its units'
// activity.
#ifndef GPUPROF_LIB_TELEMETRY_NVML_RATES_H_
#define GPUPROF_LIB_TELEMETRY_NVML_RATES_H_

#include <array>
#include <map>

#include "format/telemetry.h"
#include "telemetry/gpus.h"
#include "telemetry/nvml/device.h"
#include "telemetry/odometer.h"

namespace gpuprof::telemetry {

class Rates {
 public:
  explicit Rates(Device& device) : device_(device) {}
  Rates(const Rates&) = delete;
  Rates& operator=(const Rates&) = delete;
  ~Rates();

  void AddTo(format::Sample& sample, const format::Board& board, Depth depth);

 private:
  using BothWays = std::array<Odometer, 2>;

  void AddActivity(format::Sample& sample);
  void AddNvlinks(format::Sample& sample, const format::Board& board);
  void AddPcie(format::Sample& sample, const format::Board& board, Depth depth);

  Device& device_;
  int64_t full_ns_ = 0;
  int64_t pcie_ns_ = 0;
  std::array<nvmlGpmSample_t, 2> readings_ = {};  // The older first.
  bool has_reading_ = false;
  bool activity_has_pcie_ = false;
  BothWays pcie_ = {Odometer::Narrow(), Odometer::Narrow()};
  std::map<uint32_t, BothWays> nvlinks_;
};

}  // namespace gpuprof::telemetry

#endif  // GPUPROF_LIB_TELEMETRY_NVML_RATES_H_

// Computes the GPU metrics that need two readings: PCIe and NVLink throughput,
// and the activity of SMs, tensor cores and DRAM from NVML's GPU Performance
// Monitoring (GPM).
#ifndef GPUPROF_LIB_COMMON_TELEMETRY_NVML_RATES_H_
#define GPUPROF_LIB_COMMON_TELEMETRY_NVML_RATES_H_

#include <array>
#include <map>

#include "common/format/telemetry.h"
#include "common/telemetry/counter_delta.h"
#include "common/telemetry/gpus.h"
#include "common/telemetry/nvml/device.h"

namespace gpuprof::telemetry {

// Holds the previous readings of one GPU. gpus.cc calls AddTo for each sample,
// and replaces the object after a pause in sampling.
class Rates {
 public:
  explicit Rates(Device& device) : device_(device) {}
  Rates(const Rates&) = delete;
  Rates& operator=(const Rates&) = delete;
  ~Rates();

  // Adds the rates since the previous call. A rate is skipped if its previous
  // reading is too recent. Depth::kQuick skips the GPM and NVLink metrics.
  void AddTo(format::Sample& sample, const format::PhysicalGpu& gpu,
             Depth depth);

 private:
  // Sent, then received.
  using TxRxDeltas = std::array<CounterDelta, 2>;

  void AddGpmMetrics(format::Sample& sample);
  void AddNvlinks(format::Sample& sample, const format::PhysicalGpu& gpu);
  void AddPcie(format::Sample& sample, const format::PhysicalGpu& gpu,
               Depth depth);

  Device& device_;
  int64_t gpm_ns_ = 0;   // When GPM and NVLink were last read.
  int64_t pcie_ns_ = 0;  // When the PCIe counters were last read.
  std::array<nvmlGpmSample_t, 2> gpm_samples_ = {};  // Older, then newer.
  bool has_gpm_sample_ = false;
  bool gpm_has_pcie_ = false;  // If so, AddPcie is not needed.
  TxRxDeltas pcie_ = {CounterDelta::MayWrapAt32Bits(),
                      CounterDelta::MayWrapAt32Bits()};
  std::map<uint32_t, TxRxDeltas> nvlinks_;  // By link number.
};

}  // namespace gpuprof::telemetry

#endif  // GPUPROF_LIB_COMMON_TELEMETRY_NVML_RATES_H_

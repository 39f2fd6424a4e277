// Takes the GPU (NVML) and host telemetry samples of a recording. It decides
// which GPUs are sampled, and which of their samples are kept. Telemetry is
// periodic samples of state such as power and utilization. The thread in
// telemetry_source.cc calls SampleOnce at each interval.
#ifndef GPUPROF_LIB_RECORD_SOURCES_TELEMETRY_SAMPLER_H_
#define GPUPROF_LIB_RECORD_SOURCES_TELEMETRY_SAMPLER_H_

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/format/telemetry.h"
#include "common/telemetry/gpus.h"
#include "common/telemetry/host.h"

namespace gpuprof::sources {

// What the recording knows about how the process uses one CUDA device.
struct CudaDevice {
  uint32_t id = 0;
  std::string uuid;
  bool has_context = false;
  bool has_had_work = false;
};

struct TelemetryBatch {
  // Descriptions that are new or have changed.
  std::vector<format::PhysicalGpu> gpus;
  std::vector<format::Sample> samples;
};

// CUPTI reports GPU work up to a second late. So a GPU is sampled for a few
// seconds after the process creates a context on it, and those samples are held
// back until work is seen. Other GPUs are not sampled, because NVML takes a
// driver lock that the node's other ranks need.
class Sampler {
 public:
  // If `gpus` is null, only the host is sampled. With `all`, the option
  // telemetry=all, every GPU is sampled whether or not it has work.
  Sampler(std::unique_ptr<telemetry::Gpus> gpus, bool all);

  // Samples once and appends the results to `out`. `last` marks the recording's
  // final round.
  void SampleOnce(const std::vector<CudaDevice>& devices, bool last,
                  TelemetryBatch& out);

 private:
  // The state of one physical GPU.
  struct GpuState {
    std::optional<format::PhysicalGpu> description;  // As last reported.
    // Held back until the GPU has work.
    std::vector<format::Sample> held;
    // When to give up waiting for work.
    std::optional<int64_t> hold_until_ns;
    int64_t next_full_ns = 0;  // When the next full sample is due.
  };
  // How the process uses one physical GPU.
  struct Usage {
    std::vector<uint32_t> ids;  // The CUDA devices on this GPU.
    bool has_context = false;
    bool has_had_work = false;
  };

  Usage UsageOf(uint32_t index, const std::vector<CudaDevice>& devices);
  // Adds the GPU's description to `out` the first time, and again whenever
  // `ids`, the CUDA devices on it, change.
  void DescribeIfChanged(uint32_t index, std::vector<uint32_t> ids,
                         TelemetryBatch& out);

  std::unique_ptr<telemetry::Gpus> gpus_;
  telemetry::Host host_;
  bool all_;
  int64_t next_host_ns_ = 0;  // When the next host sample is due.
  // The NVML index for each UUID.
  std::map<std::string, std::optional<uint32_t>> indices_;
  std::map<uint32_t, GpuState> states_;  // By NVML index.
  // Host samples, held back until some GPU has work.
  std::vector<format::Sample> held_host_;
};

}  // namespace gpuprof::sources

#endif  // GPUPROF_LIB_RECORD_SOURCES_TELEMETRY_SAMPLER_H_

// Chooses which GPUs a recording samples, and which samples it keeps.
#ifndef GPUPROF_LIB_RECORD_SOURCES_TELEMETRY_SAMPLER_H_
#define GPUPROF_LIB_RECORD_SOURCES_TELEMETRY_SAMPLER_H_

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "common/format/telemetry.h"
#include "common/telemetry/gpus.h"
#include "common/telemetry/host.h"

namespace gpuprof::sources {

struct CudaDevice {
  uint32_t id = 0;
  std::string uuid;
  bool has_context = false;
  bool has_had_work = false;
};

struct Sampled {
  std::vector<format::PhysicalGpu> boards;  // Those that are new, or have changed.
  std::vector<format::Sample> samples;
};

// CUPTI tells only a second later which GPUs got work. So a GPU is sampled for
// a few seconds from when the process has a context on it, and its samples are
// held back until it has work. Other GPUs are left alone, because NVML takes a
// lock in the driver that the other ranks of the node need.
class Sampler {
 public:
  // `gpus` may be null. With `all`, no work is needed.
  Sampler(std::unique_ptr<telemetry::Gpus> gpus, bool all);

  void Round(const std::vector<CudaDevice>& devices, bool last, Sampled& out);

 private:
  struct Board {
    std::optional<format::PhysicalGpu> told;
    std::vector<format::Sample> held;
    std::optional<int64_t> hold_until_ns;
    int64_t full_at_ns = 0;
  };
  struct Use {
    std::vector<uint32_t> ids;  // The CUDA devices that the board is.
    bool has_context = false;
    bool has_had_work = false;
  };

  Use UseOf(uint32_t index, const std::vector<CudaDevice>& devices);
  void DescribeIfChanged(uint32_t index, std::vector<uint32_t> ids,
                         Sampled& out);

  std::unique_ptr<telemetry::Gpus> gpus_;
  telemetry::Host host_;
  bool all_;
  int64_t host_at_ns_ = 0;
  std::map<std::string, std::optional<uint32_t>> indices_;  // By UUID.
  std::map<uint32_t, Board> boards_;
  std::vector<format::Sample> held_of_host_;
};

}  // namespace gpuprof::sources

#endif  // GPUPROF_LIB_RECORD_SOURCES_TELEMETRY_SAMPLER_H_

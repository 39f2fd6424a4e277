// Implements the Gpus interface with NVML, by combining each GPU's gauges
// (instantaneous values), rates, topology and Xid errors (the driver's fault
// reports). A GPU is "lost" if it has fallen off the bus or needs a reset.
#include "common/telemetry/gpus.h"

#include <map>
#include <utility>

#include "common/clock/ticks.h"
#include "common/telemetry/nvml/gauges.h"
#include "common/telemetry/nvml/rates.h"
#include "common/telemetry/nvml/topology.h"
#include "common/telemetry/nvml/xid_watch.h"

namespace gpuprof::telemetry {
namespace {

using format::Metric;

// An energy increase that implies more power than this is a counter reset.
constexpr double kMaxMilliwatts = 10e6;

class NvmlGpus final : public Gpus {
 public:
  NvmlGpus(const Nvml& nvml, unsigned count) : nvml_(nvml) {
    for (unsigned index = 0; index < count; ++index) {
      nvmlDevice_t handle = nullptr;
      const nvmlReturn_t result =
          nvml_.DeviceGetHandleByIndex_v2(index, &handle);
      // Skips inaccessible GPUs. NVML_ERROR_OPERATING_SYSTEM means that a
      // cgroup denies access, as under Slurm.
      if (result == NVML_ERROR_NO_PERMISSION ||
          result == NVML_ERROR_OPERATING_SYSTEM) {
        continue;
      }
      // After any other error the GPU is listed, but as permanently lost.
      if (result != NVML_SUCCESS) handle = nullptr;
      Gpu& gpu = gpus_.try_emplace(index, nvml_, handle).first->second;
      devices_[index] = &gpu.device;
    }
  }
  NvmlGpus(const NvmlGpus&) = delete;
  NvmlGpus& operator=(const NvmlGpus&) = delete;

  [[nodiscard]] std::vector<uint32_t> indices() const override {
    std::vector<uint32_t> all;
    all.reserve(gpus_.size());
    for (const auto& [index, gpu] : gpus_) all.push_back(index);
    return all;
  }

  std::optional<uint32_t> IndexOf(const std::string& uuid) override {
    // Checks the known GPUs first, because NVML cannot look up a GPU that it
    // has lost.
    for (const auto& [index, gpu] : gpus_) {
      if (gpu.info && gpu.info->uuid == uuid) return index;
    }
    nvmlDevice_t handle = nullptr;
    if (nvml_.DeviceGetHandleByUUID(uuid.c_str(), &handle) != NVML_SUCCESS) {
      return std::nullopt;
    }
    // If the UUID is that of a MIG instance, use its physical GPU.
    nvmlDevice_t parent = nullptr;
    if (nvml_.DeviceGetDeviceHandleFromMigDeviceHandle(handle, &parent) ==
        NVML_SUCCESS) {
      handle = parent;
    }
    unsigned index = 0;
    if (nvml_.DeviceGetIndex(handle, &index) != NVML_SUCCESS ||
        !gpus_.contains(index)) {
      return std::nullopt;
    }
    return index;
  }

  format::PhysicalGpu Describe(uint32_t index) override {
    Gpu& gpu = gpus_.at(index);
    format::PhysicalGpu info = DescribeGpu(index, devices_);
    if (!gpu.info || !gpu.device.lost()) gpu.info = std::move(info);
    return *gpu.info;
  }

  format::Sample TakeSample(uint32_t index, Depth depth) override {
    Gpu& gpu = gpus_.at(index);
    Device& device = gpu.device;
    // A lost GPU is not queried. Only a sample above Depth::kQuick tries it
    // again.
    if (depth != Depth::kQuick) device.Retry();
    if (!gpu.info) Describe(index);
    const std::optional<uint64_t> millijoules =
        device.Get<Count>(nvml_.DeviceGetTotalEnergyConsumption);
    const int64_t now_ns = common::NowNs();
    if (!gpu.baseline) gpu.baseline.emplace(device, now_ns);
    const int64_t before_ns = std::exchange(gpu.baseline->sampled_ns, now_ns);
    format::Sample sample = {{before_ns, now_ns - before_ns}, index};
    if (const auto used =
            gpu.baseline->energy.Read(millijoules, now_ns, kMaxMilliwatts)) {
      sample.Set(Metric::kEnergy, used->amount / 1000);
    }
    AddFastGauges(device, sample);
    if (depth != Depth::kQuick) AddSlowGauges(device, sample);
    gpu.baseline->rates.AddTo(sample, gpu.info.value(), depth);
    gpu.xids.AddTo(sample, depth);
    sample.Set(Metric::kLost, device.lost() ? 1 : 0);
    return sample;
  }

  void Pause(uint32_t index) override { gpus_.at(index).baseline.reset(); }

 private:
  // The previous readings, against which the next sample's energy and rates are
  // computed. Pause discards them.
  struct Baseline {
    Baseline(Device& device, int64_t now_ns)
        : sampled_ns(now_ns), rates(device) {}

    int64_t sampled_ns;
    CounterDelta energy;
    Rates rates;
  };
  struct Gpu {
    Gpu(const Nvml& nvml, nvmlDevice_t handle)
        : device(nvml, handle), xids(device) {}

    Device device;
    std::optional<format::PhysicalGpu> info;
    std::optional<Baseline> baseline;
    XidWatch xids;
  };

  Nvml nvml_;
  std::map<uint32_t, Gpu> gpus_;
  std::map<uint32_t, Device*> devices_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Gpus>> Gpus::Open() {
  const absl::StatusOr<Nvml> nvml = Nvml::Load();
  if (!nvml.ok()) return nvml.status();
  unsigned count = 0;
  if (const nvmlReturn_t result = nvml->DeviceGetCount_v2(&count);
      result != NVML_SUCCESS) {
    return nvml->MakeError("NVML cannot count the GPUs", result);
  }
  auto gpus = std::make_unique<NvmlGpus>(*nvml, count);
  if (gpus->indices().empty()) {
    return absl::NotFoundError("the driver shows this process no GPU");
  }
  return gpus;
}

}  // namespace gpuprof::telemetry

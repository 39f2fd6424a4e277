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

constexpr double kMaxMilliwatts = 10e6;

class NvmlGpus final : public Gpus {
 public:
  NvmlGpus(const Nvml& nvml, unsigned count) : nvml_(nvml) {
    for (unsigned index = 0; index < count; ++index) {
      nvmlDevice_t handle = nullptr;
      const nvmlReturn_t result =
          nvml_.DeviceGetHandleByIndex_v2(index, &handle);
      // The second is a control group's refusal, as under Slurm.
      if (result == NVML_ERROR_NO_PERMISSION ||
          result == NVML_ERROR_OPERATING_SYSTEM) {
        continue;
      }
      Gpu& gpu = gpus_
                     .try_emplace(index, nvml_,
                                  result == NVML_SUCCESS ? handle : nullptr)
                     .first->second;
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
    // NVML no longer finds one that it has lost.
    for (const auto& [index, gpu] : gpus_) {
      if (gpu.board && gpu.board->uuid == uuid) return index;
    }
    nvmlDevice_t handle = nullptr;
    if (nvml_.DeviceGetHandleByUUID(uuid.c_str(), &handle) != NVML_SUCCESS) {
      return std::nullopt;
    }
    nvmlDevice_t whole = nullptr;
    if (nvml_.DeviceGetDeviceHandleFromMigDeviceHandle(handle, &whole) ==
        NVML_SUCCESS) {
      handle = whole;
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
    format::PhysicalGpu board = DescribeBoard(index, devices_);
    if (!gpu.board || !gpu.device.lost()) gpu.board = std::move(board);
    return *gpu.board;
  }

  format::Sample Take(uint32_t index, Depth depth) override {
    Gpu& gpu = gpus_.at(index);
    Device& device = gpu.device;
    if (depth != Depth::kQuick) device.TryAgain();
    if (!gpu.board) Describe(index);
    const std::optional<uint64_t> millijoules =
        device.Get<Count>(nvml_.DeviceGetTotalEnergyConsumption);
    const int64_t now_ns = common::NowNs();
    if (!gpu.run) gpu.run.emplace(device, now_ns);
    const int64_t before_ns = std::exchange(gpu.run->taken_ns, now_ns);
    format::Sample sample = {{before_ns, now_ns - before_ns}, index};
    if (const auto used =
            gpu.run->energy.Read(millijoules, now_ns, kMaxMilliwatts)) {
      sample.Set(Metric::kEnergy, used->amount / 1000);
    }
    AddQuickGauges(device, sample);
    if (depth != Depth::kQuick) AddSlowGauges(device, sample);
    gpu.run->rates.AddTo(sample, gpu.board.value(), depth);
    gpu.xids.AddTo(sample, depth);
    sample.Set(Metric::kLost, device.lost() ? 1 : 0);
    return sample;
  }

  void Pause(uint32_t index) override { gpus_.at(index).run.reset(); }

 private:
  // Samples that follow one another.
  struct Run {
    Run(Device& device, int64_t now_ns) : taken_ns(now_ns), rates(device) {}

    int64_t taken_ns;
    CounterDelta energy;
    Rates rates;
  };
  struct Gpu {
    Gpu(const Nvml& nvml, nvmlDevice_t handle)
        : device(nvml, handle), xids(device) {}

    Device device;
    std::optional<format::PhysicalGpu> board;
    std::optional<Run> run;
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
    return nvml->Failure("NVML cannot count the GPUs", result);
  }
  auto gpus = std::make_unique<NvmlGpus>(*nvml, count);
  if (gpus->indices().empty()) {
    return absl::NotFoundError("the driver shows this process no GPU");
  }
  return gpus;
}

}  // namespace gpuprof::telemetry

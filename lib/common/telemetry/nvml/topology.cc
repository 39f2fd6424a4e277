// Queries NVML for the description of a GPU: its identity, its PCIe link and
// NVLinks with their peers and peak rates, and its distance to each other GPU.
#include "common/telemetry/nvml/topology.h"

#include <array>
#include <string>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace gpuprof::telemetry {
namespace {

using format::Link;

template <typename Function>
std::string QueryString(Device& device, const Function& function) {
  std::array<char, NVML_DEVICE_NAME_V2_BUFFER_SIZE + 1> text = {};
  return device.Query(function, text.data(), unsigned{text.size() - 1})
             ? text.data()
             : "";
}

std::string BusIdOf(Device& device) {
  const auto pci = device.Get<nvmlPciInfo_t>(device.nvml().DeviceGetPciInfo_v3);
  return pci ? pci->busId : "";
}

Link DescribePcieLink(Device& device) {
  // The rate of one PCIe lane, by generation, after the line encoding's
  // overhead.
  constexpr uint64_t kBytesPerSecond[] = {0,
                                          250'000'000,
                                          500'000'000,
                                          984'615'385,
                                          1'969'230'769,
                                          3'938'461'538,
                                          7'562'500'000};
  const Nvml& nvml = device.nvml();
  const auto get = [&](const auto& function) {
    return device.Get<unsigned>(function).value_or(0);
  };
  Link link = {.kind = Link::kPcie,
               .up = true,
               .peer = "host",
               .generation = get(nvml.DeviceGetCurrPcieLinkGeneration),
               .width = get(nvml.DeviceGetCurrPcieLinkWidth),
               .max_generation = get(nvml.DeviceGetMaxPcieLinkGeneration),
               .max_width = get(nvml.DeviceGetMaxPcieLinkWidth)};
  // Uses the maximum generation, because an idle link drops to a lower one and
  // returns to the maximum under load.
  if (link.max_generation < std::size(kBytesPerSecond)) {
    link.peak_bytes_per_s = kBytesPerSecond[link.max_generation] * link.width;
  }
  return link;
}

// Names the other end of an NVLink: "switch", "host", "GPU <index>", a PCI bus
// id, or "" if unknown.
std::string PeerOf(Device& device, unsigned link,
                   const std::map<uint32_t, Device*>& devices) {
  const Nvml& nvml = device.nvml();
  const auto type = device.Get<nvmlIntNvLinkDeviceType_t>(
      nvml.DeviceGetNvLinkRemoteDeviceType, link);
  if (type == NVML_NVLINK_DEVICE_TYPE_SWITCH) return "switch";
  if (type == NVML_NVLINK_DEVICE_TYPE_IBMNPU) return "host";
  const auto pci =
      device.Get<nvmlPciInfo_t>(nvml.DeviceGetNvLinkRemotePciInfo_v2, link);
  if (!pci) return "";
  for (const auto& [index, other] : devices) {
    if (absl::EqualsIgnoreCase(BusIdOf(*other), pci->busId)) {
      return absl::StrCat("GPU ", index);
    }
  }
  return pci->busId;
}

void AddNvlinks(Device& device, const std::map<uint32_t, Device*>& devices,
                std::vector<Link>& links) {
  for (unsigned number = 0; number < NVML_NVLINK_MAX_LINKS; ++number) {
    const auto state = device.Get<nvmlEnableState_t>(
        device.nvml().DeviceGetNvLinkState, number);
    if (!state) continue;
    Link& link = links.emplace_back(
        Link{Link::kNvlink, number, state == NVML_FEATURE_ENABLED});
    if (!link.up) continue;
    link.peer = PeerOf(device, number, devices);
    // Prefer this link's own speed to the speed common to all links. Both are
    // in MB/s.
    Device::Field speeds[] = {{NVML_FI_DEV_NVLINK_GET_SPEED, number},
                              {NVML_FI_DEV_NVLINK_SPEED_MBPS_COMMON}};
    device.Read(absl::MakeSpan(speeds));
    link.peak_bytes_per_s =
        speeds[0].value.value_or(speeds[1].value.value_or(0)) * 1'000'000;
  }
}

}  // namespace

format::PhysicalGpu DescribeGpu(uint32_t index,
                                const std::map<uint32_t, Device*>& devices) {
  Device& device = *devices.at(index);
  const Nvml& nvml = device.nvml();
  format::PhysicalGpu gpu = {.index = index,
                             .uuid = QueryString(device, nvml.DeviceGetUUID),
                             .name = QueryString(device, nvml.DeviceGetName),
                             .bus_id = BusIdOf(device)};
  std::array<char, NVML_SYSTEM_DRIVER_VERSION_BUFFER_SIZE + 1> driver = {};
  if (nvml.SystemGetDriverVersion(driver.data(), driver.size() - 1) ==
      NVML_SUCCESS) {
    gpu.driver = driver.data();
  }
  if (const Link pcie = DescribePcieLink(device); pcie.width != 0) {
    gpu.links.push_back(pcie);
  }
  AddNvlinks(device, devices, gpu.links);
  for (const auto& [other_index, other] : devices) {
    // Bypasses Device::Query, which would mark this GPU as lost if the other
    // one is.
    nvmlGpuTopologyLevel_t level = {};
    if (other != &device && !device.lost() && !other->lost() &&
        nvml.DeviceGetTopologyCommonAncestor(device.handle(), other->handle(),
                                             &level) == NVML_SUCCESS) {
      gpu.neighbours.push_back({other_index, level});
    }
  }
  return gpu;
}

}  // namespace gpuprof::telemetry

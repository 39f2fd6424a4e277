// Computes a kernel's theoretical occupancy from its launch configuration and
// the GPU's limits. Registers, shared memory and block size each limit the
// number of blocks on a multiprocessor, and the lowest limit applies.
#include "analysis/totals/occupancy.h"

#include <algorithm>
#include <array>

namespace gpuprof::analysis {
namespace {

// A warp's registers are allocated in multiples of this number.
constexpr uint64_t kRegisterAllocationUnit = 256;
constexpr double kMaxBlockThreads = 1024;

uint64_t RoundUp(uint64_t value, uint64_t unit) {
  return (value + unit - 1) / unit * unit;
}

double Volume(const std::array<uint32_t, 3>& extent) {
  return static_cast<double>(extent[0]) * extent[1] * extent[2];
}

}  // namespace

std::optional<Occupancy> Occupancy::Of(const format::Kernel& kernel,
                                       const format::Device* device) {
  const double threads = Volume(kernel.block);
  if (device == nullptr || device->warps_per_multiprocessor == 0 ||
      device->multiprocessors == 0 || kernel.registers_per_thread == 0 ||
      threads == 0 || threads > kMaxBlockThreads) {
    return std::nullopt;
  }
  const uint64_t warp_size = device->warp_size;
  const uint64_t warps =
      RoundUp(static_cast<uint64_t>(threads), warp_size) / warp_size;
  // Each warp scheduler has its own part of the register file, and holds whole
  // warps. Compute capability 6.0 has two schedulers, and the others have four.
  const uint64_t schedulers =
      device->compute_major == 6 && device->compute_minor == 0 ? 2 : 4;
  const uint64_t warp_registers =
      RoundUp(kernel.registers_per_thread * warp_size, kRegisterAllocationUnit);
  // Since Ampere, the driver reserves 1 KiB of shared memory for each block,
  // and allocates in units of 128 bytes instead of 256.
  const bool is_ampere_or_later = device->compute_major >= 8;
  const uint64_t shared_bytes =
      RoundUp(uint64_t{kernel.static_shared_bytes} +
                  kernel.dynamic_shared_bytes + (is_ampere_or_later ? 1024 : 0),
              is_ampere_or_later ? 128 : 256);

  // The number of blocks that each resource allows on one multiprocessor.
  std::array<uint64_t, kLimiters> blocks = {};
  blocks[kNone] = UINT64_MAX;
  blocks[kRegisters] = device->registers_per_multiprocessor / schedulers /
                       warp_registers * schedulers / warps;
  blocks[kSharedMemory] =
      shared_bytes == 0
          ? UINT64_MAX
          : device->shared_bytes_per_multiprocessor / shared_bytes;
  blocks[kBlockSize] =
      std::min<uint64_t>(device->warps_per_multiprocessor / warps,
                         device->blocks_per_multiprocessor);
  const auto* limit = std::min_element(blocks.begin(), blocks.end());
  // The kernel did run, so a limit of zero blocks means that an input is wrong.
  if (*limit == 0) return std::nullopt;

  const double max_warps = device->warps_per_multiprocessor;
  const double theoretical = static_cast<double>(*limit * warps) / max_warps;
  return Occupancy{
      theoretical,
      theoretical == 1 ? kNone : static_cast<Limiter>(limit - blocks.begin()),
      std::min(theoretical, Volume(kernel.grid) * static_cast<double>(warps) /
                                device->multiprocessors / max_warps)};
}

}  // namespace gpuprof::analysis

// A table of the per-SM limits of NVIDIA GPUs by compute capability. It fills
// in the limits that a trace lacks, so that reports can compute occupancy.
#include "reader/model/device_limits.h"

#include <cstdint>

namespace gpuprof::reader {
namespace {

// The maximum warps, blocks and shared memory of one SM.
struct Limits {
  uint32_t major;
  uint32_t minor;
  uint32_t warps;
  uint32_t blocks;
  uint32_t shared_kib;
};

// From the CUDA programming guide's table of compute capabilities.
constexpr Limits kLimits[] = {
    {3, 0, 64, 16, 48},   {3, 5, 64, 16, 48},   {5, 0, 64, 32, 64},
    {5, 2, 64, 32, 96},   {5, 3, 64, 32, 64},   {6, 0, 64, 32, 64},
    {6, 1, 64, 32, 96},   {6, 2, 64, 32, 64},   {7, 0, 64, 32, 96},
    {7, 2, 64, 32, 96},   {7, 5, 32, 16, 64},   {8, 0, 64, 32, 164},
    {8, 6, 48, 16, 100},  {8, 7, 48, 16, 164},  {8, 9, 48, 24, 100},
    {9, 0, 64, 32, 228},  {10, 0, 64, 32, 228}, {10, 3, 64, 32, 228},
    {11, 0, 48, 24, 228}, {12, 0, 48, 24, 100}, {12, 1, 48, 24, 100}};
constexpr uint32_t kRegisters = 65536;  // Per SM, for all of the above.

}  // namespace

void FillInLimits(format::Device& device) {
  // AMD's architecture numbers look like compute capabilities, but are not.
  if (device.vendor != format::Vendor::kNvidia) return;
  const auto fill = [](uint32_t& field, uint32_t value) {
    if (field == 0) field = value;
  };
  for (const Limits& limits : kLimits) {
    if (limits.major != device.compute_major) continue;
    if (limits.minor != device.compute_minor) continue;
    fill(device.warps_per_multiprocessor, limits.warps);
    fill(device.blocks_per_multiprocessor, limits.blocks);
    fill(device.registers_per_multiprocessor, kRegisters);
    fill(device.shared_bytes_per_multiprocessor, limits.shared_kib * 1024);
  }
}

}  // namespace gpuprof::reader

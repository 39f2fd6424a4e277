// Tests the theoretical occupancy of kernels. The expected values come from
// NVIDIA's calculator, cuda_occupancy.h, which needs no GPU.
#include "analysis/totals/occupancy.h"

#include <cuda_occupancy.h>
#include <gtest/gtest.h>

#include <utility>

#include "reader/model/device_limits.h"

namespace gpuprof::analysis {
namespace {

// Returns the occupancy by NVIDIA's calculator, or zero if the kernel cannot
// run on the device.
double NvidiasOccupancy(const format::Device& device, int threads,
                        int registers, size_t shared_bytes) {
  cudaOccDeviceProp limits;
  limits.computeMajor = static_cast<int>(device.compute_major);
  limits.computeMinor = static_cast<int>(device.compute_minor);
  limits.maxThreadsPerBlock = 1024;
  limits.maxThreadsPerMultiprocessor =
      static_cast<int>(device.warps_per_multiprocessor * 32);
  limits.regsPerBlock = limits.regsPerMultiprocessor = 65536;
  limits.warpSize = 32;
  limits.sharedMemPerBlock = limits.sharedMemPerBlockOptin = size_t{48} << 10;
  limits.sharedMemPerMultiprocessor = device.shared_bytes_per_multiprocessor;
  limits.reservedSharedMemPerBlock = device.compute_major >= 8 ? 1024 : 0;
  limits.numSms = 1;
  cudaOccFuncAttributes kernel;
  kernel.maxThreadsPerBlock = 1024;
  kernel.numRegs = registers;
  const cudaOccDeviceState state;
  cudaOccResult result = {};
  EXPECT_EQ(cudaOccMaxActiveBlocksPerMultiprocessor(
                &result, &limits, &kernel, &state, threads, shared_bytes),
            CUDA_OCC_SUCCESS);
  const int warps =
      result.activeBlocksPerMultiprocessor * ((threads + 31) / 32);
  return static_cast<double>(warps) / device.warps_per_multiprocessor;
}

void ExpectSameAsNvidia(const format::Device& device, uint32_t threads,
                        uint32_t registers) {
  for (const uint32_t shared : {0, 1, 3000, 12'289, 33'000, 47'000}) {
    const double expected = NvidiasOccupancy(
        device, static_cast<int>(threads), static_cast<int>(registers), shared);
    if (expected == 0) continue;
    const format::Kernel kernel = {.block = {threads, 1, 1},
                                   .registers_per_thread = registers,
                                   .dynamic_shared_bytes = shared};
    ASSERT_EQ(Occupancy::Of(kernel, &device).value_or(Occupancy()).theoretical,
              expected)
        << device.compute_major << '.' << device.compute_minor << ": "
        << threads << " threads, " << registers << " registers, " << shared
        << " bytes";
  }
}

TEST(Occupancy, EqualsNvidiasCalculator) {
  for (const auto& [major, minor] :
       std::initializer_list<std::pair<uint32_t, uint32_t>>{{3, 5},
                                                            {5, 0},
                                                            {5, 2},
                                                            {6, 0},
                                                            {6, 1},
                                                            {7, 0},
                                                            {7, 5},
                                                            {8, 0},
                                                            {8, 6},
                                                            {8, 7},
                                                            {8, 9},
                                                            {9, 0},
                                                            {10, 0},
                                                            {10, 3},
                                                            {11, 0},
                                                            {12, 0},
                                                            {12, 1}}) {
    format::Device device = {
        .compute_major = major, .compute_minor = minor, .multiprocessors = 1};
    reader::FillInLimits(device);
    // Kernels that cannot run are skipped, so check that not all of them are.
    ASSERT_GT(NvidiasOccupancy(device, 256, 128, 47'000), 0);
    for (const uint32_t threads :
         {1, 32, 33, 64, 96, 128, 200, 256, 544, 1024}) {
      for (const uint32_t registers :
           {8, 32, 33, 40, 47, 64, 72, 128, 168, 255}) {
        ASSERT_NO_FATAL_FAILURE(ExpectSameAsNvidia(device, threads, registers));
      }
    }
  }
}

TEST(Occupancy, IsUnknownWithoutDeviceLimitsOrBlockSize) {
  format::Device device = {.compute_major = 8, .multiprocessors = 108};
  const format::Kernel kernel = {.block = {128, 1, 1},
                                 .registers_per_thread = 32};
  EXPECT_FALSE(Occupancy::Of(kernel, nullptr));
  EXPECT_FALSE(Occupancy::Of(kernel, &device));
  reader::FillInLimits(device);
  EXPECT_TRUE(Occupancy::Of(kernel, &device));
  EXPECT_FALSE(Occupancy::Of({}, &device));
}

}  // namespace
}  // namespace gpuprof::analysis

#ifndef GPUPROF_TESTS_GPU_GPU_TEST_H_
#define GPUPROF_TESTS_GPU_GPU_TEST_H_

#include <cuda_runtime.h>

#include <cstdint>
#include <cstdlib>

#include "gpuprof/gpuprof.hpp"
#include "support/read_back.h"

namespace gpuprof::test {

// A real machine may lack what a test needs. On the simulator a skip would
// hide a fault, and so it fails.
class GpuTest : public FolderTest {
 protected:
  void SetUp() override {
    FolderTest::SetUp();
    if (cudaGetDeviceCount(&gpus_) != cudaSuccess || gpus_ == 0) {
      GTEST_SKIP() << "there is no GPU";
    }
  }

  void TearDown() override {
    EXPECT_FALSE(IsSkipped() && !may_skip_) << "the simulator has all it needs";
    stop();
    FolderTest::TearDown();
  }

  // As in 12040, or zero on a real machine.
  static int64_t SimulatedCuda() {
    const char* version = std::getenv("NVSIM_DRIVER_VERSION");
    return version == nullptr ? 0 : std::strtoll(version, nullptr, 10);
  }

  int gpus_ = 0;
  bool may_skip_ = SimulatedCuda() == 0;
};

}  // namespace gpuprof::test

#endif  // GPUPROF_TESTS_GPU_GPU_TEST_H_

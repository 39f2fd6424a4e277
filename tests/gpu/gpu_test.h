// The GoogleTest fixture for the tests in tests/gpu, which record CUDA work
// both on a real GPU and on the simulator.
#ifndef GPUPROF_TESTS_GPU_GPU_TEST_H_
#define GPUPROF_TESTS_GPU_GPU_TEST_H_

#include <cuda_runtime.h>

#include <cstdint>
#include <cstdlib>

#include "gpuprof/gpuprof.hpp"
#include "support/read_back.h"

namespace gpuprof::test {

// Skips the test if the machine has no GPU. A real machine may lack what a test
// needs, but on the simulator a skip would hide a bug, so there a skip fails
// the test.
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

  // Returns the simulated CUDA version, such as 12040 for 12.4, or zero on a
  // real machine.
  static int64_t SimulatedCuda() {
    const char* version = std::getenv("NVSIM_DRIVER_VERSION");
    return version == nullptr ? 0 : std::strtoll(version, nullptr, 10);
  }

  int gpus_ = 0;
  // Whether a skip is acceptable. A fixture that needs a feature that the
  // simulator lacks sets this to true.
  bool may_skip_ = SimulatedCuda() == 0;
};

}  // namespace gpuprof::test

#endif  // GPUPROF_TESTS_GPU_GPU_TEST_H_

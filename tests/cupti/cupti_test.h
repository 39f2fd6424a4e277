// The fixture for the tests in this folder, which cover the CUPTI source: the
// part of gpuprof that records CUDA. They record through libgpuprof.so against
// the simulator in tests/sim, whose kernels have exactly known durations. CTest
// runs them once per simulated CUDA version.
//
// Each test runs in a temporary folder. Start() records to the file kTrace with
// the options in options_; both come from FolderTest.
#ifndef GPUPROF_TESTS_CUPTI_CUPTI_TEST_H_
#define GPUPROF_TESTS_CUPTI_CUPTI_TEST_H_

#include <dlfcn.h>

#include <cstdlib>
#include <string>

#include "gpuprof/gpuprof.hpp"
#include "sim/machine.h"
#include "support/read_back.h"

namespace gpuprof::test {

// Every test also checks gpuprof's use of CUPTI, because the simulator ends the
// process when a caller breaks a rule of CUPTI's API.
class CuptiTest : public FolderTest {
 protected:
  // The duration of a kernel with one block.
  static constexpr int64_t kKernelNs =
      nvsim::kKernelBaseNs + nvsim::kNsPerBlock;
  // The number of blocks that make a kernel run for one second.
  static constexpr int kBlocksPerSecond = 1'000'000'000 / nvsim::kNsPerBlock;

  void TearDown() override {
    stop();
    FolderTest::TearDown();
  }

  void Start() { ASSERT_TRUE(start(options_).ok()); }

  static void Launch(const std::string& name = "kernel", int blocks = 1) {
    nvsim::Launch(nvsim::ApiCall("cudaLaunchKernel_v7000"),
                  {.name = name, .grid = {blocks, 1, 1}}, 0);
  }

  // Launches the kernel `name`, each time inside a scope of the same name.
  static void LaunchInScope(const std::string& name, int times = 1) {
    for (int i = 0; i < times; ++i) {
      GPUPROF_SCOPE_DYNAMIC(name);
      Launch(name);
    }
  }

  // Launches the kernel "stuck", which runs for an hour.
  static void LaunchStuck(uint32_t stream = 0) {
    nvsim::Launch(nvsim::ApiCall("cudaLaunchKernel_v7000"),
                  {.name = "stuck", .grid = {kBlocksPerSecond, 3600, 1}},
                  stream);
  }

  // Captures a graph of `kernels` kernels named "node", and returns its id.
  static uint32_t CaptureGraph(uint32_t stream, int kernels) {
    nvsim::BeginCapture(nvsim::ApiCall("cudaStreamBeginCapture_v10000"),
                        stream);
    for (int i = 0; i < kernels; ++i) {
      nvsim::Launch(nvsim::ApiCall("cudaLaunchKernel_v7000"), {.name = "node"},
                    stream);
    }
    return nvsim::EndCapture(nvsim::ApiCall("cudaStreamEndCapture_v10000"),
                             stream);
  }

  // Launches the graph inside a scope named `scope`.
  static void ReplayInScope(const char* scope, uint32_t graph,
                            uint32_t stream) {
    GPUPROF_SCOPE_DYNAMIC(scope);
    nvsim::LaunchGraph(nvsim::ApiCall("cudaGraphLaunch_v10000"), graph, stream);
  }

  // Returns how many finished kernels of this name the trace has so far.
  static int64_t FinishedKernels(const std::string& name) {
    const auto kernels = RowsByName(kTrace, "kernels");
    return kernels.contains(name) ? kernels.at(name)["count"] : 0;
  }

  // Calls a function of the simulated CUPTI directly, as another tool would.
  // Returns its CUptiResult, which is 0 for success.
  template <typename... Arguments>
  static int CallCupti(const char* function, Arguments... arguments) {
    void* cupti = dlopen(
        CudaVersion() < 13000 ? "libcupti.so.12" : "libcupti.so.13", RTLD_NOW);
    return reinterpret_cast<int (*)(Arguments...)>(dlsym(cupti, function))(
        arguments...);
  }

  static void Synchronize() {
    nvsim::SynchronizeDevice(nvsim::ApiCall("cudaDeviceSynchronize_v3020"));
  }

  // Expects the trace to have `kernels` launches from LaunchInScope(name), all
  // attributed to that scope.
  static void ExpectInScope(const std::string& name, int64_t kernels) {
    const Row scope = RowsByName(kTrace, "scopes").at(name);
    EXPECT_EQ(scope["gpu_ops"], kernels) << name;
    EXPECT_EQ(scope["gpu_ns"], kernels * kKernelNs) << name;
    EXPECT_EQ(RowsByName(kTrace, "kernels").at(name)["count"], kernels) << name;
  }

  // Returns the CUDA version of the simulated driver and CUPTI, such as 12040
  // for 12.4.
  static int64_t CudaVersion() {
    return nvsim::GetEnvInt("NVSIM_DRIVER_VERSION", 0);
  }

  // While other threads may read the environment, use this only on a variable
  // that is already set. Adding a variable can reallocate `environ`.
  static void SetEnv(const char* variable, const char* value) {
    setenv(variable, value, 1);
  }
};

}  // namespace gpuprof::test

#endif  // GPUPROF_TESTS_CUPTI_CUPTI_TEST_H_

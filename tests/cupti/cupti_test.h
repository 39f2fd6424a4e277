#ifndef GPUPROF_TESTS_CUPTI_CUPTI_TEST_H_
#define GPUPROF_TESTS_CUPTI_CUPTI_TEST_H_

#include <dlfcn.h>

#include <cstdlib>
#include <string>

#include "gpuprof/gpuprof.hpp"
#include "sim/machine.h"
#include "support/read_back.h"

namespace gpuprof::test {

// The simulator ends the process if gpuprof breaks one of CUPTI's rules.
class CuptiTest : public FolderTest {
 protected:
  static constexpr int64_t kKernelNs =
      nvsim::kKernelBaseNs + nvsim::kNsPerBlock;
  static constexpr int kBlocksASecond = 1'000'000'000 / nvsim::kNsPerBlock;

  void TearDown() override {
    stop();
    FolderTest::TearDown();
  }

  void Start() { ASSERT_TRUE(start(options_).ok()); }

  static void Launch(const std::string& name = "kernel", int blocks = 1) {
    nvsim::Launch(nvsim::Call("cudaLaunchKernel_v7000"),
                  {.name = name, .grid = {blocks, 1, 1}}, 0);
  }

  // Launches `name` in a scope of that name.
  static void LaunchInScope(const std::string& name, int times = 1) {
    for (int i = 0; i < times; ++i) {
      GPUPROF_SCOPE_DYNAMIC(name);
      Launch(name);
    }
  }

  // On a stream of its own, if one is given. It runs for an hour.
  static void LaunchStuck(uint32_t stream = 0) {
    nvsim::Launch(nvsim::Call("cudaLaunchKernel_v7000"),
                  {.name = "stuck", .grid = {kBlocksASecond, 3600, 1}}, stream);
  }

  static uint32_t CaptureGraph(uint32_t stream, int kernels) {
    nvsim::BeginCapture(nvsim::Call("cudaStreamBeginCapture_v10000"), stream);
    for (int i = 0; i < kernels; ++i) {
      nvsim::Launch(nvsim::Call("cudaLaunchKernel_v7000"), {.name = "node"},
                    stream);
    }
    return nvsim::EndCapture(nvsim::Call("cudaStreamEndCapture_v10000"),
                             stream);
  }

  static void ReplayInScope(const char* scope, uint32_t graph,
                            uint32_t stream) {
    GPUPROF_SCOPE_DYNAMIC(scope);
    nvsim::LaunchGraph(nvsim::Call("cudaGraphLaunch_v10000"), graph, stream);
  }

  static int64_t FinishedKernels(const std::string& name) {
    const auto kernels = RowsByName(kTrace, "kernels");
    return kernels.contains(name) ? kernels.at(name)["count"] : 0;
  }

  // A function of the simulated CUPTI, for a test that plays another tool.
  template <typename... Arguments>
  static int CallCupti(const char* function, Arguments... arguments) {
    void* cupti =
        dlopen(Cuda() < 13000 ? "libcupti.so.12" : "libcupti.so.13", RTLD_NOW);
    return reinterpret_cast<int (*)(Arguments...)>(dlsym(cupti, function))(
        arguments...);
  }

  static void Synchronize() {
    nvsim::SynchronizeDevice(nvsim::Call("cudaDeviceSynchronize_v3020"));
  }

  static void ExpectInScope(const std::string& name, int64_t kernels) {
    const Row scope = RowsByName(kTrace, "scopes").at(name);
    EXPECT_EQ(scope["gpu_ops"], kernels) << name;
    EXPECT_EQ(scope["gpu_ns"], kernels * kKernelNs) << name;
    EXPECT_EQ(RowsByName(kTrace, "kernels").at(name)["count"], kernels) << name;
  }

  // As in 12040. The simulated driver and CUPTI are of the same CUDA.
  static int64_t Cuda() { return nvsim::Setting("NVSIM_DRIVER_VERSION", 0); }

  // While other threads read the environment, only a variable that is set
  // already may be changed.
  static void Set(const char* variable, const char* value) {
    setenv(variable, value, 1);
  }
};

}  // namespace gpuprof::test

#endif  // GPUPROF_TESTS_CUPTI_CUPTI_TEST_H_

// Launches kernels, copies and graphs with known counts and durations, for the
// checks that run on a real GPU; see workloads.h. It uses the CUDA driver API
// and embedded PTX, so that it builds without nvcc.
#include "gpu/bundle/workloads.h"

#include <cuda.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <thread>
#include <vector>

#include "sim/machine.h"

#define CHECK_CUDA(call) Check(call, #call)

namespace {

constexpr char kPtxHead[] = R"(
.version 7.0
.target sm_70
.address_size 64
.visible .entry empty(.param .u64 unused) { ret; }
)";

// The PTX of a kernel that spins for `duration` nanoseconds, from its parameter
// list on. SetUpGpu puts a kernel name in front of it.
constexpr char kPtxSpin[] = R"((.param .u64 duration) {
  .reg .u64 %now, %end;
  .reg .pred %early;
  ld.param.u64 %end, [duration];
  mov.u64 %now, %globaltimer;
  add.u64 %end, %end, %now;
spin:
  mov.u64 %now, %globaltimer;
  setp.lt.u64 %early, %now, %end;
  @%early bra spin;
  ret;
}
)";

struct Gpu {
  bool is_simulated = false;
  CUcontext context = nullptr;
  CUfunction empty = nullptr;
  CUfunction work = nullptr;
  CUfunction stuck = nullptr;
  std::array<CUstream, 4> streams = {};
  CUgraphExec graph = nullptr;
} gpu;

void Check(CUresult result, const char* call) {
  if (result == CUDA_SUCCESS) return;
  std::fprintf(stderr, "%s failed with CUDA error %d\n", call, result);
  std::_Exit(1);
}

void Launch(CUfunction kernel, CUstream stream, unsigned blocks_x,
            unsigned blocks_y, int64_t argument) {
  std::array<void*, 1> arguments = {&argument};
  CHECK_CUDA(cuLaunchKernel(kernel, blocks_x, blocks_y, 1, 1, 1, 1, 0, stream,
                            arguments.data(), nullptr));
}

// Launches a kernel that runs for `duration_ns`. A real kernel spins for that
// long. The simulator executes no code and derives the duration from the number
// of blocks, so there the grid has that many blocks, in kRows rows.
void LaunchFor(CUfunction kernel, int64_t duration_ns) {
  constexpr int64_t kRows = 100;
  const int64_t blocks = (duration_ns - int64_t{nvsim::kKernelBaseNs}) /
                         int64_t{nvsim::kNsPerBlock};
  Launch(kernel, gpu.streams[0], gpu.is_simulated ? blocks / kRows : 1,
         gpu.is_simulated ? kRows : 1, duration_ns);
}

}  // namespace

bool SetUpGpu() {
  static const std::string kPtx = std::string(kPtxHead) +
                                  ".visible .entry work" + kPtxSpin +
                                  ".visible .entry stuck" + kPtxSpin;
  CUdevice device = 0;
  CUmodule module = nullptr;
  std::array<char, 256> name = {};
  CHECK_CUDA(cuInit(0));
  CHECK_CUDA(cuDeviceGet(&device, 0));
  CHECK_CUDA(cuDeviceGetName(name.data(), name.size(), device));
  CHECK_CUDA(cuDevicePrimaryCtxRetain(&gpu.context, device));
  CHECK_CUDA(cuCtxSetCurrent(gpu.context));
  CHECK_CUDA(cuModuleLoadData(&module, kPtx.c_str()));
  CHECK_CUDA(cuModuleGetFunction(&gpu.empty, module, "empty"));
  CHECK_CUDA(cuModuleGetFunction(&gpu.work, module, "work"));
  CHECK_CUDA(cuModuleGetFunction(&gpu.stuck, module, "stuck"));
  for (CUstream& stream : gpu.streams) {
    CHECK_CUDA(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
  }
  gpu.is_simulated = name.data() == std::string("Simulated GPU");
  return gpu.is_simulated;
}

void Synchronize() { CHECK_CUDA(cuCtxSynchronize()); }

void LaunchEmpty(int threads, int launches_per_thread, int blocks) {
  const auto launch = [=](CUstream stream) {
    CHECK_CUDA(cuCtxSetCurrent(gpu.context));
    for (int i = 0; i < launches_per_thread; ++i) {
      Launch(gpu.empty, stream, blocks, 1, 0);
    }
    CHECK_CUDA(cuStreamSynchronize(stream));
  };
  std::vector<std::jthread> others;
  for (int i = 1; i < threads; ++i) {
    others.emplace_back(launch, gpu.streams.at(i));
  }
  launch(gpu.streams[0]);
}

void LaunchWork(int64_t duration_ns) { LaunchFor(gpu.work, duration_ns); }

void LaunchStuck(int64_t duration_ns) { LaunchFor(gpu.stuck, duration_ns); }

void CopyToGpu(int64_t bytes) {
  const std::vector<char> source(bytes);
  CUdeviceptr target = 0;
  CHECK_CUDA(cuMemAlloc(&target, bytes));
  CHECK_CUDA(cuMemcpyHtoD(target, source.data(), bytes));
}

void CaptureGraph(int kernels) {
  CUstream stream = gpu.streams[0];
  CUgraph graph = nullptr;
  CHECK_CUDA(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
  for (int i = 0; i < kernels; ++i) Launch(gpu.empty, stream, 1, 1, 0);
  CHECK_CUDA(cuStreamEndCapture(stream, &graph));
  CHECK_CUDA(cuGraphInstantiateWithFlags(&gpu.graph, graph, 0));
}

void ReplayGraph(int times) {
  for (int i = 0; i < times; ++i) {
    CHECK_CUDA(cuGraphLaunch(gpu.graph, gpu.streams[0]));
  }
  CHECK_CUDA(cuStreamSynchronize(gpu.streams[0]));
}

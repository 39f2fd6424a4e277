// The runtime functions that the samples and tests call, and those that nvcc
// calls for them.
#include <cuda_runtime_api.h>

#include <map>
#include <string>

#include "sim/machine.h"

using nvsim::Call;

namespace {

struct Configuration {
  dim3 grid;
  dim3 block;
  size_t shared = 0;
  cudaStream_t stream = nullptr;
};
thread_local Configuration pushed;

std::map<const void*, std::string>& KernelNames() {
  static auto* names = new std::map<const void*, std::string>;
  return *names;
}

// Handles are the machine's ids.
uint32_t Id(const void* handle) { return reinterpret_cast<uintptr_t>(handle); }

template <typename Handle>
cudaError_t Give(Handle* handle, uintptr_t id) {
  *handle = reinterpret_cast<Handle>(id);  // NOLINT(performance-no-int-to-ptr)
  return cudaSuccess;
}

cudaError_t JustRecord(const char* name) {
  const Call call(name);
  return cudaSuccess;
}

std::array<int, 3> Extent(dim3 size) {
  return {static_cast<int>(size.x), static_cast<int>(size.y),
          static_cast<int>(size.z)};
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name,bugprone-reserved-identifier,google-runtime-int)
extern "C" {

void** __cudaRegisterFatBinary(void* /*binary*/) {
  static void* handle = nullptr;
  return &handle;
}
void __cudaRegisterFatBinaryEnd(void** /*handle*/) {}
void __cudaUnregisterFatBinary(void** /*handle*/) {}
char __cudaInitModule(void** /*handle*/) { return 1; }

// The arguments after these do not matter here.
void __cudaRegisterFunction(void** /*handle*/, const char* stub,
                            char* /*function*/, const char* name) {
  KernelNames()[stub] = name;
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared,
                                     cudaStream_t stream) {
  pushed = {grid, block, shared, stream};
  return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* shared,
                                       cudaStream_t* stream) {
  *grid = pushed.grid;
  *block = pushed.block;
  *shared = pushed.shared;
  *stream = pushed.stream;
  return cudaSuccess;
}

cudaError_t cudaLaunchKernel(const void* stub, dim3 grid, dim3 block,
                             void** /*arguments*/, size_t shared,
                             cudaStream_t stream) {
  nvsim::Launch(Call("cudaLaunchKernel_v7000"),
                {.name = KernelNames().at(stub),
                 .grid = Extent(grid),
                 .block = Extent(block),
                 .dynamic_shared = static_cast<int>(shared)},
                Id(stream));
  return cudaSuccess;
}

// CUDA 13's nvcc launches through these two.
cudaError_t __cudaGetKernel(const void** kernel, const void* stub) {
  *kernel = stub;
  return cudaSuccess;
}

cudaError_t __cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block,
                               void** arguments, size_t shared,
                               cudaStream_t stream) {
  return cudaLaunchKernel(kernel, grid, block, arguments, shared, stream);
}

const char* cudaGetErrorString(cudaError_t /*error*/) {
  return "simulated error";
}

cudaError_t cudaGetLastError() { return JustRecord("cudaGetLastError_v3020"); }

cudaError_t cudaGetDeviceCount(int* count) {
  const Call call("cudaGetDeviceCount_v3020");
  *count = nvsim::DeviceCount();
  return *count == 0 ? cudaErrorNoDevice : cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
  const Call call("cudaSetDevice_v3020");
  if (device >= nvsim::DeviceCount()) return cudaErrorInvalidDevice;
  nvsim::SetDevice(device);
  return cudaSuccess;
}

cudaError_t cudaDeviceCanAccessPeer(int* can, int device, int peer) {
  *can = device != peer ? 1 : 0;
  return JustRecord("cudaDeviceCanAccessPeer_v4000");
}

cudaError_t cudaDeviceEnablePeerAccess(int /*peer*/, unsigned /*flags*/) {
  return JustRecord("cudaDeviceEnablePeerAccess_v4000");
}

cudaError_t cudaProfilerStart() {
  const Call call("cudaProfilerStart_v4000");
  return JustRecord("cuProfilerStart");
}

cudaError_t cudaProfilerStop() {
  const Call call("cudaProfilerStop_v4000");
  return JustRecord("cuProfilerStop");
}

cudaError_t cudaDeviceSynchronize() {
  nvsim::SynchronizeDevice(Call("cudaDeviceSynchronize_v3020"));
  return cudaSuccess;
}

cudaError_t cudaDeviceReset() {
  const Call call("cudaDeviceReset_v3020");
  nvsim::ResetDevice();
  return cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  const Call call("cudaStreamCreateWithFlags_v5000");
  return Give(stream, nvsim::CreateStream(flags == cudaStreamNonBlocking));
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  nvsim::SynchronizeStream(Call("cudaStreamSynchronize_v3020"), Id(stream));
  return cudaSuccess;
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event,
                                unsigned /*flags*/) {
  nvsim::WaitForEvent(Call("cudaStreamWaitEvent_v3020"), Id(event), Id(stream));
  return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) {
  const Call call("cudaEventCreateWithFlags_v3020");
  return Give(event, nvsim::CreateEvent());
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  nvsim::RecordEvent(Call("cudaEventRecord_v3020"), Id(event), Id(stream));
  return cudaSuccess;
}

cudaError_t cudaMalloc(void** address, size_t bytes) {
  *address = nvsim::Allocate(Call("cudaMalloc_v3020"), bytes, nvsim::kDevice);
  return cudaSuccess;
}

// The simulated GPUs never run short.
cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  *free = *total = size_t{16} << 30;
  return JustRecord("cudaMemGetInfo_v3020");
}

cudaError_t cudaHostAlloc(void** address, size_t bytes, unsigned /*flags*/) {
  *address =
      nvsim::Allocate(Call("cudaHostAlloc_v3020"), bytes, nvsim::kPinned);
  return cudaSuccess;
}

cudaError_t cudaMallocManaged(void** address, size_t bytes,
                              unsigned /*flags*/) {
  *address =
      nvsim::Allocate(Call("cudaMallocManaged_v6000"), bytes, nvsim::kManaged);
  return cudaSuccess;
}

cudaError_t cudaFree(void* address) {
  nvsim::Free(Call("cudaFree_v3020"), address);
  return cudaSuccess;
}

cudaError_t cudaMemcpy(void* to, const void* from, size_t bytes,
                       cudaMemcpyKind /*kind*/) {
  nvsim::Copy(Call("cudaMemcpy_v3020"), to, from, bytes, 0, false);
  return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes,
                            cudaMemcpyKind /*kind*/, cudaStream_t stream) {
  nvsim::Copy(Call("cudaMemcpyAsync_v3020"), to, from, bytes, Id(stream), true);
  return cudaSuccess;
}

cudaError_t cudaMemcpyPeerAsync(void* to, int /*to_device*/, const void* from,
                                int /*from_device*/, size_t bytes,
                                cudaStream_t stream) {
  nvsim::Copy(Call("cudaMemcpyPeerAsync_v4000"), to, from, bytes, Id(stream),
              true);
  return cudaSuccess;
}

cudaError_t cudaMemset(void* to, int value, size_t bytes) {
  nvsim::Fill(Call("cudaMemset_v3020"), to, value, bytes, 0);
  return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void* to, int value, size_t bytes,
                            cudaStream_t stream) {
  nvsim::Fill(Call("cudaMemsetAsync_v3020"), to, value, bytes, Id(stream));
  return cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream,
                                   cudaStreamCaptureMode /*mode*/) {
  nvsim::BeginCapture(Call("cudaStreamBeginCapture_v10000"), Id(stream));
  return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  const Call call("cudaStreamEndCapture_v10000");
  return Give(graph, nvsim::EndCapture(call, Id(stream)));
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph,
                                 unsigned long long /*flags*/) {
  const Call call("cudaGraphInstantiate_v12000");
  return Give(executable, Id(graph));
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  nvsim::LaunchGraph(Call("cudaGraphLaunch_v10000"), Id(executable),
                     Id(stream));
  return cudaSuccess;
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name,bugprone-reserved-identifier,google-runtime-int)

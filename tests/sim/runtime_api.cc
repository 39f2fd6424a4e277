// The entry points of the simulated libcudart: the CUDA runtime functions that
// the samples and tests call, and those that nvcc's generated code calls. They
// forward to the simulated GPUs of machine.h.
#include <cuda_runtime_api.h>

#include <map>
#include <string>

#include "sim/machine.h"

using nvsim::ApiCall;

namespace {

// The arguments of <<<...>>>, which nvcc's code pushes before a launch.
struct Configuration {
  dim3 grid;
  dim3 block;
  size_t shared = 0;
  cudaStream_t stream = nullptr;
};
thread_local Configuration pushed;

// Kernel names by the address of the host stub.
std::map<const void*, std::string>& KernelNames() {
  static auto* names = new std::map<const void*, std::string>;
  return *names;
}

// A CUDA handle is the simulator's integer id, cast to a pointer.
uint32_t Id(const void* handle) { return reinterpret_cast<uintptr_t>(handle); }

template <typename Handle>
cudaError_t ReturnHandle(Handle* handle, uintptr_t id) {
  *handle = reinterpret_cast<Handle>(id);  // NOLINT(performance-no-int-to-ptr)
  return cudaSuccess;
}

cudaError_t RecordCallOnly(const char* name) {
  const ApiCall call(name);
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

// The real function has more parameters, which the simulator does not need.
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
  nvsim::Launch(ApiCall("cudaLaunchKernel_v7000"),
                {.name = KernelNames().at(stub),
                 .grid = Extent(grid),
                 .block = Extent(block),
                 .dynamic_shared = static_cast<int>(shared)},
                Id(stream));
  return cudaSuccess;
}

// CUDA 13's nvcc launches kernels through the next two functions.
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

cudaError_t cudaGetLastError() {
  return RecordCallOnly("cudaGetLastError_v3020");
}

cudaError_t cudaGetDeviceCount(int* count) {
  const ApiCall call("cudaGetDeviceCount_v3020");
  *count = nvsim::DeviceCount();
  return *count == 0 ? cudaErrorNoDevice : cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
  const ApiCall call("cudaSetDevice_v3020");
  if (device >= nvsim::DeviceCount()) return cudaErrorInvalidDevice;
  nvsim::SetDevice(device);
  return cudaSuccess;
}

cudaError_t cudaDeviceCanAccessPeer(int* can, int device, int peer) {
  *can = device != peer ? 1 : 0;
  return RecordCallOnly("cudaDeviceCanAccessPeer_v4000");
}

cudaError_t cudaDeviceEnablePeerAccess(int /*peer*/, unsigned /*flags*/) {
  return RecordCallOnly("cudaDeviceEnablePeerAccess_v4000");
}

cudaError_t cudaProfilerStart() {
  const ApiCall call("cudaProfilerStart_v4000");
  return RecordCallOnly("cuProfilerStart");
}

cudaError_t cudaProfilerStop() {
  const ApiCall call("cudaProfilerStop_v4000");
  return RecordCallOnly("cuProfilerStop");
}

cudaError_t cudaDeviceSynchronize() {
  nvsim::SynchronizeDevice(ApiCall("cudaDeviceSynchronize_v3020"));
  return cudaSuccess;
}

cudaError_t cudaDeviceReset() {
  const ApiCall call("cudaDeviceReset_v3020");
  nvsim::ResetDevice();
  return cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  const ApiCall call("cudaStreamCreateWithFlags_v5000");
  return ReturnHandle(stream,
                      nvsim::CreateStream(flags == cudaStreamNonBlocking));
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  nvsim::SynchronizeStream(ApiCall("cudaStreamSynchronize_v3020"), Id(stream));
  return cudaSuccess;
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event,
                                unsigned /*flags*/) {
  nvsim::WaitForEvent(ApiCall("cudaStreamWaitEvent_v3020"), Id(event),
                      Id(stream));
  return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) {
  const ApiCall call("cudaEventCreateWithFlags_v3020");
  return ReturnHandle(event, nvsim::CreateEvent());
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  nvsim::RecordEvent(ApiCall("cudaEventRecord_v3020"), Id(event), Id(stream));
  return cudaSuccess;
}

cudaError_t cudaMalloc(void** address, size_t bytes) {
  *address =
      nvsim::Allocate(ApiCall("cudaMalloc_v3020"), bytes, nvsim::kDevice);
  return cudaSuccess;
}

// The simulated GPUs never run out of memory.
cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  *free = *total = size_t{16} << 30;
  return RecordCallOnly("cudaMemGetInfo_v3020");
}

cudaError_t cudaHostAlloc(void** address, size_t bytes, unsigned /*flags*/) {
  *address =
      nvsim::Allocate(ApiCall("cudaHostAlloc_v3020"), bytes, nvsim::kPinned);
  return cudaSuccess;
}

cudaError_t cudaMallocManaged(void** address, size_t bytes,
                              unsigned /*flags*/) {
  *address = nvsim::Allocate(ApiCall("cudaMallocManaged_v6000"), bytes,
                             nvsim::kManaged);
  return cudaSuccess;
}

cudaError_t cudaFree(void* address) {
  nvsim::Free(ApiCall("cudaFree_v3020"), address);
  return cudaSuccess;
}

cudaError_t cudaMemcpy(void* to, const void* from, size_t bytes,
                       cudaMemcpyKind /*kind*/) {
  nvsim::Copy(ApiCall("cudaMemcpy_v3020"), to, from, bytes, 0, false);
  return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes,
                            cudaMemcpyKind /*kind*/, cudaStream_t stream) {
  nvsim::Copy(ApiCall("cudaMemcpyAsync_v3020"), to, from, bytes, Id(stream),
              true);
  return cudaSuccess;
}

cudaError_t cudaMemcpyPeerAsync(void* to, int /*to_device*/, const void* from,
                                int /*from_device*/, size_t bytes,
                                cudaStream_t stream) {
  nvsim::Copy(ApiCall("cudaMemcpyPeerAsync_v4000"), to, from, bytes, Id(stream),
              true);
  return cudaSuccess;
}

cudaError_t cudaMemset(void* to, int value, size_t bytes) {
  nvsim::Fill(ApiCall("cudaMemset_v3020"), to, value, bytes, 0);
  return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void* to, int value, size_t bytes,
                            cudaStream_t stream) {
  nvsim::Fill(ApiCall("cudaMemsetAsync_v3020"), to, value, bytes, Id(stream));
  return cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream,
                                   cudaStreamCaptureMode /*mode*/) {
  nvsim::BeginCapture(ApiCall("cudaStreamBeginCapture_v10000"), Id(stream));
  return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  const ApiCall call("cudaStreamEndCapture_v10000");
  return ReturnHandle(graph, nvsim::EndCapture(call, Id(stream)));
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph,
                                 unsigned long long /*flags*/) {
  nvsim::InstantiateGraph(ApiCall("cudaGraphInstantiate_v12000"), Id(graph));
  return ReturnHandle(executable, Id(graph));
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  nvsim::LaunchGraph(ApiCall("cudaGraphLaunch_v10000"), Id(executable),
                     Id(stream));
  return cudaSuccess;
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name,bugprone-reserved-identifier,google-runtime-int)

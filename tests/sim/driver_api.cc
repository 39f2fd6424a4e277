// The driver functions that gpuprof, its doctor and the bundle call.
#include <cuda.h>

#include <cstdio>
#include <cstdlib>
#include <string>

#include "sim/machine.h"

using nvsim::Call;

namespace {

// Handles are the machine's ids.
uint32_t Id(const void* handle) { return reinterpret_cast<uintptr_t>(handle); }

template <typename Handle>
CUresult Give(Handle* handle, uintptr_t id) {
  *handle = reinterpret_cast<Handle>(id);  // NOLINT(performance-no-int-to-ptr)
  return CUDA_SUCCESS;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name,performance-no-int-to-ptr)
CUresult cuDriverGetVersion(int* version) {
  *version = static_cast<int>(nvsim::Setting("NVSIM_DRIVER_VERSION", 13050));
  return *version == 0 ? CUDA_ERROR_STUB_LIBRARY : CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult /*error*/, const char** text) {
  *text = "simulated error";
  return CUDA_SUCCESS;
}

CUresult cuInit(unsigned /*flags*/) {
  if (nvsim::DeviceCount() == 0) return CUDA_ERROR_NO_DEVICE;
  if (nvsim::ParentWasInitialised()) return CUDA_ERROR_NOT_INITIALIZED;
  const Call call("cuInit");
  nvsim::Initialise();
  return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext* context) {
  const Call call("cuCtxGetCurrent");
  *context = nullptr;
  return nvsim::IsInitialised() ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED;
}

CUresult cuDeviceGetCount(int* count) {
  *count = nvsim::DeviceCount();
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  *device = ordinal;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char* name, int size, CUdevice /*device*/) {
  std::snprintf(name, size, "Simulated GPU");
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  const Call call("cuDevicePrimaryCtxRetain");
  *context = reinterpret_cast<CUcontext>(intptr_t{device} + 1);
  return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context) {
  const Call call("cuCtxSetCurrent");
  nvsim::SetDevice(static_cast<int>(reinterpret_cast<intptr_t>(context) - 1));
  return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize() {
  nvsim::SynchronizeDevice(Call("cuCtxSynchronize"));
  return CUDA_SUCCESS;
}

// A module is its PTX text, and a function is its name.
CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  const Call call("cuModuleLoadData");
  *module = static_cast<CUmodule>(const_cast<void*>(image));
  return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module,
                             const char* name) {
  const Call call("cuModuleGetFunction");
  *function = reinterpret_cast<CUfunction>(const_cast<char*>(name));
  const std::string ptx = reinterpret_cast<const char*>(module);
  return ptx.find(std::string(".entry ") + name + "(") == std::string::npos
             ? CUDA_ERROR_NOT_FOUND
             : CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
  *address = reinterpret_cast<CUdeviceptr>(
      nvsim::Allocate(Call("cuMemAlloc_v2"), bytes, nvsim::kDevice));
  return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void* from, size_t bytes) {
  nvsim::Copy(Call("cuMemcpyHtoD_v2"), reinterpret_cast<void*>(to), from, bytes,
              0, false);
  return CUDA_SUCCESS;
}

// Each GPU reaches only its neighbours directly.
CUresult cuDeviceCanAccessPeer(int* can, CUdevice device, CUdevice peer) {
  *can = std::abs(device - peer) == 1 ? 1 : 0;
  return CUDA_SUCCESS;
}

CUresult cuCtxEnablePeerAccess(CUcontext /*peer*/, unsigned flags) {
  return flags == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemcpyPeer(CUdeviceptr to, CUcontext /*to_context*/,
                      CUdeviceptr from, CUcontext /*from_context*/,
                      size_t bytes) {
  const auto failure = nvsim::Setting("NVSIM_FAIL_cuMemcpyPeer", 0);
  if (failure != 0) return static_cast<CUresult>(failure);
  nvsim::Copy(Call("cuMemcpyPeer"), reinterpret_cast<void*>(to),
              reinterpret_cast<void*>(from), bytes, 0, true);
  return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y,
                        unsigned grid_z, unsigned block_x, unsigned block_y,
                        unsigned block_z, unsigned shared, CUstream stream,
                        void** /*parameters*/, void** /*extra*/) {
  const auto n = [](unsigned value) { return static_cast<int>(value); };
  nvsim::Launch(Call("cuLaunchKernel"),
                {.name = reinterpret_cast<const char*>(function),
                 .grid = {n(grid_x), n(grid_y), n(grid_z)},
                 .block = {n(block_x), n(block_y), n(block_z)},
                 .dynamic_shared = n(shared)},
                Id(stream));
  return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  const Call call("cuStreamCreate");
  return Give(stream, nvsim::CreateStream(flags == CU_STREAM_NON_BLOCKING));
}

CUresult cuStreamSynchronize(CUstream stream) {
  nvsim::SynchronizeStream(Call("cuStreamSynchronize"), Id(stream));
  return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode /*mode*/) {
  nvsim::BeginCapture(Call("cuStreamBeginCapture_v2"), Id(stream));
  return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  return Give(graph, nvsim::EndCapture(Call("cuStreamEndCapture"), Id(stream)));
}

CUresult cuGraphInstantiateWithFlags(
    CUgraphExec* executable, CUgraph graph,
    unsigned long long /*flags*/) {  // NOLINT(google-runtime-int)
  const Call call("cuGraphInstantiateWithFlags");
  return Give(executable, Id(graph));
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
  nvsim::LaunchGraph(Call("cuGraphLaunch"), Id(executable), Id(stream));
  return CUDA_SUCCESS;
}
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name,performance-no-int-to-ptr)

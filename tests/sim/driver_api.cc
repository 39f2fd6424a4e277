// The entry points of the simulated libcuda.so.1: the CUDA driver functions
// that gpuprof, `gpuprof doctor` and the GPU bundle (tests/gpu/bundle) call.
// They forward to the simulated GPUs of machine.h.
#include <cuda.h>

#include <cstdio>
#include <cstdlib>
#include <string>

#include "sim/machine.h"

using nvsim::ApiCall;

namespace {

// A CUDA handle is the simulator's integer id, cast to a pointer.
uint32_t Id(const void* handle) { return reinterpret_cast<uintptr_t>(handle); }

template <typename Handle>
CUresult ReturnHandle(Handle* handle, uintptr_t id) {
  *handle = reinterpret_cast<Handle>(id);  // NOLINT(performance-no-int-to-ptr)
  return CUDA_SUCCESS;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name,performance-no-int-to-ptr)
CUresult cuDriverGetVersion(int* version) {
  *version = static_cast<int>(nvsim::GetEnvInt("NVSIM_DRIVER_VERSION", 13050));
  return *version == 0 ? CUDA_ERROR_STUB_LIBRARY : CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult /*error*/, const char** text) {
  *text = "simulated error";
  return CUDA_SUCCESS;
}

CUresult cuInit(unsigned /*flags*/) {
  if (nvsim::DeviceCount() == 0) return CUDA_ERROR_NO_DEVICE;
  if (nvsim::ParentWasInitialised()) return CUDA_ERROR_NOT_INITIALIZED;
  const ApiCall call("cuInit");
  nvsim::Initialise();
  return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext* context) {
  const ApiCall call("cuCtxGetCurrent");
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
  const ApiCall call("cuDevicePrimaryCtxRetain");
  *context = reinterpret_cast<CUcontext>(intptr_t{device} + 1);
  return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context) {
  const ApiCall call("cuCtxSetCurrent");
  nvsim::SetDevice(static_cast<int>(reinterpret_cast<intptr_t>(context) - 1));
  return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize() {
  nvsim::SynchronizeDevice(ApiCall("cuCtxSynchronize"));
  return CUDA_SUCCESS;
}

// A CUmodule points to its PTX text, and a CUfunction to its name.
CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  const ApiCall call("cuModuleLoadData");
  *module = static_cast<CUmodule>(const_cast<void*>(image));
  return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module,
                             const char* name) {
  const ApiCall call("cuModuleGetFunction");
  *function = reinterpret_cast<CUfunction>(const_cast<char*>(name));
  const std::string ptx = reinterpret_cast<const char*>(module);
  return ptx.find(std::string(".entry ") + name + "(") == std::string::npos
             ? CUDA_ERROR_NOT_FOUND
             : CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
  *address = reinterpret_cast<CUdeviceptr>(
      nvsim::Allocate(ApiCall("cuMemAlloc_v2"), bytes, nvsim::kDevice));
  return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void* from, size_t bytes) {
  nvsim::Copy(ApiCall("cuMemcpyHtoD_v2"), reinterpret_cast<void*>(to), from,
              bytes, 0, false);
  return CUDA_SUCCESS;
}

// Only GPUs with adjacent numbers have peer access.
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
  const auto failure = nvsim::GetEnvInt("NVSIM_FAIL_cuMemcpyPeer", 0);
  if (failure != 0) return static_cast<CUresult>(failure);
  nvsim::Copy(ApiCall("cuMemcpyPeer"), reinterpret_cast<void*>(to),
              reinterpret_cast<void*>(from), bytes, 0, true);
  return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y,
                        unsigned grid_z, unsigned block_x, unsigned block_y,
                        unsigned block_z, unsigned shared, CUstream stream,
                        void** /*parameters*/, void** /*extra*/) {
  const auto n = [](unsigned value) { return static_cast<int>(value); };
  nvsim::Launch(ApiCall("cuLaunchKernel"),
                {.name = reinterpret_cast<const char*>(function),
                 .grid = {n(grid_x), n(grid_y), n(grid_z)},
                 .block = {n(block_x), n(block_y), n(block_z)},
                 .dynamic_shared = n(shared)},
                Id(stream));
  return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  const ApiCall call("cuStreamCreate");
  return ReturnHandle(stream,
                      nvsim::CreateStream(flags == CU_STREAM_NON_BLOCKING));
}

CUresult cuStreamSynchronize(CUstream stream) {
  nvsim::SynchronizeStream(ApiCall("cuStreamSynchronize"), Id(stream));
  return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode /*mode*/) {
  nvsim::BeginCapture(ApiCall("cuStreamBeginCapture_v2"), Id(stream));
  return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  return ReturnHandle(
      graph, nvsim::EndCapture(ApiCall("cuStreamEndCapture"), Id(stream)));
}

CUresult cuGraphInstantiateWithFlags(
    CUgraphExec* executable, CUgraph graph,
    unsigned long long /*flags*/) {  // NOLINT(google-runtime-int)
  nvsim::InstantiateGraph(ApiCall("cuGraphInstantiateWithFlags"), Id(graph));
  return ReturnHandle(executable, Id(graph));
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
  nvsim::LaunchGraph(ApiCall("cuGraphLaunch"), Id(executable), Id(stream));
  return CUDA_SUCCESS;
}
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name,performance-no-int-to-ptr)

// The layer that OpenCL's loader puts between the program and the runtime. It
// sees the calls however the program links or loads OpenCL.
#include <CL/cl_layer.h>

#include <algorithm>
#include <atomic>
#include <cstring>

#include "record/recorder/exit_order.h"
#include "record/recorder/notice.h"
#include "record/sources/opencl/wrappers.h"
#include "record/sources/sources.h"

namespace gpuprof::opencl {
namespace {

constexpr cl_uint kEntries = sizeof(cl_icd_dispatch) / sizeof(void*);

constinit cl_icd_dispatch own = {};
// A second loader in the process would bring another table.
constinit std::atomic<bool> taken = false;

// Queries, retains and clSetKernelArg are too many and too short to record.
void FillTable() {
  own = below;
  WrapContexts(own);
  WrapQueues(own);
  WrapMemory(own);
  WrapCommands(own);
  GPUPROF_WRAP(own, clReleaseMemObject, void);
  GPUPROF_WRAP(own, clSVMAlloc, void);
  GPUPROF_WRAP(own, clFlush, void);
  GPUPROF_WRAP(own, clWaitForEvents, void);
  GPUPROF_WRAP(own, clBuildProgram, void);
  GPUPROF_WRAP(own, clCompileProgram, void);
  GPUPROF_WRAP(own, clLinkProgram, void);
  GPUPROF_WRAP(own, clCreateKernel, void);
  GPUPROF_WRAP(own, clEnqueueNativeKernel, void);
  GPUPROF_WRAP(own, clEnqueueMigrateMemObjects, void);
  GPUPROF_WRAP(own, clEnqueueMarkerWithWaitList, void);
  GPUPROF_WRAP(own, clEnqueueBarrierWithWaitList, void);
  GPUPROF_WRAP(own, clEnqueueSVMMap, void);
  GPUPROF_WRAP(own, clEnqueueSVMUnmap, void);
}

}  // namespace
}  // namespace gpuprof::opencl

namespace gpuprof::sources {

int32_t DescribeOpenClLayer(uint32_t what, size_t size, void* value,
                            size_t* size_out) {
  const auto answer = [=](const auto& known) {
    if (value != nullptr && size < sizeof(known)) return CL_INVALID_VALUE;
    if (value != nullptr) std::memcpy(value, &known, sizeof(known));
    if (size_out != nullptr) *size_out = sizeof(known);
    return CL_SUCCESS;
  };
  constexpr uint32_t kLayerName = 0x4241;  // Older headers lack it.
  switch (what) {
    case CL_LAYER_API_VERSION:
      return answer(cl_layer_api_version{CL_LAYER_API_VERSION_100});
    case kLayerName:
      return answer("gpuprof");
    default:
      return CL_INVALID_VALUE;
  }
}

int32_t StartOpenClLayer(uint32_t entries, const void* below,
                         uint32_t* entries_out, const void** own) {
  if (below == nullptr || entries_out == nullptr || own == nullptr) {
    return CL_INVALID_VALUE;
  }
  if (opencl::taken.exchange(true)) {
    recorder::NoticeOnce(
        "there are two OpenCL loaders, and only calls through the first are "
        "recorded");
    return CL_INVALID_VALUE;
  }
  *entries_out = std::min(entries, opencl::kEntries);
  std::memcpy(static_cast<void*>(&opencl::below), below,
              *entries_out * sizeof(void*));
  opencl::FillTable();
  *own = &opencl::own;
  return CL_SUCCESS;
}

int32_t EndOpenClLayer() {
  // The runtime is about to be unloaded, so no event of it may stay in the log.
  opencl::Log* log = opencl::Log::IfOpen();
  if (log != nullptr && !log->AwaitCommands()) recorder::exit_handler();
  opencl::taken = false;
  return CL_SUCCESS;
}

}  // namespace gpuprof::sources

// The entry points of gpuprof's OpenCL layer, which the ICD loader inserts
// between the program and the runtime. A layer sees the calls no matter how the
// program links or loads OpenCL.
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

constexpr cl_uint kNumEntries = sizeof(cl_icd_dispatch) / sizeof(void*);

// The dispatch table that the loader calls.
constinit cl_icd_dispatch layer_table = {};
// Only one loader can use the layer, because a second loader in the process
// would supply a different `next_layer` table.
constinit std::atomic<bool> is_in_use = false;

// Starts from the next layer's table, and replaces the functions that are
// recorded. The last argument of GPUPROF_WRAP is a hook that adds details;
// `void` records only the call and its duration (see wrappers.h). Queries,
// clRetain* and clSetKernelArg are not recorded, because they are too frequent
// and too short.
void FillTable() {
  layer_table = next_layer;
  WrapContexts(layer_table);
  WrapQueues(layer_table);
  WrapMemory(layer_table);
  WrapCommands(layer_table);
  GPUPROF_WRAP(layer_table, clReleaseMemObject, void);
  GPUPROF_WRAP(layer_table, clSVMAlloc, void);
  GPUPROF_WRAP(layer_table, clFlush, void);
  GPUPROF_WRAP(layer_table, clWaitForEvents, void);
  GPUPROF_WRAP(layer_table, clBuildProgram, void);
  GPUPROF_WRAP(layer_table, clCompileProgram, void);
  GPUPROF_WRAP(layer_table, clLinkProgram, void);
  GPUPROF_WRAP(layer_table, clCreateKernel, void);
  GPUPROF_WRAP(layer_table, clEnqueueNativeKernel, void);
  GPUPROF_WRAP(layer_table, clEnqueueMigrateMemObjects, void);
  GPUPROF_WRAP(layer_table, clEnqueueMarkerWithWaitList, void);
  GPUPROF_WRAP(layer_table, clEnqueueBarrierWithWaitList, void);
  GPUPROF_WRAP(layer_table, clEnqueueSVMMap, void);
  GPUPROF_WRAP(layer_table, clEnqueueSVMUnmap, void);
}

}  // namespace
}  // namespace gpuprof::opencl

namespace gpuprof::sources {

// Implements clGetLayerInfo.
int32_t DescribeOpenClLayer(uint32_t what, size_t size, void* value,
                            size_t* size_out) {
  const auto answer = [=](const auto& known) {
    if (value != nullptr && size < sizeof(known)) return CL_INVALID_VALUE;
    if (value != nullptr) std::memcpy(value, &known, sizeof(known));
    if (size_out != nullptr) *size_out = sizeof(known);
    return CL_SUCCESS;
  };
  // CL_LAYER_NAME, which older headers lack.
  constexpr uint32_t kLayerName = 0x4241;
  if (what == kLayerName) return answer("gpuprof");
  if (what != CL_LAYER_API_VERSION) return CL_INVALID_VALUE;
  return answer(cl_layer_api_version{CL_LAYER_API_VERSION_100});
}

// Implements clInitLayer. `below` is the next layer's dispatch table, and `own`
// receives the table of this layer.
int32_t StartOpenClLayer(uint32_t entries, const void* below,
                         uint32_t* entries_out, const void** own) {
  if (below == nullptr || entries_out == nullptr || own == nullptr) {
    return CL_INVALID_VALUE;
  }
  if (opencl::is_in_use.exchange(true)) {
    recorder::NoticeOnce(
        "there are two OpenCL loaders, and only calls through the first are "
        "recorded");
    return CL_INVALID_VALUE;
  }
  *entries_out = std::min(entries, opencl::kNumEntries);
  std::memcpy(static_cast<void*>(&opencl::next_layer), below,
              *entries_out * sizeof(void*));
  opencl::FillTable();
  *own = &opencl::layer_table;
  return CL_SUCCESS;
}

// Implements clDeinitLayer.
int32_t EndOpenClLayer() {
  // The runtime is about to be unloaded, so the log of recorded commands
  // (log.h) must not keep any of the runtime's cl_events. If commands are still
  // unfinished, stop the recording, which releases their events. The log is
  // open only while OpenCL is being recorded.
  opencl::Log* log = opencl::Log::IfOpen();
  if (log != nullptr && !log->AwaitCommands()) recorder::exit_handler();
  opencl::is_in_use = false;
  return CL_SUCCESS;
}

}  // namespace gpuprof::sources

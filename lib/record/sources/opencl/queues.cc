// Enables profiling on every OpenCL command queue, because events have
// timestamps only on such a queue. If the program did not ask for profiling,
// its queries still report profiling as disabled.
#include <array>
#include <optional>

#include "record/sources/opencl/wrappers.h"

namespace gpuprof::opencl {
namespace {

// Falls back to the requested properties if the runtime refuses profiling.
cl_command_queue CreateQueue(cl_context context, cl_device_id device,
                             cl_command_queue_properties requested,
                             cl_int* error) {
  OnOpenClUse();
  cl_command_queue queue = next_layer.clCreateCommandQueue(
      context, device, requested | CL_QUEUE_PROFILING_ENABLE, error);
  if (queue == nullptr) {
    return next_layer.clCreateCommandQueue(context, device, requested, error);
  }
  IgnoreBadAlloc([&] {
    Registry::Get().AddQueue(queue, device,
                             (requested & CL_QUEUE_PROFILING_ENABLE) == 0);
  });
  return queue;
}

cl_command_queue CreateQueueWithProperties(cl_context context,
                                           cl_device_id device,
                                           const cl_queue_properties* requested,
                                           cl_int* error) {
  OnOpenClUse();
  // Copy the zero-terminated key-value list, with CL_QUEUE_PROPERTIES first. A
  // list that is too long is passed on unchanged.
  std::array<cl_queue_properties, 64> properties = {CL_QUEUE_PROPERTIES};
  size_t size = 2;
  const cl_queue_properties* pair = requested;
  for (; pair != nullptr && pair[0] != 0 && size + 2 < properties.size();
       pair += 2) {
    if (pair[0] == CL_QUEUE_PROPERTIES) {
      properties[1] = pair[1];
    } else {
      properties[size++] = pair[0];
      properties[size++] = pair[1];
    }
  }
  // Whether gpuprof, and not the program, turns profiling on.
  const bool forced = (properties[1] & CL_QUEUE_PROFILING_ENABLE) == 0;
  properties[1] |= CL_QUEUE_PROFILING_ENABLE;
  cl_command_queue queue = nullptr;
  if (pair == nullptr || pair[0] == 0) {
    queue = next_layer.clCreateCommandQueueWithProperties(
        context, device, properties.data(), error);
  }
  if (queue == nullptr) {
    return next_layer.clCreateCommandQueueWithProperties(context, device,
                                                         requested, error);
  }
  IgnoreBadAlloc([&] { Registry::Get().AddQueue(queue, device, forced); });
  return queue;
}

// This and GetProfilingInfo hide profiling that gpuprof has turned on.
cl_int GetQueueInfo(cl_command_queue queue, cl_command_queue_info param,
                    size_t size, void* value, size_t* size_out) {
  const cl_int result =
      next_layer.clGetCommandQueueInfo(queue, param, size, value, size_out);
  if (result == CL_SUCCESS && param == CL_QUEUE_PROPERTIES &&
      value != nullptr && Registry::Get().IsProfilingForced(queue)) {
    *static_cast<cl_command_queue_properties*>(value) &=
        ~CL_QUEUE_PROFILING_ENABLE;
  }
  return result;
}

cl_int GetProfilingInfo(cl_event event, cl_profiling_info param, size_t size,
                        void* value, size_t* size_out) {
  cl_command_queue queue = nullptr;
  next_layer.clGetEventInfo(event, CL_EVENT_COMMAND_QUEUE,
                            sizeof(cl_command_queue),
                            static_cast<void*>(&queue), nullptr);
  return Registry::Get().IsProfilingForced(queue)
             ? CL_PROFILING_INFO_NOT_AVAILABLE
             : next_layer.clGetEventProfilingInfo(event, param, size, value,
                                                  size_out);
}

// A hook for Wrapper (wrappers.h) that records clFinish as a stream
// synchronization.
struct Finish {
  static void After(Log& log, const format::Span& call, cl_int /*result*/,
                    cl_command_queue handle) {
    if (const std::optional<Queue> queue = Registry::Get().Find(handle)) {
      log.Add(format::Sync{call, queue->place,
                           format::SyncKind::kStreamSynchronize});
    }
  }
};

}  // namespace

void WrapQueues(cl_icd_dispatch& table) {
  table.clCreateCommandQueue = CreateQueue;
  table.clCreateCommandQueueWithProperties = CreateQueueWithProperties;
  table.clGetCommandQueueInfo = GetQueueInfo;
  table.clGetEventProfilingInfo = GetProfilingInfo;
  GPUPROF_WRAP(table, clFinish, Finish);
}

}  // namespace gpuprof::opencl

// Turns profiling on for every queue, and hides that from the program.
#include <array>
#include <optional>

#include "record/sources/opencl/wrappers.h"

namespace gpuprof::opencl {
namespace {

// Events have times only on a queue that was made for it.
cl_command_queue CreateQueue(cl_context context, cl_device_id device,
                             cl_command_queue_properties asked, cl_int* error) {
  NoteUse();
  cl_command_queue queue = below.clCreateCommandQueue(
      context, device, asked | CL_QUEUE_PROFILING_ENABLE, error);
  if (queue == nullptr) {
    return below.clCreateCommandQueue(context, device, asked, error);
  }
  IfThereIsMemory([&] {
    Objects::Get().AddQueue(queue, device,
                            (asked & CL_QUEUE_PROFILING_ENABLE) == 0);
  });
  return queue;
}

cl_command_queue CreateQueueWithProperties(cl_context context,
                                           cl_device_id device,
                                           const cl_queue_properties* asked,
                                           cl_int* error) {
  NoteUse();
  std::array<cl_queue_properties, 64> all = {CL_QUEUE_PROPERTIES};
  size_t size = 2;
  const cl_queue_properties* pair = asked;
  for (; pair != nullptr && pair[0] != 0 && size + 2 < all.size(); pair += 2) {
    if (pair[0] == CL_QUEUE_PROPERTIES) {
      all[1] = pair[1];
    } else {
      all[size++] = pair[0];
      all[size++] = pair[1];
    }
  }
  const bool unasked = (all[1] & CL_QUEUE_PROFILING_ENABLE) == 0;
  all[1] |= CL_QUEUE_PROFILING_ENABLE;
  cl_command_queue queue = nullptr;
  if (pair == nullptr || pair[0] == 0) {
    queue = below.clCreateCommandQueueWithProperties(context, device,
                                                     all.data(), error);
  }
  if (queue == nullptr) {
    return below.clCreateCommandQueueWithProperties(context, device, asked,
                                                    error);
  }
  IfThereIsMemory([&] { Objects::Get().AddQueue(queue, device, unasked); });
  return queue;
}

cl_int GetQueueInfo(cl_command_queue queue, cl_command_queue_info what,
                    size_t size, void* value, size_t* size_out) {
  const cl_int result =
      below.clGetCommandQueueInfo(queue, what, size, value, size_out);
  if (result == CL_SUCCESS && what == CL_QUEUE_PROPERTIES && value != nullptr &&
      Objects::Get().IsProfiledUnasked(queue)) {
    *static_cast<cl_command_queue_properties*>(value) &=
        ~CL_QUEUE_PROFILING_ENABLE;
  }
  return result;
}

cl_int GetProfilingInfo(cl_event event, cl_profiling_info what, size_t size,
                        void* value, size_t* size_out) {
  cl_command_queue queue = nullptr;
  below.clGetEventInfo(event, CL_EVENT_COMMAND_QUEUE, sizeof(cl_command_queue),
                       static_cast<void*>(&queue), nullptr);
  return Objects::Get().IsProfiledUnasked(queue)
             ? CL_PROFILING_INFO_NOT_AVAILABLE
             : below.clGetEventProfilingInfo(event, what, size, value,
                                             size_out);
}

struct Finish {
  static void After(Log& log, const format::Span& call, cl_int /*result*/,
                    cl_command_queue on) {
    if (const std::optional<Queue> queue = Objects::Get().Find(on)) {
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

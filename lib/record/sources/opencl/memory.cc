// Records the creation and release of OpenCL buffers and images as allocations.
// Wrapper (wrappers.h) calls CreateMemory::After when a creation has succeeded,
// with the call's result and then its arguments.
#include <array>
#include <memory>
#include <tuple>

#include "record/sources/opencl/wrappers.h"

namespace gpuprof::opencl {
namespace {

// A buffer belongs to a context and not to a device, so it is attributed to the
// context's first device. Objects that use existing memory (another buffer's,
// or CL_MEM_USE_HOST_PTR) are not recorded.
struct CreateMemory {
  static void After(Log& log, const format::Span& call, cl_mem memory,
                    cl_context context, auto... /*others*/) {
    std::array<cl_device_id, 256> devices = {};
    cl_mem_flags flags = 0;
    size_t bytes = 0;
    cl_mem parent = nullptr;
    const auto read = [memory](cl_mem_info param, size_t size, void* value) {
      return next_layer.clGetMemObjectInfo(memory, param, size, value,
                                           nullptr) == CL_SUCCESS;
    };
    read(CL_MEM_ASSOCIATED_MEMOBJECT, sizeof(cl_mem),
         static_cast<void*>(&parent));
    if (parent != nullptr || !read(CL_MEM_FLAGS, sizeof(flags), &flags) ||
        !read(CL_MEM_SIZE, sizeof(bytes), &bytes) ||
        (flags & CL_MEM_USE_HOST_PTR) != 0 ||
        next_layer.clGetContextInfo(
            context, CL_CONTEXT_DEVICES, sizeof(devices),
            static_cast<void*>(devices.data()), nullptr) != CL_SUCCESS) {
      return;
    }
    auto allocation = std::make_unique<format::Allocation>(
        format::Allocation{.span = {call.end_ns(), 0, call.correlation},
                           .stream_id = {Registry::Get().DeviceId(devices[0])},
                           .memory = (flags & CL_MEM_ALLOC_HOST_PTR) != 0
                                         ? format::MemoryKind::kPinned
                                         : format::MemoryKind::kDevice,
                           .address = reinterpret_cast<uintptr_t>(memory),
                           .bytes = bytes});
    if (next_layer.clSetMemObjectDestructorCallback(
            memory, OnFree, allocation.get()) == CL_SUCCESS) {
      log.Add(*allocation);
      // OnFree owns the record from here on.
      std::ignore = allocation.release();
    }
  }

  // The runtime calls this when it destroys the object. `data` is the
  // allocation's record, which is reused to record the release.
  static void OnFree(cl_mem /*memory*/, void* data) {
    const std::unique_ptr<format::Allocation> freed(
        static_cast<format::Allocation*>(data));
    freed->span = {common::NowNs()};
    freed->is_free = true;
    if (Log* log = Log::IfOpen()) log->Add(*freed);
  }
};

}  // namespace

void WrapMemory(cl_icd_dispatch& table) {
  GPUPROF_WRAP(table, clCreateBuffer, CreateMemory);
  GPUPROF_WRAP(table, clCreateBufferWithProperties, CreateMemory);
  GPUPROF_WRAP(table, clCreateImage, CreateMemory);
  GPUPROF_WRAP(table, clCreateImageWithProperties, CreateMemory);
  GPUPROF_WRAP(table, clCreateImage2D, CreateMemory);
  GPUPROF_WRAP(table, clCreateImage3D, CreateMemory);
}

}  // namespace gpuprof::opencl

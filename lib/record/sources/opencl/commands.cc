// Wraps the clEnqueue* functions that run kernels or move data, and describes
// each command as the kernel or copy record that CUDA would produce. Each
// struct below is a Hook for Wrapper (wrappers.h), with one Describe overload
// for each signature. Wrapper calls Describe after the enqueue has succeeded,
// and passes the result to AddCommand. `next_layer` is the dispatch table of
// the OpenCL implementation below gpuprof, so calls through it are not
// recorded.
#include <algorithm>
#include <string>

#include "record/sources/opencl/wrappers.h"

namespace gpuprof::opencl {
namespace {

using format::CopyKind;
using format::MemoryKind;

// The base of all hooks in this file. `IsCommand` tells Wrapper that the call
// enqueues a command, whose times it gets from the command's cl_event.
struct CommandHook {
  using IsCommand = void;
};

// The kind of host memory is unknown, because OpenCL does not say whether it is
// pinned.
format::Copy MakeCopy(CopyKind kind, uint64_t bytes,
                      cl_bool blocking = CL_FALSE) {
  const auto memory = [](bool on_host) {
    return on_host ? MemoryKind::kUnknown : MemoryKind::kDevice;
  };
  return {.kind = kind,
          .bytes = bytes,
          .source_memory = memory(format::StartsOnHost(kind)),
          .destination_memory = memory(format::EndsOnHost(kind)),
          .asynchronous = blocking == CL_FALSE};
}

// Returns the size in bytes of a three-dimensional region of a buffer.
uint64_t RegionBytes(const size_t* region) {
  return uint64_t{region[0]} * region[1] * region[2];
}

// Returns the size in bytes of a region of an image, which is given in pixels.
uint64_t RegionBytes(cl_mem image, const size_t* region) {
  size_t pixel_bytes = 0;
  next_layer.clGetImageInfo(image, CL_IMAGE_ELEMENT_SIZE, sizeof(pixel_bytes),
                            &pixel_bytes, nullptr);
  return pixel_bytes * RegionBytes(region);
}

uint32_t KernelName(cl_kernel kernel) {
  size_t size = 0;
  next_layer.clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, 0, nullptr,
                             &size);
  std::string name(size, '\0');
  next_layer.clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, size, name.data(),
                             nullptr);
  name.resize(std::min(name.find('\0'), name.size()));
  return recorder::InternName(name, recorder::NameOrigin::kSource);
}

using Cq = cl_command_queue;  // Abbreviates the signatures below.

// Describe takes the call's result, and then its arguments in OpenCL's order.
// NOLINTBEGIN(readability-named-parameter)
struct NdRangeKernel : CommandHook {
  // OpenCL gives the total number of work-items, so grid = ceil(global /
  // local). If the runtime chooses the work-group size, `local` is null, and
  // grid and block stay zero.
  static Work Describe(cl_int, Cq, cl_kernel kernel, cl_uint dimensions,
                       const size_t*, const size_t* global, const size_t* local,
                       auto...) {
    format::Kernel out = {.name = KernelName(kernel)};
    for (cl_uint i = 0; global != nullptr && local != nullptr && i < 3; ++i) {
      const size_t group = i < dimensions ? std::max<size_t>(local[i], 1) : 1;
      out.block[i] = group;
      out.grid[i] = i < dimensions ? (global[i] + group - 1) / group : 1;
    }
    return out;
  }
};

struct Task : CommandHook {
  static Work Describe(cl_int, Cq, cl_kernel kernel, auto...) {
    return format::Kernel{
        .name = KernelName(kernel), .grid = {1, 1, 1}, .block = {1, 1, 1}};
  }
};

// Reads and writes of a buffer: the plain form, and then the Rect form.
template <CopyKind kKind>
struct BufferTransfer : CommandHook {
  static Work Describe(cl_int, Cq, cl_mem, cl_bool blocking, size_t,
                       size_t bytes, auto...) {
    return MakeCopy(kKind, bytes, blocking);
  }
  static Work Describe(cl_int, Cq, cl_mem, cl_bool blocking, const size_t*,
                       const size_t*, const size_t* region, auto...) {
    return MakeCopy(kKind, RegionBytes(region), blocking);
  }
};

// In a CopyKind, H is the host, D a buffer, and A an image (a CUDA array).
template <CopyKind kKind>
struct ImageTransfer : CommandHook {
  static Work Describe(cl_int, Cq, cl_mem image, cl_bool blocking,
                       const size_t*, const size_t* region, auto...) {
    return MakeCopy(kKind, RegionBytes(image, region), blocking);
  }
};

// The overloads for clEnqueueCopyBuffer and clEnqueueCopyBufferRect.
struct BufferCopy : CommandHook {
  static Work Describe(cl_int, Cq, cl_mem, cl_mem, size_t, size_t, size_t bytes,
                       auto...) {
    return MakeCopy(CopyKind::kDtoD, bytes);
  }
  static Work Describe(cl_int, Cq, cl_mem, cl_mem, const size_t*, const size_t*,
                       const size_t* region, auto...) {
    return MakeCopy(CopyKind::kDtoD, RegionBytes(region));
  }
};

// Image to image, image to buffer, and buffer to image.
struct ImageCopy : CommandHook {
  static Work Describe(cl_int, Cq, cl_mem image, cl_mem, const size_t*,
                       const size_t*, const size_t* region, auto...) {
    return MakeCopy(CopyKind::kAtoA, RegionBytes(image, region));
  }
  static Work Describe(cl_int, Cq, cl_mem image, cl_mem, const size_t*,
                       const size_t* region, size_t, auto...) {
    return MakeCopy(CopyKind::kAtoD, RegionBytes(image, region));
  }
  static Work Describe(cl_int, Cq, cl_mem, cl_mem image, size_t, const size_t*,
                       const size_t* region, auto...) {
    return MakeCopy(CopyKind::kDtoA, RegionBytes(image, region));
  }
};

// The overload that fills a buffer, and then the one that fills an image.
struct Fill : CommandHook {
  static Work Describe(cl_int, Cq, cl_mem, const void*, size_t, size_t,
                       size_t bytes, auto...) {
    return MakeCopy(CopyKind::kMemset, bytes);
  }
  static Work Describe(cl_int, Cq, cl_mem image, const void*, const size_t*,
                       const size_t* region, auto...) {
    return MakeCopy(CopyKind::kMemset, RegionBytes(image, region));
  }
};

struct SvmFill : CommandHook {
  static Work Describe(cl_int, Cq, void*, const void*, size_t, size_t bytes,
                       auto...) {
    return MakeCopy(CopyKind::kMemset, bytes);
  }
};

// The direction is unknown, because an SVM pointer does not show whether its
// memory is on the host or the device.
struct SvmCopy : CommandHook {
  static Work Describe(cl_int, Cq, cl_bool blocking, void*, const void*,
                       size_t bytes, auto...) {
    return MakeCopy(CopyKind::kUnknown, bytes, blocking);
  }
};

// Maps a buffer or an image, and remembers the size for Unmap.
struct Map : CommandHook {
  static Work Describe(void* address, Cq, cl_mem, cl_bool blocking,
                       cl_map_flags, size_t, size_t bytes, auto...) {
    Registry::Get().AddMapping(address, bytes);
    return MakeCopy(CopyKind::kMap, bytes, blocking);
  }
  static Work Describe(void* address, Cq queue, cl_mem image, cl_bool blocking,
                       cl_map_flags flags, const size_t*, const size_t* region,
                       auto...) {
    return Describe(address, queue, image, blocking, flags, size_t{0},
                    size_t{RegionBytes(image, region)});
  }
};

struct Unmap : CommandHook {
  static Work Describe(cl_int, Cq, cl_mem memory, void* address, auto...) {
    // The fallback if the buffer was mapped before recording began.
    size_t full_size = 0;
    next_layer.clGetMemObjectInfo(memory, CL_MEM_SIZE, sizeof(full_size),
                                  &full_size, nullptr);
    return MakeCopy(CopyKind::kUnmap,
                    Registry::Get().TakeMapping(address).value_or(full_size));
  }
};
// NOLINTEND(readability-named-parameter)

}  // namespace

void AddCommand(Log& log, cl_command_queue handle, Command command) {
  const std::optional<Queue> queue = Registry::Get().Find(handle);
  if (!queue) {
    next_layer.clReleaseEvent(command.event);
    return log.CountDropped();
  }
  command.queue = *queue;
  if (auto* copy = std::get_if<format::Copy>(&command.work)) {
    if (!format::StartsOnHost(copy->kind)) {
      copy->source_device = queue->place.device;
    }
    if (!format::EndsOnHost(copy->kind)) {
      copy->destination_device = queue->place.device;
    }
  }
  log.Add(command);
}

void WrapCommands(cl_icd_dispatch& table) {
  GPUPROF_WRAP(table, clEnqueueNDRangeKernel, NdRangeKernel);
  GPUPROF_WRAP(table, clEnqueueTask, Task);
  GPUPROF_WRAP(table, clEnqueueReadBuffer, BufferTransfer<CopyKind::kDtoH>);
  GPUPROF_WRAP(table, clEnqueueReadBufferRect, BufferTransfer<CopyKind::kDtoH>);
  GPUPROF_WRAP(table, clEnqueueWriteBuffer, BufferTransfer<CopyKind::kHtoD>);
  GPUPROF_WRAP(table, clEnqueueWriteBufferRect,
               BufferTransfer<CopyKind::kHtoD>);
  GPUPROF_WRAP(table, clEnqueueReadImage, ImageTransfer<CopyKind::kAtoH>);
  GPUPROF_WRAP(table, clEnqueueWriteImage, ImageTransfer<CopyKind::kHtoA>);
  GPUPROF_WRAP(table, clEnqueueCopyBuffer, BufferCopy);
  GPUPROF_WRAP(table, clEnqueueCopyBufferRect, BufferCopy);
  GPUPROF_WRAP(table, clEnqueueCopyImage, ImageCopy);
  GPUPROF_WRAP(table, clEnqueueCopyImageToBuffer, ImageCopy);
  GPUPROF_WRAP(table, clEnqueueCopyBufferToImage, ImageCopy);
  GPUPROF_WRAP(table, clEnqueueFillBuffer, Fill);
  GPUPROF_WRAP(table, clEnqueueFillImage, Fill);
  GPUPROF_WRAP(table, clEnqueueSVMMemFill, SvmFill);
  GPUPROF_WRAP(table, clEnqueueSVMMemcpy, SvmCopy);
  GPUPROF_WRAP(table, clEnqueueMapBuffer, Map);
  GPUPROF_WRAP(table, clEnqueueMapImage, Map);
  GPUPROF_WRAP(table, clEnqueueUnmapMemObject, Unmap);
}

}  // namespace gpuprof::opencl

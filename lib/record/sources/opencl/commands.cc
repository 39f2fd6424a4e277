// Describes each kind of command as the record that CUDA would give.
#include <algorithm>
#include <array>
#include <string>

#include "record/sources/opencl/wrappers.h"

namespace gpuprof::opencl {
namespace {

using format::CopyKind;
using format::MemoryKind;

struct Enqueued {
  using IsCommand = void;
};

// Nothing says whether the host's memory is pinned.
format::Copy CopyOf(CopyKind kind, uint64_t bytes, cl_bool blocks = CL_FALSE) {
  const auto memory = [](bool on_host) {
    return on_host ? MemoryKind::kUnknown : MemoryKind::kDevice;
  };
  return {.kind = kind,
          .bytes = bytes,
          .source_memory = memory(format::StartsOnHost(kind)),
          .destination_memory = memory(format::EndsOnHost(kind)),
          .asynchronous = blocks == CL_FALSE};
}

uint64_t Volume(const size_t* region) {
  return uint64_t{region[0]} * region[1] * region[2];
}

uint64_t Volume(cl_mem image, const size_t* region) {
  size_t pixel = 0;
  below.clGetImageInfo(image, CL_IMAGE_ELEMENT_SIZE, sizeof(pixel), &pixel,
                       nullptr);
  return pixel * Volume(region);
}

uint32_t NameOf(cl_kernel kernel) {
  size_t size = 0;
  below.clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, 0, nullptr, &size);
  std::string name(size, '\0');
  below.clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, size, name.data(),
                        nullptr);
  name.resize(std::min(name.find('\0'), name.size()));
  return recorder::InternName(name, recorder::NameOrigin::kSource);
}

using On = cl_command_queue;

// NOLINTBEGIN(readability-named-parameter): they stand in OpenCL's order.
struct Range : Enqueued {
  // Where the runtime chooses the size of a group, both extents stay zero.
  static Work Describe(cl_int, On, cl_kernel kernel, cl_uint dimensions,
                       const size_t*, const size_t* global, const size_t* local,
                       auto...) {
    format::Kernel out = {.name = NameOf(kernel)};
    for (cl_uint i = 0; global != nullptr && local != nullptr && i < 3; ++i) {
      const size_t group = i < dimensions ? std::max<size_t>(local[i], 1) : 1;
      out.block[i] = group;
      out.grid[i] = i < dimensions ? (global[i] + group - 1) / group : 1;
    }
    return out;
  }
};

struct Task : Enqueued {
  static Work Describe(cl_int, On, cl_kernel kernel, auto...) {
    return format::Kernel{
        .name = NameOf(kernel), .grid = {1, 1, 1}, .block = {1, 1, 1}};
  }
};

template <CopyKind kKind>
struct BufferTransfer : Enqueued {
  static Work Describe(cl_int, On, cl_mem, cl_bool blocks, size_t, size_t bytes,
                       auto...) {
    return CopyOf(kKind, bytes, blocks);
  }
  static Work Describe(cl_int, On, cl_mem, cl_bool blocks, const size_t*,
                       const size_t*, const size_t* region, auto...) {
    return CopyOf(kKind, Volume(region), blocks);
  }
};

template <CopyKind kKind>
struct ImageTransfer : Enqueued {
  static Work Describe(cl_int, On, cl_mem image, cl_bool blocks, const size_t*,
                       const size_t* region, auto...) {
    return CopyOf(kKind, Volume(image, region), blocks);
  }
};

struct BufferCopy : Enqueued {
  static Work Describe(cl_int, On, cl_mem, cl_mem, size_t, size_t, size_t bytes,
                       auto...) {
    return CopyOf(CopyKind::kDtoD, bytes);
  }
  static Work Describe(cl_int, On, cl_mem, cl_mem, const size_t*, const size_t*,
                       const size_t* region, auto...) {
    return CopyOf(CopyKind::kDtoD, Volume(region));
  }
};

struct ImageCopy : Enqueued {
  static Work Describe(cl_int, On, cl_mem image, cl_mem, const size_t*,
                       const size_t*, const size_t* region, auto...) {
    return CopyOf(CopyKind::kAtoA, Volume(image, region));
  }
  static Work Describe(cl_int, On, cl_mem image, cl_mem, const size_t*,
                       const size_t* region, size_t, auto...) {
    return CopyOf(CopyKind::kAtoD, Volume(image, region));
  }
  static Work Describe(cl_int, On, cl_mem, cl_mem image, size_t, const size_t*,
                       const size_t* region, auto...) {
    return CopyOf(CopyKind::kDtoA, Volume(image, region));
  }
};

struct Fill : Enqueued {
  static Work Describe(cl_int, On, cl_mem, const void*, size_t, size_t,
                       size_t bytes, auto...) {
    return CopyOf(CopyKind::kMemset, bytes);
  }
  static Work Describe(cl_int, On, cl_mem image, const void*, const size_t*,
                       const size_t* region, auto...) {
    return CopyOf(CopyKind::kMemset, Volume(image, region));
  }
};

struct SharedFill : Enqueued {
  static Work Describe(cl_int, On, void*, const void*, size_t, size_t bytes,
                       auto...) {
    return CopyOf(CopyKind::kMemset, bytes);
  }
};

// Shared pointers do not show which side they are on.
struct SharedCopy : Enqueued {
  static Work Describe(cl_int, On, cl_bool blocks, void*, const void*,
                       size_t bytes, auto...) {
    return CopyOf(CopyKind::kUnknown, bytes, blocks);
  }
};

struct Map : Enqueued {
  static Work Describe(void* address, On, cl_mem, cl_bool blocks, cl_map_flags,
                       size_t, size_t bytes, auto...) {
    Objects::Get().NoteMapped(address, bytes);
    return CopyOf(CopyKind::kMap, bytes, blocks);
  }
  static Work Describe(void* address, On on, cl_mem image, cl_bool blocks,
                       cl_map_flags flags, const size_t*, const size_t* region,
                       auto...) {
    return Describe(address, on, image, blocks, flags, size_t{0},
                    size_t{Volume(image, region)});
  }
};

struct Unmap : Enqueued {
  static Work Describe(cl_int, On, cl_mem memory, void* address, auto...) {
    size_t whole = 0;  // For what was mapped before the window.
    below.clGetMemObjectInfo(memory, CL_MEM_SIZE, sizeof(whole), &whole,
                             nullptr);
    return CopyOf(CopyKind::kUnmap,
                  Objects::Get().TakeMapped(address).value_or(whole));
  }
};
// NOLINTEND(readability-named-parameter)

}  // namespace

void AddCommand(Log& log, cl_command_queue on, Command command) {
  const std::optional<Queue> queue = Objects::Get().Find(on);
  if (!queue) {
    below.clReleaseEvent(command.event);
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
  GPUPROF_WRAP(table, clEnqueueNDRangeKernel, Range);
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
  GPUPROF_WRAP(table, clEnqueueSVMMemFill, SharedFill);
  GPUPROF_WRAP(table, clEnqueueSVMMemcpy, SharedCopy);
  GPUPROF_WRAP(table, clEnqueueMapBuffer, Map);
  GPUPROF_WRAP(table, clEnqueueMapImage, Map);
  GPUPROF_WRAP(table, clEnqueueUnmapMemObject, Unmap);
}

}  // namespace gpuprof::opencl

// Decodes a GPU chunk's columns.
#ifndef GPUPROF_LIB_READER_NATIVE_GPU_EVENTS_H_
#define GPUPROF_LIB_READER_NATIVE_GPU_EVENTS_H_

#include <optional>
#include <vector>

#include "common/format/probes.h"
#include "common/format/telemetry.h"
#include "common/format/totals.h"
#include "reader/model/model.h"
#include "reader/model/name_table.h"
#include "trace.pb.h"

namespace gpuprof::reader::native {

struct GpuEvents {
  std::vector<format::Device> devices;
  std::vector<format::ApiCall> calls;
  std::vector<format::Kernel> kernels;
  std::vector<format::Copy> copies;
  std::vector<format::GraphLaunch> graphs;
  std::vector<format::OpenWork> open_work;
  std::vector<format::Sync> syncs;
  std::vector<format::Allocation> allocations;
  std::vector<format::PageEvent> page_events;
  std::vector<format::Overhead> overheads;
  std::vector<format::Context> contexts;
  std::vector<format::Stream> streams;
  std::vector<format::StreamName> stream_names;
  std::vector<format::Total> totals;
  std::vector<NcclKernel> nccl_kernels;
  std::vector<format::PhysicalGpu> boards;
  std::vector<format::Sample> samples;
  std::vector<format::StackSample> stack_samples;
  std::vector<format::OsCall> os_calls;
  std::vector<format::HwCounterSample> measurements;
  std::vector<format::Stall> stalls;
};

// The provisional rows of open work, which count only in a trace's last GPU
// chunk.
std::vector<format::OpenWork> DecodeProvisionalWork(const proto::Chunk& chunk,
                                                    NameTable& names);

// All but those rows. Returns nothing if the chunk contradicts itself.
std::optional<GpuEvents> DecodeGpuEvents(const proto::Chunk& chunk,
                                         NameTable& names);

}  // namespace gpuprof::reader::native

#endif  // GPUPROF_LIB_READER_NATIVE_GPU_EVENTS_H_

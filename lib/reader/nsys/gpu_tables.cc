// Devices, kernels, copies, memsets and graphs.
#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "reader/nsys/process_tables.h"

namespace gpuprof::reader::nsys {
namespace {

using format::CopyKind;
using format::kNoId;
using format::MemoryKind;
using sqlite::Rows;

void TellDevice(const ProcessTables& tables, uint32_t id, const Rows& gpu) {
  const absl::string_view uuid = gpu.Text("uuid");
  if (uuid.empty()) return;
  tables.audience.Tell(
      &Visitor::OnDevice,
      format::Device{
          .id = id,
          .uuid =
              absl::StrCat(absl::StartsWith(uuid, "GPU-") ? "" : "GPU-", uuid),
          .name = std::string(gpu.Text("name")),
          .cuda_visible = true,
          .compute_major = gpu.Get("computeMajor"),
          .compute_minor = gpu.Get("computeMinor"),
          .memory_bytes = gpu.Get<uint64_t>("totalMemory"),
          .memory_kb_per_s = gpu.Get<uint64_t>("memoryBandwidth") / 1000,
          .multiprocessors = gpu.Get("smCount"),
          .warps_per_multiprocessor = gpu.Get("maxWarpsPerSm"),
          .blocks_per_multiprocessor = gpu.Get("maxBlocksPerSm"),
          .registers_per_multiprocessor = gpu.Get("maxRegistersPerSm"),
          .shared_bytes_per_multiprocessor = gpu.Get("maxShmemPerSm")});
}

// CUDA_VISIBLE_DEVICES renumbers GPUs for each process. Older exports do not
// say how, so theirs are named only if the machine has just one.
void ReadDevices(const ProcessTables& tables) {
  constexpr char kGpus[] = "TARGET_INFO_GPU";
  constexpr char kNumbering[] = "TARGET_INFO_CUDA_DEVICE";
  sqlite::Database& database = tables.database;
  for (Rows number = database.Table(kNumbering); !number.done();
       number.Next()) {
    if (number.Get("pid") != LowId(tables.global_process)) continue;
    for (Rows gpu = database.Table(kGpus); !gpu.done(); gpu.Next()) {
      if (gpu.Find("id") == number.Find("gpuId")) {
        TellDevice(tables, number.Get("cudaId"), gpu);
      }
    }
  }
  if (database.Has(kNumbering)) return;
  int cuda_gpus = 0;
  for (Rows gpu = database.Table(kGpus); !gpu.done(); gpu.Next()) {
    if (gpu.Get("computeMajor") != 0) ++cuda_gpus;
  }
  for (Rows gpu = database.Table(kGpus); cuda_gpus == 1 && !gpu.done();
       gpu.Next()) {
    if (gpu.Get("computeMajor") != 0) TellDevice(tables, 0, gpu);
  }
}

format::Place PlaceOf(const Rows& row) {
  return {row.Get("deviceId", kNoId), row.Get("contextId", kNoId),
          row.Get("streamId", kNoId)};
}

format::Kernel KernelOf(ProcessTables& tables, const Rows& row) {
  return {
      .name = tables.names.InternKernel(tables.String(row, "demangledName")),
      .grid = {row.Get("gridX"), row.Get("gridY"), row.Get("gridZ")},
      .block = {row.Get("blockX"), row.Get("blockY"), row.Get("blockZ")},
      .registers_per_thread = row.Get("registersPerThread"),
      .static_shared_bytes = row.Get("staticSharedMemory"),
      .dynamic_shared_bytes = row.Get("dynamicSharedMemory"),
      .local_bytes_per_thread = row.Get("localMemoryPerThread"),
      .graph = row.Get("graphId"),
      .graph_node = row.Get<uint64_t>("graphNodeId")};
}

// Nsight Systems counts from pageable, and has unknown last.
MemoryKind MemoryOf(const Rows& row, absl::string_view column) {
  const uint32_t kind = row.Get(column, kNoId);
  return kind < static_cast<uint32_t>(MemoryKind::kManagedStatic)
             ? static_cast<MemoryKind>(kind + 1)
             : MemoryKind::kUnknown;
}

format::Copy CopyOf(const Rows& row) {
  const uint32_t number = row.Get("copyKind");
  const CopyKind kind = number <= static_cast<uint32_t>(CopyKind::kUvmDtoD)
                            ? static_cast<CopyKind>(number)
                            : CopyKind::kUnknown;
  const auto is_among = [kind](std::initializer_list<CopyKind> kinds) {
    return std::find(kinds.begin(), kinds.end(), kind) != kinds.end();
  };
  const uint32_t device = row.Get("deviceId", kNoId);
  const bool from_host = is_among(
      {CopyKind::kHtoD, CopyKind::kHtoA, CopyKind::kHtoH, CopyKind::kUvmHtoD});
  const bool to_host = is_among(
      {CopyKind::kDtoH, CopyKind::kAtoH, CopyKind::kHtoH, CopyKind::kUvmDtoH});
  return {
      .kind = kind,
      .bytes = row.Get<uint64_t>("bytes"),
      .source_memory = MemoryOf(row, "srcKind"),
      .destination_memory = MemoryOf(row, "dstKind"),
      .source_device = from_host ? kNoId : row.Get("srcDeviceId", device),
      .destination_device = to_host ? kNoId : row.Get("dstDeviceId", device),
      .graph_node = row.Get<uint64_t>("graphNodeId"),
      .address = row.Get<uint64_t>("virtualAddress"),
      .cause = row.Get("migrationCause")};
}

format::Copy MemsetOf(const Rows& row) {
  return {.kind = CopyKind::kMemset,
          .bytes = row.Get<uint64_t>("bytes"),
          .destination_memory = MemoryOf(row, "memKind"),
          .destination_device = row.Get("deviceId", kNoId),
          .graph_node = row.Get<uint64_t>("graphNodeId")};
}

template <typename Record>
void Tell(ProcessTables& tables, const Rows& row, Record record,
          void (Visitor::*method)(const Record&)) {
  const std::optional<format::Span> span = ProcessTables::SpanOf(row);
  if (!span) {
    ++tables.summary.losses.invalid_gpu_records;
    return;
  }
  record.span = *span;
  record.place = PlaceOf(row);
  tables.last_ns = std::max(tables.last_ns, span->end_ns());
  tables.audience.Tell(&Visitor::OnGpuProgress, span->start_ns);
  tables.audience.Tell(&Visitor::OnGpuWork, WorkOf(record, tables.names));
  tables.audience.Tell(method, record);
}

}  // namespace

void ReadGpu(ProcessTables& tables) {
  ReadDevices(tables);
  const std::string in_order = tables.Where("globalPid") + "ORDER BY start";
  Rows kernels = tables.database.Table(kKernels, in_order);
  Rows copies = tables.database.Table(kCopies, in_order);
  Rows memsets = tables.database.Table(kMemsets, in_order);
  Rows graphs = tables.database.Table(kGraphs, in_order);
  const auto earlier = [](const Rows* a, const Rows* b) {
    return std::pair(a->done(), a->Find("start")) <
           std::pair(b->done(), b->Find("start"));
  };
  while (true) {
    Rows* const next =
        std::min({&kernels, &copies, &memsets, &graphs}, earlier);
    Rows& row = *next;
    if (row.done()) return;
    if (next == &kernels) {
      Tell(tables, row, KernelOf(tables, row), &Visitor::OnKernel);
    } else if (next == &graphs) {
      Tell(tables, row, format::GraphLaunch{.graph = row.Get("graphId")},
           &Visitor::OnGraphLaunch);
    } else {
      Tell(tables, row, next == &copies ? CopyOf(row) : MemsetOf(row),
           &Visitor::OnCopy);
    }
    row.Next();
  }
}

}  // namespace gpuprof::reader::nsys

// Reads the GPU tables of an Nsight Systems export: devices, kernels, copies,
// memsets, graph launches, synchronizations, allocations and page faults.
//
// The export is an SQLite file. ProcessTables (process_tables.h) holds the
// state of the process being read. This file registers queries with it. Their
// handlers run later, when ProcessTables merges all rows in time order.

#include "absl/strings/match.h"
#include "reader/import/nsys/process_tables.h"
#include "reader/import/sqlite/cupti_rows.h"
#include "reader/model/device_limits.h"

namespace gpuprof::reader::nsys {
namespace {

using format::CopyKind;
using format::kNoId;
using format::MemoryKind;
using sqlite::Cursor;

// Sends the GPU in a row of TARGET_INFO_GPU as the CUDA device `id`.
void DispatchDevice(const ProcessTables& tables, uint32_t id,
                    const Cursor& gpu) {
  const absl::string_view uuid = gpu.Text("uuid");
  if (uuid.empty()) return;
  format::Device device = {
      .id = id,
      .uuid = absl::StrCat(absl::StartsWith(uuid, "GPU-") ? "" : "GPU-", uuid),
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
      .shared_bytes_per_multiprocessor = gpu.Get("maxShmemPerSm")};
  FillInLimits(device);
  tables.visitors.Dispatch(&Visitor::OnDevice, device);
}

// CUDA_VISIBLE_DEVICES renumbers the GPUs for each process. Older exports lack
// that mapping, so their device is identified only if the machine has exactly
// one CUDA GPU.
void ReadDevices(const ProcessTables& tables) {
  constexpr char kGpus[] = "TARGET_INFO_GPU";
  constexpr char kDeviceMap[] = "TARGET_INFO_CUDA_DEVICE";
  sqlite::Database& database = tables.database;
  for (Cursor entry = database.Select(kDeviceMap); !entry.done();
       entry.Next()) {
    if (entry.Get("pid") != LowId(tables.global_process)) continue;
    for (Cursor gpu = database.Select(kGpus); !gpu.done(); gpu.Next()) {
      if (gpu.TryGet("id") == entry.TryGet("gpuId")) {
        DispatchDevice(tables, entry.Get("cudaId"), gpu);
      }
    }
  }
  if (database.HasTable(kDeviceMap)) return;
  int cuda_gpus = 0;
  for (Cursor gpu = database.Select(kGpus); !gpu.done(); gpu.Next()) {
    if (gpu.Get("computeMajor") != 0) ++cuda_gpus;
  }
  for (Cursor gpu = database.Select(kGpus); cuda_gpus == 1 && !gpu.done();
       gpu.Next()) {
    if (gpu.Get("computeMajor") != 0) DispatchDevice(tables, 0, gpu);
  }
}

// Nsight Systems numbers the memory kinds from pageable = 0 and has unknown
// last, whereas MemoryKind, like CUPTI, has unknown = 0.
MemoryKind ReadMemory(const Cursor& row, absl::string_view column) {
  return EnumFromNumber(row.Get(column, kNoId) + 1, MemoryKind::kManagedStatic);
}

// Registers a table of GPU work twice: by correlation id, so that a launch call
// finds its work, and by time. `make` converts a row to a record, whose span
// (start, duration and correlation id) is filled in here.
template <typename Make>
void AddWorkTable(ProcessTables& tables, const char* table, Make make) {
  if (!tables.database.HasTable(table)) return;
  // Sorting only these columns is much faster than sorting whole rows.
  const bool has_streams =
      tables.database.Select(table, "LIMIT 1").TryGet("streamId").has_value();
  tables.AddByCorrelation(
      tables.database.Query(
          absl::StrCat("SELECT correlationId, start, end, deviceId",
                       has_streams ? ", streamId" : "", " FROM ", table, " ",
                       tables.Where("globalPid"), "ORDER BY 1")),
      [&tables](const Cursor& row) {
        if (const auto span = ReadSpan(row)) {
          tables.launches.AddWork(
              span->correlation,
              {span->start_ns, span->duration_ns, row.Get("deviceId", kNoId),
               row.Get("streamId", kNoId)});
        }
      });
  const auto dispatch = [&tables, make](const Cursor& row) {
    const std::optional<format::Span> span = ReadSpan(row);
    if (!span) {
      ++tables.summary.losses.invalid_gpu_records;
      return;
    }
    auto record = make(row);
    record.span = *span;
    tables.Cover(*span);
    tables.launches.Dispatch(record);
  };
  tables.AddByTime(tables.SelectByTime(table, "globalPid"), KWayMerge::kWork,
                   dispatch);
}

// Registers a table of records that have no launch call and may have no end
// time. Each record is sent to the visitors' `method`.
template <typename Record, typename Make>
void AddEventTable(ProcessTables& tables, const char* table,
                   void (Visitor::*method)(const Record&), Make make) {
  tables.AddByTime(tables.SelectByTime(table, "globalPid"), KWayMerge::kOthers,
                   [&tables, method, make](const Cursor& row) {
                     const auto start_ns = row.Get<int64_t>("start", INT64_MIN);
                     if (!IsValidTime(start_ns)) return;
                     Record record = make(row);
                     record.span = ReadSpan(row).value_or(
                         format::Span{start_ns, 0, row.Get("correlationId")});
                     tables.visitors.Dispatch(method, record);
                   });
}

format::Sync ReadSync(const Cursor& row) {
  return {.stream_id = ReadStreamId(row),
          .kind = EnumFromNumber(row.Get("syncType"),
                                 format::SyncKind::kContextSynchronize),
          .event = row.Get("eventId", kNoId)};
}

format::Allocation ReadAllocation(const Cursor& row) {
  return {.stream_id = ReadStreamId(row),
          .is_free = row.Get("memoryOperationType") == 1,
          .memory = ReadMemory(row, "memKind"),
          .address = row.Get<uint64_t>("address"),
          .bytes = row.Get<uint64_t>("bytes")};
}

// Reads a row of the table of CPU page faults or of GPU page faults. Only the
// table of GPU faults has the column numberOfPageFaults.
format::PageEvent ReadPageFault(const Cursor& row) {
  const std::optional<int64_t> faults = row.TryGet("numberOfPageFaults");
  return {.kind = faults ? format::PageEventKind::kGpuFault
                         : format::PageEventKind::kCpuFault,
          .device = faults ? row.Get("deviceId", kNoId) : kNoId,
          .address = row.Get<uint64_t>("address"),
          .value = static_cast<uint64_t>(faults.value_or(0))};
}

}  // namespace

void AddGpuTables(ProcessTables& tables) {
  ReadDevices(tables);
  AddWorkTable(tables, kKernels, [&tables](const Cursor& row) {
    return ReadKernel(
        row, tables.names.InternKernel(tables.String(row, "demangledName")));
  });
  AddWorkTable(tables, kCopies, [](const Cursor& row) {
    format::Copy copy =
        ReadCopy(row, CopyKindFromCupti(row.Get("copyKind")),
                 ReadMemory(row, "srcKind"), ReadMemory(row, "dstKind"));
    if (!row.TryGet("srcDeviceId")) {
      copy.doubts |= format::Copy::kDevicesInferred;
    }
    return copy;
  });
  AddWorkTable(tables, kMemsets, [](const Cursor& row) {
    return ReadCopy(row, CopyKind::kMemset, MemoryKind::kUnknown,
                    ReadMemory(row, "memKind"));
  });
  AddWorkTable(tables, kGraphs, [](const Cursor& row) {
    return format::GraphLaunch{.stream_id = ReadStreamId(row),
                               .graph = row.Get("graphId")};
  });
  AddEventTable(tables, "CUPTI_ACTIVITY_KIND_SYNCHRONIZATION", &Visitor::OnSync,
                ReadSync);
  AddEventTable(tables, "CUDA_GPU_MEMORY_USAGE_EVENTS", &Visitor::OnAllocation,
                ReadAllocation);
  AddEventTable(tables, "CUDA_UM_CPU_PAGE_FAULT_EVENTS", &Visitor::OnPageEvent,
                [&tables](const Cursor& row) {
                  format::PageEvent fault = ReadPageFault(row);
                  if (row.TryGet("CpuInstruction")) {
                    fault.function = tables.ReadFunction(row, "CpuInstruction");
                  }
                  return fault;
                });
  AddEventTable(tables, "CUDA_UM_GPU_PAGE_FAULT_EVENTS", &Visitor::OnPageEvent,
                ReadPageFault);
}

}  // namespace gpuprof::reader::nsys

// Devices, their work, their memory, and waits for them.
#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "reader/import/nsys/process_tables.h"
#include "reader/import/sqlite/cupti_rows.h"
#include "reader/model/device_limits.h"

namespace gpuprof::reader::nsys {
namespace {

using format::CopyKind;
using format::kNoId;
using format::MemoryKind;
using sqlite::Rows;

void TellDevice(const ProcessTables& tables, uint32_t id, const Rows& gpu) {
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

// Nsight Systems counts from pageable, and has unknown last.
MemoryKind MemoryOf(const Rows& row, absl::string_view column) {
  return EnumNumbered(row.Get(column, kNoId) + 1, MemoryKind::kManagedStatic);
}

Rows InOrder(ProcessTables& tables, absl::string_view table) {
  return tables.database.Table(table,
                               tables.Where("globalPid") + "ORDER BY start");
}

// `make` gives a row's record, without its span.
template <typename Make>
void FeedWork(ProcessTables& tables, const char* table, Make make) {
  if (!tables.database.Has(table)) return;
  tables.Join(tables.database.Query(absl::StrCat(
                  "SELECT correlationId, start, end, deviceId FROM ", table,
                  " ", tables.Where("globalPid"), "ORDER BY 1")),
              [&tables](const Rows& row) {
                if (const auto span = ProcessTables::SpanOf(row)) {
                  tables.launches.AddWork(*span, row.Get("deviceId", kNoId));
                }
              });
  tables.Feed(InOrder(tables, table), KWayMerge::kWork,
              [&tables, make](const Rows& row) {
                const std::optional<format::Span> span =
                    ProcessTables::SpanOf(row);
                if (!span) {
                  ++tables.summary.losses.invalid_gpu_records;
                  return;
                }
                auto record = make(row);
                record.span = *span;
                tables.Cover(*span);
                tables.launches.Dispatch(record);
              });
}

// The same for records that may be of an instant.
template <typename Record, typename Make>
void FeedOthers(ProcessTables& tables, const char* table,
                void (Visitor::*method)(const Record&), Make make) {
  tables.Feed(InOrder(tables, table), KWayMerge::kOthers,
              [&tables, method, make](const Rows& row) {
                const auto start_ns = row.Get<int64_t>("start", INT64_MIN);
                if (!ProcessTables::IsPossible(start_ns)) return;
                Record record = make(row);
                record.span = ProcessTables::SpanOf(row).value_or(
                    format::Span{start_ns, 0, row.Get("correlationId")});
                tables.visitors.Dispatch(method, record);
              });
}

format::Sync SyncOf(const Rows& row) {
  return {.place = PlaceOf(row),
          .kind = EnumNumbered(row.Get("syncType"),
                               format::SyncKind::kContextSynchronize),
          .event = row.Get("eventId", kNoId)};
}

format::Allocation AllocationOf(const Rows& row) {
  return {.place = PlaceOf(row),
          .is_free = row.Get("memoryOperationType") == 1,
          .memory = MemoryOf(row, "memKind"),
          .address = row.Get<uint64_t>("address"),
          .bytes = row.Get<uint64_t>("bytes")};
}

format::PageEvent FaultOf(const Rows& row) {
  const std::optional<int64_t> faults = row.Find("numberOfPageFaults");
  return {.kind = faults ? format::PageEventKind::kGpuFault
                         : format::PageEventKind::kCpuFault,
          .device = faults ? row.Get("deviceId", kNoId) : kNoId,
          .address = row.Get<uint64_t>("address"),
          .value = static_cast<uint64_t>(faults.value_or(0))};
}

}  // namespace

void FeedGpu(ProcessTables& tables) {
  ReadDevices(tables);
  FeedWork(tables, kKernels, [&tables](const Rows& row) {
    return KernelOf(
        row, tables.names.InternKernel(tables.String(row, "demangledName")));
  });
  FeedWork(tables, kCopies, [](const Rows& row) {
    format::Copy copy =
        CopyOf(row, CopyKindNumbered(row.Get("copyKind")),
               MemoryOf(row, "srcKind"), MemoryOf(row, "dstKind"));
    if (!row.Find("srcDeviceId")) copy.doubts |= format::Copy::kEndsInferred;
    return copy;
  });
  FeedWork(tables, kMemsets, [](const Rows& row) {
    return CopyOf(row, CopyKind::kMemset, MemoryKind::kUnknown,
                  MemoryOf(row, "memKind"));
  });
  FeedWork(tables, kGraphs, [](const Rows& row) {
    return format::GraphLaunch{.place = PlaceOf(row),
                               .graph = row.Get("graphId")};
  });
  FeedOthers(tables, "CUPTI_ACTIVITY_KIND_SYNCHRONIZATION", &Visitor::OnSync,
             SyncOf);
  FeedOthers(tables, "CUDA_GPU_MEMORY_USAGE_EVENTS", &Visitor::OnAllocation,
             AllocationOf);
  FeedOthers(tables, "CUDA_UM_CPU_PAGE_FAULT_EVENTS", &Visitor::OnPageEvent,
             [&tables](const Rows& row) {
               format::PageEvent fault = FaultOf(row);
               if (row.Find("CpuInstruction")) {
                 fault.function = tables.FunctionOf(row, "CpuInstruction");
               }
               return fault;
             });
  FeedOthers(tables, "CUDA_UM_GPU_PAGE_FAULT_EVENTS", &Visitor::OnPageEvent,
             FaultOf);
}

}  // namespace gpuprof::reader::nsys

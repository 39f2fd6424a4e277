// The columns that Nsight Systems and nvprof both name after CUPTI's fields.
#ifndef GPUPROF_LIB_READER_IMPORT_SQLITE_CUPTI_ROWS_H_
#define GPUPROF_LIB_READER_IMPORT_SQLITE_CUPTI_ROWS_H_

#include "common/format/records.h"
#include "reader/import/text/spellings.h"
#include "reader/import/sqlite/database.h"

namespace gpuprof::reader::sqlite {

inline format::StreamId PlaceOf(const Rows& row) {
  return {row.Get("deviceId", format::kNoId),
          row.Get("contextId", format::kNoId),
          row.Get("streamId", format::kNoId)};
}

// Without its span.
inline format::Kernel KernelOf(const Rows& row, format::NameId name) {
  return {.place = PlaceOf(row),
          .name = name,
          .grid = {row.Get("gridX"), row.Get("gridY"), row.Get("gridZ")},
          .block = {row.Get("blockX"), row.Get("blockY"), row.Get("blockZ")},
          .registers_per_thread = row.Get("registersPerThread"),
          .static_shared_bytes = row.Get("staticSharedMemory"),
          .dynamic_shared_bytes = row.Get("dynamicSharedMemory"),
          .local_bytes_per_thread = row.Get("localMemoryPerThread"),
          .graph = row.Get("graphId"),
          .graph_node = row.Get<uint64_t>("graphNodeId")};
}

// Without its span. The two tools number the kinds of memory differently.
inline format::Copy CopyOf(const Rows& row, format::CopyKind kind,
                           format::MemoryKind from, format::MemoryKind to) {
  format::Copy copy = {
      .place = PlaceOf(row),
      .kind = kind,
      .bytes = row.Get<uint64_t>("bytes"),
      .source_memory = from,
      .destination_memory = to,
      .source_device = row.Get("srcDeviceId", format::kNoId),
      .destination_device = row.Get("dstDeviceId", format::kNoId),
      .graph_node = row.Get<uint64_t>("graphNodeId"),
      .address = row.Get<uint64_t>("virtualAddress"),
      .cause = row.Get("migrationCause")};
  SettleEnds(copy);
  return copy;
}

}  // namespace gpuprof::reader::sqlite

#endif  // GPUPROF_LIB_READER_IMPORT_SQLITE_CUPTI_ROWS_H_

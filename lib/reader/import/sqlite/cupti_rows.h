// Converts rows of kernels and copies to records. Nsight Systems and nvprof
// both name their columns after the fields of CUPTI's activity records, so
// their importers share these functions.
#ifndef GPUPROF_LIB_READER_IMPORT_SQLITE_CUPTI_ROWS_H_
#define GPUPROF_LIB_READER_IMPORT_SQLITE_CUPTI_ROWS_H_

#include "common/format/records.h"
#include "reader/import/sqlite/database.h"
#include "reader/import/text/parse.h"

namespace gpuprof::reader::sqlite {

inline format::StreamId ReadStreamId(const Cursor& row) {
  return {row.Get("deviceId", format::kNoId),
          row.Get("contextId", format::kNoId),
          row.Get("streamId", format::kNoId)};
}

// The caller sets the result's `span`: its times and its correlation id.
inline format::Kernel ReadKernel(const Cursor& row, format::NameId name) {
  return {.stream_id = ReadStreamId(row),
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

// The caller sets the span, as for a kernel. The caller also decodes the memory
// kinds, which the two tools number differently.
inline format::Copy ReadCopy(const Cursor& row, format::CopyKind kind,
                             format::MemoryKind from, format::MemoryKind to) {
  format::Copy copy = {
      .stream_id = ReadStreamId(row),
      .kind = kind,
      .bytes = row.Get<uint64_t>("bytes"),
      .source_memory = from,
      .destination_memory = to,
      .source_device = row.Get("srcDeviceId", format::kNoId),
      .destination_device = row.Get("dstDeviceId", format::kNoId),
      .graph_node = row.Get<uint64_t>("graphNodeId"),
      .address = row.Get<uint64_t>("virtualAddress"),
      .cause = row.Get("migrationCause")};
  InferCopyDevices(copy);
  return copy;
}

}  // namespace gpuprof::reader::sqlite

#endif  // GPUPROF_LIB_READER_IMPORT_SQLITE_CUPTI_ROWS_H_

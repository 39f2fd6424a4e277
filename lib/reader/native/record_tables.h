// Decodes a GPU chunk's columns.
#ifndef GPUPROF_LIB_READER_NATIVE_RECORD_TABLES_H_
#define GPUPROF_LIB_READER_NATIVE_RECORD_TABLES_H_

#include <optional>
#include <vector>

#include "common/format/record_kinds.h"
#include "common/format/telemetry.h"
#include "common/format/totals.h"
#include "reader/model/model.h"
#include "reader/model/name_table.h"
#include "trace.pb.h"

namespace gpuprof::reader::native {

struct GpuEvents : format::RecordTables<std::vector> {
  std::vector<format::Device> devices;
  std::vector<format::Total> totals;
  std::vector<format::PhysicalGpu> boards;
  std::vector<format::Sample> samples;
};

// The provisional rows of open work, which count only in a trace's last GPU
// chunk.
std::vector<format::OpenWork> DecodeProvisionalWork(const proto::Chunk& chunk,
                                                    NameTable& names);

// All but those rows. Returns nothing if the chunk contradicts itself.
std::optional<GpuEvents> DecodeGpuEvents(const proto::Chunk& chunk,
                                         NameTable& names);

}  // namespace gpuprof::reader::native

#endif  // GPUPROF_LIB_READER_NATIVE_RECORD_TABLES_H_

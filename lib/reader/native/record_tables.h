// Decodes a record chunk (Content::kGpu), which holds GPU activity, API calls,
// CPU samples and telemetry, from columns into one struct for each record.
//
// A chunk is a compressed block of a trace file that can be decoded on its own.
// The records refer to names by their ids in the NameTable that is passed in.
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

// The decoded contents of one record chunk. The base class has one vector for
// each kind of record in common/format/record_kinds.h.
struct ChunkRecords : format::RecordTables<std::vector> {
  std::vector<format::Device> devices;
  std::vector<format::Total> totals;
  std::vector<format::PhysicalGpu> gpus;
  std::vector<format::Sample> samples;  // Telemetry.
};

// The OpenWork table lists GPU work that was launched but not seen to end.
// Returns its provisional rows: the work for which the recorder was still
// waiting when it wrote the chunk. They are valid only in a trace's last record
// chunk, because any later chunk supersedes them. Returns no rows if the table
// is invalid.
std::vector<format::OpenWork> DecodeProvisionalWork(const proto::Chunk& chunk,
                                                    NameTable& names);

// Decodes everything except the provisional OpenWork rows. Returns nullopt if
// the chunk is invalid.
std::optional<ChunkRecords> DecodeRecords(const proto::Chunk& chunk,
                                          NameTable& names);

}  // namespace gpuprof::reader::native

#endif  // GPUPROF_LIB_READER_NATIVE_RECORD_TABLES_H_

// Sorts the chunks of many files into traces.
#ifndef GPUPROF_LIB_READER_NATIVE_CATALOG_H_
#define GPUPROF_LIB_READER_NATIVE_CATALOG_H_

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "common/format/records.h"
#include "reader/native/scan.h"

namespace gpuprof::reader::native {

// All that is at hand of one process's trace.
struct Trace {
  format::Process process;
  format::ClockPair clock;
  std::vector<PlainFile> files;
  std::vector<ChunkRef> chunks;  // By sequence number, each once.
  uint64_t damaged_bytes = 0;
  absl::Status damage;  // Of a chunk that is not among `chunks`.
  bool torn = false;
  // Those of all its snapshots, if it ends where one did.
  std::vector<ChunkRef> snapshot_ends;
};

// A chunk that stands in two files, such as a trace and its snapshot, counts
// once.
class Catalog {
 public:
  absl::Status AddFile(const std::string& path);

  std::vector<Trace> TakeTraces() &&;

 private:
  std::map<uint64_t, Trace> traces_;
};

}  // namespace gpuprof::reader::native

#endif  // GPUPROF_LIB_READER_NATIVE_CATALOG_H_

// Groups the chunks of .gpuprof files by the process that wrote them. One trace
// can span several files (rotated parts, snapshots), and one file can hold
// several traces. The result is the input of process_reader.h.
//
// A chunk is a compressed block of a trace file that can be decoded on its own.
// Rotation splits a long trace into parts, and a snapshot is a saved copy of
// the trace so far, which ends with a marker chunk.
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

// The location of every available chunk of one process's trace.
struct Trace {
  format::Process process;
  format::ClockPair clock;
  std::vector<SeekableFile> files;
  // Sorted by sequence number, without duplicates.
  std::vector<ChunkRef> chunks;
  // Bytes of the files that were skipped because they belong to no chunk.
  uint64_t damaged_bytes = 0;
  // The error of an unreadable chunk that was left out of `chunks`.
  absl::Status damage;
  bool truncated = false;  // A file ends in the middle of a chunk.
  // The end markers of all snapshots, which hold the reasons for taking them.
  // Empty unless the trace ends with such a marker.
  std::vector<ChunkRef> snapshot_ends;
};

// Collects files and indexes their chunks by trace id. A chunk that is in two
// files, such as a trace and its snapshot, counts once.
class Catalog {
 public:
  // Scans the file, which may be gzipped. Fails if it has no readable chunk.
  // A summary's recent file (common/format/file_names.h) is added with it.
  absl::Status AddFile(const std::string& path);

  // Returns the traces of all added files, ordered by trace id.
  std::vector<Trace> TakeTraces() &&;

 private:
  // Adds a Trace for each new trace id among the file's chunks. Removes the
  // chunks that cannot begin their trace, and returns the error of the last.
  absl::Status AddNewTraces(const SeekableFile& file,
                            std::vector<ChunkRef>& chunks);

  std::map<uint64_t, Trace> traces_;  // By trace id.
  // Copies of the recent files that were found, by their paths.
  std::map<std::string, SeekableFile> recent_files_;
};

}  // namespace gpuprof::reader::native

#endif  // GPUPROF_LIB_READER_NATIVE_CATALOG_H_

// Cuts a process's scopes, ranges and instants into chunks that stand alone.
#ifndef GPUPROF_LIB_OUTPUT_EXPORT_NATIVE_HOST_H_
#define GPUPROF_LIB_OUTPUT_EXPORT_NATIVE_HOST_H_

#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "common/format/host_chunk.h"
#include "output/export/native_chunks.h"
#include "reader/model/model.h"

namespace gpuprof::output {

class HostWriter {
 public:
  HostWriter(const reader::NameTable& names, ChunkWriter& out)
      : out_(out), in_chunk_(names), last_ns_(out.start_ns()) {}

  void Name(uint32_t tid, absl::string_view name);
  void Add(uint32_t tid, reader::ThreadEvent event);
  void Add(format::Range range, reader::RangeChange change);
  void AddOpenMp(format::Range range, reader::RangeChange change);
  void Break();
  // Takes the schema's Original.
  void Finish(absl::string_view original);

 private:
  struct Thread {
    std::string name;
    std::vector<reader::ThreadEvent> open;
  };
  // A thread's part of this chunk.
  struct Piece {
    format::ThreadEvents columns;
    std::vector<format::CommEvent> exchanges;
    int64_t last_ns = 0;
  };
  struct OpenRange {
    format::Range range;
    bool written = false;
    bool left = false;  // It is open until its window closes.
  };

  Piece& PieceOf(uint32_t tid);
  void Append(Piece& piece, const reader::ThreadEvent& event);
  void Append(const format::Range& range);
  void Note(int64_t time_ns);
  // The chunk's sources say it of all its events.
  void SetGpuRecorded(bool recorded);
  void FlushIfFull();
  void Flush(bool closes_window = false, absl::string_view original = {});

  ChunkWriter& out_;
  std::map<uint32_t, Thread> threads_;
  std::map<int64_t, OpenRange> ranges_;
  bool gpu_recorded_ = false;

  // Of this chunk.
  format::HostChunk chunk_;
  NameMap in_chunk_;
  absl::flat_hash_map<std::pair<format::EventKind, format::NameId>, uint32_t>
      types_;
  std::map<uint32_t, Piece> pieces_;
  size_t events_ = 0;
  int64_t first_ns_ = format::Bounds::kNone;
  int64_t last_ns_;
};

}  // namespace gpuprof::output

#endif  // GPUPROF_LIB_OUTPUT_EXPORT_NATIVE_HOST_H_

// The lowest layer of the export to gpuprof's native format: adds the context
// that every chunk repeats (process, window, clock and counts of dropped
// events), compresses the chunk, and appends it to the file.
//
// A chunk is a block of a trace that can be decoded on its own. A window is one
// period of recording, from a start() to its stop(). native.cc creates one
// ChunkWriter per process, and shares it with its HostWriter.
#ifndef GPUPROF_LIB_OUTPUT_EXPORT_NATIVE_CHUNKS_H_
#define GPUPROF_LIB_OUTPUT_EXPORT_NATIVE_CHUNKS_H_

#include <algorithm>
#include <cstdint>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "common/format/chunk.h"
#include "output/files/byte_file.h"
#include "reader/model/name_table.h"

namespace gpuprof::output {

// A chunk is flushed once it exceeds this size, before compression.
inline constexpr size_t kExportedChunkBytes = size_t{512} << 10;

// Maps ids of the job's name table to ids of one chunk, which has its own name
// table.
class NameMap {
 public:
  explicit NameMap(const reader::NameTable& names) : names_(names) {}

  // Returns the id of `name` in `chunk`. On first use, adds the name to the
  // chunk, with its NVTX domain, category and color. `of_openmp` marks the name
  // as that of an OpenMP construct.
  format::NameId Map(format::NameId name, format::ChunkNames& chunk,
                     bool of_openmp = false);
  // Call this when a new chunk begins.
  void Clear() { ids_.clear(); }

 private:
  const reader::NameTable& names_;
  absl::flat_hash_map<std::pair<format::NameId, bool>, format::NameId> ids_;
};

// Writes the chunks of one process.
class ChunkWriter {
 public:
  ChunkWriter(const format::Process& process, const format::ClockPair& clock,
              ByteFile& file);

  // Converts a time of the input to the export's clock. Times in other tools'
  // traces may be negative, which the native format does not allow.
  [[nodiscard]] int64_t ToExportTime(int64_t time_ns) const {
    return std::max<int64_t>(time_ns + shift_ns_, 0);
  }

  // All times below are on the export's clock.
  [[nodiscard]] int64_t start_ns() const { return context_.process.start_ns; }
  // Call this with the time of each exported event.
  void ObserveTime(int64_t time_ns) {
    latest_ns_ = std::max(latest_ns_, time_ns);
  }
  void set_losses(const format::Losses& losses) { context_.losses = losses; }
  void set_metadata(const std::vector<format::Metadata>& metadata) {
    context_.metadata = metadata;
  }
  // Stores how the process ended in the chunks from now on. The ending's time
  // is on the input's clock.
  void SetEnding(format::Ending ending) {
    ending.time_ns = ToExportTime(ending.time_ns);
    context_.window.cut_short = true;
    context_.window.ending = ending;
  }

  // Starts a new recording window. A reader of the export reports the pause
  // before it (the break, Visitor::OnBreak) midway between the last event of a
  // CPU thread (`last_host_ns`) and the new window's start. The break must
  // follow all events exported so far, so the start is chosen to put that
  // midpoint 1 ns after the latest of them.
  void BeginWindow(int64_t last_host_ns);
  // `gpu_recorded` marks the chunk as recorded while CUPTI was active.
  // `closes_window` marks it as the last chunk of its window.
  void Write(const format::ChunkBody& body, bool gpu_recorded = false,
             bool closes_window = false);

  [[nodiscard]] const absl::Status& status() const { return status_; }

 private:
  ByteFile& file_;
  int64_t shift_ns_;    // Export time - input time.
  int64_t to_unix_ns_;  // Unix time - export time.
  int64_t latest_ns_;   // The latest time observed so far.
  format::ChunkContext context_;
  format::Header header_;
  format::FramePacker packer_;
  std::string encoded_;
  absl::Status status_;
};

}  // namespace gpuprof::output

#endif  // GPUPROF_LIB_OUTPUT_EXPORT_NATIVE_CHUNKS_H_

// Writes the chunks of one process of an export.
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

inline constexpr size_t kExportedChunkBytes = size_t{512} << 10;

// From the job's names to those of one chunk.
class NameMap {
 public:
  explicit NameMap(const reader::NameTable& names) : names_(names) {}

  format::NameId Of(format::NameId name, format::ChunkNames& chunk,
                    bool of_openmp = false);
  void Clear() { ids_.clear(); }

 private:
  const reader::NameTable& names_;
  absl::flat_hash_map<std::pair<format::NameId, bool>, format::NameId> ids_;
};

class ChunkWriter {
 public:
  ChunkWriter(const format::Process& process, const format::ClockPair& clock,
              ByteFile& file);

  // Other tools' times may be below zero, and ours may not.
  [[nodiscard]] int64_t Shifted(int64_t time_ns) const {
    return std::max<int64_t>(time_ns + shift_ns_, 0);
  }

  // All other times here are shifted ones.
  [[nodiscard]] int64_t start_ns() const { return context_.process.start_ns; }
  void NoteTime(int64_t time_ns) { latest_ns_ = std::max(latest_ns_, time_ns); }
  void set_losses(const format::Losses& losses) { context_.losses = losses; }

  // So that the reader tells of a break right after all times noted so far.
  void BeginWindow(int64_t last_host_ns);
  void Write(const format::ChunkBody& body, bool gpu_recorded = false,
             bool closes_window = false);

  [[nodiscard]] const absl::Status& status() const { return status_; }

 private:
  ByteFile& file_;
  int64_t shift_ns_;
  int64_t to_unix_ns_;
  int64_t latest_ns_;
  format::ChunkContext context_;
  format::Header header_;
  format::FramePacker packer_;
  std::string encoded_;
  absl::Status status_;
};

}  // namespace gpuprof::output

#endif  // GPUPROF_LIB_OUTPUT_EXPORT_NATIVE_CHUNKS_H_

// The files of one trace: a single file or, with the option `rotate`, a
// sequence of numbered parts. The data comes in chunks, blocks that can be
// decoded on their own, so a chunk is never split between files.
#ifndef GPUPROF_LIB_RECORD_RECORDER_TRACE_FILES_H_
#define GPUPROF_LIB_RECORD_RECORDER_TRACE_FILES_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/trace_files/output_name.h"
#include "gpuprof/options.hpp"
#include "record/recorder/kept_files.h"

namespace gpuprof::recorder {

// Controller creates it, and a WriteQueue then owns it. Not thread-safe. Any
// method may block on the disk.
class TraceFiles {
 public:
  // A summary also has a "recent file", with the chunks since its last summary
  // interval; see common/format/file_names.h. kNewRecent replaces that file.
  enum class Target : uint8_t { kTrace, kRecent, kNewRecent };

  // Creates the first file. If `name` exists and may not be overwritten, uses
  // the next free numbered name, such as "NAME.2.gpuprof". `overwrite` allows
  // deleting an earlier trace at `name` itself, unless OutputFile::IsProtected
  // forbids it.
  static absl::StatusOr<TraceFiles> Create(const common::OutputName& name,
                                           const Options& options,
                                           bool overwrite);

  // Returns the maximum size of the next Append that stays within one part,
  // given that it must write at least `min_bytes`.
  [[nodiscard]] uint64_t RoomFor(uint64_t min_bytes) const;
  // Writes all of `chunks` to one file, or nothing. Starts a new file if the
  // current part is full or has been deleted.
  absl::Status Append(absl::string_view chunks,
                      common::OutputFile::Content content);

  // Writes to the recent file. With kNewRecent and no `chunks`, deletes it.
  absl::Status AppendRecent(absl::string_view chunks, Target target);

  void Close() {
    current_.Close();
    recent_.reset();
  }
  // Reopens the file after Close. Returns whether the trace can continue, which
  // is always so with rotation, because a new part can be started.
  bool Reopen() { return current_.Reopen().ok() || part_bytes_ != 0; }

  // The paths and sizes of the files, oldest first.
  [[nodiscard]] std::vector<common::OutputFile::Extent> extents() const;
  // The path to pass to `gpuprof stats`. With rotation, it is the name without
  // a part number, and no such file exists.
  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  TraceFiles(common::OutputFile first, const Options& options);

  // Whether `bytes` more fit in the current file. An empty file takes any size.
  [[nodiscard]] bool Fits(uint64_t bytes) const;
  // Continues in the next part whose name is free or, without rotation, in a
  // new file at path_ after the old one has been deleted or moved.
  absl::Status BeginNextFile();

  uint64_t part_bytes_;  // Zero without rotation.
  common::OutputFile current_;
  uint64_t current_number_ = 1;
  KeptFiles older_;  // The finished parts, limited by the option `keep`.
  std::string path_;
  std::optional<common::OutputFile> recent_;
};

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORD_RECORDER_TRACE_FILES_H_

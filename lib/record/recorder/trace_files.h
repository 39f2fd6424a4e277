// The file of a trace, or with rotation its numbered parts.
#ifndef GPUPROF_LIB_RECORD_RECORDER_TRACE_FILES_H_
#define GPUPROF_LIB_RECORD_RECORDER_TRACE_FILES_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/trace_files/output_name.h"
#include "gpuprof/options.hpp"
#include "record/recorder/kept_files.h"

namespace gpuprof::recorder {

// Every method may wait for the disk.
class TraceFiles {
 public:
  static absl::StatusOr<TraceFiles> Create(const common::OutputName& name,
                                           const Options& options,
                                           bool overwrite);

  // The most that one Append should take, if it must take `least` bytes.
  [[nodiscard]] uint64_t RoomFor(uint64_t least) const;
  // Writes all of `chunks` to one file, or nothing.
  absl::Status Append(absl::string_view chunks,
                      common::OutputFile::Content content);

  void Close() { newest_.Close(); }
  // Returns whether the trace can go on. With rotation it always can.
  bool Reopen() { return newest_.Reopen().ok() || part_bytes_ != 0; }

  // Oldest first.
  [[nodiscard]] std::vector<common::OutputFile::Extent> extents() const;
  // What to give to `gpuprof stats`. With rotation, no file has this name.
  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  TraceFiles(common::OutputFile first, const Options& options);

  [[nodiscard]] bool Fits(uint64_t bytes) const;
  absl::Status BeginNextFile();

  uint64_t part_bytes_;  // Zero without rotation.
  common::OutputFile newest_;
  uint64_t newest_number_ = 1;
  KeptFiles older_;
  std::string path_;
};

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORD_RECORDER_TRACE_FILES_H_

// Enforces the `keep` option: limits the total size of the files that this
// process wrote, by deleting the oldest. TraceFiles uses it for the parts of a
// rotated trace, and TriggeredSnapshots for the snapshots that slow scopes
// cause.
#ifndef GPUPROF_LIB_RECORD_RECORDER_KEPT_FILES_H_
#define GPUPROF_LIB_RECORD_RECORDER_KEPT_FILES_H_

#include <cstdint>
#include <deque>
#include <utility>

#include "common/trace_files/output_file.h"

namespace gpuprof::recorder {

// The finished files, oldest first. Not thread-safe.
class KeptFiles {
 public:
  // A `max_bytes` of zero means no limit.
  explicit KeptFiles(uint64_t max_bytes) : max_bytes_(max_bytes) {}

  void Add(common::OutputFile::Extent file) {
    bytes_ += file.size;
    files_.push_back(std::move(file));
  }

  // Deletes the oldest files until `bytes` more would fit, or none is left.
  void MakeRoom(uint64_t bytes) {
    while (max_bytes_ != 0 && !files_.empty() && bytes_ + bytes > max_bytes_) {
      files_.front().Remove();
      bytes_ -= files_.front().size;
      files_.pop_front();
    }
  }

  [[nodiscard]] const std::deque<common::OutputFile::Extent>& files() const {
    return files_;
  }

 private:
  uint64_t max_bytes_;
  uint64_t bytes_ = 0;
  std::deque<common::OutputFile::Extent> files_;
};

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORD_RECORDER_KEPT_FILES_H_

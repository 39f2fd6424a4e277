// Holds the files that this process wrote to a cap on their total size.
#ifndef GPUPROF_LIB_RECORD_RECORDER_KEPT_FILES_H_
#define GPUPROF_LIB_RECORD_RECORDER_KEPT_FILES_H_

#include <cstdint>
#include <deque>
#include <utility>

#include "common/trace_files/output_file.h"

namespace gpuprof::recorder {

class KeptFiles {
 public:
  // Zero keeps them all.
  explicit KeptFiles(uint64_t cap_bytes) : cap_bytes_(cap_bytes) {}

  void Add(common::OutputFile::Extent file) {
    bytes_ += file.size;
    files_.push_back(std::move(file));
  }

  // Deletes the oldest, until `bytes` more would fit.
  void MakeRoom(uint64_t bytes) {
    while (cap_bytes_ != 0 && !files_.empty() && bytes_ + bytes > cap_bytes_) {
      files_.front().Remove();
      bytes_ -= files_.front().size;
      files_.pop_front();
    }
  }

  [[nodiscard]] const std::deque<common::OutputFile::Extent>& files() const {
    return files_;
  }

 private:
  uint64_t cap_bytes_;
  uint64_t bytes_ = 0;
  std::deque<common::OutputFile::Extent> files_;
};

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORD_RECORDER_KEPT_FILES_H_

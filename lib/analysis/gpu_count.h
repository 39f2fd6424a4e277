// Counts the GPUs of a job, where several processes may use one.
#ifndef GPUPROF_LIB_ANALYSIS_GPU_COUNT_H_
#define GPUPROF_LIB_ANALYSIS_GPU_COUNT_H_

#include <cstddef>
#include <set>
#include <string>

#include "absl/strings/str_cat.h"

namespace gpuprof::analysis {

class GpuCount {
 public:
  static constexpr char kWarningOfSharing[] =
      "several processes use one GPU, and none sees the others' work on it; so "
      "it may have idled less than the figures say";

  // Once for each process that uses it. Without a UUID it counts as its own.
  void Add(const std::string& uuid) {
    ++uses_;
    if (uuid.empty()) {
      ++unnamed_;
    } else {
      uuids_.insert(uuid);
    }
  }

  GpuCount& operator+=(const GpuCount& other) {
    uses_ += other.uses_;
    unnamed_ += other.unnamed_;
    uuids_.insert(other.uuids_.begin(), other.uuids_.end());
    return *this;
  }

  [[nodiscard]] size_t uses() const { return uses_; }
  [[nodiscard]] size_t distinct() const { return unnamed_ + uuids_.size(); }
  [[nodiscard]] bool shared() const { return distinct() < uses_; }

  // As the subject of a sentence on their time, after "the".
  [[nodiscard]] std::string Subject() const {
    return absl::StrCat(
        distinct() == 1 ? "GPU" : absl::StrCat(distinct(), " GPUs"),
        shared() ? ", by each process's own work," : "");
  }

 private:
  size_t uses_ = 0;
  size_t unnamed_ = 0;
  std::set<std::string> uuids_;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_GPU_COUNT_H_

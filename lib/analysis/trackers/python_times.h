// Sums Python samples by source line, and chooses the line that a finding
// names.
#ifndef GPUPROF_LIB_ANALYSIS_TRACKERS_PYTHON_TIMES_H_
#define GPUPROF_LIB_ANALYSIS_TRACKERS_PYTHON_TIMES_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "analysis/util/name_pair.h"
#include "reader/model/model.h"

namespace gpuprof::analysis {

class PythonTimes {
 public:
  struct Line {
    // Such as "train.py:12 in main, which calls findall (re/__init__.py)".
    std::string text;
    double share = 0;  // Of all the time that was added.
  };

  // Adds `ns` to the line of a sample.
  void Add(const format::PythonSample& sample, const reader::NameTable& names,
           int64_t ns);
  // Adds `ns` to the line that held the GIL for which the sample waited.
  void AddGilHolder(const format::PythonSample& sample, int64_t ns) {
    ns_[{sample.gil_holder, format::kNoId}] += static_cast<double>(ns);
  }
  // Adds `other` x `factor`, which may be negative.
  void Add(const PythonTimes& other, double factor = 1);

  [[nodiscard]] double total_ns() const;
  // Returns the line with the most time, unless it has too few samples or too
  // small a share to mean anything. Lines with negative time are left out.
  [[nodiscard]] std::optional<Line> Heaviest(
      const reader::NameTable& names) const;

  void Serialize(auto& archive) { archive(ns_); }

 private:
  // By the program's own line, and the innermost library function that the line
  // was calling, if any.
  std::map<NamePair, double> ns_;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_TRACKERS_PYTHON_TIMES_H_

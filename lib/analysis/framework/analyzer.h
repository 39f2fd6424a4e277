// What reports and rules both are: each instance follows one process, and the
// instances of a job are then merged into the first.
#ifndef GPUPROF_LIB_ANALYSIS_FRAMEWORK_ANALYZER_H_
#define GPUPROF_LIB_ANALYSIS_FRAMEWORK_ANALYZER_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "analysis/warnings/missing_records.h"
#include "analysis/framework/process_context.h"
#include "reader/job/job.h"

namespace gpuprof::analysis {

class Analyzer : public reader::Visitor {
 public:
  explicit Analyzer(ProcessContext& reading)
      : reading_(reading), selection_(reading.selection()) {}

  // `later` is of the same class, and has heard all of its process.
  virtual void Merge(Analyzer& later) = 0;

 protected:
  template <typename Self>
  static Self& As(Analyzer& later, Self* /*this*/) {
    return static_cast<Self&>(later);
  }

  [[nodiscard]] ProcessContext& reading() const { return reading_; }
  [[nodiscard]] const reader::NameTable& names() const {
    return reading_.names();
  }
  [[nodiscard]] const format::Process& process() const {
    return reading_.process();
  }
  [[nodiscard]] const Filter& filter() const { return selection_.filter; }
  [[nodiscard]] int64_t UnixTime(int64_t time_ns) const {
    return reading_.UnixTime(time_ns);
  }

  [[nodiscard]] bool WantsTime(int64_t time_ns) const {
    return selection_.WantsTime(time_ns);
  }
  [[nodiscard]] bool WantsDevice(uint32_t device) const {
    return selection_.WantsDevice(device);
  }
  template <typename Record>
  [[nodiscard]] bool Wants(const Record& record) const {
    return selection_.Wants(record);
  }

 private:
  ProcessContext& reading_;
  const Selection selection_;
};

// Adds each value of `later` to that of the same key.
template <typename Map>
void AddByKey(Map& sums, const Map& later) {
  for (const auto& [key, value] : later) sums[key] += value;
}

// Listeners that have heard a whole job.
struct AnalysisPass {
  using Listeners = std::vector<std::unique_ptr<Analyzer>>;

  enum Afterwards { kMerge, kForgetEach };

  // `make` may be called on several threads at once.
  static absl::StatusOr<AnalysisPass> Of(
      const reader::JobRequest& request, const Filter& filter,
      const std::function<Listeners(ProcessContext&)>& make,
      Afterwards afterwards = kMerge);

  std::unique_ptr<reader::NameTable> names;
  std::unique_ptr<ProcessContext> reading;
  Listeners listeners;
  std::vector<std::string> warnings;
  MissingRecords lacking;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_FRAMEWORK_ANALYZER_H_

// Splits a process's summary into a few periods of equal length, such as hours
// or days, and sums the steps and the GPUs' times of each. The report and the
// finding `drift` compare the periods. A summary is a trace that has sums for
// each interval instead of individual events; other traces have no periods.
#ifndef GPUPROF_LIB_ANALYSIS_TRACKERS_PERIODS_H_
#define GPUPROF_LIB_ANALYSIS_TRACKERS_PERIODS_H_

#include <cstdint>
#include <deque>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "analysis/framework/process_context.h"
#include "analysis/trackers/gpu_use.h"
#include "analysis/util/name_cache.h"

namespace gpuprof::analysis {

// The sums of one period.
struct Period {
  void Serialize(auto& archive) {
    archive(steps, steps_ns, comm_ns, gpu, scope_ns, kernel_ns);
  }
  Period& operator+=(const Period& other);

  uint64_t steps = 0;
  WideInt steps_ns = 0;
  WideInt comm_ns = 0;  // The part of `steps_ns` in communication calls.
  JobBusyTimes gpu;
  // The self time of each scope, and the time of each kernel. Both leave out
  // communication.
  absl::flat_hash_map<format::NameId, WideInt> scope_ns;
  absl::flat_hash_map<format::NameId, WideInt> kernel_ns;
};

// A list of consecutive periods, which become longer as the run goes on.
class PeriodList {
 public:
  void Serialize(auto& archive) { archive(length_ns_, periods_); }

  // Returns the period that contains `ns`, a time since the start of recording.
  Period& At(int64_t ns);
  // Makes the periods at least `ns` long.
  void LengthenTo(int64_t ns);
  PeriodList& operator+=(PeriodList other);

  [[nodiscard]] int64_t length_ns() const { return length_ns_; }
  [[nodiscard]] const std::vector<Period>& all() const { return periods_; }

 private:
  // Joins neighbouring periods into those of the next length.
  void Lengthen();

  int64_t length_ns_ = 1'000'000'000;
  std::vector<Period> periods_;
};

// Get the process's instance with context.Use<Periods>(), and read list() in
// EndProcess().
class Periods final : public reader::Visitor {
 public:
  explicit Periods(ProcessContext& context);

  [[nodiscard]] const PeriodList& list() const { return list_; }

  void OnTotals(absl::Span<const format::Total> totals,
                int64_t time_ns) override;

 private:
  // Returns the period for a step that ended at `end_ns`. That is the period of
  // the totals that have the step's scopes.
  Period& PeriodOfStep(int64_t end_ns);

  const ProcessContext& context_;
  NameCache<bool> is_call_;  // Whether a scope is a communication call.
  PeriodList list_;
  std::deque<int64_t> host_totals_ns_;  // When the latest such totals began.
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_TRACKERS_PERIODS_H_

// The GPUs' hardware counters, beside the activity records. Where the build's
// headers are too old for counters/, no_counters.cc stands in.
#ifndef GPUPROF_LIB_RECORD_SOURCES_CUPTI_COUNTERS_H_
#define GPUPROF_LIB_RECORD_SOURCES_CUPTI_COUNTERS_H_

#include <memory>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "record/recorder/source.h"
#include "record/sources/cupti/api.h"
#include "record/sources/cupti/clock_map.h"

namespace gpuprof::cupti {

class Counters {
 public:
  // One of the options must ask for them. It does not touch a GPU yet.
  static absl::StatusOr<std::shared_ptr<Counters>> Make(const Api& api,
                                                        const Options& options);

  virtual ~Counters() = default;

  // Whether OnDriverCall has to hear of it.
  [[nodiscard]] virtual bool Watches(absl::string_view driver_call) const = 0;

  // On the program's threads.
  virtual void OnDriverCall(const CUpti_CallbackData& call) = 0;
  virtual void OnResource(CUpti_CallbackId id,
                          const CUpti_ResourceData& resource) = 0;

  // On the drain thread. It does not call CUPTI.
  virtual void Collect(const ClockMap& clock, recorder::SourceOutput& out) = 0;

  // On the CuptiThread. After Finish it ignores the program.
  virtual void PollIfDue() {}
  virtual void Finish() = 0;
};

// The name of its source. Null if the options ask for none.
inline const char* CounterSourceOf(const Options& options) {
  if (options.sample_gpu) return format::kGpuSampleSource;
  if (options.sample_pc) return format::kPcSampleSource;
  return options.metrics.empty() ? nullptr : format::kMetricsSource;
}

}  // namespace gpuprof::cupti

#endif  // GPUPROF_LIB_RECORD_SOURCES_CUPTI_COUNTERS_H_

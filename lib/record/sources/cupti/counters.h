// The interface through which ActivitySource (activity_source.h) drives the
// collection of GPU hardware counters. The folder counters/ implements it; if
// the build's CUPTI headers are too old for that, no_counters.cc does. There
// are three modes: device-wide samples (the option sample_gpu), program counter
// samples (sample_pc), and metrics per kernel (metrics).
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
  // Creates the collector that the options select. CounterSourceName(options)
  // must not be null. It does not access a GPU yet.
  static absl::StatusOr<std::shared_ptr<Counters>> Make(const Api& api,
                                                        const Options& options);

  virtual ~Counters() = default;

  // Whether OnDriverCall must be called for the driver function of this name.
  [[nodiscard]] virtual bool Watches(absl::string_view driver_call) const = 0;

  // Called from CUPTI's callbacks, on the program's threads.
  virtual void OnDriverCall(const CUpti_CallbackData& call) = 0;
  virtual void OnResource(CUpti_CallbackId id,
                          const CUpti_ResourceData& resource) = 0;

  // Writes the results so far to `out`. Runs on the drain thread (gpuprof's
  // background thread, which writes the trace), and does not call CUPTI.
  virtual void Collect(const ClockMap& clock, recorder::SourceOutput& out) = 0;

  // Both call CUPTI, and so run on the CuptiThread (cupti_thread.h). PollIfDue
  // fetches samples from the GPU for the next Collect. After Finish, nothing
  // more is measured.
  virtual void PollIfDue() {}
  virtual void Finish() = 0;
};

// Returns the name under which the trace reports the status of the counter mode
// that the options select, or null if they select none.
inline const char* CounterSourceName(const Options& options) {
  if (options.sample_gpu) return format::kGpuSampleSource;
  if (options.sample_pc) return format::kPcSampleSource;
  return options.metrics.empty() ? nullptr : format::kMetricsSource;
}

}  // namespace gpuprof::cupti

#endif  // GPUPROF_LIB_RECORD_SOURCES_CUPTI_COUNTERS_H_

// Enables CUPTI's activity kinds and callbacks for one recording window
// (start() to stop()), and disables them again at its end. ActivitySource
// creates it, or takes over the one that WarmUp created.
#ifndef GPUPROF_LIB_RECORD_SOURCES_CUPTI_SUBSCRIPTION_H_
#define GPUPROF_LIB_RECORD_SOURCES_CUPTI_SUBSCRIPTION_H_

#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "gpuprof/options.hpp"
#include "record/sources/cupti/shared_state.h"

namespace gpuprof::cupti {

// Every method can block in CUPTI, and so should run on a CuptiThread. This
// class never calls cuptiFinalize, which synchronizes every context and races
// with the program's threads.
class Subscription {
 public:
  explicit Subscription(SharedState& shared)
      : shared_(shared), subscriber_(shared.subscriber) {}

  // Subscribes and starts tracing. It may be called a second time, to begin a
  // window after a warm-up, in which CUPTI was started early and its records
  // were discarded.
  absl::Status Begin(const Options& options);
  // Enables the callbacks that `counters`, the collector of hardware counters,
  // needs, and routes them to it.
  void AttachCounters(const std::shared_ptr<Counters>& counters);
  // Disables the activity kinds and makes CUPTI return every buffer. If another
  // tool has `taken_over` the records, it does not flush, and leaves enabled
  // the kinds that the tool depends on.
  void StopRecords(bool taken_over);
  // Undoes Begin, even if Begin failed partway.
  void End();

  // What the recording lacks, as messages for the user.
  [[nodiscard]] const std::vector<std::string>& limitations() const {
    return limitations_;
  }

 private:
  using CallVisitor = absl::FunctionRef<void(
      CUpti_CallbackDomain domain, CUpti_CallbackId id, const char* name)>;

  // Visits every runtime and driver API function that the loaded CUPTI knows.
  void ForEachCall(CallVisitor visit) const;
  // Also remembers the callback, for StopRecords to disable.
  void EnableCallback(CUpti_CallbackDomain domain, CUpti_CallbackId id);
  // Fills SharedState's tables of roles, the reasons why an API function needs
  // a callback (call_roles.h), and enables the callback of each function that
  // has a role.
  void EnableApiCallbacks(const Options& options);
  // Fails if CUPTI refuses a required kind. Other refusals become limitations.
  absl::Status EnableKinds(const Options& options);
  // Enables API records for just the functions that `detail` includes.
  void FilterCalls(GpuDetail detail) const;
  void KeepCallKindsForGraphs();

  SharedState& shared_;
  Subscriber& subscriber_;
  bool acquired_ = false;
  bool has_buffer_callbacks_ = false;
  std::vector<CUpti_ActivityKind> kinds_;  // Currently enabled.
  std::vector<std::string> limitations_;
  // The callbacks to disable when this window ends.
  std::set<std::pair<CUpti_CallbackDomain, CUpti_CallbackId>> callbacks_;
};

}  // namespace gpuprof::cupti

#endif  // GPUPROF_LIB_RECORD_SOURCES_CUPTI_SUBSCRIPTION_H_

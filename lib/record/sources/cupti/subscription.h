// The kinds of record and the callbacks that are switched on for one window.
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

// Every method can block in CUPTI, and so belongs on a CuptiThread. It never
// calls cuptiFinalize, which synchronises every context and races with the
// program's threads.
class Subscription {
 public:
  explicit Subscription(SharedState& shared)
      : shared_(shared), subscriber_(shared.subscriber) {}

  // It may be called again, to begin a window after a warm-up.
  absl::Status Begin(const Options& options);
  // Has `counters` told of what they watch.
  void Serve(const std::shared_ptr<Counters>& counters);
  // Switches all kinds off, and makes CUPTI give back every buffer. If another
  // tool has taken over, it leaves alone what that tool depends on.
  void StopRecords(bool taken_over);
  // Undoes however much Begin did.
  void End();

  // What the recording lacks, in words for its user.
  [[nodiscard]] const std::vector<std::string>& shortcomings() const {
    return shortcomings_;
  }

 private:
  using CallVisitor = absl::FunctionRef<void(
      CUpti_CallbackDomain domain, CUpti_CallbackId id, const char* name)>;

  void ForEachCall(CallVisitor visit) const;
  void EnableCallback(CUpti_CallbackDomain domain, CUpti_CallbackId id);
  void EnableCallCallbacks(const Options& options);
  absl::Status EnableKinds(const Options& options);
  void ChooseCalls(GpuDetail detail) const;
  void KeepCallKindsForGraphs();

  SharedState& shared_;
  Subscriber& subscriber_;
  bool acquired_ = false;
  bool lending_buffers_ = false;
  std::vector<CUpti_ActivityKind> enabled_;
  std::vector<std::string> shortcomings_;
  // Those for this window alone.
  std::set<std::pair<CUpti_CallbackDomain, CUpti_CallbackId>> callbacks_;
};

}  // namespace gpuprof::cupti

#endif  // GPUPROF_LIB_RECORD_SOURCES_CUPTI_SUBSCRIPTION_H_

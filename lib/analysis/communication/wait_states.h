// Finds wait states as the Scalasca tool defines them: the time that a rank
// spends in a communication call only because another rank has not reached its
// matching call yet. Each wait is attributed to the rank that was late, and to
// its call site, the function and the scope around it.
#ifndef GPUPROF_LIB_ANALYSIS_COMMUNICATION_WAIT_STATES_H_
#define GPUPROF_LIB_ANALYSIS_COMMUNICATION_WAIT_STATES_H_

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "analysis/communication/clocks.h"
#include "analysis/communication/message_matcher.h"
#include "analysis/util/wide_int.h"

namespace gpuprof::analysis {

// Computes the wait states of a job from MessageMatcher's matches. Get it with
// context.Use<WaitStates>(). It handles no events, and is a Visitor only so
// that the reports and rules can share one result that way.
class WaitStates final : public reader::Visitor {
 public:
  enum Kind : uint8_t {
    kLateSender,    // A receive waited for the send to be posted.
    kLateReceiver,  // A send waited for the receive to be posted.
    kCollective,    // Wait at barrier or N x N, late broadcast, early reduce.
    kNccl,          // An NCCL kernel waited for another rank's kernel.
    kKinds
  };
  static constexpr const char* kKindNames[] = {"late-sender", "late-receiver",
                                               "collective", "nccl"};
  // The rank that was late, and the call that it was late for.
  struct Cause {
    auto operator<=>(const Cause&) const = default;

    Kind kind;
    uint32_t rank;
    CallSite site;
  };
  struct Sum {
    uint64_t count = 0;
    WideInt ns = 0;
  };
  struct Result {
    std::map<Cause, Sum> by_cause;
    // By waiting rank and Kind. A rank is listed only if some of its operations
    // were matched; the waits of other ranks are unknown, not zero.
    std::map<uint32_t, std::array<WideInt, kKinds>> waited_ns;
    std::optional<Clocks> clocks;  // Empty unless two or more ranks use MPI.
    std::vector<std::string> notes;
    std::vector<std::string> warnings;
  };

  explicit WaitStates(ProcessContext& context)
      : matcher_(context.Use<MessageMatcher>()) {}

  // Computes the result on first use. Call it after all processes are merged.
  const Result& Get();

 private:
  MessageMatcher& matcher_;
  std::optional<Result> result_;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_COMMUNICATION_WAIT_STATES_H_

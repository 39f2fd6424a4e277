// Finds who waited for whom, by Scalasca's definitions.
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

class WaitStates final : public reader::Visitor {
 public:
  enum Kind : uint8_t {
    kLateSender,
    kLateReceiver,
    kCollective,
    kNccl,
    kKinds
  };
  static constexpr const char* kKindNames[] = {"late-sender", "late-receiver",
                                               "collective", "nccl"};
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
  struct Found {
    std::map<Cause, Sum> by_cause;
    std::map<uint32_t, std::array<WideInt, kKinds>> waited_ns;  // By rank.
    std::optional<Clocks> clocks;  // Nothing without two ranks that use MPI.
    std::vector<std::string> notes;
    std::vector<std::string> warnings;
  };

  explicit WaitStates(ProcessContext& context)
      : ledger_(context.Use<MessageMatcher>()) {}

  // Call it after the merging.
  const Found& Get();

 private:
  MessageMatcher& ledger_;
  std::optional<Found> found_;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_COMMUNICATION_WAIT_STATES_H_

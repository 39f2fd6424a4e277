// The list of the rules that `gpuprof advise` runs. Each is defined in the file
// of the same name: kSlowGpuRule in slow_gpu.cc, for example. One rule may
// produce several of the findings that docs/advice.md lists.
#ifndef GPUPROF_LIB_ANALYSIS_RULES_ALL_H_
#define GPUPROF_LIB_ANALYSIS_RULES_ALL_H_

#include "analysis/framework/rule.h"

namespace gpuprof::analysis {

// A macro, because the list is used twice below: to declare each RuleKind, and
// to build the array that advice/advice.cc loops over.
#define GPUPROF_RULES                                                         \
  kLateRanksRule, kStarvationRule, kLoadingRule, kPausesRule, kStallsRule,    \
      kSmallWorkRule, kOverlapRule, kAllocationsRule, kPagingRule,            \
      kLowOccupancyRule, kCommunicationRule, kThrottlingRule, kSlowGpuRule,   \
      kBusyWaitingRule, kDriftRule, kStuckWorkRule, kEndingsRule,             \
      kSlowProductsRule, kUntunedProductsRule, kFusionRule, kConversionsRule, \
      kLocalMemoryRule, kFailedCallsRule

extern const RuleKind GPUPROF_RULES;
inline constexpr std::array kAllRules = AddressesOf(GPUPROF_RULES);

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_RULES_ALL_H_

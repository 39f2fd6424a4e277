// Each is defined in the file of its name.
#ifndef GPUPROF_LIB_ANALYSIS_RULES_ALL_H_
#define GPUPROF_LIB_ANALYSIS_RULES_ALL_H_

#include "analysis/framework/rule.h"

namespace gpuprof::analysis {

extern const RuleKind kStarvationRule, kLoadingRule, kStallsRule,
    kSmallWorkRule, kOverlapRule, kAllocationsRule, kPagingRule,
    kLowOccupancyRule, kCommunicationRule, kThrottlingRule, kSlowGpuRule,
    kBusyWaitingRule, kStuckWorkRule;

inline constexpr const RuleKind* kAllRules[] = {
    &kStarvationRule,    &kLoadingRule,     &kStallsRule,  &kSmallWorkRule,
    &kOverlapRule,       &kAllocationsRule, &kPagingRule,  &kLowOccupancyRule,
    &kCommunicationRule, &kThrottlingRule,  &kSlowGpuRule, &kBusyWaitingRule,
    &kStuckWorkRule};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_RULES_ALL_H_

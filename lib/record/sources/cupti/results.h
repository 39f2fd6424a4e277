// What CUPTI's errors mean to a user. It does not ask CUPTI, which must be left
// alone after some.
#ifndef GPUPROF_LIB_RECORD_SOURCES_CUPTI_RESULTS_H_
#define GPUPROF_LIB_RECORD_SOURCES_CUPTI_RESULTS_H_

#include <cupti_result.h>

#include <string>

namespace gpuprof::cupti {

std::string Explain(CUptiResult result);
// For the hardware counters, where some errors have other remedies.
std::string ExplainForCounters(CUptiResult result);

}  // namespace gpuprof::cupti

#endif  // GPUPROF_LIB_RECORD_SOURCES_CUPTI_RESULTS_H_

// Turns CUPTI error codes into messages for the user. It does not use
// cuptiGetResultString, because after some errors CUPTI must not be called
// again.
#ifndef GPUPROF_LIB_RECORD_SOURCES_CUPTI_ERROR_MESSAGES_H_
#define GPUPROF_LIB_RECORD_SOURCES_CUPTI_ERROR_MESSAGES_H_

#include <cupti_result.h>

#include <string>

namespace gpuprof::cupti {

// Returns the likely cause, followed by the numeric error code.
std::string Explain(CUptiResult result);
// For errors from the hardware counter functions, where some codes have other
// causes and fixes.
std::string ExplainCounterError(CUptiResult result);

}  // namespace gpuprof::cupti

#endif  // GPUPROF_LIB_RECORD_SOURCES_CUPTI_ERROR_MESSAGES_H_

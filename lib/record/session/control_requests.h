// What `gpuprof ctl` may ask of this process.
#ifndef GPUPROF_LIB_RECORD_SESSION_CONTROL_REQUESTS_H_
#define GPUPROF_LIB_RECORD_SESSION_CONTROL_REQUESTS_H_

#include <string>

#include "absl/strings/string_view.h"

namespace gpuprof::session {

// A RequestHandler.
std::string AnswerRequest(absl::string_view request);

}  // namespace gpuprof::session

#endif  // GPUPROF_LIB_RECORD_SESSION_CONTROL_REQUESTS_H_

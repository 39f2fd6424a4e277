// Judges each GPU by what its driver says, without running anything on it.
#ifndef GPUPROF_LIB_TOOLS_DOCTOR_HEALTH_H_
#define GPUPROF_LIB_TOOLS_DOCTOR_HEALTH_H_

#include <optional>
#include <string>

#include "tools/doctor/finding.h"

namespace gpuprof::doctor {

struct HealthRequest {
  std::optional<uint32_t> expected_gpus;
  std::string kernel_log;  // Empty for the kernel's own, where it may be read.
};

// Returns false if the driver hangs. A thread is then left inside it.
bool CheckHealth(const HealthRequest& request, int64_t timeout_ns,
                 const Listener& tell);

}  // namespace gpuprof::doctor

#endif  // GPUPROF_LIB_TOOLS_DOCTOR_HEALTH_H_

// The health checks of `gpuprof doctor`: Xid errors, ECC, row remapping,
// throttling and links. They use NVML and the kernel log, and run nothing on a
// GPU.
#ifndef GPUPROF_LIB_TOOLS_DOCTOR_HEALTH_H_
#define GPUPROF_LIB_TOOLS_DOCTOR_HEALTH_H_

#include <optional>
#include <string>

#include "tools/doctor/finding.h"

namespace gpuprof::doctor {

struct HealthRequest {
  std::optional<uint32_t> expected_gpus;  // Fail if there are fewer.
  // A saved kernel log. If empty, /dev/kmsg is used where it is readable.
  std::string kernel_log;
};

// Returns false if the driver does not answer within the timeout. A detached
// thread is then still blocked in the driver, so the caller must exit without
// running exit handlers.
bool CheckHealth(const HealthRequest& request, int64_t timeout_ns,
                 const FindingCallback& report);

}  // namespace gpuprof::doctor

#endif  // GPUPROF_LIB_TOOLS_DOCTOR_HEALTH_H_

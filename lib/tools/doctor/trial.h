// Makes a short trial recording through libgpuprof.so and reads it back, so
// that `gpuprof doctor` can check that recording works from end to end.
#ifndef GPUPROF_LIB_TOOLS_DOCTOR_TRIAL_H_
#define GPUPROF_LIB_TOOLS_DOCTOR_TRIAL_H_

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "reader/model/model.h"

namespace gpuprof::doctor {

// What the trial's trace contains.
struct TrialResult {
  reader::ProcessSummary summary;
  uint64_t scopes = 0;
  uint64_t test_kernels = 0;      // Launches of kTestKernel.
  uint64_t test_copies = 0;       // Host-to-device copies of kTestBytes.
  uint64_t gpu_ops_in_scope = 0;  // Kernels and copies launched in the scope.
};

// Records `work` inside one scope, into a temporary folder that is then
// removed. With `gpu`, CUPTI records the GPU work too; without it, only the
// scope is recorded.
absl::StatusOr<TrialResult> RecordTrial(bool gpu,
                                        absl::FunctionRef<absl::Status()> work);

}  // namespace gpuprof::doctor

#endif  // GPUPROF_LIB_TOOLS_DOCTOR_TRIAL_H_

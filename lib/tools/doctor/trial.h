// Records a few things through libgpuprof.so, and reads them back.
#ifndef GPUPROF_LIB_TOOLS_DOCTOR_TRIAL_H_
#define GPUPROF_LIB_TOOLS_DOCTOR_TRIAL_H_

#include <cstdint>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "reader/model/model.h"

namespace gpuprof::doctor {

struct TrialResult {
  reader::ProcessSummary summary;
  uint64_t scopes = 0;
  uint64_t test_kernels = 0;
  uint64_t test_copies = 0;
  uint64_t gpu_ops_in_scope = 0;
};

// Runs `work` inside one scope, with a trace in a temporary folder.
absl::StatusOr<TrialResult> RunTrial(bool gpu,
                                     absl::FunctionRef<absl::Status()> work);

}  // namespace gpuprof::doctor

#endif  // GPUPROF_LIB_TOOLS_DOCTOR_TRIAL_H_

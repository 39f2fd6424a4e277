// The result of one check of `gpuprof doctor`.
#ifndef GPUPROF_LIB_TOOLS_DOCTOR_FINDING_H_
#define GPUPROF_LIB_TOOLS_DOCTOR_FINDING_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

namespace gpuprof::doctor {

// From best to worst; callers compare the values.
enum class Severity {
  kOk,
  kAbsent,  // The machine has no such component, which is not a fault.
  kWarning,
  kFailed,
};

struct Finding {
  Severity severity = Severity::kOk;
  std::string subject;      // The name of the check, such as "ecc".
  std::string detail;       // What the check found.
  std::string remedy = {};  // What the user should do, if anything.
  // For a health check: the GPU's NVML index and UUID.
  std::optional<uint32_t> gpu = {};
  std::string uuid = {};
  // For a bandwidth check: the two CUDA device ordinals, and the measured rate.
  std::optional<uint32_t> from = {};
  std::optional<uint32_t> to = {};
  std::optional<double> bytes_per_s = {};
};

// Receives each finding as soon as it is known, so that after a crash in the
// driver the output shows which check was running.
using FindingCallback = std::function<void(const Finding&)>;

}  // namespace gpuprof::doctor

#endif  // GPUPROF_LIB_TOOLS_DOCTOR_FINDING_H_

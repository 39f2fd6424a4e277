// The result of one of the doctor's checks.
#ifndef GPUPROF_LIB_TOOLS_DOCTOR_FINDING_H_
#define GPUPROF_LIB_TOOLS_DOCTOR_FINDING_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

namespace gpuprof::doctor {

enum class Verdict {
  kOk,
  kAbsent,  // The machine lacks it, and nothing is broken.
  kWarning,
  kFailed,
};

struct Finding {
  Verdict verdict = Verdict::kOk;
  std::string subject;
  std::string detail;
  std::string remedy = {};
  // Of a check of health.
  std::optional<uint32_t> gpu = {};
  std::string uuid = {};
  // Of a copy, by CUDA's numbers.
  std::optional<uint32_t> from = {};
  std::optional<uint32_t> to = {};
  std::optional<double> bytes_per_s = {};
};

// Told of each finding at once, so that a crash in the driver shows its place.
using Listener = std::function<void(const Finding&)>;

}  // namespace gpuprof::doctor

#endif  // GPUPROF_LIB_TOOLS_DOCTOR_FINDING_H_

// The result of one of the doctor's checks.
#ifndef GPUPROF_LIB_DOCTOR_FINDING_H_
#define GPUPROF_LIB_DOCTOR_FINDING_H_

#include <functional>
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
};

// Told of each finding at once, so that a crash in the driver shows its place.
using Listener = std::function<void(const Finding&)>;

}  // namespace gpuprof::doctor

#endif  // GPUPROF_LIB_DOCTOR_FINDING_H_

// Verdict, the result of diagnosing a job that did not end normally: why the
// job ended or makes no progress, which ranks are to blame, and the message for
// the user.
#ifndef GPUPROF_LIB_ANALYSIS_ENDINGS_VERDICT_H_
#define GPUPROF_LIB_ANALYSIS_ENDINGS_VERDICT_H_

#include <cstdint>
#include <optional>
#include <string>

#include "analysis/endings/phrases.h"
#include "analysis/util/wide_int.h"

namespace gpuprof::analysis {

struct Verdict {
  enum class Kind : uint8_t {
    kCrash,       // A process died of a signal that it caused.
    kVanished,    // A rank died without a record, as by SIGKILL.
    kAbort,       // A rank called MPI_Abort.
    kEarlyExit,   // A rank exited while others needed it.
    kMismatch,    // Ranks called different collectives.
    kDeadlock,    // Ranks wait for each other in a cycle.
    kAbsent,      // A rank never entered an operation.
    kStalled,     // All ranks entered an operation that did not finish.
    kTerminated,  // A signal such as SIGTERM or SIGKILL ended the job.
    kRunning,     // The job is still running.
  };

  [[nodiscard]] bool is_hang() const {
    return kind >= Kind::kMismatch && kind <= Kind::kStalled;
  }

  Kind kind = Kind::kCrash;
  std::string message;  // Whole sentences.
  RankSet culprits;     // The ranks to blame. May be empty.
  // The rank to look at first, and the scope that it was in.
  std::optional<uint32_t> rank;
  format::NameId scope = format::kNoId;
  // For a hang, the sum over the ranks of how long they waited.
  WideInt waited_ns = 0;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_ENDINGS_VERDICT_H_

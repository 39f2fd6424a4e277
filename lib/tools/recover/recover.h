// Completes the traces of this user's processes that were killed on this host.
// Such a process leaves its last events in a journal in /dev/shm
// (record/journal/layout.h). They are appended to its trace or, for a ring
// buffer, saved as a new one, and the journal is then deleted.
#ifndef GPUPROF_LIB_TOOLS_RECOVER_RECOVER_H_
#define GPUPROF_LIB_TOOLS_RECOVER_RECOVER_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"

namespace gpuprof::recover {

// A trace that a dead process left incomplete.
struct DeadTrace {
  // The absolute path of the trace or, for a ring buffer, of its snapshots.
  std::string path;
  uint64_t run = 0;  // The run id; see format::Header.
};

struct Recovered {
  uint32_t pid = 0;
  std::string file;  // The file that got the events.
  bool is_ring = false;
};

// Recovers the traces for which `is_wanted` is true. Returns one entry for
// each. The journal of a trace that fails is kept.
std::vector<absl::StatusOr<Recovered>> Recover(
    absl::FunctionRef<bool(const DeadTrace&)> is_wanted);

// Whether reading `path`, a trace's name or a folder, could involve `trace`.
bool IsCoveredBy(const DeadTrace& trace, const std::string& path);

}  // namespace gpuprof::recover

#endif  // GPUPROF_LIB_TOOLS_RECOVER_RECOVER_H_

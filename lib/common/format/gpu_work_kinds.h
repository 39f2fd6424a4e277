// Classifies GPU work as compute, communication or a kind of copy. The reader
// uses it for each kernel and copy, and the recorder for its summaries.
#ifndef GPUPROF_LIB_COMMON_FORMAT_GPU_WORK_KINDS_H_
#define GPUPROF_LIB_COMMON_FORMAT_GPU_WORK_KINDS_H_

#include <cstdint>
#include <string>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "common/format/records.h"

namespace gpuprof::format {

// Summaries store bitmasks of (1 << kind), so the values must not change.
enum WorkKind : uint8_t {
  kCompute,        // Any kernel that is not communication.
  kCommunication,  // A kernel for which IsCommunicationName() is true.
  kGraph,          // A CUDA graph that was recorded as a whole.
  kTransfer,       // A copy between a GPU and the host or a peer.
  kMigration,      // A migration of unified memory.
  kOtherCopy,      // Any other copy, or a memset.
  kNumKinds,
};

WorkKind WorkKindOf(CopyKind kind);

// Turns "void ns::AllReduce<T>(Args)" into "_void_ns_all_reduce_". Template and
// function arguments are dropped, because they do not say what the function
// does.
std::string WordsOf(absl::string_view name);

// Whether a part of `name` matches a user's pattern, in which * and ? are
// wildcards.
bool MatchesPattern(absl::string_view name, absl::string_view pattern);

// Whether `name` is a kernel of NCCL, or of its ports RCCL and MSCCL.
bool IsNcclKernelName(absl::string_view name);

// Whether the kernel or PyTorch operator `name` communicates. `patterns` are
// from the user; see MatchesPattern().
bool IsCommunicationName(absl::string_view name,
                         absl::Span<const std::string> patterns);

}  // namespace gpuprof::format

#endif  // GPUPROF_LIB_COMMON_FORMAT_GPU_WORK_KINDS_H_

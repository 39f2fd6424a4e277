// Decides from a name whether GPU work is communication. The analyses see the
// result in GpuWork::kind (model.h).
#ifndef GPUPROF_LIB_READER_MODEL_COMMUNICATION_H_
#define GPUPROF_LIB_READER_MODEL_COMMUNICATION_H_

#include <string>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"

namespace gpuprof::reader {

// Whether `name` is a kernel of NCCL, or of its ports RCCL and MSCCL.
bool IsNcclKernelName(absl::string_view name);

// Whether the kernel or PyTorch operator `name` communicates. `patterns` are
// extra substrings from the user, in which * and ? are wildcards.
bool IsCommunicationName(absl::string_view name,
                         absl::Span<const std::string> patterns);

}  // namespace gpuprof::reader

#endif  // GPUPROF_LIB_READER_MODEL_COMMUNICATION_H_

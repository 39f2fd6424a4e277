// Decides which GPU work is communication. Every report and rule goes by this,
// through GpuWork::kind.
#ifndef GPUPROF_LIB_READER_MODEL_COMMUNICATION_H_
#define GPUPROF_LIB_READER_MODEL_COMMUNICATION_H_

#include <string>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"

namespace gpuprof::reader {

// Whether it is a kernel of NCCL, or of AMD's and Microsoft's ports of it.
bool IsNcclKernelName(absl::string_view name);

// Whether a kernel or a PyTorch operator with this name communicates.
// `patterns` are the user's: parts of a name, in which * and ? are wildcards.
bool NamesCommunication(absl::string_view name,
                        absl::Span<const std::string> patterns);

}  // namespace gpuprof::reader

#endif  // GPUPROF_LIB_READER_MODEL_COMMUNICATION_H_

// The CUDA functions that CUPTI's callback ids stand for.
#ifndef GPUPROF_LIB_READER_IMPORT_NVPROF_CALL_NAMES_H_
#define GPUPROF_LIB_READER_IMPORT_NVPROF_CALL_NAMES_H_

#include <cstdint>
#include <optional>

#include "absl/strings/string_view.h"

namespace gpuprof::reader::nvprof {

// Nothing for any id, in a build without CUPTI's headers.
std::optional<absl::string_view> CallName(bool driver, uint32_t id);

}  // namespace gpuprof::reader::nvprof

#endif  // GPUPROF_LIB_READER_IMPORT_NVPROF_CALL_NAMES_H_

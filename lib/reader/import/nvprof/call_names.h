// Maps CUPTI's callback ids to the names of CUDA functions. An nvprof database
// stores only the ids. The table is generated from CUPTI's headers at build
// time.
#ifndef GPUPROF_LIB_READER_IMPORT_NVPROF_CALL_NAMES_H_
#define GPUPROF_LIB_READER_IMPORT_NVPROF_CALL_NAMES_H_

#include <cstdint>
#include <optional>

#include "absl/strings/string_view.h"

namespace gpuprof::reader::nvprof {

// `is_driver` chooses between the driver API and the runtime API. Returns
// nullopt for an unknown id. In a build without CUPTI's headers, all real ids
// are unknown.
std::optional<absl::string_view> CallName(bool is_driver, uint32_t id);

}  // namespace gpuprof::reader::nvprof

#endif  // GPUPROF_LIB_READER_IMPORT_NVPROF_CALL_NAMES_H_

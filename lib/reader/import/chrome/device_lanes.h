// Lanes that hold a device's work, in files whose events do not say so. Only
// the name of the lane's process tells, and it may come last in the file.
#ifndef GPUPROF_LIB_READER_IMPORT_CHROME_DEVICE_LANES_H_
#define GPUPROF_LIB_READER_IMPORT_CHROME_DEVICE_LANES_H_

#include <cstdint>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "reader/import/in_memory/trace.h"

namespace gpuprof::reader::chrome {

// The lanes were read as threads. `process_names` has the name of each one's
// process, by its thread id. Their scopes become kernels and copies. A device
// whose lanes are not understood is left out, and the summary names it.
void ConvertDeviceLanes(
    const absl::flat_hash_map<uint32_t, std::string>& process_names,
    NameTable& names, loaded::Trace& trace);

// Says in the summary that a device's work is missing.
void NoteUnreadLanes(absl::string_view process, loaded::Trace& trace);

}  // namespace gpuprof::reader::chrome

#endif  // GPUPROF_LIB_READER_IMPORT_CHROME_DEVICE_LANES_H_

// Finds GPU work in Chrome traces whose events have no category that marks it
// as such (TensorFlow 1, rocprof, Ascend). Only the process name identifies a
// device's track, and that name can come last in the file, so this runs after
// all events are read.
//
// A track is the events with one pid and tid, which a viewer draws as one row.
// A scope is a named interval on a CPU thread. The summary is the
// ProcessSummary in `trace`. EventConverter::Finish is the caller.
#ifndef GPUPROF_LIB_READER_IMPORT_CHROME_DEVICE_TRACKS_H_
#define GPUPROF_LIB_READER_IMPORT_CHROME_DEVICE_TRACKS_H_

#include <cstdint>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "reader/import/in_memory/trace.h"

namespace gpuprof::reader::chrome {

// Converts the scopes on device tracks, which were read as if they were CPU
// threads, into kernels and copies. `process_names` has the tracks that may
// belong to a device, and maps the thread id that each has in `trace` to the
// name of its process. The tracks of an unsupported device are dropped, with a
// warning in the summary.
void ConvertDeviceTracks(
    const absl::flat_hash_map<uint32_t, std::string>& process_names,
    NameTable& names, in_memory::Trace& trace);

// Records in the summary that the device work of `process` could not be read.
void WarnUnreadTracks(absl::string_view process, in_memory::Trace& trace);

}  // namespace gpuprof::reader::chrome

#endif  // GPUPROF_LIB_READER_IMPORT_CHROME_DEVICE_TRACKS_H_

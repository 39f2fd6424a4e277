// Imports JSON traces in the Chrome Trace Event Format, with the extensions of
// PyTorch's profiler (Kineto), JAX and gpuprof's own export.
//
// A recording window is one period in which the profiler was on. formats.cc
// calls MayBeTrace and Open, and JobFiles (reader/job/job_files.h) calls
// ReadProcessKey and OpenWindows.
#ifndef GPUPROF_LIB_READER_IMPORT_CHROME_JSON_TRACE_H_
#define GPUPROF_LIB_READER_IMPORT_CHROME_JSON_TRACE_H_

#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "reader/model/process_source.h"

namespace gpuprof::reader::chrome {

// Whether `start`, the first bytes of the file, looks like a Chrome trace.
bool MayBeTrace(const std::string& path, absl::string_view start);

// Loads the processes in the file. If the file is truncated, the events before
// that point are kept.
ProcessSources Open(const OpenContext& context);

// Returns a key (pid and rank) that is equal for files that may come from the
// same process: with schedule(repeat=N), PyTorch writes one file for each
// recording window. Returns "" if the start of the file names no process.
std::string ReadProcessKey(const std::string& path);
// Loads files that have the same key, and joins consecutive windows into one
// process. `context.path` is ignored. Fails only if no file can be read.
ProcessSources OpenWindows(const std::vector<std::string>& paths,
                           const OpenContext& context);

// Reads the files of --graph-capture. Returns null if there are none.
absl::StatusOr<std::shared_ptr<const GraphCaptures>> ReadGraphCaptures(
    const std::vector<std::string>& paths, NameTable& names);

}  // namespace gpuprof::reader::chrome

#endif  // GPUPROF_LIB_READER_IMPORT_CHROME_JSON_TRACE_H_

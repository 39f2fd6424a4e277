// Reads Chrome-format JSON, and what PyTorch's profiler and JAX add to it.
#ifndef GPUPROF_LIB_READER_IMPORT_CHROME_JSON_TRACE_H_
#define GPUPROF_LIB_READER_IMPORT_CHROME_JSON_TRACE_H_

#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "reader/model/process_source.h"

namespace gpuprof::reader::chrome {

bool MayBeTrace(const std::string& path, absl::string_view start);

// A file that breaks off gives the events before the break.
ProcessSources Open(const Opening& opening);

// With schedule(repeat=N), PyTorch writes a file for each window of a process.
// Files that may be of one process have the same text here. It is empty for a
// file that names no process near its start.
std::string ProcessNamedBy(const std::string& path);
// Opens such files. `opening.path` is not used.
ProcessSources OpenWindows(const std::vector<std::string>& paths,
                           const Opening& opening);

}  // namespace gpuprof::reader::chrome

#endif  // GPUPROF_LIB_READER_IMPORT_CHROME_JSON_TRACE_H_

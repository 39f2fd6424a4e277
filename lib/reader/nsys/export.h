// Reads what `nsys export -t sqlite` writes, of any schema version.
#ifndef GPUPROF_LIB_READER_NSYS_EXPORT_H_
#define GPUPROF_LIB_READER_NSYS_EXPORT_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "reader/process_source.h"

namespace gpuprof::reader::nsys {

// Also true of a report that is yet to be exported, and of any SQLite file.
bool MayBeExport(const std::string& path);

// Those with CUDA or NVTX events.
absl::StatusOr<std::vector<ProcessSource>> FindProcesses(
    const std::string& path);

}  // namespace gpuprof::reader::nsys

#endif  // GPUPROF_LIB_READER_NSYS_EXPORT_H_

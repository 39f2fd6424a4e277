// Imports the pickle that torch.cuda.memory._dump_snapshot() writes: the state
// of PyTorch's caching allocator, and the history that led to it.
#ifndef GPUPROF_LIB_READER_IMPORT_MEMORY_SNAPSHOT_SNAPSHOT_H_
#define GPUPROF_LIB_READER_IMPORT_MEMORY_SNAPSHOT_SNAPSHOT_H_

#include <string>

#include "absl/strings/string_view.h"
#include "reader/model/process_source.h"

namespace gpuprof::reader::memory_snapshot {

bool MayBeSnapshot(const std::string& path, absl::string_view start);
ProcessSources Open(const OpenContext& context);

}  // namespace gpuprof::reader::memory_snapshot

#endif  // GPUPROF_LIB_READER_IMPORT_MEMORY_SNAPSHOT_SNAPSHOT_H_

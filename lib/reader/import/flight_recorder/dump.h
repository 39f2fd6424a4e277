// Imports a dump of PyTorch's flight recorder: one rank's latest operations of
// torch.distributed, as a pickle or as JSON. A dump does not contain its rank,
// which is taken from the number at the end of the file's name.
//
// A finished operation becomes a scope without duration, and the oldest
// unfinished one a scope that is left open.
#ifndef GPUPROF_LIB_READER_IMPORT_FLIGHT_RECORDER_DUMP_H_
#define GPUPROF_LIB_READER_IMPORT_FLIGHT_RECORDER_DUMP_H_

#include <string>

#include "absl/strings/string_view.h"
#include "reader/model/process_source.h"

namespace gpuprof::reader::flight_recorder {

// Whether `start`, the first bytes of a file, has the keys of a dump.
bool MayBeDump(const std::string& path, absl::string_view start);

ProcessSources Open(const OpenContext& context);

}  // namespace gpuprof::reader::flight_recorder

#endif  // GPUPROF_LIB_READER_IMPORT_FLIGHT_RECORDER_DUMP_H_

// Imports the .xplane.pb files (XSpace protobuf) that the profilers of JAX and
// TensorFlow write.
//
// An XSpace is a list of planes, one for the host and one for each device. A
// plane has lines (threads or streams) of events, whose attributes are called
// stats. See xplane.proto.
#ifndef GPUPROF_LIB_READER_IMPORT_XPLANE_XSPACE_H_
#define GPUPROF_LIB_READER_IMPORT_XPLANE_XSPACE_H_

#include <string>

#include "absl/strings/string_view.h"
#include "reader/model/process_source.h"

namespace gpuprof::reader::xplane {

// Whether `start`, the first bytes of the file, looks like an XSpace. The
// format has no signature, so this checks the name of the first plane.
bool MayBeXSpace(const std::string& path, absl::string_view start);

// Loads the file as one process. If the file is truncated or damaged, the
// planes before that point are kept.
ProcessSources Open(const OpenContext& context);

}  // namespace gpuprof::reader::xplane

#endif  // GPUPROF_LIB_READER_IMPORT_XPLANE_XSPACE_H_

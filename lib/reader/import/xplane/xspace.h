// Reads the .xplane.pb that JAX and TensorFlow write.
#ifndef GPUPROF_LIB_READER_IMPORT_XPLANE_XSPACE_H_
#define GPUPROF_LIB_READER_IMPORT_XPLANE_XSPACE_H_

#include <string>

#include "absl/strings/string_view.h"
#include "reader/model/process_source.h"

namespace gpuprof::reader::xplane {

bool MayBeSpace(const std::string& path, absl::string_view start);

// A file that breaks off gives the planes before the break.
ProcessSources Open(const Opening& opening);

}  // namespace gpuprof::reader::xplane

#endif  // GPUPROF_LIB_READER_IMPORT_XPLANE_XSPACE_H_

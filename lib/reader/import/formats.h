// Other tools' file formats.
#ifndef GPUPROF_LIB_READER_IMPORT_FORMATS_H_
#define GPUPROF_LIB_READER_IMPORT_FORMATS_H_

#include <string>

#include "absl/strings/string_view.h"
#include "reader/model/process_source.h"

namespace gpuprof::reader {

struct ForeignFormat {
  // `start` is the first bytes of the file, unpacked, without a byte-order
  // mark.
  bool (*may_be)(const std::string& path, absl::string_view start);
  ProcessSources (*open)(const Opening& opening);
};

// Null for our own format, and for a file of none.
const ForeignFormat* ForeignFormatOf(const std::string& path,
                                     bool else_a_log = false);

}  // namespace gpuprof::reader

#endif  // GPUPROF_LIB_READER_IMPORT_FORMATS_H_

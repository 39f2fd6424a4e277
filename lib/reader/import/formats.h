// Detects which other tool wrote a file, and selects the importer for it. The
// list of importers is in formats.cc.
#ifndef GPUPROF_LIB_READER_IMPORT_FORMATS_H_
#define GPUPROF_LIB_READER_IMPORT_FORMATS_H_

#include <string>

#include "absl/strings/string_view.h"
#include "reader/model/process_source.h"

namespace gpuprof::reader {

// The importer for one file format other than gpuprof's own.
struct ForeignFormat {
  // Whether the file looks like this format. `start` is the first bytes of the
  // file, decompressed and without a byte-order mark.
  bool (*matches)(const std::string& path, absl::string_view start);
  // Returns the processes in the file, or the reason why it cannot be read.
  ProcessSources (*open)(const OpenContext& context);
};

// Returns null for a .gpuprof trace and for an unrecognized file. With
// `assume_smi_log`, an unrecognized file is taken to be a log of nvidia-smi
// without a header line. Callers set it when the user names the log's columns
// with --columns.
const ForeignFormat* DetectForeignFormat(const std::string& path,
                                         bool assume_smi_log = false);

}  // namespace gpuprof::reader

#endif  // GPUPROF_LIB_READER_IMPORT_FORMATS_H_

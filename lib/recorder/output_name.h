// From the `output` option to a file of this process's own.
#ifndef GPUPROF_LIB_RECORDER_OUTPUT_NAME_H_
#define GPUPROF_LIB_RECORDER_OUTPUT_NAME_H_

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "format/records.h"
#include "recorder/output_file.h"

namespace gpuprof::recorder {

struct OutputName {
  std::string path;
  // True where the user cannot have made the folder beforehand, or asked for
  // one. Elsewhere a missing folder is more likely a mistake.
  bool make_folder = false;
};

// Fills in placeholders, and adds what keeps processes apart.
absl::StatusOr<OutputName> ResolveOutput(absl::string_view output,
                                         const format::Process& process);

// Creates the file, under the next free name if this one is taken.
absl::StatusOr<OutputFile> CreateOutput(const OutputName& name, bool overwrite);

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORDER_OUTPUT_NAME_H_

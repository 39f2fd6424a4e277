// From the `output` option to a file of this process's own.
#ifndef GPUPROF_LIB_COMMON_TRACE_FILES_OUTPUT_NAME_H_
#define GPUPROF_LIB_COMMON_TRACE_FILES_OUTPUT_NAME_H_

#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "common/trace_files/output_file.h"
#include "common/format/records.h"

namespace gpuprof::common {

struct OutputName {
  std::string path;
  // True where the user cannot have made the folder beforehand, or asked for
  // one. Elsewhere a missing folder is more likely a mistake.
  bool make_folder = false;
  bool is_unique = false;  // It has the host and the process id.
};

// How a program's name stands in that of a file.
std::string FileStemOf(std::string program);

// Fills in the placeholders of the option process_name.
absl::StatusOr<std::string> ResolveProcessName(absl::string_view name,
                                               const format::Process& process);

// Fills in placeholders, and adds what keeps processes apart.
absl::StatusOr<OutputName> ResolveOutput(absl::string_view output,
                                         const format::Process& process);

// For a file that is made later. Checks its folder now, and makes the name
// independent of the current one.
absl::StatusOr<OutputName> PinWritable(OutputName name);

// Fails with AlreadyExists if the name is taken.
using FileMaker =
    absl::FunctionRef<absl::StatusOr<OutputFile>(const std::string& path)>;

// Number 1 is the name itself, and 2 is "NAME.2.gpuprof". Raises `number`
// until `make` finds a name free. It may pass over gaps in the numbers.
absl::StatusOr<OutputFile> CreateOutput(const OutputName& name, int& number,
                                        FileMaker make);

}  // namespace gpuprof::common

#endif  // GPUPROF_LIB_COMMON_TRACE_FILES_OUTPUT_NAME_H_

// Resolves the `output` option to a path that is unique to this process, and
// creates the file.
#ifndef GPUPROF_LIB_COMMON_TRACE_FILES_OUTPUT_NAME_H_
#define GPUPROF_LIB_COMMON_TRACE_FILES_OUTPUT_NAME_H_

#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "common/format/records.h"
#include "common/trace_files/output_file.h"

namespace gpuprof::common {

struct OutputName {
  std::string path;
  // Whether to create a missing directory. True if the user asked for a
  // directory, or could not have created it because its name has placeholders.
  // Otherwise a missing directory is probably a mistake.
  bool make_folder = false;
  // Whether gpuprof made up the file name from the host name and the pid. There
  // is then no earlier run's file to move out of the way.
  bool is_unique = false;
  // Whether the file is to get the time of its creation in its name.
  bool is_dated = false;
};

// The name for the snapshots of a process that also writes a summary, at
// `summary_path`: snapshots/PROGRAM[.rankN].gpuprof in the summary's folder. In
// a subfolder, they are not read together with the summary, which covers the
// same time.
OutputName SnapshotBesideSummary(const std::string& summary_path,
                                 const format::Process& process);
// If `name.is_dated`, inserts a tag such as ".20270102-153000Z", in UTC, after
// the program's name.
OutputName WithDate(OutputName name, int64_t unix_ns);

// Makes a program name fit for a file name: at most 64 characters, with "_" for
// everything but letters and digits.
std::string SanitizeProgramName(std::string program);

// Expands the placeholders (%h, %p and so on; see placeholders.h) in the option
// `process_name`.
absl::StatusOr<std::string> ResolveProcessName(absl::string_view name,
                                               const format::Process& process);

// Expands the placeholders in `output`, and adds ".rankN" if ranks would share
// the name. An `output` that does not end in ".gpuprof" is a directory, in
// which the file is PROGRAM[.rankN].HOST.PID.gpuprof.
absl::StatusOr<OutputName> ResolveOutput(absl::string_view output,
                                         const format::Process& process);

// Prepares for a file that is created later: checks that its directory is
// writable, and makes the path absolute in case the program calls chdir.
absl::StatusOr<OutputName> PrepareOutput(OutputName name);

// Creates the file at `path`. Fails with AlreadyExists if the name is taken.
using FileFactory =
    absl::FunctionRef<absl::StatusOr<OutputFile>(const std::string& path)>;

// Calls `make` with numbered variants of the name, starting at `number`, until
// a name is free, and leaves `number` at the one used. Number 1 is the name
// itself, and 2 is "NAME.2.gpuprof". Free numbers between taken ones may be
// skipped.
absl::StatusOr<OutputFile> CreateOutput(const OutputName& name, int& number,
                                        FileFactory make);

}  // namespace gpuprof::common

#endif  // GPUPROF_LIB_COMMON_TRACE_FILES_OUTPUT_NAME_H_

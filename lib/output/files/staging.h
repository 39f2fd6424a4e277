// Keeps a failed or interrupted export from damaging existing files. Output is
// written to a hidden temporary folder, and is renamed to its target only when
// all of its files are complete.
#ifndef GPUPROF_LIB_OUTPUT_FILES_STAGING_H_
#define GPUPROF_LIB_OUTPUT_FILES_STAGING_H_

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace gpuprof::output {

// Owns the temporary folder, and removes it on destruction. Create one with
// For, write to path(), and then call Commit. WriteOutput
// (tools/cli/output_file.h) does this for all commands.
class Staging {
 public:
  // Creates the temporary folder for `target`. The target may also be a stream:
  // "-" for standard output, a device or a pipe.
  static absl::StatusOr<std::unique_ptr<Staging>> For(
      const std::string& target);

  Staging(const Staging&) = delete;
  Staging& operator=(const Staging&) = delete;
  ~Staging() { Discard(); }

  // Returns the path to write to. Commit moves that file to the target, and any
  // other file in the same folder to the folder of the target.
  [[nodiscard]] std::filesystem::path path() const {
    return folder_ / target_.filename();
  }
  [[nodiscard]] const std::filesystem::path& target() const { return target_; }

  // Returns the paths that Commit would create or replace.
  [[nodiscard]] std::vector<std::filesystem::path> Targets() const;
  // Moves the files into place, and returns their final paths, sorted. For a
  // stream, copies the one file to it and returns no paths.
  absl::StatusOr<std::vector<std::string>> Commit();
  // Removes the temporary folder and its contents. Thread-safe.
  void Discard() const;

 private:
  Staging() = default;

  [[nodiscard]] absl::Status CopyToStream() const;

  std::filesystem::path target_;
  std::filesystem::path folder_;
  bool is_stream_ = false;
};

}  // namespace gpuprof::output

#endif  // GPUPROF_LIB_OUTPUT_FILES_STAGING_H_

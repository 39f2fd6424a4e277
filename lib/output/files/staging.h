// Files are written in a hidden folder, and take their places only once all of
// them are whole.
#ifndef GPUPROF_LIB_OUTPUT_FILES_STAGING_H_
#define GPUPROF_LIB_OUTPUT_FILES_STAGING_H_

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace gpuprof::output {

class Staging {
 public:
  // `target` may be "-" for standard output, or a device or a pipe.
  static absl::StatusOr<std::unique_ptr<Staging>> For(
      const std::string& target);

  Staging(const Staging&) = delete;
  Staging& operator=(const Staging&) = delete;
  ~Staging() { Discard(); }

  // What is written there replaces the target. Whatever is written beside it
  // goes beside the target.
  [[nodiscard]] std::filesystem::path path() const {
    return folder_ / target_.filename();
  }
  [[nodiscard]] const std::filesystem::path& target() const { return target_; }

  // What Commit would replace.
  [[nodiscard]] std::vector<std::filesystem::path> Targets() const;
  // Returns the paths that it has made, in order.
  absl::StatusOr<std::vector<std::string>> Commit();
  // It may be called on any thread.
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

// Answers the requests of `gpuprof view`: the page of `gpuprof report`, and the
// details that its script fetches.
#ifndef GPUPROF_LIB_TOOLS_VIEW_VIEWER_H_
#define GPUPROF_LIB_TOOLS_VIEW_VIEWER_H_

#include <cstdint>
#include <mutex>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "output/html/job_page.h"
#include "tools/view/http_server.h"

namespace gpuprof::view {

class Viewer {
 public:
  Viewer(reader::JobRequest job, analysis::Filter filter,
         std::string step_scope);

  // Reads the whole job. It must succeed once before Answer() is called.
  absl::Status Read();
  [[nodiscard]] const std::vector<std::string>& warnings() const {
    return page_.warnings;
  }
  // The secret that each request must have as its parameter "token".
  [[nodiscard]] const std::string& token() const { return token_; }

  // Thread-safe.
  Response Answer(const Request& request);

 private:
  // Each of these returns a JSON object.
  [[nodiscard]] absl::StatusOr<std::string> Rows(const Request& request) const;
  [[nodiscard]] absl::StatusOr<std::string> Tables(
      const Request& request) const;
  // Reads the job again if it has grown, and returns the page's version.
  absl::StatusOr<std::string> Follow();

  reader::JobRequest job_;
  analysis::Filter filter_;
  std::string step_scope_;
  std::string token_;
  std::mutex mutex_;
  output::JobPage page_;
  uint32_t version_ = 0;  // How often the job has been read.
  size_t files_hash_ = 0;
  absl::Time next_read_;
};

}  // namespace gpuprof::view

#endif  // GPUPROF_LIB_TOOLS_VIEW_VIEWER_H_

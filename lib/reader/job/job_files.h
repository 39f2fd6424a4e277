// Finds the traces that a job's paths stand for, and the format of each.
#ifndef GPUPROF_LIB_READER_JOB_JOB_FILES_H_
#define GPUPROF_LIB_READER_JOB_JOB_FILES_H_

#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "reader/import/formats.h"
#include "reader/native/catalog.h"
#include "reader/model/process_source.h"

namespace gpuprof::reader {

class JobFiles {
 public:
  // What one thread reads: another tool's file, or one process's own trace.
  struct Part {
    std::string path;
    std::function<ProcessSources(const Opening&)> open;
    size_t argument = 0;  // Which of the paths led to it.
    std::vector<std::string> files;
    std::optional<uint64_t> trace_id;  // Of our own trace in them.
    SplitCommunicators split_communicators;
    bool is_json = false;
  };

  // With that, a file that is named and of no known format is taken for a log
  // without a header.
  explicit JobFiles(bool takes_bare_logs = false)
      : takes_bare_logs_(takes_bare_logs) {}

  // Opens a part that another process has found. `opening` must outlive it.
  static ProcessSources Reopen(const std::vector<std::string>& files,
                               std::optional<uint64_t> trace_id,
                               const Opening& opening);

  absl::Status Find(const std::vector<std::string>& paths);
  [[nodiscard]] bool Has(const std::filesystem::path& file) const {
    std::error_code ignored;
    return seen_.contains(std::filesystem::weakly_canonical(file, ignored));
  }
  std::vector<Part> TakeParts();

  // Fails once no file of that argument is left to be readable.
  absl::Status NoteFailure(size_t argument, const std::string& path,
                           const absl::Status& why);

  [[nodiscard]] const std::vector<std::string>& left_out() const {
    return left_out_;
  }

 private:
  absl::Status AddArgument(const std::string& path, bool alone);
  // Those of one argument, each with its format if that is not our own.
  absl::Status AddFiles(
      const std::map<std::string, const ForeignFormat*>& files);

  bool takes_bare_logs_;
  // A folder, or a name that stands for ranks, if nothing else was named.
  std::string only_collection_;
  native::Catalog catalog_;
  std::vector<Part> foreign_;
  std::set<std::filesystem::path> seen_;  // A file named twice counts once.
  std::vector<size_t> not_failed_;        // By argument.
  std::vector<std::string> left_out_;
};

}  // namespace gpuprof::reader

#endif  // GPUPROF_LIB_READER_JOB_JOB_FILES_H_

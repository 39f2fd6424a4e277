// Expands the paths that the user gave into trace files, detects the format of
// each file, and groups the files into tasks for ReadJob.
//
// A process's trace may be a rank file (run.rank3.gpuprof), and may be rotated
// into parts (run.part000001.gpuprof); see common/format/file_names.h. A base
// name, such as run.gpuprof, stands for all of its rank files and parts. A run
// id, stored in each file, is shared by all processes of one `gpuprof run`.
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
#include "reader/model/process_source.h"
#include "reader/native/catalog.h"

namespace gpuprof::reader {

// Call Find() and then TakeTasks().
class JobFiles {
 public:
  // The unit of work for one thread: another tool's file, or the gpuprof trace
  // of one process.
  struct Task {
    std::string path;  // The first of `files`.
    // Opens the files, and returns the processes in them.
    std::function<ProcessSources(const OpenContext&)> open;
    size_t argument = 0;  // The index of the user's path that led to the task.
    std::vector<std::string> files;
    std::optional<uint64_t> trace_id;  // Set for a gpuprof trace.
    // The process's NCCL communicators that came from ncclCommSplit.
    SplitCommunicators split_communicators;
    bool is_json = false;  // Whether it is a Chrome JSON trace.
  };

  // With `allow_headerless`, a file of unknown format that the user named
  // directly is read as an nvidia-smi or dcgmi log without a header. It is set
  // when the user gives --columns.
  explicit JobFiles(bool allow_headerless = false)
      : allow_headerless_(allow_headerless) {}

  // Opens a task that rank 0 of gpuprof-mpi, the MPI version of the tool, found
  // and assigned to this rank. `files` and `trace_id` are those of the Task.
  // `context` must outlive the result.
  static ProcessSources Reopen(const std::vector<std::string>& files,
                               std::optional<uint64_t> trace_id,
                               const OpenContext& context);

  // Finds the traces. Fails if any of `paths` has no readable trace.
  absl::Status Find(const std::vector<std::string>& paths);
  // Whether Find() found `file`.
  [[nodiscard]] bool Has(const std::filesystem::path& file) const {
    std::error_code ignored;
    return seen_.contains(std::filesystem::weakly_canonical(file, ignored));
  }
  // Returns gpuprof's traces in order of rank, and then other tools' files.
  std::vector<Task> TakeTasks();

  // Records that the file `path` cannot be read. Returns an error only if it
  // was the last usable file of the user's path with the index `argument`.
  absl::Status RecordFailure(size_t argument, const std::string& path,
                             const absl::Status& cause);

  // The files that were skipped, each as a path and the reason.
  [[nodiscard]] const std::vector<std::string>& skipped() const {
    return skipped_;
  }

 private:
  // Adds the files that one of the user's paths stands for. `is_only_path` says
  // that the user gave no other path.
  absl::Status AddArgument(const std::string& path, bool is_only_path);
  // Adds the files of one path. The format is null for gpuprof's own traces.
  absl::Status AddFiles(
      const std::map<std::string, const ForeignFormat*>& files);

  bool allow_headerless_;
  // The user's only path, if it is a folder or a base name. Only then are the
  // traces of earlier runs skipped.
  std::string sole_folder_or_base_name_;
  native::Catalog catalog_;
  std::vector<Task> foreign_;  // The tasks for other tools' files.
  // So that a file that is named twice is read once.
  std::set<std::filesystem::path> seen_;
  std::set<std::string> csv_prefixes_;  // See rocprof::CsvPrefix.
  // For each of the user's paths, the files that have not failed.
  std::vector<size_t> num_usable_;
  std::vector<std::string> skipped_;
};

}  // namespace gpuprof::reader

#endif  // GPUPROF_LIB_READER_JOB_JOB_FILES_H_

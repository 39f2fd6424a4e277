// The state of one `gpuprof run`: chooses the run id and the output name before
// the program starts, and afterwards finds the trace files that carry that id.
// Under `mpirun gpuprof run ...` each rank has an instance of its own.
//
// The run id is a number that all processes of the run inherit in GPUPROF_RUN
// and store in their traces. It tells their files from those of other runs with
// a similar name. tools/cli/run.cc calls Prepare, runs the program, and then
// uses the other methods.
#ifndef GPUPROF_LIB_TOOLS_RUN_RUN_H_
#define GPUPROF_LIB_TOOLS_RUN_RUN_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/format/records.h"
#include "common/identity/run_info.h"
#include "gpuprof/options.hpp"
#include "tools/run/child.h"

namespace gpuprof::run {

class Run {
 public:
  // Validates the GPUPROF_* variables, then exports the output name and the run
  // id for the program to inherit.
  static absl::StatusOr<Run> Prepare(const std::string& program);

  // The id that all traces of the run have.
  [[nodiscard]] uint64_t id() const { return info_.id; }
  [[nodiscard]] const Options& options() const { return options_; }
  // Whether to print messages and the summary. Under a launcher only rank 0
  // does.
  [[nodiscard]] bool should_print() const {
    return !options_.quiet && self_.rank.value_or(0) == 0;
  }
  // Whether this is one of several ranks that share no run id, so that the
  // other ranks' traces cannot be identified.
  [[nodiscard]] bool knows_only_own_rank() const {
    return is_rank() && !shares_run_id_;
  }

  // Renames the files of an earlier run with the same output name, or removes
  // them with the option `overwrite`. Returns their new name, or an empty
  // string. It does nothing unless the output is a single file without
  // placeholders. Under a launcher it does nothing either: each rank moves the
  // earlier files when it creates its own.
  std::string MoveEarlierRunAside();

  // The trace files of this run, from all ranks.
  [[nodiscard]] std::vector<std::string> Traces() const;
  // Whether the program, or any process of its rank, has written a trace.
  [[nodiscard]] bool HasOwnTrace() const;
  // Writes a trace without events for a program that recorded nothing, so that
  // its rank is not missing from the job.
  [[nodiscard]] absl::Status WriteEmptyTrace(const ChildExit& child_exit) const;
  // Waits up to five seconds for the other ranks to close their traces.
  void WaitForOtherRanks() const;

  // Short, shell-quoted arguments that make `gpuprof stats` read `traces`.
  [[nodiscard]] std::string TracesAsArguments(
      const std::vector<std::string>& traces) const;

 private:
  Run() = default;

  // Whether a launcher started this command as one of several ranks.
  [[nodiscard]] bool is_rank() const {
    return self_.rank && self_.world_size != 1U;
  }
  // The output path, if it names a file, has no placeholder and is not shared
  // with other ranks.
  [[nodiscard]] std::optional<std::string> SingleOutputFile() const;
  // Gives options_.output its default if it is empty, and makes it absolute.
  void ChooseOutput();
  // Checks the placeholders of the output and process names, and that the
  // output folder is writable.
  [[nodiscard]] absl::Status CheckNames() const;
  // The files that match the glob `pattern` and carry this run's id.
  [[nodiscard]] std::vector<std::string> FindTraces(
      const std::string& pattern) const;

  Options options_;
  format::Process self_;  // This process, under the program's name.
  common::RunInfo info_;
  int64_t start_ns_ = 0;
  // Whether all ranks derive the same run id from the launcher's variables.
  bool shares_run_id_ = false;
};

}  // namespace gpuprof::run

#endif  // GPUPROF_LIB_TOOLS_RUN_RUN_H_

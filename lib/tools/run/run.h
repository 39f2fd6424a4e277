// One `gpuprof run`: where its traces go, and which files they turn out to be.
#ifndef GPUPROF_LIB_TOOLS_RUN_RUN_H_
#define GPUPROF_LIB_TOOLS_RUN_RUN_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/identity/run_info.h"
#include "common/format/records.h"
#include "gpuprof/options.hpp"
#include "tools/run/child.h"

namespace gpuprof::run {

class Run {
 public:
  // Checks the options' variables, and sets those that name the run.
  static absl::StatusOr<Run> Prepare(const std::string& program);

  [[nodiscard]] const Options& options() const { return options_; }
  // Inside a launcher only the first rank does.
  [[nodiscard]] bool speaks() const {
    return !options_.quiet && self_.rank.value_or(0) == 0;
  }
  // Whether there are other ranks, whose traces it has no way to know.
  [[nodiscard]] bool knows_only_own_rank() const {
    return is_rank() && !shared_;
  }

  // Moves an earlier run with the same name aside, and returns its new name.
  // With the option overwrite, removes it. Inside a launcher each rank does so
  // later.
  std::string MakeWay();

  [[nodiscard]] std::vector<std::string> Traces() const;
  // Whether the program, or any process of its rank, has left one.
  [[nodiscard]] bool HasOwnTrace() const;
  // For a program that did nothing to record, so that no rank is missing.
  [[nodiscard]] absl::Status WriteEmptyTrace(const Ending& ending) const;
  // Gives the other ranks a few seconds to finish theirs.
  void AwaitOtherRanks() const;

  // What to give to `gpuprof stats` for these.
  [[nodiscard]] std::string ArgumentsFor(
      const std::vector<std::string>& traces) const;

 private:
  Run() = default;

  [[nodiscard]] bool is_rank() const {
    return self_.rank && self_.world_size != 1U;
  }
  // The output, if it is a file's plain name that no other rank has to agree
  // on.
  [[nodiscard]] std::optional<std::string> OneFile() const;
  void ChooseOutput();
  [[nodiscard]] absl::Status CheckNames() const;
  [[nodiscard]] std::vector<std::string> TracesOf(
      const std::string& pattern) const;

  Options options_;
  format::Process self_;
  common::RunInfo info_;
  int64_t start_ns_ = 0;
  bool shared_ = false;  // With the other ranks.
};

}  // namespace gpuprof::run

#endif  // GPUPROF_LIB_TOOLS_RUN_RUN_H_

#include "common/identity/launch_id.h"

#include <unistd.h>

#include <fstream>
#include <functional>
#include <iterator>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "common/os/environment.h"

namespace gpuprof::common {
namespace {

std::string ReadOf(absl::string_view pid, const char* file) {
  std::ifstream in(absl::StrCat("/proc/", pid, "/", file));
  return {std::istreambuf_iterator<char>(in), {}};
}

// The id and the start time of the nearest ancestor that is no rank.
std::string NameOfLauncher(const char* rank_variable) {
  const std::string entry =
      absl::StrCat(std::string(1, '\0'), rank_variable, "=");
  std::string pid = absl::StrCat(getppid());
  while (true) {
    const std::string stat = ReadOf(pid, "stat");
    // After the name, the parent is the second field and the start the 20th.
    const std::vector<std::string> fields = absl::StrSplit(
        stat.substr(stat.rfind(')') + 1), ' ', absl::SkipEmpty());
    if (fields.size() < 20) return "";
    if (!absl::StrContains('\0' + ReadOf(pid, "environ"), entry)) {
      return absl::StrCat(pid, "@", fields[19]);
    }
    pid = fields[1];
  }
}

std::string NameOfJob() {
  struct OnOneHost {
    const char* rank;
    const char* size;
    const char* local_size;
  };
  for (const auto& [rank, size, local_size] :
       {OnOneHost{"RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE"},
        OnOneHost{"PMI_RANK", "PMI_SIZE", "MPI_LOCALNRANKS"}}) {
    if (!TextOfVariable(size).empty() &&
        TextOfVariable(size) == TextOfVariable(local_size)) {
      return NameOfLauncher(rank);
    }
  }
  for (const char* name : {"OMPI_MCA_orte_precondition_transports",
                           "PMIX_NAMESPACE", "PALS_APID", "FLUX_JOB_ID"}) {
    if (!TextOfVariable(name).empty()) return std::string(TextOfVariable(name));
  }
  const std::optional<int32_t> step = StepOfSlurm();
  if (!step) return "";
  return absl::StrCat(TextOfVariable("SLURM_JOB_ID"), ".", *step, ".",
                      TextOfVariable("SLURM_RESTART_COUNT"));
}

uint64_t IdOf(const std::string& name) {
  return std::hash<std::string>()(name) | 1;
}

}  // namespace

std::optional<int32_t> StepOfSlurm() {
  // The batch script and interactive shells have none, or one near 2^32.
  int32_t step = 0;
  return absl::SimpleAtoi(TextOfVariable("SLURM_STEP_ID"), &step) && step >= 0
             ? std::optional(step)
             : std::nullopt;
}

std::optional<uint64_t> IdOfLaunch() {
  const std::string name = NameOfJob();
  if (name.empty()) return std::nullopt;
  return IdOf(
      absl::StrCat(name, "/", TextOfVariable("TORCHELASTIC_RESTART_COUNT")));
}

uint64_t IdAfter(uint64_t id) { return IdOf(absl::StrCat(id)); }

uint64_t RandomId() {
  std::random_device device;
  return std::uniform_int_distribution<uint64_t>(1)(device);
}

}  // namespace gpuprof::common

// Derives the run id, the number that marks all traces of one run, so that the
// ranks of a job agree on it without communicating. The id is a hash of the
// launcher's process identity, or of a job id that the launcher (such as mpirun
// or srun) puts in the environment.
#include "common/identity/launch_id.h"

#include <unistd.h>

#include <functional>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "common/os/environment.h"
#include "common/os/proc_file.h"

namespace gpuprof::common {
namespace {

// Returns "PID@START_TIME" of the nearest ancestor process that does not have
// `rank_variable` set, which is the launcher: it sets that variable only for
// its children. Empty if /proc cannot be read.
std::string LauncherKey(const char* rank_variable) {
  const std::string entry = '\0' + absl::StrCat(rank_variable, "=");
  std::string pid = absl::StrCat(getppid());
  while (true) {
    const std::string stat = ReadProcFile("/proc/" + pid + "/stat");
    // Counted from after the command name, the parent's pid is field 2 and the
    // start time is field 20.
    const std::vector<std::string> fields = absl::StrSplit(
        stat.substr(stat.rfind(')') + 1), ' ', absl::SkipEmpty());
    if (fields.size() < 20) return "";
    const std::string env = '\0' + ReadProcFile("/proc/" + pid + "/environ");
    if (!absl::StrContains(env, entry)) return pid + "@" + fields[19];
    pid = fields[1];
  }
}

// Returns a string that identifies the job, or "" if there is none.
std::string JobKey() {
  struct RankVariables {
    const char* rank;
    const char* size;
    const char* local_size;
  };
  // If all ranks run on this host (the local size equals the world size), the
  // launcher's process identifies the job. The variables are those of torchrun
  // and of MPICH's mpiexec.
  for (const auto& [rank, size, local_size] :
       {RankVariables{"RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE"},
        RankVariables{"PMI_RANK", "PMI_SIZE", "MPI_LOCALNRANKS"}}) {
    if (!GetEnvOrEmpty(size).empty() &&
        GetEnvOrEmpty(size) == GetEnvOrEmpty(local_size)) {
      return LauncherKey(rank);
    }
  }
  // Otherwise use a value that the launcher generates for each job. These are
  // the variables of Open MPI, PMIx, HPE PALS and Flux.
  for (const char* name : {"OMPI_MCA_orte_precondition_transports",
                           "PMIX_NAMESPACE", "PALS_APID", "FLUX_JOB_ID"}) {
    if (!GetEnvOrEmpty(name).empty()) return std::string(GetEnvOrEmpty(name));
  }
  const std::optional<int32_t> step = SlurmStepId();
  if (!step) return "";
  return absl::StrCat(GetEnvOrEmpty("SLURM_JOB_ID"), ".", *step, ".",
                      GetEnvOrEmpty("SLURM_RESTART_COUNT"));
}

// Never returns zero, because that value means "no run id".
uint64_t HashToId(const std::string& name) {
  return std::hash<std::string>()(name) | 1;
}

}  // namespace

std::optional<int32_t> SlurmStepId() {
  // A batch script or an interactive shell has no step id, or one near 2^32.
  int32_t step = 0;
  return absl::SimpleAtoi(GetEnvOrEmpty("SLURM_STEP_ID"), &step) && step >= 0
             ? std::optional(step)
             : std::nullopt;
}

// torchrun may restart its workers, and each attempt gets an id of its own.
std::optional<uint64_t> LaunchId() {
  const std::string name = JobKey();
  if (name.empty()) return std::nullopt;
  return HashToId(
      absl::StrCat(name, "/", GetEnvOrEmpty("TORCHELASTIC_RESTART_COUNT")));
}

uint64_t NextRunId(uint64_t id) { return HashToId(absl::StrCat(id)); }

uint64_t RandomId() {
  std::random_device device;
  return std::uniform_int_distribution<uint64_t>(1)(device);
}

}  // namespace gpuprof::common

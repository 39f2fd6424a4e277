// A run id is a number that all traces of one `gpuprof run` carry, so that they
// can be told from the files of other runs. Under a launcher such as mpirun,
// srun or torchrun, each rank has its own `gpuprof run`, and these cannot
// communicate. They agree on a run id by hashing environment variables that the
// launcher sets for all ranks.
#ifndef GPUPROF_LIB_COMMON_IDENTITY_LAUNCH_ID_H_
#define GPUPROF_LIB_COMMON_IDENTITY_LAUNCH_ID_H_

#include <cstdint>
#include <optional>

namespace gpuprof::common {

// Returns an id that all ranks of this job share, or nullopt if the launcher's
// variables do not distinguish this job from other jobs.
std::optional<uint64_t> LaunchId();
// One launch, such as `mpirun script.sh`, may run `gpuprof run` several times
// in turn, with the same LaunchId. Returns the id of the run that follows `id`.
uint64_t NextRunId(uint64_t id);

// Returns a random id, but never zero, which means "no run id".
uint64_t RandomId();

// Returns the Slurm job step of this process, or nullopt if srun did not start
// it.
std::optional<int32_t> SlurmStepId();

}  // namespace gpuprof::common

#endif  // GPUPROF_LIB_COMMON_IDENTITY_LAUNCH_ID_H_

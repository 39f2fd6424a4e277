// Inside a launcher there is a `gpuprof run` for each rank, and no way for them
// to talk. They agree on an id by what the launcher tells them all.
#ifndef GPUPROF_LIB_COMMON_IDENTITY_LAUNCH_ID_H_
#define GPUPROF_LIB_COMMON_IDENTITY_LAUNCH_ID_H_

#include <cstdint>
#include <optional>

namespace gpuprof::common {

// Nothing where the launcher says nothing that tells this job from others.
std::optional<uint64_t> IdOfLaunch();
// For the launch's next program.
uint64_t IdAfter(uint64_t id);

uint64_t RandomId();

// The number of the step that srun has started this process in.
std::optional<int32_t> StepOfSlurm();

}  // namespace gpuprof::common

#endif  // GPUPROF_LIB_COMMON_IDENTITY_LAUNCH_ID_H_

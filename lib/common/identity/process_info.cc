// Collects the identity of this process for its trace: host, pid, program and
// rank. The rank comes from the environment variables of the job's launcher, or
// from MPI or PyTorch once they report it.
#include "common/identity/process_info.h"

#include <sys/utsname.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>

#include "absl/strings/numbers.h"
#include "common/identity/cpu_binding.h"
#include "common/identity/launch_id.h"
#include "common/identity/run_info.h"
#include "common/os/environment.h"

namespace gpuprof::common {
namespace {

// The names of the variables that a launcher sets. Null if it has no such
// variable.
struct Launcher {
  const char* rank;
  const char* size;
  const char* local_rank;
};

// Innermost launcher first. Launchers nest, as in srun torchrun, and the inner
// launcher's workers inherit the outer launcher's variables.
constexpr Launcher kLaunchers[] = {
    {"RANK", "WORLD_SIZE", "LOCAL_RANK"},
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE",
     "OMPI_COMM_WORLD_LOCAL_RANK"},
    {"MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE", "MV2_COMM_WORLD_LOCAL_RANK"},
    {"PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID"},
    {"PMIX_RANK", nullptr, nullptr},
    {"PALS_RANKID", nullptr, "PALS_LOCAL_RANKID"},
    {"FLUX_TASK_RANK", "FLUX_JOB_SIZE", "FLUX_TASK_LOCAL_ID"},
    {"SLURM_PROCID", "SLURM_NTASKS", "SLURM_LOCALID"},
};

// world_size << 32 | rank. Zero until MPI or PyTorch has reported the rank.
constinit std::atomic<uint64_t> reported_rank = 0;
constinit std::atomic<bool> communicates = false;

// The ncclCommSplit calls are stored without a mutex, which a forked child
// could inherit locked.
struct SplitSlot {
  format::NcclSplit split;
  std::atomic<uint64_t> communicator = 0;
  std::atomic<bool> is_written = false;
};
constinit std::array<SplitSlot, 256> split_slots;
constinit std::atomic<size_t> split_count = 0;

std::optional<uint32_t> GetEnvNumber(const char* variable) {
  const char* text = variable == nullptr ? nullptr : GetEnv(variable);
  uint32_t value = 0;
  if (text == nullptr || !absl::SimpleAtoi(text, &value)) return std::nullopt;
  return value;
}

}  // namespace

format::Process DescribeThisProcess() {
  format::Process process;
  process.pid = getpid();
  utsname system = {};
  uname(&system);
  process.host = system.nodename;
  process.program = program_invocation_short_name;
  process.run = RunInfo::OfThisProcess().id;
  for (const Launcher& launcher : kLaunchers) {
    // Slurm is the last entry. An sbatch script also has Slurm's variables, but
    // is not a rank.
    if (&launcher == std::end(kLaunchers) - 1 && !SlurmStepId()) break;
    process.rank = GetEnvNumber(launcher.rank);
    if (!process.rank) continue;
    process.world_size = GetEnvNumber(launcher.size);
    process.local_rank = GetEnvNumber(launcher.local_rank);
    break;
  }
  // Outside `gpuprof run`, the ranks of a job derive a run id from the
  // launcher.
  if (process.run == 0 && process.rank && process.world_size != 1U) {
    process.run = LaunchId().value_or(0);
  }
  // Without launcher variables, use the rank that MPI or PyTorch reported
  // through SetRank, but only in a job of several ranks. The rank goes into the
  // trace's file name, and a job of one process should keep the name that it
  // had before MPI_Init.
  if (!process.rank && reported_rank >> 32 > 1) UpdateProcessInfo(process);
  return process;
}

void SetRank(uint32_t rank, uint32_t world_size) {
  reported_rank = uint64_t{world_size} << 32 | rank;
}

void SetRankFromMpi(uint32_t rank, uint32_t world_size) {
  SetRank(rank, world_size);
  SetCommunicates();
  // During start-up, ranks compete for CPUs regardless of their CPU binding, so
  // the time that this rank has waited for a CPU so far is discarded.
  RestartCpuWait();
}

void SetCommunicates() { communicates = true; }

size_t AddNcclSplit(const format::NcclSplit& split) {
  const size_t index = split_count++;
  if (index < split_slots.size()) {
    split_slots[index].split = split;
    split_slots[index].communicator = split.communicator;
    split_slots[index].is_written = true;
  }
  return index;
}

void SetSplitCommunicator(size_t index, uint64_t communicator) {
  if (index >= split_slots.size()) return;
  split_slots[index].communicator = communicator;
}

void UpdateProcessInfo(format::Process& process) {
  process.communicates = communicates;
  process.nccl_splits.clear();
  for (const SplitSlot& slot : split_slots) {
    if (!slot.is_written) break;
    process.nccl_splits.emplace_back(slot.split).communicator =
        slot.communicator;
  }
  if (const uint64_t packed = reported_rank; packed != 0) {
    process.rank = static_cast<uint32_t>(packed);
    process.world_size = packed >> 32;
  }
}

}  // namespace gpuprof::common

#include "common/identity/process_info.h"

#include <sys/utsname.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>

#include "absl/strings/numbers.h"
#include "common/identity/launch_id.h"
#include "common/identity/run_info.h"
#include "common/os/environment.h"

namespace gpuprof::common {
namespace {

struct Launcher {
  const char* rank;
  const char* size;
  const char* local_rank;
};

// Innermost first: launchers nest, and workers inherit the outer one's rank.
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

// The size above the rank. Zero until MPI or PyTorch has told them.
constinit std::atomic<uint64_t> noted_rank = 0;
constinit std::atomic<bool> communicates = false;
constinit std::atomic<bool> cut_short = false;

// Without a lock, which a forked child could find held.
struct SplitSlot {
  format::NcclSplit split;
  std::atomic<uint64_t> communicator = 0;
  std::atomic<bool> is_written = false;
};
constinit std::array<SplitSlot, 256> split_slots;
constinit std::atomic<size_t> split_count = 0;

std::optional<uint32_t> NumberIn(const char* variable) {
  const char* text = variable == nullptr ? nullptr : FindVariable(variable);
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
    // An sbatch script has Slurm's variables too, and is no rank.
    if (&launcher == std::end(kLaunchers) - 1 && !StepOfSlurm()) break;
    process.rank = NumberIn(launcher.rank);
    if (!process.rank) continue;
    process.world_size = NumberIn(launcher.size);
    process.local_rank = NumberIn(launcher.local_rank);
    break;
  }
  if (process.run == 0 && process.rank && process.world_size != 1U) {
    process.run = IdOfLaunch().value_or(0);
  }
  // Otherwise it keeps the name that it had before MPI_Init.
  if (!process.rank && noted_rank >> 32 > 1) AddLatestFacts(process);
  return process;
}

void NoteRank(uint32_t rank, uint32_t world_size) {
  noted_rank = uint64_t{world_size} << 32 | rank;
}

void NoteRankFromMpi(uint32_t rank, uint32_t world_size) {
  NoteRank(rank, world_size);
  NoteCommunication();
}

void NoteCommunication() { communicates = true; }

size_t NoteNcclSplit(const format::NcclSplit& split) {
  const size_t number = split_count++;
  if (number < split_slots.size()) {
    split_slots[number].split = split;
    split_slots[number].communicator = split.communicator;
    split_slots[number].is_written = true;
  }
  return number;
}

void NameNcclSplit(size_t number, uint64_t communicator) {
  if (number >= split_slots.size()) return;
  split_slots[number].communicator = communicator;
}

void SetCutShort(bool cut) { cut_short = cut; }

void AddLatestFacts(format::Process& process) {
  process.communicates = communicates;
  process.nccl_splits.clear();
  for (const SplitSlot& slot : split_slots) {
    if (!slot.is_written) break;
    process.nccl_splits.emplace_back(slot.split).communicator =
        slot.communicator;
  }
  if (const uint64_t both = noted_rank; both != 0) {
    process.rank = static_cast<uint32_t>(both);
    process.world_size = both >> 32;
  }
}

bool IsCutShort() { return cut_short; }

}  // namespace gpuprof::common

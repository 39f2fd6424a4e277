// Starts the tracking of MPI's handles after MPI_Init, and delays MPI_Abort
// until the ranks have had time to write their traces.
#include "record/sources/mpi/init_finalize.h"

#include <algorithm>
#include <chrono>
#include <thread>

#include "common/identity/process_info.h"

namespace gpuprof::mpi::GPUPROF_MPI_ABI {
namespace {

// Unlike `active_registry`, this is never reset, so the registry stays
// reachable after MPI_Finalize.
constinit HandleRegistry* owned_registry = nullptr;

}  // namespace

void StartTracking(const MpiCall& call) try {
  if (owned_registry != nullptr) return;
  owned_registry = new HandleRegistry(IsThreadMultiple());
  DetectStatusLayout();
  Communicator& world = *owned_registry->world;
  // A torchrun worker that merely imports mpi4py starts a singleton MPI, whose
  // MPI_COMM_WORLD has one rank. Such a worker keeps the rank from its
  // launcher, and its MPI calls are not tracked.
  if (world.num_peers() == 1 &&
      common::DescribeThisProcess().world_size.value_or(1) > 1) {
    return;
  }
  owned_registry->comms[predefined.self] =
      Communicator::Create(predefined.self, &world);
  common::SetRankFromMpi(world.own_rank(), world.num_peers());
  call.Record(world.NextCollective(Collective::kInit));
  active_registry = owned_registry;
} catch (const std::exception&) {
  StopOnOutOfMemory();
}

void WaitForOtherRanksToFlush() {
  constexpr int64_t kMaxIntervalNs = 2'000'000'000;
  constexpr int64_t kWriteTimeNs = 100'000'000;
  if (gpuprof_is_recording() == 0) return;
  std::this_thread::sleep_for(std::chrono::nanoseconds(
      std::min(flush_interval_ns.load(), kMaxIntervalNs) + kWriteTimeNs));
}

}  // namespace gpuprof::mpi::GPUPROF_MPI_ABI

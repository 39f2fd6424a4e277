// The handlers of MPI_Init, MPI_Abort and MPI_Finalize. Each handler's
// Run(name, real, args...) records one call and forwards it to `real`, the PMPI
// function; see handler.h.
#ifndef GPUPROF_LIB_RECORD_SOURCES_MPI_INIT_FINALIZE_H_
#define GPUPROF_LIB_RECORD_SOURCES_MPI_INIT_FINALIZE_H_

#include <cstdint>

#include "common/identity/ending.h"
#include "gpuprof/gpuprof.h"
#include "record/sources/mpi/collectives.h"

namespace gpuprof::mpi::GPUPROF_MPI_ABI {

// Creates the HandleRegistry, gpuprof's state for MPI's handles, after the
// first successful MPI_Init. Also sets the process's rank, and records MPI_Init
// as the first collective of MPI_COMM_WORLD.
void StartTracking(const MpiCall& call);
// If the process is recording, sleeps for one flush interval (the period at
// which a trace is written, but at most 2 s here), so that every rank's
// periodic flush writes its events before MPI_Abort makes the launcher kill the
// ranks. Takes no lock, because programs call MPI_Abort from signal handlers.
void WaitForOtherRanksToFlush();

// kAlwaysRuns makes this handler and AbortHandler run even when there is no
// active HandleRegistry, as before MPI_Init.
struct InitHandler {
  static constexpr bool kAlwaysRuns = true;

  static int Run(uint32_t name, auto real, auto... args) {
    const MpiCall call(name);
    const int result = real(args...);
    if (result == MPI_SUCCESS) StartTracking(call);
    return result;
  }
};

struct AbortHandler {
  static constexpr bool kAlwaysRuns = true;

  static int Run(uint32_t name, auto real, MPI_Comm comm, int error_code) {
    common::SetEnding(format::Ending::Kind::kAbort, error_code);
    const MpiCall call(name);
    WaitForOtherRanksToFlush();
    return real(comm, error_code);
  }
};

struct FinalizeHandler {
  static int Run(uint32_t name, auto real) {
    int result = MPI_SUCCESS;
    {
      const MpiCall call(name);
      RecordCollective(call, predefined.world, Collective::kFinalize,
                       [](const EventBuilder& /*out*/) {});
      // MPICH 5's launcher kills all ranks as soon as one calls _exit, even
      // after MPI_Finalize. No rank returns from MPI_Finalize before all have
      // entered it, so a flush here saves every rank's events in time.
      if (ShouldRecord()) gpuprof_flush();
      result = real();
    }
    active_registry = nullptr;
    // After MPI_Finalize many programs exit in ways that run no destructors.
    if (ShouldRecord()) gpuprof_flush();
    return result;
  }
};

}  // namespace gpuprof::mpi::GPUPROF_MPI_ABI

#endif  // GPUPROF_LIB_RECORD_SOURCES_MPI_INIT_FINALIZE_H_

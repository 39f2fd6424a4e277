// The program's MPI. Nothing of it is linked, so its functions and predefined
// handles are looked up.
//
// The files that include this are compiled once for each MPI, whose name is
// GPUPROF_MPI_ABI.
#ifndef GPUPROF_LIB_RECORD_SOURCES_MPI_LIBRARY_H_
#define GPUPROF_LIB_RECORD_SOURCES_MPI_LIBRARY_H_

#include <mpi.h>

#include <cstdint>
#include <vector>

#include "record/preload/mpi_attach.h"

namespace gpuprof::mpi::GPUPROF_MPI_ABI {

// Returns false if something is missing.
bool LoadLibrary(GpuprofFindInMpi find);

struct Handles {
  MPI_Comm world;
  MPI_Comm self;
  MPI_Comm no_communicator;
  MPI_Datatype no_type;
  MPI_Datatype byte;
};
inline constinit Handles handles = {};

bool AllowsManyThreads();
// A session of Open MPI 5 may allow more than MPI_Init did.
bool MayGainThreads();
// Lets BytesIn read a status itself, which is faster, if this MPI fills one in
// as expected.
void LearnLayoutOfStatus();

// Zero for arguments that MPI will refuse.
uint64_t BytesOf(int64_t count, MPI_Datatype type);
uint64_t BytesIn(const MPI_Status& status);
bool WasCancelled(const MPI_Status& status);
// It leaves the request as it is.
bool IsOver(MPI_Request request, MPI_Status& status);

bool IsTruncation(int error);
inline bool TookMessage(int result) {
  return result == MPI_SUCCESS || IsTruncation(result);
}

struct Membership {
  uint32_t own_rank = 0;
  // World ranks, or format::kNoId for those of another world.
  std::vector<uint32_t> local;
  std::vector<uint32_t> remote;  // Of an intercommunicator.
};
Membership MembershipOf(MPI_Comm communicator);

// Those that a neighbourhood collective sends to, in its order.
std::vector<int> NeighboursIn(MPI_Comm communicator);

}  // namespace gpuprof::mpi::GPUPROF_MPI_ABI

#endif  // GPUPROF_LIB_RECORD_SOURCES_MPI_LIBRARY_H_

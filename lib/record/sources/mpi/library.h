// Queries to the MPI library that the program has loaded. gpuprof does not link
// against MPI, so functions and predefined handles are looked up at run time.
//
// Files that include this header are compiled once for each MPI ABI. The macro
// GPUPROF_MPI_ABI names the namespace of that ABI.
#ifndef GPUPROF_LIB_RECORD_SOURCES_MPI_LIBRARY_H_
#define GPUPROF_LIB_RECORD_SOURCES_MPI_LIBRARY_H_

#include <mpi.h>

#include <cstdint>
#include <vector>

#include "record/preload/mpi_attach.h"

namespace gpuprof::mpi::GPUPROF_MPI_ABI {

// Looks up the PMPI functions and predefined handles. Call this before anything
// else in this header. Returns false if a symbol is missing.
bool LoadSymbols(GpuprofFindInMpi find);

// Use these in place of MPI_COMM_WORLD and the like, which in Open MPI are the
// addresses of variables in the library.
struct PredefinedHandles {
  MPI_Comm world;
  MPI_Comm self;
  MPI_Comm comm_null;
  MPI_Datatype datatype_null;
  MPI_Datatype byte;
};
inline constinit PredefinedHandles predefined = {};

// Whether MPI was initialized with MPI_THREAD_MULTIPLE.
bool IsThreadMultiple();
// Whether the library is an Open MPI with sessions (version 5), where a session
// can raise the thread level above that of MPI_Init. Set by LoadSymbols().
inline constinit bool has_sessions = false;
// Checks whether MPI_Status stores its byte count in the expected private
// fields. If so, StatusBytes() reads them directly, which is faster than
// calling MPI.
void DetectStatusLayout();

// Returns count * the size of `type`, or zero for arguments that MPI will
// reject.
uint64_t BufferBytes(int64_t count, MPI_Datatype type);
// Returns the number of bytes transferred, according to `status`.
uint64_t StatusBytes(const MPI_Status& status);
bool WasCancelled(const MPI_Status& status);
// Returns whether the request has completed, and if so fills in `status`.
// Unlike MPI_Test, this does not free the request.
bool IsComplete(MPI_Request request, MPI_Status& status);

bool IsTruncation(int error);
// Whether a receive that returned `result` consumed a message. A truncated
// receive fails, but still consumes one.
inline bool ConsumedMessage(int result) {
  return result == MPI_SUCCESS || IsTruncation(result);
}

// The processes of a communicator.
struct Membership {
  uint32_t own_rank = 0;
  // The MPI_COMM_WORLD rank of each process in the local group, or
  // format::kNoId for a process outside this MPI_COMM_WORLD.
  std::vector<uint32_t> local;
  // The same for the remote group. Empty unless this is an intercommunicator.
  std::vector<uint32_t> remote;
};
Membership QueryMembership(MPI_Comm comm);

// Returns the destination ranks of a neighborhood collective on `comm`, in the
// order of the send buffer's blocks.
std::vector<int> QueryNeighbors(MPI_Comm comm);

}  // namespace gpuprof::mpi::GPUPROF_MPI_ABI

#endif  // GPUPROF_LIB_RECORD_SOURCES_MPI_LIBRARY_H_

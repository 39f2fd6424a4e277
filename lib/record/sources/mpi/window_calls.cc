// Records MPI's one-sided communication (RMA): fences, puts and gets. Each
// MPI_Win is tracked as a duplicate of the communicator that it was created on,
// which gives the window an id that all its ranks share.
#include "record/sources/mpi/window_calls.h"

namespace gpuprof::mpi::GPUPROF_MPI_ABI {

void RegisterWindow(MPI_Comm comm, MPI_Win window) {
  WithRegistry([&](HandleRegistry& registry) {
    Communicator* parent = registry.FindComm(comm).get();
    registry.windows[window] =
        parent == nullptr ? Communicator::Ref() : parent->Duplicate();
  });
}

void RecordFence(const MpiCall& call, MPI_Win window) {
  WithRegistry([&](HandleRegistry& registry) {
    if (Communicator* comm = registry.FindWindow(window)) {
      call.Record(comm->NextCollective(Collective::kSetUp));
    }
  });
}

void RecordRma(const MpiCall& call, Kind kind, MPI_Win window, int target,
               uint64_t bytes) {
  WithRegistry([&](HandleRegistry& registry) {
    const Communicator* comm = registry.FindWindow(window);
    if (comm == nullptr || !comm->HasPeer(target)) return;
    CommEvent access = comm->MakeEvent(kind, target);
    access.bytes = bytes;
    call.Record(access);
  });
}

}  // namespace gpuprof::mpi::GPUPROF_MPI_ABI

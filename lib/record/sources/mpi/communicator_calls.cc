// Adds newly created MPI communicators to the HandleRegistry, gpuprof's table
// of MPI handles. Each communicator's id is derived from that of its parent,
// the communicator it was created from, so that all members compute the same
// id.
#include "record/sources/mpi/communicator_calls.h"

namespace gpuprof::mpi::GPUPROF_MPI_ABI {

void RegisterComm(CommOrigin origin, MPI_Comm old_comm, MPI_Comm new_comm,
                  int tag) {
  if (new_comm == predefined.comm_null) return;
  WithRegistry([&](HandleRegistry& registry) {
    Communicator* parent = origin == CommOrigin::kNoCommonParent
                               ? &registry.placeholder_parent
                               : registry.FindComm(old_comm).get();
    if (parent == nullptr) {
      // Without a known parent the ranks cannot agree on an id. Drop any stale
      // entry for the handle.
      registry.comms.erase(new_comm);
    } else if (origin == CommOrigin::kDup || origin == CommOrigin::kIdup) {
      registry.comms[new_comm] = parent->Duplicate();
    } else if (origin == CommOrigin::kNewGroup) {
      registry.comms[new_comm] = Communicator::Create(new_comm, parent);
    } else {
      registry.comms[new_comm] = Communicator::Create(new_comm, parent, tag);
    }
  });
}

void RegisterParentComm(MPI_Comm parent) {
  if (parent == predefined.comm_null) return;
  WithRegistry([&](HandleRegistry& registry) {
    Communicator::Ref& entry = registry.comms[parent];
    if (entry != nullptr) return;
    entry = Communicator::Create(parent, &registry.placeholder_parent, 0);
  });
}

}  // namespace gpuprof::mpi::GPUPROF_MPI_ABI

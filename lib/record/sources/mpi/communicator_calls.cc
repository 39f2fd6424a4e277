#include "record/sources/mpi/communicator_calls.h"

#include <utility>

namespace gpuprof::mpi::GPUPROF_MPI_ABI {

void NoteCommunicator(Kin kin, MPI_Comm from, MPI_Comm made, int tag) {
  if (made == handles.no_communicator) return;
  WithBooks([&](HandleRegistry& books) {
    Communicator* parent =
        kin == Kin::kBridge ? &books.bridges : books.Find(from).get();
    if (parent == nullptr) {
      books.communicators.erase(made);
      return;
    }
    Communicator::Shared child =
        kin == Kin::kCopy || kin == Kin::kLateCopy ? parent->Copy()
        : kin == Kin::kPart ? Communicator::Of(made, parent)
                            : Communicator::Of(made, parent, tag);
    books.communicators[made] = std::move(child);
  });
}

void NoteParent(MPI_Comm parent) {
  if (parent == handles.no_communicator) return;
  WithBooks([&](HandleRegistry& books) {
    Communicator::Shared& known = books.communicators[parent];
    if (known == nullptr) known = Communicator::Of(parent, &books.bridges, 0);
  });
}

}  // namespace gpuprof::mpi::GPUPROF_MPI_ABI

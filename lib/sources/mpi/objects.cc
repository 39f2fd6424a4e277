#include "sources/mpi/objects.h"

#include <utility>

namespace gpuprof::mpi::GPUPROF_MPI_ABI {

void NoteSetUp(const Call& call, MPI_Comm handle, Mode mode,
               MPI_Request request) {
  NoteCollective(
      call, handle, Collective::kSetUp, [](const Described& /*out*/) {}, mode,
      request);
}

void NoteCommunicator(Kin kin, MPI_Comm from, MPI_Comm made, int tag) {
  if (made == handles.no_communicator) return;
  WithBooks([&](Books& books) {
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

void NoteWindow(MPI_Comm from, MPI_Win made) {
  WithBooks([&](Books& books) {
    Communicator* parent = books.Find(from).get();
    books.windows[made] =
        parent == nullptr ? Communicator::Shared() : parent->Copy();
  });
}

void NoteFence(const Call& call, MPI_Win window) {
  WithBooks([&](Books& books) {
    if (Communicator* members = books.FindWindow(window)) {
      call.Note(members->NextCollective(Collective::kSetUp));
    }
  });
}

void NoteAccess(const Call& call, Kind kind, MPI_Win window, int target,
                uint64_t bytes) {
  WithBooks([&](Books& books) {
    const Communicator* members = books.FindWindow(window);
    if (members == nullptr || !members->HasPeer(target)) return;
    Exchange access = members->With(kind, target);
    access.bytes = bytes;
    call.Note(access);
  });
}

}  // namespace gpuprof::mpi::GPUPROF_MPI_ABI
